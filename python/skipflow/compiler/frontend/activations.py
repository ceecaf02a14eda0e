"""Converts an elementwise chain with integer results to the op that computes it exactly."""

import math
from collections.abc import Callable
from dataclasses import astuple
from fractions import Fraction
from functools import partial

import numpy as np

from skipflow.compiler.frontend.elementwise import (
    Affine,
    Chain,
    Clamp,
    LeakyRelu,
    Round,
    Sigmoid,
    to_fractions,
)
from skipflow.compiler.frontend.values import Unsupported
from skipflow.ir.integers import IntRange
from skipflow.ir.requant import Requant
from skipflow.ir.threshold_table import ThresholdTable

#: With wider outputs, a threshold table is the last resort, and its size is limited.
MAX_TABLE_BITS = 9
_MAX_WIDE_THRESHOLD_COUNT = 2**17  # over all channels; about 150 block RAMs
_MAX_REFINED_INPUT_BITS = 36  # of a smooth function's input, for evaluation in fractions


def build_requant(chain: Chain, input_range: IntRange, output_range: IntRange) -> Requant | None:
    """Return a Requant, if `chain` is affine between two bounds that all channels share.

    The chain may end by adding integers, such as odd zero-points, after it has rounded.
    """
    shifts: np.ndarray | int = 0
    if isinstance(last := chain[-1], Affine):
        if len(chain) < 3 or (last.slopes != 1).any() or (last.offsets % 1).any():
            return None
        chain, shifts = chain[:-1], last.offsets
    affine, *functions, rounding = chain
    if not (isinstance(affine, Affine) and isinstance(rounding, Round) and rounding.is_half_even):
        return None
    channels = np.arange(len(affine.slopes))
    bounds = np.array([[-math.inf], [math.inf]], object).repeat(len(channels), axis=1)
    for function in functions:
        if isinstance(function, Affine) and function.slopes.all():
            affine = affine.compose(function)
        elif not isinstance(function, Clamp):
            return None
        bounds = np.sort(function(bounds, channels), axis=0)
    bounds = bounds.clip(output_range.low - shifts, output_range.high - shifts)
    lows, highs = ({*map(int, rounding(row, channels) + shifts)} for row in bounds)
    if len(lows) > 1 or len(highs) > 1 or lows == highs:
        return None
    ranges, offsets = (input_range, IntRange(*lows, *highs)), affine.offsets + shifts
    for channel in np.flatnonzero(shifts % 2):
        correction = _round_ties_to_odd(affine.slopes[channel], offsets[channel], *ranges)
        if correction is None:
            return None
        offsets[channel] += correction
    return Requant((*affine.slopes,), (*offsets,), *ranges)


def build_requant_terms(
    chain: Chain, input_range: IntRange, output_range: IntRange
) -> tuple[list[Requant], np.ndarray] | None:
    """Return one or two Requants and each channel's constant, whose clamped sum is `chain`.

    This covers what one Requant cannot: a leaky ReLU, as its positive and its negative part, and
    ties that alternate in direction before an odd zero-point.
    """
    if not isinstance(inner := chain[0], Affine):
        return None
    shifts = 0 * inner.slopes
    if len(chain) > 1 and isinstance(last := chain[-1], Affine) and (last.slopes == 1).all():
        chain, shifts = chain[:-1], last.offsets
    low, high = output_range.low - int(shifts.max()), output_range.high - int(shifts.min())
    parts = [chain]
    match chain:
        case (_, LeakyRelu(slopes), Affine() as outer, Round() as rounding):
            leak = Affine(to_fractions(slopes), 0 * shifts).compose(outer)
            halves = (Clamp(0, math.inf), outer), (Clamp(-math.inf, 0), leak)
            parts = [(inner, *half, rounding) for half in halves]
            origins = rounding(outer.offsets, np.arange(len(shifts)))  # the result for zero
            # The margins keep a part from being constant, which no Requant is.
            low, high, shifts = min(low, *origins - 1), max(high, *origins + 1), shifts - origins
    results = (build_requant(part, input_range, IntRange(low, high)) for part in parts)
    terms = [*filter(None, results)]
    return (terms, shifts) if len(terms) == len(parts) and not (shifts % 1).any() else None


def _round_ties_to_odd(
    slope: Fraction, offset: Fraction, input_range: IntRange, output_range: IntRange
) -> Fraction | None:
    """Return what to add to `offset` so that a Requant rounds every tie to odd, if anything can.

    With slope = n / d, the inputs that give a tie are d apart, and their results are n apart.
    Every other result is at least 1 / d from a tie.
    """
    n, d = slope.as_integer_ratio()
    residue = (Fraction(1, 2) - offset) * d
    if residue.denominator > 1:
        return Fraction(0)
    low, high = input_range.low, input_range.high
    if n:  # a tie that is clamped has no effect
        first, last = sorted((bound - offset) / slope for bound in astuple(output_range))
        low, high = max(low, math.ceil(first)), min(high, math.floor(last))
    ties = range(low + (int(residue) * pow(n, -1, d) - low) % d, high + 1, d)
    directions = {1 if math.floor(tie * slope + offset) % 2 == 0 else -1 for tie in ties[:2]}
    return Fraction(sum(directions), 2 * d) if len(directions) < 2 else None


