"""Deblurring with a gyroscope, on simulated rotation with roll and a rolling shutter."""

import time
from collections import defaultdict
from pathlib import Path

import numpy as np

import skipflow
from bench.rotation_renderer import Sensor, render_frame, sample_rates
from bench.samples import NOISE
from bench.tables import print_table
from skipflow.apps.deblur.colour import compute_brightness
from skipflow.apps.deblur.dataset.trial import Trial
from skipflow.apps.deblur.evaluation.scores import compute_psnr
from skipflow.apps.images.image_files import to_uint8

_IMAGE_COUNT = 4
_SENSOR = Sensor((288, 448), focal_length=500, exposure=0.03, readout_time=0.025)
_PAN_RATES, _ROLL_RATES = (0.5, 1.2), (0.5, 2.0)  # ranges, in rad/s
_LOG_TIMES = np.arange(-0.1, 0.2, 0.005)
_RATE_ERROR = 0.02  # the standard deviation of the noise and of the bias, in rad/s
_MAX_TIME_OFFSET, _MAX_GAIN_ERROR = 0.015, 0.1


def run_benchmark(data: Path, model: str, split: str) -> None:
    deblurrer = skipflow.load_deblurrer(model)
    camera = skipflow.Camera(*_SENSOR[1:3], readout_time=_SENSOR.readout_time)
    results = defaultdict(list)
    for index, path in enumerate(Trial(split).list_images(data / "bsds500")[-_IMAGE_COUNT:]):
        rng = np.random.default_rng(200 + index)
        scene = compute_brightness(skipflow.read_image(path).pixels)
        scene = scene if scene.shape[0] < scene.shape[1] else scene.T.copy()
        rates = sample_rates(rng, rng.uniform(*_PAN_RATES), rng.uniform(*_ROLL_RATES))
        sharp, blurred = render_frame(scene, _SENSOR, rates)
        blurred = to_uint8(blurred + rng.normal(0, NOISE, blurred.shape)) / np.float32(255)
        noisy_rates = rates(_LOG_TIMES) + rng.normal(0, _RATE_ERROR, 3)
        noisy_rates += rng.normal(0, _RATE_ERROR, noisy_rates.shape)
        offset, gain_error = rng.uniform(-1, 1, 2) * (_MAX_TIME_OFFSET, _MAX_GAIN_ERROR)
        logs = {
            "noisy": skipflow.GyroLog(_LOG_TIMES, noisy_rates),
            "miscalibrated": skipflow.GyroLog(_LOG_TIMES + offset, noisy_rates * (1 + gain_error)),
        }
        for log_name, method in (
            ("noisy", "the centre's kernel"),
            ("noisy", "tiles, not refined"),
            ("noisy", "tiles, refined"),
            ("miscalibrated", "tiles, not refined"),
            ("miscalibrated", "tiles, refined"),
        ):
            start_time = time.process_time()
            gyro = skipflow.GyroBlur(logs[log_name], camera, refine=method == "tiles, refined")
            field = gyro.estimate_kernels(blurred)
            kernel = field if method.startswith("tiles") else field(*(field.shape - 1) / 2)
            restored = skipflow.restore(blurred, kernel, deblurrer).pixels
            gain = compute_psnr(restored, sharp) - compute_psnr(blurred, sharp)
            results[log_name, method].append((gain, time.process_time() - start_time))

    rows: list[dict[str, object]] = []
    for (log_name, method), values in results.items():
        gains, seconds = np.transpose(values)
        spread = {"mean gain": f"{gains.mean():+.2f}", "minimum": f"{gains.min():+.2f}"}
        rows.append(
            {"log": log_name, "kernels": method, **spread, "CPU seconds": f"{seconds.mean():.1f}"}
        )
    print_table(f"Gain in dB on {_IMAGE_COUNT} {split} images of a rotating camera", rows)
