"""sf_pkg's rules, on every stream of every module, for runs of any length."""

import pytest

from cosim.sources import read_all_rtl_sources
from formal import ports, test_shared_engine
from formal.dut import create_dut
from formal.prover import EQUIVALENCE, INDUCTION, create_bounded_method

TINY = {"CHANNELS": 2, "BITS": 2, "MAX_WIDTH": 4}
REQUANT = {"PE": 2, "BEAT_CHANNELS": 1, "SUM_BITS": 4, "BITS": 2, "BANKS": 2}
MAC_ARRAY = {"INDEX_COUNT": 2, "BITS": 2, "PE": 1, "FIELD_BITS": 2, "SUM_BITS": 3}
BLOCK_RAM_FIFO = create_dut("sf_fifo", WIDTH=1, DEPTH=128)
HEADER_REGISTERS = create_dut("sf_shape_transform", DIVIDEND_BITS=3, DEPTH=2)
DUTS = [
    create_dut("sf_add", BEAT_CHANNELS=1, BANKS=2, BITS=2, GAIN_BITS=2, SUM_BITS=5),
    create_dut("sf_compactor", ELEMENT_COUNT=9, BITS=2, LANES=2),
    create_dut("sf_concat"),
    create_dut("sf_crop", WIDTH=2),
    create_dut("sf_edge_engine", MAX_HEIGHT=2, MAX_WIDTH=2, PASSES=2, PHOTO_PASSES=1),
    create_dut("sf_edge_packer", MAX_WIDTH=4),
    create_dut("sf_edge_padder", WIDTH=2, MAX_WIDTH=2),
    create_dut("sf_edge_upsampler", MAX_SHIFT=1, MAX_WIDTH=2),
    create_dut("sf_gather_channels"),
    create_dut("sf_bank_tagger", BITS=2, OUT_BITS=3, MAX_HEIGHT=2, MAX_WIDTH=4),
    create_dut("sf_host_port"),
    create_dut("sf_network_arbiter", CLIENTS=2, SIZE_BITS=2),
    create_dut("sf_packet_reader"),
    create_dut("sf_packet_writer"),
    create_dut("sf_interleaver"),
    create_dut("sf_dma_shell", ACCELERATORS=2, BLOCK_BITS=2),
    create_dut("sf_fifo", WIDTH=2, DEPTH=4),
    BLOCK_RAM_FIFO,
    create_dut("sf_fork"),
    create_dut("sf_upsizer", IN_BITS=2, BEATS=3, OUT_BITS=5),
    create_dut("sf_upsizer", IN_BITS=2, BEATS=3, OUT_BITS=6, PIXEL_BEATS=4),
    create_dut("sf_group_counter", GROUPS=5, GROUP=2, PAYLOAD_BITS=2),
    create_dut("sf_im2col", **TINY, KERNEL_H=2, BANKS=2),
    create_dut("sf_im2col", **TINY, BEAT_CHANNELS=1, KERNEL_H=2, GROUPS=2, LANES=1, SKIP=1),
    create_dut("sf_im2col", **TINY, BEAT_CHANNELS=1, KERNEL_H=2, LANES=3),
    create_dut("sf_dense_im2col", **TINY, BEAT_CHANNELS=1, KERNEL_H=2),
    create_dut("sf_dense_im2col", **TINY, KERNEL_H=2, GROUPS=2),
    create_dut("sf_credit_fifo", WIDTH=2, DEPTH=4),
    create_dut("sf_line_buffer", BEAT_BITS=2, MAX_WIDTH=4),
    create_dut("sf_line_buffer", BEAT_BITS=2, BEATS=3, MAX_WIDTH=2),
    create_dut("sf_line_buffer", BEAT_BITS=2, MAX_WIDTH=4, DILATION_H=2, STRIDE_H=2, STRIDE_W=2),
    create_dut("sf_mac_array", **MAC_ARRAY, RESULT_DEPTH=4, FOLDS=2, SPACING=3),
    create_dut("sf_mac_array", **MAC_ARRAY, RESULT_DEPTH=4, ENGINE=2, DOUBLE_RATE=1),
    create_dut("sf_multiply", BEAT_CHANNELS=1, BANKS=2, BITS=2, VALUE_BITS=2, FACTOR_BITS=2),
    create_dut("sf_network_port", SIZE=2, PENDING=2),
    create_dut("sf_tile_sender", SIZE=2),
    create_dut("sf_pool", **TINY, MAX_HEIGHT=4, OUT_BITS=2),
    create_dut("sf_register_slice", WIDTH=2),
    create_dut("sf_requant", **REQUANT, OFFSET_BITS=6, STEP_BITS=2, MAX=3),
    create_dut("sf_requant", **REQUANT, OFFSET_BITS=6, STEP_BITS=2, MAX=3, SHIFTS=1),
    create_dut("sf_requant", **REQUANT, SEARCH_DEPTH=2),
    create_dut("sf_shape_transform"),
    HEADER_REGISTERS,
    create_dut("sf_downsizer", IN_BITS=9, OUT_BITS=2, PIXEL_BEATS=7),
    create_dut("sf_slice", IN_BEATS=3, FIRST_BEAT=1),
    create_dut("sf_upsample", **TINY, BEATS=2),
]
# Its datapath and its sequencer have no streams, and may behave in any way.
TILE_RESTORER = create_dut("sf_tile_restorer", NETWORK_ROWS=1).abstract_modules(
    "sf_deconvolver", "sf_tile_memory", "sf_tile_sequencer"
)
INPUT_ONLY_MODULES = {"sf_tile_loader"}  # the rules bind only a stream's source
QUICK = ("sf_fifo", "sf_fork", "sf_upsizer", "sf_line_buffer", "sf_dma_shell", "sf_register_slice")

