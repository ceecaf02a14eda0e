"""Fits the uniformly spaced thresholds of rtl/sf_requant_unit.sv to a Requant's exact ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from skipflow.hardware.digital_line import find_hull_indices
from skipflow.ir.integers import count_signed_bits
from skipflow.ir.requant import Requant

_STEP_DELTAS = np.array(sorted(range(-12, 13), key=abs))  # from the exact step, nearest first
_MAX_FRACTION_BITS = 48  # n thresholds determine the step to about 1 / n**2
_UNBOUNDED = 2**61


class ChannelParams(NamedTuple):
    """One channel's constants, lowest field first."""

    offset: int
    step: int
    tie: int
    flip: int


@dataclass(frozen=True)
class RequantParams:
    """The constants of every bank and channel, and their bit widths."""

    banks: list[list[ChannelParams]]
    fraction_bits: int
    field_bits: ChannelParams
    shifts: bool  # every step is a power of two, so the unit needs no divider


# Cached by op, because splitting and sizing a design put the same op in many new layers.
_fit_cache: WeakKeyDictionary[Requant, list[tuple[int, ChannelParams]]] = WeakKeyDictionary()


def fit_requant_params(requants: Sequence[Requant]) -> RequantParams:
    """Return the parameters with the fewest fraction bits that are exact for every sum.

    Args:
        requants: One op for each weight bank.

    Raises:
        ArithmeticError: No parameters reproduce the thresholds of a channel.
    """
    for op in requants:
        if op not in _fit_cache:
            _fit_cache[op] = [_fit_channel(op, channel) for channel in range(len(op.slopes))]
    fits = [_fit_cache[op] for op in requants]
    fraction_bits = max(bits for bank in fits for bits, _ in bank)

    def rescale_params(bits: int, params: ChannelParams) -> ChannelParams:
        offset, step, tie = (value << fraction_bits - bits for value in params[:3])
        return ChannelParams(offset, step, tie, params.flip)

    banks = [[rescale_params(*fit) for fit in bank] for bank in fits]
    offsets, steps, ties, _ = zip(*(params for bank in banks for params in bank), strict=True)
    max_magnitude = max(op.input_range.magnitude + 1 for op in requants) << fraction_bits
    step_bits = max(steps).bit_length()
    offset_bits = count_signed_bits(min(offsets) - max_magnitude, max(offsets) + max_magnitude)
    offset_bits = max(offset_bits, step_bits + requants[0].output_range.bits + 1)
    widths = ChannelParams(offset_bits, step_bits, max(ties).bit_length() or 1, 1)
    return RequantParams(banks, fraction_bits, widths, all(step.bit_count() == 1 for step in steps))


def _find_critical_levels(op: Requant, channel: int) -> np.ndarray:
    """Return a few output levels. Parameters that give their thresholds give all thresholds."""
    limit, outputs = op.input_range.magnitude, op.output_range
    lowest, highest = sorted(op.compute_output(channel, value) for value in (-limit, limit))
    levels = {lowest - 1, lowest, highest + 1, highest + 2}  # every sum reaches them, or none
    a, b, m = op.get_threshold_line(channel)
    for first in (lowest + 1, lowest + 2):  # the odd levels are on one line, and the even ones too
        count = (highest - first) // 2 + 1
        indices = find_hull_indices(2 * a, a * first + b + first % 2, m, count)
        levels.update(first + 2 * index for index in indices)
    return np.array([level for level in levels if outputs.low < level <= outputs.high], np.int64)


def _fit_channel(op: Requant, channel: int) -> tuple[int, ChannelParams]:
    """Return fraction bits and constants that put step k in (thresholds[k] - 1, thresholds[k]]."""
    levels, limit = _find_critical_levels(op, channel), op.input_range.magnitude
    thresholds, outputs = op.compute_thresholds(channel, levels), op.output_range
    has_earliest, has_latest = thresholds > -limit, thresholds <= limit
    counts = levels + (2 ** (outputs.bits - 1) if outputs.signed else 0)
    odd = counts % 2 == 1
    slope, flip = abs(op.slopes[channel]), int(op.signs[channel] < 0)
    # A wider step than the whole range of sums would behave no differently.
    spacing = min(1 / slope, 2 * limit + 2) if slope else 2 * limit + 2
    for bits in range(_MAX_FRACTION_BITS + 1):
        nearest_step = round(spacing * 2**bits)
        deltas = _STEP_DELTAS[_STEP_DELTAS + min(nearest_step, _UNBOUNDED) > 0]
        # Relative to the lowest bound on the start, every bound that matters fits int64.
        bounds = (thresholds << bits) - nearest_step * counts.astype(object)
        origin = min(bounds[has_latest], default=0)
        bounds = (bounds - origin).clip(-_UNBOUNDED, _UNBOUNDED).astype(np.int64)
        latest = bounds - deltas[:, None] * counts
        earliest = np.where(has_earliest, latest - 2**bits + 1, -2 * _UNBOUNDED)
        latest = np.where(has_latest, latest, 2 * _UNBOUNDED)
        starts = latest.min(axis=1) if has_latest.any() else earliest.max(axis=1, initial=0)
        ties = (earliest[:, odd] - starts[:, None]).max(axis=1, initial=0)
        positions = starts[:, None] + ties[:, None] * odd
        fitting = ((earliest <= positions) & (positions <= latest)).all(axis=1)
        for index in np.flatnonzero(fitting):
            step, tie = nearest_step + int(deltas[index]), int(ties[index])
            if tie <= min(step, _UNBOUNDED // 2):
                # The unit flips a sum by inverting its bits, which is one less than negating it.
                offset = (flip << bits) - origin - int(starts[index])
                return bits, ChannelParams(offset, step, tie, flip)
    raise ArithmeticError(f"cannot fit slope {op.slopes[channel]}, offset {op.offsets[channel]}")
