"""The hardware descriptor: everything that the compiler needs to know about one type of op."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from typing import ClassVar, Generic, TypeVar

import numpy as np

from skipflow.hardware import latencies, stages
from skipflow.hardware.beat_format import BeatFormat, list_divisors
from skipflow.hardware.folding import MAX_BEAT_CHANNELS, Folding, LayerPlan
from skipflow.hardware.kernels.base import Kernel
from skipflow.hardware.kernels.shape_transform import DimensionMap
from skipflow.hardware.layer import Layer, LayerT, OpT
from skipflow.hardware.stages import LinkTiming, PipelineStage, Schedule, StageWorkload
from skipflow.ir.op import Op
from skipflow.util.errors import SkipflowError

_DescriptorClass = TypeVar("_DescriptorClass", bound=type)
_DESCRIPTORS: dict[type, type] = {}


@dataclass(frozen=True)
class OpDescriptor(ABC, Generic[OpT, LayerT]):
    """Describes the kernels, timing and reporting of `op`.

    A subclass must define `build_kernels`. The other defaults suit an op that outputs one pixel for
    each input pixel, or one for each position of `op.window` if it has a window.
    """

    layer_class: ClassVar[type[Layer]] = Layer
    #: Whether the op justifies a transfer to the FPGA. Each accelerator has at least one such op.
    is_compute_intensive: ClassVar[bool] = False
    #: Whether it reads its input in bursts, so that a deeper input FIFO increases throughput.
    is_bursty: ClassVar[bool] = False
    #: The index of the pipeline stage whose utilization the report shows.
    reported_stage: ClassVar[int] = -1

    op: OpT

    @property
    def label(self) -> str:
        """The op's type, as the report shows it."""
        return type(self.op).__name__

    @property
    def bank_key(self) -> object:
        """The value that must be equal in all weight banks, because the kernels are shared.

        The default is every field except `output_range`. An op with an array field overrides it.
        """
        names = (field.name for field in fields(self.op))  # type: ignore[arg-type]
        return [getattr(self.op, name) for name in names if name != "output_range"]

    @abstractmethod
    def build_kernels(self, layer: LayerT, plan: LayerPlan) -> list[Kernel]:
        """Return the op's kernels in stream order. They define its parameters and resources."""

    def enumerate_foldings(self, layer: LayerT) -> Iterable[Folding]:
        """Return the foldings that the planner may choose from."""
        if not layer.is_foldable:
            return [Folding(1, layer.output.shape[0], layer.output.shape[0], False)]
        return (Folding(1, pe, pe, False) for pe in layer.pe_counts if pe <= MAX_BEAT_CHANNELS)

    def get_input_formats(self, layer: LayerT, folding: Folding) -> list[BeatFormat]:
        """Return the format in which its first kernel reads each input."""
        first = BeatFormat.from_tensor(layer.first_input, folding.get_input_channels(layer))
        return [
            first,
            *(BeatFormat.from_tensor(x, folding.input_channels) for x in layer.inputs[1:]),
        ]

    def count_step_cycles(self, layer: LayerT, folding: Folding) -> int:
        """Return the cycles of one step: for an input pixel, an output pixel, or both."""
        formats = self.get_input_formats(layer, folding)
        return max(folding.count_output_beats(layer), *(item.beats for item in formats))

    def map_dimensions(self, layer: LayerT) -> list[DimensionMap]:
        """Return how the output height and width follow from those of the first input."""
        if layer.window is None:
            return [DimensionMap(), DimensionMap()]
        return [DimensionMap(axis.size_offset, axis.stride) for axis in layer.window.axes]

    def transform_schedule(self, layer: LayerT, schedule: Schedule) -> Schedule:
        """Return when the output pixels are produced, if `schedule` is when inputs are consumed."""
        if (window := self.op.window) is None:
            return schedule
        shifted = schedule.shift_starts(*(axis.extent - 1 - axis.pad_begin for axis in window.axes))
        return shifted.scale_periods(*(axis.stride for axis in window.axes))

    def build_stages(self, layer: LayerT, plan: LayerPlan) -> list[PipelineStage]:
        """Return the layer's pipeline stages."""
        latency = sum(kernel.latency for kernel in build_kernel_chain(layer, plan))
        line_buffer_latency = latencies.LINE_BUFFER if self.op.window else 0
        return [PipelineStage(latency - 1, line_buffer_latency=line_buffer_latency)]

    def adjust_link_timings(
        self, layer: LayerT, folding: Folding, timings: list[LinkTiming]
    ) -> list[LinkTiming]:
        """Return the timing of each input's link, if a step does not read all inputs at once."""
        return timings

    def compute_workloads(
        self, layer: LayerT, plan: LayerPlan, source: np.ndarray, pixels: np.ndarray, bank: int
    ) -> list[StageWorkload]:
        """Return the workload of each pipeline stage for one frame.

        Args:
            layer: The layer that contains the op.
            plan: Its plan.
            source: The frame on its first input.
            pixels: True for each pixel of the output frame, [height, width].
            bank: The frame's weight bank.
        """
        cycles = self.count_step_cycles(layer, plan.folding)
        if layer.window is None:
            return [StageWorkload(cycles, pixels, True)]
        return [stages.compute_scan_workload(layer.window, source.shape, False, cycles)]

    def compute_uniform_response(self, *pixels: np.ndarray) -> np.ndarray:
        """Return the output pixel, [channels, 1, 1], if each input is one repeated pixel."""
        return self.op(*pixels)[:, :1, :1]

    def count_operands(self, source: np.ndarray) -> tuple[int, int]:
        """Return the number of operands in frame `source`: in total, and those not zero."""
        return source.size, int(np.count_nonzero(source))


