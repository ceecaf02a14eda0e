from fractions import Fraction

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from skipflow.compiler.frontend.activations import build_requant
from skipflow.compiler.frontend.elementwise import Affine, Round
from skipflow.ir.integers import IntRange

INPUT_RANGE, OUTPUT_RANGE = IntRange(-40, 40), IntRange(-8, 7)


def build_shifted_requant(slope, offset, shift):
    """Return the Requant for round(slope * x + offset) + shift, as in QuantizeLinear."""
    first, last = (
        Affine(np.array([Fraction(gain)]), np.array([Fraction(bias)]))
        for gain, bias in ((slope, offset), (1, shift))
    )
    return build_requant((first, Round(), last), INPUT_RANGE, OUTPUT_RANGE)


@settings(max_examples=300)
@given(
    st.fractions(-3, 3, max_denominator=100),
    st.fractions(-3, 3, max_denominator=4),
    st.integers(-3, 3),
)
def test_requant_with_shift_after_rounding_is_exact(slope, offset, shift):
    inputs = range(INPUT_RANGE.low, INPUT_RANGE.high + 1)
    values = [slope * x + offset + shift for x in inputs]
    expected = np.clip([round(value - shift) + shift for value in values], -8, 7)
    if requant := build_shifted_requant(slope, offset, shift):
        assert requant(np.reshape(inputs, (1, 1, -1))).ravel().tolist() == expected.tolist()
    else:  # only ties that round in both directions need a table
        ties = [value for value in values if value.denominator == 2 and -8 < value < 7]
        assert shift % 2
        assert {value // 1 % 2 for value in ties} == {0, 1}
