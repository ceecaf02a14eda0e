import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skipflow.hardware.bits import pack_rows, to_integers, unpack_rows
from skipflow.hardware.packing import Packing, count_max_weights_per_dsp
from skipflow.ir.integers import IntRange


def test_pack_rows_puts_element_zero_lowest():
    assert to_integers(pack_rows(np.array([[1, -1, 2]]), 3)) == [0b010_111_001]


@given(st.integers(2, 33), st.booleans(), st.integers(1, 9))
def test_unpack_rows_inverts_pack_rows(bits, signed, elements):
    low = -(2 ** (bits - 1)) * signed
    value_range = IntRange(low, low + 2**bits - 1)
    rows = np.random.default_rng(0).integers(value_range.low, value_range.high + 1, (5, elements))
    rows[0], rows[1] = value_range.low, value_range.high
    assert np.array_equal(unpack_rows(pack_rows(rows, bits), elements, value_range), rows)


@pytest.mark.parametrize("narrow", [False, True])
@pytest.mark.parametrize("multiplier_bits", [25, 27])
def test_packed_fields_are_the_weights_shifted_and_added(narrow, multiplier_bits):
    rng = np.random.default_rng(0)
    for weight_bits, value_bits in np.ndindex(7, 7):
        top = 2 ** (weight_bits + 1)
        weight_range = IntRange(narrow - top, top - 1)
        count = count_max_weights_per_dsp(weight_range, value_bits + 2, multiplier_bits)
        packing = Packing.for_lanes(
            weight_range, 2 ** (value_bits + 2) - 1, multiplier_bits, count, 9
        )
        weights = rng.choice(
            [weight_range.low, -1, 0, 1, weight_range.high], (200, packing.weights_per_dsp)
        )
        fields = packing.encode_fields(weights)
        shifts = packing.spacing * np.arange(packing.weights_per_dsp)
        spread = (fields[:, :-1] % 2**packing.spacing << shifts[:-1]).sum(axis=1)
        assert np.array_equal(
            spread + (fields[:, -1] << shifts[-1]), (weights << shifts).sum(axis=1)
        )
        assert IntRange(int(fields.min()), int(fields.max())).signed_bits <= packing.field_bits
        assert shifts[-1] + packing.field_bits <= multiplier_bits