def build_threshold_table(
    chain: Chain, channel_count: int, input_range: IntRange, output_range: IntRange
) -> ThresholdTable:
    """Return the table of the inputs at which `chain`, clamped to `output_range`, changes.

    Raises:
        Unsupported: The outputs are wide, and the table would be too large.
    """
    if all(function.is_uniform for function in chain):
        channel_count = 1
    chain = (*chain, Clamp(output_range.low, output_range.high))
    # Split each channel's inputs into intervals [start, end] on which the chain is monotonic.
    channels = np.arange(channel_count)
    starts, ends = np.full(channel_count, input_range.low), np.full(channel_count, input_range.high)
    for index, function in enumerate(chain):
        if (point := function.turning_point) is not None:
            channels, starts, ends = _split_intervals(chain[:index], point, channels, starts, ends)
    # Fractions only slow the search of a wide input through a function that has float64 precision.
    is_smooth = any(isinstance(function, Sigmoid) and not function.hard for function in chain)
    is_refined = not is_smooth or input_range.bits <= _MAX_REFINED_INPUT_BITS
    evaluate = partial(_evaluate_chain, chain, is_refined=is_refined)
    first, last = (evaluate(bound, channels).astype(int) for bound in (starts, ends))
    counts = np.minimum(np.abs(last - first), ends - starts)
    if output_range.bits > MAX_TABLE_BITS and counts.sum() > _MAX_WIDE_THRESHOLD_COUNT:
        raise Unsupported(
            f"its activation needs {counts.sum():,} thresholds, and the limit is "
            f"{_MAX_WIDE_THRESHOLD_COUNT:,}; quantize it to fewer than {output_range.bits} bits"
        )
    intervals = np.repeat(np.arange(len(starts)), counts)
    distances = 1 + np.arange(len(intervals)) - (counts.cumsum() - counts)[intervals]
    # Run one bisection for each output value that an interval reaches, unless it has fewer inputs.
    is_listed = (counts == ends - starts)[intervals]

    def has_reached(inputs: np.ndarray) -> np.ndarray:
        outputs = evaluate(inputs, channels[intervals])
        return np.abs(outputs - first[intervals]) >= distances

    crossings = _find_first(has_reached, starts[intervals], ends[intervals])
    inputs = np.concatenate([starts, np.where(is_listed, starts[intervals] + distances, crossings)])
    channels = np.concatenate([channels, channels[intervals]])
    order = np.lexsort((inputs, channels))
    inputs, channels = inputs[order], channels[order]
    outputs = evaluate(inputs, channels).astype(output_range.dtype)
    is_new = (np.diff(channels, prepend=-1) != 0) | (np.diff(outputs, prepend=0) != 0)
    inputs, outputs, sizes = inputs[is_new], outputs[is_new], np.bincount(channels[is_new])
    # A row with fewer thresholds than the longest row repeats its last threshold.
    columns = np.minimum(np.arange(max(2, sizes.max())), sizes[:, None] - 1)
    indices = (sizes.cumsum() - sizes)[:, None] + columns
    thresholds, outputs = inputs[indices[:, 1:]], outputs[indices]
    if (thresholds == thresholds[0]).all() and (outputs == outputs[0]).all():
        thresholds, outputs = thresholds[:1], outputs[:1]
    return ThresholdTable(thresholds, outputs, input_range, output_range)


def _split_intervals(
    chain: Chain, value: float, channels: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Split each interval at the input where `chain` crosses `value`."""
    starts_above = _evaluate_chain(chain, starts, channels) > value

    def has_crossed(inputs: np.ndarray) -> np.ndarray:
        return (_evaluate_chain(chain, inputs, channels) > value) != starts_above

    mask, crossings = has_crossed(ends), _find_first(has_crossed, starts, ends)
    ends = np.concatenate([np.where(mask, crossings - 1, ends), ends[mask]])
    return np.append(channels, channels[mask]), np.append(starts, crossings[mask]), ends


def _find_first(predicate: Callable, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Bisect for the first input that meets `predicate`: false at `starts`, true at `ends`."""
    while (ends - starts > 1).any():
        middles = (starts + ends) // 2
        is_met = predicate(middles)
        starts, ends = np.where(is_met, starts, middles), np.where(is_met, middles, ends)
    return ends


def _evaluate_chain(
    chain: Chain, inputs: np.ndarray, channels: np.ndarray, is_refined: bool = True
) -> np.ndarray:
    """Evaluate in float64 and, if `is_refined`, in fractions wherever a rounding is in doubt."""
    values, is_inexact = inputs, np.zeros(len(inputs), bool)
    for function in chain:
        is_inexact |= function.is_near_boundary(values, channels)
        values = function(values, channels)
    if is_refined and is_inexact.any():
        fractions = inputs[is_inexact].astype(object)
        for function in chain:
            fractions = function(fractions, channels[is_inexact])
        values[is_inexact] = fractions
    return values
