"""A MAC array's dot products in LUTs: rtl/sf_lut_array.sv."""

from dataclasses import dataclass

import numpy as np

from skipflow.hardware import latencies
from skipflow.hardware.bits import pack_memory_words
from skipflow.hardware.conv_layer import ConvLayer
from skipflow.hardware.folding import Folding
from skipflow.hardware.kernels.literals import format_literal
from skipflow.hardware.resources import Resources, count_bram_blocks, count_rom_luts


@dataclass(frozen=True)
class LutArray:
    """The term tables, adder trees and weight memory of `layer`."""

    layer: ConvLayer
    folding: Folding

    @property
    def leaf_count(self) -> int:
        """The number of leaves in one adder tree."""
        return -(-self.folding.lanes // self.layer.lut_coding.leaf_lanes)

    @property
    def latency(self) -> int:
        return latencies.compute_lut_array_latency(self.leaf_count, self.folding.block_rom)

    def build_rtl_parameters(self) -> dict[str, int | str]:
        coding = self.layer.lut_coding
        return {
            "FIELD_BITS": coding.code_bits,
            "TERM_TABLE": format_literal(coding.build_term_table(), 4),
            "LEAF_LANES": coding.leaf_lanes,
            "LEAF_BITS": coding.leaf_bits,
            "USES_CARRY": format_literal(coding.uses_carry, 1),
        }

    def build_memories(self, weights: np.ndarray) -> dict[str, list[int]]:
        """Return the memory file, by suffix, for `weights`: [word, set, lane, product]."""
        coding = self.layer.lut_coding
        codes = coding.encode(weights.swapaxes(2, 3))
        return {"weights.mem": pack_memory_words(codes, coding.code_bits)}

    def estimate_resources(self, depth: int) -> Resources:
        """Return the resources, with a weight memory of `depth` words."""
        coding, products = self.layer.lut_coding, self.folding.pe * self.layer.live_column_count
        lut: float = products * self.leaf_count * (2 * coding.leaf_bits + coding.uses_carry + 1.5)
        width = products * self.folding.lanes * coding.code_bits
        if self.folding.block_rom:
            return Resources(lut, 0, count_bram_blocks(depth, width))
        return Resources(lut + count_rom_luts(depth, width))
