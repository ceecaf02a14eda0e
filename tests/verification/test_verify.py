"""`verify` explains rounding ties, and locates faults in a design, its model and its hardware."""

import re
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import skipflow
from bench.synthetic import ConvSpec, ModelBuilder, QuantizerRange, write_random_chain
from skipflow.cli import main
from skipflow.compiler.dead_channels import remove_dead_channels
from skipflow.compiler.frontend import activations, bipolar
from skipflow.compiler.frontend.importer import lower_model
from skipflow.design.design import Design
from skipflow.hardware.codegen import hls_top
from skipflow.ir.conv import Conv
from skipflow.ir.graph import evaluate_nodes
from skipflow.ir.op import Activation
from skipflow.runtime.backends import BACKENDS
from tests.compiler.frontend.test_qoperator import IntegerModel
from tests.composite_graphs import CompositeGraph
from tests.random_graphs import RandomGraph

pytestmark = pytest.mark.filterwarnings("ignore:.*saturates")
FRAMES = np.random.default_rng(0).integers(0, 256, (4, 2, 5, 6)).astype(np.float32)
MIDDLE_CONV = "Conv_5"  # of `chain`


@pytest.fixture
def chain(tmp_path):
    pointwise = ConvSpec(3, kernel=(1, 1), pads=(0, 0, 0, 0), relu=False)
    signed = replace(pointwise, output=QuantizerRange(signed=True))
    specs = [signed, replace(signed, batch_norm=True), replace(pointwise, output=None)]
    return write_random_chain(tmp_path / "chain.onnx", FRAMES.shape[1:], QuantizerRange(), specs)


def lower_design(path):
    """Return a design without plans, which is enough for the golden model."""
    return Design((remove_dead_channels(lower_model(path)),), "zcu102", "value", ())


def change_conv(design, name, change_weights):
    (graph,) = design.bank_graphs
    nodes = [
        replace(node, op=replace(node.op, weights=change_weights(node.op.weights.copy())))
        if isinstance(node.op, Conv) and node.name == name
        else node
        for node in graph.nodes
    ]
    return replace(design, bank_graphs=(replace(graph, nodes=tuple(nodes)),))


def change_one_weight(weights):
    weights.flat[1] -= np.sign(weights.flat[1])
    return weights


def list_faulty_layers(result):
    return [layer.name for layer in result.layers if layer.has_fault]


def write_scaled_chain(path, scales):
    """Write a convolution with a weight of 1 after each quantizer but the last."""
    model = ModelBuilder((1, 1, 16, 16))
    for index, scale in enumerate(scales):
        if index:
            weights = model.add_constant(np.ones((1, 1, 1, 1)))
            model.append("Conv", model.add_quant_node(weights, 1.0, QuantizerRange(signed=True)))
        model.quantize(scale, QuantizerRange())
    return model.save(path)


def test_ties_are_explained_and_do_not_propagate(tmp_path):
    # Every odd input is a tie in the first layer, which float32's inexact products break at random.
    path = write_scaled_chain(tmp_path / "m.onnx", [0.1, 0.2, 0.2 / 3])
    frames = np.float32(0.1) * np.arange(256, dtype=np.float32).reshape(1, 1, 16, 16)
    result = skipflow.verify(lower_design(path), path, frames)
    reference_levels = np.rint(frames / np.float32(0.2))
    tie_count = np.count_nonzero(reference_levels != np.rint(np.arange(256) / 2).reshape(16, 16))
    assert [layer.model.mismatch_count for layer in result.layers[:3]] == [0, tie_count, 0]
    assert result.first_difference.model.rounding_count == tie_count > 0
    assert result.first_fault is None
    assert result.outputs.max_error == pytest.approx(0.2, rel=1e-4)
    assert re.match(
        rf"layer 'Conv_2' .* {tie_count} of 256 values, by up to 1 LSB, and a rounding tie",
        result.verdict,
    )


