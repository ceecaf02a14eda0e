import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper

import skipflow
from bench.synthetic import ModelBuilder, QuantizerRange, write_random_chain
from skipflow.cli import main
from skipflow.compiler.frontend.importer import lower_model
from tests.compiler.frontend.lowering import run_lowered
from tests.reference import activation_ranges, chains, conv_specs, generate_random_frames, run_qonnx


@settings(max_examples=80)
@given(chains())
def test_lowering_equals_qonnx_where_float32_is_exact(tmp_path, chain):
    path = write_random_chain(tmp_path / "chain.onnx", *chain, powers_of_two=True)
    frames = generate_random_frames(*chain[:2], seed=0)
    assert np.array_equal(run_lowered(path, frames), run_qonnx(path, frames))


@settings(max_examples=25)
@given(activation_ranges(), st.booleans().flatmap(lambda norm: conv_specs(batch_norm=norm)))
def test_lowering_differs_from_qonnx_rarely_and_by_one_lsb(tmp_path, input_range, spec):
    path = write_random_chain(tmp_path / "layer.onnx", (6, 150, 150), input_range, [spec])
    frames = generate_random_frames((6, 150, 150), input_range, seed=0)
    lsb = float(lower_model(path).nodes[-1].op.slopes[0])
    differences = np.rint(np.abs(run_lowered(path, frames) - run_qonnx(path, frames)) / lsb)
    assert differences.max() <= 1
    assert differences.mean() <= 1e-4


def build_conv(**attributes):
    model = ModelBuilder((1, 2, 6, 6))
    model.quantize(1.0, QuantizerRange())
    weights = np.random.default_rng(0).integers(-9, 9, attributes.pop("shape", (2, 2, 2, 3)))
    model.append(
        "Conv",
        model.add_quant_node(model.add_constant(weights), 1.0, QuantizerRange(signed=True)),
        **attributes,
    )
    return model


@pytest.mark.parametrize("mode", ["SAME_UPPER", "SAME_LOWER", "VALID"])
def test_arithmetic_and_auto_pad_equal_qonnx(tmp_path, mode):
    model = build_conv(auto_pad=mode)
    for op_type, values in (("Mul", [2, -1]), ("Sub", [3, 5]), ("Div", [-4, 8])):
        model.append(op_type, model.add_constant(np.reshape(values, (1, 2, 1, 1))))
    model.tensor = model.add_node("Add", [model.add_constant(7), model.tensor])
    model.quantize(4.0, QuantizerRange(signed=True))
    model.append("Mul", model.add_constant(0.5))
    path = model.save(tmp_path / "m.onnx")
    frames = generate_random_frames((2, 6, 6), QuantizerRange(5), seed=0)
    assert np.array_equal(run_lowered(path, frames), run_qonnx(path, frames))


def create_op_case(op_type, *constants, **attributes):
    """Return a function that builds a Conv followed by one `op_type` node."""

    def build():
        model = build_conv()
        model.append(op_type, *map(model.add_constant, constants), **attributes)
        return model

    return build


def create_quant_case(scale=1.0, quantizer_range=None, **attributes):
    """Return a function that builds a Conv followed by a Quant node."""

    def build():
        model = build_conv()
        model.quantize(scale, quantizer_range or QuantizerRange())
        for attribute in model.nodes[-1].attribute:
            if attribute.name in attributes:
                attribute.CopyFrom(
                    helper.make_attribute(attribute.name, attributes[attribute.name])
                )
        return model

    return build


def build_float_weights():
    model = create_quant_case()()
    model.append("Conv", model.add_constant(np.ones((1, 2, 1, 1))))
    return model


def build_float_model():
    model = ModelBuilder((1, 2, 6, 6))
    model.append("Relu")
    return model


def build_float_input():
    model = build_float_model()
    model.quantize(1.0, QuantizerRange())
    return model


def build_float_first_layer():
    model = ModelBuilder((1, 2, 6, 6))
    for _ in range(2):
        weights = model.add_quant_node(
            model.add_constant(np.ones((2, 2, 1, 1))), 1.0, QuantizerRange(signed=True)
        )
        model.append("Conv", weights)
        model.quantize(1.0, QuantizerRange())
    return model


@pytest.mark.parametrize(
    ("build", "expected_row"),
    [
        (create_op_case("Softmax"), "Softmax_3 Softmax host: the hardware has no such op"),
        (
            create_op_case("Add", np.ones((1, 1, 5, 4)).cumsum(2)),
            "Add_3 Add host: its constant differs from pixel",
        ),
        (
            create_quant_case(quantizer_range=QuantizerRange(17)),
            "Quant_3 Quant host: it has more than 16 bits",
        ),
        (create_quant_case(quantizer_range=QuantizerRange(16)), "Quant_3 Quant fpga"),
        (create_quant_case(quantizer_range=QuantizerRange(1)), "Quant_3 Quant fpga"),
        (create_quant_case(quantizer_range=QuantizerRange(1, signed=True)), "Quant_3 Quant fpga"),
        (create_quant_case(scale=[[[1]], [[2]]]), "Quant_3 Quant fpga"),
        (create_quant_case(scale=4, rounding_mode="FLOOR"), "Quant_3 Quant fpga"),
        (build_float_weights, "Conv_4 Conv host: its weights are not quantized"),
        (build_float_first_layer, "Conv_1 Conv host: its input is not quantized"),
    ],
)
def test_compile_reports_placement_and_equals_qonnx(tmp_path, capsys, build, expected_row):
    path = build().save(tmp_path / "m.onnx")
    frames = generate_random_frames((2, 6, 6), QuantizerRange(4), seed=0)
    assert main(["compile", str(path), "-o", str(tmp_path / "design")]) == 0
    assert expected_row in " ".join(capsys.readouterr().out.split())
    outputs = skipflow.run(skipflow.load_design(tmp_path / "design"), frames).outputs
    assert np.array_equal(outputs, run_qonnx(path, frames))


