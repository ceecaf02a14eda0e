"""Replacing subgraphs with nodes does not change what a model computes."""

import os
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.custom_op.general.multithreshold import multithreshold

import skipflow
from bench.synthetic import QuantizerRange
from skipflow.deploy.finn.blocks import list_blocks
from skipflow.deploy.finn.plugin.conversions import compute_thresholds
from skipflow.ir.boundary import Quantize
from skipflow.ir.integers import IntRange
from tests.deploy.finn.networks import SHAPE, NetworkBuilder
from tests.random_graphs import RandomGraph
from tests.reference import compute_qonnx_outputs

pytestmark = pytest.mark.filterwarnings("ignore")


@given(
    st.sampled_from([1.0, -0.25]) | st.floats(1 / 1024, 8, width=32),
    st.integers(-128, 127),
    st.sampled_from([IntRange(-128, 127), IntRange(-7, 7), IntRange(0, 255), IntRange(0, 1)]),
)
def test_thresholds_equal_the_quantizer_at_and_beside_ties(scale, zero_point, value_range):
    stream = SimpleNamespace(min_value=value_range.low, max_value=value_range.high)
    thresholds = compute_thresholds(stream, np.array([scale]), np.array([-zero_point * scale]))
    ties = np.float32((np.arange(-130, 258) + 0.5 - zero_point) * scale)
    values = np.stack([np.nextafter(ties, -np.inf), ties, np.nextafter(ties, np.inf)])[None, None]
    actual = multithreshold(values * np.sign(scale), thresholds)[0] + value_range.low
    assert np.array_equal(actual, Quantize(scale, zero_point, value_range)(values))


@pytest.mark.parametrize("pad", [0, 1])
def test_bipolar_input_has_one_threshold_node(tmp_path, finn_session, pad):
    from skipflow.deploy.finn.step import insert_nodes

    network = NetworkBuilder(quantizer=QuantizerRange(1, signed=True))
    network.append("Conv", network.add_weights((3, 2, 3, 3)), pads=(pad,) * 4)
    design = skipflow.compile_model(path := network.save(tmp_path / "m.onnx"), dsp=8)
    model = insert_nodes(ModelWrapper(str(path)), design, design.segments, "rtl", tmp_path)
    assert [node.op_type for node in model.graph.node[:2]] == ["MultiThreshold", "Transpose"]
    frames = np.random.default_rng(0).integers(-1, 2, (1, *SHAPE)).astype(np.float32)
    (result,) = execute_onnx(model, {"global_in": frames}).values()
    assert np.array_equal(result, compute_qonnx_outputs(path, {"x": frames})[0])


@pytest.mark.parametrize("seed", range(int(os.environ.get("GRAPHS") or 4)))
def test_random_graph_with_nodes_equals_qonnx(tmp_path, finn_session, seed):
    """Even seeds replace each segment, and odd seeds every other block."""
    from skipflow.deploy.finn.step import insert_nodes

    graph = RandomGraph(seed)
    path, frames = graph.write(tmp_path / "graph.onnx"), graph.generate_frames(1)
    design = skipflow.compile_model(path, dsp=48)
    segments = design.segments
    if seed % 2:
        segments = [block for segment in segments for block in list_blocks(design, segment)][::-2][
            ::-1
        ]
    model = insert_nodes(ModelWrapper(str(path)), design, segments, "rtl", tmp_path)
    assert len(model.get_nodes_by_op_type("SkipflowChain_rtl")) == len(segments)
    if not seed % 2:
        assert not {"Conv", "Gemm"} & {node.op_type for node in model.graph.node}
    names = [info.name for info in model.graph.input]
    tensors = execute_onnx(model, dict(zip(names, map(np.float32, frames.values()), strict=True)))
    for info, expected in zip(model.graph.output, compute_qonnx_outputs(path, frames), strict=True):
        np.testing.assert_array_equal(tensors[info.name], expected)
