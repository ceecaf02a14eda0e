"""Packs several weights into one DSP operand. rtl/sf_dsp_cascade.sv unpacks the products."""

from dataclasses import dataclass

import numpy as np

from skipflow.ir.integers import IntRange, count_signed_bits

_MAX_CASCADE = 16  # a stage's memory file has one hex digit; longer cascades are hard to place
_SUM_BITS = 48  # of a DSP's accumulator


def count_field_bits(weights: IntRange) -> int:
    """Return the stored bits of a weight. A field may be one less than its weight."""
    return max(weights.signed_bits, count_signed_bits(weights.low - 1, weights.high))


def count_max_weights_per_dsp(weights: IntRange, value_bits: int, multiplier_bits: int) -> int:
    """Return how many `weights` fit a DSP operand of `multiplier_bits` bits."""
    field_bits = count_field_bits(weights)
    spacing = max(field_bits, weights.signed_bits + value_bits - 1)
    return 1 + (multiplier_bits - field_bits) // spacing


@dataclass(frozen=True)
class Packing:
    """The layout of the weights in a DSP's wider operand, and how many DSPs add their products."""

    weights_per_dsp: int
    spacing: int  # bits from one weight to the next
    field_bits: int  # stored bits for each weight
    cascade: int  # DSPs in a cascade
    overlap: bool  # a sum's sign bit is the next sum's lowest bit

    @classmethod
    def for_lanes(
        cls, weights: IntRange, magnitude: int, multiplier_bits: int, count: int, lanes: int
    ) -> "Packing":
        """Return the packing with the fewest cascades.

        Args:
            weights: The range of the weights.
            magnitude: The largest magnitude of the other operand.
            multiplier_bits: The width of the DSP's wider operand.
            count: The weights in each DSP, at most `count_max_weights_per_dsp`.
            lanes: The number of products in a sum.
        """
        field_bits, max_product = count_field_bits(weights), max(1, weights.magnitude * magnitude)
        max_spacing = (_SUM_BITS - 1) // count
        if count == 1:  # no field borrows from another
            field_bits = weights.signed_bits
        else:
            max_spacing = min(max_spacing, (multiplier_bits - field_bits) // (count - 1))
        cascade_count = -(-lanes // min(_MAX_CASCADE, (2**max_spacing - 1) // max_product))
        cascade = -(-lanes // cascade_count)
        sum_bits = 1 + (cascade * max_product).bit_length()
        spacing = max(field_bits, min(sum_bits, max_spacing))
        return cls(count, spacing, field_bits, cascade, spacing < sum_bits)

    def encode_fields(self, weights: np.ndarray) -> np.ndarray:
        """Return `weights`, [..., product], as stored fields, padded to whole DSPs."""
        padding = [*[(0, 0)] * (weights.ndim - 1), (0, -weights.shape[-1] % self.weights_per_dsp)]
        fields = np.pad(weights.astype(np.int32), padding)
        fields = fields.reshape(*weights.shape[:-1], -1, self.weights_per_dsp)
        for index in range(1, self.weights_per_dsp):
            fields[..., index] -= fields[..., index - 1] < 0
        return fields.reshape(*weights.shape[:-1], -1)
