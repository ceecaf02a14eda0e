import json

import cv2
import numpy as np
import pytest
from skimage import data

import skipflow
from bench.degradations import Degradation
from bench.samples import compute_aligned_psnr
from bench.scenes import SCENES
from skipflow.apps.deblur.blind.estimate import estimate_kernel
from skipflow.apps.deblur.blind.evidence import EvidenceModel
from skipflow.apps.deblur.blind.gamma import decode_gamma, encode_gamma
from skipflow.apps.deblur.blind.kernel_error import MIN_MISFIT, attenuate_null_frequencies
from skipflow.apps.deblur.blind.kernel_fit import Window
from skipflow.apps.deblur.blind.kernel_shape import centre_kernel, compute_peak_energy
from skipflow.apps.deblur.evaluation.scores import compute_psnr
from skipflow.apps.deblur.sample import select_edge_window
from skipflow.apps.deblur.shake import sample_shake_kernel
from skipflow.apps.images.image_files import DecodedImage, write_png
from skipflow.cli import main

KERNEL = sample_shake_kernel(np.random.default_rng(2))  # asymmetric, so a flipped estimate fails


def blur_camera_image(degradation):
    return degradation.create_sample(
        data.camera()[60:290, 130:360] / 255, KERNEL, np.random.default_rng(0)
    )


def test_saved_kernel_reproduces_blind_result(tmp_path):
    sharp, blurred, _ = blur_camera_image(Degradation())
    write_png(tmp_path / "a.png", DecodedImage(blurred))
    command, kernel = ["deblur", f"{tmp_path}/a.png", "-o"], f"{tmp_path}/blind/a.kernel.npy"
    assert main([*command, f"{tmp_path}/blind"]) == 0
    assert main([*command, f"{tmp_path}/again", "--kernel", kernel]) == 0
    blind, again = (
        skipflow.read_image(tmp_path / name / "a.png").pixels for name in ("blind", "again")
    )
    assert np.array_equal(blind, again)
    assert compute_aligned_psnr(blind, sharp) > compute_aligned_psnr(blurred, sharp) + 5
    report = json.loads((tmp_path / "blind/a.json").read_text())
    assert (report["status"], report["shake_found"]) == ("restored", True)
    assert report["noise"] == pytest.approx(0.01, rel=0.2)
    assert not (tmp_path / "again/a.kernel.npy").exists()


@pytest.mark.parametrize(
    "degradation", [Degradation(0.04), Degradation(quality=70), Degradation(lights=8)]
)
def test_blind_deblur_improves_psnr_on_degraded_image(degradation):
    sharp, blurred, _ = blur_camera_image(degradation)
    assert (
        compute_aligned_psnr(skipflow.restore(blurred).pixels, sharp)
        > compute_aligned_psnr(blurred, sharp) + 2
    )


@pytest.mark.parametrize(
    "pixels",
    [
        data.astronaut()[:200, 100:300] / 255,
        cv2.GaussianBlur(data.camera()[60:220, 160:320], (0, 0), 1.5) / 255,
        data.cell()[250:420, 300:470] / 255,
        np.random.default_rng(0).random((64, 64)),
        np.tile(np.linspace(0, 1, 64), (40, 1)),
        np.ones((40, 40, 3)),
        np.full((1, 3), 0.5),
        np.zeros((32, 600)),
    ],
    ids=["sharp", "soft", "smooth", "noise", "ramp", "white", "tiny", "black"],
)
def test_image_without_shake_is_unchanged(pixels):
    restored = skipflow.restore(pixels)
    assert restored.kernel.tolist() == [[1]]
    assert np.array_equal(restored.pixels, pixels.astype(np.float32))


def test_overexposed_borders_do_not_collapse_kernel():
    rng, scene = np.random.default_rng(1), np.full((280, 280), 0.75)
    for _ in range(150):
        centre, radius = rng.integers(280, size=2).tolist(), int(rng.integers(6, 25))
        level = 1.5 if rng.random() < 0.15 else rng.uniform(0.7, 0.95)
        cv2.circle(scene, centre, radius, level, -1)
    estimate = estimate_kernel(Degradation().create_sample(scene, KERNEL, rng).blurred)
    assert compute_peak_energy(estimate.kernel) < 1.5 * compute_peak_energy(KERNEL)


