"""`make stitch DATA=...`: published networks through finn-plus, simulated as FINN stitched them."""

import os
from pathlib import Path

import numpy as np
import pytest

from skipflow.compiler.frontend.importer import lower_model
from skipflow.ir.graph import evaluate_nodes
from tests.deploy.finn.stitching import simulate_stitched_design
from tests.reference import run_onnxruntime

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("name", ["resnet8_int8", "mobilenet_vww_int8"])
def test_stitched_design_equals_the_reference(tmp_path, build, zero_skipping, name):
    directory = Path(os.environ["DATA"], "zoo", name)
    path, frames = directory / "model.onnx", np.load(directory / "test.npy")[:2]
    step = zero_skipping(np.load(directory / "calibration.npy")[:2])
    model = build(path, step, target_fps=200)
    assert len(model.get_nodes_by_op_type("SkipflowChain_rtl")) == 1
    (integers,) = simulate_stitched_design(model, tmp_path / "out/stitched_ip", [frames])

    graph = lower_model(path)
    dequantize = graph.nodes[-1]
    results = np.concatenate([dequantize.op(row[:, None, None]) for row in integers])
    for frame, result in zip(frames, results, strict=True):
        tensors = evaluate_nodes(graph.nodes, {graph.inputs[0].name: frame[None]})
        assert np.array_equal(result, tensors[dequantize.output][0])
    (expected,) = run_onnxruntime(path, {graph.inputs[0].name: frames})
    # ONNX Runtime computes in float32, so a rare value rounds differently, and so do later layers.
    assert np.array_equal(results.argmax(axis=1), expected.argmax(axis=1))
