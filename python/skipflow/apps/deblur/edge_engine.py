"""The steps around the edge network's passes, in fixed point: pyramid, logits and thinning.

This is both the host's path and the golden model of `rtl/deblur/sf_edge_engine.sv`. Fixed-point
values are held in float32, in which OpenCV is fastest and their sums are exact.
"""

from collections.abc import Callable

import cv2
import numpy as np

from skipflow.apps.deblur.edge_pyramid import BORDER_WIDTH, EdgePyramidConfig
from skipflow.apps.deblur.ridges import LOGIT_STEP, compute_ridge_strength
from skipflow.apps.images.image_files import compute_luma
from skipflow.ir.boundary import Quantize
from skipflow.ir.integers import IntRange

#: Maps a pass's index and its input, with the border, to its output of the same shape.
PassRunner = Callable[[int, np.ndarray], np.ndarray]

# The quantizers of the network that the RTL drives.
_INPUT_QUANTIZER, _OUTPUT_SCALE = Quantize(1 / 128, 0, IntRange(-128, 127)), np.float32(1 / 256)


def run_edge_engine(
    pixels: np.ndarray, pyramid: EdgePyramidConfig, run_pass: PassRunner
) -> np.ndarray:
    """Compute the output of `sf_edge_engine` for one tile.

    Args:
        pixels: uint8 of shape [height, width] or [height, width, 3].
        pyramid: The levels of the passes.
        run_pass: The network, from int8 to int8.

    Returns:
        The thinned edge strength, as uint8 of shape [height, width].
    """

    def run_quantized(index: int, image: np.ndarray) -> np.ndarray:
        inputs = _INPUT_QUANTIZER(image[None, None])[0].astype(np.int8)
        return run_pass(index, inputs).astype(np.float32) * _OUTPUT_SCALE

    return detect_boundaries(compute_luma(pixels), pyramid, run_quantized)


def detect_boundaries(
    luma: np.ndarray, pyramid: EdgePyramidConfig, run_pass: PassRunner
) -> np.ndarray:
    """Run the passes on an image, and thin the result.

    Args:
        luma: uint8 of shape [height, width].
        pyramid: The levels of the passes.
        run_pass: The network, from float32 to float32.

    Returns:
        The thinned edge strength, as uint8 of shape [height, width].
    """
    height, width = luma.shape

    def run_with_border(index: int, image: np.ndarray) -> np.ndarray:
        outputs = run_pass(index, np.pad(image, BORDER_WIDTH, "edge"))
        return outputs[BORDER_WIDTH:-BORDER_WIDTH, BORDER_WIDTH:-BORDER_WIDTH]

    def resize(image: np.ndarray, factor: float, level: int = pyramid.finest_level) -> np.ndarray:
        if factor > 1:
            image = cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_LINEAR)
            image = image[: -(-height >> level), : -(-width >> level)]
        while factor < 1:
            image, factor = _halve_image(image), 2 * factor
        return np.floor(image / LOGIT_STEP + 0.5) * LOGIT_STEP

    logits = pyramid.compute_logits(luma / np.float32(255), run_with_border, resize)
    half_size_logits = resize(logits, 2 ** (pyramid.finest_level - 1), level=1)
    return compute_ridge_strength(half_size_logits)[:height, :width]


def _halve_image(image: np.ndarray) -> np.ndarray:
    """Average each 2x2 block. An odd last row or column is repeated."""
    height, width = image.shape
    even = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    return cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
