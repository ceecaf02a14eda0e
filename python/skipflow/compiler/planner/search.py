"""Chooses a folding for each layer.

Layers run concurrently, so each band of a frame needs the cycles of its slowest layer. The search
starts from plans in which all layers meet one cycle target at the lowest price, for many targets
and prices of the resources. It improves the best of those one layer at a time, and counts the FIFOs
and width converters to each layer's neighbours.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from skipflow.compiler.planner.objective import RESOURCE_WEIGHTS, Objective
from skipflow.compiler.planner.options import FoldingOptions
from skipflow.hardware.beat_format import BeatFormat
from skipflow.hardware.layer import Tensor
from skipflow.hardware.link import Link
from skipflow.hardware.resources import Resources, sum_resources

_TARGET_RATIO = 1.025  # between consecutive cycle targets
_SCORED_COUNT = 300  # starting points that are scored band by band
_START_COUNT = 20  # of those, the ones that are improved
_HEADER_LUTS = 60  # of each layer's frame header logic


class _Edge(NamedTuple):
    """An input of a layer."""

    producer: int | None  # a layer's index, or None for a port
    consumer: int
    slot: int  # its index among the consumer's inputs
    fifo_depth: int


class FoldingSearch:
    """A search for one set of FIFO depths.

    Args:
        options: The foldings of each layer.
        fifo_depths: The FIFO depth at each input of each layer.
        frame_indices: The calibration frame of each band, in ascending order.
        smoothing: From 0 to 1, how far the FIFOs even out the bands of a frame.
        frame_scale: The size of the largest frame, relative to the sum of all bands.
    """

    def __init__(
        self,
        options: Sequence[FoldingOptions],
        fifo_depths: Sequence[tuple[int, ...]],
        frame_indices: np.ndarray,
        smoothing: float,
        frame_scale: float,
    ) -> None:
        self._options, self._estimate_link = options, cache(_estimate_link)
        starts = np.flatnonzero(np.diff(frame_indices, prepend=-1))
        band_counts = np.diff(starts, append=len(frame_indices))
        self._cycles = []
        for option in options:
            means = (np.add.reduceat(option.cycles, starts, 1) / band_counts).repeat(band_counts, 1)
            smoothed = option.cycles + smoothing * (means - option.cycles)
            self._cycles.append((frame_scale * smoothed).astype(np.float32))
        producers = {option.layer.output_name: index for index, option in enumerate(options)}
        self._edges = [
            _Edge(producers.get(tensor.name), index, slot, fifo_depths[index][slot])
            for index, option in enumerate(options)
            for slot, tensor in enumerate(option.layer.inputs)
        ]

    def find_plan(self, objective: Objective) -> tuple[list[int], float]:
        """Return an index into each layer's options, and that plan's cycles for one frame."""

        def score_plan(indices: Sequence[int]) -> float:
            return float(objective.compute_cost(*self._evaluate_plan(indices)))

        # Improving a plan seldom changes its speed much, so the starts must differ in speed.
        by_speed: dict[int, list[int]] = {}
        for start in sorted(self._list_starts(objective), key=score_plan):
            by_speed.setdefault(int(math.log(self._evaluate_plan(start)[0], _TARGET_RATIO)), start)
        starts = [*by_speed.values()][:_START_COUNT]
        best = min((self._refine_plan(start, objective) for start in starts), key=score_plan)
        return best, self._evaluate_plan(best)[0]

    def _list_starts(self, objective: Objective) -> list[list[int]]:
        times = [cycles.sum(axis=1) for cycles in self._cycles]
        fastest, slowest = max(map(np.min, times)), max(map(np.max, times))
        count = 2 + int(math.log(slowest / fastest, _TARGET_RATIO))
        targets, choices = np.geomspace(fastest, slowest, count) * 1.0001, []
        for option, time in zip(self._options, times, strict=True):
            order = np.argsort(time)
            prices = objective.compute_utilizations(option.resources[order]) @ RESOURCE_WEIGHTS.T
            is_cheapest = prices <= np.minimum.accumulate(prices)
            cheapest = np.maximum.accumulate(is_cheapest * np.arange(len(order))[:, None])
            choices.append(order[cheapest[np.searchsorted(time[order], targets) - 1]].ravel())
        plans = np.unique(choices, axis=1)
        cycles = np.max([time[row] for time, row in zip(times, plans, strict=True)], axis=0)
        pairs = zip(self._options, plans, strict=True)
        resources = np.sum([option.resources[row] for option, row in pairs], axis=0)
        # Each plan's links and stalls are taken to be those of a good plan.
        guess = objective.compute_cost(cycles, resources).argmin()
        guess_cycles, guess_resources = self._evaluate_plan(plans[:, guess].tolist())
        links, stall_factor = guess_resources - resources[guess], guess_cycles / cycles[guess]
        costs = [objective.compute_cost(cycles * x, resources + links) for x in (1, stall_factor)]
        best = {index for cost in costs for index in np.argsort(cost)[: _SCORED_COUNT // 2]}
        fewest_dsps = [int(np.lexsort(item.resources.T[:2])[0]) for item in self._options]
        return [fewest_dsps, *(plans[:, index].tolist() for index in sorted(best))]

    def _evaluate_edge(self, edge: _Edge, indices: Sequence[int], layer: int = -1) -> np.ndarray:
        """Return the link's cycles and resources; with `layer`, a row for each of its foldings."""
        consumer = self._options[edge.consumer]
        tensor, is_from_port = consumer.layer.inputs[edge.slot], edge.producer is None
        targets, target_indices = consumer.input_formats[edge.slot]
        target = targets[target_indices[indices[edge.consumer]]]
        source = BeatFormat.from_tensor(tensor)
        if edge.producer is not None:
            sources, source_indices = self._options[edge.producer].output_formats
            source = sources[source_indices[indices[edge.producer]]]

        def estimate(source: BeatFormat, target: BeatFormat) -> np.ndarray:
            return self._estimate_link(tensor, source, target, edge.fifo_depth, is_from_port)

        if layer == edge.consumer:
            return np.array([estimate(source, item) for item in targets])[target_indices]
        if layer == edge.producer:
            return np.array([estimate(item, target) for item in sources])[source_indices]
        return estimate(source, target)

    def _select_rows(self, indices: Sequence[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each layer's cycles and resources, and each edge's `_evaluate_edge`."""
        cycles = [rows[index] for rows, index in zip(self._cycles, indices, strict=True)]
        resources = [item.resources[i] for item, i in zip(self._options, indices, strict=True)]
        edges = [self._evaluate_edge(edge, indices) for edge in self._edges]
        return np.array(cycles), np.array(resources), np.array(edges)

    def _evaluate_plan(self, indices: Sequence[int]) -> tuple[float, np.ndarray]:
        cycles, resources, edges = self._select_rows(indices)
        slowest = max(float(cycles.max(axis=0).sum()), edges[:, 0].max())
        return slowest, resources.sum(axis=0) + edges[:, 1:].sum(axis=0)

    def _refine_plan(self, start: Sequence[int], objective: Objective) -> list[int]:
        indices, previous = list(start), None
        cycles, resources, edges = self._select_rows(indices)
        while indices != previous:
            previous = indices.copy()
            for layer, option in enumerate(self._options):
                adjacent = [i for i, edge in enumerate(self._edges) if layer in edge[:2]]
                links = np.array(
                    [self._evaluate_edge(self._edges[i], indices, layer) for i in adjacent]
                )
                cycles[layer] = resources[layer] = edges[adjacent] = 0
                slowest = np.maximum(self._cycles[layer], cycles.max(axis=0)).sum(axis=1)
                slowest = np.maximum(slowest, links[..., 0].max(axis=0, initial=edges[:, 0].max()))
                others = resources.sum(axis=0) + edges[:, 1:].sum(axis=0)
                totals = option.resources + links[..., 1:].sum(axis=0) + others
                scores = objective.compute_cost(slowest, totals)
                if scores.min() < scores[indices[layer]] - 1e-5:
                    indices[layer] = int(scores.argmin())
                index = indices[layer]
                cycles[layer], resources[layer] = (
                    self._cycles[layer][index],
                    option.resources[index],
                )
                edges[adjacent] = links[:, index]
        return indices


def _estimate_link(
    tensor: Tensor, source: BeatFormat, target: BeatFormat, fifo_depth: int, is_from_port: bool
) -> np.ndarray:
    """Return a link's cycles for the largest frame, followed by its resources."""
    link = Link(tensor, source, target, fifo_depth, is_from_port)
    parts = [Resources(_HEADER_LUTS), *(kernel.estimate_resources() for kernel in link.kernels)]
    return np.array([link.pixel_cycles * math.prod(tensor.shape[1:]), *sum_resources(parts)])
