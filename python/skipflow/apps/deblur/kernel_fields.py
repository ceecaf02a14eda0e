"""Blur that varies over the image: rendering, measuring and scaling of a `KernelField`."""

from typing import NamedTuple

import cv2
import numpy as np

from skipflow.apps.deblur.kernels import normalize_kernel, validate_kernel
from skipflow.apps.deblur.tile_grid import KernelField

_SAMPLE_COUNT = 7  # kernels per axis, from corner to corner of the image
_SLOPE_QUANTILE = 0.8


class FieldStatistics(NamedTuple):
    """The result of `measure_field`."""

    length: float  # the median, in pixels, of straight blurs with the same variance
    max_size: int  # of a kernel's height and width
    slope: float  # pixels that the end of a kernel moves, per pixel of the image


def render_paths(paths: np.ndarray) -> np.ndarray:
    """Return the kernels of paths [..., points, 2]: row and column offsets at equal intervals."""
    rows, columns = (_compute_bilinear_weights(paths[..., axis]) for axis in (0, 1))
    return rows @ columns.swapaxes(-1, -2) / paths.shape[-2]


def measure_field(field: KernelField, size: tuple[int, ...]) -> FieldStatistics:
    """Validate and measure a sample of the kernels of `field`, for an image of `size`."""
    rows, columns = (np.linspace(0, length - 1, _SAMPLE_COUNT) for length in size)
    pixels = np.broadcast_to(0, size)
    kernels = [validate_kernel(field(row, column), pixels) for row in rows for column in columns]
    extents = np.reshape([_compute_extent(kernel) for kernel in kernels], (len(rows), -1, 2, 2))
    slopes = [
        np.linalg.norm(np.diff(extents, axis=axis), axis=(2, 3)) / max(1, positions[1])
        for axis, positions in enumerate((rows, columns))
    ]
    return FieldStatistics(
        2 * float(np.median(np.linalg.norm(extents, axis=(2, 3)))),
        max(max(kernel.shape) for kernel in kernels),
        max(float(np.quantile(values, _SLOPE_QUANTILE)) for values in slopes),
    )


def reduce_field(field: KernelField, factor: int) -> KernelField:
    """Return the blur of an image whose blocks of `factor` x `factor` pixels are averaged."""

    def reduce_kernel(row: float, column: float) -> np.ndarray:
        kernel = normalize_kernel(field((row + 0.5) * factor - 0.5, (column + 0.5) * factor - 0.5))
        offsets = ((np.arange(length) - length // 2) / factor for length in kernel.shape)
        rows, columns = map(_compute_bilinear_weights, offsets)
        return rows @ kernel @ columns.T

    return reduce_kernel if factor > 1 else field


def reduce_image(pixels: np.ndarray, factor: int) -> np.ndarray:
    """Average blocks of `factor` x `factor` pixels. Partial blocks repeat the image's border."""
    height, width = pixels.shape[:2]
    padding = 0, -height % factor, 0, -width % factor
    padded = cv2.copyMakeBorder(pixels.astype(np.float32), *padding, cv2.BORDER_REPLICATE)
    return cv2.resize(padded, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def _compute_bilinear_weights(offsets: np.ndarray) -> np.ndarray:
    """Map `offsets` [..., points] to their weights [..., taps, points], with an odd tap count."""
    radius = int(np.ceil(np.abs(offsets).max() - 1e-9))
    taps = np.arange(-radius, radius + 1, dtype=offsets.dtype)
    return np.maximum(0, 1 - np.abs(taps[:, None] - offsets[..., None, :]))


def _compute_extent(kernel: np.ndarray) -> np.ndarray:
    """Return the matrix square root of 3 times the second moments: a straight blur's radius."""
    offsets = np.argwhere(kernel > 0) - np.array(kernel.shape) // 2
    values, vectors = np.linalg.eigh(3 * (offsets.T * kernel[kernel > 0]) @ offsets)
    return vectors * np.sqrt(values.clip(0)) @ vectors.T
