"""Measures, resamples and prunes kernels."""

import math

import cv2
import numpy as np

_MEDIAN_STEP_COUNT, _MEDIAN_SMOOTHING = 20, 2  # closer taps are averaged, in pixels
_MIN_TAP = 0.05  # relative to the largest tap
_MIN_COMPONENT = 0.06  # weight of a connected component, relative to the largest component's
# The same, for components that are connected across gaps of a fraction of the array's size.
_MIN_GROUP, _MAX_GAP_RATIO = 0.25, 0.15


def compute_extent(kernel: np.ndarray) -> int:
    """Return the larger dimension of the bounding box of the non-zero taps."""
    return int(np.ptp(np.argwhere(kernel), axis=0).max()) + 1


def compute_peak_energy(kernel: np.ndarray) -> float:
    """Return the largest sum of 3x3 adjacent taps."""
    return float(cv2.boxFilter(np.pad(kernel, 2), -1, (3, 3), normalize=False).max())


def compute_spreads(kernel: np.ndarray) -> list[float]:
    """Return the standard deviations along the kernel's minor and major axes, in pixels."""
    positions = np.indices(kernel.shape).reshape(2, -1)
    covariance = np.cov(positions, aweights=kernel.ravel(), bias=True)
    return [math.sqrt(abs(variance)) for variance in np.linalg.eigvalsh(covariance)]


def resample_kernel(kernel: np.ndarray, size: int, zoom: float = 1) -> np.ndarray:
    """Scale `kernel` by `zoom`, and centre its bounding box in a `size` x `size` float32 array.

    If `zoom` is 1, the shift is an integer, so that no interpolation blurs the kernel.
    """
    taps = np.argwhere(kernel)
    centres = (taps.min(axis=0) + taps.max(axis=0)) // 2
    rows, columns = (
        _compute_bilinear_weights(size, (np.arange(length) - centre) * zoom, max(1, zoom))
        for length, centre in zip(kernel.shape, centres, strict=True)
    )
    result = rows @ kernel @ columns.T
    return (result / result.sum()).astype(np.float32)


def scale_kernel(kernel: np.ndarray, zoom: float) -> np.ndarray:
    """Scale `kernel` by `zoom`, into a square array that contains all of it."""
    return resample_kernel(kernel, int((compute_extent(kernel) + 2) * zoom + 2) | 1, zoom)


def _compute_bilinear_weights(size: int, offsets: np.ndarray, radius: float) -> np.ndarray:
    return np.maximum(0, 1 - abs(np.arange(size)[:, None] - size // 2 - offsets) / radius)


def centre_kernel(kernel: np.ndarray) -> np.ndarray:
    """Return the smallest array of odd dimensions whose central tap is the geometric median.

    Half of the exposure lies on each side of it, so the restored image is the view at mid-exposure.
    """
    taps, weights = np.argwhere(kernel), kernel[kernel != 0].astype(np.float64)
    centre = np.average(taps, axis=0, weights=weights)
    for _ in range(_MEDIAN_STEP_COUNT):  # Weiszfeld's algorithm
        distances = np.sqrt(((taps - centre) ** 2).sum(axis=1) + _MEDIAN_SMOOTHING**2)
        centre = np.average(taps, axis=0, weights=weights / distances)
    offsets = taps - centre.round().astype(int)
    radii = abs(offsets).max(axis=0)
    result = np.zeros(2 * radii + 1)
    result[tuple((offsets + radii).T)] = weights / weights.sum()
    return result


def prune_kernel(kernel: np.ndarray) -> np.ndarray:
    """Zero the small taps, and the minor components: a camera's path is connected."""
    kernel = kernel * (kernel > _MIN_TAP * kernel.max())
    max_gap = int(_MAX_GAP_RATIO * len(kernel)) + 1
    for gap, min_weight in ((1, _MIN_COMPONENT), (max_gap, _MIN_GROUP)):
        support = cv2.dilate((kernel > 0).astype(np.uint8), np.ones((gap, gap), np.uint8))
        labels = cv2.connectedComponents(support)[1]
        weights = np.bincount(labels.ravel(), kernel.ravel())
        kernel = kernel * (weights >= min_weight * weights.max())[labels]
    return kernel
