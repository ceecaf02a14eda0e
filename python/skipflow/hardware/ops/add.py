"""The descriptor of Add and its kernel: rtl/sf_add.sv and hls/sf_add.hpp."""

from functools import cached_property

import numpy as np

from skipflow.hardware import latencies
from skipflow.hardware.bits import pack_memory_words
from skipflow.hardware.folding import LayerPlan
from skipflow.hardware.kernels.bank_tagger import build_operand_kernels
from skipflow.hardware.kernels.base import BeatWidths, HlsProcess, Kernel, LayerKernel, RtlInstance
from skipflow.hardware.kernels.literals import format_array, format_literal, format_template
from skipflow.hardware.layer import Layer
from skipflow.hardware.ops.descriptor import ElementwiseDescriptor, register_descriptor
from skipflow.hardware.resources import Resources, count_rom_luts
from skipflow.ir.add import Add
from skipflow.ir.integers import IntRange


@register_descriptor(Add)
class AddDescriptor(ElementwiseDescriptor[Add, Layer[Add]]):
    bank_key = None  # each bank has its own gains

    def build_kernels(self, layer: Layer[Add], plan: LayerPlan) -> list[Kernel]:
        return [*build_operand_kernels(layer, plan), AddKernel(layer, plan)]


class AddKernel(LayerKernel[Layer[Add]]):
    @property
    def latency(self) -> int:
        return latencies.compute_add_latency(self._gain_range.bits)

    @property
    def output_widths(self) -> BeatWidths:
        return BeatWidths(self.folding.pe * self.layer.accumulator_range.bits, self.layer.bank_bits)

    @cached_property
    def _gain_range(self) -> IntRange:
        gains = np.stack([op.gains for op in self.layer.ops])
        return IntRange(int(gains.min()), int(gains.max()))

    @property
    def _gains(self) -> np.ndarray:
        """[(bank, beat), channel in the beat, operand]."""
        gains = self.folding.group_by_fold(np.stack([op.gains.T for op in self.layer.ops]))
        return gains.reshape(-1, self.folding.pe, 2).astype(np.int64)

    @property
    def _parameters(self) -> dict[str, int | str]:
        return {
            "BEAT_CHANNELS": self.folding.pe,
            "BEATS": self.folding.count_folds(self.layer),
            "BITS": self.layer.input_range.signed_bits,
            "GAIN_BITS": self._gain_range.bits,
            "SUM_BITS": self.layer.accumulator_range.bits,
        }

    def build_rtl_instance(self) -> RtlInstance:
        memories = {"gains.mem": pack_memory_words(self._gains, self._gain_range.bits)}
        parameters, is_signed = self._parameters, format_literal(self._gain_range.signed, 1)
        parameters.update(BANKS=self.layer.bank_count, SIGNED_GAINS=is_signed)
        return RtlInstance("sf_add", parameters, memories, {"GAINS_FILE": "gains.mem"})

    def build_hls_process(self, name: str) -> HlsProcess:
        gain_bits = self._gain_range.signed_bits
        function = format_template("add", *(self._parameters | {"GAIN_BITS": gain_bits}).values())
        constants = (format_array(format_template("Constant", gain_bits, True), name, self._gains),)
        pragmas = (f"array_partition variable={name} type=complete dim={dim}" for dim in (2, 3))
        return HlsProcess(function, self.output_widths.data, (name,), constants, (*pragmas,))

    def estimate_resources(self) -> Resources:
        """A stage whose gain bits are always zero is only a register, and so is a constant bit."""
        width, gains = self.layer.input_range.signed_bits + 2, self._gains
        bits = gains[..., None] >> np.arange(self._gain_range.bits) & 1  # [row, unit, operand, bit]
        stage_counts = bits.any(axis=(0, 2)).sum(axis=1)
        lut = np.sum(stage_counts * (width + 4 * (stage_counts > 3)))  # long delays are LUTs
        rom_width = int(np.count_nonzero(bits.min(axis=0) != bits.max(axis=0)))
        return Resources(float(lut) + count_rom_luts(len(gains), rom_width))
