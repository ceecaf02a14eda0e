"""The Im2Col of the dense and LUT engines: rtl/sf_dense_im2col.sv and hls/sf_dense_im2col.hpp."""

from skipflow.hardware import latencies
from skipflow.hardware.conv_layer import ConvLayer
from skipflow.hardware.kernels import conv_hls
from skipflow.hardware.kernels.base import BeatWidths, HlsProcess, LayerKernel, RtlInstance
from skipflow.hardware.kernels.line_buffer import LineBuffer
from skipflow.hardware.resources import Resources


class DenseIm2ColKernel(LayerKernel[ConvLayer]):
    """Outputs every value of each window column."""

    has_frame_port = has_buffer = True
    role, latency = "im2col", latencies.LINE_BUFFER

    @property
    def output_widths(self) -> BeatWidths:
        value_count = self.folding.count_sets(self.layer) * self.folding.lanes
        bits = value_count * self.layer.first_input.value_range.bits
        return BeatWidths(bits, self.layer.bank_bits + 2, 1)

    @property
    def _line_buffer(self) -> LineBuffer:
        beats = self.folding.count_input_beats(self.layer)
        return LineBuffer.from_layer(self.layer, self.layer.op.pad_value, beats, self.ram_style)

    def build_rtl_instance(self) -> RtlInstance:
        layer, parameters = self.layer, self._line_buffer.build_rtl_parameters()
        del parameters["SIGNED"]
        parameters["DILATION_H"] = layer.window.height_axis.dilation
        parameters["BEAT_CHANNELS"] = self.folding.get_input_channels(layer)
        parameters.update(GROUPS=layer.groups, BANKS=layer.bank_count)
        return RtlInstance("sf_dense_im2col", parameters)

    def build_hls_process(self, name: str) -> HlsProcess:
        return conv_hls.build_dense_im2col_process(self)

    def estimate_resources(self) -> Resources:
        return self._line_buffer.estimate_resources(10)
