"""The descriptor of Upsample and its kernel: rtl/sf_upsample.sv and hls/sf_upsample.hpp."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from skipflow.hardware import latencies
from skipflow.hardware.folding import Folding, LayerPlan
from skipflow.hardware.kernels.base import HlsProcess, Kernel, LayerKernel, RtlInstance
from skipflow.hardware.kernels.literals import format_template
from skipflow.hardware.kernels.shape_transform import DimensionMap
from skipflow.hardware.layer import Layer
from skipflow.hardware.ops.descriptor import (
    OpDescriptor,
    list_channel_foldings,
    register_descriptor,
)
from skipflow.hardware.resources import Resources, add_luts, estimate_memory, estimate_mux_luts
from skipflow.hardware.stages import Schedule, StageWorkload, build_step_cycles
from skipflow.ir.resample import Upsample


@register_descriptor(Upsample)
class UpsampleDescriptor(OpDescriptor[Upsample, Layer[Upsample]]):
    is_bursty = True

    def build_kernels(self, layer: Layer[Upsample], plan: LayerPlan) -> list[Kernel]:
        return [UpsampleKernel(layer, plan)]

    def enumerate_foldings(self, layer: Layer[Upsample]) -> list[Folding]:
        """An input pixel has as many beats as an output pixel."""
        ratio = layer.first_input.shape[0] // layer.output.shape[0]
        foldings = list_channel_foldings(layer.output.shape[0])
        return [replace(folding, input_channels=folding.pe * ratio) for folding in foldings]

    def map_dimensions(self, layer: Layer) -> list[DimensionMap]:
        return [DimensionMap(multiply=factor) for factor in self.op.block]

    def transform_schedule(self, layer: Layer, schedule: Schedule) -> Schedule:
        return schedule.scale_periods(*(Fraction(1, factor) for factor in self.op.block))

    def compute_workloads(
        self, layer: Layer, plan: LayerPlan, source: np.ndarray, pixels: np.ndarray, bank: int
    ) -> list[StageWorkload]:
        starts_block = np.zeros_like(pixels)
        starts_block[:: self.op.block[0], :: self.op.block[1]] = True
        beats = plan.folding.count_output_beats(layer)
        cycles, block_height = build_step_cycles(beats, pixels.shape), self.op.block[0]
        if beats == source.shape[2] == 1 and block_height > 1:  # a write waits for the last read
            cycles[block_height::block_height, 0] += 1
        return [StageWorkload(cycles, starts_block, True)]


class UpsampleKernel(LayerKernel[Layer[Upsample]]):
    has_frame_port, has_buffer = True, True

    @property
    def latency(self) -> int:
        return latencies.compute_upsample_latency(self._buffer_depth)

    @property
    def _buffer_depth(self) -> int:
        pixel_count = self.layer.first_input.shape[2] if self.layer.op.block[0] > 1 else 2
        return pixel_count * self.folding.count_output_beats(self.layer)

    @property
    def _parameters(self) -> dict[str, int]:
        return {
            "ORDER": ("", "DCR", "CRD").index(self.layer.op.order),
            "CHANNELS": self.folding.beat_channels,
            "BEATS": self.folding.count_output_beats(self.layer),
            "BITS": self.layer.output.value_range.bits,
            "BLOCK_H": self.layer.op.block[0],
            "BLOCK_W": self.layer.op.block[1],
            "MAX_WIDTH": self.layer.first_input.shape[2],
        }

    def build_rtl_instance(self) -> RtlInstance:
        parameters = self._parameters
        parameters.update(
            MAX_HEIGHT=self.layer.first_input.shape[1], RAM_STYLE=self.ram_style.value
        )
        return RtlInstance("sf_upsample", parameters)

    def build_hls_process(self, name: str) -> HlsProcess:
        function = format_template("upsample", *self._parameters.values(), self.ram_style.hls_name)
        return HlsProcess(function, self.output_widths.data)

    def estimate_resources(self) -> Resources:
        op, bits, depth = self.layer.op, self.output_widths.data, self._buffer_depth
        part_count = math.prod(op.block) if op.order else 1
        lut = 13 + depth.bit_length() + 16 * bool(op.order) + estimate_mux_luts(part_count, bits)
        return add_luts(estimate_memory(depth, part_count * bits, self.ram_style), lut)
