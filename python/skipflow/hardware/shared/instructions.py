"""The engine's instructions and constants in binary. rtl/shared/sf_engine_pkg.sv defines them."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

INSTRUCTION_BYTES = 16
TAP_COUNT, REQUANT_SLOTS, TABLE_SIZE = 64, 16, 256
SUM_BITS, GAIN_BITS, FRACTION_BITS = 36, 24, 19
OFFSET_BITS, STEP_BITS, TIE_BITS = 58, 48, 21
GAIN_WORDS, REQUANT_WORDS = 4, 16  # for one tap, and for one slot
MAX_RUN_HEIGHT, MAX_RUN_WIDTH, MAX_PENDING = 256, 4096, 15
MAX_X_STEP, MAX_ROW_UNITS, MAX_BUFFER_WORDS = 2**12 - 1, 2**16 - 1, 2**26 - 16
ADDRESS_BITS = 18  # of a unit of the activation memory


class Mode(IntEnum):
    MATRIX = 0
    SUM = 1
    MAX = 2
    STORE = 3


class Target(IntEnum):
    WEIGHTS = 0
    GAINS = 1
    REQUANTS = 2
    TABLE = 3
    ACTIVATIONS = 4


class Tap(NamedTuple):
    """OP_TAP."""

    address: int
    x_step: int
    y_step: int
    first_y: int
    last_y: int
    column: int
    row_units: int
    unit_count: int
    skip_value: int


class Run(NamedTuple):
    """OP_RUN."""

    mode: int
    is_barrier: bool = False
    is_dense: bool = False
    last_tap: int = 0
    last_x: int = 0
    last_y: int = 0
    weight_address: int = 0
    accumulates: bool = False
    shifts: bool = False
    is_final: bool = False
    plane: int = 0
    requant_slot: int = 0
    unit_count: int = 0
    address: int = 0
    x_step: int = 0
    y_step: int = 0


class Load(NamedTuple):
    """OP_LOAD."""

    target: int
    is_workspace: bool
    max_pending: int
    address: int
    last_word: int
    target_address: int


class Store(NamedTuple):
    """OP_STORE. It has the format of OP_LOAD, without the other fields."""

    address: int
    last_word: int
    target_address: int = 0


class Fence(NamedTuple):
    """OP_FENCE."""


class End(NamedTuple):
    """OP_END."""


Instruction = Tap | Run | Load | Store | Fence | End

# Each class's opcode, and the width of each field. The first field is the most significant.
_FORMATS: dict[type, tuple[int, tuple[int, ...]]] = {
    Tap: (1, (18, 12, 18, 8, 8, 18, 16, 4, 8)),
    Run: (2, (2, 1, 1, 6, 12, 8, 9, 1, 1, 1, 3, 4, 4, 18, 12, 18)),
    Load: (3, (3, 1, 4, 26, 16, 16)),
    Store: (4, (26, 16, 16)),
    Fence: (5, ()),
    End: (6, ()),
}


def encode_instruction(instruction: Instruction) -> bytes:
    """Return the binary form of `instruction`. Each field wraps to its width."""
    (opcode, widths), operand = _FORMATS[type(instruction)], 0
    for value, width in zip(instruction, widths, strict=True):
        operand = operand << width | int(value) & (1 << width) - 1
    return (operand << 3 | opcode).to_bytes(INSTRUCTION_BYTES, "little")


def encode_requants(params: np.ndarray) -> np.ndarray:
    """Return the bytes of a requant_t for each row (offset, step, tie, flip) of `params`."""
    offset, step, tie, flip = params.astype(np.int64).view(np.uint64).T
    low = offset & np.uint64(2**OFFSET_BITS - 1) | step << np.uint64(OFFSET_BITS)
    high = step >> np.uint64(64 - OFFSET_BITS) | flip << np.uint64(63)
    high |= tie << np.uint64(OFFSET_BITS + STEP_BITS - 64)
    return np.stack([low, high], axis=1).astype("<u8").view(np.uint8)


def decode_requants(data: np.ndarray) -> np.ndarray:
    """Return the argument of `encode_requants`, for its result `data`."""
    low, high = np.ascontiguousarray(data).view("<i8").reshape(-1, 2).T
    spare_bits = 64 - OFFSET_BITS
    step = (low >> OFFSET_BITS & 2**spare_bits - 1 | high << spare_bits) & 2**STEP_BITS - 1
    tie = high >> STEP_BITS - spare_bits & 2**TIE_BITS - 1
    return np.stack([low << spare_bits >> spare_bits, step, tie, high >> 63 & 1], axis=1)
