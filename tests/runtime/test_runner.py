import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import skipflow
from bench.synthetic import (
    ConvSpec,
    ModelBuilder,
    QuantizerRange,
    generate_sparse_frames,
    write_random_chain,
)
from skipflow.cli import main
from skipflow.hardware.folding import Folding
from skipflow.hardware.layer import SKIP_MODES
from skipflow.toolchain import tools
from tests.random_graphs import FeatureMap, RandomGraph
from tests.reference import compute_qonnx_outputs, generate_random_frames, run_qonnx


def are_arrays_equal(results, expected):
    return all(map(np.array_equal, results, expected, strict=True))


def test_backends_agree_on_banks_sizes_and_batch_norm(tmp_path):
    specs = [ConvSpec(5, batch_norm=True), ConvSpec(3, batch_norm=True, output=None)]
    paths = [
        write_random_chain(tmp_path / f"{seed}.onnx", (2, 9, 9), QuantizerRange(), specs, seed=seed)
        for seed in range(3)
    ]
    design = skipflow.compile_model(paths, dsp=20, max_size=(12, 40))
    frames = [
        generate_random_frames((2, *size), QuantizerRange(), 0)[0]
        for size in ((12, 40), (1, 1), (9, 9), (3, 17))
    ]
    banks = [2, 0, 1, 2]
    cpu, rtl, hls = (skipflow.run(design, frames, name, banks) for name in ("cpu", "rtl", "hls"))
    assert are_arrays_equal(rtl.outputs, cpu.outputs)
    assert are_arrays_equal(hls.outputs, cpu.outputs)
    assert np.allclose(cpu.outputs[2], run_qonnx(paths[1], frames[2:3])[0], atol=1e-4)
    assert cpu.cycles is hls.cycles is None


def test_cli_runs_two_inputs_two_outputs_and_a_host_node(
    tmp_path, run_cli_expect_error, monkeypatch
):
    graph = RandomGraph(0)
    ModelBuilder.__init__(graph, (1, 3, 6, 8))
    first, second = (graph.add_quantizer(FeatureMap(name, (3, 6, 8))) for name in ("a", "b"))
    graph.is_1d, graph.feature_maps, graph.inputs = False, [second], ["a", "b"]
    intermediate = graph.add_activation(graph.add_convolution(first, 3))
    concatenated = FeatureMap(
        graph.add_node("Concat", [intermediate.name, second.name], axis=1), (6, 6, 8)
    )
    graph.outputs = [graph.add_host_op(concatenated).name, intermediate.name]
    path, frames = graph.write(tmp_path / "m.onnx"), graph.generate_frames(3)
    monkeypatch.chdir(tmp_path)
    for name, values in frames.items():
        np.save(name, values)
    assert (
        main(["compile", str(path), "-o", "d", "--calibrate", "a.npy", "--calibrate", "b.npy"]) == 0
    )
    assert len(skipflow.load_design("d").segments) == 2
    assert main(["run", "d", "a.npy", "b.npy", "-o", "y.npy"]) == 0
    assert are_arrays_equal(
        [np.load("y.npy"), np.load("y.1.npy")], compute_qonnx_outputs(path, frames)
    )
    assert "has the inputs ['a', 'b']" in run_cli_expect_error("run", "d", "a.npy", "-o", "z.npy")
    assert "has one each way; compile the model with --split" in run_cli_expect_error(
        "bitstream", "d", "-o", "out"
    )


@pytest.mark.slow
def test_skip_modes_reduce_cycles_without_changing_results(tmp_path):
    """Two layers, whose bias makes the second one's skip value non-zero."""
    shape = (8, 32, 32)
    path = write_random_chain(
        tmp_path / "m.onnx", shape, QuantizerRange(), [ConvSpec(8, bias=1)] * 2
    )
    empty, scattered = np.zeros((1, *shape)), generate_sparse_frames((1, *shape), 0.02, 0)
    plan = skipflow.compile_model(path, dsp=24)
    (segment,), folding = plan.segments, Folding(2, 4, 4, False)  # the skipping engine
    plans = tuple(replace(item, folding=folding) for item in segment.plans)
    plan = replace(plan, segments=(replace(segment, plans=plans),))
    cycles = {}
    for skip in SKIP_MODES:
        design = replace(plan, skip=skip)
        for name, frames in (("empty", empty), ("scattered", scattered)):
            result = skipflow.run(design, frames, "rtl")
            assert are_arrays_equal(result.outputs, skipflow.run(design, frames).outputs)
            cycles[skip, name] = result.cycles
    assert cycles["off", "empty"] == cycles["off", "scattered"]
    # The remaining cycles are output beats, and the border, where padding is not the skip value.
    assert cycles["value", "empty"] < cycles["column", "empty"] < 0.4 * cycles["off", "empty"]
    assert cycles["value", "scattered"] < 0.8 * cycles["column", "scattered"]


