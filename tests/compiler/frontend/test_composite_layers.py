"""The forms of transposed convolutions, shuffles and sums that random graphs do not reach."""

import numpy as np
import pytest

from bench.synthetic import ModelBuilder, QuantizerRange
from skipflow.compiler.frontend.importer import lower_model
from skipflow.ir.graph import evaluate_nodes
from skipflow.ir.host import Host
from tests.reference import run_onnxruntime

S8 = QuantizerRange(signed=True)


def add_convolution(model, op_type, shape, **attributes):
    weights = np.random.default_rng(0).integers(-7, 8, shape) / 8
    model.append(
        op_type, model.add_quant_node(model.add_constant(weights), 1 / 8, S8), **attributes
    )


def create_model():
    """Return a model whose tensor is a quantized convolution with four channels."""
    model = ModelBuilder((1, 2, 5, 6))
    model.quantize(1 / 8, QuantizerRange(4, zero_point=3))
    add_convolution(model, "Conv", (4, 2, 1, 1))
    model.quantize(1 / 8, QuantizerRange(4, zero_point=6))
    return model


def check_model(model, directory):
    """Compare the lowered model with ONNX Runtime. Return the ops after the first layer."""
    path = model.save(directory / "model.onnx")
    graph, inputs = lower_model(path), {"x": np.random.default_rng(0).normal(size=model.shape)}
    actual = evaluate_nodes(graph.nodes, {"x": np.float32(inputs["x"])})[graph.outputs[0]]
    np.testing.assert_array_equal(actual, run_onnxruntime(path, inputs)[0])
    return [node.op for node in graph.nodes[3:]]


def get_type_names(ops):
    return " ".join(type(op).__name__ for op in ops)


def test_conv_transpose_with_kernel_equal_to_stride_has_no_extra_weights(tmp_path):
    model = create_model()
    add_convolution(model, "ConvTranspose", (4, 3, 2, 3), strides=(2, 3))
    model.quantize(1 / 4, QuantizerRange(4))
    ops = check_model(model, tmp_path)
    assert get_type_names(ops) == "Conv Requant Upsample Dequantize"
    assert (ops[0].weights.shape, ops[0].pads) == ((18, 4, 1, 1), (0, 0, 0, 0))


@pytest.mark.parametrize(
    "attributes",
    [
        {"auto_pad": "SAME_UPPER"},
        {"auto_pad": "SAME_LOWER"},
        {"auto_pad": "VALID"},
        {"output_shape": (10, 17)},
        {"output_shape": (8, 18), "auto_pad": "SAME_UPPER"},
        {"pads": (5, 6, 0, 1)},
    ],
    ids=str,
)
def test_conv_transpose_padding(tmp_path, attributes):
    model = create_model()
    add_convolution(model, "ConvTranspose", (4, 3, 3, 4), strides=(2, 3), **attributes)
    assert "Host" not in get_type_names(check_model(model, tmp_path))


@pytest.mark.parametrize(("inner_scale", "is_on_fpga"), [(1 / 8, True), (1 / 2, False)])
def test_channel_shuffle_with_qdq_pairs(tmp_path, inner_scale, is_on_fpga):
    model = create_model()

    def add_pair(scale):
        parameters = model.add_constant(scale), model.add_constant(6, np.uint8)
        model.append("QuantizeLinear", *parameters)
        model.append("DequantizeLinear", *parameters)

    model.append("Reshape", model.add_constant((1, 2, 2, 5, 6), np.int64))
    add_pair(inner_scale)
    model.append("Transpose", perm=(0, 2, 1, 3, 4))
    add_pair(1 / 8)
    model.append("Reshape", model.add_constant((1, 4, 5, 6), np.int64))
    add_convolution(model, "Conv", (2, 4, 1, 1))
    names = get_type_names(check_model(model, tmp_path))
    assert (names == "GatherChannels Conv Dequantize") == is_on_fpga


@pytest.mark.parametrize(("axis", "is_on_fpga"), [(1, True), (3, False)])
def test_reversed_slice(tmp_path, axis, is_on_fpga):
    model = create_model()
    model.append("Slice", *(model.add_constant([n], np.int64) for n in (-1, -100, axis, -2)))
    assert ("Host" not in get_type_names(check_model(model, tmp_path))) == is_on_fpga


def test_wide_activation_with_too_many_thresholds_runs_on_the_host(tmp_path):
    model = ModelBuilder((1, 2, 5, 6))
    model.quantize(2**-12, QuantizerRange(16, signed=True))
    add_convolution(model, "Conv", (4, 2, 1, 1))
    model.append("Add", model.add_constant(np.arange(4).reshape(4, 1, 1) / 8))
    model.append("HardSigmoid", alpha=0.25)
    model.quantize(2**-16, QuantizerRange(16))
    quantizer = check_model(model, tmp_path)[-1]
    assert isinstance(quantizer, Host)
    assert "thresholds, and the limit is 131,072" in quantizer.reason
