"""A fast test for clipped highlights, which only the host's deconvolution restores without ringing.

A scene that is merely white, such as a sky or a page, does not count: it deconvolves correctly.
"""

import numpy as np

_NEAR_WHITE = 248  # JPEG leaves a clipped value at about this or more
_MAX_SCANNED_VALUES = 400_000  # in a larger image, rows are skipped
_MAX_SAMPLE_COUNT, _TAP_COUNT = 1024, 12
_MIN_HIT_COUNT = 3  # samples
_MIN_SOLID_FRACTION = 0.45  # of the values at 255; noise on a white scene gives about 0.2
_MIN_NATURAL_MEAN = 0.73 * 255  # validation images without highlights have 0.78 or more
_BLOCK_OFFSETS = np.array([[0, 0, 1, 1], [0, 1, 0, 1]])


def has_clipped_highlights(pixels: np.ndarray, taps: np.ndarray) -> bool:
    """Return whether a sample of the near-white values shows a scene that is brighter than white.

    Either they form solid areas of 255, which noise would break up in a white scene. Or some have
    dark surroundings: in a scene that is at most white, a white value needs white under the whole
    kernel, so the blurred image can only fall off gradually around it.

    Args:
        pixels: The blurred image: uint8, of shape [height, width] or [height, width, 3].
        taps: Its kernel, at any scale.
    """
    pixels, row_step = np.atleast_3d(pixels), -(-pixels.size // _MAX_SCANNED_VALUES)
    scanned = pixels[::row_step]
    if scanned.max() < _NEAR_WHITE:
        return False
    indices = np.flatnonzero(scanned >= _NEAR_WHITE)
    sample = indices[:: -(-len(indices) // _MAX_SAMPLE_COUNT)]
    rows, columns, channels = np.array(np.unravel_index(sample, scanned.shape), np.int32)
    offsets = np.hstack([_BLOCK_OFFSETS, _sample_tap_offsets(taps)]).astype(np.int32)[..., None]
    height, width, channel_count = pixels.shape
    y = np.minimum(np.maximum(rows * row_step + offsets[0], 0), height - 1)
    x = np.minimum(np.maximum(columns + offsets[1], 0), width - 1)
    neighbours = pixels.take((y * width + x) * channel_count + channels)
    blocks, surroundings = np.split(neighbours, [_BLOCK_OFFSETS.shape[1]])
    is_white = blocks == 255
    min_solid_count = _MIN_SOLID_FRACTION * np.count_nonzero(is_white[0]) + 2 * _MIN_HIT_COUNT
    if np.count_nonzero(is_white.all(axis=0)) >= min_solid_count:
        return True
    sums = surroundings.sum(axis=0, dtype=np.uint16)
    return bool(np.count_nonzero(sums < _MIN_NATURAL_MEAN * _TAP_COUNT) >= _MIN_HIT_COUNT)


def _sample_tap_offsets(taps: np.ndarray) -> np.ndarray:
    """Return the rows and columns of equally weighted points of the kernel, from their centroid."""
    sums = np.cumsum(np.maximum(taps, 0))
    indices = np.searchsorted(sums, (np.arange(_TAP_COUNT) + 0.5) * (sums[-1] / _TAP_COUNT))
    positions = np.array(np.divmod(indices, taps.shape[1]))
    return positions - positions.sum(axis=1, keepdims=True) // _TAP_COUNT