# Faults that break rules 2, 3 and 4. Most modules have the same enable and reset expressions.
RESET = ("if (!rst_ni)", "if (1'b0)")


def list_faults(valid, ready):
    enable = f"!{valid} || {ready}"
    return [(enable, ready), (enable, "1'b1"), RESET]


DEFAULT_FAULTS = list_faults("m_tvalid_o", "m_tready_i")
FIFO_FAULTS = list_faults("read_valid_q", "read_ready")
READY_NEXT_FAULTS = list_faults("output_valid_d", "m_ready_next_i")


def list_gating_faults(start):
    return [(start, f"{start} {gate}") for gate in ("m_tready_i &", "~m_tready_i &", "1'b1 ||")]


FAULTS = {
    "sf_concat": list_gating_faults("m_tvalid_o ="),
    **dict.fromkeys(("sf_bank_tagger", "sf_interleaver"), list_gating_faults("m_tvalid_o =")),
    str(BLOCK_RAM_FIFO): DEFAULT_FAULTS,
    str(HEADER_REGISTERS): [
        (": tail_valid_q;", ": tail_valid_q && m_tready_i;"),
        ("if (!m_tvalid_o) head", "head"),
        RESET,
    ],
    "sf_dma_shell": [*list_gating_faults("m_tvalid_o =")[:2], RESET],
    "sf_fork": list_gating_faults("m_tvalid_o} ="),
    **dict.fromkeys(("sf_fifo", "sf_im2col", "sf_shape_transform"), FIFO_FAULTS),
    **dict.fromkeys(("sf_compactor", "sf_group_counter"), READY_NEXT_FAULTS),
    **dict.fromkeys(("sf_edge_padder", "sf_edge_upsampler"), FIFO_FAULTS),
    **dict.fromkeys(("sf_network_port", "sf_tile_sender"), FIFO_FAULTS),
    "sf_packet_reader": list_faults("m_header_tvalid_o", "m_header_tready_i"),
    "sf_crop": list_gating_faults("m_tvalid_o ="),
    "sf_gather_channels": list_gating_faults("m_tvalid_o ="),
    "sf_slice": list_gating_faults("m_tvalid_o ="),
}


@pytest.mark.quick
def test_every_module_with_streams_is_listed():
    streaming = {name for name, text in read_all_rtl_sources().items() if "tready_" in text}
    proved = {dut.module for dut in (*DUTS, TILE_RESTORER)}
    proved |= {dut.module for dut, _ in test_shared_engine.DUTS} - {"sf_engine_control"}
    proved.add(test_shared_engine.TOP_MODULE)
    input_only = INPUT_ONLY_MODULES | test_shared_engine.INPUT_ONLY_MODULES
    assert streaming == {f"{module}.sv" for module in proved | input_only}
    for module in input_only:
        assert all(stream.is_input for stream in ports.parse_streams(create_dut(module).text))


@pytest.mark.quick
def test_streams_are_parsed_from_the_ports():
    input_stream, _ = ports.parse_streams(create_dut("sf_compactor").text)
    assert input_stream.payload == ["s_values_i", "s_mask_i", "s_tuser_i"]
    shell = {
        item.valid: item.payload for item in ports.parse_streams(create_dut("sf_dma_shell").text)
    }
    assert len(shell) == 10
    assert shell["m_tvalid_o"] == ["m_tdata_o"]
    assert shell["s_result_tvalid_i"] == ["s_result_tdata_i[i]"]


@pytest.mark.parametrize(
    "dut",
    [pytest.param(item, marks=[pytest.mark.quick] * (item.module in QUICK)) for item in DUTS],
    ids=str,
)
def test_stream_rules_hold_and_detect_faults(tmp_path, dut):
    host = "dma_shell" if dut.module == "sf_dma_shell" else ""
    assert dut.build_problem(host).find_counterexample(tmp_path, INDUCTION, "gen_asserted") is None
    assert (
        dut.build_problem(host, with_miter=True).find_counterexample(
            tmp_path, EQUIVALENCE, "a_tvalid"
        )
        is None
    )

    names = ("a_tvalid", "u_port*a_stable", "u_port*a_reset")
    faults = FAULTS.get(str(dut)) or FAULTS.get(dut.module, DEFAULT_FAULTS)
    for name, fault in zip(names, faults, strict=True):
        broken = dut.inject_fault(*fault).build_problem(host, with_miter=name == "a_tvalid")
        assert broken.find_counterexample(tmp_path, create_bounded_method(30), name), (
            f"{fault} was not detected"
        )


def test_tile_restorer_stream_rules_hold(tmp_path):
    problem = TILE_RESTORER.build_problem()
    assert problem.find_counterexample(tmp_path, INDUCTION, "gen_asserted") is None
    broken = TILE_RESTORER.inject_fault(*FIFO_FAULTS[1]).build_problem()
    assert broken.find_counterexample(tmp_path, create_bounded_method(30), "u_port*a_stable")
