"""The parameters, ROM contents and cycle count of an `sf_tile_restorer`."""

from collections.abc import Sequence

from skipflow.apps.deblur.fixed_point.config import CoreConfig
from skipflow.apps.deblur.fixed_point.fft import count_position_bits
from skipflow.apps.deblur.fixed_point.formats import (
    CONSTANT_BITS,
    FACTOR_BITS,
    NOISE_BITS,
    STEP_BITS,
)
from skipflow.apps.deblur.fixed_point.program import (
    Instruction,
    Operation,
    Program,
    compute_noise_factors,
)
from skipflow.apps.deblur.fixed_point.tile import BEAT_PIXELS, Tile
from skipflow.hardware.kernels.base import RtlInstance
from skipflow.hardware.resources import RamStyle

_INSTRUCTION_FIELD_BITS = (4, 2, 1, 1, STEP_BITS, CONSTANT_BITS, CONSTANT_BITS)
_MULTIPLIER_LATENCY = 4
_PASS_CYCLES = 30  # of a pass's decoding and its registers outside the FFTs
_SKIP_CYCLES = 7  # of an instruction that a grey tile skips
_STREAM_CYCLES = 18  # of the decoding and the registers of RUN_NETWORK or SEND_PIXELS


def build_rtl_instance(config: CoreConfig, program: Program) -> RtlInstance:
    """Return the module's name, parameters and ROM contents."""
    instructions = program.list_instructions()
    parameters = {
        "SIZE": config.size,
        "LANES": config.lane_count,
        "MAX_KERNEL": config.max_kernel_size,
        "NETWORK_ROWS": config.network_row_count,
        "RAM_STYLE": int(RamStyle.ULTRA if config.use_uram else RamStyle.DEFAULT),
        "PROGRAM_LENGTH": len(instructions),
    }
    noise_words = map(compute_noise_factors, range(2**NOISE_BITS))
    memories = {
        "program.mem": [_pack_fields(item, _INSTRUCTION_FIELD_BITS) for item in instructions],
        "noise.mem": [_pack_fields(word, [FACTOR_BITS] * len(word)) for word in noise_words],
    }
    paths = {"PROGRAM_FILE": "program.mem", "NOISE_FILE": "noise.mem"}
    return RtlInstance("sf_tile_restorer", parameters, memories, paths)


def compute_fft_latency(size: int) -> int:
    """Return `sf_deblur_pkg::get_fft_latency`."""
    stage_count = count_position_bits(size)
    return size - 1 + stage_count + _MULTIPLIER_LATENCY * ((stage_count - 1) // 2)


def estimate_core_cycles(config: CoreConfig, program: Program, tile: Tile) -> int:
    """Return the cycles from a tile's header to its last pixel, without stalls or the network."""
    height, width = tile.pixels.shape[:2]
    cycles = len(tile.taps) * (tile.taps.shape[1] + 2)
    for instruction in program.list_instructions():
        if instruction.operation == Operation.LOAD_IMAGE:  # the kernel's passes overlap the input
            cycles = max(cycles, height * -(-width // BEAT_PIXELS))
        cycles += _count_instruction_cycles(config, instruction, tile)
    return cycles + height * width


def _count_instruction_cycles(config: CoreConfig, instruction: Instruction, tile: Tile) -> int:
    if instruction.is_chroma and not tile.is_colour:
        return _SKIP_CYCLES
    if instruction.operation >= Operation.RUN_NETWORK:
        return _STREAM_CYCLES
    size, group_rows = config.size, 2 * config.lane_count
    group_count = size // group_rows + 1
    if instruction.operation.is_row_pass:
        rows = instruction.window.get_rows(size, len(tile.pixels), len(tile.taps))
        group_count = len({row % size // group_rows for row in rows})
    return group_count * size + 2 * compute_fft_latency(size) + _PASS_CYCLES


def _pack_fields(values: Sequence[int], widths: Sequence[int]) -> int:
    """Return a packed struct, whose first field is in the highest bits."""
    word = 0
    for value, width in zip(values, widths, strict=True):
        word = word << width | value
    return word
