import numpy as np
import pytest

import skipflow
from bench import zoo
from bench.dead_channels import find_dead_channels, prune_graph
from bench.networks import load_workloads
from bench.synthetic import ConvSpec, QuantizerRange, generate_sparse_frames, write_random_chain
from skipflow.compiler.frontend.importer import lower_model
from skipflow.ir.graph import evaluate_nodes
from skipflow.report.summary import estimate_cycles


def test_channels_that_are_dead_on_the_frames_are_removed(tmp_path):
    spec = ConvSpec(4, (1, 1), (0,) * 4)
    graph = lower_model(
        write_random_chain(tmp_path / "m.onnx", (4, 32, 32), QuantizerRange(), [spec])
    )
    frames = np.random.default_rng(0).integers(0, 256, (2, 4, 32, 32)).astype(np.float32)
    frames[:, :3] = np.reshape([0, 9, 0], (3, 1, 1))
    frames[0, 1, 0, :2] = frames[0, 2, 0, :3] = 200  # 0.098% and 0.146% of the pixels
    assert [*find_dead_channels(graph, frames).values()] == [{0: 0, 1: 9}]
    assert not find_dead_channels(graph, frames[:, :, :15])  # 960 pixels cannot resolve 0.1%
    pruned = prune_graph(graph, frames)
    assert [node.op.weights.shape[1] for node in pruned.nodes if hasattr(node.op, "weights")] == [2]
    expected, actual = (
        evaluate_nodes(item.nodes, {"x": frames[1:]})[graph.outputs[0]] for item in (graph, pruned)
    )
    assert np.array_equal(actual, expected)


def test_frame_interval_excludes_the_latency(tmp_path):
    path = write_random_chain(tmp_path / "m.onnx", (4, 4, 4), QuantizerRange(), [ConvSpec(4)] * 2)
    design, frames = skipflow.compile_model(path, dsp=8), generate_sparse_frames((1, 4, 4, 4), 1, 0)
    interval = zoo.compute_frame_interval(design, np.tile(frames, (2, 1, 1, 1)))
    assert interval < 0.9 * estimate_cycles(design, frames)
    assert interval == pytest.approx(estimate_cycles(design, np.tile(frames, (50, 1, 1, 1))), 0.05)


def test_zoo_table_has_the_gain_of_each_network_and_their_mean(tmp_path, capsys):
    for name, channel_count in (("narrow", 2), ("wide", 4)):
        (directory := tmp_path / "zoo" / name).mkdir(parents=True)
        specs, shape = [ConvSpec(channel_count)], (2, 4, 8, 8)
        write_random_chain(directory / "model.onnx", shape[1:], QuantizerRange(), specs)
        for seed, stem in enumerate(("calibration", "test")):
            np.save(directory / f"{stem}.npy", generate_sparse_frames(shape, 0.3, seed))
    zoo.compare_workloads(load_workloads(tmp_path, ["narrow", "wide"]), "single", ())
    output = capsys.readouterr().out
    headings, _, *lines = (line.split(" | ") for line in output.splitlines() if "|" in line)
    rows = [dict(zip(headings, line, strict=True)) for line in lines]
    gains = [float(row["gain"].rstrip("x")) for row in rows]
    expected = [float(row["FINN's cost"]) / float(row["cost"]) for row in rows]
    assert gains == pytest.approx(expected, rel=0.05, abs=0.01)
    mean = float(output.split("Geometric mean of 2: ")[1].split("x")[0])
    assert mean == pytest.approx(np.sqrt(np.prod(gains)), abs=0.01)
