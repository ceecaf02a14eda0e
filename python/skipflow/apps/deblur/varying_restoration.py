"""Restores an image whose blur varies, at a resolution that suits the length of the blur."""

from collections.abc import Callable

import cv2
import numpy as np

from skipflow.apps.deblur.colour import compute_brightness
from skipflow.apps.deblur.kernel_fields import measure_field, reduce_field, reduce_image
from skipflow.apps.deblur.masks import Mask, resolve_mask
from skipflow.apps.deblur.noise import estimate_noise
from skipflow.apps.deblur.ringing import suppress_ringing
from skipflow.apps.deblur.tile_grid import KernelField
from skipflow.apps.deblur.tiled_blur import TiledBlur, select_stride
from skipflow.apps.images.image_files import check_pixels

# The networks are trained on blurs of up to 26 pixels, and cannot remove the ringing of much longer
# ones. From twice this length, an image is reduced by the nearest integer factor that gives it.
_REDUCED_LENGTH = 32
_MIN_RINGING_LENGTH = 12  # the networks remove the ripples of a shorter blur
_DETAIL_STEP_COUNT = 2
_MIN_NOISE = 0.006  # stands for the error of interpolated and measured kernels


def estimate_field_noise(pixels: np.ndarray) -> float:
    """Return the noise level from the flattest regions. No one kernel describes the spectrum."""
    return estimate_noise(pixels, np.ones((1, 1)))


def restore_varying_blur(
    pixels: np.ndarray,
    field: KernelField,
    mask: Mask | None,
    noise: float,
    run_model: Callable[[np.ndarray, KernelField, Mask | None, float], np.ndarray],
) -> np.ndarray:
    """Deblur an image. A long blur is removed at a lower resolution.

    Back-projection at full resolution then recovers the detail that the blur did not erase, such
    as thin lines along it.

    Args:
        pixels: Floats from 0 to 1, of shape [height, width] or [height, width, 3].
        field: The kernel at each position.
        mask: The high-precision region of a two-branch model.
        noise: The standard deviation of the noise in `pixels`.
        run_model: Restores pixels, given their kernels, mask and noise level.

    Returns:
        float32 values from 0 to 1, in the shape of `pixels`.
    """
    check_pixels(pixels)
    statistics = measure_field(field, pixels.shape[:2])

    def restore_pixels(
        pixels: np.ndarray, field: KernelField, mask: Mask | None, noise: float
    ) -> np.ndarray:
        restored = run_model(pixels, field, mask, max(noise, _MIN_NOISE))
        is_long = statistics.length >= _MIN_RINGING_LENGTH
        return suppress_ringing(restored, pixels, field) if is_long else restored

    if statistics.length < 2 * _REDUCED_LENGTH:
        return restore_pixels(pixels, field, mask, noise)
    factor = round(statistics.length / _REDUCED_LENGTH)
    reduced = reduce_image(pixels, factor)
    # Averaging reduces white noise by `factor`, but a camera's noise is correlated.
    reduced_noise = max(noise / factor, estimate_field_noise(reduced))
    mask = None if mask is None else reduce_image(resolve_mask(pixels, mask), factor) > 0
    reduced = restore_pixels(reduced, reduce_field(field, factor), mask, reduced_noise)
    result = cv2.resize(reduced, None, fx=factor, fy=factor, interpolation=cv2.INTER_LANCZOS4)
    result = result[: pixels.shape[0], : pixels.shape[1]]
    blur = TiledBlur(pixels.shape[:2], field, select_stride(statistics))
    detail = _recover_detail(compute_brightness(pixels), compute_brightness(result), blur, factor)
    return (result + (detail if result.ndim == 2 else detail[..., None])).clip(0, 1)


def _recover_detail(
    blurred: np.ndarray, enlarged: np.ndarray, blur: TiledBlur, factor: int
) -> np.ndarray:
    """Back-project the residual's high frequencies. Lower ones would bring the ringing back."""
    latent, (top, left) = blur.pad_image(enlarged, "edge"), blur.margins
    for _ in range(_DETAIL_STEP_COUNT):
        residual = blurred - blur.apply(latent)
        latent += blur.apply_adjoint(residual - cv2.GaussianBlur(residual, (0, 0), factor))
    return latent[top:, left:][: blur.size[0], : blur.size[1]] - enlarged
