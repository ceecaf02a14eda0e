"""The link between the tensors of a graph and those of its ONNX model."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.util.cleanup import cleanup_model

from skipflow.compiler.frontend.importer import lower_model
from skipflow.compiler.frontend.tensor_digests import hash_tensors
from skipflow.ir.graph import evaluate_nodes


def hash_output(model):
    return hash_tensors(model.graph)[model.graph.output[0].name]


def test_source_tensors_equal_the_onnx_tensors(model, frames):
    graph, cleaned = lower_model(model), cleanup_model(ModelWrapper(str(model)))
    names = {digest: name for name, digest in hash_tensors(cleaned.graph).items()}
    expected = execute_onnx(cleaned, {"global_in": frames[:1]}, return_full_exec_context=True)
    actual = evaluate_nodes(graph.nodes, {"x": frames[:1]})
    assert [source.layout is None for source in graph.source_tensors] == [True] * 2 + [False] * 2
    for source in graph.source_tensors:
        values = (actual[source.name].astype(float) - source.zero_point) * source.scale
        values = source.layout.to_model(values) if source.layout else values
        assert np.array_equal(values, expected[names[source.digest]])


def test_digest_is_independent_of_node_order(model):
    proto = onnx.load(model)
    expected = hash_output(proto)
    proto.graph.node.reverse()
    assert hash_output(proto) == expected


@pytest.mark.parametrize("edit", ["constant", "attribute", "op"])
def test_digest_covers_the_first_layer(model, edit):
    proto = onnx.load(model)
    original = hash_output(proto)
    nodes = {node.op_type: node for node in reversed(proto.graph.node)}
    if edit == "constant":
        bias = next(item for item in proto.graph.initializer if item.name == nodes["Conv"].input[2])
        bias.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(bias) * 1.001, bias.name))
    elif edit == "attribute":
        next(item for item in nodes["Conv"].attribute if item.name == "pads").ints[0] = 0
    else:
        nodes["Relu"].op_type = "Abs"
    assert hash_output(proto) != original
