"""The MAC array: rtl/sf_mac_array.sv and hls/sf_mac_array.hpp. `ir.conv` is its golden model."""

from functools import cached_property

import numpy as np

from skipflow.hardware import latencies
from skipflow.hardware.bits import count_index_bits, pack_memory_words
from skipflow.hardware.conv_layer import ConvLayer
from skipflow.hardware.folding import ENGINES
from skipflow.hardware.kernels import conv_hls
from skipflow.hardware.kernels.base import BeatWidths, HlsProcess, LayerKernel, RtlInstance
from skipflow.hardware.kernels.dsp_array import DspArray
from skipflow.hardware.kernels.literals import format_literal
from skipflow.hardware.kernels.lut_array import LutArray
from skipflow.hardware.resources import Resources, count_rom_luts

_MIN_RESULT_DEPTH = 32  # more than the cycles from a reservation until its entry is free again
_LUT_RAM_DENSITY = 8 / 14 / 32  # LUTs for each stored bit


class MacArrayKernel(LayerKernel[ConvLayer]):
    """Multiplies the Im2Col's lanes by the weights, and accumulates them into each open window."""

    uses_output_frame = has_fast_clock = True

    @cached_property
    def multipliers(self) -> DspArray | LutArray:
        return (LutArray if self.folding.engine == "lut" else DspArray)(self.layer, self.folding)

    @property
    def latency(self) -> int:
        product_latency = self.multipliers.latency
        return latencies.compute_mac_array_latency(product_latency, self.folding.double_rate)

    @property
    def output_widths(self) -> BeatWidths:
        return BeatWidths(self.folding.pe * self.layer.accumulator_range.bits, self.layer.bank_bits)

    @property
    def folds(self) -> int:
        """The number of folds in one group."""
        return self.folding.count_group_folds(self.layer)

    @property
    def result_depth(self) -> int:
        """The depth of the result FIFO. It holds the burst of results that ends a window."""
        return max(_MIN_RESULT_DEPTH, 2 ** (self.folds - 1).bit_length())

    @property
    def _index_count(self) -> int:
        """The number of weight words for one fold of a group column."""
        if self.folding.engine == "skip":
            return self.layer.group_column_size
        return self.folding.count_group_beats(self.layer)

    @property
    def _lane_bits(self) -> int:
        is_skip = self.folding.engine == "skip"
        return self.layer.lane_bits if is_skip else self.layer.first_input.value_range.bits

    def build_weight_words(self) -> np.ndarray:
        """Return the weights: [(bank, phase, group, fold, index), set, lane, (pe, live column)].

        The skip engine has a word for each element of a group column, and so only one lane.
        """
        layer, folding = self.layer, self.folding
        weights = folding.group_by_fold(np.stack([conv.weights for conv in layer.ops]))
        taps = layer.taps[:, layer.live_column_mask]
        banks, folds, pe, channels, rows, _ = weights.shape
        sets, beats = folding.count_sets(layer), folding.count_group_beats(layer)
        shape = banks, folds, sets, pe // sets, beats, channels // beats, rows, *taps.shape
        selected = (weights[..., taps] * (taps >= 0)).reshape(shape)
        lanes = 1 if folding.engine == "skip" else folding.lanes
        words = selected.transpose(0, 7, 1, 4, 2, 6, 5, 3, 8)
        return words.reshape(-1, sets, lanes, pe // sets * taps.shape[1])

    def compute_initial_sums(self) -> np.ndarray:
        """Return what the products omit from each sum: [(bank, group, fold), pe]."""
        convs, coding = self.layer.ops, self.layer.lut_coding
        if self.folding.engine == "skip":
            pairs = zip(convs, self.plan.skip_values, strict=True)
            sums = [conv.compute_uniform_response(np.array(pixel)) for conv, pixel in pairs]
        elif self.folding.engine == "lut":
            sums = [coding.compute_lowest_products(conv.weights).sum((1, 2, 3)) for conv in convs]
        else:
            sums = [np.zeros(len(conv.weights), np.int64) for conv in convs]
        return self.folding.group_by_fold(np.stack(sums)).reshape(-1, self.folding.pe)

    def build_rtl_instance(self) -> RtlInstance:
        layer, folding, sum_bits = self.layer, self.folding, self.layer.accumulator_range.bits
        values, is_skip = layer.first_input.value_range, folding.engine == "skip"
        sets = folding.count_sets(layer)
        parameters: dict[str, int | str] = {
            "ENGINE": format_literal(ENGINES.index(folding.engine), 2),
            "DOUBLE_RATE": format_literal(folding.double_rate, 1),
            "INDEX_COUNT": self._index_count,
            "BITS": values.bits + is_skip,
            "SIGNED": format_literal(values.signed or is_skip, 1),
            "COLUMNS": len(layer.live_column_mask),
            "LIVE": format_literal(layer.live_column_mask, 1),
            "PHASES": len(layer.taps),
            "GROUPS": layer.groups // sets,
            "SETS": sets,
            "LANES": folding.lanes,
            "PE": folding.pe // sets,
            "FOLDS": self.folds,
            "BANKS": layer.bank_count,
            "SUM_BITS": sum_bits,
            "RESULT_DEPTH": self.result_depth,
            "BLOCK_ROM": format_literal(folding.block_rom, 1),
            **self.multipliers.build_rtl_parameters(),
        }
        memories = self.multipliers.build_memories(self.build_weight_words())
        memories["acc_init.mem"] = pack_memory_words(self.compute_initial_sums(), sum_bits)
        return RtlInstance("sf_mac_array", parameters, memories, {"FILE_PREFIX": ""})

    def build_hls_process(self, name: str) -> HlsProcess:
        weights, initial_sums = self.build_weight_words(), self.compute_initial_sums()
        return conv_hls.build_mac_array_process(
            self, name, weights, initial_sums, self.result_depth
        )

    def estimate_resources(self) -> Resources:
        layer, folding, sum_bits = self.layer, self.folding, self.output_widths.data
        slots, columns = folding.count_folds(layer), len(layer.live_column_mask)
        depth = layer.bank_count * len(layer.taps) * slots * self._index_count
        multipliers = self.multipliers.estimate_resources(depth)
        lut = 70 + 5 * count_index_bits(depth) + sum_bits * columns * 1.0
        if slots > 2 or slots > self.folds:
            lut += sum_bits * columns * _LUT_RAM_DENSITY * max(32, 2 ** count_index_bits(slots))
        if folding.engine != "dense":
            lut += count_rom_luts(layer.bank_count * slots, sum_bits)
        lut += sum_bits * self.result_depth * _LUT_RAM_DENSITY
        if folding.double_rate:
            lane_bits = folding.count_sets(layer) * folding.lanes * self._lane_bits
            lut += 30 + lane_bits * 32 * _LUT_RAM_DENSITY
        return multipliers._replace(lut=multipliers.lut + lut)
