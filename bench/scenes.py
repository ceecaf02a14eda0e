"""Generated scenes that are hard for blind deblurring, as a camera records them."""

import string

import cv2
import numpy as np
import skimage.data
from numpy.random import Generator

import skipflow
from bench.degradations import Degradation
from bench.samples import BlurredSample
from skipflow.apps.deblur.shake import CameraShake, sample_shake

_CAMERA = Degradation(noise=0.008, quality=85, gamma=2.2)


def sample_kernel(extent: float, rng: Generator) -> np.ndarray:
    """Return the kernel of a random camera shake that spans `extent` pixels."""
    path = sample_shake(rng).path
    path = cv2.resize(path, (2, 8 * len(path))) * extent / np.ptp(path, axis=0).max()
    return CameraShake(path, 0.6).render_kernel()


def create_text_sample(rng: Generator) -> BlurredSample:
    """Return lines of small print, with a straight blur that is longer than the letters."""
    scene = np.full((260, 340), 200, np.uint8)
    for row in range(20, len(scene), 27):
        text = "".join(rng.choice([*string.ascii_lowercase, *" " * 6], 44))
        cv2.putText(scene, text, (4, row), cv2.FONT_HERSHEY_SIMPLEX, 0.55, [30], 1, cv2.LINE_AA)
    kernel = skipflow.motion_kernel(rng.uniform(18, 30), rng.uniform(0, 180))
    return _CAMERA.create_sample(scene / 255, kernel, rng)


def create_plate_sample(rng: Generator) -> BlurredSample:
    """Return a number plate on a plain vehicle, which moves by more than a character's width."""
    scene = np.full((220, 380), 70, np.uint8)
    cv2.rectangle(scene, (60, 75), (320, 145), [220], -1)
    text = "".join(rng.choice([*string.ascii_uppercase], 2)) + f" {rng.integers(1000, 9999)}"
    cv2.putText(scene, text, (72, 127), cv2.FONT_HERSHEY_SIMPLEX, 1.7, [15], 4, cv2.LINE_AA)
    kernel = skipflow.motion_kernel(rng.uniform(30, 40), rng.uniform(-20, 20))
    return _CAMERA.create_sample(scene / 255, kernel, rng)


def create_night_sample(rng: Generator) -> BlurredSample:
    """Return a dark scene with lamps above white, which leave trails."""
    scene = 0.4 * skimage.data.camera()[60:340, 110:410] / 255
    for _ in range(16):
        centre = rng.integers(scene.shape[::-1]).tolist()
        cv2.circle(scene, centre, int(rng.integers(1, 3)), [rng.uniform(2, 4)], -1)
    return _CAMERA.create_sample(scene, sample_kernel(rng.uniform(20, 30), rng), rng)


def create_large_blur_sample(rng: Generator) -> BlurredSample:
    """Return an image of about 600x600 pixels, with a shake of 90 to 130 pixels."""
    scene = cv2.resize(skimage.data.astronaut().mean(axis=2) / 255, (720, 720))
    return Degradation(0.005).create_sample(scene, sample_kernel(rng.uniform(90, 130), rng), rng)


SCENES = {
    "text": create_text_sample,
    "number plate": create_plate_sample,
    "light trails": create_night_sample,
    "large blur": create_large_blur_sample,
}
