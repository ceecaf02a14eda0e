"""The deblurring algorithm: a deconvolution, then a network and a deconvolution for each stage."""

from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np

from skipflow.apps.deblur.colour import from_opponent, restore_colour, to_opponent
from skipflow.apps.deblur.highlights import remove_highlights
from skipflow.apps.deblur.kernels import validate_kernel
from skipflow.apps.deblur.masks import Mask, resolve_mask, split_mask
from skipflow.apps.deblur.noise import TRAINED_NOISE, compute_noise_scaling
from skipflow.apps.deblur.padded_domain import PaddedDomain
from skipflow.apps.deblur.stage_config import StageConfig
from skipflow.apps.deblur.stage_loop import run_stages
from skipflow.apps.deblur.tile_grid import KernelField
from skipflow.apps.deblur.varying_domain import Domain, VaryingDomain
from skipflow.apps.images.image_files import check_pixels

#: Maps a stage's index and its input channels to its output channels.
Network = Callable[[int, np.ndarray], np.ndarray]


def run_restoration(
    pixels: np.ndarray,
    kernel: np.ndarray | KernelField,
    weights: Sequence[float],
    config: StageConfig,
    network: Network,
    mask: Mask | None = None,
    noise: float | None = None,
) -> np.ndarray:
    """Deblur an image. The network restores the brightness, which then guides the colour.

    Args:
        pixels: Floats from 0 to 1, of shape [height, width] or [height, width, 3].
        kernel: The point-spread function, at any scale, or a function that gives one by position.
        weights: The prior's weight in the first deconvolution, then in each stage's.
        config: The layout of the network's inputs and outputs.
        network: Runs one stage's network.
        mask: The high-precision region of a two-branch model.
        noise: The standard deviation of the noise. With None, the image is assumed to be as in
            training: at `TRAINED_NOISE`, and without clipped highlights.

    Returns:
        float32 values from 0 to 1, in the shape of `pixels`.

    Raises:
        SkipflowError: `pixels`, `kernel` or `mask` is invalid.
    """
    check_pixels(pixels)
    domain: Domain
    if callable(kernel):
        domain = VaryingDomain(pixels.shape[:2], kernel)
    else:
        kernel = validate_kernel(kernel, pixels)
        domain = PaddedDomain(pixels.shape[:2], kernel)
    config.check_mask(mask)
    pixels = pixels.astype(np.float32, copy=False)
    scaling = compute_noise_scaling(TRAINED_NOISE if noise is None else noise)
    if config.branches == 2:
        regions = split_mask(domain.pad_edge(resolve_mask(pixels, mask)), config.margin)

    def run_network(stage: int, inputs: np.ndarray) -> np.ndarray:
        inputs = inputs * scaling.contrast
        if config.branches == 1:
            return network(stage, inputs) / scaling.contrast
        # The two branches form one network: the high-precision branch's channels come first.
        outputs = network(stage, np.concatenate([inputs * region.input_mask for region in regions]))
        return np.where(regions[0].output_mask, *np.split(outputs, 2)) / scaling.contrast

    if noise is not None:
        pixels = cv2.merge([remove_highlights(channel, kernel) for channel in cv2.split(pixels)])
    channels = [*to_opponent(pixels)] if pixels.ndim == 3 else [pixels]
    del pixels  # each channel is freed once it is restored, to limit the memory of a large image
    weights = [scaling.prior_weight * weight for weight in weights]
    brightness = _restore_brightness(domain, channels.pop(0), weights, config, run_network)
    if not channels:
        return brightness[domain.image].clip(0, 1)
    for index in range(len(channels)):
        channels[index] = restore_colour(domain, channels[index], brightness, scaling.colour_weight)
    result = from_opponent([brightness[domain.image], *channels])
    return result.clip(0, 1, out=result)


def _restore_brightness(
    domain: Domain, image: np.ndarray, weights: list[float], config: StageConfig, run: Network
) -> np.ndarray:
    estimates: list[np.ndarray] = []

    def run_stage(stage: int, estimate: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return `image` minus the kernel error's effect, and the next deconvolution's prior."""
        estimates.append(estimate)
        compute_residual = partial(domain.compute_residual, image)
        inputs = config.build_inputs(estimates, domain.apply_lowpass, compute_residual)
        outputs = run(stage, np.stack([channel[domain.latent] for channel in inputs]))
        correction, error = config.split_outputs(outputs)
        prior = estimate.copy() if config.history else estimates.pop()
        prior[domain.latent] += correction
        return image - error[domain.image] if config.unet else image, prior

    return run_stages(domain, image, weights, run_stage)
