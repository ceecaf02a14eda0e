"""Valid models that need the host, against ONNX Runtime and Brevitas."""

import numpy as np
import onnx
import pytest
import torch
from brevitas import nn as qnn
from brevitas.export import export_qonnx
from onnx import TensorProto, helper

import skipflow
from skipflow.ir.conv import Conv
from skipflow.ir.host import QONNX_DOMAIN
from tests.compiler.frontend.lowering import OrtModel, find_ops, list_host_op_types, run_lowered


class Model(OrtModel):
    def __init__(self, batch_size=1):
        super().__init__((batch_size, 4, 6))
        self.append_layer()

    def append_layer(self):
        self.append_qdq()
        self.append("Conv", self.add_qdq_weights((4, 4, 1)))

    def add_integers(self, *values):
        return self.add_constant(values, np.int64)

    def add_data_condition(self):
        total = self.add_node("ReduceSum", ["x"], keepdims=0)
        return self.add_node("Greater", [total, self.add_constant(0)])


def make_graph(nodes, inputs=None, outputs=("result",)):
    """`nodes` are tuples of op type, inputs and output. `inputs` maps names to element types."""
    return helper.make_graph(
        [helper.make_node(op_type, sources, [target]) for op_type, sources, target in nodes],
        "body",
        [helper.make_tensor_value_info(*item, None) for item in (inputs or {}).items()],
        [onnx.ValueInfoProto(name=name) for name in outputs],
    )


def append_if(model, condition=None):
    branches = {
        "then_branch": make_graph([("Relu", [model.tensor], "result")]),
        "else_branch": make_graph([("Mul", [model.tensor, model.add_constant(-2)], "result")]),
    }
    model.tensor = model.add_node("If", [condition or model.add_data_condition()], **branches)


def append_loop(model):
    nodes = [("Identity", ["condition"], "next"), ("Add", ["state", "x"], "result")]
    inputs = {"index": TensorProto.INT64, "condition": TensorProto.BOOL, "state": TensorProto.FLOAT}
    body = make_graph(nodes, inputs, ("next", "result"))
    for info in body.input[:2]:
        info.type.tensor_type.shape.SetInParent()
    inputs = [model.add_constant(3, np.int64), model.add_constant(True, bool), model.tensor]
    model.tensor = model.add_node("Loop", inputs, body=body)


def append_scan(model):
    nodes = [
        ("Mul", ["state", model.add_constant(0.5)], "decayed"),
        ("Add", ["decayed", "step"], "result"),
        ("Identity", ["result"], "element"),
    ]
    body = make_graph(nodes, dict.fromkeys(("state", "step"), 1), ("result", "element"))
    inputs = [model.add_constant(np.zeros((model.shape[0], 4))), model.tensor]
    axes = {"scan_input_axes": [2], "scan_output_axes": [2]}
    model.add_node("Scan", inputs, body=body, num_scan_inputs=1, **axes)
    model.nodes[-1].output.append("scanned")
    model.tensor = "scanned"


def append_lstm(model):
    model.append("Transpose", perm=(2, 0, 1))
    weights = (model.add_constant(model.rng.normal(size=(1, 16, 4))) for _ in range(2))
    state = model.add_constant(np.zeros((1, model.shape[0], 4)))
    model.append("LSTM", *weights, "", "", state, state, hidden_size=4)
    model.append("Squeeze", model.add_integers(1))
    model.append("Transpose", perm=(1, 2, 0))


def append_attention(model):
    """Two heads are merged with the batch axis, and the mask is infinite."""
    batch_size = model.shape[0]
    model.append("Add", model.add_constant([0, 0, 0, 0, 0, -np.inf]))
    model.append("Max", model.add_constant(-1))
    model.append("Transpose", perm=(2, 0, 1))
    model.append("Reshape", model.add_integers(6, 2 * batch_size, 2))
    model.append("Transpose", perm=(1, 0, 2))
    scores = model.add_node(
        "MatMul", [model.tensor, model.add_node("Transpose", [model.tensor], perm=(0, 2, 1))]
    )
    model.tensor = model.add_node("MatMul", [model.add_node("Softmax", [scores]), model.tensor])
    model.append("Transpose", perm=(0, 2, 1))
    model.append("Reshape", model.add_integers(batch_size, 4, 6))


