"""The golden model of a tile, against the host's algorithm, and its input checks."""

import cv2
import numpy as np
import pytest
import skimage.data

from skipflow.apps.deblur.algorithm import run_restoration
from skipflow.apps.deblur.evaluation.scores import compute_psnr
from skipflow.apps.deblur.fixed_point.config import CoreConfig
from skipflow.apps.deblur.fixed_point.model import restore_tile
from skipflow.apps.deblur.fixed_point.program import StageScales, build_program
from skipflow.apps.deblur.fixed_point.tile import Tile, quantize_kernel, quantize_noise
from skipflow.apps.deblur.kernels import motion_kernel
from skipflow.apps.deblur.shake import simulate_exposure
from skipflow.apps.deblur.stage_config import StageConfig
from skipflow.apps.images.image_files import to_uint8
from skipflow.util.errors import SkipflowError

CONFIG, WEIGHTS, SCALES = CoreConfig(128, 2, 32), (0.01, 0.04, 0.2), StageScales(1 / 128, 1 / 256)
PROGRAM = build_program(WEIGHTS, [SCALES] * 2)


def denoise(_stage, inputs):
    """A stage whose correction moves the estimate to its local median."""
    values = inputs[0].astype(np.float32)
    return (cv2.medianBlur(values, 3) - values)[None]


def denoise_codes(stage, codes):
    corrections = denoise(stage, codes[None] * SCALES.input_scale)[0] / SCALES.output_scale
    return np.rint(corrections).clip(-128, 127).astype(np.int8)


def restore_pixels(pixels, kernel, noise=0.01, network=denoise_codes):
    tile = Tile(pixels, quantize_kernel(kernel), quantize_noise(noise))
    return restore_tile(CONFIG, PROGRAM, tile, network).pixels


@pytest.mark.parametrize(
    ("is_colour", "noise", "max_loss"), [(0, 0.01, 0.3), (0, 0.04, 0.3), (1, 0.01, 1)]
)
def test_psnr_is_near_the_hosts(is_colour, noise, max_loss):
    """The kernel is asymmetric and has an even side, so a flip or an offset would show."""
    scene = skimage.data.chelsea()[60:180, 120:248].astype(np.float32) / 255
    kernel = np.pad(motion_kernel(11, 30), [(0, 3), (0, 0)])
    kernel[-2, 1:4] = 0.1
    kernel /= kernel.sum()
    rng = np.random.default_rng(0)
    sharp, blurred = simulate_exposure(scene if is_colour else scene.mean(2), kernel, noise, rng)
    expected = run_restoration(blurred, kernel, WEIGHTS, StageConfig(2), denoise, noise=noise)
    psnr = compute_psnr(restore_pixels(to_uint8(blurred), kernel, noise) / 255, sharp)
    assert psnr > compute_psnr(expected, sharp) - max_loss
    assert psnr > compute_psnr(blurred, sharp) + 2


@pytest.mark.parametrize("colour", [0, 255, 77, (255, 0, 0), (0, 255, 0), (10, 130, 255)], ids=str)
@pytest.mark.parametrize(("size", "noise"), [((1, 1), 0.01), ((99, 113), 0), ((40, 7), 0.25)])
def test_a_flat_tile_is_unchanged(colour, size, noise):
    pixels = np.full((*size, *np.shape(colour)), colour, np.uint8)
    restored = restore_pixels(pixels, np.full((16, 16), 1 / 256), noise, lambda _, codes: 0 * codes)
    np.testing.assert_allclose(restored, pixels.astype(int), atol=1)


def test_quantized_taps_have_an_exact_sum():
    kernel = np.full((63, 63), 1 / 63**2)
    taps = quantize_kernel(kernel)
    assert taps.sum() == 2**14 and np.abs(taps - kernel * 2**14).max() < 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CoreConfig(size=1024), "size is 1024; pass a power of two from 16 to 512"),
        (lambda: CoreConfig(lane_count=6), "lane_count is 6"),
        (lambda: CoreConfig(64, 2, 64), "max_kernel_size is 64; pass a power of two from 8 to 32"),
        (lambda: CoreConfig(network_row_count=0), "network_row_count is 0"),
        (lambda: CONFIG.check_tile((9, 9), (33, 1)), "has a 33x1 kernel; pass one with 1 to 32"),
        (lambda: CONFIG.check_tile((9, 125), (3, 5)), "is 9x125; pass one from 1x1 to 126x124"),
        (lambda: CONFIG.check_tile((0, 5), (1, 1)), "is 0x5"),
        (lambda: quantize_kernel(np.array([[1.5, -0.5]])), "absolute taps sum to 2"),
        (lambda: quantize_noise(-0.1), "noise is -0.1"),
        (lambda: build_program([1], [SCALES]), "weights has 1 values; pass 2"),
        (lambda: build_program([300], []), "a prior's weight is 300"),
        (lambda: build_program([1, 1], [StageScales(1, 1)]), "an output gain is 2040"),
    ],
)
def test_invalid_input_is_rejected(call, message):
    with pytest.raises(SkipflowError, match=message):
        call()
