"""The FIFO and the width converters between a stream's producer and one of its consumers."""

import math
from dataclasses import dataclass
from functools import cached_property

from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.beat_format import BeatFormat
from skipflow.hardware.kernels.base import Kernel
from skipflow.hardware.kernels.links import DownsizerKernel, FifoKernel, SliceKernel, UpsizerKernel
from skipflow.hardware.layer import Tensor
from skipflow.hardware.ops import get_descriptor
from skipflow.hardware.resources import Resources, sum_resources
from skipflow.hardware.stages import LinkTiming


@dataclass(frozen=True)
class Link:
    """Converts a stream of `tensor` from the format `source` to `target`, and queues it.

    The conversion has up to three steps. It discards beats that are only padding, collects beats
    into groups of the least common multiple of both widths, and splits the groups. No beat mixes
    two pixels, so a pixel's last beat never waits for the next pixel.
    """

    tensor: Tensor
    source: BeatFormat
    target: BeatFormat  # none of its beats is only padding, unless it equals `source`
    fifo_depth: int = 0  # in pixels; 0 for no FIFO
    is_from_port: bool = False

    @property
    def is_fifo_first(self) -> bool:
        """Whether the FIFO precedes the converters.

        The FIFO has the wider of the two formats, because each side needs its own width to transfer
        a burst. Only an input port has more width than it needs.
        """
        return self.source.channels > self.target.channels and not self.is_from_port

    @cached_property
    def fifo(self) -> FifoKernel | None:
        channels, beats = self.source if self.is_fifo_first else self.target
        bits = channels * self.tensor.value_range.bits
        return FifoKernel.from_pixels(bits, beats, self.fifo_depth) if self.fifo_depth else None

    @cached_property
    def converters(self) -> list[Kernel]:
        if self.source == self.target:
            return []
        useful, group, kernels = self._useful, self._group, list[Kernel]()
        source_bits, group_bits, target_bits = (
            item.channels * self.tensor.value_range.bits for item in (useful, group, self.target)
        )
        if useful.beats < self.source.beats:
            beat_range = range(useful.beats)
            kernels.append(SliceKernel(source_bits, source_bits, 0, self.source.beats, beat_range))
        if group_bits > source_bits:
            kernels.append(UpsizerKernel(group_bits, source_bits, pixel_beats=useful.beats))
        if group_bits > target_bits:
            kernels.append(DownsizerKernel(target_bits, group_bits, pixel_beats=self.target.beats))
        return kernels

    @property
    def kernels(self) -> list[Kernel]:
        """All kernels, in stream order."""
        fifos = [self.fifo] if self.fifo else []
        return [*fifos, *self.converters] if self.is_fifo_first else [*self.converters, *fifos]

    @property
    def pixel_cycles(self) -> int:
        """The cycles for one pixel, if neither side stalls."""
        fills, drains = map(list, zip(*self.list_groups(), strict=True))
        fills[0] += self.source.beats - self._useful.beats
        return sum(map(max, drains, fills[1:] + fills[:1]))  # the next group fills meanwhile

    def list_groups(self) -> list[tuple[int, int]]:
        """Return the input and output beat counts of each of a pixel's groups."""
        if self.source == self.target:
            return [(1, 1)] * self.source.beats

        def count_beats(channels: int, beats: int) -> list[int]:
            size = -(-self._group.channels // channels)
            return [min(size, beats - start) for start in range(0, beats, size)]

        return list(zip(count_beats(*self._useful), count_beats(*self.target), strict=True))

    def compute_timing(self) -> LinkTiming:
        """Return the link's behaviour for the cycle model, whose tokens are pixels."""
        source, target, group = self.source, self.target, self._group
        latency = sum(kernel.latency for kernel in self.kernels)
        groups = self.list_groups()
        first_delay = latency - source.beats + groups[0][0]
        padding_beats = source.beats - sum(fill_count for fill_count, _ in groups)
        last_delay = latency - padding_beats + groups[-1][1] - target.beats
        # Without a FIFO, a beat enters when the consumer has finished the previous one.
        capacity = self.fifo.capacity / self.fifo.pixel_beats if self.fifo else 1 / target.beats
        kinds = {type(kernel) for kernel in self.converters}
        if DownsizerKernel in kinds:  # an input register, and a beat in each further stage
            capacity += 1 / group.beats + (self.converters[-1].latency - 1) / target.beats
        depth, cycles = max(1, round(capacity)), self.pixel_cycles
        release_delay = round((depth - capacity) * cycles) - (UpsizerKernel in kinds)
        intervals = (0, cycles) if self.fifo and self.is_fifo_first else (cycles, 0)
        return LinkTiming(depth, first_delay, last_delay, release_delay, *intervals)

    @property
    def _useful(self) -> BeatFormat:
        """The source's format without the beats that are only padding."""
        return BeatFormat.from_tensor(self.tensor, self.source.channels)

    @property
    def _group(self) -> BeatFormat:
        widths = self.source.channels, self.target.channels
        channels = min(math.lcm(*widths), max(self.tensor.shape[0], *widths))
        return BeatFormat.from_tensor(self.tensor, channels)


def estimate_link_resources(
    tensor: Tensor, source: BeatFormat, target: BeatFormat, fifo_depth: int
) -> Resources:
    """Return the resources between two layers.

    Args:
        tensor: The tensor that connects them.
        source: The producer's output format.
        target: The consumer's input format.
        fifo_depth: The consumer's FIFO depth in pixels, or 0.
    """
    kernels = Link(tensor, source, target, fifo_depth).kernels
    return sum_resources([Resources(), *(kernel.estimate_resources() for kernel in kernels)])


def build_links(accelerator: Accelerator) -> tuple[list[list[Link]], list[Link]]:
    """Return the link at each input of each layer, and the link at each output port."""
    ports = accelerator.network.inputs
    formats, layer_links = {tensor: BeatFormat.from_tensor(tensor) for tensor in ports}, []

    def build_link(tensor: Tensor, target: BeatFormat, fifo_depth: int = 0) -> Link:
        return Link(tensor, formats[tensor], target, fifo_depth, tensor in ports)

    for layer, plan in accelerator.planned_layers:
        targets = get_descriptor(layer.op).get_input_formats(layer, plan.folding)
        inputs = zip(layer.inputs, targets, plan.fifo_depths, strict=True)
        layer_links.append([build_link(*arguments) for arguments in inputs])
        beats = plan.folding.count_output_beats(layer)
        formats[layer.output] = BeatFormat(plan.folding.beat_channels, beats)
    sinks = accelerator.output_streams
    return layer_links, [build_link(sink.tensor, BeatFormat(*sink[2:])) for sink in sinks]
