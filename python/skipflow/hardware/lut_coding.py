"""Encodes weights of 1 or 2 bits for rtl/sf_lut_array.sv, which multiplies by table lookup."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skipflow.hardware.bits import count_index_bits
from skipflow.ir.integers import IntRange

MAX_ENTRY_BITS = 4  # of a weight's code and an operand together
_MAX_TERM = 15


@dataclass(frozen=True)
class LutCoding:
    """A weight's code is its index in `levels`. A term is a product minus its lowest value."""

    levels: tuple[int, ...]  # the distinct weights, in ascending order
    operands: IntRange

    @property
    def code_bits(self) -> int:
        return count_index_bits(len(self.levels))

    @cached_property
    def max_term(self) -> int:
        return max(1, max(map(abs, self.levels)) * (self.operands.high - self.operands.low))

    @property
    def is_supported(self) -> bool:
        return self.code_bits + self.operands.bits <= MAX_ENTRY_BITS and self.max_term <= _MAX_TERM

    @property
    def leaf_lanes(self) -> int:
        """The terms in a leaf of the adder tree. One LUT counts three XNORs, and one is a carry."""
        return 4 if self.max_term == 1 else 1

    @property
    def uses_carry(self) -> bool:
        """Whether moving 1 to the carry input makes a leaf's sum one bit narrower."""
        max_sum = self.leaf_lanes * self.max_term
        return max_sum & (max_sum - 1) == 0

    @property
    def leaf_bits(self) -> int:
        return (self.leaf_lanes * self.max_term - self.uses_carry).bit_length()

    def compute_lowest_products(self, weights: np.ndarray) -> np.ndarray:
        weights = weights.astype(np.int64)
        return np.minimum(weights * self.operands.low, weights * self.operands.high)

    def build_term_table(self) -> np.ndarray:
        """Return the term for each {code, operand}. An entry that cannot occur is 0."""
        operands = np.arange(self.operands.low, self.operands.high + 1)
        levels, size = np.array(self.levels)[:, None], 2**self.operands.bits
        table = np.zeros(2**MAX_ENTRY_BITS, np.int64)
        entries = np.arange(len(levels))[:, None] * size + operands % size
        table[entries] = levels * operands - self.compute_lowest_products(levels)
        return table

    def encode(self, weights: np.ndarray) -> np.ndarray:
        """Return the code of each of `weights`."""
        return np.searchsorted(self.levels, weights).astype(np.int16)
