"""The foldings of a convolution that are worth considering, with their cycles and resources.

A convolution is an Im2Col, a MAC array and an activation. Their resources add up, and in each band
of rows the slowest of the three sets the time. So each is evaluated alone, and only the
combinations that no other beats are kept.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from skipflow.compiler.planner.calibration import LayerStatistics
from skipflow.compiler.planner.objective import RESOURCE_WEIGHTS, Objective
from skipflow.hardware.beat_format import list_divisors
from skipflow.hardware.conv_layer import ConvLayer
from skipflow.hardware.folding import MAX_BEAT_CHANNELS, Folding, LayerPlan
from skipflow.hardware.kernels.mac_array import MacArrayKernel
from skipflow.hardware.ops import build_kernel_chain
from skipflow.hardware.resources import Resources, sum_resources
from skipflow.hardware.skipping import count_column_beats, count_parts

_SKIP_LANES = (*range(1, 11), 12, 14, 16, 20, 24, 28, 32)
_MAX_DENSE_LANES = 1024
#: A stage's rate varies within a row, and the FIFOs around the MAC array are short. So the
#: compactor and the activation count as this much slower than their mean.
_BURST_FACTOR = 1.1
_OVERFIT_MARGIN = 0.8  # on the skipping engine's cycles, if calibration has a single window column


class _Im2Col(NamedTuple):
    """An Im2Col's folding and work. The arrays have one entry for each band of rows."""

    folding: Folding  # its lanes, input channels, engine and compactor lanes
    beats: np.ndarray  # that it outputs
    busy_cycles: np.ndarray  # in which it outputs them, if it is never stalled
    idle_cycles: np.ndarray  # in which it scans positions that are in no window


class _Candidate(NamedTuple):
    im2col: _Im2Col
    mac_array: Folding
    beat_channels: int


