from fractions import Fraction

import numpy as np
import pytest

from skipflow.apps.deblur.model import load_deblurrer
from skipflow.hardware.network import Frame
from skipflow.ir.conv import Conv
from skipflow.ir.integers import IntRange
from skipflow.ir.requant import Requant
from skipflow.runtime.backends import cpu, qlinear

RANGES = [IntRange(0, 127), IntRange(0, 255), IntRange(-128, 127), IntRange(-7, 7), IntRange(2, 9)]


def build_requant(conv, slope, bias, output_range):
    slopes = [slope / (1 + index % 2) for index in range(len(conv.weights))]
    offsets = [bias * slope for slope in slopes]
    return Requant(tuple(slopes), tuple(offsets), conv.output_range, output_range)


@pytest.mark.parametrize("seed", range(60))
def test_random_layer_equals_the_golden_model(seed, monkeypatch):
    monkeypatch.setattr(qlinear, "_STRIP_ELEMENTS", 1000)
    rng = np.random.default_rng(seed)
    input_range, output_range = (RANGES[index] for index in rng.integers(len(RANGES), size=2))
    limit, shape = (
        int(rng.choice([2, 16, 128])),
        [*rng.choice([1, 5, 32], 2), *rng.integers(1, 4, 2)],
    )
    weights, frame_shape = rng.integers(-limit, limit, shape), (shape[1], 13, 19)
    frame = rng.integers(input_range.low, input_range.high + 1, frame_shape, np.int16)
    frame[:, :5], weights[0] = input_range.high, -limit  # these would saturate a 16-bit sum
    pads, strides, dilations = (
        tuple(rng.integers(low, 3, count).tolist()) for low, count in ((0, 4), (1, 2), (1, 2))
    )
    conv = Conv(weights, pads, int(rng.choice([0, 3])), input_range, strides, dilations)
    slope = Fraction(1, 2 ** max(0, conv.output_range.bits - int(rng.integers(4, 12))))
    requant = build_requant(conv, slope, int(rng.integers(-50, 50)), output_range)
    assert qlinear.is_supported(conv, requant)
    result, expected = qlinear.run_qlinear_conv(conv, requant, frame), requant(conv(frame))
    assert result.dtype == expected.dtype
    np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize(
    ("slope", "bias", "output_range"),
    [
        (Fraction(1, 3), 0, RANGES[0]),
        (Fraction(-1, 4), 0, RANGES[0]),
        (Fraction(1, 4), Fraction(1, 2), RANGES[0]),
        (Fraction(1, 4), 2**24, RANGES[0]),
        (Fraction(1, 4), 0, IntRange(-1, 255)),
    ],
)
def test_inexact_layer_is_not_supported(slope, bias, output_range):
    conv = Conv(np.ones((2, 2, 3, 3), np.int8), (1, 1, 1, 1), 0, RANGES[0])
    assert not qlinear.is_supported(conv, build_requant(conv, slope, bias, output_range))


def test_cpu_backend_equals_the_golden_model_on_the_shipped_deblurrer():
    (accelerator,) = load_deblurrer().design.accelerators
    assert all(qlinear.is_supported(*layer.get_bank_ops(1)) for layer in accelerator.network.layers)
    frame = Frame((np.random.default_rng(0).integers(-60, 60, (1, 128, 130), np.int16),), 1)
    ((result,),), _ = cpu.run_cpu(accelerator, [frame])
    np.testing.assert_array_equal(result, accelerator.network(frame)[0])
