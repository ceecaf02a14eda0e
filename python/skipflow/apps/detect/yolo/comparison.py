"""Compares the methods: the accuracy, latency and accelerator cost of each exported model."""

import timeit
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from skipflow.apps.detect.smpq.bootstrap import compute_confidence_interval, resample_statistic
from skipflow.apps.detect.yolo import scoring
from skipflow.apps.detect.yolo.pipeline import Method, SmpqPipeline
from skipflow.compiler.compile import compile_model
from skipflow.report.summary import count_macs, estimate_cycles
from skipflow.util.files import hash_files

Metrics = dict[str, Any]

DRAW_COUNT = 400  # bootstrap resamples
_CURVE_STRIDE = 10  # the report keeps every tenth point of the precision-recall curve
_TIMING_RUNS = 15


def compute_metrics(
    pipeline: SmpqPipeline,
    onnx_path: Path,
    stats: scoring.ValidationStats,
    critical_classes: set[int],
) -> tuple[Metrics, np.ndarray]:
    """Return a model's metrics from its `stats` on `val`, and draws of mAP50 and critical F1."""
    scores, names = scoring.compute_scores(stats), pipeline.model.names

    def compute_statistic(image_repeats: np.ndarray) -> np.ndarray:
        resampled = scoring.compute_scores(stats, image_repeats, iou_count=1)
        return np.array([resampled.map50, resampled.compute_mean_f1(critical_classes)])

    resample = partial(resample_statistic, compute_statistic, len(pipeline.dataset.val), DRAW_COUNT)
    key = (hash_files([onnx_path]), sorted(critical_classes), DRAW_COUNT)
    (draws,) = pipeline.cache.get_arrays("draws", lambda: [resample()], *key)
    by_class = zip(scores.classes, scores.recall.tolist(), scores.f1.tolist(), strict=False)
    return {
        "map50": float(scores.map50),
        "map50_interval": compute_confidence_interval(draws[:, 0])[1:3],
        "map50_95": float(scores.map50_95),
        "critical_f1": scores.compute_mean_f1(critical_classes),
        "size_bytes": onnx_path.stat().st_size,
        "classes": {names[index]: {"recall": recall, "f1": f1} for index, recall, f1 in by_class},
        "precisions": scores.precisions[::_CURVE_STRIDE].round(4).tolist(),
    }, draws


def compute_advantages(draws: dict[str, np.ndarray]) -> dict[str, Metrics]:
    """Return SMPQ's metrics minus each other method's. The random controls are averaged."""
    others = {name: draws[name] for name in draws if name != "smpq" and "random" not in name}
    if random_draws := [draws[name] for name in draws if "random" in name]:
        others["random"] = np.mean(random_draws, axis=0)

    def compare_draws(other: np.ndarray) -> Metrics:
        # Rounding removes the error in a mean of equal values, which would look like a difference.
        map50, f1 = map(compute_confidence_interval, (draws["smpq"] - other).round(12).T)
        return {"map50": map50._asdict(), "critical_f1": f1._asdict()}

    return {name: compare_draws(other) for name, other in others.items()}


def measure_latencies(onnx_paths: dict[str, Path], image_size: int) -> dict[str, float]:
    """Return each model's minimum time for one image in ONNX Runtime, in milliseconds."""
    image = torch.rand(1, 3, image_size, image_size, generator=torch.Generator().manual_seed(0))
    runs = [partial(scoring.create_session(path), image) for path in onnx_paths.values()]
    # The models alternate. Each also runs as its own setup, to load its weights into the CPU cache.
    seconds = [[timeit.timeit(run, run, number=1) for run in runs] for _ in range(_TIMING_RUNS)]
    return dict(zip(onnx_paths, (1000 * np.min(seconds, axis=0)).tolist(), strict=True))


def estimate_accelerator_cost(pipeline: SmpqPipeline, method: Method) -> Metrics:
    """Compile a method's model, and return its modelled cycles, DSPs and non-zero MAC fraction."""
    qonnx_path = pipeline.export_qonnx(method)

    def estimate_cost() -> Metrics:
        design = compile_model(
            qonnx_path, pipeline.load_sample_frames("train"), architecture="dataflow", split=True
        )
        frames = pipeline.load_sample_frames("val")
        macs = count_macs(design, frames)
        cost = {"modelled_cycles": estimate_cycles(design, frames), "dsp": design.dsp_count}
        return cost | {"nonzero_share": macs.nonzero / macs.dense}

    return pipeline.cache.get_json("cycles", estimate_cost, hash_files([qonnx_path]))
