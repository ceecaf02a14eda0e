"""Blind deblurring, and degradations that the networks were not trained on."""

import time
from collections import Counter
from collections.abc import Iterable
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import skimage.data

import skipflow
from bench.degradations import DEGRADATIONS
from bench.samples import NOISE, compute_aligned_psnr, load_levin_samples
from bench.scenes import SCENES
from bench.tables import print_table
from skipflow.apps.deblur.blind.estimate import estimate_kernel
from skipflow.apps.deblur.dataset.trial import Trial
from skipflow.apps.deblur.evaluation.scores import compute_psnr
from skipflow.apps.deblur.model import Deblurrer
from skipflow.apps.deblur.shake import sample_shake_kernel, simulate_exposure

_IMAGE_COUNT, _SCENE_COUNT = 16, 4
_SUBPIXEL_SHIFTS = (-0.25, 0, 0.25, 0.5)


def run_benchmark(data: Path | None, model: str, split: str) -> None:
    deblurrer = skipflow.load_deblurrer(model)
    if data and split == "test":
        measure_levin_images(data, deblurrer)
    if data and (data / "real_blur").is_dir():
        measure_real_images(data / "real_blur", deblurrer)
    if data:
        measure_sharp_images(data, deblurrer, split)
        measure_degraded_images(data, deblurrer, split)
    measure_generated_scenes(deblurrer)
    measure_estimation_time()


def measure_levin_images(data: Path, deblurrer: Deblurrer) -> None:
    scores: dict[str, list[float]] = {"blurred": [], "estimated kernel": [], "measured kernel": []}
    subpixel_scores: dict[str, list[float]] = {name: [] for name in scores}
    for sharp, blurred, kernel in load_levin_samples(data):
        restored = (skipflow.restore(blurred, item, deblurrer).pixels for item in (None, kernel))
        for name, pixels in zip(scores, (blurred, *restored), strict=True):
            scores[name].append(compute_aligned_psnr(pixels, sharp))
            subpixel_scores[name].append(_compute_subpixel_psnr(pixels, sharp))
    rows: list[dict[str, object]] = [
        {"": name, "PSNR": f"{np.mean(item):.2f}"}
        | _summarize_gains(np.subtract(item, scores["blurred"]))
        | {"PSNR, aligned to 1/4 pixel": f"{np.mean(subpixel_scores[name]):.2f}"}
        for name, item in scores.items()
    ]
    print_table("Levin's 16 real motion-blurred images, in dB", rows)


def measure_real_images(directory: Path, deblurrer: Deblurrer) -> None:
    """Restore the images in `directory`, and score those that have a reference in `sharp/`."""
    rows = []
    for path in sorted(directory.glob("*.*")):
        blurred, reference = skipflow.read_image(path).pixels, directory / "sharp" / path.name
        result = skipflow.restore(blurred, None, deblurrer)
        row: dict[str, object] = {"image": path.name, "status": result.status}
        sharp = skipflow.read_image(reference).pixels if reference.exists() else None
        for name, pixels in (("input, dB", blurred), ("result, dB", result.pixels)):
            row[name] = "" if sharp is None else f"{compute_psnr(pixels, sharp):.2f}"
        rows.append(row)
    print_table("Real images, with no kernel given and no alignment", rows)


def measure_sharp_images(data: Path, deblurrer: Deblurrer, split: str) -> None:
    paths = [*Trial(split).list_images(data / "bsds500")]
    paths += sorted((data / "levin09/sharp").glob("*.png")) if split == "test" else []
    counts = Counter[str](images=len(paths))
    for path in paths:
        pixels = skipflow.read_image(path).pixels
        result = skipflow.restore(pixels, None, deblurrer)
        counts.update([result.status] + ["unchanged"] * np.array_equal(result.pixels, pixels))
    print_table("Sharp images, with no kernel given", [dict[str, object](counts)])


def measure_degraded_images(data: Path, deblurrer: Deblurrer, split: str) -> None:
    known_kernel_rows, blind_rows = list[dict[str, object]](), list[dict[str, object]]()
    for name, degradation in DEGRADATIONS.items():
        known_kernel_gains, blind_gains, unchanged = [], [], 0
        for sharp, blurred, kernel in degradation.iter_samples(data, split, _IMAGE_COUNT):
            restored = skipflow.restore(blurred, kernel, deblurrer)
            known_kernel_gains.append(
                compute_psnr(restored.pixels, sharp) - compute_psnr(blurred, sharp)
            )
            restored = skipflow.restore(blurred, None, deblurrer)
            blind_gains.append(
                compute_aligned_psnr(restored.pixels, sharp) - compute_aligned_psnr(blurred, sharp)
            )
            unchanged += restored.status != "restored"
        known_kernel_rows.append({"images": name} | _summarize_gains(known_kernel_gains))
        blind_rows.append(
            {"images": name} | _summarize_gains(blind_gains) | {"unchanged": unchanged}
        )
    print_table(
        f"Gain in dB on {_IMAGE_COUNT} {split} images, with the kernel given", known_kernel_rows
    )
    print_table("With the kernel estimated; aligned, border excluded", blind_rows)


def measure_generated_scenes(deblurrer: Deblurrer) -> None:
    rows = []
    for name, create_sample in SCENES.items():
        gains, statuses = [], Counter[str]()
        for seed in range(_SCENE_COUNT):
            sharp, blurred, kernel = create_sample(np.random.default_rng(100 + seed))
            result, max_offset = skipflow.restore(blurred, None, deblurrer), max(kernel.shape) // 2
            before, after = (
                compute_aligned_psnr(pixels, sharp, max_offset)
                for pixels in (blurred, result.pixels)
            )
            gains.append(after - before)
            statuses[result.status] += 1
        rows.append({"scene": name, "status": dict(statuses)} | _summarize_gains(gains))
    print_table(f"Gain in dB on {_SCENE_COUNT} generated scenes of each kind", rows)


def measure_estimation_time() -> None:
    rng = np.random.default_rng(0)
    scene = np.pad(skimage.data.coffee(), ((0, 600), (0, 600), (0, 0)), "symmetric") / 255
    blurred = simulate_exposure(scene, sample_shake_kernel(rng), NOISE, rng)[1][:870, :1150]
    start_time = time.process_time()
    kernel = estimate_kernel(blurred).kernel
    seconds = f"{time.process_time() - start_time:.1f}"
    print_table(
        "Estimating a 1150x870 image's kernel", [{"CPU seconds": seconds, "taps": kernel.size}]
    )


def _compute_subpixel_psnr(estimate: np.ndarray, truth: np.ndarray) -> float:
    scores = []
    for dy, dx in product(_SUBPIXEL_SHIFTS, repeat=2):
        matrix, size = np.array([[1.0, 0, dx], [0, 1, dy]]), estimate.shape[::-1]
        shifted = cv2.warpAffine(estimate, matrix, size, flags=cv2.INTER_LANCZOS4)
        scores.append(compute_aligned_psnr(shifted, truth))
    return max(scores)


def _summarize_gains(gains: Iterable[float]) -> dict[str, object]:
    values = np.array([*gains])
    spread = {"mean gain": f"{values.mean():+.2f}", "minimum": f"{values.min():+.2f}"}
    return {**spread, "worse": int((values < 0).sum())}
