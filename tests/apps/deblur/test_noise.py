import json

import numpy as np
import pytest
from skimage import data

import skipflow
from bench.degradations import Degradation
from skipflow.apps.deblur.evaluation.scores import compute_psnr
from skipflow.apps.deblur.highlights import remove_highlights
from skipflow.apps.deblur.jpeg import estimate_jpeg_error
from skipflow.apps.deblur.noise import estimate_noise
from skipflow.apps.deblur.shake import sample_shake_kernel, simulate_exposure
from skipflow.apps.images.image_files import to_uint8
from skipflow.cli import main

KERNEL = sample_shake_kernel(np.random.default_rng(6))
GREY, COLOUR = data.camera()[80:240, 170:330] / 255, data.astronaut()[40:190, 140:290] / 255


def create_sample(degradation, scene=GREY):
    return degradation.create_sample(scene, KERNEL, np.random.default_rng(0))


@pytest.mark.parametrize(
    "degradation", [Degradation(0.003), Degradation(0.04), Degradation(lights=5)]
)
def test_estimate_noise_matches_true_level(degradation):
    assert estimate_noise(create_sample(degradation).blurred, KERNEL) == pytest.approx(
        degradation.noise, rel=0.25
    )


def test_estimate_noise_ignores_texture():
    pixels = data.camera()[300:, 100:400] / 255
    assert estimate_noise(pixels, np.ones((1, 1))) < 0.01


@pytest.mark.parametrize("rotation_count", [0, 2])
def test_jpeg_error_matches_quantization_step(rotation_count):
    plain, compressed = (
        np.rot90(create_sample(Degradation(quality=quality)).blurred, rotation_count)
        for quality in (None, 50)
    )
    assert plain.shape[0] % 8
    assert estimate_jpeg_error(to_uint8(plain), plain.shape) == 0
    # At quality 50, the standard's table has a step of 11 there.
    assert estimate_jpeg_error(to_uint8(compressed), compressed.shape) == pytest.approx(
        11 / 255 / 12**0.5
    )


@pytest.mark.parametrize("scene", [GREY, COLOUR], ids=["grey", "colour"])
@pytest.mark.parametrize(
    "degradation", [Degradation(0.003), Degradation(0.04), Degradation(quality=25)]
)
def test_estimated_noise_improves_psnr_over_trained_level(degradation, scene):
    sharp, blurred, kernel = create_sample(degradation, scene)
    estimated, fixed = (
        compute_psnr(skipflow.restore(blurred, kernel, noise=noise).pixels, sharp)
        for noise in (None, 0.01)
    )
    assert estimated > fixed + 0.3
    assert estimated > compute_psnr(blurred, sharp) + 1.5


@pytest.mark.parametrize("scene", [GREY, COLOUR], ids=["grey", "colour"])
def test_clipped_highlights_do_not_ring(scene):
    sharp, blurred, kernel = create_sample(Degradation(lights=6), scene)
    assert (
        compute_psnr(skipflow.restore(blurred, kernel).pixels, sharp)
        > compute_psnr(blurred, sharp) + 5
    )


def test_highlight_removal_across_tile_boundary():
    scene, kernel = np.full((60, 700), 0.3), np.triu(np.ones((6, 8)), 5) / 6
    scene[28:33, 232:238] = 8
    blurred, expected = (
        simulate_exposure(image, kernel, 0, np.random.default_rng(0))[1]
        for image in (scene, scene.clip(0, 1))
    )
    actual = remove_highlights(blurred, kernel)
    assert compute_psnr(actual, expected) > compute_psnr(blurred, expected) + 6
    assert np.array_equal(actual[:, 300:], blurred[:, 300:])


def test_noise_option_is_checked_and_reported(tmp_path, sample_image, run_cli_expect_error):
    command = ["deblur", str(sample_image), "--motion=5,0", "-o", str(tmp_path / "out")]
    for level in ("2", "-0.1", "nan"):
        assert "0.02 for 2%" in run_cli_expect_error(*command, f"--noise={level}")
    assert main([*command, "--noise=0.03"]) == 0
    assert json.loads((tmp_path / "out/photo.json").read_text())["noise"] == 0.03


@pytest.mark.parametrize(("intensity", "is_changed"), [(1.0, False), (1.1, True)])
def test_only_a_scene_above_white_has_highlights(intensity, is_changed):
    scene, kernel = np.full((100, 100), 0.6, np.float32), skipflow.motion_kernel(9, 20)
    scene[:50] = intensity
    _, blurred = simulate_exposure(scene, kernel, 0.01, np.random.default_rng(0))
    assert (abs(remove_highlights(blurred, kernel) - blurred).max() > 1e-6) == is_changed
