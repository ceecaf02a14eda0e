"""sf_credit_fifo keeps order and never overflows, with one clock and with either side doubled."""

import pytest

from formal.dut import create_dut
from formal.prover import create_bounded_method, create_induction_method

#: For the write side and the read side, the cycles of the faster clock that end with its edge.
CLOCK_EDGES = {
    "one-clock": ("1'b1", "1'b1"),
    "fast-writer": ("1'b1", "phase_q"),
    "fast-reader": ("phase_q", "1'b1"),
}
FAULTS = {
    "a_data_in_order": ("words[read_q[ADDR_BITS-1:0]]", "words[write_copy_q[ADDR_BITS-1:0]]"),
    "a_no_overflow": (" && reserved_count[ADDR_BITS-1:0] != '1", ""),
    "a_tvalid_held": ("if (pop || m_tready_i) m_tvalid_o", "m_tvalid_o"),
    "a_credit_returns": ("read_copy_q <= read_q;", ""),
}


def create_clocked_dut(write_edge, read_edge):
    """The prover has one clock. With aligned edges, a slower clock is equivalent to an enable."""
    declarations = f"""logic pop, phase_q;
      wire write_edge = {write_edge}, read_edge = {read_edge};
      always @(posedge read_clk_i) phase_q <= !phase_q;"""
    dut = create_dut("sf_credit_fifo", WIDTH=2, DEPTH=8)
    for side in ("write", "read"):
        dut = dut.inject_fault(
            f"(posedge {side}_clk_i)", f"(posedge {side}_clk_i) if ({side}_edge)"
        )
    return dut.inject_fault("logic pop;\n\n  assign reserved", f"{declarations} assign reserved")


@pytest.mark.parametrize("edges", CLOCK_EDGES.values(), ids=CLOCK_EDGES)
def test_credit_fifo(tmp_path, edges):
    dut = create_clocked_dut(*edges)
    problem = dut.build_problem("credit_fifo")
    assert (
        problem.find_counterexample(tmp_path, create_induction_method(8), "gen_credit_rules")
        is None
    )
    for name, fault in FAULTS.items():
        broken = dut.inject_fault(*fault).build_problem("credit_fifo")
        assert broken.find_counterexample(tmp_path, create_bounded_method(30), name), (
            f"{fault} was not detected"
        )
