"""The descriptor of Multiply and its kernel: rtl/sf_multiply.sv and hls/sf_multiply.hpp."""

from skipflow.hardware import latencies
from skipflow.hardware.folding import LayerPlan
from skipflow.hardware.kernels.bank_tagger import build_operand_kernels
from skipflow.hardware.kernels.base import BeatWidths, HlsProcess, Kernel, LayerKernel, RtlInstance
from skipflow.hardware.kernels.literals import format_literal, format_template
from skipflow.hardware.layer import Layer
from skipflow.hardware.ops.descriptor import ElementwiseDescriptor, register_descriptor
from skipflow.hardware.resources import Resources
from skipflow.ir.integers import IntRange
from skipflow.ir.multiply import Multiply


@register_descriptor(Multiply)
class MultiplyDescriptor(ElementwiseDescriptor[Multiply, Layer[Multiply]]):
    bank_key = None  # the kernel's widths cover the ranges of all banks

    def build_kernels(self, layer: Layer[Multiply], plan: LayerPlan) -> list[Kernel]:
        return [*build_operand_kernels(layer, plan), MultiplyKernel(layer, plan)]


class MultiplyKernel(LayerKernel[Layer[Multiply]]):
    @property
    def latency(self) -> int:
        return latencies.compute_multiply_latency(self._factor_range.bits)

    @property
    def output_widths(self) -> BeatWidths:
        return BeatWidths(self.folding.pe * self.layer.accumulator_range.bits, self.layer.bank_bits)

    @property
    def _factor_range(self) -> IntRange:
        return self.layer.inputs[1].value_range

    @property
    def _formats(self) -> dict[str, int]:
        return {
            "BITS": self.layer.input_range.signed_bits,
            "VALUE_BITS": self.layer.first_input.value_range.signed_bits,
            "FACTOR_BITS": self._factor_range.bits,
            "FACTOR_SIGNED": self._factor_range.signed,
            "PRODUCT_BITS": self.layer.accumulator_range.bits,
        }

    def build_rtl_instance(self) -> RtlInstance:
        parameters = self._formats | {"FACTOR_SIGNED": format_literal(self._factor_range.signed, 1)}
        parameters.update(BEAT_CHANNELS=self.folding.pe, BANKS=self.layer.bank_count)
        return RtlInstance("sf_multiply", parameters)

    def build_hls_process(self, name: str) -> HlsProcess:
        sizes = self.folding.pe, self.folding.count_folds(self.layer)
        function = format_template("multiply", *sizes, *self._formats.values())
        return HlsProcess(function, self.output_widths.data)

    def estimate_resources(self) -> Resources:
        stage_luts = self.layer.first_input.value_range.signed_bits + 3
        return Resources(4 + self.folding.pe * self._factor_range.bits * stage_luts)
