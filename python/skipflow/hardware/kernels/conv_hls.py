"""The HLS calls and constants of a convolution's kernels: the Im2Cols and the MAC array."""

import numpy as np

from skipflow.hardware.bits import pack_memory_words
from skipflow.hardware.conv_layer import ConvLayer
from skipflow.hardware.kernels.base import HlsProcess, LayerKernel
from skipflow.hardware.kernels.dsp_array import DspArray
from skipflow.hardware.kernels.line_buffer import LineBuffer
from skipflow.hardware.kernels.literals import format_array, format_template

_MAX_ROM_BITS = 4096  # of one word for all lanes; above it, each lane has its own ROM
ConvKernel = LayerKernel[ConvLayer]


def format_shape(kernel: ConvKernel) -> str:
    """Return the C++ type that describes the stream from the Im2Col to the MAC array."""
    layer, folding = kernel.layer, kernel.folding
    beats = folding.count_input_beats(layer)
    line_buffer = LineBuffer.from_layer(layer, layer.op.pad_value, beats, kernel.ram_style)
    window = line_buffer.format_hls_type()
    if folding.engine != "skip":
        return format_template("DenseShape", window, layer.groups, layer.bank_count)
    lanes, compactor_lanes = folding.lanes, folding.get_compactor_lanes()
    return format_template("Shape", window, layer.groups, lanes, layer.bank_count, compactor_lanes)


def build_dense_im2col_process(kernel: ConvKernel) -> HlsProcess:
    """Return the process of the dense and LUT engines' Im2Col."""
    function = format_template("dense_im2col", format_shape(kernel))
    return HlsProcess(function, sum(kernel.output_widths))


def build_im2col_process(kernel: ConvKernel, name: str) -> HlsProcess:
    """Return the process of the zero-skipping Im2Col, whose constants' names start with `name`."""
    layer, values = kernel.layer, kernel.layer.first_input.value_range
    function = format_template("im2col", format_shape(kernel), f"sf::Skip::k{layer.skip.title()}")
    channels, table_name = kernel.folding.get_input_channels(layer), f"{name}_skip_values"
    element = format_template("Constant", values.bits, values.signed)
    constants = (format_array(element, table_name, np.array(kernel.plan.skip_values)),)
    pragmas = (f"array_partition variable={table_name} type=cyclic factor={channels} dim=2",)
    # A beat has a mask bit for each value and a prefix sum for every eight values.
    mask_bits = 3 * (layer.window.height_axis.kernel_size * channels + 8)
    inner_bits = max(mask_bits, channels * values.bits)
    bits = sum(kernel.output_widths)
    return HlsProcess(function, bits, (table_name,), constants, pragmas, inner_bits=inner_bits)


def build_mac_array_process(
    kernel: ConvKernel, name: str, weights: np.ndarray, initial_sums: np.ndarray, depth: int
) -> HlsProcess:
    """Return the process of the MAC array.

    Args:
        kernel: The MAC array.
        name: The prefix of its constants' names.
        weights: Its weights, [word, set, lane, product].
        initial_sums: Its accumulators' initial values, [row, output channel].
        depth: The depth of its output stream.
    """
    layer, folding, sum_bits = kernel.layer, kernel.folding, kernel.layer.accumulator_range.bits
    multiplier, words, word_bits = _encode_weights(kernel, weights)
    pe, folds = folding.pe // folding.count_sets(layer), folding.count_group_folds(layer)
    function = format_template("mac_array", format_shape(kernel), pe, folds, multiplier, sum_bits)
    rom, table, activation = (f"{name}_{end}" for end in ("weights", "initial_sums", "activation"))
    rom_words = words.reshape(len(words), -1, words.shape[-1])
    constants = (
        format_array(format_template("Constant", word_bits, False), rom, rom_words),
        format_array(format_template("Constant", sum_bits, True), table, initial_sums),
        f"static {format_template('PassThrough', sum_bits)} const {activation} = {{}};",
    )
    # With zero skipping each lane reads its own address, so the ROM needs a port for each.
    rom_type = "rom_np" if folding.engine == "skip" else "rom_1p"
    storage = "bram" if folding.block_rom else "lutram"
    is_too_wide = rom_words[0].size * word_bits > _MAX_ROM_BITS
    lane_pragma = "array_partition" if is_too_wide else "array_reshape"
    pragmas = (
        f"array_reshape variable={rom} type=complete dim=3",
        f"{lane_pragma} variable={rom} type=complete dim=2",
        f"bind_storage variable={rom} type={rom_type} impl={storage}",
        f"array_partition variable={table} type=complete dim=2",
    )
    bits = folding.pe * sum_bits
    return HlsProcess(function, bits, (rom, table, activation), constants, pragmas, depth)


def _encode_weights(kernel: ConvKernel, weights: np.ndarray) -> tuple[str, np.ndarray, int]:
    """Return the multiplier's C++ type, the word that each multiplier reads, and its width."""
    if kernel.folding.engine == "lut":
        coding = kernel.layer.lut_coding
        table = f"{pack_memory_words(coding.build_term_table()[None], 4)[0]:#x}ULL"
        lookup = format_template("LutCoding", coding.code_bits, coding.max_term.bit_length(), table)
        return lookup, coding.encode(weights), coding.code_bits
    packing = DspArray(kernel.layer, kernel.folding).packing
    count, bits = packing.weights_per_dsp, packing.field_bits
    fields = packing.encode_fields(weights).reshape(*weights.shape[:-1], -1, count) % 2**bits
    if kernel.folding.lut_multipliers:
        product_bits = bits + kernel.layer.first_input.value_range.bits
        multiplier = format_template("LutMultiplier", bits, product_bits)
    else:
        layout = count, packing.spacing, bits, packing.cascade, packing.overlap
        multiplier = format_template("Packing", *layout)
    return multiplier, (fields << bits * np.arange(count)).sum(axis=-1), count * bits