class ElementwiseDescriptor(OpDescriptor[OpT, LayerT]):
    """A foldable op that reads `pe` channels of each input a cycle, through `sf_bank_tagger`."""

    def enumerate_foldings(self, layer: LayerT) -> Iterable[Folding]:
        foldings = list_channel_foldings(layer.output.shape[0])
        return [folding for folding in foldings if folding.pe <= MAX_BEAT_CHANNELS]

    def get_input_formats(self, layer: LayerT, folding: Folding) -> list[BeatFormat]:
        return [BeatFormat.from_tensor(tensor, folding.pe) for tensor in layer.inputs]

    def compute_workloads(
        self, layer: LayerT, plan: LayerPlan, source: np.ndarray, pixels: np.ndarray, bank: int
    ) -> list[StageWorkload]:
        cycles = self.count_step_cycles(layer, plan.folding)
        if layer.bank_count == 1:  # it does not wait for frame headers
            return [StageWorkload(cycles, pixels, True)]
        return [StageWorkload(stages.build_step_cycles(cycles, pixels.shape), pixels, True)]


def list_channel_foldings(*channel_counts: int) -> list[Folding]:
    """Return a folding for each beat width that divides all `channel_counts`, narrowest first."""
    return [Folding(1, width, width, False, width) for width in list_divisors(*channel_counts)]


def register_descriptor(op_class: type) -> Callable[[_DescriptorClass], _DescriptorClass]:
    """Return a class decorator that makes its class the descriptor of `op_class`."""

    def register_class(descriptor_class: _DescriptorClass) -> _DescriptorClass:
        _DESCRIPTORS[op_class] = descriptor_class
        return descriptor_class

    return register_class


def get_descriptor(op: Op) -> OpDescriptor:
    """Return the descriptor of `op`. A subclass of an op does not inherit its descriptor.

    Raises:
        SkipflowError: No descriptor is registered for the type of `op`.
    """
    if type(op) not in _DESCRIPTORS:
        name = type(op).__name__
        raise SkipflowError(f"op {name} has no hardware descriptor; add one to hardware/ops")
    return _DESCRIPTORS[type(op)](op)


def build_kernel_chain(layer: Layer, plan: LayerPlan) -> list[Kernel]:
    """Return the kernels of `layer`. The first reads its inputs, and each feeds the next."""
    descriptors = map(get_descriptor, layer.get_bank_ops(0))
    return [kernel for item in descriptors for kernel in item.build_kernels(layer, plan)]
