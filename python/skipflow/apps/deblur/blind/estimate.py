"""Estimates an image's kernel, or decides that the image is sharp or cannot be restored."""

import logging
import math
from typing import NamedTuple

import numpy as np

from skipflow.apps.deblur.blind import kernel_shape, saturation
from skipflow.apps.deblur.blind.evidence import EvidenceModel
from skipflow.apps.deblur.blind.gamma import CAMERA_GAMMA, MAX_RESTORATION_GAMMA
from skipflow.apps.deblur.blind.kernel_error import MIN_MISFIT
from skipflow.apps.deblur.blind.light_trails import find_light_trails
from skipflow.apps.deblur.blind.pyramid import SCALE_RATIO, Pyramid
from skipflow.apps.deblur.blind.search import Candidate, KernelSearch, Method
from skipflow.apps.deblur.blind.sharpness import Sharpness, measure_sharpness
from skipflow.apps.deblur.blind.spectral_refinement import refine_kernel
from skipflow.apps.deblur.colour import compute_brightness
from skipflow.apps.deblur.noise import MIN_ESTIMATION_SIZE
from skipflow.apps.deblur.sample import estimate_noise_floor, resize_image, select_edge_window
from skipflow.apps.deblur.status import Status
from skipflow.apps.images.image_files import check_pixels

logger = logging.getLogger(__name__)

_MAX_SIZE, _MAX_SIZE_RATIO = 400, 0.25  # of a kernel: in pixels, and of the shorter dimension
# Above the first, no kernel is searched for. Above the second, an image without one is sharp.
_CLEARLY_SHARP, _PROBABLY_SHARP = Sharpness(2.1, 0.55), Sharpness(1.75, 0.4)
_VIEWING_SIZE = 1000  # the shorter dimension at which a larger image must be probably sharp
_MAX_NIGHT_BRIGHTNESS = 0.3
_MIN_SCORE, _STRONG_SCORE = 10, 25  # a probably sharp image needs the second
_MAX_PEAK_ENERGY, _MIN_SPREAD = 0.95, 1  # a more compact kernel is not motion blur
_MISFIT_EXTENT, _MISFIT_WINDOW_SIZE = (
    20,
    768,
)  # the misfit is measured where a kernel has this extent
# A line that beats the free fits is accurate. The rest of its misfit is compression or texture.
_MAX_LINE_MISFIT = 0.3
_ROUND_RATIO, _MIN_PHASE_EVIDENCE = 0.55, 2
_REFINEMENT_WINDOW_SIZE, _MAX_REFINED_SIZE = 512, 48


class KernelEstimate(NamedTuple):
    """The result of `estimate_kernel`."""

    kernel: np.ndarray  # with a sum of 1; a single tap unless `status` is "restored"
    status: Status
    gamma: float = 1  # with which the image should be decoded for the restoration
    misfit: float = 0  # from 0 to 1; see `EvidenceModel.compute_misfit`


def estimate_kernel(pixels: np.ndarray) -> KernelEstimate:
    """Estimate the motion blur of an image.

    Args:
        pixels: Floats from 0 to 1, of shape [height, width] or [height, width, 3].

    Returns:
        The kernel, the status of a restoration with it, its gamma and its misfit.

    Raises:
        SkipflowError: `pixels` has another shape, type or range.
    """
    check_pixels(pixels)
    image_size, identity = min(pixels.shape[:2]), np.ones((1, 1))
    if image_size < MIN_ESTIMATION_SIZE:
        return KernelEstimate(identity, "failed")
    pixels = pixels.astype(np.float32, copy=False)
    brightness = compute_brightness(pixels)
    if not estimate_noise_floor(brightness[select_edge_window(brightness, 1)]):
        return KernelEstimate(identity, "failed")  # it has no detail by which to judge it
    light_mask = saturation.find_point_lights(pixels, brightness)
    background = saturation.inpaint_mask(brightness, light_mask)
    overexposure = saturation.find_overexposure(pixels, light_mask)
    sharpness = measure_sharpness(background, overexposure)
    trails = find_light_trails(brightness, CAMERA_GAMMA)
    # At night, the strongest edges may be the sharp borders of light trails.
    has_night_trails = bool(trails.kernels) and background.mean() < _MAX_NIGHT_BRIGHTNESS
    if sharpness.exceeds(_CLEARLY_SHARP) and not has_night_trails:
        return KernelEstimate(identity, "sharp")

    pyramids = [Pyramid(pixels, gamma, light_mask, overexposure) for gamma in (1, CAMERA_GAMMA)]
    search = KernelSearch(pyramids, trails, min(_MAX_SIZE, _MAX_SIZE_RATIO * image_size))
    best = search.find_best_candidate()
    logger.info("%s; the best kernel has a score of %.1f", sharpness, best.score)
    is_sharp = sharpness.exceeds(_PROBABLY_SHARP)
    if best.score > (_STRONG_SCORE if is_sharp else _MIN_SCORE):
        kernel = search.refine_to_full_resolution(best)
        if _is_motion_blur(kernel, best):
            return _finish_estimate(kernel, best)
    if not is_sharp and image_size > _VIEWING_SIZE:
        reduced = resize_image(background, _VIEWING_SIZE / image_size)
        is_sharp = measure_sharpness(reduced, None).exceeds(_PROBABLY_SHARP)
    return KernelEstimate(identity, "sharp" if is_sharp else "failed")


def _is_motion_blur(kernel: np.ndarray, best: Candidate) -> bool:
    """Return False for a kernel that is nearly a point, or is defocus: round, of zero phase."""
    minor_spread, major_spread = kernel_shape.compute_spreads(kernel)
    if major_spread < _MIN_SPREAD or kernel_shape.compute_peak_energy(kernel) > _MAX_PEAK_ENERGY:
        return False
    is_round = minor_spread > _ROUND_RATIO * major_spread
    return not is_round or best.evidence.phase > _MIN_PHASE_EVIDENCE or best.method is Method.TRAIL


def _finish_estimate(kernel: np.ndarray, best: Candidate) -> KernelEstimate:
    """Measure the misfit of `kernel`, refine it if one kernel explains the image, and centre it."""
    extent, pyramid = kernel_shape.compute_extent(kernel), best.pyramid
    level = max(0, round(math.log(extent / _MISFIT_EXTENT, SCALE_RATIO)))
    model = EvidenceModel(pyramid.select_window(level, _MISFIT_WINDOW_SIZE))
    misfit = model.compute_misfit(kernel_shape.scale_kernel(kernel, SCALE_RATIO**-level))
    if misfit <= MIN_MISFIT and extent <= _MAX_REFINED_SIZE:
        window = pyramid.select_window(0, _REFINEMENT_WINDOW_SIZE)
        kernel = refine_kernel(kernel_shape.scale_kernel(kernel, 1), window.pixels)
    if best.method is Method.LINE and best.score > _STRONG_SCORE:
        misfit = min(misfit, _MAX_LINE_MISFIT)
    gamma = min(pyramid.gamma, MAX_RESTORATION_GAMMA)
    return KernelEstimate(kernel_shape.centre_kernel(kernel), "restored", gamma, misfit)
