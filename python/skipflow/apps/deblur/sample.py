"""Resampling, and selection of the image regions from which blur and noise are estimated."""

import cv2
import numpy as np

_MIN_WINDOW_SIZE, _MIN_WINDOW_KERNELS = 512, 6  # in pixels, and in multiples of the kernel size
_CELL_SIZE = 16  # a window starts at a multiple of this, which preserves JPEG's block grid
_NOISE_QUANTILE = 0.1
_SECOND_DIFFERENCE = np.array([1, -2, 1]) / 6**0.5


def resize_image(image: np.ndarray, factor: float) -> np.ndarray:
    """Scale `image` by `factor`: down by averaging, and up bilinearly."""
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
    return cv2.resize(image, None, fx=factor, fy=factor, interpolation=method)


def select_edge_window(
    image: np.ndarray, kernel_size: int, min_size: int = _MIN_WINDOW_SIZE
) -> tuple[slice, slice]:
    """Return the square window, large enough for `kernel_size`, with the strongest edges."""
    size = max(min_size, _MIN_WINDOW_KERNELS * kernel_size)
    if max(image.shape) <= size:
        return np.s_[:size, :size]
    reduced = resize_image(image, 4 / _CELL_SIZE)
    magnitude = cv2.magnitude(cv2.Sobel(reduced, -1, 0, 1), cv2.Sobel(reduced, -1, 1, 0))
    integral = cv2.integral(magnitude)[::4, ::4]
    rows, columns = (min(size // _CELL_SIZE, length - 1) for length in integral.shape)
    bands = integral[rows:] - integral[:-rows]
    x, y = cv2.minMaxLoc(bands[:, columns:] - bands[:, :-columns])[3]
    return np.s_[y * _CELL_SIZE : y * _CELL_SIZE + size, x * _CELL_SIZE : x * _CELL_SIZE + size]


def estimate_noise_floor(image: np.ndarray) -> float:
    """Return the level of white noise that equals the finest detail in the flattest regions."""
    detail = cv2.sepFilter2D(image, -1, _SECOND_DIFFERENCE, _SECOND_DIFFERENCE)
    power = resize_image(detail**2, 1 / _CELL_SIZE)
    power = power[power > 1e-9]  # a letterbox bar or a clipped region has no noise
    return float(np.quantile(power, _NOISE_QUANTILE)) ** 0.5 if power.size else 0