def test_another_rounding_mode_is_a_fault_although_only_ties_differ(tmp_path):
    path = write_scaled_chain(tmp_path / "m.onnx", [1, 2, 1])
    design, proto = lower_design(path), onnx.load(path)
    next(item for item in proto.graph.node[3].attribute if item.s).s = b"HALF_UP"
    onnx.save(proto, path)
    result = skipflow.verify(design, path, np.arange(256.0).reshape(1, 1, 16, 16))
    assert list_faulty_layers(result) == ["Conv_2"]
    assert result.first_fault.model.fault_count == 64


def test_compiler_fault_of_a_hundredth_lsb_is_found(chain, monkeypatch):
    """The design equals a new lowering, so only the error bound can find this."""
    build_requant = activations.build_requant

    def build_biased_requant(*arguments):
        requant = build_requant(*arguments)
        return replace(requant, offsets=tuple(x + Fraction(1, 100) for x in requant.offsets))

    monkeypatch.setattr(activations, "build_requant", build_biased_requant)
    frames = np.random.default_rng(1).integers(0, 256, (10, *FRAMES.shape[1:]))
    result = skipflow.verify(lower_design(chain), chain, frames)
    assert list_faulty_layers(result) == ["Conv_2", MIDDLE_CONV]


@pytest.mark.parametrize("location", ["design", "model"])
def test_command_locates_a_fault_in_a_middle_layer(tmp_path, chain, capsys, location):
    design, command = skipflow.compile_model(chain, dsp=3), ["verify", f"{tmp_path}/design"]
    command += [str(chain), f"{tmp_path}/x.npy"]
    skipflow.save_design(design, tmp_path / "design", hdl=False)
    np.save(tmp_path / "x.npy", FRAMES)
    assert main(command) == 0
    assert re.search(rf"(?m)^{MIDDLE_CONV} +Conv +360 +0 +0 LSB +0$", capsys.readouterr().out)
    if location == "design":
        design = change_conv(design, MIDDLE_CONV, change_one_weight)
        skipflow.save_design(design, tmp_path / "design", hdl=False)
    else:
        proto = onnx.load(chain)
        bias_name = next(node for node in proto.graph.node if node.name == MIDDLE_CONV).input[2]
        bias = next(tensor for tensor in proto.graph.initializer if tensor.name == bias_name)
        biased = numpy_helper.to_array(bias) + np.float32([0, 0.1, 0])
        bias.CopyFrom(numpy_helper.from_array(biased, bias_name))
        onnx.save(proto, chain)
    assert main(command) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"skipflow: error: layer '{MIDDLE_CONV}' (nodes")
    assert re.search(r"by up to \d+ LSB, and float32 rounding does not explain", line)
    assert list_faulty_layers(skipflow.verify(design, chain, FRAMES)) == [MIDDLE_CONV]


def test_wrong_weight_is_found_without_a_frame_that_shows_it(chain):
    design = change_conv(lower_design(chain), "Conv_2", change_one_weight)
    result = skipflow.verify(design, chain, 0 * FRAMES)
    assert list_faulty_layers(result) == ["Conv_2"]
    assert "frames do not show it; 1 of its 6 weights are not the model's" in result.verdict


def test_fault_in_an_unquantized_last_layer_is_found(chain):
    design = change_conv(lower_design(chain), "Conv_9", change_one_weight)
    result = skipflow.verify(design, chain, FRAMES)
    assert list_faulty_layers(result) == ["Conv_9"]
    assert result.first_fault.model.fault_count > 0
    assert not result.first_fault.is_quantized


