"""Converts a threshold table to a Requant, if one has exactly the same thresholds.

FINN-ONNX stores a quantizer as a table for each channel, where a Requant has three numbers.
"""

import numpy as np

from skipflow.compiler.frontend.elementwise import to_fractions
from skipflow.ir.requant import Requant
from skipflow.ir.threshold_table import ThresholdTable

_MIN_THRESHOLD_COUNT = 16  # a smaller table takes no more LUTs than a Requant's divider
_MAX_INPUT_BITS = 32
_BISECTION_STEPS = 64


def fit_requant(table: ThresholdTable) -> Requant | None:
    """Return a Requant that equals `table` on its whole input range, if that saves memory."""
    (row_count, count), input_range = table.thresholds.shape, table.input_range
    if row_count == 1 or count < _MIN_THRESHOLD_COUNT or input_range.signed_bits > _MAX_INPUT_BITS:
        return None
    return fit_exact_requant(table)


def fit_exact_requant(table: ThresholdTable) -> Requant | None:
    """Return a Requant with one channel for each row of `table`, if one is equal to it."""
    row_count, input_range = len(table.thresholds), table.input_range
    # A Requant is monotonic, so it is equal everywhere if it is equal at each interval's ends.
    ends = np.tile([input_range.low, input_range.high], (row_count, 1))
    inputs = np.hstack([ends, table.thresholds - 1, table.thresholds])
    inputs = inputs.clip(input_range.low, input_range.high)
    outputs = table(inputs[:, None])[:, 0]
    low, high = table.output_range.low, table.output_range.high
    lower_bounds = np.where(outputs > low, outputs - 0.5, -np.inf)
    upper_bounds = np.where(outputs < high, outputs + 0.5, np.inf)
    slopes, offsets = fit_lines(inputs, lower_bounds, upper_bounds, max_slope=high - low + 1)
    is_constant = np.ptp(outputs, axis=1) == 0
    slopes, offsets = (
        np.where(is_constant, 0, slopes),
        np.where(is_constant, outputs[:, 0], offsets),
    )
    op = Requant(
        (*to_fractions(slopes),), (*to_fractions(offsets),), input_range, table.output_range
    )
    return op if np.array_equal(op(inputs[:, None])[:, 0], outputs) else None


def fit_lines(
    inputs: np.ndarray, lower_bounds: np.ndarray, upper_bounds: np.ndarray, max_slope: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the slope and offset of each row's line with the widest margin to its bounds.

    The margin is concave in the slope, so this bisects on the sign of its derivative.
    """
    rows, slopes, step = np.arange(len(inputs)), np.zeros(len(inputs)), float(max_slope)
    for _ in range(_BISECTION_STEPS):
        products = slopes[:, None] * inputs
        lowest, highest = lower_bounds - products, upper_bounds - products  # of the offset
        derivatives = inputs[rows, lowest.argmax(axis=1)] - inputs[rows, highest.argmin(axis=1)]
        step /= 2
        slopes = slopes + step * np.sign(derivatives)
    return slopes, (lowest.max(axis=1) + highest.min(axis=1)) / 2
