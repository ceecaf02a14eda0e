"""Random graphs against qonnx's executor. `make graphs` runs more, also in simulation."""

import os

import numpy as np
import pytest

import skipflow
from skipflow.hardware.layer import SKIP_MODES
from skipflow.report.summary import estimate_cycles
from skipflow.util.errors import SkipflowError
from tests.random_graphs import RandomGraph
from tests.reference import compute_qonnx_outputs, run_onnxruntime
from tests.wide_graphs import WideGraph

SIMULATED_GRAPH_COUNT = int(os.environ.get("GRAPHS") or 4)
CPU_GRAPH_COUNT = 300 if os.environ.get("GRAPHS") else 60
# The random frames exceed the quantizers' ranges on purpose.
pytestmark = pytest.mark.filterwarnings("ignore:.*saturates")


def check_graph(directory, seed, backends):
    graph = RandomGraph(seed)
    path, frames = graph.write(directory / "graph.onnx"), graph.generate_frames(3)
    design = skipflow.compile_model(
        path,
        graph.generate_frames() if seed % 4 else None,
        skip=SKIP_MODES[seed % 5 % 3 - 1],
        board="pynq-z2" if seed % 7 == 0 else "zcu102",
        dsp=48,
    )
    skipflow.save_design(design, directory / "design", hdl=False)
    design, expected = (
        skipflow.load_design(directory / "design"),
        compute_qonnx_outputs(path, frames),
    )
    convs = [row for row in skipflow.describe_layers(design) if row["op"] in ("Conv", "Gemm")]
    assert {row["placement"] for row in convs} == {"fpga"}, convs
    estimated_cycles = len(expected[0]) * estimate_cycles(design, frames)  # it raises on a deadlock
    for backend in backends:
        result = skipflow.run(design, frames, backend)
        for actual, reference in zip(
            (result.outputs, *result.other_outputs), expected, strict=True
        ):
            np.testing.assert_array_equal(actual, reference, err_msg=f"seed {seed} on {backend}")
        if result.cycles:
            # In a run this short, a few cycles of latency in each layer add up.
            assert estimated_cycles == pytest.approx(
                result.cycles, rel=0.05 if result.cycles > 2000 else 0.06
            )


@pytest.mark.parametrize("first_seed", range(0, CPU_GRAPH_COUNT, 10))
def test_random_graphs_equal_qonnx_on_cpu(tmp_path, first_seed):
    for seed in range(first_seed, first_seed + 10):
        check_graph(tmp_path, seed, ["cpu"])


@pytest.mark.parametrize("seed", range(1000, 1000 + SIMULATED_GRAPH_COUNT))
def test_random_graph_equals_qonnx_in_simulation(tmp_path, seed):
    check_graph(tmp_path, seed, ["hls", "rtl"])


def check_wide_graph(directory, seed, backends):
    """Compare the maximum frame size and two smaller ones. Return how many sizes were accepted."""
    graph = WideGraph(seed)
    path, frames = graph.write(directory / "graph.onnx"), graph.generate_frames()
    try:
        design = skipflow.compile_model(path, frames if seed % 2 else None, dsp=48)
    except SkipflowError as error:
        if "can run on the FPGA" not in str(error):
            raise
        return 0
    skipflow.save_design(design, directory / "design", hdl=False)
    design, accepted_count = skipflow.load_design(directory / "design"), 0
    for crop in range(3):
        window = (..., *graph.to_model_axes([slice(-crop or None)] * 2))
        inputs = {name: array[window] for name, array in frames.items()}
        try:
            results = [skipflow.run(design, inputs, backend) for backend in backends]
        except SkipflowError as error:
            if not crop or "node '" not in str(error):
                raise
            continue
        accepted_count += 1
        expected = run_onnxruntime(path, inputs)
        for backend, result in zip(backends, results, strict=True):
            outputs = (result.outputs, *result.other_outputs)
            for actual, reference in zip(outputs, expected, strict=True):
                message = f"seed {seed}, crop {crop}, backend {backend}"
                np.testing.assert_array_equal(actual, reference, err_msg=message)
    return accepted_count


@pytest.mark.slow
def test_wide_graphs_on_cpu(tmp_path):
    accepted_counts = [check_wide_graph(tmp_path, seed, ["cpu"]) for seed in range(40)]
    assert {1, 3} <= set(accepted_counts)
