"""A blur that varies over the image, as a linear operator: cross-faded convolutions of tiles."""

from typing import Literal, NamedTuple

import cv2
import numpy as np

from skipflow.apps.deblur.deconvolution import get_dft_shape
from skipflow.apps.deblur.kernel_fields import FieldStatistics
from skipflow.apps.deblur.kernels import normalize_kernel
from skipflow.apps.deblur.packed_dft import compute_packed_dft, invert_dft, multiply_spectra
from skipflow.apps.deblur.tile_grid import KernelField, plan_tile_grid

#: Separable. Its response is 1 minus `compute_highpass_power`.
LOWPASS_TAPS = np.array([1, 4, 6, 4, 1], np.float32) / 16
_MAX_KERNEL_STEP = 0.8  # pixels that the end of a kernel moves from one tile to the next
_MIN_STRIDE, _MAX_STRIDE = 16, 256


class _Tile(NamedTuple):
    read: tuple[slice, ...]  # of the latent image
    write: tuple[slice, ...]  # of the blurred image
    valid: tuple[slice, ...]  # of the circular convolution of `read`; it has the size of `write`
    weights: np.ndarray  # of `write`
    spectrum: np.ndarray  # of the kernel, in OpenCV's packed format


def select_stride(statistics: FieldStatistics) -> int:
    """Return a stride whose tiles follow the blur closely, but are not much smaller than it."""
    stride = min(_MAX_STRIDE, _MAX_KERNEL_STEP / max(statistics.slope, 1e-6))
    return int(max(stride, _MIN_STRIDE, statistics.length / 2))


class TiledBlur:
    """Maps a latent image to a blurred image that is smaller by `margins` at each border.

    Args:
        size: The blurred image's height and width.
        field: The kernel at each position of the blurred image.
        stride: The maximum distance between neighbouring tiles, in pixels.
    """

    def __init__(self, size: tuple[int, ...], field: KernelField, stride: int) -> None:
        fade_length = stride // 2
        grid = plan_tile_grid(size, (stride + fade_length,) * 2, (0, 0), fade_length)
        kernels = [normalize_kernel(field(*tile.centre)) for tile in grid]
        self.size = size
        self.margins = tuple(np.max([kernel.shape for kernel in kernels], axis=0) // 2)
        self.latent_shape = tuple(np.add(size, np.multiply(2, self.margins)).tolist())
        self._tiles = [
            self._create_tile(tile.write, kernel, fade_length)
            for tile, kernel in zip(grid, kernels, strict=True)
        ]
        total = np.zeros(size, np.float32)  # not 1 where three tiles overlap
        for tile in self._tiles:
            total[tile.write] += tile.weights
        for tile in self._tiles:
            tile.weights[:] /= total[tile.write]

    def pad_image(self, image: np.ndarray, mode: Literal["constant", "edge"]) -> np.ndarray:
        """Pad `image` to `latent_shape`."""
        return np.pad(image, [(margin, margin) for margin in self.margins], mode)

    def apply(self, latent: np.ndarray) -> np.ndarray:
        """Blur `latent`."""
        image = np.zeros(self.size, np.float32)
        for read, write, valid, weights, spectrum in self._tiles:
            image[write] += weights * _apply_filter(latent[read], spectrum)[valid]
        return image

    def apply_adjoint(self, image: np.ndarray) -> np.ndarray:
        """Apply the adjoint of `apply`."""
        latent = np.zeros(self.latent_shape, np.float32)
        for read, write, valid, weights, spectrum in self._tiles:
            patch = np.zeros_like(spectrum)
            patch[valid] = weights * image[write]
            patch = _apply_filter(patch, spectrum, is_adjoint=True)
            latent[read] += patch[: valid[0].stop, : valid[1].stop]
        return latent

    def apply_normal_inverse(self, image: np.ndarray, weight: float, floor: float) -> np.ndarray:
        """Divide each tile's spectrum by |K|^2 + `weight` * high-pass power + `floor`.

        The operator is symmetric and positive definite, so it can precondition conjugate gradients.
        """
        result, regularisers = np.zeros_like(image), {}
        for _, write, _, weights, spectrum in self._tiles:
            if spectrum.shape not in regularisers:
                regularisers[spectrum.shape] = _compute_regulariser(spectrum.shape, weight, floor)
            ones, regulariser = regularisers[spectrum.shape]
            response = ones / (multiply_spectra(spectrum, spectrum, conjugate=True) + regulariser)
            roots, (height, width) = np.sqrt(weights), weights.shape
            result[write] += roots * _apply_filter(roots * image[write], response)[:height, :width]
        return result

    def _create_tile(self, write: tuple[slice, ...], kernel: np.ndarray, fade_length: int) -> _Tile:
        read, valid, ramps = [], [], []
        axes = zip(write, self.size, self.margins, kernel.shape, strict=True)
        for span, length, margin, tap_count in axes:
            start, count = span.start + margin - (tap_count - 1) // 2, span.stop - span.start
            read.append(slice(start, start + count + tap_count - 1))
            valid.append(slice(tap_count - 1, count + tap_count - 1))
            ramp = np.minimum(1, (np.arange(count, dtype=np.float32) + 0.5) / fade_length)
            ramps.append(ramp ** (span.start > 0) * ramp[::-1] ** (span.stop < length))
        spectrum = compute_packed_dft(kernel, get_dft_shape(*(span.stop for span in valid)))
        return _Tile(tuple(read), write, tuple(valid), np.outer(*ramps), spectrum)


def _apply_filter(patch: np.ndarray, response: np.ndarray, is_adjoint: bool = False) -> np.ndarray:
    spectrum = compute_packed_dft(patch, response.shape)
    return invert_dft(multiply_spectra(spectrum, response, is_adjoint))


def _compute_regulariser(
    shape: tuple[int, ...], weight: float, floor: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the packed spectrum of the identity, and the regulariser, which is nowhere zero."""
    impulse = np.zeros(shape, np.float32)
    impulse[0, 0] = 1
    lowpass = np.zeros(shape, np.float32)
    indices = np.ix_(*(np.arange(-2, 3) % length for length in shape))
    np.add.at(lowpass, indices, np.outer(LOWPASS_TAPS, LOWPASS_TAPS))
    return cv2.dft(impulse), np.float32(weight) * cv2.dft(impulse - lowpass) + np.float32(floor)
