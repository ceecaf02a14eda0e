"""Deconvolution with non-periodic borders.

A real blur is not circular: it includes light from outside the frame. So the latent image is
defined on a larger periodic domain, and the observation is unknown outside the image. Each
deconvolution first solves for the most likely unknown part, and is then a plain DFT deconvolution.
"""

from functools import cached_property
from itertools import cycle, islice

import numpy as np

from skipflow.apps.deblur import deconvolution
from skipflow.apps.deblur.stage_config import DETAIL_SIGMA
from skipflow.apps.deblur.toeplitz import solve_toeplitz

_BORDER_GAP = 8  # pixels that separate opposite borders
# The first deconvolution, and those that have a prior, solve this many border strips, up to this
# frequency along the strip in cycles per pixel.
_FIRST_BORDER_EFFORT, _LATER_BORDER_EFFORT = (4, 0.25), (2, 0.125)
_BORDER_DAMPING = 1e-6  # bounds the condition number of the strips' systems


def pad_periodic(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Pad `image` to `shape` by interpolating linearly from each border to the opposite one."""
    for length in shape:
        fraction = np.linspace(0, 1, length - len(image) + 2, dtype=np.float32)[1:-1, None]
        image = np.vstack([image, (1 - fraction) * image[-1] + fraction * image[0]]).T
    return image


class PaddedDomain:
    """The periodic grid on which an image is deconvolved.

    Args:
        size: The image's height and width.
        kernel: The point-spread function, with a sum of 1.

    Attributes:
        shape: The grid's height and width.
        latent: The slices of the grid whose pixels contribute to the blurred image.
        image: The slices of the grid that the image covers.
    """

    def __init__(self, size: tuple[int, ...], kernel: np.ndarray) -> None:
        height, width = (length + taps - 1 for length, taps in zip(size, kernel.shape, strict=True))
        top, left = ((taps - 1) // 2 for taps in kernel.shape)
        self.shape = deconvolution.get_dft_shape(height + _BORDER_GAP, width + _BORDER_GAP)
        self.latent = np.s_[:height, :width]
        self.image = np.s_[top : top + size[0], left : left + size[1]]
        self._blur = deconvolution.compute_transfer_function(kernel, self.shape)
        self._highpass = deconvolution.compute_highpass_power(self.shape)

    def deconvolve(
        self, image: np.ndarray, weight: float, prior: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the grid that best explains `image`, with high frequencies near `prior`'s."""
        if prior is None:
            residual, effort = self.extend_image(image), _FIRST_BORDER_EFFORT
        else:
            residual, effort = self.compute_residual(image, prior), _LATER_BORDER_EFFORT
        regulariser = np.float32(weight) * self._highpass
        # The objective's weight on each frequency of the residual, at the optimal latent image.
        cost = regulariser / (np.abs(self._blur) ** 2 + regulariser)
        self._solve_border(residual, cost, *effort)
        inverse_filter = deconvolution.compute_inverse_filter(self._blur, regulariser)
        update = self._apply_filter(residual, inverse_filter)
        return update if prior is None else update + prior

    def compute_residual(self, image: np.ndarray, estimate: np.ndarray) -> np.ndarray:
        """Return `image` minus the blurred `estimate`, on the grid. It is 0 outside the image."""
        return self._pad_zeros(image - self.apply_blur(estimate)[self.image])

    def apply_blur(self, estimate: np.ndarray) -> np.ndarray:
        """Convolve the grid `estimate` with the kernel."""
        return self._apply_filter(estimate, self._blur)

    def apply_adjoint(self, image: np.ndarray) -> np.ndarray:
        """Apply the adjoint of blurring and cropping, from the image's size to the grid's."""
        return self._apply_filter(self._pad_zeros(image), self._blur.conj())

    def apply_lowpass(self, estimate: np.ndarray) -> np.ndarray:
        """Convolve the grid `estimate` with a Gaussian of `DETAIL_SIGMA`."""
        return self._apply_filter(estimate, self._lowpass)

    def pad_edge(self, image: np.ndarray) -> np.ndarray:
        """Pad `image` to the size of `latent` by repeating its border."""
        spans = zip(self.image, self.latent, strict=True)
        return np.pad(image, [(span.start, full.stop - span.stop) for span, full in spans], "edge")

    def extend_image(self, image: np.ndarray) -> np.ndarray:
        """Pad `image` to the grid, with `pad_periodic` as the initial guess of the unknown part."""
        return np.roll(pad_periodic(image, self.shape), [span.start for span in self.image], (0, 1))

    @cached_property
    def _lowpass(self) -> np.ndarray:
        return deconvolution.compute_gaussian_response(self.shape, DETAIL_SIGMA)

    def _pad_zeros(self, image: np.ndarray) -> np.ndarray:
        grid = np.zeros(self.shape, np.float32)
        grid[self.image] = image
        return grid

    def _apply_filter(self, grid: np.ndarray, response: np.ndarray) -> np.ndarray:
        spectrum = deconvolution.compute_dft(grid)
        spectrum *= response
        return deconvolution.compute_inverse_dft(spectrum, self.shape)

    def _solve_border(
        self, residual: np.ndarray, cost: np.ndarray, strip_count: int, max_frequency: float
    ) -> None:
        """Minimise the cost of `residual` over its values outside the image, in place.

        Those values are a strip of whole rows and a strip of whole columns, which interact only
        near the corners. The strips are solved exactly, in turn. Each is periodic along its length,
        so each frequency along it, up to `max_frequency`, has its own small Toeplitz system.
        """
        rows = np.arange(1 + int(max_frequency * self.shape[0]))
        # For each axis, the cost at every frequency across its strip and the low ones along it.
        costs = (
            cost[:, : 1 + int(max_frequency * self.shape[1])],
            np.vstack([cost[rows].T, cost[-rows, -2:0:-1].T]),
        )
        columns = [np.fft.ifft(band.astype(np.float64) + _BORDER_DAMPING, axis=0) for band in costs]
        for axis in islice(cycle((0, 1)), strip_count):
            span, grid = self.image[axis], residual.swapaxes(0, axis)
            strip = np.arange(span.stop - len(grid), span.start)
            spectrum = np.fft.rfft(grid, norm="ortho")[:, : costs[axis].shape[1]]
            gradient = np.fft.ifft(np.fft.fft(spectrum, axis=0) * costs[axis], axis=0)[strip]
            update = solve_toeplitz(columns[axis][: len(strip)], gradient)
            grid[strip] -= np.fft.irfft(update, grid.shape[1], norm="ortho")
