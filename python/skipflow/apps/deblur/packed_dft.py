"""DFTs of float32 images in OpenCV's packed format, which take half of the time of NumPy's."""

import cv2
import numpy as np

_LAPLACIAN = np.array([[0, -1, 0], [-1, 4, -1], [0, -1, 0]])


def compute_packed_dft(patch: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return the packed DFT of `patch` padded with zeros to `shape`."""
    grid = np.zeros(shape, np.float32)
    grid[: len(patch), : patch.shape[1]] = patch
    return cv2.dft(grid, nonzeroRows=len(patch))


def invert_dft(spectrum: np.ndarray) -> np.ndarray:
    """Invert `cv2.dft`."""
    return cv2.idft(spectrum, flags=cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE)


def multiply_spectra(first: np.ndarray, second: np.ndarray, conjugate: bool = False) -> np.ndarray:
    """Multiply `first` by `second`, or by its complex conjugate."""
    return cv2.mulSpectrums(first, second, 0, conjB=conjugate)


def compute_kernel_dft(kernel: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return the DFT of `kernel`, with its central tap at the origin of a grid of `shape`."""
    grid = np.zeros(shape, np.float32)
    grid[np.ix_(*(np.arange(length) - length // 2 for length in kernel.shape))] = kernel
    return cv2.dft(grid)


def convert_to_gains(spectrum: np.ndarray) -> np.ndarray:
    """Convert a real `spectrum` to gains, which scale a packed spectrum element by element."""
    return multiply_spectra(spectrum, np.ones_like(spectrum))


def compute_power_gains(spectrum: np.ndarray) -> np.ndarray:
    """Return the squared magnitude of `spectrum`, as gains."""
    return convert_to_gains(multiply_spectra(spectrum, spectrum, conjugate=True))


def compute_laplacian_gains(shape: tuple[int, ...]) -> np.ndarray:
    """Return the summed power spectra of the vertical and horizontal differences, as gains."""
    return convert_to_gains(compute_kernel_dft(_LAPLACIAN, shape))
