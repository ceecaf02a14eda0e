"""Elementwise functions, from which activations are composed.

A function takes an array of values and the channel index of each value. It computes in float64 or,
for an array of dtype object, in exact fractions. Sigmoid and tanh always have float64 precision.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

#: Converts floats to an object array of the fractions that they equal exactly.
to_fractions = np.vectorize(lambda value: Fraction(float(value)), otypes=[object])

_Self = TypeVar("_Self", bound="ElementwiseFunction")  # Python 3.10 has no typing.Self
_HALF = Fraction(1, 2)
#: By qonnx's name for the mode.
ROUNDING_MODES: dict[str, Callable[[Any], int]] = {
    "ROUND": round,
    "HALF_EVEN": round,
    "FLOOR": math.floor,
    "CEIL": math.ceil,
    "DOWN": math.trunc,
    "UP": lambda x: math.ceil(x) if x > 0 else math.floor(x),
    "HALF_UP": lambda x: math.floor(x + _HALF) if x > 0 else math.ceil(x - _HALF),
    "HALF_DOWN": lambda x: math.ceil(x - _HALF) if x > 0 else math.floor(x + _HALF),
}


@dataclass(frozen=True, eq=False)
class ElementwiseFunction:
    """The base class. A field that is an array has one element per channel."""

    def __call__(self, values: np.ndarray, channels: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    @property
    def turning_point(self) -> float | None:
        """The input at which the function changes from decreasing to increasing, if any."""
        return None

    @property
    def is_increasing(self) -> bool:
        """Whether the function is non-decreasing in every channel."""
        return self.turning_point is None

    def is_near_boundary(self, values: np.ndarray, channels: np.ndarray) -> np.ndarray:
        """Return a mask of the floats whose floating-point error could cross a discontinuity."""
        return np.zeros(len(values), bool)

    @property
    def is_uniform(self) -> bool:
        """Whether the function is the same in every channel."""
        return all((array == array[0]).all() for array in self._arrays.values())

    @property
    def _arrays(self) -> dict[str, np.ndarray]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def select_channels(self: _Self, channels: np.ndarray | slice) -> _Self:
        """Return the function with every per-channel field indexed by `channels`."""
        return replace(self, **{name: array[channels] for name, array in self._arrays.items()})


@dataclass(frozen=True, eq=False)
class Affine(ElementwiseFunction):
    """slope * x + offset. Both arrays hold fractions."""

    slopes: np.ndarray
    offsets: np.ndarray

    @cached_property
    def _floats(self) -> np.ndarray:
        return np.array([self.slopes, self.offsets], np.float64)

    def __call__(self, values: np.ndarray, channels: np.ndarray) -> np.ndarray:
        slopes, offsets = (self.slopes, self.offsets) if values.dtype == object else self._floats
        return values * slopes[channels] + offsets[channels]

    @property
    def is_increasing(self) -> bool:
        return bool((self.slopes >= 0).all())

    def compose(self, outer: "Affine") -> "Affine":
        """Return the function that applies this one and then `outer`."""
        return Affine(self.slopes * outer.slopes, self.offsets * outer.slopes + outer.offsets)


@dataclass(frozen=True, eq=False)
class Clamp(ElementwiseFunction):
    """Limits a value to [low, high]. Either bound may be infinite."""

    low: float
    high: float

    def __call__(self, values: np.ndarray, channels: np.ndarray) -> np.ndarray:
        bounds: list[Any] = [self.low, self.high]
        if values.dtype == object:
            bounds = [Fraction(bound) if math.isfinite(bound) else bound for bound in bounds]
        return np.minimum(np.maximum(values, bounds[0]), bounds[1])


@dataclass(frozen=True, eq=False)
class LeakyRelu(ElementwiseFunction):
    """Multiplies negative values by `slopes`, which holds floats."""

    slopes: np.ndarray

    def __call__(self, values: np.ndarray, channels: np.ndarray) -> np.ndarray:
        slopes = to_fractions(self.slopes) if values.dtype == object else self.slopes
        return np.where(values < 0, values * slopes[channels], values)

    @property
    def turning_point(self) -> float | None:
        return 0.0 if (self.slopes < 0).any() else None


@dataclass(frozen=True, eq=False)
class Sigmoid(ElementwiseFunction):
    """A smooth or hard sigmoid. With `is_swish`, it is multiplied by its input, as in SiLU."""

    hard: tuple[float, float] | None = None  # the slope and offset of a hard sigmoid
    is_swish: bool = False

    def __call__(self, values: np.ndarray, channels: np.ndarray) -> np.ndarray:
        convert = to_fractions if values.dtype == object else np.asarray
        if self.hard:
            slope, offset = map(convert, self.hard)
            gate = np.minimum(np.maximum(values * slope + offset, 0), 1)
        else:
            gate = convert(np.exp(-np.logaddexp(0, -values.astype(np.float64))))
        return values * gate if self.is_swish else gate

    @property
    def turning_point(self) -> float | None:
        # SiLU has its minimum where x + 1 + exp(x) is zero.
        point = -self.hard[1] / (2 * self.hard[0]) if self.hard else -1.2784645427610737
        return point if self.is_swish else None


@dataclass(frozen=True, eq=False)
class Round(ElementwiseFunction):
    """Rounds to an integer. `mode` is a key of `ROUNDING_MODES`."""

    mode: str = "ROUND"

    @property
    def is_half_even(self) -> bool:
        return ROUNDING_MODES[self.mode] is round

    def __call__(self, values: np.ndarray, channels: np.ndarray) -> np.ndarray:
        if self.is_half_even and values.dtype != object:
            return np.rint(values)
        return np.frompyfunc(ROUNDING_MODES[self.mode], 1, 1)(values).astype(values.dtype)

    def is_near_boundary(self, values: np.ndarray, channels: np.ndarray) -> np.ndarray:
        shifted = values + (0.5 if self.is_half_even or self.mode.startswith("HALF") else 0.0)
        return np.abs(shifted - np.rint(shifted)) < 1e-7


@dataclass(frozen=True, eq=False)
class CountThresholds(ElementwiseFunction):
    """The number of `thresholds` that a value reaches. They are ascending floats, [channel, n]."""

    thresholds: np.ndarray

    def __call__(self, values: np.ndarray, channels: np.ndarray) -> np.ndarray:
        counts, length = np.zeros(len(values), int), self.thresholds.shape[1]
        for bit in reversed(range(length.bit_length())):
            candidates = np.minimum(counts + 2**bit, length)
            counts = np.where(
                values >= self.thresholds[channels, candidates - 1], candidates, counts
            )
        return counts.astype(object if values.dtype == object else np.float64)

    def is_near_boundary(self, values: np.ndarray, channels: np.ndarray) -> np.ndarray:
        margins = 1e-7 * np.maximum(1, np.abs(values))
        return self(values - margins, channels) != self(values + margins, channels)


#: Functions that are applied in order.
Chain = tuple[ElementwiseFunction, ...]
