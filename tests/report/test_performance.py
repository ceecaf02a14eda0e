"""The summary that `compile` prints, and writes with `--json`."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

import skipflow
from bench.synthetic import ConvSpec, ModelBuilder, QuantizerRange, write_random_chain
from skipflow.cli import main
from skipflow.report.finn_cost.estimate import estimate_design_finn_cost
from skipflow.report.summary import estimate_cycles
from skipflow.report.text import format_summary


@pytest.mark.parametrize("source", ["calibration", "synthetic"])
def test_compile_prints_and_writes_the_summary(tmp_path, model, frames, capsys, source):
    np.save(tmp_path / "x.npy", frames)
    options = ["--dsp=12", f"-o{tmp_path}/design", f"--json={tmp_path}/design/summary.json"]
    options += [f"--calibrate={tmp_path}/x.npy"] * (source == "calibration")
    assert main(["compile", str(model), *options]) == 0
    data = json.loads((tmp_path / "design/summary.json").read_text())
    design, output = skipflow.load_design(tmp_path / "design"), capsys.readouterr().out
    assert data == asdict(skipflow.summarize_design(design))
    expected = {"architecture": "dataflow", "figures": "modelled", "frame_source": source}
    expected |= {"dsp": design.dsp_count, "uram": 0, "segment_count": 1, "fpga_mac_fraction": 1}
    assert {key: data[key] for key in expected} == expected
    assert data["frames_per_second"] == 200e6 / data["cycles_per_frame"]
    fractions = {"lut": data["lut"] / 274_080, "dsp": data["dsp"] / 2520}
    fractions["bram36"] = data["bram36"] / 912
    assert data["utilization"] == fractions[data["binding_resource"]] == max(fractions.values())
    cost = data["cycles_per_frame"] * data["utilization"]
    finn_cost = estimate_design_finn_cost(design, pumped=False).cost
    assert data["gain_over_finn"] == pytest.approx(finn_cost / cost)
    heading, architecture, speed, _, resources, segments, finn = output.splitlines()[-7:]
    assert data["architecture"] in architecture
    assert heading.startswith("Modelled, not measured")
    assert source in heading
    assert f"{data['frames_per_second']:,.0f} frames a second at 200 MHz" in speed
    assert f"{data['lut']:,} LUT, {data['dsp']} DSP" in resources
    assert "1, with 100% of the MACs" in segments
    assert f"{data['gain_over_finn']:.2f}x: default FINN's cost" in finn


def test_cycles_per_frame_exclude_the_pipeline_fill(model, frames):
    design = skipflow.compile_model(model, frames[:1], dsp=12)
    summary = skipflow.summarize_design(design)
    totals = [count * estimate_cycles(design, frames[[0] * count]) for count in (1, 11)]
    assert summary.latency_cycles == totals[0] > 1.1 * summary.cycles_per_frame
    assert summary.cycles_per_frame == pytest.approx((totals[1] - totals[0]) / 10, abs=1)


def test_cycles_are_for_the_largest_frame(tmp_path, monkeypatch):
    monkeypatch.setattr("skipflow.compiler.planner.calibration._SAMPLE_PIXELS", 500)
    path = write_random_chain(tmp_path / "m.onnx", (2, 256, 8), QuantizerRange(), [ConvSpec(2)])
    design = skipflow.compile_model(path, dsp=4, skip="off")
    for frames in (None, np.zeros((1, 2, 64, 8))):  # synthetic frames are cropped too
        cycles = skipflow.summarize_design(design, frames).cycles_per_frame
        assert cycles == pytest.approx(estimate_cycles(design, None), rel=0.05)


def test_mac_fraction_counts_the_host_layers(tmp_path):
    model = ModelBuilder((1, 2, 4, 4))
    model.quantize(1, QuantizerRange())
    weights = model.add_constant(np.ones((3, 2, 1, 1)))
    model.append("Conv", model.add_quant_node(weights, 1.0, QuantizerRange(signed=True)))
    model.append("Conv", model.add_constant(np.full((5, 3, 2, 2), 0.3)))
    model.append("Flatten")
    model.append("MatMul", model.add_constant(np.full((45, 7), 0.3)))
    design = skipflow.compile_model(model.save(tmp_path / "m.onnx"), dsp=2)
    fpga_macs, host_macs = 16 * 3 * 2, 9 * 5 * 3 * 4 + 45 * 7
    fraction = skipflow.summarize_design(design).fpga_mac_fraction
    assert fraction == fpga_macs / (fpga_macs + host_macs)


def test_released_design_has_a_summary():
    design = skipflow.load_design(Path(__file__).parents[1] / "released/v3/design0")
    summary = skipflow.summarize_design(design)
    assert summary.cycles_per_frame == int(sum(item.profile.cycles for item in design.segments))
    assert "from an earlier version" in format_summary(summary)[-1]


@pytest.mark.parametrize(
    ("name", "expected_message"),
    [
        ("model.onnx", "overwrite an input"),
        ("design", "part of the design"),
        ("design/design.json", "part of the design"),
        ("design/hdl/summary.json", "part of the design"),
        ("model.onnx/summary.json", "inside a file"),
    ],
)
def test_compile_rejects_a_destructive_json_path(
    tmp_path, model, run_cli_expect_error, name, expected_message
):
    options = "-o", tmp_path / "design", "--json", tmp_path / name
    assert expected_message in run_cli_expect_error("compile", model, *options)


@pytest.mark.parametrize("is_calibrated", [False, True])
@pytest.mark.parametrize("fps", [30_000, 333_333.3])
def test_summary_reaches_the_requested_frame_rate(tmp_path, model, frames, fps, is_calibrated):
    np.save(tmp_path / "x.npy", frames)
    options = [f"--fps={fps}", f"-o{tmp_path}/design", f"--json={tmp_path}/summary.json"]
    options += [f"--calibrate={tmp_path}/x.npy"] * is_calibrated
    assert main(["compile", str(model), *options]) == 0
    assert json.loads((tmp_path / "summary.json").read_text())["frames_per_second"] >= fps


@pytest.mark.parametrize(
    ("fps", "expected_message"),
    [("0", "fps is 0"), ("nan", "fps is nan"), ("fast", "--fps"), ("1e9", "frames a second")],
)
def test_compile_rejects_an_invalid_frame_rate(
    tmp_path, model, run_cli_expect_error, fps, expected_message
):
    options = "-o", tmp_path / "design", "--json", tmp_path / "summary.json", f"--fps={fps}"
    assert expected_message in run_cli_expect_error("compile", model, *options)


def test_double_rate_is_compared_with_pumped_finn(tmp_path, model, capsys):
    options = ["--double-rate", "--dsp=8", f"-o{tmp_path}/d", f"--json={tmp_path}/summary.json"]
    assert main(["compile", str(model), *options]) == 0
    data = json.loads((tmp_path / "summary.json").read_text())
    design = skipflow.load_design(tmp_path / "d")
    assert data["double_rate"] is data["finn"]["pumped"] is True
    assert data["finn"]["cost"] == estimate_design_finn_cost(design, pumped=True).cost
    assert "pumped FINN" in capsys.readouterr().out


def test_compile_shows_progress_on_a_terminal(tmp_path, model, monkeypatch, capsys):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert main(["compile", str(model), "--dsp=8", f"-o{tmp_path}/design"]) == 0
    assert "planning segment 1 of 1" in capsys.readouterr().err