def append_sequence(model):
    model.append("SplitToSequence", model.add_constant(3, np.int64), axis=2)
    model.append("SequenceErase")
    model.append("ConcatFromSequence", axis=2)


def append_narrow_float(model, element_type):
    model.append("Cast", to=element_type)
    model.append("Cast", to=TensorProto.FLOAT)


def append_float8_quantizer(model):
    scale = model.add_constant(0.5)
    model.constants.append(helper.make_tensor("zero", TensorProto.FLOAT8E4M3FN, [], [0]))
    model.append("QuantizeLinear", scale, "zero")
    model.append("DequantizeLinear", scale, "zero")


def append_float16(model):
    model.append("Cast", to=TensorProto.FLOAT16)
    model.append_qdq(0.125, np.float16)  # no value needs rounding
    model.append("Conv", model.add_qdq_weights((4, 4, 1), np.float16))
    model.append("Max", model.add_constant(0.25, np.float16))
    model.append("Cast", to=TensorProto.FLOAT)


def append_dynamic_quantization(model):
    model.append("DynamicQuantizeLinear")
    model.nodes[-1].output.extend(["scale", "zero_point"])
    model.append("ConvInteger", model.add_constant(np.ones((4, 4, 1)), np.uint8), "zero_point")
    model.append("Cast", to=TensorProto.FLOAT)
    model.append("Mul", "scale")


def append_conv3d(model):
    model.append_qdq()
    model.append("Reshape", model.add_integers(0, 4, 1, 2, 3))
    model.append("Conv", model.add_qdq_weights((4, 4, 1, 2, 2)))
    model.append("Reshape", model.add_integers(0, 4, -1))


def append_function(model):
    nodes = [helper.make_node("Abs", ["a"], ["b"])]
    opsets = [helper.make_opsetid("", 21)]
    model.functions.append(helper.make_function("local", "Block", ["a"], ["b"], nodes, opsets))
    model.append("Block", domain="local")


def append_integer_division(model):
    model.append("Cast", to=TensorProto.INT32)
    divisor = model.add_node(
        "Add", [model.add_node("Abs", [model.tensor]), model.add_constant(1, np.int32)]
    )
    model.tensor = model.add_node("Div", [model.add_constant(24, np.int32), divisor])
    model.append("Cast", to=TensorProto.FLOAT)


LAYERS = {
    "if": append_if,
    "loop": append_loop,
    "scan": append_scan,
    "lstm": append_lstm,
    "attention": append_attention,
    "sequence": append_sequence,
    "bfloat16": lambda model: append_narrow_float(model, TensorProto.BFLOAT16),
    "float8": append_float8_quantizer,
    "float16": append_float16,
    "dynamic": append_dynamic_quantization,
    "conv3d": append_conv3d,
    "function": append_function,
    "division": append_integer_division,
}


@pytest.mark.parametrize(
    ("layer", "batch_size"),
    [
        *((layer, 1) for layer in LAYERS),
        *((layer, 2) for layer in ("loop", "scan", "lstm", "attention", "conv3d")),
        ("attention", 6),  # which is also the sequence length
    ],
)
def test_host_layer_between_convolutions_equals_onnxruntime(tmp_path, layer, batch_size):
    model = Model(batch_size)
    LAYERS[layer](model)
    model.append_layer()
    path = model.assert_equals_onnxruntime(tmp_path)
    assert len(find_ops(path, Conv)) == 2 + (layer == "float16")


@pytest.mark.parametrize("axis", [0, 1])
def test_output_whose_batch_axis_is_moved_or_merged(tmp_path, axis):
    model = Model(batch_size=2)
    if axis:
        model.append("Transpose", perm=(1, 0, 2))
    else:
        model.append("Reshape", model.add_integers(8, 6))
    model.assert_equals_onnxruntime(tmp_path, axis)


def test_output_that_combines_the_batch_is_rejected(tmp_path):
    model = Model(batch_size=2)
    model.append("ReduceSum", model.add_integers(0), keepdims=0)
    with pytest.raises(skipflow.SkipflowError, match="combines the 2 frames of a batch"):
        skipflow.compile_model(model.write(tmp_path))


