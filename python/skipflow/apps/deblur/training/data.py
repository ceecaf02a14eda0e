"""Training images, and seeded batches of sharp crops with their blurred, noisy versions."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator

from skipflow.apps.deblur import shake
from skipflow.apps.deblur.deconvolution import compute_transfer_function
from skipflow.apps.deblur.masks import edge_neighbourhood, split_mask
from skipflow.apps.deblur.training.recipe import Recipe
from skipflow.apps.images.directories import list_split_images
from skipflow.apps.images.image_files import read_image, to_grey
from skipflow.util.errors import SkipflowError

_LENS_SIGMA_RANGE = (0.4, 1.0)  # pixels, of the Gaussian that simulates lens blur
_NEIGHBOURHOOD_SIZES = (3, 5, 7, 9, 11)  # one model is trained for all of them


class Batch(NamedTuple):
    """The tensors of one training step. Each ends with the axes [crop, 1, height, width]."""

    sharp: torch.Tensor
    blurred: torch.Tensor
    blur: torch.Tensor  # half spectra of the kernel estimates that the network receives
    edges: torch.Tensor  # edge neighbourhoods of the sharp crops
    splits: torch.Tensor  # [branch, input or output mask, crop, 1, height, width]

    def to(self, device: torch.device, shard: slice = slice(None)) -> Batch:
        """Return the crops that `shard` selects, on `device`."""
        return Batch(*(tensor[..., shard, :, :, :].to(device) for tensor in self))


def read_training_images(data: Path, crop_size: int = Recipe.crop_size) -> list[np.ndarray]:
    """Read the training images.

    Args:
        data: A directory of images, or BSDS500, of which only the training split is read.
        crop_size: The minimum height and width of an image.

    Returns:
        8-bit grey images.

    Raises:
        SkipflowError: There are no images, or one is unreadable or smaller than a crop.
    """
    images = []
    for path in list_split_images(data, "train"):
        images.append(to_grey(read_image(path).pixels))
        if min(images[-1].shape) < crop_size:
            raise SkipflowError(f"{path} is smaller than a {crop_size}x{crop_size} crop; remove it")
    return images


def sample_batch(images: list[np.ndarray], recipe: Recipe, size: int, rng: Generator) -> Batch:
    """Sample random crops, and degrade them with camera shake and noise.

    The blur is circular. Only inference has to solve for real image borders.

    Args:
        images: 8-bit grey images.
        recipe: The options for crop size, noise, lens blur, kernel estimates and masks.
        size: The number of crops.
        rng: The only source of randomness.

    Returns:
        The batch, on the CPU.
    """
    crops, shakes, extent = [], [], recipe.crop_size
    for _ in range(size):
        image = images[rng.integers(len(images))]
        top, left = (rng.integers(length - extent + 1) for length in image.shape)
        crop = np.rot90(image[top : top + extent, left : left + extent], int(rng.integers(4)))
        crops.append(crop[:, :: rng.choice((-1, 1))] / 255)
        if recipe.soft_share and rng.random() < recipe.soft_share:
            crops[-1] = cv2.GaussianBlur(crops[-1], (5, 5), rng.uniform(*_LENS_SIGMA_RANGE))
        shakes.append(shake.sample_shake(rng))
    sharp = np.stack(crops)[:, None]
    blur = _compute_spectra([motion.render_kernel() for motion in shakes], extent)
    noise = rng.normal(size=sharp.shape)
    noise *= rng.uniform(recipe.min_noise, recipe.max_noise, (size, 1, 1, 1))
    blurred = np.fft.irfft2(np.fft.rfft2(sharp) * blur) + noise
    if recipe.kernel_error or recipe.blind_share:
        estimates = [_estimate_kernel(motion, recipe, rng) for motion in shakes]
        blur = _compute_spectra(estimates, extent)
    edges = np.stack([edge_neighbourhood(crop, 3) for crop in crops])[:, None]
    masks = (edge_neighbourhood(crop[0], rng.choice(_NEIGHBOURHOOD_SIZES)) for crop in blurred)
    splits = np.stack([split_mask(mask, recipe.margin) for mask in masks], axis=2)[:, :, :, None]
    arrays = sharp.astype(np.float32), blurred.astype(np.float32), blur, edges, splits
    return Batch(*map(torch.from_numpy, arrays))


def _estimate_kernel(motion: shake.CameraShake, recipe: Recipe, rng: Generator) -> np.ndarray:
    if recipe.blind_share and rng.random() < recipe.blind_share:
        return shake.simulate_blind_kernel(motion, rng)
    return shake.simulate_sensor_kernel(motion, rng.uniform(0, recipe.kernel_error), rng)


def _compute_spectra(kernels: list[np.ndarray], crop_size: int) -> np.ndarray:
    spectra = [compute_transfer_function(kernel, (crop_size, crop_size)) for kernel in kernels]
    return np.stack(spectra)[:, None]
