"""No beat is lost, repeated or reordered, and only skip values are skipped.

Each proof has injected faults, keyed by the assertion that must detect them.
"""

import pytest

from formal.dut import create_dut
from formal.prover import INDUCTION, PDR, create_bounded_method

ORDER, COMPACTION, ONLY_SKIP_VALUES = "a_data_in_order", "a_compaction", "a_only_skip_values"
FIFO = {
    ORDER: ("read_address_i(read_address)", "read_address_i(read_address ^ 1'b1)"),
    "a_no_spurious_output": ("read_valid_q <= pop", "read_valid_q <= pop || read_valid_q"),
    "a_no_beat_lost": ("pop = usage_q != 0", "pop = usage_q > 1"),
    "a_ready_next": ("(usage_d & FULL)", "(usage_q & FULL)"),
    "a_reserve_available": ("(DEPTH - RESERVE)", "(DEPTH - RESERVE + 1)"),
}
OVERRUN = {ORDER: ("(usage_q & FULL) != FULL", "usage_q <= DEPTH")}
EARLY_END = {COMPACTION: ("LANE_BITS'(2 * LANES)", "LANE_BITS'(2 * LANES + 1)")}
WRONG_GROUP = {
    COMPACTION: ("group_base = offset_t'(remaining_q[g-1])", "group_base = first_base_q")
}
ONE_BANK = {ONLY_SKIP_VALUES: ("BANKS*BEATS > 1 ? column_row : '0", "0")}
ONE_CHANNEL = {ONLY_SKIP_VALUES: ("skip_values_i[i%CHANNELS]", "skip_values_i[0]")}
EARLY_READY = {ORDER: ("(advance && last)", "advance")}
WRONG_ROW = {COMPACTION: ("BANKS*BEATS > 1 ? lane_row : '0", "0")}
COLLECTOR = {
    ORDER: ("has_elements && next_part[part] ? data_i : '0", "data_i"),
    "a_fewest_beats": ("(has_elements && next_part_q[PARTS])", "next_part_q[PARTS]"),
}
MODE = "a_mask_matches_mode"

BEAT_RANGE = {"IN_BEATS": 6, "FIRST_BEAT": 2, "OUT_BEATS": 3}
WIDE = {"CHANNELS": 32}
IM2COL = {
    "CHANNELS": 2,
    "BITS": 2,
    "KERNEL_H": 2,
    "MAX_WIDTH": 2,
    "BANKS": 2,
    "SKIP_VALUES": "8'h63",
}
IM2COL |= {"KERNEL_W": 2, "PAD_LEFT": 0, "PAD_RIGHT": 0, "PAD_BOTTOM": 0}


def define_proof(module, method, faults, quick=False, **parameters):
    dut = create_dut(f"sf_{module}", **parameters)
    return pytest.param(dut, method, faults, id=str(dut)[:100], marks=[pytest.mark.quick] * quick)


