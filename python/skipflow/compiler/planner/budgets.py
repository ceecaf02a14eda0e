"""Turns the user's options into an objective for each accelerator of a design."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skipflow.compiler.planner import fit
from skipflow.compiler.planner.objective import Objective
from skipflow.compiler.planner.planner import Plan
from skipflow.design.design import Design
from skipflow.hardware import netlist
from skipflow.hardware.network import Network
from skipflow.hardware.resources import Resources
from skipflow.util.errors import SkipflowError

_SPLIT_DSP = 320  # for all segments of a split design, so that many fit one bitstream
_BINDING_FRACTION = 0.7  # of a resource's budget; below it, larger plans would not be faster


class FrameRateError(SkipflowError):
    """The requested frame rate is out of reach. `reachable_fps` is a rate that is not.

    `design`, if it is set, is the fastest design that the planner found.
    """

    def __init__(
        self, message: str, reachable_fps: float = 0, design: Design | None = None
    ) -> None:
        super().__init__(message)
        self.reachable_fps, self.design = reachable_fps, design


@dataclass(frozen=True)
class Requirements:
    """The options of `compile_model` that the planner follows."""

    dsp: int | None = None
    fps: float | None = None
    double_rate: bool = False
    split: bool = False
    overlap: bool = True


class BudgetAllocator:
    """Divides the board and the frame time among `networks`, which are planned in order.

    Accelerators run one after another. Shares in proportion to the square root of their MACs give
    the least total time for a size, and the least total size for a time.

    Raises:
        SkipflowError: The board or `requirements.dsp` has fewer DSPs than the layers need.
    """

    def __init__(self, networks: Sequence[Network], requirements: Requirements) -> None:
        self._board, self._requirements = networks[0].board, requirements
        self._minimums = np.array([*map(fit.estimate_min_resources, networks)])
        self._shares = np.sqrt(np.array([*map(fit.count_dense_macs, networks)], float) + 1)
        self._plans: list[Plan] = []
        minimum, self._dsp = int(self._minimums[:, 1].sum()), requirements.dsp
        if minimum > self._board.dsp:
            raise SkipflowError(
                f"these layers need at least {minimum} DSPs, and the board has {self._board.dsp}; "
                "choose a larger --board, or use fewer layers or narrower kernels"
            )
        if self._dsp is not None and self._dsp < minimum:
            raise SkipflowError(
                f"these layers need at least {minimum} DSPs, not {self._dsp}; raise --dsp"
            )
        if requirements.split and self._dsp is None and requirements.fps is None:
            self._dsp = max(minimum, min(_SPLIT_DSP, self._board.dsp * 4 // 5))
        self._budget = fit.get_usable_resources(self._board)
        if self._dsp is not None:
            self._budget = self._budget._replace(dsp=self._dsp)

    def get_next_objective(self) -> Objective:
        """Return the objective of the first network that `add_plan` has not received."""
        index, (dsp, fps) = len(self._plans), (self._dsp, self._requirements.fps)
        share = self._shares[index] / self._shares[index:].sum()
        remaining = np.subtract(self._budget, self._sum_resources())
        spare = remaining - self._minimums[index:].sum(axis=0)
        budget = Resources(*np.where(spare < 0, remaining, self._minimums[index] + share * spare))
        if self._requirements.split:  # segments that do not fit together run on the host
            budget = self._budget._replace(dsp=budget.dsp)
        budget = budget._replace(dsp=int(budget.dsp + 1e-6))
        double_rate = self._requirements.double_rate
        if fps is None:
            return Objective(
                self._board, budget, "cost" if dsp is None else "dsp", np.inf, double_rate
            )
        cycles = self._board.clock_mhz * 1e6 / fps - sum(plan.cycles for plan in self._plans)
        overlap = self._requirements.overlap
        return Objective(self._board, budget, "size", max(1, share * cycles), double_rate, overlap)

    def add_plan(self, plan: Plan) -> None:
        self._plans.append(plan)

    def check_frame_rate(self, design: Design) -> None:
        """Raise FrameRateError, naming what limits it, if `design` misses the frame rate."""
        fps, clock_mhz = self._requirements.fps, self._board.clock_mhz
        reached = clock_mhz * 1e6 / sum(plan.cycles for plan in self._plans)
        if fps is None or reached >= fps:
            return
        used = self._sum_resources()
        fractions = used / np.maximum(self._budget, 1)
        index = int(fractions.argmax())
        if fractions[index] < _BINDING_FRACTION:
            limit, fixes = "a stream carries at most one pixel a cycle", ["use smaller frames"]
        else:
            name, available = fit.RESOURCE_NAMES[index], self._budget[index]
            limit = f"it uses {used[index]:,.0f} of the {available:,.0f} {name} available"
            is_dsp_limited = index == 1 and available < self._board.dsp
            fixes = ["raise --dsp" if is_dsp_limited else "choose a larger --board"]
            fixes += [] if self._requirements.double_rate else ["add --double-rate"]
        raise FrameRateError(
            f"--fps {fps:g} is out of reach: the fastest plan has a modelled "
            f"{_round_down(reached)} frames a second at {clock_mhz} MHz, and {limit}; "
            f"lower --fps, or {' or '.join(fixes)}",
            float(_round_down(reached)),
            design,
        )

    def _sum_resources(self) -> np.ndarray:
        used = [netlist.estimate_resources(plan.accelerator) for plan in self._plans]
        return np.sum([Resources(), *used], axis=0)


def _round_down(value: float) -> str:
    """Return `value` with three significant digits, so that --fps with that text is reachable."""
    unit = 10 ** (np.floor(np.log10(value)) - 2)
    return np.format_float_positional(value // unit * unit, 3, fractional=False, trim="-")
