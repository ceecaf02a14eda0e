import numpy as np
import pytest

import skipflow
from bench.synthetic import ModelBuilder, QuantizerRange
from skipflow.ir.conv import Conv
from skipflow.ir.host import QONNX_DOMAIN
from tests.compiler.frontend.lowering import find_ops, list_host_op_types, run_lowered
from tests.reference import run_qonnx

FRAMES = np.random.default_rng(0).integers(-3, 4, (3, 3, 7, 7)).astype(np.float32)


def add_bipolar(model, tensor, scale=1.0, zero_point=None):
    """Add a BipolarQuant or, with `zero_point`, a Quant of one signed bit."""
    if zero_point is not None:
        return model.add_quant_node(tensor, scale, QuantizerRange(1, True, zero_point=zero_point))
    return model.add_node("BipolarQuant", [tensor, model.add_constant(scale)], domain=QONNX_DOMAIN)


def append_conv(model, shape, **attributes):
    values = np.random.default_rng(len(model.nodes)).normal(size=shape)
    model.append("Conv", add_bipolar(model, model.add_constant(values)), **attributes)


def build_network(between=(), pad=0, **quantizer):
    """Return two convolutions with bipolar inputs. Many sums equal their threshold."""
    model = ModelBuilder((1, *FRAMES.shape[1:]))
    model.tensor = add_bipolar(model, "x", **quantizer)
    append_conv(model, (4, 3, 2, 2))
    model.append("Mul", model.add_constant(np.reshape([1, -1, 0.5, 0], (4, 1, 1))))
    model.tensor = add_bipolar(model, model.tensor, **quantizer)
    for op_type in between:
        model.append(op_type, **({"kernel_shape": (2, 2)} if op_type == "MaxPool" else {}))
    append_conv(model, (2, 4, 2, 2), pads=[pad] * 4)
    return model


@pytest.mark.parametrize(
    "quantizer",
    [
        {},
        {"scale": -0.5},
        {"scale": 2.0, "zero_point": 0},
        {"scale": -2.0, "zero_point": 0},
        {"scale": 2.0, "zero_point": 1},
    ],
)
@pytest.mark.parametrize(
    ("between", "pad", "expected_bits"),
    [((), 0, 1), (["MaxPool"], 0, 1), ((), 1, 2), (["MaxPool"], 1, 2), (["Relu"], 0, None)],
)
def test_bipolar_activation_has_one_bit_unless_zero_is_inserted(
    tmp_path, quantizer, between, pad, expected_bits
):
    path = build_network(between, pad, **quantizer).save(tmp_path / "m.onnx")
    first, second = find_ops(path, Conv)
    assert first.input_range.bits == 1
    assert expected_bits in (None, second.input_range.bits)
    assert len(list_host_op_types(path)) == 1  # the input's quantizer
    np.testing.assert_array_equal(run_lowered(path, FRAMES), run_qonnx(path, FRAMES))


def test_one_bit_streams_equal_qonnx_in_simulation(tmp_path):
    """Covers a threshold, a shifter, a divider, a pool and the most negative weight at one bit."""
    model = build_network(["MaxPool"], scale=-1.0)
    model.append(
        "Sub",
        model.add_constant(
            np.median(run_qonnx(model.save(tmp_path / "m.onnx"), FRAMES), (0, 2, 3))[:, None, None]
            - 1
        ),
    )
    model.quantize(3.0, QuantizerRange(1))
    weights = model.add_constant(np.reshape([-2, 1, -2, -2, 0, -1], (3, 2, 1, 1)))
    model.append("Conv", model.add_quant_node(weights, 1.0, QuantizerRange(2, signed=True)))
    path = model.save(tmp_path / "m.onnx")
    design, expected = skipflow.compile_model(path, dsp=8), run_qonnx(path, FRAMES)
    assert len(np.unique(expected)) > 3
    for backend in ("rtl", "hls"):
        np.testing.assert_array_equal(skipflow.run(design, FRAMES, backend).outputs, expected)
