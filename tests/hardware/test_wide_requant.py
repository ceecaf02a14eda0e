"""Requants with 16-bit outputs or 61-bit inputs, which neither side checks by enumeration."""

from fractions import Fraction

import numpy as np
import pytest

from skipflow.hardware.requant_params import fit_requant_params
from skipflow.ir.integers import IntRange
from skipflow.ir.requant import Requant

OUTPUT_RANGES = [IntRange(0, 65535), IntRange(-32767, 32767), IntRange(5, 4095), IntRange(0, 255)]


def create_random_requant(seed):
    rng = np.random.default_rng(seed)
    input_bits, outputs = int(rng.integers(2, 62)), OUTPUT_RANGES[seed % 4]
    scale = Fraction(2) ** int(outputs.bits - input_bits + rng.integers(-4, 10))
    slope, offset = Fraction(rng.uniform(-1, 1)), Fraction(rng.normal() * outputs.high)
    if seed % 3 == 0:  # many exact ties
        slope, offset = Fraction(*rng.integers((-6, 1), 7).tolist()), Fraction(round(2 * offset), 2)
    return Requant((slope * scale,), (offset,), IntRange(-(2**input_bits), 2**input_bits), outputs)


@pytest.mark.parametrize("seed", range(12))
def test_golden_model_and_fitted_params_are_exact_at_every_threshold(seed):
    op = create_random_requant(seed)
    params, outputs, limit = fit_requant_params([op]), op.output_range, op.input_range.high
    thresholds = op.thresholds[0] * op.signs[0]
    sums = np.unique(np.r_[thresholds - 1, thresholds, thresholds + 1].clip(-limit, limit))
    (n, d), (p, q) = op.slopes[0].as_integer_ratio(), op.offsets[0].as_integer_ratio()
    numerators = 2 * (sums.astype(object) * n * q + p * d) + d * q
    expected = numerators // (2 * d * q)
    expected -= (numerators % (2 * d * q) == 0) * (expected % 2)
    expected = expected.clip(outputs.low, outputs.high)
    np.testing.assert_array_equal(op(sums[None, None])[0, 0], expected)

    offset, step, tie, flip = params.banks[0][0]
    distances = ((~sums if flip else sums).astype(object) << params.fraction_bits) + offset
    assert np.abs(distances).max() < 2 ** (params.field_bits.offset - 1)
    counts = distances // step
    counts -= (distances % step < tie) * (counts % 2)
    actual = (counts - 2 ** (outputs.bits - 1) * outputs.signed).clip(outputs.low, outputs.high)
    np.testing.assert_array_equal(actual, expected)
