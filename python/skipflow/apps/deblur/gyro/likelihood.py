"""Measures how well paths of blur explain the power spectra of windows of an image."""

import cv2
import numpy as np

from skipflow.apps.deblur.kernel_fields import reduce_image, render_paths
from skipflow.apps.deblur.packed_dft import compute_packed_dft, invert_dft, multiply_spectra
from skipflow.apps.deblur.spectrum import PowerSpectrum, SpectrumFit

_REDUCED_LENGTH = 20  # the image is reduced until its blur has about this length, in pixels
_WINDOW_LENGTHS = 4.5  # a window's size, in lengths of the blur
_WINDOW_SIZES = (64, 96, 128)
_MAX_WINDOW_COUNT = 8  # per axis
_MAX_FREQUENCY = 0.4  # in cycles per pixel; compression and sharpening distort what is above it
_EFFECTIVE_WINDOW_FRACTION = 0.85  # of a tapered window's size
_LENGTH_BIAS = 1.025  # uncorrected, the likelihood peaks at this multiple of a simulated length
_REFIT_STEP_COUNT = 2


class Window(PowerSpectrum):
    """The spectrum of a square that is only a few times larger than its blur.

    The blur varies within such a square, and its borders fill the zeros of the blur's spectrum.
    The expected spectrum includes both effects, so a `kernel` is a path for each quadrant.

    Args:
        image: The reduced image.
        corner: The square's top row and left column in `image`.
        size: Its height and width, which is even.
        factor: The factor by which `image` was reduced.

    Attributes:
        positions: The centroid of each quadrant's edges, in the full image.
        energy: The sum of the squared gradients.
    """

    def __init__(self, image: np.ndarray, corner: tuple[int, ...], size: int, factor: int) -> None:
        square = image[corner[0] :, corner[1] :][:size, :size]
        super().__init__(square, _MAX_FREQUENCY)

        def sum_quadrants(values: np.ndarray) -> np.ndarray:
            return values.reshape(2, size // 2, 2, size // 2).sum(axis=(1, 3)).ravel()

        energy = np.hypot(*np.gradient(square)) ** 2 + 1e-12
        moments = np.transpose(
            [sum_quadrants(energy * index) for index in np.indices(energy.shape)]
        )
        self.positions = (moments / sum_quadrants(energy)[:, None] + corner + 0.5) * factor - 0.5
        self.energy, self._factor = float(energy.sum()), factor
        self._weights = sum_quadrants(energy) / self.energy
        lags = (abs(np.fft.fftfreq(length, 1 / length)) for length in self.shape)
        overlaps = (1 - lag / (_EFFECTIVE_WINDOW_FRACTION * size) for lag in lags)
        self._window_correlation = np.outer(*overlaps).astype(np.float32)
        self._start: SpectrumFit | None = None

    def compute_response(self, kernel: np.ndarray) -> np.ndarray:
        """Return the root of the expected power gain in `band`, for the paths `kernel`."""
        size = self.shape[0]
        paths = (kernel * _LENGTH_BIAS / self._factor).clip(1 - size / 2, size / 2 - 1)
        power = np.zeros(self.shape, np.float32)  # in OpenCV's packed format
        for weight, taps in zip(
            self._weights.tolist(), render_paths(paths.astype(np.float32)), strict=True
        ):
            spectrum = compute_packed_dft(taps, self.shape)
            power += weight * multiply_spectra(spectrum, spectrum, conjugate=True)
        correlation = invert_dft(power)
        spectrum = cv2.dft(correlation * self._window_correlation, flags=cv2.DFT_COMPLEX_OUTPUT)
        return np.sqrt(np.maximum(0, spectrum[:, : size // 2 + 1, 0][self.band]))

    def compute_cost(self, paths: np.ndarray, restart: bool = False) -> float:
        """Return the negative log likelihood of `paths`, which are in pixels of the full image.

        The scene's spectrum is fitted from that of the first call, or of the last with `restart`.
        """
        if restart or self._start is None:
            fit = self._start = self.fit(paths)
        else:
            fit = self.fit(paths, self._start, _REFIT_STEP_COUNT)
        return fit.cost * len(self.power)


WindowGrid = list[list[Window]]


def create_windows(brightness: np.ndarray, blur_length: float) -> WindowGrid:
    """Return rows of windows, centred on a grid of equal cells as far as the borders allow."""
    max_factor = min(brightness.shape) // _WINDOW_SIZES[0]
    factor = max(1, min(round(blur_length / _REDUCED_LENGTH), max_factor))
    image = reduce_image(brightness, factor)
    size = min(_WINDOW_SIZES, key=lambda size: abs(size - _WINDOW_LENGTHS * blur_length / factor))
    size = min(size, min(image.shape) // 2 * 2)

    def list_starts(length: int) -> list[int]:
        count = min(_MAX_WINDOW_COUNT, round(2 * length / size))
        centres = (np.arange(count) + 0.5) * length / count
        return np.clip(centres - size / 2, 0, length - size).astype(int).tolist()

    rows, columns = map(list_starts, image.shape)
    return [[Window(image, (row, column), size, factor) for column in columns] for row in rows]