@pytest.mark.parametrize(
    ("build", "expected_message"),
    [
        (create_op_case("Add", np.nan), "input 1 contains NaN"),
        (create_op_case("Div", 0), "divides by zero"),
        (
            create_op_case("Add", np.ones((7, 1, 1))),
            "'Add_3': ONNX Runtime cannot run it on inputs of shapes",
        ),
        (create_op_case("Mystery", domain="com.example"), "'Mystery_3'"),
        (
            lambda: build_conv(shape=(2, 3, 3, 3)),
            "'Conv_2': its weights 'Quant_1_out' have shape (2, 3, 3, 3)",
        ),
        (
            lambda: build_conv(shape=(2, 2, 7, 3)),
            "'Conv_2': its kernel is larger than its padded input",
        ),
        (create_quant_case(scale=0), "scale is zero"),
        (build_float_model, "no Quant or DequantizeLinear nodes"),
        (build_float_input, "it has no convolution or fully connected layer"),
    ],
)
def test_compile_rejects_invalid_model(tmp_path, run_cli_expect_error, build, expected_message):
    path = build().save(tmp_path / "m.onnx")
    assert expected_message in run_cli_expect_error(
        "compile", path, "-o", tmp_path / "out" / "design"
    )


@pytest.mark.parametrize("op_type", ["Shape", "Size", "Constant", "Identity"])
@pytest.mark.parametrize("index", [0, 1])
def test_constant_output_is_rejected_by_name(tmp_path, run_cli_expect_error, op_type, index):
    model = build_conv()
    inputs = {"Constant": [], "Identity": [model.add_constant(2)]}.get(op_type, [model.tensor])
    attributes = {"value_float": 2.0} if op_type == "Constant" else {}
    outputs = [model.tensor]
    outputs.insert(index, model.add_node(op_type, inputs, **attributes))
    path = model.save(tmp_path / "m.onnx", outputs=outputs)
    message = run_cli_expect_error("compile", path, "-o", tmp_path / "design")
    assert f"model output {outputs[index]!r} is a constant" in message


def test_only_quant_tensor_metadata_is_dropped(tmp_path):
    model = build_conv()
    metadata = [model.add_constant(value) for value in (1, 0, 8)]
    metadata += [model.add_constant(value, bool) for value in (True, False)]
    outputs = [model.tensor, *metadata, model.add_node("Relu", [model.tensor])]
    assert len(lower_model(model.save(tmp_path / "m.onnx", outputs=outputs)).outputs) == 2
    outputs.append(model.add_constant(3))
    with pytest.raises(skipflow.SkipflowError, match=f"output '{outputs[-1]}' is a constant"):
        lower_model(model.save(tmp_path / "m.onnx", outputs=outputs))


def test_corrupt_or_missing_file_is_rejected(tmp_path, model, run_cli_expect_error):
    model.write_bytes(model.read_bytes()[:300])
    assert "cannot read" in run_cli_expect_error("compile", model, "-o", tmp_path / "design")
    assert "No such file" in run_cli_expect_error(
        "compile", tmp_path / "absent.onnx", "-o", tmp_path / "design"
    )


def test_node_names_are_not_written_to_verilog(tmp_path, model):
    proto = onnx.load(model)
    for node in proto.graph.node:
        node.name = '*/ `include "ünsafe" ' + node.name
    onnx.save(proto, model)
    skipflow.save_design(skipflow.compile_model(model), tmp_path / "design")
    assert "nsafe" not in (tmp_path / "design/hdl/segment0/skipflow_top.sv").read_text()
    layers = skipflow.describe_layers(skipflow.load_design(tmp_path / "design"))
    assert all("ünsafe" in layer["name"] for layer in layers)


def test_compile_rejects_oversized_frames_and_files(
    tmp_path, model, run_cli_expect_error, monkeypatch
):
    command = ["compile", model, "-o", tmp_path / "design"]
    assert "run larger frames in tiles" in run_cli_expect_error(
        *command, "--max-size", "20000,20000"
    )
    onnx.save(onnx.load(model), model, save_as_external_data=True, size_threshold=64)
    assert lower_model(model).nodes
    monkeypatch.setattr("skipflow.compiler.frontend.load.MAX_MODEL_BYTES", model.stat().st_size)
    assert "exceeds the size limit" in run_cli_expect_error(*command)
