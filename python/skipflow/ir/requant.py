"""Requantization: bias, batch norm, scales, ReLU and rounding, as one exact step."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from skipflow.ir.integers import IntRange
from skipflow.ir.op import Activation
from skipflow.ir.records import stored_record
from skipflow.util.parallel import map_spans

_STRIP_ELEMENTS = 100_000
_MAX_THRESHOLD_COUNT = 1024  # with more, the golden model does not list them


@stored_record("Requant")
@dataclass(frozen=True, eq=False)
class Requant(Activation):
    """clip(round(sum * slope + offset)) in each channel, in exact arithmetic, with ties to even."""

    slopes: tuple[Fraction, ...]
    offsets: tuple[Fraction, ...]
    input_range: IntRange
    output_range: IntRange

    @cached_property
    def signs(self) -> np.ndarray:
        """-1 for each channel with a negative slope, and 1 for the others."""
        return np.array([-1 if slope < 0 else 1 for slope in self.slopes])

    @cached_property
    def thresholds(self) -> np.ndarray:
        """[channel, k]: the result of `compute_thresholds` for output_range.low + 1 + k."""
        levels = np.arange(self.output_range.low + 1, self.output_range.high + 1)
        rows = [self.compute_thresholds(channel, levels) for channel in range(len(self.slopes))]
        return np.array(rows, np.int64)

    def get_threshold_line(self, channel: int) -> tuple[int, int, int]:
        """Return (a, b, m), for which a level's threshold is ceil((a * level + b + level % 2) / m).

        That is sum * |slope| >= level - 1/2 - offset over integers, with ties below an odd level.
        """
        slope, offset = self.slopes[channel], self.offsets[channel]
        a = 2 * offset.denominator * slope.denominator
        b = -(offset.denominator + 2 * offset.numerator) * slope.denominator
        return a, b, 2 * abs(slope.numerator) * offset.denominator

    def compute_thresholds(self, channel: int, levels: np.ndarray) -> np.ndarray:
        """Return, as Python integers, the lowest sign * sum whose output reaches each of `levels`.

        A threshold that every sum reaches is -input_range.magnitude. One that no sum reaches is
        input_range.magnitude + 1.
        """
        (a, b, m), limit = self.get_threshold_line(channel), self.input_range.magnitude
        levels = levels.astype(object)
        numerators = a * levels + b + levels % 2
        row = -(-numerators // m) if m else np.where(numerators <= 0, -limit, limit + 1)
        return np.clip(row.astype(object), -limit, limit + 1)

    def compute_output(self, channel: int, value: int) -> int:
        """Return the exact output for the sum `value`."""
        level = round(value * self.slopes[channel] + self.offsets[channel])
        return min(max(level, self.output_range.low), self.output_range.high)

    def __call__(self, sums: np.ndarray) -> np.ndarray:
        if self.output_range.high - self.output_range.low > _MAX_THRESHOLD_COUNT:
            return np.stack([*map(self._apply_with_error_bound, sums, range(len(sums)))])
        result = np.empty(sums.shape, self.output_range.dtype)
        dtype, inexact_channels = self._float_mode

        def requantize_strip(start: int, stop: int) -> None:
            result[:, start:stop] = self._apply_affine(sums[:, start:stop], dtype)

        map_spans(requantize_strip, sums.shape[1], max(1, _STRIP_ELEMENTS // sums[:, 0].size))
        for channel in inexact_channels:
            result[channel] = self._search_thresholds(sums[channel], channel)
        return result

    def _apply_with_error_bound(self, sums: np.ndarray, channel: int) -> np.ndarray:
        """Compute in float64, and again in fractions wherever its error could cross a tie."""
        slope, offset = self._affine[:, channel].ravel()
        products, low, high = sums * slope, self.output_range.low, self.output_range.high
        values, errors = products + offset, (np.abs(products) + abs(offset)) * 2.0**-50
        rounded = np.rint(values - errors).clip(low, high)
        is_inexact = rounded != np.rint(values + errors).clip(low, high)
        distinct, indices = np.unique(sums[is_inexact], return_inverse=True)
        exact = [self.compute_output(channel, value) for value in distinct.tolist()]
        rounded[is_inexact] = np.array(exact)[indices]
        return rounded.astype(self.output_range.dtype)

    def _search_thresholds(self, sums: np.ndarray, channel: int) -> np.ndarray:
        signed_sums = self.signs[channel] * sums.astype(np.int64)
        reached = np.searchsorted(self.thresholds[channel], signed_sums, "right")
        return self.output_range.low + reached

    @cached_property
    def _affine(self) -> np.ndarray:
        return np.array([self.slopes, self.offsets], np.float64)[:, :, None, None]

    def _apply_affine(self, sums: np.ndarray, dtype: type[np.floating]) -> np.ndarray:
        slopes, offsets = self._affine.astype(dtype)
        values = sums.astype(dtype)
        values *= slopes
        values += offsets
        np.rint(values, out=values)
        return values.clip(self.output_range.low, self.output_range.high, out=values)

    @cached_property
    def _float_mode(self) -> tuple[type[np.floating], list[int]]:
        """The float type to compute in, and the channels for which it is not exact.

        Float arithmetic is monotonic, so it is exact everywhere if it is exact on both sides of
        every threshold.
        """
        limit = self.input_range.magnitude
        boundaries = np.hstack([self.thresholds, self.thresholds - 1]).clip(-limit, limit)
        probes = boundaries * self.signs[:, None]
        exact = np.stack([*map(self._search_thresholds, probes, range(len(probes)))])
        for dtype in (np.float32, np.float64):
            inexact = (self._apply_affine(probes[:, None], dtype)[:, 0] != exact).any(axis=1)
            if not inexact.any():
                break
        return dtype, np.flatnonzero(inexact).tolist()
