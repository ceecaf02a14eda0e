"""Chooses the integer gains with which to add two quantized tensors, whatever their scales.

The float sum is slope * (a + r * b), where the ratio r may need a hundred bits. But an activation
depends only on how such sums are ordered. If b spans n integers, that order depends only on which
two fractions with denominators up to n enclose r. So the hardware computes the weighted sum
q * a + p * b, where p / q is the simplest fraction between those two, and the activation's
threshold table is built for that weighted sum.

Any other consumer, such as a further sum, needs a linear sum: one whose gains have the ratio r
itself. A ratio of two float32 scales is exact. One that is too long is rounded.
"""

from dataclasses import dataclass
from fractions import Fraction
from itertools import count
from typing import NamedTuple

import numpy as np

from skipflow.compiler.frontend.elementwise import Affine, Chain, ElementwiseFunction
from skipflow.compiler.frontend.values import Unsupported
from skipflow.ir.add import Add
from skipflow.ir.integers import MAX_SUM_MAGNITUDE, IntRange

_MAX_EXACT_DENOMINATOR = 2**16  # up to this, r itself is used, so the sum is linear
_DECODE_LIMIT = 2**52  # float64 represents every weighted sum below this
_EXACT_LIMIT = 2**56  # a larger linear sum has a rounded ratio, to leave room for further terms
_MAX_RATIO_ERROR = Fraction(1, 2**26)  # a quarter of float32's relative rounding error
_NEGLIGIBLE = Fraction(1, 2**20)  # of the other operand's step

_Ranges = tuple[IntRange, ...]


