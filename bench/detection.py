"""Measures the figures of docs/results/smpq.md that are not in `skipflow smpq`'s own report."""

import argparse
import json
import time
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch

import skipflow
from bench import driver
from bench.detect_baselines import BASELINES
from bench.tables import print_table
from skipflow.apps.detect.detector import QONNX_FILE
from skipflow.apps.detect.smpq.bootstrap import compute_confidence_interval
from skipflow.apps.detect.smpq.confusion import list_critical_classes
from skipflow.apps.detect.smpq.layers import freeze_for_inference
from skipflow.apps.detect.smpq.significance import measure_loss_increases
from skipflow.apps.detect.yolo import comparison
from skipflow.apps.detect.yolo.api import CACHE_DIRECTORY
from skipflow.apps.detect.yolo.methods import MIB, allocate_method_bits
from skipflow.apps.detect.yolo.pipeline import SmpqPipeline
from skipflow.compiler.planner.timing import estimate_timing
from skipflow.hardware.conv_layer import ConvLayer
from skipflow.report.summary import iter_accelerator_inputs
from skipflow.runtime.backends.simulated import run_rtl


def compare_with_baselines(pipeline: SmpqPipeline) -> None:
    """Print the accuracy, size and latency of SMPQ and of other quantizers."""
    result = allocate_method_bits(pipeline)
    paths = {name: pipeline.export_onnx(result.methods[name]) for name in ("fp32", "ptq", "smpq")}
    for name, quantize in BASELINES.items():
        compute = partial(quantize, pipeline, paths["fp32"])
        paths[name] = pipeline.cache.get_file("onnx", compute, name)
    critical_classes = list_critical_classes(result.pairs)
    latencies = comparison.measure_latencies(paths, pipeline.image_size)
    results = {
        name: comparison.compute_metrics(
            pipeline, path, pipeline.validate(path, name), critical_classes
        )
        for name, path in paths.items()
    }
    _, fp32_draws = results["fp32"]
    rows: list[dict[str, object]] = []
    for name, (metrics, draws) in results.items():
        intervals = map(compute_confidence_interval, (draws - fp32_draws).T)
        map50, f1 = ("{:+.4f} ({:+.4f} to {:+.4f})".format(*interval) for interval in intervals)
        cost = {"MiB": round(metrics["size_bytes"] / MIB, 2), "ms": round(latencies[name], 1)}
        rows.append({"Method": name, "mAP50 - FP32's": map50, "Critical F1 - FP32's": f1, **cost})
    print_table("SMPQ and other quantizers", rows)


@torch.no_grad()
def time_significance(pipeline: SmpqPipeline) -> None:
    """Print how much faster stage 2 is than one full forward pass per layer."""
    model, network = pipeline.model, freeze_for_inference(pipeline.model.network)
    batches = list(islice(pipeline.create_batches(pipeline.dataset.train), 4))
    start = time.process_time()
    measure_loss_increases(model.network, list(model.body), batches, model.compute_image_losses)
    reuse_seconds, start = time.process_time() - start, time.process_time()
    for images, targets in batches * (1 + len(model.body)):
        model.compute_image_losses(network(images), targets)
    full_seconds = time.process_time() - start
    row: dict[str, object] = {
        "Full pass per layer": round(full_seconds, 2),
        "Reusing activations": round(reuse_seconds, 2),
        "Speedup": round(full_seconds / reuse_seconds, 2),
    }
    print_table("Significance, in CPU seconds", [row])


