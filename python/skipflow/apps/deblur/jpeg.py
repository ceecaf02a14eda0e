"""Estimates the error of JPEG compression from the decoded pixels alone."""

from itertools import product

import numpy as np

_BLOCK = 8  # the height and width of a DCT block
# Quantization steps, in grey levels. Rounding to 8 bits hides finer ones.
_STEPS = np.arange(3, 128)
_MIN_BLOCK_COUNT = 24  # of blocks with a non-zero coefficient
_MIN_COHERENCE = 0.6  # mean cosine of the coefficients' phase; 1 if all are multiples of the step


def estimate_jpeg_error(luma: np.ndarray, image_shape: tuple[int, ...]) -> float:
    """Return the standard deviation of the lowest DCT frequencies' quantization error, or 0.

    `luma` is a uint8 window, at a multiple of 8 pixels, of an image of `image_shape`. The EXIF
    orientation may have moved the origin of the block grid to any corner of the image.
    """
    origins = product(*({0, length % _BLOCK} for length in image_shape[:2]))
    return max(_find_quantization_step(luma[top:, left:]) for top, left in origins) / 255 / 12**0.5


def _find_quantization_step(luma: np.ndarray) -> float:
    rows, columns = (length // _BLOCK for length in luma.shape)
    blocks = luma[: rows * _BLOCK, : columns * _BLOCK].reshape(rows, _BLOCK, columns, _BLOCK)
    basis = np.cos(np.pi * (np.arange(_BLOCK) + 0.5) / _BLOCK) / 32**0.5
    steps = []
    # The block's sums along one axis give the lowest frequency of the other.
    for sums in (blocks.sum(3, np.uint16).swapaxes(1, 2), blocks.sum(1, np.uint16)):
        magnitudes, counts = np.unique(abs(sums @ basis).round(1), return_counts=True)
        phases = (magnitudes / _STEPS[:, None]).astype(np.float32)
        is_nonzero = phases > 0.5
        cosine_sums = (np.cos(np.float32(2 * np.pi) * phases) * is_nonzero) @ counts
        counts = is_nonzero @ counts
        coherence = cosine_sums / np.maximum(counts, 1)
        steps += _STEPS[(coherence > _MIN_COHERENCE) & (counts >= _MIN_BLOCK_COUNT)][-1:].tolist()
    return min(steps, default=0)
