"""The descriptor of Pool and its kernel: rtl/sf_pool.sv and hls/sf_pool.hpp."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from skipflow.hardware import latencies
from skipflow.hardware.folding import Folding, LayerPlan
from skipflow.hardware.kernels.base import HlsProcess, Kernel, LayerKernel, RtlInstance
from skipflow.hardware.kernels.line_buffer import LineBuffer
from skipflow.hardware.kernels.literals import format_literal, format_template
from skipflow.hardware.layer import Layer
from skipflow.hardware.ops.descriptor import (
    OpDescriptor,
    list_channel_foldings,
    register_descriptor,
)
from skipflow.hardware.resources import Resources, add_luts, estimate_memory, sum_resources
from skipflow.hardware.stages import PipelineStage
from skipflow.ir.pool import Pool
from skipflow.ir.window import Axis


@register_descriptor(Pool)
class PoolDescriptor(OpDescriptor[Pool, Layer[Pool]]):
    @property
    def label(self) -> str:
        return "Max pool" if self.op.is_max else "Average pool"

    @property
    def bank_key(self) -> object:
        op = self.op
        return op.window, op.is_max, op.is_max or not any(op.pads) or op.pad_value

    def build_kernels(self, layer: Layer[Pool], plan: LayerPlan) -> list[Kernel]:
        return [PoolKernel(layer, plan)]

    def enumerate_foldings(self, layer: Layer[Pool]) -> list[Folding]:
        return list_channel_foldings(layer.output.shape[0])

    def build_stages(self, layer: Layer[Pool], plan: LayerPlan) -> list[PipelineStage]:
        return [PipelineStage(latencies.POOL - 1)]

    def compute_uniform_response(self, *pixels: np.ndarray) -> np.ndarray:
        return pixels[0].astype(np.int64) * self.op.term_count


class PoolKernel(LayerKernel[Layer[Pool]]):
    has_frame_port, has_buffer, latency = True, True, latencies.POOL

    @cached_property
    def _scan(self) -> LineBuffer:
        """The geometry of the scan, which is that of a line buffer."""
        # Banks differ in their pad value only in a max pool, where the lowest one suits them all.
        pad_value = min(op.pad_value for op in self.layer.ops)
        beats = self.folding.count_folds(self.layer)
        scan = LineBuffer.from_layer(self.layer, pad_value, beats, self.ram_style)
        rows = scan.window.height_axis
        if self.layer.output.shape[1] == 1:  # no second window is ever in progress
            rows = rows._replace(stride=max(rows.stride, rows.extent))
        return scan._replace(window=replace(scan.window, height_axis=rows))

    def build_rtl_instance(self) -> RtlInstance:
        parameters: dict[str, int | str] = {
            **self._scan.build_rtl_parameters(),
            "IS_MAX": format_literal(self.layer.op.is_max, 1),
            "CHANNELS": self.folding.pe,
            "BEATS": self._scan.beats,
            "OUT_BITS": self.layer.output.value_range.bits,
            "MAX_HEIGHT": self.layer.first_input.shape[1],
        }
        return RtlInstance("sf_pool", parameters)

    def build_hls_process(self, name: str) -> HlsProcess:
        window, bits = self._scan.format_hls_type(), self.layer.output.value_range.bits
        function = format_template("pool", window, self.layer.op.is_max, bits)
        return HlsProcess(function, self.output_widths.data)

    def estimate_resources(self) -> Resources:
        (rows, columns), beats, layer = self._scan.window.axes, self._scan.beats, self.layer
        bits = layer.output.value_range.bits
        row_bits = min(bits, layer.input_range.bits + (columns.extent - 1).bit_length())
        row_words = layer.output.shape[2] * beats
        memories = (
            estimate_memory(beats * (beats > 2), self._count_stored_bits(columns, row_bits)),
            estimate_memory(row_words, self._count_stored_bits(rows, bits), self.ram_style),
        )
        lut = self._estimate_axis_luts(columns, row_bits) + self._estimate_axis_luts(rows, bits)
        lut += 45 + 2 * sum(size.bit_length() for size in layer.first_input.shape[1:])
        return add_luts(sum_resources(memories), lut)

    def _count_stored_bits(self, axis: Axis, bits: int) -> int:
        return self.folding.pe * bits * -(-(axis.extent - 1) // axis.stride)

    def _estimate_axis_luts(self, axis: Axis, bits: int) -> float:
        has_multiplexers = 1 < axis.stride < axis.extent
        return self._count_stored_bits(axis, bits) * (2.9 if has_multiplexers else 1.7)
