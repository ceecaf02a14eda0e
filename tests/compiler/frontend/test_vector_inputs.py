import math

import numpy as np
import pytest

import skipflow
from bench.synthetic import ModelBuilder, QuantizerRange
from skipflow.ir.boundary import Quantize
from tests.compiler.frontend.lowering import find_ops
from tests.reference import run_qonnx


def build_classifier(shape, permutation=None):
    model = ModelBuilder((1, *shape))
    model.quantize(0.5, QuantizerRange(zero_point=3))
    quantized = model.tensor
    model.append("Mul", model.add_constant(2))
    if permutation:
        model.append("Transpose", perm=permutation)
    model.append("Flatten")
    weights = model.add_constant(np.random.default_rng(0).integers(-3, 4, (math.prod(shape), 2)))
    model.append("MatMul", model.add_quant_node(weights, 1.0, QuantizerRange(3, signed=True)))
    return model, quantized


@pytest.mark.parametrize(
    ("shape", "permutation", "expected_shape"),
    [
        ((1, 10, 49), None, (98, 1, 5)),
        ((10, 49, 1), (0, 3, 1, 2), (98, 1, 5)),
        ((3, 10, 7), (0, 3, 1, 2), (105, 1, 2)),
        ((2, 3, 4), None, (24, 1, 1)),
        ((2, 32, 32), None, (128, 1, 16)),
        ((1, 251), None, (251, 1, 1)),
    ],
)
def test_flattened_input_enters_as_few_pixels(tmp_path, shape, permutation, expected_shape):
    path = build_classifier(shape, permutation)[0].save(tmp_path / "m.onnx")
    design = skipflow.compile_model(path, dsp=4)
    assert [tensor.shape for tensor in design.networks[0].inputs] == [expected_shape]
    frames = np.random.default_rng(1).integers(0, 100, (2, *shape)).astype(np.float32)
    np.testing.assert_array_equal(skipflow.run(design, frames).outputs, run_qonnx(path, frames))


def test_input_with_another_reader_stays_one_stream(tmp_path):
    model, quantized = build_classifier((2, 6, 6))
    pooled = model.add_node("MaxPool", [quantized], kernel_shape=(2, 2))
    path = model.save(tmp_path / "m.onnx", outputs=[model.tensor, pooled])
    assert len(find_ops(path, Quantize)) == 1