def test_run_command_reports_and_reuses_the_simulator(tmp_path, model, frames, monkeypatch):
    design, input_path, output_path, report = (
        str(tmp_path / name) for name in ("design", "x.npy", "y.npy", "run.json")
    )
    np.save(input_path, frames)
    assert (
        main(["compile", str(model), "-o", design, "--calibrate", input_path, "--dsp", "16"]) == 0
    )
    command = ["run", design, input_path, "-o", output_path, "--backend", "rtl", "--json", report]
    assert main(command) == 0
    monkeypatch.delattr(tools, "run_tool")  # so a second build would fail
    assert main(command) == 0
    assert np.array_equal(np.load(output_path), run_qonnx(model, frames))
    data = json.loads((tmp_path / "run.json").read_text())
    assert data["macs_dense"] == 2 * 10 * 12 * 9 * (3 * 4 + 4 * 2)
    assert data["macs_nonzero"] / data["peak_macs_per_cycle"] < data["cycles"]
    assert data["cycles"] < data["macs_dense"] / data["peak_macs_per_cycle"]
    assert data["peak_macs_per_cycle"] == 2 * data["dsp"] <= 32
    assert [(layer["op"], layer["placement"]) for layer in data["layers"]] == [
        ("Quant", "host"),
        *((op, "fpga") for op in ("Conv", "Relu", "Quant", "Conv", "Quant")),
    ]


@pytest.mark.parametrize(
    ("array", "expected_message"),
    [
        (np.zeros((3, 10, 12)), "expected [frames, 3, 10, 12]"),
        (np.zeros((0, 3, 10, 12)), "expected [frames, 3, 10, 12]"),
        (np.zeros(()), "one number"),
        (np.zeros((1, 10, 12, 3)), "expected [3, 10, 12]"),
        (np.zeros((1, 3, 10, 13)), "at most (3, 10, 12)"),
        (np.zeros((1, 3, 0, 12)), "too small"),
        (np.full((1, 3, 10, 12), np.nan), "finite real numbers"),
        (np.zeros((1, 3, 10, 12), complex), "finite real numbers"),
        (np.array([{}]), "numpy.save"),
    ],
)
def test_run_command_rejects_invalid_frames(
    tmp_path, model, run_cli_expect_error, array, expected_message
):
    skipflow.save_design(skipflow.compile_model(model), tmp_path / "design")
    np.save(tmp_path / "x.npy", array)
    assert expected_message in run_cli_expect_error(
        "run", tmp_path / "design", tmp_path / "x.npy", "-o", tmp_path / "y.npy"
    )


def test_run_command_rejects_invalid_arguments(
    tmp_path, model, frames, run_cli_expect_error, monkeypatch
):
    design, input_path, output_path = (tmp_path / name for name in ("design", "x.npy", "y.npy"))
    skipflow.save_design(skipflow.compile_model(model, dsp=5), design)
    np.save(input_path, frames)
    assert "overwrite an input" in run_cli_expect_error("run", design, input_path, "-o", input_path)
    assert "overwrite an input" in run_cli_expect_error(
        "run", design, input_path, "-o", output_path, "--json", design / "design.json"
    )
    assert "inside a file" in run_cli_expect_error(
        "run", design, input_path, "-o", input_path / "y", "--json", output_path
    )
    assert "from 0 to 0" in run_cli_expect_error(
        "run", design, input_path, "-o", output_path, "--bank", "1"
    )
    assert "cpu, rtl" in run_cli_expect_error(
        "run", design, input_path, "-o", output_path, "--backend", "gpu"
    )
    monkeypatch.setattr(tools, "get_tool_environment", lambda _tool: {"PATH": ""})
    assert "skipflow install verilator" in run_cli_expect_error(
        "run", design, input_path, "-o", output_path, "--backend", "rtl"
    )


def test_importing_the_runtime_does_not_import_the_toolchain():
    script = "import sys, skipflow.runtime.runner, skipflow.runtime.selftest; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "skipflow.runtime.backends" in modules
    assert "skipflow.toolchain" not in modules


def test_output_pipe_is_written_and_not_replaced(tmp_path, model, frames):
    design, input_path, output_path, pipe = (
        str(tmp_path / name) for name in ("design", "x.npy", "y.npy", "pipe")
    )
    skipflow.save_design(skipflow.compile_model(model), design)
    np.save(input_path, frames)
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        assert main(["run", design, input_path, "-o", output_path, "--json", pipe]) == 0
        assert json.load(reader)["backend"] == "cpu"