@dataclass(frozen=True, eq=False)
class DecodeWeightedSum(ElementwiseFunction):
    """Maps q * a + p * b to a + r * b.

    It is increasing over all integers, because any q consecutive values of b preserve the order.
    """

    ratios: np.ndarray
    p: np.ndarray
    q: np.ndarray
    p_inverses: np.ndarray  # modulo q
    min_b: np.ndarray
    is_swapped: np.ndarray  # whether a is the second operand

    def __call__(self, values: np.ndarray, channels: np.ndarray) -> np.ndarray:
        p, q, min_b = self.p[channels], self.q[channels], self.min_b[channels]
        sums, dtype = values.astype(int), object if values.dtype == object else np.float64
        b = min_b + (sums % q * self.p_inverses[channels] - min_b) % q
        return ((sums - p * b) // q).astype(dtype) + self.ratios.astype(dtype)[channels] * b

    @property
    def operand_slopes(self) -> np.ndarray:
        """[operand, channel]: the result's derivative with respect to each operand."""
        slopes = np.array([np.full(len(self.ratios), Fraction(1)), self.ratios])
        return np.where(self.is_swapped, slopes[::-1], slopes)


class _WeightedSum(NamedTuple):
    """One channel's parameters. The first three fields rank the candidates, lowest first."""

    is_too_wide: bool
    is_approximate: bool
    max_magnitude: int
    is_swapped: bool
    slope: Fraction
    ratio: Fraction
    p: int
    q: int
    min_b: int


def build_sum(slopes: np.ndarray, offsets: np.ndarray, ranges: _Ranges) -> tuple[Add, Chain]:
    """Return the narrowest Add of two tensors, and the chain from its result to their sum.

    Args:
        slopes: [operand, channel], the scales.
        offsets: The constant that is added to each channel.
        ranges: The range of each operand.

    Raises:
        Unsupported: The sum is too wide.
    """
    sums = [_choose_weights((*pair,), ranges) for pair in slopes.T]
    too_wide, approximate, _, is_swapped, a_slopes, ratios, p, q, min_b = zip(*sums, strict=True)
    if any(too_wide) or not any(approximate):
        return build_linear_sum(slopes, offsets, ranges)
    inverses = [pow(channel.p, -1, channel.q) for channel in sums]
    decode = DecodeWeightedSum(*map(np.array, (ratios, p, q, inverses, min_b, is_swapped)))
    op = Add(np.where(is_swapped, (p, q), (q, p)), ranges)
    return op, (decode, Affine(np.array(a_slopes), offsets))


def build_linear_sum(slopes: np.ndarray, offsets: np.ndarray, ranges: _Ranges) -> tuple[Add, Chain]:
    """Return the result of `build_sum`, with a chain that is affine."""
    gains, units = zip(*(_choose_linear_gains((*pair,), ranges) for pair in slopes.T), strict=True)
    return Add(np.array(gains).T, ranges), (Affine(np.array(units), offsets),)


def _compute_magnitude(gains: tuple[int, ...], ranges: _Ranges) -> int:
    pairs = zip(gains, ranges, strict=True)
    return sum(abs(gain) * max(1, operand.magnitude) for gain, operand in pairs)


def _choose_linear_gains(
    slopes: tuple[Fraction, ...], ranges: _Ranges
) -> tuple[tuple[int, ...], Fraction]:
    """Return two gains, and the slope of their weighted sum."""
    fine = int(abs(slopes[1]) < abs(slopes[0]))  # the operand with the smaller step

    def order_gains(fine_gain: int, coarse_gain: int) -> tuple[int, ...]:
        return (coarse_gain, fine_gain) if fine else (fine_gain, coarse_gain)

    if not slopes[fine]:
        return order_gains(0, int(slopes[1 - fine] != 0)), slopes[1 - fine]
    ratio = slopes[1 - fine] / slopes[fine]
    gains = order_gains(ratio.denominator, ratio.numerator)
    if _compute_magnitude(gains, ranges) > _EXACT_LIMIT:
        if ranges[fine].magnitude < abs(ratio) * _NEGLIGIBLE:
            return order_gains(0, 1), slopes[1 - fine]
        candidates = (ratio.limit_denominator(1 << bits) for bits in count())
        rounded = next(item for item in candidates if abs(item / ratio - 1) <= _MAX_RATIO_ERROR)
        gains = order_gains(rounded.denominator, rounded.numerator)
    if _compute_magnitude(gains, ranges) > MAX_SUM_MAGNITUDE:
        raise Unsupported("its terms are too wide to add; quantize them with one scale")
    return gains, slopes[fine] / gains[fine]


def _choose_weights(slopes: tuple[Fraction, ...], ranges: _Ranges) -> _WeightedSum:
    """Try either input as `a`. Prefer an exact ratio, and then the narrower sum."""
    candidates = []
    for a, b in ((0, 1), (1, 0)):
        if slopes[a] or not slopes[b]:
            ratio = slopes[b] / slopes[a] if slopes[a] else Fraction(0)
            p, q = _approximate_ratio(ratio, ranges[b].high - ranges[b].low).as_integer_ratio()
            magnitude = _compute_magnitude((q, p), (ranges[a], ranges[b]))
            # DecodeWeightedSum multiplies two numbers below q in int64.
            rank = magnitude >= _DECODE_LIMIT or q >= 2**31, ratio != Fraction(p, q), magnitude
            candidates.append(_WeightedSum(*rank, bool(a), slopes[a], ratio, p, q, ranges[b].low))
    return min(candidates, key=lambda candidate: candidate[:3])


def _approximate_ratio(ratio: Fraction, span: int) -> Fraction:
    """Return the mediant of `ratio`'s neighbours in the Farey sequence of order `span`."""
    span = max(1, span)
    if ratio.denominator <= max(span, _MAX_EXACT_DENOMINATOR):
        return ratio
    p, q = ratio.limit_denominator(span).as_integer_ratio()
    direction = 1 if ratio > Fraction(p, q) else -1
    # Farey neighbours differ by one over the product of their denominators.
    other_q = span - (span + direction * pow(p, -1, q)) % q
    return Fraction(p + (p * other_q + direction) // q, q + other_q)
