"""Removes the ripples that inexact kernels leave in flat regions.

A second deconvolution allows only a few strong edges, and ignores the pixels that the kernels do
not explain, such as those at a change of depth. Its result has no texture, but no ripples either.
So the smooth part of the difference from it is ringing, and the rest is detail.
"""

from functools import partial

import cv2
import numpy as np

from skipflow.apps.deblur.colour import from_opponent, to_opponent
from skipflow.apps.deblur.tile_grid import KernelField
from skipflow.apps.deblur.varying_domain import VaryingDomain

_SMOOTHNESS = np.float32(2)  # the weight of a squared gradient in a flat region
_EDGE_GRADIENT = np.float32(0.008)  # the weight falls as the cube of a larger gradient
_OUTLIER_RESIDUAL, _RESIDUAL_WINDOW = np.float32(0.003), (5, 5)  # halves a pixel's weight
# In each round of reweighting, the sigma of the blur before edges are found. Ripples are weak at a
# coarse scale, so they are not taken for edges.
_EDGE_SIGMAS = (1.5, 0.8, 0.1, 0.1)
_ITERATION_COUNT = 4  # of conjugate gradients, in each round
_DETAIL_SIGMA, _DETAIL_CONTRAST = 2.5, 0.1  # of the bilateral filter


def suppress_ringing(restored: np.ndarray, blurred: np.ndarray, field: KernelField) -> np.ndarray:
    """Remove ripples from a restored image.

    Args:
        restored: Floats from 0 to 1, grey or RGB.
        blurred: The pixels that they were restored from.
        field: Their blur, which should be no longer than about 50 pixels.

    Returns:
        float32 values from 0 to 1, in the shape of `restored`.
    """
    domain = VaryingDomain(restored.shape[:2], field)
    channels, observed = (
        to_opponent(image) if image.ndim == 3 else [image]
        for image in (restored.astype(np.float32), blurred.astype(np.float32))
    )

    def deconvolve(latent: np.ndarray, residual: np.ndarray) -> np.ndarray:
        """Improve `latent`, with the current `smoothness` and `weights`."""
        apply_regulariser = partial(_apply_weighted_laplacian, smoothness)
        descent = domain.apply_adjoint(weights * residual) - apply_regulariser(latent)
        return latent + domain.solve_normal_equations(
            descent, apply_regulariser, float(np.median(smoothness)), _ITERATION_COUNT, weights
        )

    brightness, *colours = map(domain.pad_edge, channels)
    for sigma in _EDGE_SIGMAS:
        gradients = _compute_gradients(cv2.GaussianBlur(brightness, (0, 0), sigma)) / _EDGE_GRADIENT
        smoothness = _SMOOTHNESS / (1 + (gradients**2).sum(axis=0)) ** np.float32(1.5)
        residual = observed[0] - domain.blur.apply(brightness)
        weights = 1 / (1 + (cv2.blur(residual, _RESIDUAL_WINDOW) / _OUTLIER_RESIDUAL) ** 2)
        brightness = deconvolve(brightness, residual)
    pairs = zip(colours, observed[1:], strict=True)
    latents = [brightness, *(deconvolve(x, y - domain.blur.apply(x)) for x, y in pairs)]
    results = [
        x - cv2.bilateralFilter(x - latent[domain.image], 0, _DETAIL_CONTRAST, _DETAIL_SIGMA)
        for x, latent in zip(channels, latents, strict=True)
    ]
    return (from_opponent(results) if colours else results[0]).clip(0, 1)


def _compute_gradients(image: np.ndarray) -> np.ndarray:
    """Return the vertical and horizontal forward differences, which are 0 at the last pixel."""
    return np.stack([np.diff(image, axis=axis, append=image.take([-1], axis)) for axis in (0, 1)])


def _apply_weighted_laplacian(weights: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Return the derivative of half the weighted sum of the squared gradients of `image`."""
    dy, dx = weights * _compute_gradients(image)
    return np.roll(dy, 1, 0) - dy + np.roll(dx, 1, 1) - dx
