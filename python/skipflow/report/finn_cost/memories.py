"""The sizes of FINN's memories, in each of its memory styles."""

from typing import NamedTuple

import numpy as np

from skipflow.hardware import resources
from skipflow.report.finn_cost.options import Counts

_BRAM18_SHAPES = ((512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2), (16384, 1))
_STREAMER_CONTROL_LUTS = 35

#: The rule for skipflow's own ROMs, which is never more than FINN's estimate.
count_rom_luts = np.vectorize(resources.count_rom_luts, otypes=[float])


class Memory(NamedTuple):
    lut: np.ndarray | float
    bram36: np.ndarray | float


def count_bram36(depth: Counts, width: Counts) -> np.ndarray:
    """Return the block RAMs of a memory. Its last bits may use a narrower aspect ratio."""

    def count_halves(bits: Counts, shape: tuple[int, int]) -> np.ndarray:
        return np.ceil(depth / shape[0]) * np.ceil(bits / shape[1])

    counts = [
        count_halves(width - width % first[1], first) + count_halves(width % first[1], last)
        for first in _BRAM18_SHAPES
        for last in _BRAM18_SHAPES
    ]
    return np.min(counts, axis=0) / 2


def count_ram_luts(depth: Counts, width: Counts) -> np.ndarray:
    """Return the LUTs of a dual-port RAM: eight hold 32 x 14 bits, or 64 x 7 bits."""
    return width * np.where(depth <= 32, (depth > 1) * 8 / 14, np.ceil(depth / 64) * 8 / 7)


def list_ram_styles(depth: Counts, width: Counts) -> list[Memory]:
    """Return a buffer in the `distributed` and `block` styles."""
    return [Memory(count_ram_luts(depth, width), 0), Memory(0, count_bram36(depth, width))]


def list_embedded_weight_styles(depth: Counts, width: Counts) -> list[Memory]:
    """Return an HLS unit's weights (`internal_embedded`), in LUTs and in block RAM."""
    return [Memory(count_rom_luts(depth, width), 0), Memory(0, count_bram36(depth, width))]


def list_streamed_weight_styles(depth: Counts, width: Counts, pumped: bool) -> list[Memory]:
    """Return an RTL unit's weights (`internal_decoupled`) in each style.

    The streamer has a shift register for each distinct column of the memory. `pumpedMemory` halves
    the memory's width, and adds a multiplexer for each output bit.
    """
    rom = count_rom_luts(depth, width)
    styles = [
        Memory(rom + np.minimum(rom, width), 0),
        Memory(np.asarray(width), count_bram36(depth, width)),
    ]
    if pumped:
        half_width = -(-width // 2)
        styles.append(Memory(np.asarray(width + half_width), count_bram36(2 * depth, half_width)))
    return [Memory(lut + _STREAMER_CONTROL_LUTS, bram36) for lut, bram36 in styles]
