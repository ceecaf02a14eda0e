"""The golden model of the Im2Col and its mask, which selects the values to multiply."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from skipflow.hardware.conv_layer import ConvLayer

Pixel = tuple[int, ...]  # one value for each channel


def _extract_columns(layer: ConvLayer, frame: np.ndarray, beat_channels: int) -> np.ndarray:
    """Return a view: [kernel row, beat, channel in the beat, output row, padded column]."""
    columns = layer.window.extract_columns(frame, layer.op.pad_value)
    return columns.reshape(len(columns), -1, beat_channels, *columns.shape[2:])


def _to_column_beats(layer: ConvLayer, columns: np.ndarray, width: int) -> np.ndarray:
    positions = layer.window.width_axis.get_covered_positions(width)
    covered = columns[..., positions].transpose(3, 4, 1, 0, 2)
    return covered.reshape(*covered.shape[:3], -1)


def extract_column_beats(layer: ConvLayer, frame: np.ndarray, beat_channels: int) -> np.ndarray:
    """Return `frame` as [output row, window column, beat, (kernel row, channel in the beat)]."""
    return _to_column_beats(layer, _extract_columns(layer, frame, beat_channels), frame.shape[2])


def _compute_mask(
    layer: ConvLayer, frame: np.ndarray, skip_values: Pixel, beat_channels: int
) -> np.ndarray:
    """Return which elements of `_extract_columns` are sent on a lane."""
    skipped = np.array(skip_values, frame.dtype).reshape(-1, beat_channels, 1, 1)
    differs = _extract_columns(layer, frame, beat_channels) != skipped
    if layer.skip == "value":
        return differs
    occupied, axis = differs.any(axis=(0, 2)) | (layer.skip == "off"), layer.window.width_axis
    if axis.stride == 1:
        windows = sliding_window_view(occupied, axis.extent, axis=-1)
        occupied[..., axis.extent - 1 :] = windows.any(axis=-1)
    return np.broadcast_to(occupied[:, None], differs.shape)


def compute_nonzero_mask(
    layer: ConvLayer, frame: np.ndarray, skip_values: Pixel, beat_channels: int
) -> np.ndarray:
    """Return which elements of `extract_column_beats` are sent on a lane."""
    mask = _compute_mask(layer, frame, skip_values, beat_channels)
    return _to_column_beats(layer, mask, frame.shape[2])


def count_nonzeros(
    layer: ConvLayer, frame: np.ndarray, skip_values: Pixel, beat_channels: int
) -> np.ndarray:
    """Return the number of values sent on lanes: [output row, window column, beat]."""
    mask = _compute_mask(layer, frame, skip_values, beat_channels)
    positions = layer.window.width_axis.get_covered_positions(frame.shape[2])
    return mask.sum(axis=(0, 2), dtype=np.int32)[..., positions].transpose(1, 2, 0)


def count_parts(counts: np.ndarray, groups: int, lanes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the compactor's cycles for each window column, and its non-empty output beats.

    Args:
        counts: The result of `count_nonzeros`, [..., beat].
        groups: The number of convolution groups.
        lanes: The compactor's lanes.

    Returns:
        The cycles, [...], and the non-empty beats or "parts", [..., group].
    """
    parts = (counts + (lanes - 1)) // lanes
    cycles = np.maximum(parts, 1).sum(axis=-1, dtype=np.int32)
    return cycles, parts.reshape(*parts.shape[:-1], groups, -1).sum(axis=-1, dtype=np.int32)


def count_column_beats(parts: np.ndarray, beat_parts: int) -> np.ndarray:
    """Return the Im2Col's output beats for each window column, from `count_parts`' `parts`."""
    return np.maximum(1, (parts + (beat_parts - 1)) // beat_parts).sum(axis=-1)
