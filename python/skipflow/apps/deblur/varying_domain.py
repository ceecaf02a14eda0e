"""Deconvolution of a blur that varies over the image.

Tiles that are deconvolved separately each assume a constant kernel over their margins too, and the
error rings. Here the tiles only model the blur, and one latent image must explain all of them.
"""

from collections.abc import Callable

import cv2
import numpy as np

from skipflow.apps.deblur.kernel_fields import measure_field
from skipflow.apps.deblur.padded_domain import PaddedDomain
from skipflow.apps.deblur.stage_config import DETAIL_SIGMA
from skipflow.apps.deblur.tile_grid import KernelField
from skipflow.apps.deblur.tiled_blur import LOWPASS_TAPS, TiledBlur, select_stride

_MIN_PRECONDITIONER_STRIDE = 64
# Conjugate-gradient iterations in the first deconvolution, and in those that have a prior.
_FIRST_ITERATION_COUNT, _LATER_ITERATION_COUNT = 6, 2
# Limits the preconditioner's gain at a kernel's zeros, where the kernel's error would ring.
_GAIN_FLOOR = 0.01


class VaryingDomain:
    """The counterpart of `PaddedDomain` for a `KernelField`, with the same methods and attributes.

    Args:
        size: The image's height and width.
        field: The kernel at each position of the image.

    Raises:
        SkipflowError: A kernel is invalid, or is larger than the image.
    """

    def __init__(self, size: tuple[int, ...], field: KernelField) -> None:
        statistics = measure_field(field, size)
        stride = select_stride(statistics)
        self.blur = TiledBlur(size, field, stride)
        top, left = self.blur.margins
        self.shape = self.blur.latent_shape
        self.latent = np.s_[: self.shape[0], : self.shape[1]]
        self.image = np.s_[top : top + size[0], left : left + size[1]]

        def get_latent_kernel(row: float, column: float) -> np.ndarray:
            return field(*np.clip([row - top, column - left], 0, np.subtract(size, 1)))

        stride = max(stride, _MIN_PRECONDITIONER_STRIDE, 2 * int(statistics.length))
        self._preconditioner = TiledBlur(self.shape, get_latent_kernel, stride)

    def deconvolve(
        self, image: np.ndarray, weight: float, prior: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the grid that best explains `image`, with high frequencies near `prior`'s."""

        def apply_regulariser(grid: np.ndarray) -> np.ndarray:
            taps, border = LOWPASS_TAPS, cv2.BORDER_REFLECT  # this border keeps it symmetric
            lowpass = cv2.sepFilter2D(grid, -1, taps, taps, borderType=border)
            return np.float32(weight) * (grid - lowpass)

        estimate = self.pad_edge(image) if prior is None else prior
        descent = self.blur.apply_adjoint(image - self.blur.apply(estimate))
        if prior is None:
            descent -= apply_regulariser(estimate)
        count = _FIRST_ITERATION_COUNT if prior is None else _LATER_ITERATION_COUNT
        return estimate + self.solve_normal_equations(descent, apply_regulariser, weight, count)

    def solve_normal_equations(
        self,
        descent: np.ndarray,
        apply_regulariser: Callable[[np.ndarray], np.ndarray],
        weight: float,
        iteration_count: int,
        data_weights: np.ndarray | float = 1.0,
    ) -> np.ndarray:
        """Solve (A^T W A + R) x = `descent` for the blur A, by preconditioned conjugate gradients.

        Args:
            descent: The right-hand side, on the grid. It is overwritten.
            apply_regulariser: R, which is symmetric and positive semi-definite.
            weight: The typical gain of R at high frequencies.
            iteration_count: The number of iterations, from x = 0.
            data_weights: W, for each pixel of the image.

        Returns:
            x, on the grid.
        """
        solution, direction, previous_norm = np.zeros_like(descent), np.zeros_like(descent), np.inf
        for _ in range(iteration_count):
            scaled = self._preconditioner.apply_normal_inverse(descent, weight, _GAIN_FLOOR)
            if (norm := float(np.vdot(descent, scaled))) < 1e-12:
                break
            direction, previous_norm = scaled + norm / previous_norm * direction, norm
            change = self.blur.apply_adjoint(data_weights * self.blur.apply(direction))
            change += apply_regulariser(direction)
            step = norm / float(np.vdot(direction, change))
            solution += step * direction
            descent -= step * change
        return solution

    def compute_residual(self, image: np.ndarray, estimate: np.ndarray) -> np.ndarray:
        """Return `image` minus the blurred `estimate`, on the grid. It is 0 outside the image."""
        return self.blur.pad_image(image - self.blur.apply(estimate), "constant")

    def apply_blur(self, estimate: np.ndarray) -> np.ndarray:
        """Blur the grid `estimate`. The result is 0 outside the image."""
        return self.blur.pad_image(self.blur.apply(estimate), "constant")

    def apply_adjoint(self, image: np.ndarray) -> np.ndarray:
        """Apply the adjoint of blurring and cropping, from the image's size to the grid's."""
        return self.blur.apply_adjoint(image)

    def apply_lowpass(self, estimate: np.ndarray) -> np.ndarray:
        """Convolve the grid `estimate` with a Gaussian of `DETAIL_SIGMA`."""
        return cv2.GaussianBlur(estimate, (0, 0), DETAIL_SIGMA)

    def pad_edge(self, image: np.ndarray) -> np.ndarray:
        """Pad `image` to the grid by repeating its border."""
        return self.blur.pad_image(image, "edge")

    extend_image = pad_edge  # the grid is not periodic


#: The grid on which the host deconvolves an image.
Domain = PaddedDomain | VaryingDomain
