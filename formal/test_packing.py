"""The packings that the compiler chooses are exact, for every operand."""

from dataclasses import replace
from itertools import product

import pytest

from formal.dut import create_dut
from formal.exhaustive import Operands, find_inexact_cases
from skipflow.compiler.frontend.values import MAX_INPUT_BITS
from skipflow.hardware.boards import BOARDS
from skipflow.hardware.packing import Packing, count_max_weights_per_dsp
from skipflow.ir.integers import IntRange

DSP = create_dut("sf_dsp_cascade")
MAX_EXHAUSTIVE_BITS = 9  # of weights: 8 bits, minus a zero-point
WEIGHT_BITS, VALUE_BITS = range(2, MAX_EXHAUSTIVE_BITS + 1), range(1, MAX_INPUT_BITS + 1)
MULTIPLIERS = sorted({board.multiplier_bits for board in BOARDS.values()})


def list_weight_ranges(bits):
    """Return the full range of `bits` bits, with and without the most negative weight."""
    half = 2 ** (bits - 1)
    return [IntRange(low, half - 1) for low in (-half, 1 - half)]


def create_case(weights, value_bits, multiplier_bits=27, lanes=1, is_dense=False, count=None):
    """Return the compiler's packing. The operands are differences of values, unless `is_dense`."""
    half = 2 ** (value_bits - 1)
    values = IntRange(-half, half - 1) if is_dense else IntRange(1 - 2 * half, 2 * half - 1)
    count = count or count_max_weights_per_dsp(weights, value_bits, multiplier_bits)
    packing = Packing.for_lanes(weights, values.magnitude, multiplier_bits, count, lanes)
    assert (count - 1) * packing.spacing + packing.field_bits <= multiplier_bits
    return Operands(tuple(range(weights.low, weights.high + 1)), values, packing)


def list_cases(weight_bits, value_bits, **options):
    combinations = product(list_weight_ranges(weight_bits), value_bits, MULTIPLIERS)
    return list(dict.fromkeys(create_case(*item, **options) for item in combinations))


def select_boundary_weights(case):
    """Keep the weights at both limits and around zero."""
    return case._replace(weights=(*case.weights[:2], -1, 0, 1, *case.weights[-2:]))


@pytest.mark.parametrize("bits", WEIGHT_BITS)
def test_every_densest_packing(tmp_path, bits):
    assert not find_inexact_cases(tmp_path, DSP.sources, list_cases(bits, VALUE_BITS))


@pytest.mark.quick
def test_common_packings(tmp_path):
    common = [*list_cases(8, [8]), *list_cases(4, [4, 8]), *list_cases(2, [2])]
    assert not find_inexact_cases(tmp_path, DSP.sources, common)


def test_longest_cascades(tmp_path):
    """Every DSP of a cascade has the same inputs, so the sums reach their limits."""
    cases = [
        select_boundary_weights(create_case(weights, value_bits, 27, lanes, is_dense))
        for weight_bits, value_bits in [(4, 4), (8, 8), (12, 2), (16, 16)]
        for weights in list_weight_ranges(weight_bits)
        for lanes, is_dense in [(15, False), (16, True)]
    ]
    assert {case.packing.overlap for case in cases if case.packing.cascade > 1} == {False, True}
    assert not find_inexact_cases(tmp_path, DSP.sources, cases)


def list_independent_cases():
    """Return cascades whose DSPs each take every weight and operand, with and without overlap."""
    cases = [
        create_case(IntRange(-2, 1), 2, multiplier_bits, lanes, count=count)
        for multiplier_bits, lanes, count in [(8, 3, 2), (27, 3, 2), (11, 2, 3)]
    ]
    assert [(case.packing.cascade, case.packing.overlap) for case in cases] == [
        (3, True),
        (3, False),
        (2, True),
    ]
    return [case._replace(source_count=case.packing.cascade) for case in cases]


def test_cascades_with_independent_inputs(tmp_path):
    assert not find_inexact_cases(tmp_path, DSP.sources, list_independent_cases())


def test_every_sum_fits_its_spacing():
    """The precondition of sf_dsp_cascade holds for every weight count and cascade length."""
    widths = product(range(2, 18), VALUE_BITS, MULTIPLIERS)
    for weight_bits, value_bits, multiplier_bits in widths:
        magnitudes = (2**value_bits - 1, 2 ** (value_bits - 1))
        for weights, magnitude in product(list_weight_ranges(weight_bits), magnitudes):
            counts = range(1, count_max_weights_per_dsp(weights, value_bits, multiplier_bits) + 1)
            for count, lanes in product(counts, range(1, 18)):
                packing = Packing.for_lanes(weights, magnitude, multiplier_bits, count, lanes)
                max_sum = packing.cascade * weights.magnitude * magnitude
                assert max_sum < 2 ** (packing.spacing - 1 + packing.overlap)
                assert packing.field_bits <= packing.spacing and count * packing.spacing < 48
                assert (count - 1) * packing.spacing + packing.field_bits <= multiplier_bits


def test_broken_cascade_is_detected(tmp_path):
    broken, cases = DSP.inject_fault("previous_lsbs ^ ", ""), list_independent_cases()
    overlapping = [case for case in cases if case.packing.overlap]
    assert find_inexact_cases(tmp_path, broken.sources, cases) == overlapping


def test_broken_multiplier_is_detected(tmp_path):
    broken, cases = DSP.inject_fault(" ^ borrows_q", ""), [create_case(IntRange(-8, 7), 4)]
    assert find_inexact_cases(tmp_path, broken.sources, cases) == cases


@pytest.mark.quick
def test_packing_one_bit_too_narrow_is_detected(tmp_path):
    case = create_case(IntRange(-8, 7), 4)
    tight = [
        case._replace(packing=replace(case.packing, **{name: getattr(case.packing, name) - 1}))
        for name in ("spacing", "field_bits")
    ]
    assert find_inexact_cases(tmp_path, DSP.sources, [case, *tight]) == tight
