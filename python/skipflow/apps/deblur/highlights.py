"""Removes highlights that the sensor clipped.

A clipped streak is not the convolution of any image with the kernel, so deconvolving it causes
ringing. Richardson-Lucy iterations, which treat a clipped pixel as a lower bound, estimate the
intensity above white. Subtracting the blur of that excess leaves the blurred image of a scene that
is nowhere above white, which deconvolves without ringing.
"""

from functools import reduce

import cv2
import numpy as np

from skipflow.apps.deblur.clipping import has_clipped_highlights
from skipflow.apps.deblur.kernel_fields import measure_field
from skipflow.apps.deblur.padded_domain import PaddedDomain
from skipflow.apps.deblur.receptive_field import ReceptiveField
from skipflow.apps.deblur.tile_grid import KernelField
from skipflow.apps.deblur.tiles import plan_tiles
from skipflow.apps.deblur.varying_domain import Domain, VaryingDomain
from skipflow.apps.images.image_files import to_uint8

_CLIP_LEVEL = 0.98
_MIN_TILE_SIZE = 256  # without the halo; only tiles with highlights are processed
_EXTRA_HALO = 8  # in pixels, added to the kernel's size
_MIN_CLIPPED_COUNT = 4  # pixels in a tile
_ITERATION_COUNT = 40
_EARLY_STOP_ITERATION, _EARLY_STOP_PEAK = 12, 1.3  # a lower peak needs no further iterations
_OFFSET = np.float32(0.02)  # keeps the ratios finite in black regions
_SMOOTHING = np.float32(0.3)  # blend towards the median in each iteration, below white
_RESIDUAL_DAMPING = 10  # per unit of excess intensity at the pixel


def find_clipped_values(pixels: np.ndarray) -> np.ndarray:
    """Return a mask of the values at white. An image with values above 1 was not clipped."""
    return pixels > (_CLIP_LEVEL if pixels.max() <= 1 else np.inf)


def find_clipped_pixels(pixels: np.ndarray) -> np.ndarray:
    """Return a uint8 mask that is 1 where any channel is clipped."""
    return find_clipped_values(reduce(np.maximum, np.atleast_3d(pixels).T).T).astype(np.uint8)


def remove_highlights(channel: np.ndarray, kernel: np.ndarray | KernelField) -> np.ndarray:
    """Return `channel` as it would be if the scene had been clipped before `kernel` blurred it."""
    clipped = find_clipped_values(channel)
    if not clipped.any():
        return channel
    extent = (
        measure_field(kernel, channel.shape).max_size if callable(kernel) else max(kernel.shape)
    )
    result, halo = channel.copy(), extent + _EXTRA_HALO
    size = max(_MIN_TILE_SIZE, 6 * halo) + 2 * halo
    for read, keep, write in plan_tiles(channel.shape, (size, size), ReceptiveField(halo, 1)):
        if np.count_nonzero(clipped[read]) >= _MIN_CLIPPED_COUNT:
            x, y, width, height = cv2.boundingRect(clipped[read].astype(np.uint8))
            box = np.s_[max(0, y - halo) : y + height + halo, max(0, x - halo) : x + width + halo]
            tile = channel[read].copy()
            corner = read[0].start + box[0].start, read[1].start + box[1].start
            domain = _create_domain(tile[box].shape, kernel, corner)
            taps = kernel(*corner) if callable(kernel) else kernel
            is_overexposed = has_clipped_highlights(to_uint8(tile[box]), taps)
            tile[box] = _subtract_excess(tile[box], clipped[read][box], domain, is_overexposed)
            result[write] = tile[keep]
    return result


def _create_domain(
    shape: tuple[int, ...], kernel: np.ndarray | KernelField, corner: tuple[int, int]
) -> Domain:
    """Return the domain of the box of `shape` whose top left pixel is `corner` of the image."""
    if callable(kernel):
        return VaryingDomain(shape, lambda row, column: kernel(row + corner[0], column + corner[1]))
    return PaddedDomain(shape, kernel.clip(0) / kernel.clip(0).sum())


def _subtract_excess(
    observed: np.ndarray, clipped: np.ndarray, domain: Domain, is_overexposed: bool
) -> np.ndarray:
    def compute_residual(blurred: np.ndarray) -> np.ndarray:
        return np.where(clipped & (blurred > observed), 0, observed - blurred)

    observed = observed.clip(0) + _OFFSET
    latent = lookahead = np.ascontiguousarray(domain.extend_image(observed))
    for step in range(_ITERATION_COUNT):
        if step == _EARLY_STOP_ITERATION and latent.max() < _EARLY_STOP_PEAK:
            if is_overexposed:
                break
            return observed - _OFFSET  # the scene is only white, and the excess is the overshoot
        blurred = domain.apply_blur(lookahead)[domain.image].clip(1e-4)
        ratio = 1 + domain.apply_adjoint(compute_residual(blurred) / blurred)
        updated = (lookahead * ratio).clip(1e-4, 1e3)
        below_white = np.minimum(updated, 1 + _OFFSET)
        updated += _SMOOTHING * (cv2.medianBlur(below_white, 3) - below_white)
        latent, lookahead = updated, updated * (updated / latent) ** np.float32(step / (step + 3))
    blurred = domain.apply_blur(latent)[domain.image]
    excess = domain.apply_blur((latent - 1 - _OFFSET).clip(0))[domain.image].clip(0)
    return blurred - excess + compute_residual(blurred) / (1 + _RESIDUAL_DAMPING * excess) - _OFFSET
