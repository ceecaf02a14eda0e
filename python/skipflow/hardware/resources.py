"""An approximate resource model, for comparing plans. `synth` reports Yosys' estimate."""

import math
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

_LUT_RAM_DEPTH = 64  # deeper memories go to block RAM


class Resources(NamedTuple):
    """Amounts of LUTs, DSPs, 36 Kbit block RAMs and UltraRAMs."""

    lut: float = 0
    dsp: float = 0
    bram36: float = 0
    uram: float = 0


class RamStyle(IntEnum):
    """The resource that holds a buffer, as sf_pkg's RAM_ constants. It does not change timing."""

    DEFAULT = 0  # block RAM if `is_block_ram`, and otherwise LUTs
    DISTRIBUTED = 1
    ULTRA = 2

    @property
    def hls_name(self) -> str:
        return f"sf::RamStyle::k{self.name.title()}"


def sum_resources(parts: Iterable[Resources]) -> Resources:
    return Resources(*map(sum, zip(*parts, strict=True)))


def is_block_ram(depth: int) -> bool:
    """Return whether a RAM of `depth` words is block RAM by default, as sf_pkg's does."""
    return depth > _LUT_RAM_DEPTH


def estimate_memory(depth: int, width: int, style: RamStyle = RamStyle.DEFAULT) -> Resources:
    """Return the resources of a RAM with `depth` words of `width` bits."""
    if style == RamStyle.ULTRA:  # 4,096 x 72 bits
        return Resources(uram=math.ceil(depth / 4096) * math.ceil(width / 72))
    if style == RamStyle.DEFAULT and is_block_ram(depth):
        return Resources(bram36=count_bram_blocks(depth, width))
    if depth <= 32:  # four LUTs hold 32 x 6 bits, and eight hold 32 x 14
        return Resources(bool(depth) * min(4 * math.ceil(width / 6), 8 * math.ceil(width / 14)))
    bank_luts = min(4 * math.ceil(width / 3), 8 * math.ceil(width / 7))  # of 64 words
    bank_count = math.ceil(depth / 64)
    return Resources(bank_count * bank_luts + estimate_mux_luts(bank_count, width + 3))


def estimate_counter_luts(count: int) -> float:
    """Return the LUTs of an sf_counter with `count` states."""
    return min(count - 1, 2 + count.bit_length() / 3)


def estimate_mux_luts(count: int, bits: int) -> float:
    """Return the LUTs of an sf_mux that selects one of `count` words of `bits` bits."""
    return bits * ((count > 1) if count <= 4 else 0.48 * count)


def add_luts(resources: Resources, lut: float) -> Resources:
    return resources._replace(lut=resources.lut + lut)


def count_bram_blocks(depth: int, width: int) -> float:
    """Return the BRAM36 count. Each half is 512 x 36 bits, or deeper and narrower."""
    shapes = ((512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2), (16384, 1))
    return min(math.ceil(depth / rows) * math.ceil(width / bits) for rows, bits in shapes) / 2


def count_rom_luts(depth: int, width: int) -> float:
    """Return a ROM's LUTs. A LUT holds 64 bits; a very shallow ROM shares identical columns."""
    if depth > 64:  # Yosys' multiplexers between the LUTs add a seventh
        return 1.15 * width * math.ceil(depth / 64)
    return min(width, 2**depth - 2)
