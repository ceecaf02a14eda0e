"""Random composite graphs against ONNX Runtime. `make graphs` runs more on the RTL and the HLS."""

import os

import numpy as np
import pytest

import skipflow
from bench.synthetic import ModelBuilder, QuantizerRange
from skipflow.compiler.frontend.importer import lower_model
from skipflow.ir.graph import evaluate_nodes, infer_shapes
from skipflow.ir.host import Host
from skipflow.ir.requant import Requant
from skipflow.report.summary import estimate_cycles
from skipflow.util.errors import SkipflowError
from tests.composite_graphs import CompositeGraph, PreciseGraph
from tests.float64_reference import run_in_float64
from tests.reference import run_onnxruntime

GRAPH_COUNT = int(os.environ.get("GRAPHS") or 0)
pytestmark = pytest.mark.filterwarnings("ignore:.*saturates")


def check_lowering(directory, seed):
    """Compare the maximum frame size, and a smaller one. Return whether that is accepted."""
    source = CompositeGraph(seed)
    path, frames = source.write(directory / "graph.onnx"), source.generate_frames(1)
    graph = lower_model(path)
    assert not [(seed, node.op.reason) for node in graph.nodes if isinstance(node.op, Host)]
    for crop in range(1 if graph.fixed_size_node else 2):
        window = (..., *source.to_model_axes([slice(-crop or None)] * 2))
        inputs = {name: array[window] for name, array in frames.items()}
        try:
            infer_shapes(graph.nodes, {name: array.shape for name, array in inputs.items()})
        except SkipflowError:
            assert crop
            return False
        tensors = evaluate_nodes(graph.nodes, inputs)
        for name, expected in zip(graph.outputs, run_onnxruntime(path, inputs), strict=True):
            np.testing.assert_array_equal(tensors[name], expected, err_msg=f"seed {seed}")
    return not graph.fixed_size_node


def test_lowering_equals_onnxruntime(tmp_path):
    is_resizable = [check_lowering(tmp_path, seed) for seed in range(50 + 4 * GRAPH_COUNT)]
    assert set(is_resizable) == {False, True}


def check_precise_lowering(directory, seed):
    """Return whether every layer is on the FPGA. If so, the result must equal that of float64."""
    source = PreciseGraph(seed)
    path, frames = source.write(directory / "graph.onnx"), source.generate_frames(1)
    graph = lower_model(path)
    if reasons := [node.op.reason for node in graph.nodes if isinstance(node.op, Host)]:
        assert source.max_bits > 8
        assert any("too wide to add" in reason for reason in reasons), (seed, reasons)
        return False
    tensors = evaluate_nodes(graph.nodes, frames)
    for name, expected in zip(graph.outputs, run_in_float64(path, frames), strict=True):
        np.testing.assert_allclose(tensors[name], expected, 2e-7, 1e-7, err_msg=f"seed {seed}")
    return True


def test_arbitrary_scales_and_16_bits_equal_float64(tmp_path):
    on_fpga = [check_precise_lowering(tmp_path, seed) for seed in range(18 + GRAPH_COUNT)]
    assert np.mean(on_fpga) > 0.8


def check_design(directory, path, frames, backends):
    """Check that the model is one segment, and that each of `backends` equals the integer graph."""
    skipflow.save_design(skipflow.compile_model(path, dsp=96), directory / "design", hdl=False)
    design, graph = skipflow.load_design(directory / "design"), lower_model(path)
    assert len(design.segments) == 1
    rows = [{name: array[[index]] for name, array in frames.items()} for index in range(2)]
    results = [evaluate_nodes(graph.nodes, row) for row in rows]
    expected = [np.concatenate([tensors[name] for tensors in results]) for name in graph.outputs]
    estimated_cycles = 2 * estimate_cycles(design, frames)  # it raises on a deadlock
    for backend in backends:
        result = skipflow.run(design, frames, backend)
        outputs = (result.outputs, *result.other_outputs)
        for actual, reference in zip(outputs, expected, strict=True):
            np.testing.assert_array_equal(actual, reference, err_msg=backend)
        if result.cycles:
            assert estimated_cycles == pytest.approx(result.cycles, rel=0.06)
    return expected


@pytest.mark.parametrize("seed", range(1000, 1004 + GRAPH_COUNT // 4))
def test_random_design(tmp_path, seed):
    source = PreciseGraph(3 * seed, (8, 10))
    path, frames = source.write(tmp_path / "graph.onnx"), source.generate_frames(2)
    check_design(tmp_path, path, frames, ["hls", "rtl"] if GRAPH_COUNT else ["cpu"])


@pytest.mark.slow
def test_16_bit_squeeze_excite_in_simulation(tmp_path):
    """Extreme 16-bit operands, requantizer constants above 64 bits, and a 16-level table."""
    model, rng = ModelBuilder((1, 2, 4, 5)), np.random.default_rng(0)
    u16, s16 = QuantizerRange(16), QuantizerRange(16, signed=True)

    def add_conv(op_type, name, quantizer, **attributes):
        low = -32768 * quantizer.signed
        weights = rng.choice([low, low + 65535, low + 12345, 77], (2, 2, 2, 2)) / 2**16
        weights = model.add_quant_node(model.add_constant(weights), 2**-16, quantizer)
        return model.add_node(op_type, [name, weights], **attributes)

    source = model.add_quant_node("x", 3.1e-5, s16)
    sums = add_conv("Conv", source, u16, pads=(1, 1, 0, 0))
    name = model.add_node("LeakyRelu", [sums])
    features = model.add_quant_node(name, 7.3e-5, QuantizerRange(16, zero_point=9001))
    pooled = model.add_quant_node(model.add_node("GlobalAveragePool", [features]), 1.2e-4, s16)
    gate = model.add_quant_node(model.add_node("Sigmoid", [pooled]), 1 / 65535, u16)
    product = model.add_quant_node(model.add_node("Mul", [features, gate]), 6.1e-5, s16)
    total = model.add_node("Add", [model.add_node("Sub", [product, sums]), features])
    name = model.add_quant_node(total, 1.7e-4, s16)
    geometry = {"strides": (2, 2), "pads": (1, 0, 0, 1), "dilations": (1, 1)}
    model.tensor = add_conv("ConvTranspose", name, s16, output_padding=(0, 0), **geometry)
    model.quantize(1.3e-4, s16)
    path, frames = model.save(tmp_path / "model.onnx"), rng.uniform(-1.5, 1.5, (2, 2, 4, 5))
    inputs = {"x": np.float32(frames)}
    (actual,) = check_design(tmp_path, path, inputs, ["cpu", "hls", "rtl"])
    layers = skipflow.load_design(tmp_path / "design").accelerators[0].network.layers
    activations = {layer: layer.activations[0] for layer in layers if layer.activations}
    requants = [layer.requant_params for layer, op in activations.items() if type(op) is Requant]
    assert max(params.field_bits.offset for params in requants) > 64
    assert any(op.thresholds.size > 2**15 for op in activations.values() if type(op) is not Requant)
    np.testing.assert_allclose(actual, run_in_float64(path, inputs)[0], 2e-7)
