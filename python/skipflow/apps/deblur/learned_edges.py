"""Finds an image's boundaries with a deblurrer's edge network, on a backend."""

from typing import NamedTuple

import numpy as np

from skipflow.apps.deblur.edge_engine import detect_boundaries
from skipflow.apps.deblur.model import Deblurrer, load_deblurrer
from skipflow.apps.deblur.tiled_runner import FrameCallback, TiledRunner
from skipflow.apps.images.image_files import check_pixels, to_grey


class EdgeResult(NamedTuple):
    """The result of `edge_strength`."""

    strength: np.ndarray  # [height, width], from 0 to 1; 0 outside the thinned boundaries
    cycles: int | None  # of all passes; None if the backend does not count cycles


def edge_strength(
    pixels: np.ndarray,
    model: Deblurrer | None = None,
    backend: str = "cpu",
    on_frames: FrameCallback | None = None,
) -> EdgeResult:
    """Run the edge network on the luma of an image.

    Args:
        pixels: Floats from 0 to 1, of shape [height, width] or [height, width, 3].
        model: The result of `load_deblurrer`; by default, the shipped `dncnn`.
        backend: "cpu", "rtl", "hls" or "pynq".
        on_frames: Called with the bank index and the input frames of each accelerator run.

    Returns:
        The probability of a boundary at each pixel, and the cycle count.

    Raises:
        SkipflowError: `pixels` or `backend` is invalid, or `model` has no edge network.
    """
    deblurrer = model or load_deblurrer()
    pyramid, runner = deblurrer.require_edge_network(), TiledRunner(deblurrer, backend, on_frames)
    check_pixels(pixels)

    def run_pass(index: int, image: np.ndarray) -> np.ndarray:
        inputs = np.pad(image[None], [(0, deblurrer.config.input_channels - 1), (0, 0), (0, 0)])
        return runner(deblurrer.config.stages + index, inputs).sum(axis=0)

    strength = detect_boundaries(to_grey(pixels), pyramid, run_pass)
    return EdgeResult(strength / np.float32(255), runner.cycles)
