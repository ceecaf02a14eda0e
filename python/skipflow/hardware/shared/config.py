"""The parameters of rtl/shared/sf_engine.sv, which a bitstream fixes."""

import zlib
from dataclasses import dataclass

from skipflow.hardware.boards import Board
from skipflow.hardware.resources import Resources
from skipflow.ir.records import stored_record

UNIT_BYTES, PORT_BYTES = 8, 16
BLOCK_WORDS = 16
_INSTRUCTION_FORMAT = 1  # raise it if an older bitstream cannot run the programs
_BRAM_DEPTH, _URAM_DEPTH, _RAM_BITS = 512, 4096, 72
# Their sum is fitted to Yosys at double rate. The second is for each lane of the compactor.
_LUTS_PER_CHANNEL, _LUTS_PER_LANE = 734, 5


@stored_record("EngineConfig")
@dataclass(frozen=True)
class EngineConfig:
    """A configuration of the engine. The defaults fit 80% of a KV260.

    Attributes:
        double_rate: Whether the matrix unit runs on a clock of twice the frequency.
        port_count: The number of 128-bit AXI ports: 1, 2 or 4.
        lanes: The elements that the matrix unit multiplies in one of its cycles.
        weight_rows: The depth of each lane's weight memory.
        sum_depth: The beats of partial sums. A beat is half a word of channels.
        activation_words: The size of the activation memory.
    """

    double_rate: bool = False
    port_count: int = 4
    lanes: int = 12
    weight_rows: int = 512
    sum_depth: int = 512
    activation_words: int = 24_576

    @property
    def word_bytes(self) -> int:
        """The bytes of a word, which is also the number of channels that are computed at once."""
        return PORT_BYTES * self.port_count

    @property
    def word_units(self) -> int:
        return self.word_bytes // UNIT_BYTES

    @property
    def rate(self) -> int:
        """The matrix unit's cycles in one cycle of the base clock."""
        return 2 if self.double_rate else 1

    @property
    def parts(self) -> int:
        """The compactor's lanes, divided by `lanes`. It must outrun the array to keep it busy."""
        return 3 if self.double_rate else 1

    @property
    def peak_macs(self) -> int:
        return self.rate * self.lanes * self.word_bytes

    @property
    def dsp_count(self) -> int:
        """The DSPs of the matrix unit, the vector unit and the window reader."""
        return self.lanes * self.word_bytes // 2 + self.word_bytes + 2

    @property
    def identity(self) -> int:
        """The ID register: a hash of all that a program depends on, which excludes the speed."""
        sizes = self.port_count, self.weight_rows, self.sum_depth, self.activation_words
        return zlib.crc32(str((_INSTRUCTION_FORMAT, *sizes)).encode())

    def estimate_resources(self, board: Board) -> Resources:
        """Return the DSPs and memories of the default sizes exactly, and approximate LUTs."""
        bram36 = self.lanes * self.word_bytes * 9 / _RAM_BITS * -(-self.weight_rows // _BRAM_DEPTH)
        bram36 += self.word_bytes / 4 * -(-self.sum_depth // _BRAM_DEPTH)
        uram = self.word_units * -(-self.activation_words // _URAM_DEPTH)
        if not board.uram:  # a BRAM36 holds 4 KiB, or 4.5 KiB with its parity bits
            bram36, uram = bram36 + self.activation_words * self.word_bytes / 4096, 0
        lut = self.word_bytes * (_LUTS_PER_CHANNEL + _LUTS_PER_LANE * self.lanes * self.parts)
        return Resources(lut, self.dsp_count, bram36, uram)


def round_up_to_blocks(word_count: int) -> int:
    return word_count + -word_count % BLOCK_WORDS
