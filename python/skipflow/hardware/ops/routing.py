"""The descriptors of Concat, Slice and FlattenSpatial, which only use `kernels.links`."""

from skipflow.hardware.folding import Folding, LayerPlan
from skipflow.hardware.kernels.base import Kernel
from skipflow.hardware.kernels.links import ConcatKernel, InterleaverKernel, SliceKernel
from skipflow.hardware.kernels.shape_transform import DimensionMap
from skipflow.hardware.layer import Layer
from skipflow.hardware.ops.descriptor import (
    OpDescriptor,
    list_channel_foldings,
    register_descriptor,
)
from skipflow.hardware.stages import LinkTiming, PipelineStage, Schedule
from skipflow.ir.channels import Concat, Slice
from skipflow.ir.resample import FlattenSpatial


@register_descriptor(Concat)
class ConcatDescriptor(OpDescriptor[Concat, Layer]):
    """Whole pixels are joined by wiring. Folded streams take turns through a multiplexer."""

    def enumerate_foldings(self, layer: Layer) -> list[Folding]:
        folded = list_channel_foldings(*(tensor.shape[0] for tensor in layer.inputs))
        return [*folded, *super().enumerate_foldings(layer)]

    def build_kernels(self, layer: Layer, plan: LayerPlan) -> list[Kernel]:
        if channels := plan.folding.input_channels:
            return [InterleaverKernel(layer.inputs, layer.output.value_range, channels)]
        return [ConcatKernel(layer.inputs, layer.output.value_range)]

    def adjust_link_timings(
        self, layer: Layer, folding: Folding, timings: list[LinkTiming]
    ) -> list[LinkTiming]:
        if not folding.input_channels:
            return timings
        (first, second), formats = timings, self.get_input_formats(layer, folding)
        first_delay, last_delay = (delay - formats[0].beats for delay in second[1:3])
        return [
            first._replace(release_delay=first.release_delay - formats[1].beats),
            second._replace(first_delay=first_delay, last_delay=last_delay),
        ]


@register_descriptor(Slice)
class SliceDescriptor(OpDescriptor[Slice, Layer]):
    """It selects a bit range of a whole pixel, or a range of a folded pixel's beats."""

    def enumerate_foldings(self, layer: Layer) -> list[Folding]:
        folded = list_channel_foldings(layer.first_input.shape[0], self.op.start, self.op.stop)
        return [*folded, *super().enumerate_foldings(layer)]

    def build_kernels(self, layer: Layer, plan: LayerPlan) -> list[Kernel]:
        bits, source = layer.first_input.value_range.bits, layer.first_input
        if not (channels := plan.folding.input_channels):
            return [SliceKernel(layer.output.pixel_bits, source.pixel_bits, self.op.start * bits)]
        beats, beat_bits = plan.folding.count_input_beats(layer), channels * bits
        beat_range = range(self.op.start // channels, self.op.stop // channels)
        return [SliceKernel(beat_bits, beat_bits, 0, beats, beat_range)]

    def build_stages(self, layer: Layer, plan: LayerPlan) -> list[PipelineStage]:
        """A pixel is complete before the input beats that follow the range have arrived."""
        remainder = layer.first_input.shape[0] - self.op.stop
        return [PipelineStage(-1 - remainder // plan.folding.get_input_channels(layer))]


@register_descriptor(FlattenSpatial)
class FlattenDescriptor(OpDescriptor[FlattenSpatial, Layer]):
    """The stream is unchanged. Only the frame header changes, to a constant size."""

    label = "Flatten"

    def enumerate_foldings(self, layer: Layer) -> list[Folding]:
        return list_channel_foldings(layer.output.shape[0])

    def build_kernels(self, layer: Layer, plan: LayerPlan) -> list[Kernel]:
        bits = plan.folding.beat_channels * layer.output.value_range.bits
        return [SliceKernel.create_identity(bits, plan.folding.count_input_beats(layer))]

    def map_dimensions(self, layer: Layer) -> list[DimensionMap]:
        return [DimensionMap(multiply=0, add=size) for size in layer.output.shape[1:]]

    def transform_schedule(self, layer: Layer, schedule: Schedule) -> Schedule:
        # The next op is always a window over the whole frame, which needs every pixel first.
        return Schedule.from_shape(layer.output.shape, schedule.phase + 1)
