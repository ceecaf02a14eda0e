"""An accelerator's kernels and the streams between them, for both the RTL and the HLS top level."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.bits import FRAME_HEADER_BITS
from skipflow.hardware.folding import Folding
from skipflow.hardware.kernels.base import Kernel
from skipflow.hardware.kernels.links import FifoKernel, ForkKernel, RegisterSlice, SliceKernel
from skipflow.hardware.kernels.shape_transform import (
    REGISTER_QUEUE_DEPTH,
    DimensionMap,
    ShapeTransformKernel,
)
from skipflow.hardware.layer import Layer
from skipflow.hardware.link import build_links
from skipflow.hardware.ops import build_kernel_chain, build_shape_transform, get_descriptor
from skipflow.hardware.ram_styles import choose_ram_styles
from skipflow.hardware.resources import RamStyle, Resources, sum_resources

_LONG_FRAME_CYCLES = 64  # a layer's pipeline holds parts of at most two frames this long


class Cell(NamedTuple):
    """An instance of a kernel, with the names of its streams."""

    name: str
    kernel: Kernel
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    tensor: str  # the tensor whose frame headers it uses


class Netlist:
    """Cells connected by streams. A stream is named after its driver, and has one consumer."""

    def __init__(self) -> None:
        self.cells: list[Cell] = []  # in topological order
        #: The stream for each output port; in a header netlist, for each cell's frame header port.
        self.sinks: dict[str, str] = {}
        self._copies: dict[str, list[str]] = {}

    def add_cell(self, name: str, kernel: Kernel, inputs: Sequence[str], tensor: str) -> str:
        """Add a cell that reads the streams `inputs`, and return its output stream."""
        outputs = (name, f"{name}_other") if isinstance(kernel, ForkKernel) else (name,)
        self.cells.append(Cell(name, kernel, (*inputs,), outputs, tensor))
        return name

    def add_forks(self, tensor: str, stream: str, fork: ForkKernel, copy_count: int) -> None:
        """Fork `stream`, which carries `tensor`, into `copy_count` copies for `pop_copy`."""
        copies = [stream]
        for index in range(1, copy_count):  # forking the oldest copy makes a balanced tree
            self.add_cell(f"{stream}_fork{index}", fork, [copies.pop(0)], tensor)
            copies += self.cells[-1].outputs
        self._copies[tensor] = copies

    def pop_copy(self, tensor: str) -> str:
        """Return a stream of `tensor` that has no consumer yet."""
        return self._copies[tensor].pop()

    def add_chain(self, name: str, kernels: Sequence[Kernel], tensor: str, stream: str = "") -> str:
        """Return `stream` (default: a copy of `tensor`) after it has passed through `kernels`."""
        stream = stream or self.pop_copy(tensor)
        for kernel in kernels:
            stream = self.add_cell(f"{name}_{kernel.role}", kernel, [stream], tensor)
        return stream


def build_pixel_netlist(accelerator: Accelerator) -> Netlist:
    """Return the cells that process pixels."""
    netlist, network, port_depth = Netlist(), accelerator.network, accelerator.boundary_fifo_depth
    readers = network.consumer_counts + Counter(tensor.name for tensor in network.outputs)
    layer_links, port_links = build_links(accelerator)

    def build_port_fifos(bits: int) -> list[Kernel]:
        return [FifoKernel(bits, port_depth)] if port_depth else []

    for source in accelerator.input_streams:
        name, fifos = source.tensor.name, build_port_fifos(source.bits)
        stream = netlist.add_chain(f"entry{source.port_index}", fifos, name, source.port)
        netlist.add_forks(name, stream, ForkKernel(source.bits), readers[name])
    for index, (layer, plan) in enumerate(accelerator.planned_layers):
        name, output = f"layer{index}", layer.output
        streams = [
            netlist.add_chain(f"{name}_input{slot}", link.kernels, link.tensor.name)
            for slot, link in enumerate(layer_links[index])
        ]
        for kernel in build_kernel_chain(layer, plan):
            tensor = output if kernel.uses_output_frame else layer.first_input
            streams = [netlist.add_cell(f"{name}_{kernel.role}", kernel, streams, tensor.name)]
        (bits, user_bits, _), beats = kernel.output_widths, plan.folding.count_output_beats(layer)
        if user_bits:  # TUSER is only for a fused activation, so a slice removes it
            kernel = SliceKernel.create_identity(bits, beats)
            streams = [netlist.add_cell(f"{name}_data", kernel, streams, output.name)]
        fork = ForkKernel(bits, pixel_beats=beats)
        netlist.add_forks(output.name, streams[0], fork, readers[output.name])
    for sink, link in zip(accelerator.output_streams, port_links, strict=True):
        name, kernels = f"exit{sink.port_index}", [*link.kernels, *build_port_fifos(sink.bits)]
        netlist.sinks[sink.port] = netlist.add_chain(name, kernels, sink.tensor.name)
    lut_layers = tuple(f"layer{i}_" for i, plan in enumerate(accelerator.plans) if plan.lut_buffers)
    kernels = [
        replace(cell.kernel, ram_style=RamStyle.DISTRIBUTED)  # type: ignore[type-var]
        if cell.kernel.has_buffer and cell.name.startswith(lut_layers)
        else cell.kernel
        for cell in netlist.cells
    ]
    styled = choose_ram_styles(kernels, network.board)
    pairs = zip(netlist.cells, styled, strict=True)
    netlist.cells = [cell._replace(kernel=kernel) for cell, kernel in pairs]
    return netlist


def build_rtl_netlist(accelerator: Accelerator) -> Netlist:
    """Return the pixel netlist with a register slice at each output port.

    Vitis HLS registers its own AXI-Stream ports, so the HLS top does not need these.
    """
    netlist = build_pixel_netlist(accelerator)
    for sink in accelerator.output_streams:
        name, inputs = f"output{sink.port_index}_slice", [netlist.sinks[sink.port]]
        netlist.add_cell(name, RegisterSlice(sink.bits), inputs, sink.tensor.name)
        netlist.sinks[sink.port] = name
    return netlist


def build_header_netlist(accelerator: Accelerator, pixels: Netlist) -> Netlist:
    """Return the RTL cells that deliver frame headers to each cell of `pixels` that needs them."""
    netlist, layers, fork = Netlist(), accelerator.network.layers, ForkKernel(FRAME_HEADER_BITS)
    consumers = [cell for cell in pixels.cells if cell.kernel.has_frame_port]
    readers = Counter(cell.tensor for cell in consumers)
    fifo_depths = Counter[str]()  # the deepest FIFO of each tensor
    for layer, plan in reversed(accelerator.planned_layers):
        readers[layer.first_input.name] += bool(readers[layer.output_name])
        for source_tensor, depth in zip(layer.inputs, plan.fifo_depths, strict=True):
            fifo_depths[source_tensor.name] = max(fifo_depths[source_tensor.name], depth)
    for source in accelerator.input_streams:
        name = source.tensor.name
        netlist.add_forks(name, source.frame_port, fork, readers[name])
    for index, (layer, plan) in enumerate(accelerator.planned_layers):
        if readers[name := layer.output_name]:
            kernel, stream = build_shape_transform(layer), netlist.pop_copy(layer.first_input.name)
            if _holds_few_frames(layer, plan.folding, fifo_depths[name]):
                kernel = replace(kernel, queue_depth=REGISTER_QUEUE_DEPTH)
            stream = netlist.add_cell(f"layer{index}_frames", kernel, [stream], name)
            netlist.add_forks(name, stream, fork, readers[name])
    sizes = {tensor.name: tensor.shape[1:] for layer in layers for tensor in layer.inputs}
    for name, _, _, _, tensor in consumers:
        # One of several consumers may lag the others by many frames, and must not stall them.
        queues = []
        if accelerator.network.consumer_counts[tensor] > 1:
            identity, bank_count = DimensionMap(), layers[0].bank_count
            queues.append(ShapeTransformKernel(identity, identity, sizes[tensor], bank_count))
        netlist.sinks[name] = netlist.add_chain(f"{name}_frames", queues, tensor)
    return netlist


def _holds_few_frames(layer: Layer, folding: Folding, fifo_depth: int) -> bool:
    """Return whether `layer` and a FIFO of `fifo_depth` pixels after it hold only a few frames."""
    step_cycles = get_descriptor(layer.op).count_step_cycles(layer, folding)
    pixel_count = math.prod(layer.output.shape[1:])
    is_long = pixel_count * step_cycles >= _LONG_FRAME_CYCLES and fifo_depth <= 2 * pixel_count
    return is_long and len(layer.inputs) == 1


def estimate_resources(accelerator: Accelerator) -> Resources:
    """Return the resource model's estimate for the RTL of `accelerator`."""
    pixels = build_rtl_netlist(accelerator)
    cells = [*pixels.cells, *build_header_netlist(accelerator, pixels).cells]
    return sum_resources(cell.kernel.estimate_resources() for cell in cells)
