"""Reads a node directory: an exported IP, and how it connects to the ONNX model."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

NODE_MANIFEST_FILE = "node.json"
_PORT_KEYS = ("port", "datatype", "min_value", "max_value", "beat_channels")


@dataclass(frozen=True)
class Conversion:
    """Relates a stream's integers to a float tensor of the model: `integers * scales + offsets`.

    Attributes:
        digest: The digest of the float tensor; see `hash_tensors`.
        shape: The float tensor's shape.
        frame_shape: The shape that the float tensor is reshaped to before it is transposed.
        permutation: The transposition of `frame_shape` that moves the channels last.
        scales: One value, or one for each element of the last axis after that transposition.
        offsets: Like `scales`. An input is quantized as `round((x - offsets) / scales)`.
        relu: Whether a ReLU follows the conversion of an output.
    """

    digest: str
    shape: list[int]
    frame_shape: list[int]
    permutation: list[int]
    scales: list[float]
    offsets: list[float]
    relu: bool = False

    @property
    def channels_last_shape(self) -> tuple[int, ...]:
        return tuple(self.frame_shape[axis] for axis in self.permutation)

    @property
    def inverse_permutation(self) -> list[int]:
        return [self.permutation.index(axis) for axis in range(len(self.permutation))]


@dataclass(frozen=True)
class Stream:
    """An AXI-Stream port, with one pixel per beat. An input has exactly one conversion."""

    port: str
    datatype: str
    min_value: int
    max_value: int
    beat_channels: int
    conversions: list[Conversion]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the stream's tensor in FINN's graph."""
        return self.conversions[0].channels_last_shape

    @property
    def folded_shape(self) -> tuple[int, ...]:
        """`shape` with the last axis split into beats, and the elements of one beat."""
        return (*self.shape[:-1], self.shape[-1] // self.beat_channels, self.beat_channels)


@dataclass(frozen=True)
class NodeManifest:
    """The contents of a node directory.

    Attributes:
        directory: The directory's absolute path.
        ip: The contents of `ip.json`.
        frame_cycles: The modelled cycles for one frame.
        inputs: The input streams.
        outputs: The output streams.
    """

    directory: Path
    ip: dict[str, Any]
    frame_cycles: int
    inputs: list[Stream]
    outputs: list[Stream]


def read_manifest(directory: Path) -> NodeManifest:
    """Return the manifest of the node directory `directory`."""
    names = ("ip.json", NODE_MANIFEST_FILE)
    ip, node = (json.loads((directory / name).read_text()) for name in names)

    def read_streams(direction: str) -> list[Stream]:
        streams = []
        for port, entries in zip(ip[direction], node[direction], strict=True):
            fields = {key: port[key] for key in _PORT_KEYS}
            streams.append(Stream(conversions=[Conversion(**entry) for entry in entries], **fields))
        return streams

    streams = map(read_streams, ("inputs", "outputs"))
    return NodeManifest(directory.resolve(), ip, node["frame_cycles"], *streams)
