import json
import re

import pytest

import skipflow
from skipflow.cli import main
from skipflow.deploy.ip.writer import write_ip
from skipflow.toolchain.vivado_reports import ClockTiming, parse_timing, parse_utilization

RULE = "-" * 96
# Vivado's layout, cut after the first hold column. A clock without paths has empty cells.
TIMING_REPORT = f"""
{RULE}
| Intra Clock Table
| -----------------
{RULE}

Clock             WNS(ns)      TNS(ns)  TNS Failing Endpoints  TNS Total Endpoints      WHS(ns)     WPWS(ns)
-----             -------      -------  ---------------------  -------------------      -------     --------
reference                                                                                              2.000
  ap_clk            1.250        0.000                      0                  806        0.049        2.225
  ap_clk2x         -0.125      -12.500                    120                 4000        0.010        0.600


{RULE}
| Inter Clock Table
| -----------------
{RULE}

From Clock    To Clock          WNS(ns)      TNS(ns)  TNS Failing Endpoints  TNS Total Endpoints      WHS(ns)
----------    --------          -------      -------  ---------------------  -------------------      -------
ap_clk2x      ap_clk              0.500        0.000                      0                   96       -0.020


{RULE}
| Other Path Groups Table
"""  # noqa: E501
SERIES_7_REPORT = """
|          Site Type         | Used | Fixed | Available | Util% |
| Slice LUTs*                |  999 |     0 |     53200 |  1.88 |
|   LUT as Logic             |  900 |     0 |     53200 |  1.69 |
| Slice Registers            |  512 |     0 |    106400 |  0.48 |
| Block RAM Tile    |  1.5 |     0 |       140 |  1.07 |
| DSPs           |    2 |     0 |       220 |  0.91 |
"""


def test_timing_report_gives_each_pair_of_clocks():
    assert parse_timing(TIMING_REPORT) == [
        ClockTiming("ap_clk", "ap_clk", 1.25, 0.049),
        ClockTiming("ap_clk2x", "ap_clk2x", -0.125, 0.01),
        ClockTiming("ap_clk2x", "ap_clk", 0.5, -0.02),
    ]
    with pytest.raises(skipflow.SkipflowError, match="no constrained path"):
        parse_timing(SERIES_7_REPORT)


def test_utilization_report_needs_every_row_but_ultraram():
    expected = {"lut": 999, "ff": 512, "dsp": 2, "bram36": 1.5, "uram": 0}
    assert parse_utilization(SERIES_7_REPORT) == expected
    with pytest.raises(skipflow.SkipflowError, match="no row for dsp"):
        parse_utilization(SERIES_7_REPORT.replace("DSPs", "Other"))


@pytest.mark.parametrize("kernels", ["rtl", "hls"])
def test_synth_prints_vivado_beside_the_model(tmp_path, model, vendor_tools, capsys, kernels):
    skipflow.save_design(design := skipflow.compile_model(model, dsp=6), tmp_path / "design")
    options = ["--tool", "vivado", "--kernels", kernels, "--json", str(tmp_path / "out.json")]
    assert main(["synth", str(tmp_path / "design"), "--clock", "100", *options]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["dsp", "7", str(design.dsp_count)] in rows
    assert ["ap_clk", "0.250", "0.250"] in rows
    assert " ".join(rows[-1]) == "ap_clk meets 100 MHz; the setup limit is 102.6 MHz"
    (segment,) = json.loads((tmp_path / "out.json").read_text())["segments"]
    assert segment["vivado"] == {"lut": 1234, "ff": 2345, "dsp": 7, "bram36": 1.5, "uram": 0}


def test_double_rate_design_is_timed_on_both_clocks(tmp_path, model, vendor_tools, monkeypatch):
    design = skipflow.compile_model(model, dsp=6, double_rate=True)
    monkeypatch.setenv("MOCK_SETUP", "-0.5")
    (result,) = skipflow.synthesize_with_vivado(design, clock_mhz=250)
    assert len({(item.from_clock, item.to_clock) for item in result.timing}) == 4
    assert (result.is_timing_met, result.max_clock_mhz) == (False, 200)
    write_ip(tmp_path, design.accelerators[0], clock_mhz=300)
    periods = re.findall(r"-period (\S+)", (tmp_path / "clocks.xdc").read_text())
    assert periods == ["3.334", "1.667"]


def test_synth_rejects_invalid_options(tmp_path, model, run_cli_expect_error, monkeypatch):
    skipflow.save_design(skipflow.compile_model(model, dsp=6), tmp_path / "design")
    command = ("synth", tmp_path / "design")
    assert "add --tool vivado" in run_cli_expect_error(*command, "--clock", "100")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "vivado is not installed" in run_cli_expect_error(*command, "--tool", "vivado")
