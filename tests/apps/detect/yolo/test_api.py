"""End-to-end tests, from an Ultralytics checkpoint to detections on the RTL."""

import json
import subprocess

import numpy as np
import pytest
import torch

import skipflow
from bench.driver import BOARD_PYTHON
from bench.shapes import NAMES, SIZE
from skipflow.apps.detect.smpq import significance, tuning
from skipflow.apps.detect.yolo import scoring
from skipflow.cli import main
from skipflow.deploy.board.driver_files import copy_driver
from tests.reference import compute_qonnx_outputs

QUICK_OPTIONS = ["--epochs", "1", "--images", "16"]


@pytest.fixture(autouse=True)
def reduce_bootstrap_draws(monkeypatch):
    monkeypatch.setattr("skipflow.apps.detect.yolo.comparison.DRAW_COUNT", 30)


def run_smpq(weights, output_directory, *options):
    command = [
        "smpq",
        weights,
        "--data",
        weights.parent,
        "-o",
        output_directory,
        *QUICK_OPTIONS,
        *options,
    ]
    assert main([*map(str, command)]) == 0
    return json.loads((output_directory / "report.json").read_text())


def read_validation_frames(dataset_directory, count):
    """Images with objects, padded from SIZE x 32 pixels to the model's square input."""
    paths = sorted(dataset_directory.glob("images/val/*.jpg"))[:count]
    frames = np.float32([skipflow.read_image(path).pixels for path in paths]).transpose(0, 3, 1, 2)
    return np.pad(frames, ((0, 0), (0, 0), (0, SIZE - 32), (0, 0)), constant_values=114 / 255)


def assert_same_predictions(actual, expected):
    """Both are [frame, 4 box coordinates in pixels and then scores from 0 to 1, anchor].

    The median frame must agree to float32 rounding. Any other may have an activation that rounds
    to the adjacent quantization level.
    """
    assert np.shape(actual) == expected.shape and (expected[:, 4:].max(axis=(1, 2)) > 0.5).all()
    errors = np.abs(np.asarray(actual) - expected)
    box_errors, score_errors = errors[:, :4].max(axis=(1, 2)), errors[:, 4:].max(axis=(1, 2))
    assert np.median(score_errors) < 1e-5 and score_errors.max() < 0.02
    assert np.median(box_errors) < 1e-3 and box_errors.max() < 0.3


