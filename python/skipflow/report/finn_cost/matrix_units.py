"""FINN's matrix-vector (MVAU) and vector-vector (VVAU) units, with their weight memories."""

import math
from dataclasses import dataclass

import numpy as np

from skipflow.ir.integers import IntRange
from skipflow.report.finn_cost import memories
from skipflow.report.finn_cost.options import Counts, Options, build_options, list_foldings

_DSP_WEIGHT_BITS, _DSP_VALUE_BITS, _DSP_SUM_BITS = 27, 18, 48
_HLS_CONTROL_LUTS = 300
_POPCOUNT_LUTS = 2.4  # for each input of a 64-input XNOR and population count


@dataclass(frozen=True)
class Operands:
    """The narrowest data types that FINN could give a layer."""

    weight_range: IntRange
    is_bipolar: bool  # every weight is -1 or 1, which an HLS unit stores in one bit
    value_bits: int
    sum_bits: int

    @classmethod
    def from_weights(cls, weights: np.ndarray, values: IntRange, sums: IntRange) -> Operands:
        """Return the types for `weights`. An offset in `values` is absorbed by the thresholds."""
        weight_range = IntRange(int(weights.min()), int(weights.max()))
        value_bits = max(1, (values.high - values.low).bit_length())
        return cls(weight_range, bool((np.abs(weights) == 1).all()), value_bits, sums.bits)

    @property
    def hls_weight_bits(self) -> int:
        return 1 if self.is_bipolar else self.weight_range.bits

    @property
    def rtl_bits(self) -> tuple[int, int]:
        """The weight and activation widths of the RTL unit, which needs at least two bits."""
        return self.weight_range.signed_bits, max(2, self.value_bits)

    @property
    def weights_per_dsp(self) -> int:
        """The RTL unit's packing. FINN's own estimate assumes four at every width."""
        weight_bits, value_bits = self.rtl_bits
        sign_guard = self.weight_range.low == -(2 ** (weight_bits - 1))
        return 1 + (_DSP_WEIGHT_BITS - sign_guard - weight_bits) // (weight_bits + value_bits - 1)

    @property
    def fits_rtl_unit(self) -> bool:
        return self.value_bits < _DSP_VALUE_BITS and self.sum_bits <= _DSP_SUM_BITS


def count_rtl_dsps(operands: Operands, pe: Counts, simd: Counts, pumped: bool) -> Counts:
    """Return the DSPs of `MVAU_rtl`. Pumping rounds an odd SIMD up to an even one."""
    return -(-pe // operands.weights_per_dsp) * -(-simd // (1 + pumped))


def estimate_rtl_luts(
    operands: Operands, pe: Counts, simd: Counts, pumped: bool, replay_depth: Counts
) -> np.ndarray:
    """Return the LUTs of `MVAU_rtl`, by a least-squares fit to Yosys' counts.

    `replay_depth` is the number of input beats that the unit stores: 0 if PE covers all outputs.
    """
    (weight_bits, value_bits), dsp_rows = operands.rtl_bits, -(-simd // (1 + pumped))
    product_bits = weight_bits + value_bits
    lane_carries = 8.4 * dsp_rows
    adder_tree = 0.66 * (dsp_rows - 1) * product_bits
    output_queue = max(operands.sum_bits, product_bits) * (1.7 + 1.2 * np.log2(simd))
    weight_multiplexers = 0.8 * pumped * dsp_rows * weight_bits
    input_bits = simd * value_bits
    input_stage = 0.75 * input_bits + 0.56 * memories.count_ram_luts(replay_depth, input_bits)
    return 20 + input_stage + pe * (lane_carries + adder_tree + output_queue + weight_multiplexers)


def estimate_hls_luts(operands: Operands, pe: Counts, simd: Counts, uses_dsps: bool) -> np.ndarray:
    """Return FINN's own estimate for `MVAU_hls` or `VVAU_hls`, without weights and thresholds.

    For one-bit operands that estimate is 6.6 LUTs a product, far more than Yosys needs for the same
    circuit. FINN is given Yosys' count instead.
    """
    product_bits = operands.hls_weight_bits + operands.value_bits
    if product_bits == 2 and not uses_dsps:
        return np.floor(_HLS_CONTROL_LUTS + pe * (_POPCOUNT_LUTS * simd + operands.sum_bits))
    multipliers = 0 if uses_dsps else simd * (2 * math.ceil(product_bits / 6) - 1) * product_bits
    adder_tree = (2 * simd - 1) * product_bits
    return np.floor(_HLS_CONTROL_LUTS + 1.1 * pe * (multipliers + adder_tree + operands.sum_bits))


def list_matrix_options(
    operands: Operands, weight_shape: tuple[int, ...], groups: int, pixel_count: int, pumped: bool
) -> Options:
    """Return every folding, implementation and memory style of a convolution's compute unit.

    A depthwise convolution has a vector unit, whose RTL form needs a Versal part. FINN has no unit
    for other groups, so they are charged as a matrix with no redundant weights.

    Args:
        operands: The layer's data types.
        weight_shape: Outputs, inputs in a group, kernel height and kernel width.
        groups: The convolution's group count.
        pixel_count: Output pixels in a frame.
        pumped: Whether `pumpedCompute` and `pumpedMemory` are available.
    """
    output_count, input_count, *kernel = weight_shape
    is_depthwise = input_count == 1 and groups == output_count > 1
    pe, output_folds = (counts[:, None] for counts in list_foldings(output_count))
    simd, input_folds = list_foldings(input_count, math.prod(kernel))
    depth, tables = output_folds * input_folds, []

    def add_styles(lut: np.ndarray, dsp: Counts, styles: list[memories.Memory]) -> None:
        cycles = depth * pixel_count
        lut_macs = 0 if np.any(dsp) else math.prod(weight_shape) * pixel_count
        for style in styles:
            tables.append(build_options(cycles, lut + style.lut, dsp, style.bram36, lut_macs))

    styles = memories.list_embedded_weight_styles(depth, pe * simd * operands.hls_weight_bits)
    for uses_dsps in (False, True):
        add_styles(estimate_hls_luts(operands, pe, simd, uses_dsps), uses_dsps * pe * simd, styles)
    if operands.fits_rtl_unit and not is_depthwise:
        width = pe * simd * operands.rtl_bits[0]
        styles = memories.list_streamed_weight_styles(depth, width, pumped)
        replay_depth = input_folds * (output_folds > 1)
        # FINN rejects pumping at a SIMD of 1, where it would save nothing and is never chosen.
        for is_pumped in {False, pumped}:
            lut = estimate_rtl_luts(operands, pe, simd, is_pumped, replay_depth)
            add_styles(lut, count_rtl_dsps(operands, pe, simd, is_pumped), styles)
    return np.concatenate(tables)
