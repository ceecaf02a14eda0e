"""Motion-blurred images with further degradations: noise, compression and clipping."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

import skipflow
from bench.samples import BlurredSample
from skipflow.apps.deblur.dataset.trial import Trial
from skipflow.apps.deblur.shake import convolve_scene, sample_shake_kernel, simulate_exposure
from skipflow.apps.images.image_files import to_grey, to_uint8


class Degradation(NamedTuple):
    noise: float = 0.01
    quality: int | None = None  # of JPEG
    overexposed: float = 0  # fraction of the scene's values that are above white
    lights: int = 0  # discs of 1 to 5 pixels' radius, at 3 to 20 times white
    gamma: float = 1  # the scene is blurred in linear light, which is its values to this power

    def create_sample(
        self, scene: np.ndarray, kernel: np.ndarray, rng: np.random.Generator
    ) -> BlurredSample:
        scene = scene / (np.quantile(scene, 1 - self.overexposed) if self.overexposed else 1)
        for _ in range(self.lights):
            centre = rng.integers(scene.shape[1::-1]).tolist()
            cv2.circle(scene, centre, int(rng.integers(1, 6)), [rng.uniform(3, 20)] * 3, -1)
        if self.gamma == 1:
            sharp, blurred = simulate_exposure(scene, kernel, self.noise, rng)
        else:
            sharp, linear = (item.clip(0) for item in convolve_scene(scene**self.gamma, kernel))
            sharp, encoded = sharp ** (1 / self.gamma), linear ** (1 / self.gamma)
            blurred = simulate_exposure(encoded, np.ones((1, 1)), self.noise, rng)[1]
        if self.quality:
            file = io.BytesIO()
            Image.fromarray(to_uint8(blurred)).save(file, "JPEG", quality=self.quality)
            blurred = np.asarray(Image.open(file), np.float32) / 255
        return BlurredSample(sharp.clip(0, 1).astype(np.float32), blurred, kernel)

    def iter_samples(self, data: Path, split: str, count: int) -> Iterator[BlurredSample]:
        """Yield BSDS500 images, alternately grey and colour. The blur depends on the image only."""
        for index, path in enumerate(Trial(split, count).list_images(data / "bsds500")):
            rng, scene = np.random.default_rng(int(path.stem)), skipflow.read_image(path).pixels
            scene = scene if index % 2 else to_grey(scene) / np.float32(255)
            yield self.create_sample(scene, sample_shake_kernel(rng), rng)


DEGRADATIONS = {
    "0.3% noise": Degradation(0.003),
    "1% noise": Degradation(),
    "4% noise": Degradation(0.04),
    "JPEG 50, 0.5% noise": Degradation(0.005, quality=50),
    "JPEG 75, 2% noise": Degradation(0.02, quality=75),
    "15% overexposed": Degradation(overexposed=0.15),
    "12 clipped lights": Degradation(lights=12),
}
