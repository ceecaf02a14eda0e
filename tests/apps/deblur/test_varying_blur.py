"""Blur that varies over the image, as a function from a position to a kernel."""

import cv2
import numpy as np
import pytest
from skimage import data

import skipflow
from skipflow.apps.deblur.evaluation.scores import compute_psnr
from skipflow.apps.deblur.highlights import remove_highlights
from skipflow.apps.deblur.kernel_fields import measure_field, reduce_field, reduce_image
from skipflow.apps.deblur.ringing import suppress_ringing
from skipflow.apps.deblur.shake import blur_image
from skipflow.apps.deblur.tiled_blur import TiledBlur


def blur_rows(sharp, get_kernel, noise=0.005):
    """Blur each row horizontally with its own kernel, without tiles."""
    rows = [cv2.filter2D(row[None], -1, get_kernel(index, 0)) for index, row in enumerate(sharp)]
    noise_values = np.random.default_rng(0).normal(0, noise, sharp.shape)
    return (np.concatenate(rows) + noise_values).clip(0, 1).astype(np.float32)


@pytest.mark.parametrize("seed", range(8))
def test_tiles_of_one_kernel_equal_its_convolution_without_seams(seed):
    rng = np.random.default_rng(seed)
    size, kernel = tuple(rng.integers(9, 90, 2)), rng.random(rng.integers(1, 9, 2))
    kernel /= kernel.sum()
    blur = TiledBlur(size, lambda row, column: kernel, int(rng.integers(8, 40)))
    latent = rng.random(blur.latent_shape, np.float32)
    anchor = [(length - 1) // 2 for length in kernel.shape[::-1]]
    expected = cv2.filter2D(latent, -1, kernel[::-1, ::-1].copy(), anchor=anchor)
    top, left = blur.margins
    expected = expected[top:, left:][: size[0], : size[1]]
    np.testing.assert_allclose(blur.apply(latent), expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_adjoint_is_exact_and_preconditioner_is_symmetric(seed):
    rng = np.random.default_rng(seed)
    blur = TiledBlur((50, 70), lambda row, column: rng.random(rng.integers(1, 12, 2)), 16)
    latent, (image, other) = rng.random(blur.latent_shape, "f"), rng.random((2, 50, 70), "f")
    expected = np.vdot(blur.apply(latent), image)
    assert np.vdot(latent, blur.apply_adjoint(image)) == pytest.approx(expected, rel=1e-4)
    expected = np.vdot(blur.apply_normal_inverse(other, 0.1, 0.01), image)
    actual = np.vdot(other, blur.apply_normal_inverse(image, 0.1, 0.01))
    assert actual == pytest.approx(expected, rel=1e-4)


def test_measure_field_gives_length_and_slope():
    statistics = measure_field(lambda row, _: skipflow.motion_kernel(11 + row / 5, 0), (101, 64))
    assert statistics == pytest.approx((21, 31, 0.1), rel=0.02)


def test_reduced_field_blurs_reduced_image():
    sharp = cv2.GaussianBlur(np.float32(data.camera()[100:220, 180:300] / 255), (0, 0), 2)
    kernel, rng = np.triu(np.ones((12, 15))) / 114, np.random.default_rng(0)
    expected = reduce_image(blur_image(sharp, kernel, 0, rng), 3)
    actual = blur_image(reduce_image(sharp, 3), reduce_field(lambda *_: kernel, 3)(0, 0), 0, rng)
    assert abs(actual - expected)[4:-4, 4:-4].max() < 0.015


def test_restore_with_field_beats_centre_kernel():
    def get_kernel(row, column):
        return skipflow.motion_kernel(3 + row / 5, 0)

    sharp = np.float32(data.astronaut()[60:124, 170:266] / 255)
    blurred = blur_rows(sharp, get_kernel)
    varying, centre = (
        compute_psnr(skipflow.restore(blurred, kernel).pixels, sharp)
        for kernel in (get_kernel, get_kernel(32, 48))
    )
    assert varying > max(compute_psnr(blurred, sharp), centre) + 3


@pytest.mark.parametrize("name", ["dncnn", "two-branch"])
def test_constant_field_restores_as_well_as_its_kernel(name):
    sharp, kernel = np.float32(data.camera()[100:164, 200:296] / 255), skipflow.motion_kernel(9, 30)
    blurred = blur_image(sharp, kernel, 0.01, np.random.default_rng(0))
    model = skipflow.load_deblurrer(name)
    actual, expected = (
        compute_psnr(skipflow.restore(blurred, blur, model, noise=0.01).pixels, sharp)
        for blur in (lambda row, column: kernel, kernel)
    )
    assert actual > expected - 0.5


def test_long_blur_is_restored_at_lower_resolution_and_keeps_thin_lines():
    def get_kernel(row, column):
        return skipflow.motion_kernel(61 + row / 8, 0)

    sharp = np.float32(data.camera()[90:171, 100:401] / 255 * 0.7)
    sharp[40] += 0.25
    blurred, frames = blur_rows(sharp, get_kernel), []
    restored = skipflow.restore(blurred, get_kernel, on_frames=lambda _, x: frames.extend(x)).pixels
    assert max(frame.shape[1] for frame in frames) < 50
    assert compute_psnr(restored, sharp) > compute_psnr(blurred, sharp) + 3
    assert (restored[40] - restored[[39, 41]]).mean() == pytest.approx(0.25, abs=0.04)


def test_suppress_ringing_removes_ripples_and_keeps_edge():
    def get_kernel(row, column):
        return skipflow.motion_kernel(21, 0)

    sharp = np.full((32, 160, 3), 0.3, np.float32)
    sharp[:, 80:] = 0.7
    ripples = np.sin(np.arange(160) * 2 * np.pi / 21)[:, None] * [0.04, 0.02, 0.01]
    result = suppress_ringing(sharp + ripples, blur_rows(sharp, get_kernel), get_kernel)
    assert ((result - sharp).std(axis=(0, 1)) < 0.5 * ripples.std(axis=0)).all()


def test_highlights_are_removed_with_their_own_kernel():
    def get_kernel(row, column):
        return skipflow.motion_kernel(9, 90 * (column < 100))

    scene = np.full((48, 200), 0.2, np.float32)
    scene[22:25, 160:163] = 6
    clipped, expected = (cv2.filter2D(x, -1, get_kernel(0, 160)) for x in (scene, scene.clip(0, 1)))
    clipped = clipped.clip(0, 1)
    error = abs(remove_highlights(clipped, get_kernel) - expected).sum()
    assert error < 0.4 * abs(clipped - expected).sum()


@pytest.mark.parametrize(
    ("kernel", "message"),
    [(np.zeros((3, 3)), "all zero"), (np.ones((3, 99)), "larger than"), (None, "not finite")],
)
def test_restore_rejects_invalid_field(kernel, message):
    with pytest.raises(skipflow.SkipflowError, match=message):
        skipflow.restore(np.zeros((40, 40)), lambda row, column: kernel)
