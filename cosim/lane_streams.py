"""The golden stream from an Im2Col to the MAC array, for each engine."""

import numpy as np

from cosim.case import Stream
from skipflow.hardware.bits import pack_memory_words
from skipflow.hardware.skipping import compute_nonzero_mask, extract_column_beats


def build_lane_stream(layer, plan, frames):
    """Return the stream for `frames`, which are (tensor, bank) pairs."""
    is_skip, axis = plan.folding.engine == "skip", layer.window.width_axis
    generate_columns = _generate_compacted_columns if is_skip else _generate_dense_columns
    bits = layer.lane_bits if is_skip else layer.first_input.value_range.bits
    stream = Stream({"tdata": [], "tuser": [], "tlast": []}, dont_care_masks=[])
    for tensor, bank in frames:
        positions = axis.get_covered_positions(tensor.shape[2])
        flags = 2 * (positions % axis.stride == 0) + axis.is_window_end(positions)
        for column, lanes, dont_care in generate_columns(layer, plan, tensor, bank):
            stream.signals["tdata"] += pack_memory_words(lanes, bits)
            stream.dont_care_masks += pack_memory_words(dont_care, bits)
            stream.signals["tuser"] += [bank << 2 | int(flags[column])] * len(lanes)
            stream.signals["tlast"] += [0] * (len(lanes) - 1) + [1]
    return stream


def _generate_dense_columns(layer, plan, tensor, _bank):
    """Yield each group column's window column, its lanes by beat, and their don't-care bits."""
    folding, rows = plan.folding, layer.window.height_axis.kernel_size
    beats = extract_column_beats(layer, tensor, folding.get_input_channels(layer))
    by_set = beats.reshape(*beats.shape[:3], rows, folding.count_sets(layer), -1).swapaxes(3, 4)
    shape = (*beats.shape[:2], -1, folding.count_group_beats(layer), beats.shape[3])
    columns = by_set.reshape(shape).astype(np.int64)
    for index in np.ndindex(columns.shape[:3]):
        yield index[1], columns[index], np.zeros_like(columns[index])


def _generate_compacted_columns(layer, plan, tensor, bank):
    """As `_generate_dense_columns`. The index of an unused lane is arbitrary."""
    folding, skip_values = plan.folding, plan.skip_values[bank]
    channels, delta_bits = folding.get_input_channels(layer), layer.first_input.value_range.bits + 1
    skipped = np.tile(np.reshape(skip_values, (-1, channels)), layer.window.height_axis.kernel_size)
    deltas = extract_column_beats(layer, tensor, channels) - skipped
    shape = (*deltas.shape[:2], layer.groups, -1, deltas.shape[3])
    indices = np.arange(layer.group_column_size).reshape(shape[3:])
    words = indices << delta_bits | deltas.reshape(shape) % 2**delta_bits
    mask = compute_nonzero_mask(layer, tensor, skip_values, channels).reshape(shape)
    for index in np.ndindex(shape[:3]):
        lanes = []  # -1 is an unused lane
        for beat_words, beat_mask in zip(words[index], mask[index], strict=True):
            lanes += beat_words[beat_mask].tolist()
            lanes += [-1] * (-len(lanes) % folding.get_compactor_lanes())
        lanes += [-1] * (-len(lanes) % folding.lanes if lanes else folding.lanes)
        beats = np.reshape(lanes, (-1, folding.lanes))
        yield index[1], beats.clip(0), (beats < 0) * (-1 << delta_bits)
