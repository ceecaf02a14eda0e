"""Test images and kernels that no shipped model was trained on."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import skimage.data

import skipflow
from skipflow.apps.deblur.evaluation.scores import compute_psnr
from skipflow.apps.deblur.shake import sample_shake_kernel, simulate_exposure
from skipflow.apps.images.image_files import to_grey

NOISE = 0.01
_MAX_OFFSET, _MARGIN = 9, 11  # pixels; the unscored border is their sum


class BlurredSample(NamedTuple):
    sharp: np.ndarray
    blurred: np.ndarray
    kernel: np.ndarray


def load_levin_kernels(data: Path) -> list[np.ndarray]:
    return [skipflow.read_kernel(data / f"levin09/kernels/kernel{n}.npy") for n in range(1, 9)]


def generate_samples(
    data: Path, split: str, count: int, colour: bool = False
) -> Iterator[BlurredSample]:
    """Evenly spaced BSDS500 images, in landscape, each blurred by the next Levin kernel."""
    paths = sorted((data / "bsds500/images" / split).glob("*.jpg"))
    kernels = load_levin_kernels(data)
    for index in range(min(count, len(paths))):
        scene = skipflow.read_image(paths[index * len(paths) // min(count, len(paths))]).pixels
        scene = scene if colour else to_grey(scene) / np.float32(255)
        scene = np.ascontiguousarray(np.rot90(scene, int(scene.shape[0] > scene.shape[1])))
        kernel = kernels[index % len(kernels)]
        yield BlurredSample(
            *simulate_exposure(scene, kernel, NOISE, np.random.default_rng(index)), kernel
        )


def load_levin_samples(data: Path, estimated: bool = False) -> Iterator[BlurredSample]:
    """Yield Levin's 16 real blurred images, with measured kernels or with blind estimates."""
    for scene in (1, 2):
        sharp = skipflow.read_image(data / f"levin09/sharp/im{scene}.png").pixels
        for index, kernel in enumerate(load_levin_kernels(data), 1):
            name = f"im{scene}_kernel{index}"
            if estimated:
                kernel = skipflow.read_kernel(data / f"levin09/estimated_kernels/{name}.png")
            blurred = skipflow.read_image(data / f"levin09/blurred/{name}_img.png").pixels
            yield BlurredSample(sharp, blurred, kernel)


def compute_aligned_psnr(
    estimate: np.ndarray, truth: np.ndarray, max_offset: int = _MAX_OFFSET
) -> float:
    """Return the PSNR at the best integer offset, excluding the border: real images are shifted."""
    border = max_offset + _MARGIN
    cropped = estimate[border:-border, border:-border].astype(np.float32)
    search_area = truth[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    left, top = cv2.minMaxLoc(cv2.matchTemplate(search_area, cropped, cv2.TM_SQDIFF))[2]
    return compute_psnr(cropped, search_area[top:, left:][: cropped.shape[0], : cropped.shape[1]])


def generate_builtin_samples() -> Iterator[BlurredSample]:
    """Yield scikit-image's sample images at BSDS500's size, with synthetic camera shake."""
    rng = np.random.default_rng(2**40)
    for load in (skimage.data.camera, skimage.data.astronaut, skimage.data.coffee):
        scene, kernel = (
            to_grey(load()[:321, :481] / 255) / np.float32(255),
            sample_shake_kernel(rng),
        )
        yield BlurredSample(*simulate_exposure(scene, kernel, NOISE, rng), kernel)
