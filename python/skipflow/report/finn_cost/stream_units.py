"""FINN's units other than the matrix units. Constants are Yosys' counts, rounded down."""

import math

import numpy as np

from skipflow.hardware.layer import Tensor
from skipflow.ir.window import Window
from skipflow.report.finn_cost import memories
from skipflow.report.finn_cost.options import Counts, Options, build_options, list_foldings

_PADDER_LUTS, _WINDOW_LUTS, _PARALLEL_WINDOW_LUTS, _STREAM_CONTROL_LUTS = 60, 200, 100, 20
_REQUANT_SCALE_BITS = 25


def count_value_bits(tensor: Tensor) -> int:
    """Return the width of the narrowest FINN data type for `tensor`, after any offset."""
    return max(1, (tensor.value_range.high - tensor.value_range.low).bit_length())


def count_pixels(tensor: Tensor) -> int:
    return math.prod(tensor.shape[1:])


def compute_padded_size(tensor: Tensor, window: Window) -> list[int]:
    pairs = zip(tensor.shape[1:], window.axes, strict=True)
    return [size + axis.pad_begin + axis.pad_end for size, axis in pairs]


def list_elementwise_options(channel_count: int, pixel_count: int, bits: int) -> Options:
    """Return a unit with one LUT a bit: an adder, a comparator, a shallow FIFO or a converter."""
    pe, folds = list_foldings(channel_count)
    return build_options(pixel_count * folds, _STREAM_CONTROL_LUTS + pe * bits)


def list_padder_options(tensor: Tensor, window: Window) -> Options:
    """Return `FMPadding_rtl`."""
    simd, folds = list_foldings(tensor.shape[0])
    cycles = math.prod(compute_padded_size(tensor, window)) * folds
    return build_options(cycles, _PADDER_LUTS + simd * count_value_bits(tensor))


def count_window_buffer_words(window: Window, padded_width: int, folds: Counts) -> Counts:
    """Return the buffer depth of the window generator that outputs one tap a cycle."""
    rows, columns = window.axes
    tap_count = rows.kernel_size * columns.kernel_size
    skipped = (columns.stride - 1, (rows.stride - 1) * padded_width)
    stall_pixels = sum(max(0, count - tap_count) for count in skipped)
    return ((rows.extent - 1) * padded_width + columns.extent + stall_pixels) * folds


def list_window_options(tensor: Tensor, window: Window, is_channelwise: bool) -> Options:
    """Return `ConvolutionInputGenerator_rtl`, with and without `parallel_window`.

    The cycles omit the time to fill the buffer at the start of each frame.
    """
    (simd, folds), (rows, columns) = list_foldings(tensor.shape[0]), window.axes
    (height, width), bits = compute_padded_size(tensor, window), simd * count_value_bits(tensor)
    tap_count = rows.kernel_size * columns.kernel_size
    output_taps = math.prod(window.compute_output_size(*tensor.shape[1:])) * tap_count
    tables = [
        build_options(max(height * width, output_taps) * folds, _WINDOW_LUTS + lut, 0, bram36)
        for lut, bram36 in memories.list_ram_styles(
            count_window_buffer_words(window, width, folds), bits
        )
    ]
    row_depth, row_count = (width * rows.dilation - columns.extent) * folds, rows.kernel_size - 1
    is_legal = (folds == 1) | (is_channelwise or tap_count == 1)
    for lut, bram36 in memories.list_ram_styles(row_depth, bits):
        lut, bram36 = _PARALLEL_WINDOW_LUTS + row_count * lut, row_count * bram36
        tables.append(build_options(height * width * folds, lut, 0, bram36)[is_legal])
    return np.concatenate(tables)


def list_buffer_options(tensor: Tensor, stored_pixels: int, output_pixels: int) -> Options:
    """Return a FIFO or row buffer that holds `stored_pixels` of `tensor`."""
    simd, folds = list_foldings(tensor.shape[0])
    styles = memories.list_ram_styles(stored_pixels * folds, simd * count_value_bits(tensor))
    cycles = output_pixels * folds
    return np.concatenate(
        [build_options(cycles, _STREAM_CONTROL_LUTS + lut, 0, bram36) for lut, bram36 in styles]
    )


def list_activation_options(output: Tensor, sum_bits: int, is_per_channel: bool) -> Options:
    """Return `Thresholding_rtl` with each choice of stages in block RAM, and `Requant_rtl`.

    `Requant_rtl` may differ from the integer network by 1 LSB, but FINN is allowed to use it.
    """
    (pe, folds), stage_count = list_foldings(output.shape[0]), count_value_bits(output)
    cycles, row_count = count_pixels(output) * folds, folds if is_per_channel else 1
    depths = np.outer(2 ** np.arange(stage_count), np.broadcast_to(row_count, pe.shape))
    rom_luts = memories.count_rom_luts(depths, sum_bits)
    blocks = memories.count_bram36(depths, sum_bits)
    # A comparator takes one LUT for two bits, and the output FIFO one LUT a bit.
    datapath = stage_count * (sum_bits / 2 + 1)
    tables = [
        build_options(
            cycles,
            _STREAM_CONTROL_LUTS + pe * (datapath + rom_luts[:lut_stage_count].sum(axis=0)),
            bram36=pe * blocks[lut_stage_count:].sum(axis=0),
        )
        for lut_stage_count in range(stage_count + 1)
    ]
    # One DSP multiplies and adds. LUTs hold the scales and biases, shift, clip and queue.
    parameters = memories.count_rom_luts(row_count, 2 * _REQUANT_SCALE_BITS + sum_bits)
    lut = _STREAM_CONTROL_LUTS + pe * (parameters + 3 * stage_count)
    return np.concatenate([*tables, build_options(cycles, lut, pe)])
