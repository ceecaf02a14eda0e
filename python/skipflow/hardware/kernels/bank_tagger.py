"""rtl/sf_bank_tagger.sv, which prepares the operands of an elementwise op or an activation."""

from skipflow.hardware.folding import LayerPlan
from skipflow.hardware.kernels.base import BeatWidths, HlsProcess, Kernel, LayerKernel, RtlInstance
from skipflow.hardware.kernels.links import ConcatKernel
from skipflow.hardware.kernels.literals import format_literal, format_template
from skipflow.hardware.layer import Layer
from skipflow.hardware.resources import Resources, estimate_counter_luts


def build_operand_kernels(layer: Layer, plan: LayerPlan) -> list[Kernel]:
    """Return the kernels that output [input][pe] signed elements a beat, with the bank as TUSER."""
    tagger, folding = BankTaggerKernel(layer, plan), plan.folding
    if len(layer.inputs) == 1:
        return [tagger]
    beats = tuple(item._replace(shape=(folding.pe, *item.shape[1:])) for item in layer.inputs)
    return [ConcatKernel(beats, layer.input_range, folding.count_folds(layer)), tagger]


class BankTaggerKernel(LayerKernel[Layer]):
    has_frame_port = True

    @property
    def output_widths(self) -> BeatWidths:
        element_count = len(self.layer.inputs) * self.folding.pe
        return BeatWidths(element_count * self.layer.input_range.signed_bits, self.layer.bank_bits)

    @property
    def _parameters(self) -> dict[str, int | str]:
        return {
            "ELEMENT_COUNT": len(self.layer.inputs) * self.folding.pe,
            "BEATS": self.folding.count_folds(self.layer),
            "BITS": self.layer.input_range.bits,
            "SIGNED": self.layer.input_range.signed,
            "OUT_BITS": self.layer.input_range.signed_bits,
        }

    def build_rtl_instance(self) -> RtlInstance:
        _, height, width = self.layer.first_input.shape
        parameters = self._parameters | {"SIGNED": format_literal(self.layer.input_range.signed, 1)}
        parameters.update(BANKS=self.layer.bank_count, MAX_HEIGHT=height, MAX_WIDTH=width)
        return RtlInstance("sf_bank_tagger", parameters)

    def build_hls_process(self, name: str) -> HlsProcess:
        """Return only the extension, because each HLS kernel has the bank in its frame header."""
        function = format_template("extend", *self._parameters.values())
        return HlsProcess(function, self.output_widths.data)

    def estimate_resources(self) -> Resources:
        if self.layer.bank_count == 1:
            return Resources()
        counts = *self.layer.first_input.shape[1:], self.folding.count_folds(self.layer)
        return Resources(10 + sum(map(estimate_counter_luts, counts)))
