"""The cost function that the planner minimizes.

A plan's size is its highest utilization of the board's LUTs, DSPs, block RAM and UltraRAM. Its cost
is its cycles times its size. A larger plan usually costs less, because some logic does not grow
with the throughput, so each goal also limits the size.
"""

from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np

from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.boards import Board
from skipflow.hardware.netlist import estimate_resources
from skipflow.hardware.resources import Resources

OVERRUN_PENALTY = 100  # a plan beyond the budget costs at least this much more than any within
_SIZE_EXPONENT = 0.07  # twice the size must lower the cost by 5%
_TIE_WEIGHT = 0.03  # of the utilizations' sum, which ranks plans whose highest ones are equal

#: Prices of the four resources, as fractions of the board. The best choice for a layer depends on
#: which resources limit the whole plan, so the search tries each row.
RESOURCE_WEIGHTS = np.array(
    [(*row, row[2]) for row in product((0.02, 0.3, 1), repeat=3) if max(row) == 1]
)


@dataclass(frozen=True)
class Objective:
    """What to plan for.

    Attributes:
        board: The target board.
        budget: The maximum of each resource.
        goal: "cost" minimizes the cost. "dsp" accepts 2% more size for 1% more speed, up to the
            utilization of `budget.dsp`. "size" minimizes the size within `max_cycles`, and "speed"
            the cycles.
        max_cycles: For the goal "size", the maximum cycles for one frame.
        double_rate: Whether MAC arrays may use the doubled clock.
        overlap: Whether frames overlap in the pipeline. If not, a frame's cycles are its latency.
    """

    board: Board
    budget: Resources
    goal: Literal["cost", "dsp", "size", "speed"] = "cost"
    max_cycles: float = np.inf
    double_rate: bool = False
    overlap: bool = True

    def compute_utilizations(self, resources: np.ndarray) -> np.ndarray:
        board = self.board
        return resources / (board.lut, board.dsp, board.bram36, max(1, board.uram))

    def compute_cost(self, cycles: np.ndarray | float, resources: np.ndarray) -> np.ndarray:
        """Return the cost of `cycles` with `resources`, whose last axis is as `Resources`."""
        fractions = self.compute_utilizations(resources)
        size = np.log(fractions.max(axis=-1) + _TIE_WEIGHT * fractions.sum(axis=-1))
        penalty = OVERRUN_PENALTY * _penalize_overrun(resources / np.maximum(self.budget, 0.1)).sum(
            axis=-1
        )
        match self.goal:
            case "cost":
                return np.log(cycles) + (1 + _SIZE_EXPONENT) * size + penalty
            case "dsp":
                excess = size - np.log(max(self.budget.dsp, 1) / self.board.dsp)
                return np.log(cycles) + size / 2 + (0.5 + _SIZE_EXPONENT) * excess.clip(0) + penalty
            case "size":
                lateness = 5 * _penalize_overrun(np.divide(cycles, self.max_cycles))
                return size + 0.01 * np.log(cycles) + lateness + penalty
            case "speed":
                return np.log(cycles) + 0.01 * size + penalty

    def evaluate_accelerator(self, accelerator: Accelerator, cycles: float = 1) -> float:
        return float(self.compute_cost(cycles, np.array(estimate_resources(accelerator))))


def _penalize_overrun(ratios: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(ratios, 1)) + (ratios > 1)
