"""Integer ranges and their bit widths."""

from dataclasses import dataclass

import numpy as np

from skipflow.ir.records import stored_record

Shape = tuple[int, ...]
#: Maximum frame height or width. The frame header has 16 bits per dimension, padding included.
MAX_DIMENSION = 32_768
#: Maximum magnitude of any integer. The difference of two such integers fits int64.
MAX_SUM_MAGNITUDE = 2**61


def count_signed_bits(low: int, high: int) -> int:
    """Return the width of the narrowest two's complement number that holds `low` to `high`."""
    return 1 + max(max(0, high).bit_length(), max(0, -1 - low).bit_length())


@stored_record("IntRange")
@dataclass(frozen=True)
class IntRange:
    """The integers from `low` to `high`, both included."""

    low: int
    high: int

    @classmethod
    def from_bit_width(cls, bits: int, signed: bool, narrow: bool) -> "IntRange":
        """Return the range of a QONNX quantizer with these attributes."""
        half = 2 ** (bits - 1)
        return cls(narrow - half, half - 1) if signed else cls(0, 2 * half - 1 - narrow)

    @property
    def signed(self) -> bool:
        return self.low < 0

    @property
    def bits(self) -> int:
        """The width on a stream: two's complement, of at least two bits, if signed."""
        return self.signed_bits if self.signed else max(1, self.high.bit_length())

    @property
    def signed_bits(self) -> int:
        """The width as a two's complement number, even if no value is negative."""
        return max(2, count_signed_bits(self.low, self.high))

    @property
    def magnitude(self) -> int:
        return max(-self.low, self.high)

    @property
    def dtype(self) -> type[np.signedinteger]:
        bits = self.signed_bits
        return np.int16 if bits <= 16 else np.int32 if bits <= 32 else np.int64

    def __or__(self, other: "IntRange") -> "IntRange":
        return IntRange(min(self.low, other.low), max(self.high, other.high))
