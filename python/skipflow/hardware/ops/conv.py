"""The descriptor of Conv. Its kernels are an Im2Col and the MAC array, in `hardware.kernels`."""

import numpy as np

from skipflow.hardware import latencies
from skipflow.hardware.conv_layer import ConvLayer
from skipflow.hardware.folding import LayerPlan
from skipflow.hardware.kernels.base import Kernel
from skipflow.hardware.kernels.dense_im2col import DenseIm2ColKernel
from skipflow.hardware.kernels.im2col import LANE_FIFO_DEPTH, Im2ColKernel
from skipflow.hardware.kernels.mac_array import MacArrayKernel
from skipflow.hardware.ops.descriptor import OpDescriptor, build_kernel_chain, register_descriptor
from skipflow.hardware.skipping import count_column_beats, count_nonzeros, count_parts
from skipflow.hardware.stages import PipelineStage, StageWorkload, compute_scan_workload
from skipflow.ir.conv import Conv

_LANE_BUFFER_BEATS = LANE_FIFO_DEPTH - 2  # in the Im2Col's FIFO when it has stalled the compactor
_COMPACTOR_BEATS = 3  # input beats between the line buffer and the compactor's lanes


@register_descriptor(Conv)
class ConvDescriptor(OpDescriptor[Conv, ConvLayer]):
    """A convolution has three pipeline stages: the Im2Col, the MAC array and the activation."""

    layer_class, is_compute_intensive, is_bursty, reported_stage = ConvLayer, True, True, 1

    @property
    def label(self) -> str:
        return "Conv {}x{}".format(*self.op.weights.shape[2:])

    @property
    def bank_key(self) -> object:
        return self.op.window, self.op.groups, self.op.pad_value

    def build_kernels(self, layer: ConvLayer, plan: LayerPlan) -> list[Kernel]:
        im2col_class = Im2ColKernel if plan.folding.engine == "skip" else DenseIm2ColKernel
        return [im2col_class(layer, plan), MacArrayKernel(layer, plan)]

    def build_stages(self, layer: ConvLayer, plan: LayerPlan) -> list[PipelineStage]:
        im2col, mac_array, *activation = (item.latency for item in build_kernel_chain(layer, plan))
        folding, input_beats = plan.folding, plan.folding.count_input_beats(layer)
        folds, beat_cycles = folding.count_folds(layer), folding.get_beat_cycles(layer)
        mac_latency = mac_array - latencies.CREDIT_FIFO - 1
        # The MAC array starts on a window column's first beat, while the others are being scanned.
        if folding.engine == "skip":
            parts = folding.lanes // folding.get_compactor_lanes()
            scan_latency = im2col - latencies.COMPACTOR - 1
            delay = latencies.COMPACTOR + parts - input_beats
            lead = int((latencies.COMPACTOR / parts + _LANE_BUFFER_BEATS) * beat_cycles)
            mac_stage = PipelineStage(mac_latency, 1, delay, lead)
        else:
            scan_latency = im2col - 1
            mac_stage = PipelineStage(mac_latency, 1, 1 - int(input_beats * beat_cycles))
        result_depth = MacArrayKernel(layer, plan).result_depth
        pixels = max(1, result_depth // folds)
        result_lead = max(0, result_depth - pixels * folds) * folding.pe // folding.beat_channels
        # A window's first sums are output while the rest of its last column is multiplied.
        result_delay = latencies.CREDIT_FIFO + 1 - -(-folds // (1 + folding.double_rate))
        return [
            PipelineStage(scan_latency, line_buffer_latency=latencies.LINE_BUFFER),
            mac_stage,
            PipelineStage(sum(activation) - 1, pixels, result_delay, result_lead),
        ]

    def compute_workloads(
        self, layer: ConvLayer, plan: LayerPlan, source: np.ndarray, pixels: np.ndarray, bank: int
    ) -> list[StageWorkload]:
        folding, axis = plan.folding, layer.window.width_axis
        input_beats = folding.count_input_beats(layer)
        scan = compute_scan_workload(layer.window, source.shape, True, input_beats)
        ends_window = axis.is_window_end(axis.get_covered_positions(source.shape[2]))
        if folding.engine == "skip":
            lanes, channels = folding.get_compactor_lanes(), folding.get_input_channels(layer)
            counts = count_nonzeros(layer, source, plan.skip_values[bank], channels)
            compactor_cycles, parts = count_parts(counts, layer.groups, lanes)
            beats = count_column_beats(parts, folding.lanes // lanes)
            cycles = _round_cycles(beats * folding.get_beat_cycles(layer))
            scan = _add_compactor_stalls(scan, compactor_cycles, input_beats)
        else:  # the MAC array stalls the line buffer directly
            column_cycles = input_beats * folding.get_beat_cycles(layer)
            cycles = _round_cycles(np.full((len(pixels), len(ends_window)), column_cycles))
            scan_cycles = np.array(scan.cycles)
            scan_cycles[scan.produces] = np.maximum(scan_cycles[scan.produces], cycles.ravel())
            scan = scan._replace(cycles=scan_cycles)
        activation = StageWorkload(folding.count_output_beats(layer), pixels, True)
        return [scan, StageWorkload(cycles, True, ends_window), activation]

    def compute_uniform_response(self, *pixels: np.ndarray) -> np.ndarray:
        return self.op.compute_uniform_response(pixels[0])[:, None, None]

    def count_operands(self, source: np.ndarray) -> tuple[int, int]:
        return self.op.count_macs(source)


def _add_compactor_stalls(scan: StageWorkload, cycles: np.ndarray, beats: int) -> StageWorkload:
    """Return `scan` with the stalls of a compactor that takes `cycles` for each window column.

    A column of `beats` beats stalls the step after its own, so each row gains a step at its end.
    """
    scan_cycles, consumes, produces = (
        np.pad(array, ((0, 0), (0, 1))) for array in np.broadcast_arrays(*scan)
    )
    steps, cycles = np.flatnonzero(scan.produces), cycles.ravel()
    # The line buffer scans positions that are in no window while the compactor's pipeline drains.
    # After the last column, those are the first positions of the next frame.
    idle_cycles = beats * (np.diff(steps, append=np.size(scan.produces) + steps[0]) - 1)
    hidden_cycles = np.minimum(idle_cycles, _COMPACTOR_BEATS * cycles // beats)
    scan_cycles.flat[np.flatnonzero(produces) + 1] += (cycles - beats - hidden_cycles).clip(0)
    return StageWorkload(scan_cycles, consumes, produces)


def _round_cycles(cycles: np.ndarray) -> np.ndarray:
    """Return `cycles` as integers, with each rounding error carried to the next step."""
    return np.diff(np.ceil(cycles.cumsum()), prepend=0).astype(np.int32).reshape(cycles.shape)
