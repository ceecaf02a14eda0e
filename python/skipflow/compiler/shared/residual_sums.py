"""Fits the engine's requantizer to the sum of two quantized tensors, exactly.

The frontend's gains only preserve the order of the sums, so its thresholds are not evenly spaced.
They are if the gains have very nearly the ratio of the operands' scales. This module searches for
that ratio, and checks the result on every pair of operands.
"""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from skipflow.compiler.frontend.uniform_thresholds import fit_lines
from skipflow.hardware.shared.instructions import FRACTION_BITS, GAIN_BITS, TABLE_SIZE
from skipflow.hardware.shared.quantizer import Quantizer, compute_quotients
from skipflow.ir.add import Add
from skipflow.ir.op import Activation
from skipflow.ir.requant import Requant
from skipflow.ir.threshold_table import ThresholdTable

MAX_GAIN = 2 ** (GAIN_BITS - 2)
_NEIGHBOUR_COUNT = 3  # the sums on each side of a threshold that constrain the first fit
_GRID, _GRID_ROUNDS, _FIT_ROUNDS = np.linspace(-1, 1, 5), 26, 4
_SEARCH_RADIUS = 1 / 64  # around the ratio of the frontend's gains, whose error is below 1 / 128
_TIE_MARGIN = 2.0**-22  # by which an even quotient's interval is widened, so that it has the ties


def fit_sum(op: Add, activation: Activation, channel_count: int) -> Quantizer | None:
    """Return gains and a quantizer that equal `op` and `activation`, or None if none is found."""
    axes = (np.arange(item.low, item.high + 1) for item in op.input_ranges)
    operands = np.array(np.meshgrid(*axes)).reshape(2, -1)
    low, high = activation.output_range.low, activation.output_range.high
    ascending = np.arange(low, low + TABLE_SIZE)
    # Ties go to even quotients. If an odd zero-point follows the rounding, those are odd levels.
    other_parity = ascending - 1 if ascending[-1] > high else ascending[::-1]
    for levels, margin in ((ascending, 0), (ascending, _TIE_MARGIN), (other_parity, _TIE_MARGIN)):
        fits, rows = {}, []
        for channel, gains in enumerate(np.broadcast_to(op.gains, (2, channel_count)).T):
            key, function = _select_channel(activation, channel)
            if (key := (*gains, key)) not in fits:
                quotients = abs(function((gains @ operands)[None, None]).ravel() - levels[0])
                bounds = sorted(abs(np.array([low, high]) - levels[0]))
                fits[key] = _fit_plane(operands, gains, quotients, bounds, margin)
            if fits[key] is None:
                break
            rows.append(fits[key])
        else:
            table = np.array(rows if len(fits) > 1 else rows[:1])
            return Quantizer(table[:, 2:], levels.clip(low, high), table[:, :2].T)
    return None


def _select_channel(activation: Activation, channel: int) -> tuple[object, Activation]:
    """Return a key that is equal for equal channels of `activation`, and the channel's function."""
    if isinstance(activation, Requant):
        slope, offset = key = activation.slopes[channel], activation.offsets[channel]
        return key, replace(activation, slopes=(slope,), offsets=(offset,))
    assert isinstance(activation, ThresholdTable)
    row = [channel % len(activation.thresholds)]
    thresholds, values = activation.thresholds[row], activation.output_values[row]
    return row[0], replace(activation, thresholds=thresholds, output_values=values)


def _fit_plane(
    operands: np.ndarray, gains: np.ndarray, quotients: np.ndarray, bounds: list[int], margin: float
) -> list[int] | None:
    """Return two gains and a row of `Quantizer.params` that give `quotients`, within `bounds`."""
    order = np.argsort(gains @ operands, kind="stable")
    changes = np.flatnonzero(np.diff(quotients[order]))[:, None]
    if not len(changes):
        return [0, 0, int(quotients[0]) << FRACTION_BITS, 1 << FRACTION_BITS, 0, 0]
    near = changes + np.arange(1 - _NEIGHBOUR_COUNT, 1 + _NEIGHBOUR_COUNT)
    points = order[np.unique(np.append(near, [0, len(order) - 1]).clip(0, len(order) - 1))]
    radii = 0.5 + margin * (1 - 2 * (quotients % 2))
    lower = np.where(quotients > bounds[0], quotients - radii, -np.inf)
    upper = np.where(quotients < bounds[1], quotients + radii, np.inf)
    axes = [1, 0] if abs(gains[1]) > abs(gains[0]) else [0, 1]  # the larger gain first
    for _ in range(_FIT_ROUNDS):
        ratio = gains[axes[1]] / gains[axes[0]]
        fit = _search_ratio(operands[axes][:, points], ratio, lower[points], upper[points])
        if fit is None:
            return None
        ratio, slope, offset = fit
        limit = max(1, int(MAX_GAIN // 2 * min(1, abs(slope))))  # this bounds the step too
        p, q = Fraction(ratio).limit_denominator(limit).as_integer_ratio()
        new_gains = np.array([q, p])[axes] * (1 if slope > 0 else -1)
        step = q / abs(slope) * 2**FRACTION_BITS
        params = [round(factor * step) for factor in (offset + 0.5 + margin, 1, 2 * margin, 0)]
        results = compute_quotients(new_gains @ operands, np.array(params))
        results = results.clip(bounds[0], bounds[1])
        if not len(errors := np.flatnonzero(results != quotients)):
            return [*new_gains.tolist(), *params]
        points = np.append(points, errors[:: len(errors) // len(points) + 1])
    return None


def _search_ratio(
    operands: np.ndarray, ratio: float, lower: np.ndarray, upper: np.ndarray
) -> tuple[float, float, float] | None:
    """Return r, slope and offset that put slope * (a + r * b) + offset between its bounds.

    The distance to the nearest bound has one maximum in r, which a shrinking grid finds.
    """
    radius = _SEARCH_RADIUS
    for _ in range(_GRID_ROUNDS):
        ratios = ratio + radius * _GRID
        inputs = operands[0] + ratios[:, None] * operands[1]
        slopes, offsets = fit_lines(inputs, lower, upper, TABLE_SIZE)
        values = slopes[:, None] * inputs + offsets[:, None]
        distances = np.minimum(values - lower, upper - values).min(axis=1)
        best = distances.argmax()
        ratio, radius = ratios[best], radius / 2
        if distances[best] > TABLE_SIZE * radius * abs(slopes[best]):  # it cannot improve much
            break
    return (ratio, slopes[best], offsets[best]) if distances[best] > 0 and slopes[best] else None
