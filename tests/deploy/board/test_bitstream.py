import re
import shutil
import subprocess
import sys

import pytest

import skipflow
from cosim.hls_harness import synthesize_sources
from skipflow.cli import main
from skipflow.deploy.ip.writer import write_ip
from skipflow.hardware.boards import BOARDS
from skipflow.hardware.codegen import hls_top
from skipflow.toolchain import tcl, tools, vendor


@pytest.mark.parametrize(
    ("kernels", "board"),
    [("rtl", "zcu102"), ("hls", "zcu104"), ("rtl", "kv260"), ("hls", "pynq-z2")],
)
def test_bitstream_builds_with_mock_tools(tmp_path, vendor_tools, model, kernels, board):
    output_directory = tmp_path / "out"
    options = ["-o", str(output_directory), "--kernels", kernels, "--board", board]
    assert main(["bitstream", str(model), *options]) == 0
    assert not vendor_tools.exists()
    names = {path.name for path in (output_directory / "board").iterdir()}
    assert names == {
        "skipflow.bit",
        "skipflow.hwh",
        "skipflow",
        "model",
        "requirements.txt",
        "reports",
    }
    assert (output_directory / "board/reports/timing.rpt").exists()
    assert skipflow.load_design(output_directory / "board/model/design").board == board
    # The driver finds the DMA engines and the shell by these names.
    assert {"/idma0", "/odma0", "/StreamingDataflowPartition_1"} <= set(
        (output_directory / "board/skipflow.hwh").read_text().split()
    )
    (shell,) = output_directory.glob("work/finn/vivado_zynq_proj_*/ip_config.tcl")
    assert f"set FREQ_MHZ {BOARDS[board].clock_mhz}\n" in shell.read_text()
    assert f"set FPGA_PART {BOARDS[board].part}\n" in shell.read_text()


@pytest.mark.slow
def test_finn_workers_do_not_rerun_the_calling_script(tmp_path, vendor_tools, model, monkeypatch):
    monkeypatch.setenv("NUM_DEFAULT_WORKERS", "2")
    (script := tmp_path / "script.py").write_text(f"""
import skipflow
print("the script runs")
if __name__ == "__main__":  # without this guard, a regression would recurse forever
    skipflow.build_bitstream("out", {str(model)!r})
""")
    process = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert process.stdout.count("the script runs") == 1
    assert (tmp_path / "out/board/skipflow.bit").exists(), process.stderr


@pytest.mark.parametrize(
    ("check", "slack", "expected"),
    [
        ("SETUP", "-0.1", "setup slack of -0.1"),
        ("HOLD", "-0.02", "hold slack of -0.02"),
        ("SETUP", "", "not checked"),
        ("PULSE_WIDTH", "-0.1", "pulse width"),
    ],
)
def test_timing_failure_keeps_the_previous_board_directory(
    tmp_path, vendor_tools, model, monkeypatch, check, slack, expected
):
    skipflow.build_bitstream(tmp_path / "out", model)
    (tmp_path / "out/board/skipflow.bit").write_text("earlier bitstream")
    monkeypatch.setenv(f"MOCK_{check}", slack)
    with pytest.raises(skipflow.SkipflowError, match=expected):
        skipflow.build_bitstream(tmp_path / "out", model)
    assert (tmp_path / "out/board/skipflow.bit").read_text() == "earlier bitstream"


