"""Reference implementations, and Hypothesis strategies for random models."""

import numpy as np
import onnx
import onnxruntime
from hypothesis import strategies as st
from onnx import helper, numpy_helper
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.transformation.infer_shapes import InferShapes
from qonnx.util.cleanup import cleanup_model

from bench.synthetic import ConvSpec, QuantizerRange


def compute_qonnx_outputs(path, inputs):
    """Return every output of qonnx's executor. `inputs` maps expanded input name to its frames."""
    frames = next(iter(inputs.values()))
    model = ModelWrapper(str(path)).transform(InferShapes())
    if not model.check_all_tensor_shapes_specified():
        model = cleanup_model(model, override_inpsize=(1, *frames[0].shape))
    names = [port.name for port in model.graph.input]
    results = [
        execute_onnx(
            model, {name: np.float32(frame[None]) for name, frame in zip(names, row, strict=False)}
        )
        for row in zip(*inputs.values(), strict=True)
    ]
    return [np.concatenate([row[port.name] for row in results]) for port in model.graph.output]


def run_qonnx(path, frames):
    return compute_qonnx_outputs(path, {"": frames})[0]


def load_standard_model(path):
    """Return the model with its Quant nodes expanded to standard ops, for frames of any size."""
    model = onnx.load(path)
    graph = model.graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    nodes = [
        expanded
        for node in graph.node
        for expanded in (expand_quant(node, constants) if node.op_type == "Quant" else [node])
    ]
    graph.ClearField("node")
    graph.node.extend(nodes)
    for port in graph.input:
        port.type.tensor_type.ClearField("shape")
    return model


def run_onnxruntime(path, inputs):
    """Return every output for frames of any size."""
    model = load_standard_model(path)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    results = [
        session.run(
            None, {name: np.float32(frame[None]) for name, frame in zip(inputs, row, strict=True)}
        )
        for row in zip(*inputs.values(), strict=True)
    ]
    return [np.concatenate(tensors) for tensors in zip(*results, strict=True)]


def expand_quant(node, constants):
    source, scale, zero_point, bits_name = node.input
    attributes, nodes = {attribute.name: attribute.i for attribute in node.attribute}, []
    bits, signed, narrow = int(constants[bits_name]), attributes["signed"], attributes["narrow"]

    def add_node(op_type, *inputs, **attributes):
        name = f"{node.output[0]}/{len(nodes)}"
        nodes.append(helper.make_node(op_type, inputs, [name], **attributes))
        return name

    def add_constant(value):
        return add_node("Constant", value_float=float(value))

    integers = add_node("Add", add_node("Div", source, scale), zero_point)
    if bits == 1 and signed:
        positive = add_node("GreaterOrEqual", integers, add_constant(0))
        integers = add_node("Where", positive, add_constant(1), add_constant(-1))
    else:
        half = 2 ** (bits - 1)
        bounds = (narrow - half, half - 1) if signed else (0, 2 * half - 1 - narrow)
        integers = add_node("Round", add_node("Clip", integers, *map(add_constant, bounds)))
    centered = add_node("Sub", integers, zero_point)
    return [*nodes, helper.make_node("Mul", [centered, scale], node.output)]


@st.composite
def activation_ranges(draw):
    bits, signed = draw(st.integers(2, 8)), draw(st.booleans())
    return QuantizerRange(
        bits, signed, draw(st.booleans()), draw(st.sampled_from([0, 0, 1 - 2 * signed]))
    )


@st.composite
def conv_specs(draw, last=False, batch_norm=False):
    kernel = (draw(st.integers(1, 4)), draw(st.integers(1, 4)))
    return ConvSpec(
        outputs=draw(st.integers(1, 7)),
        kernel=kernel,
        pads=tuple(draw(st.integers(0, length - 1)) for length in kernel * 2),
        weights=QuantizerRange(
            draw(st.integers(2, 8)), draw(st.sampled_from([True, True, False])), draw(st.booleans())
        ),
        output=draw(st.none() | activation_ranges() if last else activation_ranges()),
        relu=draw(st.booleans()),
        batch_norm=batch_norm,
        bias=draw(st.sampled_from([-0.5, 0, 0.5])),
    )


@st.composite
def chains(draw):
    """Draw the arguments of `write_random_chain`."""
    specs = [*draw(st.lists(conv_specs(), max_size=2)), draw(conv_specs(last=True))]
    shape = (draw(st.integers(1, 5)), draw(st.integers(10, 13)), draw(st.integers(10, 13)))
    return shape, draw(activation_ranges()), specs, draw(st.integers(0, 1000))


def generate_random_frames(shape, int_range, seed, count=2):
    """Return frames of which half is zero. The rest is in half LSBs, and exceeds `int_range`."""
    rng = np.random.default_rng(seed)
    values = (
        rng.integers(
            -(2**int_range.bits) * int_range.signed - 4,
            2 ** (int_range.bits + 1) + 4,
            (count, *shape),
        )
        / 2
    )
    return (values * (rng.random(values.shape) < 0.5)).astype(np.float32)