@pytest.mark.slow
def test_smpq_model_detects_same_boxes_on_every_backend(
    tmp_path, weights, monkeypatch, run_cli_expect_error
):
    from ultralytics import YOLO

    def read_dataset_files():
        return {path: path.read_bytes() for path in weights.parent.rglob("*.*")}

    np.save(npy_path := weights.parent / "images/train/00000003.npy", np.zeros((32, SIZE)))
    output, original_files = tmp_path / "output", read_dataset_files()
    report = run_smpq(weights, output, "--alpha", 0.4)
    methods, page = report["methods"], (output / "report.html").read_text()
    assert read_dataset_files() == original_files
    npy_path.unlink()
    assert {report["critical_pairs"][0][key] for key in ("true", "predicted")} == {"car", "van"}
    fp32_layers = {name for name, bits in methods["smpq"]["bits"].items() if bits == 32}
    head = {name for name in report["weights"] if name.startswith("model.8.")}
    assert report["protected"]
    assert fp32_layers == head | set(report["protected"]) != set(report["weights"])
    sizes = {name: metrics["size_bytes"] for name, metrics in methods.items()}
    assert sizes["qat"] < sizes["smpq"] == (output / "model.onnx").stat().st_size < sizes["fp32"]
    assert methods["smpq"]["map50"] > 0.9 * methods["fp32"]["map50"] > 0.5
    assert report["advantage"].keys() >= {"random", "all_images", "fp32_tuned"}
    assert "&lt;b&gt;$bus$" in page and NAMES[2] not in page and page.count("<img") == 3

    with monkeypatch.context() as patch:  # a second run reads every stage from the cache
        patch.delattr(tuning, "fine_tune")
        patch.delattr(significance, "measure_loss_increases")
        patch.delattr(scoring, "collect_validation_stats")
        assert run_smpq(weights, output, "--alpha", 0.4)["advantage"] == report["advantage"]

    # Ultralytics' own reader would download a font, and write caches next to the labels.
    monkeypatch.setattr("ultralytics.data.utils.check_font", lambda _name: None)
    monkeypatch.setattr(
        "ultralytics.data.dataset.save_dataset_cache_file",
        lambda _prefix, _path, cache, version: cache.update(version=version),
    )
    for name, file in (("fp32", weights), ("smpq", output / "model.onnx")):
        expected_metrics = YOLO(file).val(
            data=weights.with_name("data.yaml"), rect=False, plots=False, project=tmp_path
        )
        assert expected_metrics.box.map50 == pytest.approx(methods[name]["map50"], abs=1e-4)

    image_path = weights.parent / "images/val/00000050.jpg"
    for backend in ("cpu", "rtl"):
        command = [
            "detect",
            image_path,
            "--model",
            output,
            "-o",
            tmp_path / backend,
            "--backend",
            backend,
        ]
        assert main([*map(str, command)]) == 0
    cpu, rtl = (
        json.loads((tmp_path / name / "00000050.json").read_text()) for name in ("cpu", "rtl")
    )
    (exported,) = YOLO(output / "model.onnx").predict(image_path)
    assert rtl["objects"] == cpu["objects"] != [] and rtl["cycles"] > 0
    actual_boxes = [
        (*item["box"], item["confidence"], item["class_index"]) for item in rtl["objects"]
    ]
    assert np.allclose(actual_boxes, exported.boxes.data, atol=0.02)
    assert (
        skipflow.read_image(tmp_path / "rtl/00000050.png").pixels
        != skipflow.read_image(image_path).pixels
    ).any()

    qonnx, frames = output / "model.qonnx.onnx", read_validation_frames(weights.parent, count=3)
    design = skipflow.compile_model(qonnx)
    placements = {layer["name"]: layer["placement"] for layer in skipflow.describe_layers(design)}
    assert {name for name in report["weights"] if placements[name] == "host"} == fp32_layers
    (expected,) = compute_qonnx_outputs(qonnx, {"images": frames})
    assert_same_predictions(skipflow.run(design, frames).outputs, expected)
    assert_same_predictions(
        scoring.create_session(output / "model.onnx")(torch.from_numpy(frames)), expected
    )
    skipflow.save_design(design, tmp_path / "design")
    detector = skipflow.load_detector(output, tmp_path / "design")
    detections = detector(np.zeros((9, 200), np.uint8), confidence=0).objects
    assert detections and all(0 <= item.box[1] <= item.box[3] <= 9 for item in detections)
    # Run as on a board: with its Python, its libraries and its subset of the package.
    copy_driver(board_directory := tmp_path / "board")
    options = ["--model", output, "--design", tmp_path / "design", "-o", tmp_path]
    board_command = [BOARD_PYTHON, "-E", "-m", "skipflow", "detect", image_path, *options]
    subprocess.run(board_command, cwd=board_directory, check=True)
    board_objects = json.loads((tmp_path / "00000050.json").read_text())["objects"]
    cpu_boxes = [item["box"] for item in cpu["objects"]]
    assert np.allclose([item["box"] for item in board_objects], cpu_boxes, atol=0.02)
    assert "--design" in run_cli_expect_error(
        "detect", image_path, "--model", output, "-o", tmp_path, "--backend", "pynq"
    )
    assert "cannot read" in run_cli_expect_error(
        "detect", image_path, "--model", tmp_path, "-o", tmp_path
    )


@pytest.mark.slow
def test_smpq_meets_size_budget_and_relu_reduces_cycles(tmp_path, weights, capfd):
    report = run_smpq(weights, tmp_path, "--budget", 0.045, "--relu", 0.25, "--controls", 0)
    silu, relu = (report["methods"][name] for name in ("budget", "relu"))
    assert report["exported"] == "relu" and "random_1" not in report["methods"]
    assert set(silu["bits"].values()) >= {4, 8} and max(silu["bits"].values()) <= 16
    assert 0.9 < max(silu["size_bytes"], relu["size_bytes"]) / (0.045 * 2**20) <= 1
    assert relu["nonzero_share"] < 0.8 * silu["nonzero_share"]
    assert relu["modelled_cycles"] < silu["modelled_cycles"] and relu["map50"] > 0.5
    with pytest.raises(skipflow.SkipflowError, match="over the budget"):
        skipflow.quantize_detector(
            weights, weights.parent, tmp_path, skipflow.SmpqSettings(budget=0.01)
        )


def test_smpq_protects_no_layer_without_significance(tmp_path, weights, monkeypatch):
    measure = significance.measure_loss_increases
    monkeypatch.setattr(
        significance, "measure_loss_increases", lambda *arguments: -abs(measure(*arguments))
    )
    report = run_smpq(weights, tmp_path, "--threshold", 1, "--epochs", 0, "--choose-on", "val")
    assert report["critical_pairs"] == report["protected"] == []
    assert report["methods"]["smpq"]["bits"] == report["methods"]["qat"]["bits"]
    assert [finding[:8] for finding in report["findings"][:2]] == ["No pair ", "No layer"]
