import numpy as np
import pytest

import skipflow
from bench.synthetic import ConvSpec, QuantizerRange, generate_sparse_frames, write_random_chain
from skipflow.hardware import netlist
from skipflow.report.summary import estimate_cycles

SHAPE = (16, 24, 32)


def get_layer_dsps(design):
    return [row["dsp"] for row in skipflow.describe_layers(design) if "dsp" in row]


@pytest.mark.parametrize("budget", [4, 9, 50, 128, 400])
def test_planner_uses_most_of_dsp_budget(tmp_path, budget):
    path = write_random_chain(tmp_path / "m.onnx", SHAPE, QuantizerRange(), [ConvSpec(16)] * 2)
    design = skipflow.compile_model(path, generate_sparse_frames((2, *SHAPE), 0.5, 0), dsp=budget)
    assert 0.7 * budget <= design.dsp_count <= budget


def test_planner_allocates_dsps_by_activation_density(tmp_path):
    path = write_random_chain(
        tmp_path / "m.onnx", SHAPE, QuantizerRange(), [ConvSpec(16, bias=0.1), ConvSpec(16)]
    )
    sparse, full = (
        get_layer_dsps(
            skipflow.compile_model(path, generate_sparse_frames((2, *SHAPE), density, 0), dsp=200)
        )
        for density in (0.1, 1.0)
    )
    assert sparse[0] < sparse[1]
    assert full[0] > full[1]


def test_skip_values_follow_bias_or_calibration_frames(tmp_path):
    path = write_random_chain(
        tmp_path / "m.onnx", SHAPE, QuantizerRange(), [ConvSpec(16, bias=1), ConvSpec(16)]
    )
    first, second = skipflow.compile_model(path).segments[0].plans
    assert not np.any(first.skip_values)
    assert np.all(second.skip_values)
    first, _ = skipflow.compile_model(path, np.full((1, *SHAPE), 77)).segments[0].plans
    assert first.skip_values == ((77,) * 16,)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--dsp", "3"], "at least 4 DSPs"),
        (["--dsp", "221", "--board", "pynq-z2"], "has 220 DSPs"),
        (["--board", "arty"], "zcu102, zcu104, kv260, pynq-z2"),
        (["--skip", "row"], "off, column, value"),
        (["--max-size", "0,5"], "change --max-size"),
        (["--max-size", "5"], "two numbers"),
    ],
)
def test_compile_rejects_invalid_options(
    tmp_path, model, run_cli_expect_error, options, expected_message
):
    assert expected_message in run_cli_expect_error(
        "compile", model, "-o", tmp_path / "design", *options
    )


@pytest.mark.parametrize(
    ("shape", "specs", "expected_message"),
    [
        ((64, 4, 8000), [ConvSpec(2)], "BRAM36 blocks, most for node 'Conv_2'"),
        ((400, 4, 4), [ConvSpec(400)], "the weights need 11.5 Mbit, most in node 'Conv_2'"),
        (
            (1, 1, 900),
            [ConvSpec(1, (1, 500), (0,) * 4)],
            "at least 250 DSPs, and the board has 220",
        ),
        ((5000, 1, 1), [ConvSpec(1, (1, 1), (0,) * 4)], "'Conv_2' has input pixels of 40,000 bits"),
    ],
)
def test_compile_rejects_network_too_large_for_board(
    tmp_path, run_cli_expect_error, shape, specs, expected_message
):
    path = write_random_chain(tmp_path / "m.onnx", shape, QuantizerRange(), specs)
    assert expected_message in run_cli_expect_error(
        "compile", path, "-o", tmp_path / "design", "--board", "pynq-z2"
    )


@pytest.mark.slow
def test_planner_fits_small_board(tmp_path):
    path = write_random_chain(
        tmp_path / "m.onnx", (32, 8, 512), QuantizerRange(), [ConvSpec(32)] * 14
    )
    large, small = (
        netlist.estimate_resources(
            skipflow.compile_model(path, board=board, dsp=220).accelerators[0]
        )
        for board in ("zcu102", "pynq-z2")
    )
    assert small.bram36 <= 0.9 * 140 < large.bram36
    assert small.lut <= 0.9 * 53_200


def test_frame_rate_without_overlap_limits_the_latency(tmp_path):
    shape, max_cycles = (4, 6, 8), 1000
    path = write_random_chain(tmp_path / "m.onnx", shape, QuantizerRange(), [ConvSpec(4)] * 4)
    frames, fps = generate_sparse_frames((1, *shape), 0.5, 0), 200e6 / max_cycles
    overlapped, serial = (
        estimate_cycles(skipflow.compile_model(path, frames, fps=fps, overlap=value), frames)
        for value in (True, False)
    )
    assert serial <= max_cycles < overlapped
    with pytest.raises(skipflow.SkipflowError, match="pass frames of the largest size"):
        skipflow.compile_model(path, frames[:, :, :3], fps=fps, overlap=False)
    with pytest.raises(skipflow.SkipflowError, match="out of reach") as raised:
        skipflow.compile_model(path, frames, fps=1e8, overlap=False)
    assert estimate_cycles(raised.value.design, frames) < serial