def compare_with_ultralytics(pipeline: SmpqPipeline, model_directory: Path) -> None:
    """Print how closely the golden model's detections match those of model.onnx in Ultralytics."""
    from ultralytics import YOLO
    from ultralytics.utils.metrics import box_iou

    detector = skipflow.load_detector(model_directory)
    reference = YOLO(model_directory / "model.onnx")
    samples, matches, box_count = pipeline.shuffle_split("val")[:50], [], 0
    for sample in samples:
        expected_boxes = reference.predict(sample.path)[0].boxes.data
        pixels = np.rint(255 * skipflow.read_image(sample.path).pixels).astype(np.uint8)
        objects = detector(pixels, confidence=0.1).objects
        actual = torch.tensor([(*box, confidence, index) for _, index, confidence, box in objects])
        box_count += len(expected_boxes)
        for expected in expected_boxes if objects else ():
            ious = box_iou(expected[None, :4], actual[:, :4])[0] * (actual[:, 5] == expected[5])
            matches.append((ious.max(), abs(actual[ious.argmax(), 4] - expected[4])))
    best_ious, confidence_errors = np.array(matches).T
    percentiles = np.percentile(confidence_errors[best_ious > 0.9], (50, 99, 100))
    row = {
        "Images": len(samples),
        "Boxes": box_count,
        "Matched, IoU > 0.9": int((best_ious > 0.9).sum()),
        "Confidence error: median, 99%, maximum": percentiles.round(4),
    }
    print_table("`detect` compared with model.onnx", [row])


def compare_rtl_with_cpu(pipeline: SmpqPipeline, model_directory: Path) -> None:
    """Make every convolution's result an output, and compare them all on one image."""
    calibration_frames = pipeline.load_sample_frames("train")
    frames, rows = pipeline.load_sample_frames("val")[:1], []
    design = skipflow.compile_model(model_directory / QONNX_FILE, calibration_frames, split=True)
    for accelerator, inputs in iter_accelerator_inputs(design, frames):
        network = accelerator.network
        conv_outputs = [layer.output for layer in network.layers if isinstance(layer, ConvLayer)]
        network = replace(network, outputs=tuple(dict.fromkeys((*network.outputs, *conv_outputs))))
        (outputs,), cycles = run_rtl(replace(accelerator, network=network), inputs)
        pairs = zip(outputs, network(inputs[0]), strict=True)
        mismatch_count = sum(int((actual != expected).sum()) for actual, expected in pairs)
        value_count = sum(output.size for output in outputs)
        modelled_cycles = estimate_timing(accelerator, inputs).cycles
        rows.append((len(conv_outputs), value_count, mismatch_count, cycles, modelled_cycles))
    names = ("Convolutions", "Values", "Mismatches", "Simulated cycles", "Modelled cycles")
    totals = dict(zip(names, np.sum(rows, axis=0).tolist(), strict=True))
    segments = {"Segments": len(rows), "In bitstream": len(design.bitstream_accelerators)}
    print_table("`rtl` compared with `cpu`", [{**segments, "DSPs": design.dsp_count, **totals}])


def time_host(pipeline: SmpqPipeline, model_directory: Path) -> None:
    """Print the host's time for a few images of `val`, with the driver on a mock device."""
    samples = pipeline.shuffle_split("val")[:8]
    driver.run_benchmark(model_directory, *(sample.path for sample in samples))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.detection", description=__doc__)
    parser.add_argument("weights", type=Path, help="the checkpoint that was passed to `smpq`")
    parser.add_argument("data", type=Path, help="the dataset that was passed to `smpq`")
    parser.add_argument("directory", type=Path, help="the output directory of `smpq`")
    parser.add_argument(
        "--only", choices=("baselines", "significance", "agreement", "on_rtl", "host")
    )
    arguments = parser.parse_args()
    directory = arguments.directory
    config = skipflow.SmpqSettings(
        **json.loads((directory / "report.json").read_bytes())["settings"]
    )
    pipeline = SmpqPipeline(arguments.weights, arguments.data, directory / CACHE_DIRECTORY, config)
    benchmarks = {
        "baselines": partial(compare_with_baselines, pipeline),
        "significance": partial(time_significance, pipeline),
        "agreement": partial(compare_with_ultralytics, pipeline, directory),
        "on_rtl": partial(compare_rtl_with_cpu, pipeline, directory),
    }
    if config.target == "fpga":
        benchmarks = {"host": partial(time_host, pipeline, directory)}
    for name, run_benchmark in benchmarks.items():
        if arguments.only in (None, name):
            run_benchmark()


if __name__ == "__main__":
    main()
