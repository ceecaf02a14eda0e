"""The shared engine: the stream and AXI handshake rules, and the bounds of every burst."""

import pytest

from formal.dut import create_dut
from formal.prover import EQUIVALENCE, INDUCTION, create_bounded_method

_FIFO_FAULT = ("!read_valid_q || read_ready", "1'b1")
_CREDIT_FIFO_FAULT = ("if (pop || m_tready_i) m_tvalid_o", "m_tvalid_o")
# Each module, with a fault that changes an output before its handshake.
AXI_DUTS = [
    (create_dut("sf_burst_splitter"), ("m_tvalid_o && m_tready_i", "m_tvalid_o")),
    (create_dut("sf_axi_address"), ("valid_o & ~ready_i", "valid_o & ready_i")),
    (create_dut("sf_axi_reader", DEPTH=32), ("pop = m_tvalid_o && m_tready_i", "pop = m_tvalid_o")),
    (create_dut("sf_axi_writer"), ("m_tready_i(wready_i[port])", "m_tready_i(wready_i[0])")),
]
DUTS = [
    *AXI_DUTS,
    (create_dut("sf_engine_control"), ("if (arready_o) begin", "begin")),
    (create_dut("sf_engine_fetcher", PORTS=1), _FIFO_FAULT),
    (create_dut("sf_engine_dispatcher", PORTS=1), ("take_word || m_load_tready_i", "1'b1")),
    (create_dut("sf_window_reader", UNITS=2), _FIFO_FAULT),
    (create_dut("sf_matrix_unit", CHANNELS=8, LANES=1, PARTS=2, ROWS=8), _CREDIT_FIFO_FAULT),
    (create_dut("sf_vector_unit", CHANNELS=1), _CREDIT_FIFO_FAULT),
]
#: Its AXI ports are those of sf_axi_reader, sf_axi_writer and sf_engine_control, unchanged.
TOP_MODULE = "sf_engine"
INPUT_ONLY_MODULES = {"sf_activation_memory", "sf_output_unit"}


@pytest.mark.parametrize(("dut", "fault"), DUTS, ids=[dut.module for dut, _ in DUTS])
def test_outputs_are_stable_and_reset(tmp_path, dut, fault):
    assert (
        dut.build_problem().find_counterexample(tmp_path, INDUCTION, "u_port*gen_asserted") is None
    )
    broken = dut.inject_fault(*fault).build_problem()
    assert broken.find_counterexample(tmp_path, create_bounded_method(30), "u_port*a_stable")


@pytest.mark.parametrize("dut", [dut for dut, _ in AXI_DUTS], ids=lambda dut: dut.module)
def test_valid_does_not_wait_for_ready(tmp_path, dut):
    problem = dut.build_problem(with_miter=True)
    assert problem.find_counterexample(tmp_path, EQUIVALENCE, "a_tvalid") is None


def test_bursts_stay_inside_their_buffer(tmp_path):
    dut = create_dut("sf_burst_splitter", PORTS=4)
    problem = dut.build_problem("burst_splitter")
    assert problem.find_counterexample(tmp_path, INDUCTION, "gen_bounds") is None
    broken = dut.inject_fault("end_address < {", "end_address <= {").build_problem("burst_splitter")
    assert broken.find_counterexample(tmp_path, create_bounded_method(5), "a_inside_buffer")
