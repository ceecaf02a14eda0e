"""The Im2Col: rtl/sf_im2col.sv and hls/sf_im2col.hpp. `hardware.skipping` is its golden model."""

from skipflow.hardware import latencies
from skipflow.hardware.conv_layer import ConvLayer
from skipflow.hardware.kernels import conv_hls
from skipflow.hardware.kernels.base import BeatWidths, HlsProcess, LayerKernel, RtlInstance
from skipflow.hardware.kernels.line_buffer import LineBuffer
from skipflow.hardware.kernels.literals import format_literal
from skipflow.hardware.layer import SKIP_MODES
from skipflow.hardware.resources import Resources

LANE_FIFO_DEPTH = 32  # beats in the FIFO at its output


class Im2ColKernel(LayerKernel[ConvLayer]):
    """Outputs each window column's values that differ from the skip value, with their indices."""

    has_frame_port = has_buffer = True

    @property
    def latency(self) -> int:
        return latencies.compute_im2col_latency(self._beat_elements)

    @property
    def _beat_elements(self) -> int:
        """The number of values in one beat of a window column."""
        return self.layer.group_column_size // self.folding.count_group_beats(self.layer)

    @property
    def output_widths(self) -> BeatWidths:
        return BeatWidths(self.folding.lanes * self.layer.lane_bits, self.layer.bank_bits + 2, 1)

    @property
    def _line_buffer(self) -> LineBuffer:
        beats = self.folding.count_input_beats(self.layer)
        return LineBuffer.from_layer(self.layer, self.layer.op.pad_value, beats, self.ram_style)

    def build_rtl_instance(self) -> RtlInstance:
        layer, bits = self.layer, self.layer.first_input.value_range.bits
        parameters: dict[str, int | str] = {
            "SKIP": format_literal(SKIP_MODES.index(layer.skip), 2),
            "DILATION_H": layer.window.height_axis.dilation,
            "BEAT_CHANNELS": self.folding.get_input_channels(layer),
            "GROUPS": layer.groups,
            "LANES": self.folding.lanes,
            "COMPACTOR_LANES": self.folding.get_compactor_lanes(),
            "BANKS": layer.bank_count,
            "SKIP_VALUES": format_literal(self.plan.skip_values, bits),
        }
        return RtlInstance("sf_im2col", self._line_buffer.build_rtl_parameters() | parameters)

    def build_hls_process(self, name: str) -> HlsProcess:
        return conv_hls.build_im2col_process(self, name)

    def estimate_resources(self) -> Resources:
        size, bits = self._beat_elements, self.layer.first_input.value_range.bits
        lut = 70 + size * (1.5 + bits * 0.3)
        lut += self.folding.get_compactor_lanes() * (35 + size * (1.3 + bits * 0.3))
        lut += 0.6 * self.output_widths.data
        return self._line_buffer.estimate_resources(lut)
