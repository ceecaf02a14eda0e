"""`smpq --target fpga`, from an Ultralytics checkpoint to detections on the simulated board."""

import json
from collections import Counter

import numpy as np
import pytest

import skipflow
from bench.driver import BOARD_PYTHON
from skipflow.apps.detect import detector as detector_module
from skipflow.apps.detect.yolo import fpga_target
from skipflow.cli import main
from skipflow.hardware.boards import BOARDS
from skipflow.hardware.resources import Resources

OPTIONS = ["--target", "fpga", "--images", "32"]
FPS = 8000  # for 64x64 pixels


def create_command(weights, output_directory, *options):
    command = [
        "smpq",
        weights,
        "--data",
        weights.parent,
        "-o",
        output_directory,
        *OPTIONS,
        *options,
    ]
    return [*map(str, command)]


def read_report(directory):
    return json.loads((directory / "report.json").read_text())


def run_detect(image_path, model_directory, output_directory, backend):
    options = ["--model", model_directory, "-o", output_directory, "--backend", backend]
    assert main(["detect", *map(str, [image_path, *options])]) == 0
    return json.loads((output_directory / f"{image_path.stem}.json").read_text())


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory, weights):
    directory = tmp_path_factory.mktemp("fpga")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("skipflow.apps.detect.yolo.comparison.DRAW_COUNT", 10)
        options = "--alpha", 0.4, "--fps", FPS, "--epochs", 0
        assert main(create_command(weights, directory, *options)) == 0
    return directory


@pytest.fixture
def image_path(weights):
    return weights.parent / "images/val/00000050.jpg"


def test_one_segment_holds_every_mac_and_keeps_the_accuracy(model_directory):
    report = read_report(model_directory)
    fp32, smpq = report["methods"]["fp32"], report["methods"]["smpq"]
    assert smpq["map50"] > 0.98 * fp32["map50"] > 0.5
    widths = Counter(smpq["bits"].values())
    assert widths[16] == len(report["protected"]) > 0 and set(widths) == {8, 16}
    summary = skipflow.summarize_design(design := skipflow.load_design(model_directory / "design"))
    assert (summary.segment_count, summary.fpga_mac_fraction) == (1, 1)
    assert {row["op"] for row in summary.layers if row["placement"] == "host"} <= {"Quant"}
    assert summary.frame_source == "calibration"
    assert summary.cycles_per_frame < report["design"]["latency_cycles"] <= 200e6 / FPS
    (accelerator,) = design.accelerators
    assert len(accelerator.input_streams) == len(accelerator.output_streams) == 1
    assert "4 to 16 bits" in (model_directory / "report.html").read_text()


def test_detect_decodes_integers_to_the_boxes_of_ultralytics(
    tmp_path, model_directory, image_path, monkeypatch
):
    from ultralytics import YOLO

    pixels = np.uint8(np.rint(255 * skipflow.read_image(image_path).pixels))
    detector = skipflow.load_detector(model_directory)
    with monkeypatch.context() as patch:  # the host must not convert the frames to floats
        patch.delattr(detector_module, "start_design")
        objects = run_detect(image_path, model_directory, tmp_path, "cpu")["objects"]
        detections = detector(pixels).objects
    (expected,) = YOLO(model_directory / "model.onnx").predict(image_path)
    actual = [(*item["box"], item["confidence"], item["class_index"]) for item in objects]
    assert actual and np.allclose(actual, expected.boxes.data, atol=0.2, rtol=0)
    detector.design = None  # the QONNX file alone, through its float ports
    assert detector(pixels).objects == detections


def test_bitstream_packs_the_stored_design_and_the_model(tmp_path, model_directory, monkeypatch):
    monkeypatch.delenv("XILINX_VIVADO", raising=False)
    monkeypatch.setattr("skipflow.deploy.board.bitstream.find_spec", lambda _name: None)
    with pytest.raises(skipflow.SkipflowError, match="missing: Vivado"):
        skipflow.build_bitstream(tmp_path / "build", model_directory)
    packed, stored = map(
        skipflow.load_detector, (tmp_path / "build/work/board/model", model_directory)
    )
    assert packed.design.segments[0].plans == stored.design.segments[0].plans


def test_smpq_rejects_what_the_board_cannot_hold(tmp_path, weights, model_directory, monkeypatch):
    def quantize(**options):
        settings = skipflow.SmpqSettings(**{"target": "fpga", "images": 32} | options)
        skipflow.quantize_detector(weights, weights.parent, model_directory, settings)

    with pytest.raises(skipflow.SkipflowError, match="budget is 2, but it does not apply"):
        quantize(budget=2)
    with pytest.raises(skipflow.SkipflowError, match="fps is 30, but it does not apply"):
        quantize(target="cpu", fps=30)
    weight_count = sum(read_report(model_directory)["weights"].values())
    with monkeypatch.context() as patch, pytest.raises(skipflow.SkipflowError, match="alpha is 1"):
        patch.setattr(fpga_target, "compute_weight_budget", lambda _pipeline: 0.6 * weight_count)
        quantize(alpha=1)
    usable = Resources(1000, *fpga_target.fit.get_usable_resources(BOARDS["zcu102"])[1:])
    monkeypatch.setattr(fpga_target.fit, "get_usable_resources", lambda _board: usable)
    with pytest.raises(
        skipflow.SkipflowError, match=r"LUTs, and a zcu102 has 1,000.*lower --imgsz"
    ):
        quantize()


@pytest.mark.slow
def test_rtl_and_the_simulated_board_equal_cpu(tmp_path, model_directory, image_path, vendor_tools):
    from tests.deploy.board.test_driver import build_simulated_board, run_on_board

    cpu, rtl = (
        run_detect(image_path, model_directory, tmp_path / name, name) for name in ("cpu", "rtl")
    )
    assert rtl["objects"] == cpu["objects"] != [] and rtl["cycles"] <= 200e6 / FPS
    board_directory = build_simulated_board(tmp_path / "build", model_directory)
    command = ["detect", image_path, "--model", "model", "-o", tmp_path, "--backend", "pynq"]
    process = run_on_board(board_directory, *command, python=BOARD_PYTHON)
    assert process.returncode == 0, process.stderr
    board = json.loads((tmp_path / f"{image_path.stem}.json").read_text())
    boxes = [[item["box"] for item in result["objects"]] for result in (board, cpu)]
    assert np.allclose(*boxes, atol=1e-3) and board["cycles"] == pytest.approx(rtl["cycles"], 0.01)


@pytest.mark.slow
def test_relu_and_fine_tuning_give_a_sparser_design(tmp_path, weights, model_directory):
    assert main(create_command(weights, tmp_path, "--relu", 0.3, "--epochs", 1)) == 0
    silu, relu = map(read_report, (model_directory, tmp_path))
    assert relu["design"]["nonzero_share"] < 0.8 * silu["design"]["nonzero_share"]
    assert relu["design"]["segment_count"] == 1 and relu["methods"]["smpq"]["map50"] > 0.5