class ConvOptions:
    """Enumerates the foldings of `layer`, given its statistics on the calibration frames."""

    def __init__(self, layer: ConvLayer, stats: LayerStatistics, objective: Objective) -> None:
        self._layer, self._stats, self._objective = layer, stats, objective
        self._column_counts = np.array([*map(len, stats.nonzero_counts)])  # in a sampled row
        self._row_counts = np.array(stats.row_counts)
        self._columns = self._row_counts * self._column_counts
        self._list_mac_arrays = cache(self._enumerate_mac_arrays)
        self._estimate_activation = cache(self._compute_activation_resources)

    def select_foldings(self) -> tuple[list[Folding], np.ndarray, np.ndarray]:
        """Return the foldings, the cycles of each in each band, and the resources of each."""
        candidates, times, parts = list[_Candidate](), list[float](), list[tuple[Resources, ...]]()
        pixel_count = sum(self._stats.output_pixels)
        for im2col, (beats, busy, idle), front in self._select_im2cols():
            # A skipping MAC array's size does not depend on the Im2Col's input.
            lanes, engine = im2col.folding.lanes, im2col.folding.engine
            key = lanes, engine, 0 if engine == "skip" else im2col.folding.input_channels
            for folding, beat_cycles, resources in self._list_mac_arrays(*key):
                if (time := max(beats * beat_cycles, busy)) > 1.5 * beats * beat_cycles:
                    continue  # the multipliers would wait for the compactor too often
                for width, output_beats, activation in self._estimate_activation(folding.pe):
                    output_time = pixel_count * output_beats * self._get_output_factor(im2col)
                    if output_time < 2 * time or width == folding.pe or width == MAX_BEAT_CHANNELS:
                        candidates.append(_Candidate(im2col, folding, width))
                        times.append(max(time, output_time) + idle)
                        parts.append((front, resources, activation))
                    if output_time < 0.8 * time:
                        break
        totals = np.array(parts).sum(axis=1)
        kept = _select_efficient(np.array(times), self._objective.compute_utilizations(totals))
        foldings, cycles = zip(*(self._evaluate(candidates[index]) for index in kept), strict=True)
        return list(foldings), np.array(cycles, np.float32), totals[kept]

    def _get_output_factor(self, im2col: _Im2Col) -> float:
        return _BURST_FACTOR if im2col.folding.engine == "skip" else 1

    def _evaluate(self, candidate: _Candidate) -> tuple[Folding, np.ndarray]:
        """Return the folding of `candidate`, and its cycles in each band."""
        im2col, mac_array, beat_channels = candidate
        folding = replace(
            mac_array,
            beat_channels=beat_channels,
            input_channels=im2col.folding.input_channels,
            compactor_lanes=im2col.folding.compactor_lanes,
        )
        output_beats = folding.count_output_beats(self._layer) * self._get_output_factor(im2col)
        busy = np.maximum(im2col.beats * folding.get_beat_cycles(self._layer), im2col.busy_cycles)
        busy = np.maximum(busy, np.multiply(self._stats.output_pixels, output_beats))
        return folding, busy + im2col.idle_cycles

    def _select_im2cols(self) -> Iterator[tuple[_Im2Col, list[float], Resources]]:
        """Yield each useful Im2Col, with the totals of its three arrays and its resources."""
        by_lanes: dict[int, list[tuple[_Im2Col, list[float], Resources]]] = {}
        for im2col in (*self._enumerate_skipping(), *self._enumerate_dense()):
            kernel = build_kernel_chain(self._layer, LayerPlan(im2col.folding, (), ()))[0]
            item = im2col, [float(array.sum()) for array in im2col[1:]], kernel.estimate_resources()
            if im2col.folding.engine == "skip":
                by_lanes.setdefault(im2col.folding.lanes, []).append(item)
            else:
                yield item
        for items in by_lanes.values():
            beats, busy, idle = np.array([totals for _, totals, _ in items]).T
            sizes = self._objective.compute_utilizations(np.array([item[2] for item in items]))
            times = (np.maximum(beats * cycles, busy) + idle for cycles in (1, 2, 4, 16))
            kept = {index for time in times for index in _select_efficient(time, sizes)}
            yield from (items[index] for index in sorted(kept))

    def _build_im2col(self, folding: Folding, beats: np.ndarray, busy: np.ndarray) -> _Im2Col:
        idle_steps = self._stats.scan_steps - self._columns
        return _Im2Col(folding, beats, busy, idle_steps * folding.count_input_beats(self._layer))

    def _enumerate_skipping(self) -> Iterator[_Im2Col]:
        layer, band_count = self._layer, len(self._column_counts)
        channels, kernel_height = layer.op.weights.shape[1:3]
        samples = np.concatenate(self._stats.nonzero_counts)
        # Skip values fit a few calibration pixels better than they will fit other pixels.
        margin = 1 + _OVERFIT_MARGIN / np.sqrt(self._columns.sum())
        bands = np.arange(band_count).repeat(self._column_counts)
        # The "column" mode tests whole columns, so its statistics are for whole groups.
        for input_channels in [channels] if layer.skip == "column" else list_divisors(channels):
            beat_count = layer.first_input.shape[0] // input_channels
            counts = samples.reshape(len(samples), beat_count, -1).sum(axis=2, dtype=np.int32)
            beat_elements = input_channels * kernel_height
            for compactor_lanes in (lanes for lanes in _SKIP_LANES if lanes <= beat_elements):
                cycles, parts = count_parts(counts, layer.groups, compactor_lanes)
                busy = np.bincount(bands, cycles) * self._row_counts
                # A histogram of the parts in each band gives the beats for any number of lanes.
                values = np.arange(parts.max() + 1)
                bins = (bands[:, None] * len(values) + parts).ravel()
                histogram = np.bincount(bins, minlength=band_count * len(values))
                histogram = histogram.reshape(band_count, -1) * self._row_counts[:, None]
                for lanes in _SKIP_LANES:
                    if lanes % compactor_lanes == 0 and lanes <= layer.group_column_size:
                        folding = Folding(
                            lanes, 1, 1, False, input_channels, "skip", compactor_lanes
                        )
                        beats = count_column_beats(values[:, None], lanes // compactor_lanes)
                        is_lockstep = lanes == compactor_lanes and input_channels == channels
                        factor = 1 if is_lockstep else _BURST_FACTOR
                        yield self._build_im2col(
                            folding, margin * histogram @ beats, margin * factor * busy
                        )

    def _enumerate_dense(self) -> Iterator[_Im2Col]:
        layer, (channels, kernel_height) = self._layer, self._layer.op.weights.shape[1:3]
        widths = {*list_divisors(channels), *(channels * n for n in list_divisors(layer.groups))}
        engines = ["dense", "lut"] if layer.lut_coding.is_supported else ["dense"]
        for input_channels, engine in product(sorted(widths), engines):
            lanes = kernel_height * min(input_channels, channels)
            if input_channels == 1 or input_channels * kernel_height <= _MAX_DENSE_LANES:
                folding = Folding(lanes, 1, 1, False, input_channels, engine)
                beats = self._columns * folding.count_input_beats(layer)
                busy = beats + self._stats.frame_fractions  # a frame header takes one cycle
                yield self._build_im2col(folding, beats, busy)

    def _enumerate_mac_arrays(
        self, lanes: int, engine: str, input_channels: int
    ) -> list[tuple[Folding, float, Resources]]:
        """Return the MAC arrays that fit the budget, with their cycles a beat and resources."""
        layer, budget, arrays = self._layer, self._objective.budget, []
        base = Folding(lanes, 1, 1, False, input_channels, engine)
        group_outputs, sets = layer.output.shape[0] // layer.groups, base.count_sets(layer)
        pe_counts = layer.pe_counts if layer.groups == 1 else list_divisors(group_outputs)
        # Fewer weights in a DSP leave room for the sums of a longer cascade.
        packs = sorted({-(-layer.macs_per_dsp * n // 6) for n in range(3, 7)} - {1}) or [1]
        max_luts, board = budget.lut, self._objective.board
        if engine == "lut":
            packs = [0]
            if self._objective.goal == "dsp":  # the DSP budget sets the size of the design
                max_luts = min(max_luts, budget.dsp * board.lut / board.dsp)
        elif self._objective.goal != "dsp":
            packs.append(0)  # multipliers in LUTs
        for pe in [sets * group_outputs] if sets > 1 else pe_counts:
            is_folded = self._objective.double_rate and pe < group_outputs
            rates = (False, True) if is_folded else (False,)
            for pack, double_rate, block_rom in product(packs, rates, (False, True)):
                options = engine, 0, pack, double_rate, pack == 0 and engine != "lut"
                folding = Folding(lanes, pe, pe, block_rom, input_channels, *options)
                if folding.count_dsps(layer) <= budget.dsp:
                    resources = MacArrayKernel(
                        layer, LayerPlan(folding, (), ())
                    ).estimate_resources()
                    if resources.lut <= max_luts or (pe == 1 and input_channels <= 1):
                        arrays.append((folding, folding.get_beat_cycles(layer), resources))
        return arrays

    def _compute_activation_resources(self, pe: int) -> list[tuple[int, int, Resources]]:
        """Return each output width for `pe`, ascending, with its beats a pixel and resources."""
        layer, results = self._layer, []
        widths = [width for width in list_divisors(pe) if width <= MAX_BEAT_CHANNELS]
        for width in widths if layer.activations else [pe]:
            folding = Folding(1, pe, width, False)
            kernels = build_kernel_chain(layer, LayerPlan(folding, (), ()))[2:]
            resources = sum_resources(
                [Resources(), *(item.estimate_resources() for item in kernels)]
            )
            results.append((width, folding.count_output_beats(layer), resources))
        return results


def _select_efficient(times: np.ndarray, utilizations: np.ndarray) -> np.ndarray:
    """Return the indices that are smaller than all faster ones, for some `RESOURCE_WEIGHTS`."""
    sizes, is_kept = utilizations @ RESOURCE_WEIGHTS.T, np.zeros(len(times), bool)
    for size in sizes.T:
        order = np.lexsort((size, times))
        is_kept[order] |= np.diff(np.minimum.accumulate(size[order]), prepend=np.inf) < 0
    return np.flatnonzero(is_kept)
