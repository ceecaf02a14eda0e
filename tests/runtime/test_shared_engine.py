"""The shared engine's RTL, with its model of DDR, through the user's calls."""

import os
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import skipflow
from bench.synthetic import ConvSpec, QuantizerRange, write_random_chain
from skipflow.cli import main
from skipflow.hardware.shared.timing import KV260_MEMORY
from skipflow.report.summary import estimate_cycles
from skipflow.runtime.backends import simulated_engine
from skipflow.toolchain import tools
from tests.shared_graphs import (
    TINY,
    TWO_PORTS,
    FeatureGraph,
    SharedGraph,
    compile_graph,
    compile_shared,
    list_segment_frames,
)

GRAPH_COUNT = int(os.environ.get("GRAPHS") or 8)
pytestmark = pytest.mark.filterwarnings("ignore:.*saturates")


def check_rtl(design, frames, banks=None):
    """Return the simulated cycles, after comparing the outputs with `cpu`."""
    actual, expected = (skipflow.run(design, frames, name, banks) for name in ("rtl", "cpu"))
    np.testing.assert_equal(
        (actual.outputs, actual.other_outputs), (expected.outputs, expected.other_outputs)
    )
    return actual.cycles


def check_random_graphs(directory, config, seeds):
    for seed in seeds:
        graph = SharedGraph(seed)
        design = compile_graph(graph, directory, config, skip="value" if seed % 5 else "off")
        cycles = check_rtl(design, frames := graph.generate_frames())
        assert 2 * estimate_cycles(design, frames) == pytest.approx(cycles, rel=0.1), seed


# One test for each configuration, so that each simulator is built once.
def test_rtl_equals_cpu(tmp_path, capsys):
    check_random_graphs(tmp_path, TINY, range(1000, 1000 + GRAPH_COUNT))

    graph = FeatureGraph()
    design, frames = compile_graph(graph, tmp_path, TINY), graph.generate_frames(1)
    skipflow.save_design(design, tmp_path / "design")
    np.save(tmp_path / "x.npy", frames["x"])
    paths = [str(tmp_path / name) for name in ("design", "graph.onnx", "x.npy", "report.html")]
    assert main(["verify", *paths[:3], "--backend", "rtl"]) == 0
    assert main(["selftest", paths[0], "--backend", "rtl"]) == 0
    assert main(["report", paths[0], "--input", paths[2], "-o", paths[3]]) == 0
    assert "one after another on the shared engine" in (tmp_path / "report.html").read_text()
    assert main(["selftest", paths[0], "--backend", "hls"]) == 1
    assert "no HLS kernels" in capsys.readouterr().err

    # `verify` names the layer whose constants are wrong, and no other.
    (segment,) = design.segments
    ((first, *others),) = segment.engine.quantizers
    plan = replace(
        segment.engine, quantizers=((replace(first, levels=first.levels[::-1]), *others),)
    )
    skipflow.save_design(replace(design, segments=(replace(segment, engine=plan),)), paths[0])
    assert main(["verify", *paths[:3], "--backend", "rtl"]) == 1

    specs = [ConvSpec(20), ConvSpec(3, strides=(2, 2))]
    models = [
        write_random_chain(
            tmp_path / f"{seed}.onnx", (3, 9, 12), QuantizerRange(), specs, seed=seed
        )
        for seed in range(2)
    ]
    rng = np.random.default_rng(0)
    frames = [np.float32(rng.integers(0, 256, (3, *size))) for size in ((9, 12), (4, 5), (9, 12))]
    check_rtl(compile_shared(models, TINY), frames, [1, 0, 0])


@pytest.mark.slow
def test_rtl_equals_cpu_with_two_ports_at_single_rate(tmp_path):
    check_random_graphs(tmp_path, TWO_PORTS, range(2000, 2000 + 4 * GRAPH_COUNT))


@pytest.mark.slow
def test_cycles_include_the_latency_and_bandwidth_of_ddr(tmp_path):
    graph = FeatureGraph()
    design = compile_graph(graph, tmp_path, TINY)
    ((accelerator, frame),) = list_segment_frames(design, graph.generate_frames(1))
    slow_memory = KV260_MEMORY._replace(latency=200, beats_per_kilocycle=100)
    (expected, cycles), (actual, slow_cycles) = (
        simulated_engine.build_simulator(accelerator, memory=memory).collect_outputs([frame])
        for memory in (KV260_MEMORY, slow_memory)
    )
    np.testing.assert_equal(actual, expected)
    assert slow_cycles > max(1.5 * cycles, 10 * (len(accelerator.get_program().words) - 16))


@pytest.mark.slow
def test_exported_testbench_passes_and_detects_a_wrong_weight(tmp_path):
    design = compile_graph(FeatureGraph(), tmp_path, TINY)
    directory = skipflow.export_design(design, tmp_path / "export")
    command = [
        "make",
        "sim",
        f"VERILATOR={tools.find_tool('verilator')}",
        f"BUILD={tmp_path}/build",
    ]
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    assert "skipflow_top: PASS" in process.stdout, process.stderr
    program = np.fromfile(path := directory / "segment0/bank0/program.bin", np.uint8)
    constants = 16 * len(design.accelerators[0].get_program().instructions)
    program[constants : constants + 64] ^= 0x40
    program.tofile(path)
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    assert process.returncode != 0
    assert "bytes differ" in process.stderr
