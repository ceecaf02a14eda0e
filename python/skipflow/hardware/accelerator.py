"""An accelerator: a network of layers with a plan for each."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, is_dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from skipflow.hardware.bits import FRAME_HEADER_BITS
from skipflow.hardware.folding import LayerPlan
from skipflow.hardware.layer import Layer
from skipflow.hardware.network import Frame, Network
from skipflow.hardware.streams import InputStream, OutputStream
from skipflow.ir.records import STORED_SCHEMAS


class TopLevel(Protocol):
    """The interface of a generated top module: an `Accelerator`, or a design that contains one."""

    @property
    def input_ports(self) -> dict[str, int]:
        """The width of each input port, by name."""

    @property
    def output_ports(self) -> dict[str, int]:
        """The width of each output port, by name."""

    @property
    def double_rate(self) -> bool:
        """Whether it has the input `ap_clk2x`."""

    @property
    def identities(self) -> tuple[int, ...]:
        """The bitstream IDs by which a driver can select it."""


@dataclass(frozen=True)
class Accelerator:
    """A planned network, from which the RTL and HLS top levels are generated."""

    network: Network
    plans: tuple[LayerPlan, ...]
    #: For a FINN node, the depth of the FIFO at each port. If it is nonzero, the accelerator has no
    #: frame header ports, accepts only the largest frame size in bank 0, and outputs whole pixels.
    boundary_fifo_depth: int = 0

    @property
    def planned_layers(self) -> list[tuple[Layer, LayerPlan]]:
        return list(zip(self.network.layers, self.plans, strict=True))

    @property
    def double_rate(self) -> bool:
        """Whether a MAC array runs on `ap_clk2x`, whose rising edges include those of `ap_clk`."""
        return any(plan.folding.double_rate for plan in self.plans)

    @property
    def dsp_count(self) -> int:
        return sum(plan.folding.count_dsps(layer) for layer, plan in self.planned_layers)

    @property
    def peak_macs(self) -> int:
        """The number of MACs that the MAC arrays can do in one cycle."""
        foldings = {layer: plan.folding for layer, plan in self.planned_layers}
        return sum(foldings[layer].count_peak_macs(layer) for layer in self.network.conv_layers)

    @cached_property
    def input_streams(self) -> tuple[InputStream, ...]:
        return tuple(InputStream(*pair) for pair in enumerate(self.network.inputs))

    @cached_property
    def output_streams(self) -> tuple[OutputStream, ...]:
        """A folded layer's beats are output directly, unless a consumer needs whole pixels."""
        streams = []
        for index, tensor in enumerate(self.network.outputs):
            layer, plan = next(pair for pair in self.planned_layers if pair[0].output == tensor)
            beat_format = plan.folding.beat_channels, plan.folding.count_output_beats(layer)
            if self.boundary_fifo_depth or self.network.consumer_counts[tensor.name]:
                beat_format = tensor.shape[0], 1
            streams.append(OutputStream(index, tensor, *beat_format))
        return tuple(streams)

    @property
    def input_ports(self) -> dict[str, int]:
        """The width of each input port, by name."""
        headers = {stream.frame_port: FRAME_HEADER_BITS for stream in self.input_streams}
        pixels = {stream.port: stream.bits for stream in self.input_streams}
        return pixels if self.boundary_fifo_depth else headers | pixels

    @property
    def output_ports(self) -> dict[str, int]:
        return {stream.port: stream.bits for stream in self.output_streams}

    def compute_output_sizes(self, frame: Frame) -> list[tuple[int, ...]]:
        """Return the height and width of each output, for the input `frame`."""
        input_shapes = [values.shape for values in frame.tensors]
        if input_shapes == [tensor.shape for tensor in self.network.inputs]:  # saves 1 ms in YOLO
            return [tensor.shape[1:] for tensor in self.network.outputs]
        shapes = self.network.infer_shapes(input_shapes)
        return [shapes[tensor.name][1:] for tensor in self.network.outputs]

    @property
    def identities(self) -> tuple[int, ...]:
        return (self.identity,)

    @cached_property
    def identity(self) -> int:
        """The bitstream ID: a 64-bit hash of all that the results and their beats depend on."""
        layers = self.network.layers
        records = [(layer.ops, layer.activations, layer.inputs, layer.output) for layer in layers]
        digest = hashlib.sha256(b" ".join(_iter_hash_inputs((records, self.output_streams))))
        ports = (*self.network.inputs, *self.network.outputs)
        if any(tensor.value_range.bits == 1 for tensor in ports):
            digest.update(b"one bit")  # bitstreams of older releases have two bits for these
        return int.from_bytes(digest.digest()[:8], "big")


def _iter_hash_inputs(value: object) -> Iterator[bytes]:
    if is_dataclass(value):
        kind, field_names = STORED_SCHEMAS[type(value)]
        value = [kind, *(getattr(value, name) for name in field_names)]
    if isinstance(value, tuple | list):
        for item in value:
            yield from _iter_hash_inputs(item)
    elif isinstance(value, np.ndarray):
        yield str(value.shape).encode() + value.astype("<i8").tobytes()
    else:
        yield str(value).encode()
