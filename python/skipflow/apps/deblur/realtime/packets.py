"""The tile packets of `rtl/deblur/sf_packet_pkg.sv`, as views of a DMA buffer.

Each row starts a new beat and is otherwise unchanged, so the host only copies rows.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from skipflow.apps.deblur.fixed_point.tile import Tile

BEAT_BYTES = 12
PACKET_BANK = 0xFFFF  # in the DMA shell's frame header, it selects tile packets

_Shape = tuple[int, ...]  # of a section's bytes, with its rows first
_EDGES_BIT = 64


class Packet(NamedTuple):
    """One tile's input, and whether its output has an edge map."""

    tile: Tile
    has_edges: bool

    @property
    def input_shapes(self) -> list[_Shape]:
        """The header, the taps and the pixels."""
        return [(1, BEAT_BYTES), (*self.tile.taps.shape, 2), self.tile.pixels.shape]

    @property
    def output_shapes(self) -> list[_Shape]:
        """The restored pixels, and any edge map."""
        return [self.tile.pixels.shape, *[self.tile.pixels.shape[:2]] * self.has_edges]

    def pack_header(self) -> int:
        return self.has_edges << _EDGES_BIT | self.tile.pack_header()


def count_beats(packets: Sequence[Packet]) -> tuple[int, int]:
    """Return the number of input beats and of output beats."""
    inputs = (shape for packet in packets for shape in packet.input_shapes)
    outputs = (shape for packet in packets for shape in packet.output_shapes)
    return sum(map(_count_section_beats, inputs)), sum(map(_count_section_beats, outputs))


def write_inputs(packets: Sequence[Packet], beats: np.ndarray) -> None:
    """Write the packets to `beats`, of shape [beats, BEAT_BYTES]. Padding is left as it is."""
    sections = _iter_sections(beats, [packet.input_shapes for packet in packets])
    for packet, (header, taps, pixels) in zip(packets, sections, strict=True):
        header[0] = np.frombuffer(packet.pack_header().to_bytes(BEAT_BYTES, "little"), np.uint8)
        taps[:] = packet.tile.taps.astype("<i2", "C").view(np.uint8).reshape(taps.shape)
        pixels[:] = packet.tile.pixels


def view_outputs(packets: Sequence[Packet], beats: np.ndarray) -> list[list[np.ndarray]]:
    """Return, for each packet, a view of `beats` for each of its `output_shapes`."""
    return list(_iter_sections(beats, [packet.output_shapes for packet in packets]))


def _count_section_beats(shape: _Shape) -> int:
    return shape[0] * -(-math.prod(shape[1:]) // BEAT_BYTES)


def _iter_sections(beats: np.ndarray, shapes: list[list[_Shape]]) -> Iterator[list[np.ndarray]]:
    stop = 0
    for packet_shapes in shapes:
        sections = []
        for shape in packet_shapes:
            start, stop = stop, stop + _count_section_beats(shape)
            rows = beats[start:stop].reshape(shape[0], -1)
            sections.append(rows[:, : math.prod(shape[1:])].reshape(shape))
        yield sections
