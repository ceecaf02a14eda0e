"""Chooses one option for each unit, for the lowest product of cycles and utilization.

For a limit on cycles this is a multiple-choice knapsack in three resources. Every weighted mean of
the three fractions is a lower bound on their maximum, and is minimized one unit at a time. Those
bounds order the limits and guide a beam search at each.
"""

from collections.abc import Sequence

import numpy as np

from skipflow.report.finn_cost.measure import REFERENCE_BOARD
from skipflow.report.finn_cost.options import Options

# The last column of an option is only summed. It has no weight and no limit.
_CAPACITIES = np.array([REFERENCE_BOARD.lut, REFERENCE_BOARD.dsp, REFERENCE_BOARD.bram36, 1])
_WEIGHT_STEPS, _BEAM_WIDTH = 12, 48
_TOLERANCE = 0.002  # a limit is skipped unless its bound improves the cost by this fraction
_WEIGHTS = np.transpose(
    [
        np.array([lut, dsp, _WEIGHT_STEPS - lut - dsp, 0]) / _WEIGHT_STEPS
        for lut in range(_WEIGHT_STEPS + 1)
        for dsp in range(_WEIGHT_STEPS + 1 - lut)
    ]
)


def find_cheapest_design(units: Sequence[Options], max_cycles: int | None) -> np.ndarray | None:
    """Return the cheapest design that fits, as one row of options, or None if none does.

    With `max_cycles`, that is the only limit, so the result is the smallest design that meets it.
    """
    tables = [_remove_dominated(unit / [1, *_CAPACITIES]) for unit in units]
    limits = np.unique(np.concatenate([table[:, 0] for table in tables]))
    limits = limits[limits >= max(table[0, 0] for table in tables)]
    if max_cycles is not None:
        limits = limits[limits <= max_cycles][-1:]
    weighted_totals = np.zeros((len(limits), _WEIGHTS.shape[1]))
    for table in tables:
        minima = np.minimum.accumulate(table[:, 1:] @ _WEIGHTS)
        weighted_totals += minima[np.searchsorted(table[:, 0], limits, "right") - 1]
    cost_bounds = weighted_totals[:, :3].max(axis=1) * limits
    best, best_cost = None, np.inf
    for index in np.argsort(cost_bounds, kind="stable"):
        limit, target_cost = limits[index], best_cost * (1 - _TOLERANCE)
        if cost_bounds[index] > target_cost:
            break
        if cost_bounds[index] <= limit:
            choices = [table[table[:, 0] <= limit, 1:] for table in tables]
            fractions = _minimize_utilization(choices, min(1, target_cost / limit))
            if fractions is not None:
                best, best_cost = np.r_[limit, fractions * _CAPACITIES], limit * fractions[:3].max()
    return best


def _remove_dominated(table: Options) -> Options:
    """Return the rows that no other beats in cycles and resources, fastest first."""
    table, kept = table[np.lexsort(table.T[::-1])], []
    while len(table):
        kept.append(table[0])
        table = table[(table[:, 1:4] < table[0, 1:4]).any(axis=1)]
    return np.array(kept)


def _minimize_utilization(choices: list[np.ndarray], max_utilization: float) -> np.ndarray | None:
    """Return the total fractions of the best selection, or None if it exceeds `max_utilization`."""
    minima = np.array([(fractions @ _WEIGHTS).min(axis=0) for fractions in choices])
    remaining, totals = minima.sum(axis=0), np.zeros((1, 4))
    for index in np.argsort(-minima.mean(axis=1), kind="stable"):  # the largest units first
        remaining = remaining - minima[index]
        fractions = choices[index]
        bounds = fractions @ _WEIGHTS + remaining + (totals @ _WEIGHTS).min(axis=0)
        fractions = fractions[bounds.max(axis=1) <= max_utilization]
        totals = (totals[:, None] + fractions).reshape(-1, 4)
        bounds = (totals @ _WEIGHTS + remaining).max(axis=1, initial=0)
        # Ties go to the least total use, and equal selections are kept once.
        _, order = np.unique(
            (bounds + 1e-3 * totals[:, :3].sum(axis=1)).round(12), return_index=True
        )
        totals = totals[order[bounds[order] <= max_utilization][:_BEAM_WIDTH]]
        if not len(totals):
            return None
    return totals[totals[:, :3].max(axis=1).argmin()]