@pytest.mark.parametrize("graph_class", [RandomGraph, CompositeGraph])
def test_random_graph_has_faults_only_where_they_are_planted(tmp_path, graph_class):
    located_count = 0
    for seed in range(4):
        source = graph_class(seed)
        path, frames = source.write(tmp_path / "m.onnx"), source.generate_frames(1)
        design = lower_design(path)
        assert list_faulty_layers(skipflow.verify(design, path, frames)) == [], seed
        names = [node.name for node in design.bank_graphs[0].nodes if isinstance(node.op, Conv)]
        name = names[len(names) // 2]
        faulty = change_conv(design, name, np.invert)
        result = skipflow.verify(faulty, path, frames)
        assert all(name in layer.node_names for layer in result.layers if layer.has_fault), seed
        # The change can have no effect, as in a layer whose input is all zero.
        if compute_activations(faulty, frames) != compute_activations(design, frames):
            assert any(layer.model.fault_count for layer in result.layers), seed
            located_count += 1
    assert located_count


def compute_activations(design, frames):
    (graph,) = design.bank_graphs
    tensors = evaluate_nodes(graph.nodes, frames)
    return [
        tensors[node.output].tolist() for node in graph.nodes if isinstance(node.op, Activation)
    ]


def test_qoperator_layers_are_compared_with_the_integer_ops(tmp_path):
    model = IntegerModel(np.uint8)
    for _ in range(3):
        model.append_conv()
    model.append("DequantizeLinear", *model.parameters)
    design = lower_design(path := model.save(tmp_path / "m.onnx"))
    frames = np.random.default_rng(0).normal(size=(1, 4, 6, 6))
    assert skipflow.verify(design, path, frames).first_difference is None
    design = change_conv(design, "QLinearConv_2", change_one_weight)
    result = skipflow.verify(design, path, frames)
    assert list_faulty_layers(result) == ["QLinearConv_2"]
    assert result.first_fault.model.fault_count > 0


def test_bipolar_layers_are_compared_in_both_encodings(tmp_path, monkeypatch):
    model, rng = ModelBuilder((1, *FRAMES.shape[1:])), np.random.default_rng(0)
    model.quantize(1, QuantizerRange())
    for size in ((3, 2, 1, 1), (3, 3, 1, 1), (2, 3, 1, 1)):
        weights = model.add_constant(rng.choice([-3, -2, 2, 3], size))
        model.append("Conv", model.add_quant_node(weights, 1, QuantizerRange(signed=True)))
        model.quantize(1, QuantizerRange(1, signed=True))
    designs = [lower_design(path := model.save(tmp_path / "m.onnx"))]
    with monkeypatch.context() as patch:  # earlier releases stored every such tensor as -1 and 1
        patch.setattr(bipolar, "requires_zero", lambda _context: True)
        designs.append(lower_design(path))
    assert len({design.bank_graphs[0].nodes[2].op.output_range for design in designs}) == 2
    for design in designs:
        assert skipflow.verify(design, path, FRAMES).first_difference is None
        result = skipflow.verify(change_conv(design, MIDDLE_CONV, np.negative), path, FRAMES)
        assert [layer.name for layer in result.layers if layer.model.fault_count] == [MIDDLE_CONV]


def test_layers_with_removed_channels_are_compared(tmp_path):
    model, rng = ModelBuilder((1, *FRAMES.shape[1:])), np.random.default_rng(0)
    model.quantize(1, QuantizerRange())
    for shape in ((4, 2), (4, 4), (2, 4)):
        weights = rng.integers(1, 9, (*shape, 1, 1))
        weights[1] = 0
        quantized = model.add_quant_node(
            model.add_constant(weights), 1, QuantizerRange(signed=True)
        )
        model.append("Conv", quantized)
        model.quantize(2 ** (len(model.nodes) + 1), QuantizerRange())
    design = lower_design(path := model.save(tmp_path / "m.onnx"))
    result = skipflow.verify(change_conv(design, MIDDLE_CONV, np.flip), path, FRAMES)
    assert [layer.model.value_count // 120 for layer in result.layers] == [2, 3, 3, 2, 2]
    assert result.first_fault.model.fault_count > 0
    assert result.first_fault.parameter_faults
    assert list_faulty_layers(result) == [MIDDLE_CONV]


def test_rtl_fault_is_located_in_the_stored_memory_file(tmp_path, chain):
    skipflow.save_design(skipflow.compile_model(chain, dsp=3), directory := tmp_path / "design")
    result = skipflow.verify(directory, chain, FRAMES, "rtl")
    assert result.first_fault is None
    assert result.layers[2].hardware["segment0/layer1"].value_count == 360
    memory_path = min(directory.glob("hdl/segment0/layer1_*weights.mem"))
    first_word, *words = memory_path.read_text().split()
    memory_path.write_text("\n".join([f"{int(first_word, 16) ^ 4:x}", *words, ""]))
    result = skipflow.verify(directory, chain, FRAMES, "rtl")
    assert list_faulty_layers(result) == [MIDDLE_CONV]
    assert "(segment0/layer1) differs on rtl from the golden model" in result.verdict
    assert f"1 of the {len(words) + 1} words in {memory_path} are not" in result.verdict
    (directory / "hdl/segment0/skipflow_top.sv").write_text("// other stream names")
    with pytest.warns(UserWarning, match="another version of skipflow"):
        assert skipflow.verify(directory, chain, FRAMES, "rtl").first_fault is None


def test_hls_fault_is_located(chain, monkeypatch):
    design, assemble_top = skipflow.compile_model(chain, dsp=3), hls_top.assemble_top
    (faulty,) = change_conv(design, MIDDLE_CONV, change_one_weight).accelerators

    def assemble_faulty_top(accelerator):
        network = replace(faulty.network, outputs=tuple(x.output for x in faulty.network.layers))
        assert len(accelerator.network.outputs) == 3
        return assemble_top(replace(faulty, network=network))

    monkeypatch.setattr(hls_top, "assemble_top", assemble_faulty_top)
    assert list_faulty_layers(skipflow.verify(design, chain, FRAMES, "hls")) == [MIDDLE_CONV]


def test_board_fault_is_reported_at_the_segment_output(chain, monkeypatch):
    design = skipflow.compile_model(chain, dsp=3)
    monkeypatch.setitem(BACKENDS, "pynq", BACKENDS["cpu"])
    assert skipflow.verify(design, chain, FRAMES, "pynq").first_fault is None
    (faulty,) = change_conv(design, MIDDLE_CONV, change_one_weight).accelerators
    monkeypatch.setitem(BACKENDS, "pynq", lambda _, frames: BACKENDS["cpu"](faulty, frames))
    verdict = skipflow.verify(design, chain, FRAMES, "pynq").verdict
    assert re.search(r"\(segment0/out0_V\) differs on pynq .* --backend rtl", verdict)


def test_bank_and_smaller_frames_are_verified(tmp_path):
    paths = [
        write_random_chain(
            tmp_path / f"{seed}.onnx", (2, 4, 4), QuantizerRange(), [ConvSpec(2)], seed
        )
        for seed in range(2)
    ]
    design = skipflow.compile_model(paths, dsp=4, max_size=(8, 8))
    assert skipflow.verify(design, paths[1], FRAMES, bank=1).first_fault is None
    assert skipflow.verify(design, paths[1], FRAMES, bank=0).first_fault.op == "Conv"


def test_command_rejects_invalid_arguments(tmp_path, chain, model, run_cli_expect_error):
    skipflow.save_design(skipflow.compile_model(chain, dsp=3), tmp_path / "design", hdl=False)
    np.save(input_path := tmp_path / "x.npy", FRAMES)
    for arguments, expected_message in (
        ((model, input_path), "pass the model that the design was compiled from"),
        ((input_path, input_path), "as ONNX"),
        ((chain, chain), "numpy.save"),
        ((chain, input_path, "--bank=1"), "no bank 1"),
        ((chain, input_path, "--backend=gpu"), "unknown backend 'gpu'"),
    ):
        assert expected_message in run_cli_expect_error("verify", tmp_path / "design", *arguments)


def test_old_design_is_verified_against_its_model():
    directory = Path(__file__).parents[1] / "released/v3/deblurrer"
    design = skipflow.load_design(directory / "design")
    shape = design.bank_graphs[0].inputs[0].shape[0], 8, 8
    frames = np.random.default_rng(0).random((1, *shape))
    result = skipflow.verify(design, directory / "stage0.onnx", frames)
    assert result.first_fault is None
    assert sum(layer.op == "Conv" for layer in result.layers) == len(design.networks[0].conv_layers)