@pytest.mark.parametrize(
    "name",
    ["text", "number plate", "light trails", pytest.param("large blur", marks=pytest.mark.slow)],
)
def test_hard_scene_is_restored(name):
    sharp, blurred, kernel = SCENES[name](np.random.default_rng(0))
    result, max_offset = skipflow.restore(blurred), max(kernel.shape) // 2
    assert result.status == "restored"
    before = compute_aligned_psnr(blurred, sharp, max_offset)
    assert compute_aligned_psnr(result.pixels, sharp, max_offset) > before + 1.5


def test_short_blur_is_not_called_sharp():
    scene, kernel = data.coffee()[100:280, 200:400] / 255, skipflow.motion_kernel(4.5, 40)
    blurred = Degradation(0.005).create_sample(scene, kernel, np.random.default_rng(0)).blurred
    assert estimate_kernel(blurred).status != "sharp"


def test_gamma_is_detected_and_reversible():
    blurred = blur_camera_image(Degradation(0.005, gamma=2.2)).blurred
    assert estimate_kernel(blurred).gamma > 1
    assert encode_gamma(decode_gamma(blurred, 0.01, 2.2).pixels, 2.2) == pytest.approx(
        blurred, abs=1e-4
    )


def test_inexact_kernel_has_high_misfit_and_its_ringing_is_suppressed():
    scene, kernel = data.camera()[60:290, 130:360] / 255, skipflow.motion_kernel(15, 0)
    sharp, blurred, _ = Degradation(0.003).create_sample(scene, kernel, np.random.default_rng(0))
    model = EvidenceModel(Window(blurred, 0, None))
    inexact_kernel = skipflow.motion_kernel(19, 10)
    misfit = model.compute_misfit(inexact_kernel)
    assert model.compute_misfit(kernel) < MIN_MISFIT < misfit
    restored = skipflow.restore(blurred, inexact_kernel).pixels
    suppressed = attenuate_null_frequencies(restored, blurred, inexact_kernel, misfit)
    assert compute_psnr(suppressed, sharp) > compute_psnr(restored, sharp) + 2


def test_kernel_is_centred_at_mid_exposure():
    path = np.array([[1.0] * 12 + [4] * 5])  # the middle of the exposure is at index 13
    assert np.flatnonzero(centre_kernel(path)).tolist() == [*range(17)]
    assert centre_kernel(path).shape in [(1, 25), (1, 27)]  # the centroid gives 23


def test_deblur_reports_that_no_shake_was_found(tmp_path, capsys):
    write_png(tmp_path / "a.png", DecodedImage(data.grass()[:64, :64] / 255))
    assert main(["deblur", f"{tmp_path}/a.png", "-o", f"{tmp_path}/out"]) == 0
    assert json.loads((tmp_path / "out/a.json").read_text())["status"] == "sharp"
    assert "sharp, unchanged: no shake was found" in capsys.readouterr().out
    assert skipflow.read_kernel(tmp_path / "out/a.kernel.npy").tolist() == [[1]]


def test_failed_image_has_results_and_exit_status_3(tmp_path, capsys):
    defocused = cv2.GaussianBlur(data.camera()[60:220, 160:320], (0, 0), 3) / 255
    write_png(tmp_path / "a.png", DecodedImage(defocused))
    assert main(["deblur", f"{tmp_path}/a.png", "-o", f"{tmp_path}/out"]) == 3
    assert "failed, unchanged" in capsys.readouterr().out
    report = json.loads((tmp_path / "out/a.json").read_text())
    assert (report["status"], report["shake_found"]) == ("failed", False)


def test_edge_window_covers_strongest_edges():
    image = np.zeros((700, 1500), np.float32)
    image[300:600, 1100:1400] = data.camera()[:300, :300] / 255
    window = image[select_edge_window(image, 35)]
    assert window.shape == (512, 512)
    assert np.count_nonzero(window) == np.count_nonzero(image)


def test_blind_deblur_rejects_invalid_arguments(tmp_path, sample_image, run_cli_expect_error):
    assert "unknown backend" in run_cli_expect_error(
        "deblur", sample_image, "-o", tmp_path / "out", "--backend=gpu"
    )
    (tmp_path / "out/photo.kernel.npy").mkdir(parents=True)
    assert "photo.kernel.npy" in run_cli_expect_error(
        "deblur", sample_image, "-o", tmp_path / "out"
    )
    with pytest.raises(skipflow.SkipflowError, match="dtype uint8; pass floats"):
        estimate_kernel(data.camera())
