"""A MAC array's dot products in DSPs, or in multipliers built from LUTs: rtl/sf_dsp_array.sv."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skipflow.hardware import latencies
from skipflow.hardware.bits import count_index_bits, pack_memory_words
from skipflow.hardware.conv_layer import ConvLayer
from skipflow.hardware.folding import Folding
from skipflow.hardware.kernels.literals import format_literal
from skipflow.hardware.packing import Packing
from skipflow.hardware.resources import Resources, count_bram_blocks, count_rom_luts


@dataclass(frozen=True)
class DspArray:
    """The DSP cascades, adder trees and weight memories of `layer`."""

    layer: ConvLayer
    folding: Folding

    @cached_property
    def product_count(self) -> int:
        """The number of dot products in one set."""
        return self.folding.pe // self.folding.count_sets(self.layer) * self.layer.live_column_count

    @cached_property
    def packing(self) -> Packing:
        layer, folding, values = self.layer, self.folding, self.layer.first_input.value_range
        magnitude = values.high - values.low if folding.engine == "skip" else values.magnitude
        count = -(-self.product_count // (folding.count_lane_dsps(layer) or self.product_count))
        bits = layer.board.multiplier_bits
        return Packing.for_lanes(layer.weight_range, magnitude, bits, count, folding.lanes)

    @property
    def cascade_count(self) -> int:
        """The number of cascades that one dot product sums."""
        return -(-self.folding.lanes // self.packing.cascade)

    @property
    def latency(self) -> int:
        cascade, block_rom = self.packing.cascade, self.folding.block_rom
        latency = latencies.compute_dsp_array_latency(cascade, self.cascade_count, block_rom)
        if self.folding.lut_multipliers:
            latency += latencies.compute_lut_multiplier_delay(self.packing.field_bits)
        return latency

    def build_rtl_parameters(self) -> dict[str, int | str]:
        return {
            "FIELD_BITS": self.packing.field_bits,
            "LUT_MULTIPLIERS": format_literal(self.folding.lut_multipliers, 1),
            "CASCADE": self.packing.cascade,
            "PACK": self.packing.weights_per_dsp,
            "SPACING": self.packing.spacing,
            "OVERLAP": format_literal(self.packing.overlap, 1),
            "PRIMITIVE": format_literal(self.layer.board.family == "xcup", 1),
        }

    def build_memories(self, weights: np.ndarray) -> dict[str, list[int]]:
        """Return the memory files, by suffix, for `weights`: [word, set, lane, product]."""
        fields, cascade = self.packing.encode_fields(weights), self.packing.cascade
        if self.folding.engine == "skip":
            return {"weights.mem": pack_memory_words(fields, self.packing.field_bits)}
        # The last cascade lacks its first stages.
        missing = [(self.cascade_count - 1) * cascade] * (-self.folding.lanes % cascade)
        stages = np.insert(fields, np.array(missing, int), 0, axis=2)
        return {
            f"stage{stage:x}_weights.mem": pack_memory_words(
                stages[:, :, stage::cascade], self.packing.field_bits
            )
            for stage in range(cascade)
        }

    def _estimate_multiplier_luts(self) -> float:
        """Return the LUTs of every sf_lut_cascade: running sums, their trees, and the multiples."""
        packing, lanes, values = (
            self.packing,
            self.folding.lanes,
            self.layer.first_input.value_range,
        )
        operand_bits = values.bits + 1 if self.folding.engine == "skip" else values.signed_bits
        digits, sum_bits = (
            -(-packing.field_bits // 2),
            operand_bits + 1 + math.log2(packing.cascade),
        )
        trees = self.cascade_count * (digits - 1) * (packing.spacing - 2)
        set_luts = (
            self.product_count * (lanes * digits * sum_bits + trees) + lanes * 2 * operand_bits
        )
        return self.folding.count_sets(self.layer) * set_luts

    def estimate_resources(self, depth: int) -> Resources:
        """Return the resources, with weight memories of `depth` words."""
        layer, folding, packing = self.layer, self.folding, self.packing
        sets, lanes, dsp = folding.count_sets(layer), folding.lanes, folding.count_dsps(layer)
        products = sets * self.product_count
        lut: float = products * (self.cascade_count - 1) * (packing.spacing + 2)
        lut += packing.overlap * (packing.weights_per_dsp - 1) * dsp * 2
        lut += sets * lanes * (layer.first_input.value_range.bits + 1)
        if folding.lut_multipliers:
            lut += self._estimate_multiplier_luts()
        width, bram = self.product_count * packing.field_bits, 0.0
        if folding.engine == "skip":
            lut += lanes * count_index_bits(depth) * (1 + (packing.cascade > 2))
        if not folding.block_rom:
            lut += sets * lanes * count_rom_luts(depth, width)
        elif folding.engine == "skip":  # two lanes share one dual-port ROM
            bram = lanes // 2 * count_bram_blocks(max(depth, 1024), width)
            bram += lanes % 2 * count_bram_blocks(depth, width)
        else:
            bram = packing.cascade * count_bram_blocks(depth, sets * self.cascade_count * width)
        return Resources(lut, dsp, bram)
