"""The real-time deblurrer: cycles and host time for whole frames, quality, and Yosys' estimate."""

import math
import operator
from collections.abc import Iterator
from dataclasses import asdict
from functools import reduce
from pathlib import Path

import cv2
import numpy as np

import skipflow
from bench.samples import NOISE, BlurredSample, generate_samples, load_levin_kernels
from bench.tables import print_table
from skipflow.apps.deblur.evaluation.scores import compute_psnr
from skipflow.apps.deblur.fixed_point.rtl import estimate_core_cycles
from skipflow.apps.deblur.fixed_point.tile import Tile
from skipflow.apps.deblur.model import Deblurrer
from skipflow.apps.deblur.realtime.tiling import plan_tiling
from skipflow.apps.deblur.shake import simulate_exposure
from skipflow.apps.images.image_files import to_grey, to_uint8

_CLOCK_KHZ = 200_000
_REPEAT_COUNT = 4  # of a frame, for the host's time


def generate_frames(data: Path, split: str) -> Iterator[tuple[str, BlurredSample]]:
    """Yield a 481x321 grey frame and a 720p colour one, blurred by Levin's largest kernel.

    The first is a landscape image with a mirrored border, and the second a mosaic of nine.
    """
    kernel, rng = max(load_levin_kernels(data), key=np.size), np.random.default_rng(0)
    paths = sorted((data / "bsds500/images" / split).glob("*.jpg"))
    images = [skipflow.read_image(path).pixels for path in paths[:30]]
    images = [image for image in images if image.shape[:2] == (321, 481)]
    mosaic = np.vstack([np.hstack(images[start : start + 3]) for start in (0, 3, 6)])
    scenes = {"481x321 grey": to_grey(images[0]) / np.float32(255)}
    scenes["1280x720 colour"] = mosaic[:720, :1280]
    for name, scene in scenes.items():
        border = len(kernel) // 2
        scene = cv2.copyMakeBorder(scene, border, border, border, border, cv2.BORDER_REFLECT)
        yield name, BlurredSample(*simulate_exposure(scene, kernel, NOISE, rng), kernel)


def simulate_frame(model: Deblurrer, sample: BlurredSample) -> int:
    """Return the RTL's cycles for a frame with its edges, which must equal the golden model's."""
    actual, expected = (
        next(skipflow.restore_frames([to_uint8(sample.blurred)], sample.kernel, model, name, NOISE))
        for name in ("rtl", "cpu")
    )
    np.testing.assert_array_equal(actual.pixels, expected.pixels)
    np.testing.assert_array_equal(actual.edge_strength, expected.edge_strength)
    return actual.frame_cycles or 0


def measure_tiles(model: Deblurrer, sample: BlurredSample) -> tuple[int, int]:
    """Return the tile restorer's own cycles for a frame, and the pixels of all its tiles."""
    hardware = model.require_realtime()
    tiling = plan_tiling(hardware.core, sample.blurred, sample.kernel)
    assert tiling
    tiles = [Tile(sample.blurred[tile.read], tiling.taps[0], 0) for tile in tiling.tiles]
    cycles = sum(estimate_core_cycles(hardware.core, hardware.program, tile) for tile in tiles)
    return cycles, sum(math.prod(tile.pixels.shape[:2]) for tile in tiles)


def measure_host_seconds(model: Deblurrer, sample: BlurredSample) -> float:
    """Return the median for uint8 frames with edges. The first frame is a warm-up."""
    frames = [to_uint8(sample.blurred)] * _REPEAT_COUNT
    _, *results = skipflow.restore_frames(frames, sample.kernel, model, "cpu", NOISE)
    return float(np.median([result.host_seconds for result in results]))


def measure_frames(model: Deblurrer, data: Path, split: str) -> Iterator[dict[str, object]]:
    """Simulate the first frame. Scale its network's and edge engine's cycles for the other."""
    pixel_cycles = 0.0
    for name, sample in generate_frames(data, split):
        core_cycles, pixel_count = measure_tiles(model, sample)
        source = "calculated" if pixel_cycles else "simulated"
        pixel_cycles = pixel_cycles or (simulate_frame(model, sample) - core_cycles) / pixel_count
        cycles = round(core_cycles + pixel_cycles * pixel_count)
        yield {
            "frame": name,
            "cycles": cycles,
            "source": source,
            "tile restorer": core_cycles,
            "ms at 200 MHz": round(cycles / _CLOCK_KHZ, 2),
            "host ms": round(1000 * measure_host_seconds(model, sample), 2),
        }


def measure_quality(model: Deblurrer, data: Path, split: str, count: int) -> dict[str, object]:
    """Score the images of the default model's table, with the noise level estimated as there."""
    scores, host_count = [], 0
    for sample in generate_samples(data, split, count):
        result = skipflow.restore(sample.blurred, sample.kernel, model)
        scores.append(compute_psnr(result.pixels, sample.sharp))
        host_count += result.deconvolution == "host"
    psnr = round(float(np.mean(scores)), 3)
    return {"images": len(scores), "PSNR": psnr, "deconvolved by the host": host_count}


def run_benchmark(data: Path, split: str) -> None:
    model = skipflow.load_deblurrer("realtime")
    print_table("Real-time deblurrer: frames with edges", [*measure_frames(model, data, split)])
    print_table("Real-time deblurrer: quality", [measure_quality(model, data, split, 200)])
    for name in ("realtime", "realtime-kv260"):
        estimates = skipflow.synthesize_realtime(skipflow.load_deblurrer(name))
        estimates["sum"] = reduce(operator.add, estimates.values())
        rows = [{"module": module} | asdict(item) for module, item in estimates.items()]
        print_table(f"{name}: Yosys' estimate", rows)
