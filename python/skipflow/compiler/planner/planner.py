"""Plans an accelerator: a folding for each layer, and the FIFOs between the layers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from skipflow.compiler.planner import calibration
from skipflow.compiler.planner.fifos import compute_fifo_depths
from skipflow.compiler.planner.fit import check_fit, check_weights
from skipflow.compiler.planner.objective import OVERRUN_PENALTY, Objective
from skipflow.compiler.planner.options import enumerate_options
from skipflow.compiler.planner.search import FoldingSearch
from skipflow.compiler.planner.timing import estimate_frame_interval, estimate_timing
from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.folding import LayerPlan
from skipflow.hardware.network import Frame, Network
from skipflow.ir.integers import MAX_DIMENSION
from skipflow.util.errors import SkipflowError

_CORRECTION_ROUNDS = 4  # searches for a plan that just meets a cycle limit
_COST_MARGIN = 0.03  # of the logarithm of the cost

type _Depths = tuple[tuple[int, ...], ...]  # of the FIFO at each input of each layer


class _FifoPolicy(NamedTuple):
    compute_depth: Callable[[int], int]  # maps a layer's input width to pixels
    smoothing: float  # see FoldingSearch


#: The cycle model selects one policy.
_FIFO_POLICIES = (
    _FifoPolicy(lambda width: 4 * width, 0.7),
    _FifoPolicy(lambda width: 2 * width, 0.5),
    _FifoPolicy(lambda width: max(2, width), 0.3),
    _FifoPolicy(lambda width: max(2, min(width, 32) // 2), 0),
    _FifoPolicy(lambda _width: 2, 0),
)


class Plan(NamedTuple):
    """An accelerator, and the cycle model's cycles for one of the largest frames."""

    accelerator: Accelerator
    cycles: float  # between two frames or, without `Objective.overlap`, from input to output


class Planner:
    """Plans `network`.

    Args:
        network: The layers to plan.
        frames: Calibration frames. A bank that has none is planned on random values.
        objective: The cost to minimize, and the budget.

    Raises:
        SkipflowError: The weights exceed the budget, or a latency needs larger `frames`.
    """

    def __init__(self, network: Network, frames: Sequence[Frame], objective: Objective) -> None:
        check_weights(network, objective.budget)
        self._network, self._objective = network, objective
        self._statistics, frame_indices, scale = calibration.calibrate_layers(network, frames)
        pairs = zip(network.layers, self._statistics, strict=True)
        self._options = [enumerate_options(layer, stats, objective) for layer, stats in pairs]
        frames = calibration.fill_missing_banks(network, frames)
        effort = 3 if objective.goal == "size" else 1  # a promised frame rate needs more frames
        self._sample = calibration.sample_frames(network, frames, effort)
        if not objective.overlap:  # the time to fill the pipeline does not scale with the rows
            self._sample = calibration.sample_frames(network, frames, effort, MAX_DIMENSION)
            if calibration.compute_frame_scale(network, self._sample) * len(self._sample) > 1.001:
                cause = "overlap is False, but the calibration frames are missing or too small"
                raise SkipflowError(f"{cause}; pass frames of the largest size")
        self._searches: dict[_Depths, FoldingSearch] = {}
        for compute_depth, smoothing in _FIFO_POLICIES:
            min_depths = [compute_depth(layer.first_input.shape[2]) for layer in network.layers]
            depths = tuple(compute_fifo_depths(network, min_depths))
            search = FoldingSearch(self._options, depths, frame_indices, smoothing, scale)
            self._searches.setdefault(depths, search)

    def find_plan(self, report_searches: Callable[[int, int], None] = lambda *_: None) -> Plan:
        """Return the best plan. If none meets the objective's `max_cycles`, return the fastest.

        `report_searches` receives the completed and the expected number of searches.

        Raises:
            SkipflowError: No plan fits the budget.
        """
        objective = self._objective
        search_count = len(self._searches) + 2 * _CORRECTION_ROUNDS * (objective.goal == "size")
        results = self._search_policies(
            objective, lambda count: report_searches(count, search_count)
        )
        plans = [plan for plan, _ in results.values()]
        if objective.goal == "size":
            # The search's own cycles omit some stalls, so its limit needs a correction.
            by_cost = replace(objective, goal="cost")
            for depths in sorted(results, key=lambda key: _rank_plan(by_cost, results[key][0]))[:2]:
                plan, estimate = results[depths]
                for _ in range(_CORRECTION_ROUNDS):
                    limit = 0.995 * estimate * objective.max_cycles / plan.cycles
                    previous = plan.cycles, estimate
                    plan, estimate = self._search(depths, replace(objective, max_cycles=limit))
                    plans.append(plan)
                    report_searches(len(plans), search_count)
                    if (plan.cycles, estimate) == previous:  # the next search would be the same
                        break
            if min(plan.cycles for plan in plans) > objective.max_cycles:
                objective = replace(objective, goal="speed")
                plans += [plan for plan, _ in self._search_policies(objective).values()]
        best = min(plans, key=lambda plan: _rank_plan(objective, plan))
        report_searches(search_count, search_count)
        check_fit(best.accelerator, objective.budget)
        return best

    def _search_policies(
        self, objective: Objective, report_count: Callable[[int], None] = lambda _: None
    ) -> dict[_Depths, tuple[Plan, float]]:
        """Return `_search` for ever shorter FIFOs, until they make the plan clearly worse."""
        results, costs = {}, []
        ranking = replace(objective, goal="cost") if objective.goal == "size" else objective
        for depths in self._searches:
            results[depths] = self._search(depths, objective)
            report_count(len(results))
            costs.append(_rank_plan(ranking, results[depths][0]))
            if min(costs) + _COST_MARGIN < costs[-1] < OVERRUN_PENALTY / 2:
                break
        return results

    def _search(self, depths: _Depths, objective: Objective) -> tuple[Plan, float]:
        """Return the best plan with FIFOs of `depths`, and the search's estimate of its cycles."""
        indices, estimate = self._searches[depths].find_plan(objective)
        foldings = (item.foldings[i] for item, i in zip(self._options, indices, strict=True))
        skip_values = (stats.skip_values for stats in self._statistics)
        plans = map(LayerPlan, foldings, skip_values, depths, strict=True)
        accelerator = Accelerator(self._network, tuple(plans))
        if objective.overlap:
            return Plan(accelerator, estimate_plan_cycles(accelerator, self._sample)), estimate
        latency = max(estimate_timing(accelerator, [frame]).cycles for frame in self._sample)
        return Plan(accelerator, latency), estimate


def estimate_plan_cycles(accelerator: Accelerator, sample: Sequence[Frame]) -> float:
    """Return the cycles between two of the largest frames, from a result of `sample_frames`."""
    scale = calibration.compute_frame_scale(accelerator.network, sample) * len(sample)
    return scale * estimate_frame_interval(accelerator, sample)


def _rank_plan(objective: Objective, plan: Plan) -> float:
    return objective.evaluate_accelerator(plan.accelerator, plan.cycles)
