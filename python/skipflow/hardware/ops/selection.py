"""The descriptors and kernels of GatherChannels and Crop.

The kernels are rtl/sf_gather_channels.sv, rtl/sf_crop.sv and hls/sf_selection.hpp.
"""

import numpy as np

from skipflow.hardware.folding import Folding, LayerPlan
from skipflow.hardware.kernels.base import BeatWidths, HlsProcess, Kernel, LayerKernel, RtlInstance
from skipflow.hardware.kernels.literals import format_array, format_literal, format_template
from skipflow.hardware.kernels.shape_transform import DimensionMap
from skipflow.hardware.layer import Layer
from skipflow.hardware.ops.descriptor import (
    OpDescriptor,
    list_channel_foldings,
    register_descriptor,
)
from skipflow.hardware.resources import Resources
from skipflow.hardware.stages import Schedule, StageWorkload, build_step_cycles
from skipflow.ir.channels import GatherChannels
from skipflow.ir.resample import Crop


@register_descriptor(GatherChannels)
class GatherChannelsDescriptor(OpDescriptor[GatherChannels, Layer[GatherChannels]]):
    label = "Gather channels"

    def build_kernels(self, layer: Layer[GatherChannels], plan: LayerPlan) -> list[Kernel]:
        return [GatherChannelsKernel(layer, plan)]


class GatherChannelsKernel(LayerKernel[Layer[GatherChannels]]):
    has_user_input = False

    @property
    def _sources(self) -> np.ndarray:
        """Each output channel's input channel. The input channel count selects the fill value."""
        return np.array(self.layer.op.sources) % (self.layer.first_input.shape[0] + 1)

    @property
    def _parameters(self) -> dict[str, int]:
        return {
            "IN_CHANNELS": self.layer.first_input.shape[0],
            "CHANNELS": self.layer.output.shape[0],
            "BITS": self.layer.output.value_range.bits,
        }

    def build_rtl_instance(self) -> RtlInstance:
        constants = {
            "SOURCES": format_literal(self._sources, 16),
            "FILL_VALUE": format_literal(self.layer.op.fill_value, self._parameters["BITS"]),
        }
        return RtlInstance("sf_gather_channels", self._parameters | constants)

    def build_hls_process(self, name: str) -> HlsProcess:
        arguments = *self._parameters.values(), self.layer.op.fill_value
        function = format_template("gather_channels", *arguments)
        constants = (format_array("int", name, self._sources),)
        pragmas = (f"array_partition variable={name} type=complete",)
        return HlsProcess(function, self.output_widths.data, (name,), constants, pragmas)


@register_descriptor(Crop)
class CropDescriptor(OpDescriptor[Crop, Layer[Crop]]):
    def enumerate_foldings(self, layer: Layer) -> list[Folding]:
        return list_channel_foldings(layer.output.shape[0])

    def build_kernels(self, layer: Layer[Crop], plan: LayerPlan) -> list[Kernel]:
        return [CropKernel(layer, plan)]

    def map_dimensions(self, layer: Layer) -> list[DimensionMap]:
        return [DimensionMap(axis.size_offset, axis.stride) for axis in self.op.axes]

    def transform_schedule(self, layer: Layer, schedule: Schedule) -> Schedule:
        return schedule.shift_starts(*self.op.margins[:2]).scale_periods(*self.op.strides)

    def compute_workloads(
        self, layer: Layer[Crop], plan: LayerPlan, source: np.ndarray, pixels: np.ndarray, bank: int
    ) -> list[StageWorkload]:
        is_selected = np.zeros(source.shape[1:], bool)
        is_selected[self.op.slices] = True
        cycles = build_step_cycles(self.count_step_cycles(layer, plan.folding), is_selected.shape)
        return [StageWorkload(cycles, True, is_selected)]

    def compute_uniform_response(self, *pixels: np.ndarray) -> np.ndarray:
        return pixels[0]


class CropKernel(LayerKernel[Layer[Crop]]):
    has_frame_port = True
    has_user_input = False

    @property
    def output_widths(self) -> BeatWidths:
        return BeatWidths(self.folding.beat_channels * self.layer.output.value_range.bits)

    @property
    def _sizes(self) -> dict[str, int]:
        return {
            "WIDTH": self.output_widths.data,
            "BEATS": self.folding.count_input_beats(self.layer),
        }

    @property
    def _axis_parameters(self) -> dict[str, tuple[int, ...]]:
        """Each parameter's value for the height and for the width."""
        op = self.layer.op
        return {"MARGIN_BEGIN": op.margins[:2], "MARGIN_END": op.margins[2:], "STRIDE": op.strides}

    def build_rtl_instance(self) -> RtlInstance:
        pairs = self._axis_parameters.items()
        literals = {name: format_literal(values[::-1], 16) for name, values in pairs}
        return RtlInstance("sf_crop", self._sizes | literals)

    def build_hls_process(self, name: str) -> HlsProcess:
        by_axis = zip(*self._axis_parameters.values(), strict=True)
        axes = (format_template("CropAxis", *values) for values in by_axis)
        function = format_template("crop", *self._sizes.values(), *axes)
        return HlsProcess(function, self.output_widths.data)

    def estimate_resources(self) -> Resources:
        return Resources(100)
