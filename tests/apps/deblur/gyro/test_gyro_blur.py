"""Kernels from a gyroscope, against a renderer that shares no code with them."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps
from skimage import data

import skipflow
from bench.rotation_renderer import Sensor, render_frame, sample_rates
from skipflow.apps.deblur.evaluation.scores import compute_psnr
from skipflow.apps.deblur.gyro import refinement
from skipflow.apps.deblur.gyro.likelihood import create_windows
from skipflow.apps.deblur.gyro.rotation import GyroCorrection
from skipflow.apps.deblur.tiled_blur import TiledBlur
from skipflow.apps.images.image_files import to_uint8
from skipflow.cli import main

SENSOR = Sensor((128, 160), focal_length=300, exposure=0.03, readout_time=0.02)
CAMERA = skipflow.Camera(300, 0.03, readout_time=0.02)
CAMERA_TEXT = "focal_length: 300\nexposure: 0.03\nreadout_time: 0.02\n"
TIMES = np.arange(-0.02, 0.07, 0.004)
RATES = sample_rates(np.random.default_rng(1), 1.0, 2.0)
SCENE = np.float32(data.gravel() / 255 * 0.4 + data.camera() / 255 * 0.55)[60:260, 140:380]


@pytest.fixture(scope="module")
def frame():
    """The sharp image, and the blurred one with noise."""
    sharp, blurred = render_frame(SCENE, SENSOR, RATES)
    noise = np.random.default_rng(0).normal(0, 0.005, blurred.shape)
    return sharp, to_uint8(blurred + noise) / np.float32(255)


def compute_field(log, camera=CAMERA, shape=SENSOR.shape, **options):
    return skipflow.GyroBlur(log, camera, refine=False).estimate_kernels(np.zeros(shape), **options)


def write_inputs(directory, pixels, times, rates):
    """Write the files of a `deblur` command, and return its arguments."""
    Image.fromarray(to_uint8(pixels)).save(directory / "a.png")
    samples = np.column_stack([times, rates])
    np.savetxt(directory / "log.csv", samples, delimiter=",", header="time,x,y,z", comments="")
    (directory / "camera.yaml").write_text(CAMERA_TEXT)
    options = ["--gyro", directory / "log.csv", "--camera", directory / "camera.yaml"]
    return [*map(str, ["deblur", directory / "a.png", "-o", directory / "out", *options])]


@pytest.mark.parametrize(
    ("rate", "position", "expected_motion"),
    [
        ((0, 1, 0), (63.5, 79.5), (0, -1)),  # turning right moves the scene left
        ((1, 0, 0), (63.5, 79.5), (1, 0)),  # tilting up moves it down
        ((0, 0, 5), (63.5, 139.5), (-1, 0)),  # rolling clockwise moves its right side up
    ],
)
def test_path_follows_documented_axes(rate, position, expected_motion):
    field = compute_field(skipflow.GyroLog([-1, 1], [rate] * 2), skipflow.Camera(300, 0.03))
    start, stop = field.compute_paths(np.array([position]), 2)[0]
    assert stop - start == pytest.approx(4.5 * np.array(expected_motion), abs=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_kernels_reproduce_rendered_blur(seed):
    rates = sample_rates(np.random.default_rng(seed), 1.0, 2.0)
    sharp, blurred = render_frame(cv2.GaussianBlur(SCENE, (0, 0), 1.5), SENSOR, rates, 5, 24)

    def compute_error(sign, camera):
        times = np.arange(5, 5.06, 0.001)
        field = compute_field(skipflow.GyroLog(times, sign * rates(times)), camera, timestamp=5)
        blur = TiledBlur(SENSOR.shape, field, 12)
        return (blur.apply(blur.pad_image(sharp, "edge")) - blurred)[20:-20, 20:-20].std()

    error = compute_error(1, CAMERA)
    assert error < 0.002
    assert error < 0.5 * compute_error(-1, CAMERA)
    assert error < 0.5 * compute_error(1, replace(CAMERA, readout_time=0))


def test_time_offset_axis_mapping_and_exposure_are_applied():
    expected = compute_field(skipflow.GyroLog(TIMES, RATES(TIMES)))(10, 20)
    log = skipflow.GyroLog(TIMES + 7.5, RATES(TIMES)[:, [2, 0, 1]] * [1, -1, -1])
    camera = replace(CAMERA, exposure=1, time_offset=0.5, axis_mapping=["-y", "-z", "x"])
    actual = compute_field(log, camera, timestamp=7, exposure=0.03)(10, 20)
    np.testing.assert_allclose(actual, expected, atol=1e-9)


@pytest.mark.parametrize("orientation", range(2, 9))
def test_kernels_follow_exif_orientation(tmp_path, orientation):
    def orient_array(array):
        image = Image.fromarray(np.float32(array))
        image.getexif()[274] = orientation
        return np.asarray(ImageOps.exif_transpose(image))

    log, marker = skipflow.GyroLog(TIMES, RATES(TIMES)), Image.new("L", SENSOR.shape[::-1])
    marker.putpixel((20, 10), 255)
    marker.getexif()[274] = orientation
    marker.save(tmp_path / "a.png", exif=marker.getexif())
    image = skipflow.read_image(tmp_path / "a.png")
    field = compute_field(log, shape=image.pixels.shape, orientation=image.orientation)
    expected = orient_array(compute_field(log)(10, 20))
    np.testing.assert_allclose(field(*np.argwhere(image.pixels)[0]), expected, atol=1e-6)


def test_command_restores_frame_from_miscalibrated_log(tmp_path, frame):
    sharp, blurred = frame
    rates = 1.1 * RATES(TIMES) + np.random.default_rng(0).normal(0, 0.02, (len(TIMES), 3))
    assert main(write_inputs(tmp_path, blurred, TIMES + 0.008, rates)) == 0
    report = json.loads((tmp_path / "out/a.json").read_text())
    assert report["status"] == "restored"
    assert report["gyro"]["time_offset"] == pytest.approx(0.008, abs=0.0015)
    assert report["gyro"]["gain"] == pytest.approx(1 / 1.1, abs=0.05)
    centre_kernel = compute_field(skipflow.GyroLog(TIMES, RATES(TIMES)))(63.5, 79.5)
    psnr = compute_psnr(skipflow.read_image(tmp_path / "out/a.png").pixels, sharp)
    assert psnr > compute_psnr(blurred, sharp) + 3
    assert psnr > compute_psnr(skipflow.restore(blurred, centre_kernel).pixels, sharp) + 1


def test_calibrated_log_is_not_changed(frame):
    field = skipflow.GyroBlur(skipflow.GyroLog(TIMES, RATES(TIMES)), CAMERA).estimate_kernels(
        frame[1]
    )
    assert field.correction == GyroCorrection()
    assert (field.length_factors == 1).all()


def test_length_factors_follow_parallax():
    scene, sensor = np.float32(data.gravel() / 255), Sensor((128, 256), 2000, 0.01, 0)
    far, near = (
        render_frame(scene, sensor, lambda times, y=rate: np.tile([0, y, 0.0], (len(times), 1)))[1]
        for rate in (0.6, 0.75)
    )
    pixels = np.hstack([far[:, :128], near[:, 128:]])
    log = skipflow.GyroLog([-1, 1], [[0, 0.6, 0]] * 2)
    field = compute_field(log, skipflow.Camera(2000, 0.01), sensor.shape)
    factors = refinement.estimate_length_factors(field, create_windows(pixels, 12))
    assert (factors[:, :3] == 1).all()
    np.testing.assert_allclose(factors[:, -3:], 1.25, atol=0.05)
    assert replace(field, length_factors=factors)(64, 230).shape[1] == 17


def test_later_frames_reuse_median_correction_and_are_checked(frame, monkeypatch):
    offsets = iter([0.001, 0.009, 0.002])
    monkeypatch.setattr(refinement, "estimate_correction", lambda *_: GyroCorrection(next(offsets)))
    monkeypatch.setattr(refinement, "estimate_length_factors", lambda *_: np.ones((1, 1)))
    gyro = skipflow.GyroBlur(skipflow.GyroLog(TIMES, RATES(TIMES)), CAMERA)
    actual = [gyro.estimate_kernels(frame[1]).correction.time_offset for _ in range(5)]
    assert actual == [0.001, 0.009, 0.002, 0.002, 0.002]

    sharp = frame[0]  # a later frame without the predicted blur fails alone
    result = skipflow.restore(sharp, gyro.estimate_kernels(sharp))
    assert result.status == "failed"
    np.testing.assert_array_equal(result.pixels, sharp)


@pytest.mark.parametrize(
    ("time_shift", "rate_scale", "message"),
    [
        (0.03, 1, "does not cover the exposure from 0.0000 to 0.0500 s"),
        (0, 15, "too long for the image; check"),
        (0, 57.3, "degrees a second"),
    ],
)
def test_command_rejects_wrong_log(
    tmp_path, frame, run_cli_expect_error, time_shift, rate_scale, message
):
    arguments = write_inputs(tmp_path, frame[1], TIMES + time_shift, rate_scale * RATES(TIMES))
    assert message in run_cli_expect_error(*arguments)


def test_slow_rotation_in_degrees_is_detected_on_image():
    blurred = render_frame(SCENE, SENSOR, lambda times: RATES(times) / 40, view_count=2)[1]
    gyro = skipflow.GyroBlur(skipflow.GyroLog(TIMES, np.degrees(RATES(TIMES) / 40)), CAMERA)
    with pytest.raises(skipflow.SkipflowError, match=r"does not have the blur.*degrees a second"):
        gyro.estimate_kernels(blurred)


def test_command_needs_log_and_camera(tmp_path, frame, run_cli_expect_error):
    arguments = write_inputs(tmp_path, frame[1], TIMES, RATES(TIMES))
    assert "--camera is missing" in run_cli_expect_error(*arguments[:-2])
    assert "--gyro is missing" in run_cli_expect_error(*arguments[:4], *arguments[-2:])