def test_build_does_not_modify_verilog_in_the_working_directory(
    tmp_path, vendor_tools, model, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.v").write_text(text := 'initial $readmemh("./rom.dat", rom);')
    skipflow.build_bitstream("out", model)
    assert (tmp_path / "mine.v").read_text() == text


def test_unread_memory_file_is_detected(tmp_path, vendor_tools):
    reports = {
        "p.xpr": "",
        "p.runs/impl_1/runme.log": "",
        "p.runs/ip_synth_1/runme.log": "CRITICAL WARNING: [Synth 8-4445] could not open",
    }
    for name, text in reports.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    with pytest.raises(skipflow.SkipflowError, match="could not read a memory file"):
        vendor.run_sign_off(tmp_path, tmp_path / "p.xpr")


def format_loop(interval=None, inner=""):
    """Return a loop's element in a Vitis HLS report."""
    timing = (
        f"<PipelineII>{interval}</PipelineII>"
        if interval
        else "<IterationLatency>9</IterationLatency>"
    )
    return f"<LOOP>\n<Slack>3.65</Slack>\n<TripCount>undef</TripCount>\n{timing}\n{inner}</LOOP>"


@pytest.mark.parametrize(
    ("loops", "expected"),
    [
        (format_loop(), "not pipelined in kernel"),
        (format_loop(1) + format_loop(), "not pipelined in kernel"),
        (format_loop(inner=format_loop(1)), "not pipelined in kernel"),
        (" ", "pipelining was not checked"),
    ],
    ids=["single", "second", "outer", "none"],
)
def test_hls_build_fails_on_a_loop_that_is_not_pipelined(
    tmp_path, vendor_tools, monkeypatch, loops, expected
):
    monkeypatch.setenv("MOCK_LOOPS", loops)
    with pytest.raises(skipflow.SkipflowError, match=expected):
        synthesize_sources(tmp_path, {"skipflow_top.cpp": "void skipflow_top() {}"})
    assert not (tmp_path / "hls/solution/impl").exists()


def test_hls_build_warns_of_a_missed_initiation_interval(
    tmp_path, vendor_tools, model, monkeypatch
):
    monkeypatch.setenv("MOCK_LOOPS", format_loop(1) + format_loop(2))
    with pytest.warns(UserWarning, match="missed II=1 in kernel"):
        skipflow.build_bitstream(tmp_path / "out", model, kernels="hls")


def test_build_without_vivado_lists_missing_tools_and_generated_files(tmp_path, monkeypatch, capfd):
    monkeypatch.delenv("XILINX_VIVADO", raising=False)
    monkeypatch.setenv("FINN_DEPS", str(tmp_path / "no_dependencies"))
    assert main(["bitstream", "-o", str(tmp_path / "out"), "--kernels", "hls"]) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert re.search("missing: Vivado.*Ready in .*HLS kernels", line)
    # Without this option and a settings file, FINN runs its wizard and fetches nothing.
    assert "`finn deps update --accept-defaults`" in line
    work = tmp_path / "out/work"
    assert all(
        (work / name).exists() for name in ("kernels/src/skipflow_top.cpp", "shell/insert.tcl")
    )
    assert (
        skipflow.load_deblurrer(work / "board/model").weights == skipflow.load_deblurrer().weights
    )
    assert not (tmp_path / "out/board").exists()


@pytest.mark.slow
def test_deblurrer_is_recompiled_for_a_smaller_board(tmp_path, vendor_tools):
    board_directory = skipflow.build_bitstream(tmp_path / "out", board="pynq-z2")
    design = skipflow.load_deblurrer(board_directory / "model").design
    assert design.board == "pynq-z2"
    assert 100 < design.dsp_count <= 176


@pytest.mark.parametrize("name", ["my builds", "build[1]", "$HOME", "a;b"])
def test_bitstream_rejects_paths_that_finn_does_not_support(tmp_path, run_cli_expect_error, name):
    assert name in run_cli_expect_error("bitstream", "-o", tmp_path / name)


def test_bitstream_rejects_invalid_arguments(tmp_path, model, run_cli_expect_error):
    output_directory = tmp_path / "out"
    skipflow.save_design(skipflow.compile_model(model), tmp_path / "design")
    assert "contains other files" in run_cli_expect_error("bitstream", "-o", tmp_path)
    assert "rtl, hls" in run_cli_expect_error(
        "bitstream", "-o", output_directory, "--kernels", "vhdl"
    )
    assert "10 to 600" in run_cli_expect_error("bitstream", "-o", output_directory, "--clock", "0")
    assert "compiled for zcu102" in run_cli_expect_error(
        "bitstream", tmp_path / "design", "-o", output_directory, "--board", "kv260"
    )


def test_double_rate_shell_takes_both_clocks_from_one_mmcm(tmp_path, vendor_tools, model):
    options = ["-o", str(tmp_path / "out"), "--dsp", "6", "--clock", "150", "--double-rate"]
    assert main(["bitstream", str(model), *options]) == 0
    (path,) = tmp_path.glob("out/work/finn/vivado_zynq_proj_*/*.cells")
    lines = path.read_text().splitlines()
    assert "net /clk_wiz_0/clk_out2 /StreamingDataflowPartition_1/ap_clk2x" in lines
    (wizard,) = (line for line in lines if "CLKOUT2_USED true" in line)
    for setting in ("PRIMITIVE MMCM", "1_REQUESTED_OUT_FREQ 150 ", "2_REQUESTED_OUT_FREQ 300 "):
        assert setting in wizard


def test_double_rate_is_rejected_for_hls_and_for_a_single_rate_design(
    tmp_path, model, run_cli_expect_error
):
    for name, double_rate in (("single", False), ("double", True)):
        design = skipflow.compile_model(model, dsp=6, double_rate=double_rate)
        skipflow.save_design(design, tmp_path / name)
    output, hls = ("-o", tmp_path / "out"), ("--kernels", "hls")
    for arguments in (
        ("bitstream", model, "--double-rate"),
        ("bitstream", tmp_path / "double"),
        ("export", tmp_path / "double"),
    ):
        assert "Vitis HLS has one clock" in run_cli_expect_error(*arguments, *output, *hls)
    line = run_cli_expect_error("bitstream", tmp_path / "single", *output, "--double-rate")
    assert "compile it with --double-rate" in line


def test_tcl_scripts_accept_special_characters_in_paths(tmp_path, vendor_tools, model):
    directory = tmp_path / "a [b] $c {d"
    (accelerator,) = skipflow.compile_model(model).accelerators
    assert (
        "module skipflow_top"
        in synthesize_sources(
            directory / "hls", hls_top.generate_files(hls_top.assemble_top(accelerator))
        )["skipflow_top.v"]
    )
    write_ip(directory, accelerator)
    vendor.build_kernels(directory, "rtl")
    (directory / "p.xpr").touch()
    (directory / "p.runs/impl_1").mkdir(parents=True)
    vendor.run_sign_off(directory, directory / "p.xpr")
    assert (directory / "ip/component.xml").exists()
    assert (directory / "timing.rpt").exists()


@pytest.mark.parametrize(
    "text", ["", "a b", "[exit 3]", "$x;y", '"{', "}\\", "one\ntwo\tthree", "#é"]
)
def test_quote_word_produces_one_tcl_word(text):
    tclsh = shutil.which("tclsh", path=tools.get_tool_environment("yosys")["PATH"])
    script = (
        f"set words {tcl.quote_word([text])}\nputs -nonewline [llength $words][lindex $words 0]\n"
    )
    assert (
        subprocess.run([tclsh], input=script, capture_output=True, text=True).stdout == f"1{text}"
    )


@pytest.mark.parametrize(
    ("file", "original", "replacement", "expected"),
    [
        ("package_ip.tcl", "ipx::save_core", "ipx::store_core", "invalid command name"),
        ("package_ip.tcl", "-norecurse", "-flat", "unknown option -flat"),
        ("settings.tcl", "sf_fifo.sv", "sf_queue.sv", "no such file"),
        ("settings.tcl", " src/skipflow_top_layer0_macarray_acc_init.mem", "", "_acc_init.mem"),
        ("src/skipflow_top.v", "in0_V", "in_V", "has no port in0_V"),
    ],
)
def test_mock_tools_reject_invalid_scripts(
    tmp_path, vendor_tools, model, file, original, replacement, expected
):
    (accelerator,) = skipflow.compile_model(model).accelerators
    write_ip(tmp_path, accelerator)
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(original, replacement))
    with pytest.raises(skipflow.SkipflowError, match=expected):
        vendor.build_kernels(tmp_path, "rtl")


def test_mock_tools_reject_a_block_design_with_an_unknown_port(
    tmp_path, vendor_tools, model, monkeypatch, caplog
):
    read_script = tcl.read_script
    monkeypatch.setattr(
        tcl,
        "read_script",
        lambda name: {name: read_script(name)[name].replace("pixel in0_V", "pixels in0_V")},
    )
    with pytest.raises(skipflow.SkipflowError, match="Zynq build failed"):
        skipflow.build_bitstream(tmp_path / "out", model)
    assert "has no port pixels0_V" in caplog.text