PROOFS = [
    define_proof("fifo", INDUCTION, FIFO, quick=True, WIDTH=2, DEPTH=4),
    define_proof("fifo", INDUCTION, OVERRUN, WIDTH=2, DEPTH=6),
    define_proof("fifo", INDUCTION, {ORDER: FIFO[ORDER]}, WIDTH=2, DEPTH=32, RESERVE=7),
    define_proof(
        "register_slice", PDR, {ORDER: ("if (s_tready_o) skid_q", "skid_q")}, quick=True, WIDTH=2
    ),
    define_proof("fork", PDR, {"spurious": (" & ~done_q", "")}, quick=True, WIDTH=2),
    define_proof("slice", PDR, {ORDER: ("[LOW+:", "[0+:")}),
    define_proof("slice", PDR, {ORDER: ("(beat) >= FIRST", "(beat) > FIRST")}, **BEAT_RANGE),
    define_proof("interleaver", PDR, {ORDER: ("== BEATS - 1;", "== BEATS;")}),
    define_proof("concat", PDR, {ORDER: ("OTHER_SIGNED &&", "SIGNED &&")}),
    define_proof(
        "upsizer",
        PDR,
        {ORDER: ("(handshake && !IS", "(s_tready_o && !IS")},
        IN_BITS=2,
        BEATS=3,
        OUT_BITS=5,
    ),
    define_proof("downsizer", PDR, EARLY_READY, IN_BITS=9, OUT_BITS=2, PIXEL_BEATS=5),
    define_proof(
        "skip_mask", INDUCTION, {MODE: ("mask_o = '1", "mask_o = nonzero")}, SKIP=0, **WIDE
    ),
    define_proof("skip_mask", PDR, {MODE: ("if (handshake_i) ", "")}, quick=True, SKIP=1, **WIDE),
    define_proof("skip_mask", INDUCTION, ONE_CHANNEL, quick=True, SKIP=2, **WIDE),
    define_proof("skip_mask", PDR, {MODE: ("history[k*BEATS]", "history[k]")}, SKIP=1, BEATS=3),
    define_proof("lane_collector", PDR, COLLECTOR, PART_BITS=2, PARTS=3),
    define_proof("lane_collector", PDR, COLLECTOR, PART_BITS=2, PARTS=1),
    define_proof("compactor", INDUCTION, EARLY_END, quick=True, ELEMENT_COUNT=3, BITS=2, LANES=1),
    define_proof(
        "compactor", INDUCTION, WRONG_GROUP, quick=True, ELEMENT_COUNT=10, BITS=1, LANES=2
    ),
    define_proof("compactor", INDUCTION, EARLY_END, ELEMENT_COUNT=12, BITS=1, LANES=5),
    define_proof("compactor", INDUCTION, WRONG_GROUP, ELEMENT_COUNT=18, BITS=1, LANES=1),
    define_proof(
        "im2col",
        create_bounded_method(20),
        ONE_BANK | {"a_unused": ("active[lane] ?", "1'b1 ?")},
        **IM2COL,
        COMPACTOR_LANES=2,
    ),
    define_proof(
        "im2col",
        create_bounded_method(20),
        WRONG_ROW,
        **IM2COL,
        SKIP=1,
        SIGNED=1,
        GROUPS=2,
        BEAT_CHANNELS=1,
        LANES=1,
    ),
]


@pytest.mark.parametrize(("dut", "method", "faults"), PROOFS)
def test_order(tmp_path, dut, method, faults):
    properties = dut.module.removeprefix("sf_")
    assert dut.build_problem(properties).find_counterexample(tmp_path, method) is None
    for name, fault in faults.items():
        broken = dut.inject_fault(*fault).build_problem(properties)
        assert broken.find_counterexample(tmp_path, create_bounded_method(18), name), (
            f"{fault} was not detected"
        )


def test_order_in_a_block_ram_fifo(tmp_path):
    """The block RAM threshold is lowered, to keep the proof small."""
    dut = create_dut("sf_fifo", WIDTH=2, DEPTH=8).inject_fault("depth > 64", "depth > 4")
    assert dut.build_problem("fifo").find_counterexample(tmp_path, INDUCTION) is None
    broken = dut.inject_fault("if (read_ready) {m_tvalid_o", "{m_tvalid_o")
    assert broken.build_problem("fifo").find_counterexample(
        tmp_path, create_bounded_method(18), ORDER
    )


def test_folded_im2col_outputs_each_element_once(tmp_path):
    dut = create_dut("sf_im2col", **IM2COL, BEAT_CHANNELS=1, LANES=2, COMPACTOR_LANES=1)
    method = create_bounded_method(20)
    assert dut.build_problem("folded_im2col").find_counterexample(tmp_path, method) is None
    for name, fault in {"a_lanes_hold": ("first_index + INDEX", "INDEX"), **ONE_BANK}.items():
        broken = dut.inject_fault(*fault).build_problem("folded_im2col")
        assert broken.find_counterexample(tmp_path, method, name), f"{fault} was not detected"


def test_mac_array_pipeline_cannot_overflow_its_fifo(tmp_path):
    sizes = {"INDEX_COUNT": 2, "BITS": 2, "PE": 1, "SPACING": 3, "FIELD_BITS": 2, "SUM_BITS": 3}
    dut, name = create_dut("sf_mac_array", **sizes, FOLDS=2, RESULT_DEPTH=4), "a_no_overflow"
    assert dut.build_problem("mac_array").find_counterexample(tmp_path, INDUCTION) is None
    broken = dut.inject_fault("has_credit || !has_result", "1'b1")
    assert broken.build_problem("mac_array").find_counterexample(
        tmp_path, create_bounded_method(30), name
    )