@pytest.mark.parametrize("width", [6, 7])
def test_if_on_a_shape_is_inlined_and_fixes_the_size(tmp_path, width):
    model = Model()
    length = model.add_node("Shape", ["x"], start=2)
    append_if(model, model.add_node("Equal", [length, model.add_integers(width)]))
    model.append_layer()
    path = model.assert_equals_onnxruntime(tmp_path)
    assert not list_host_op_types(path)
    with pytest.raises(skipflow.SkipflowError, match=r"'Shape_\d+' is built for exactly"):
        run_lowered(path, np.zeros((1, 4, 5)))


def test_layer_whose_input_shape_depends_on_values_stays_on_the_host(tmp_path):
    model = Model()
    branches = {
        "then_branch": make_graph([("Identity", [model.tensor], "result")]),
        "else_branch": make_graph(
            [("Tile", [model.tensor, model.add_integers(1, 1, 2)], "result")]
        ),
    }
    model.tensor = model.add_node("If", [model.add_data_condition()], **branches)
    model.append_layer()
    model.append("ReduceSum", model.add_integers(2))
    assert "Conv" in list_host_op_types(model.assert_equals_onnxruntime(tmp_path))


def test_float16_quantizer_on_the_host_rounds_to_even(tmp_path):
    model = OrtModel((1, 4), np.float16)
    model.append(
        "QuantizeLinear", model.add_constant(1, np.float16), model.add_constant(0, np.int8)
    )
    frames = np.array([[0.9, 1.5, 2.5, -0.6]])
    assert run_lowered(model.write(tmp_path), frames).tolist() == [[1, 2, 2, -1]]


def test_quantized_embedding_feeds_the_fpga(tmp_path):
    model = OrtModel((1, 6), np.int64)
    model.tensor = model.add_node("Gather", [model.add_qdq_weights((256, 4)), "x"])
    model.append("MatMul", model.add_qdq_weights((4, 3)))
    path = model.assert_equals_onnxruntime(tmp_path)
    assert list_host_op_types(path) == ["Gather"]
    with pytest.raises(skipflow.SkipflowError, match=r"'Gather_1' fails on the host \(indices"):
        run_lowered(path, np.full((1, 6), 256))


@pytest.mark.parametrize("options", [{"bidirectional": True}, {"coupled_input_forget_gates": True}])
def test_quant_lstm_equals_brevitas(tmp_path, options):
    torch.manual_seed(0)
    lstm, frames = qnn.QuantLSTM(3, 4, batch_first=True, **options), torch.randn(3, 5, 3)
    lstm(frames)  # collects the statistics of the scales
    export_qonnx(lstm.eval(), frames[:1], tmp_path / "m.onnx", opset_version=14, dynamo=False)
    expected = lstm(frames)[0].detach().numpy()
    np.testing.assert_allclose(
        run_lowered(tmp_path / "m.onnx", frames.numpy()), expected, atol=1e-6
    )


def append_float_quant(model):
    parameters = map(model.add_constant, (0.5, 4, 3, 7, 448))
    attributes = {"has_inf": 0, "has_nan": 1, "has_subnormal": 1, "saturation": 1}
    model.append(
        "FloatQuant", *parameters, domain=QONNX_DOMAIN, rounding_mode="ROUND", **attributes
    )
    model.append("Conv", model.add_qdq_weights((4, 4, 1)))


@pytest.mark.parametrize(
    ("append_layer", "expected_cause"),
    [
        (append_dynamic_quantization, "its scale or zero-point is computed at run time"),
        (append_conv3d, "it is neither 1-D nor 2-D"),
        (append_float_quant, "it quantizes to a floating-point type"),
        (
            lambda model: model.append("Conv", model.add_qdq_weights((4, 4, 1))),
            "its input is not quantized",
        ),
    ],
)
def test_model_with_no_fpga_layer_is_rejected_with_the_cause(
    tmp_path, append_layer, expected_cause
):
    model = Model()
    model.nodes, model.tensor = [], "x"
    append_layer(model)
    with pytest.raises(skipflow.SkipflowError, match=rf"^no layer .*{expected_cause}\)"):
        skipflow.compile_model(model.write(tmp_path))
