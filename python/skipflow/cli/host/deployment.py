"""The commands that take a design to synthesis tools: `export`, `synth` and `bitstream`."""

import operator
import shlex
import sys
from argparse import Namespace
from contextlib import suppress
from dataclasses import asdict
from functools import reduce
from pathlib import Path
from typing import Any

import skipflow
from skipflow.cli.common import AddCommand, read_inputs, show_progress
from skipflow.design.directory import list_stored_files
from skipflow.util.errors import SetupError, SkipflowError
from skipflow.util.files import check_distinct, write_json

_KERNELS: dict[str, Any] = {"default": "rtl", "help": "rtl (default) or hls"}
_CLOCK: dict[str, Any] = {
    "type": int,
    "metavar": "MHZ",
    "help": "frequency (default: 200, or 100 on pynq-z2)",
}


def add_commands(add_command: AddCommand) -> None:
    """Add `export`, `synth` and `bitstream`."""
    add = add_command("export", _export_design, "write a design as standalone IP").add_argument
    add("design", type=Path, metavar="DESIGN")
    add("-o", "--output", required=True, type=Path, metavar="DIR")
    add("--kernels", **_KERNELS)
    add("--name", default="skipflow", help="the top module is NAME_top (default: skipflow)")
    add("--clock", **_CLOCK)

    add = add_command("synth", _synthesize_design, "synthesize with Yosys or Vivado").add_argument
    add(
        "design", metavar="DESIGN", help="a design, or a real-time deblurrer such as realtime-kv260"
    )
    add("--json", type=Path, metavar="FILE", help="write the figures to this file")
    add("--tool", default="yosys", choices=("yosys", "vivado"), help="default: yosys")
    add("--kernels", **_KERNELS)
    add("--clock", **_CLOCK)

    add = add_command("bitstream", _build_bitstream, "build a bitstream for a board").add_argument
    add("model", nargs="?", metavar="MODEL", help="deblurrer (default: dncnn), design or QONNX")
    add("-o", "--output", required=True, type=Path, metavar="DIR")
    add("--kernels", **_KERNELS)
    add("--board", help="zcu102, zcu104, kv260 or pynq-z2 (default: the model's, or zcu102)")
    add("--clock", **_CLOCK)
    add("--architecture", default="auto", help="for a QONNX file: dataflow, shared or auto")
    add("--dsp", type=int, metavar="N", help="DSP budget")
    add("--calibrate", type=Path, metavar="X.npy", help="representative frames for a QONNX file")
    add("--double-rate", action="store_true", help="run the MAC arrays on a doubled clock")


def _export_design(arguments: Namespace) -> None:
    from skipflow.toolchain.tools import find_tool

    directory = skipflow.export_design(
        skipflow.load_design(arguments.design),
        arguments.output,
        kernels=arguments.kernels,
        name=arguments.name,
        clock_mhz=arguments.clock,
    )
    command = ["make", "-C", str(directory), "sim"]
    with suppress(SetupError):  # the copy from `skipflow install` is not on the PATH
        command += [f"VERILATOR={find_tool('verilator')}"] if arguments.kernels == "rtl" else []
    print(f"{directory / 'README.md'} describes the IP; test it with: {shlex.join(command)}")


def _synthesize_design(arguments: Namespace) -> None:
    from skipflow.apps.deblur.model import find_realtime_model

    json_paths = [arguments.json] if arguments.json else []
    check_distinct(list_stored_files(Path(arguments.design)), json_paths)
    if arguments.tool == "yosys" and (arguments.kernels, arguments.clock) != ("rtl", None):
        raise SkipflowError("--kernels and --clock do not apply to Yosys; add --tool vivado")
    if model := find_realtime_model(arguments.design):
        if arguments.tool == "vivado":
            raise SkipflowError(
                "--tool vivado takes only a design; use `skipflow bitstream` instead"
            )
        figures = _synthesize_realtime(model)
    elif arguments.tool == "vivado":
        design = skipflow.load_design(arguments.design)
        options = {"kernels": arguments.kernels, "clock_mhz": arguments.clock}
        if sys.stderr.isatty():
            print("running Vivado; --verbose logs each segment", file=sys.stderr)
        figures = {"segments": [*map(asdict, skipflow.synthesize_with_vivado(design, **options))]}
        print("\n\n".join(map(_format_vivado_result, figures["segments"])))
    else:
        with show_progress() as progress:
            figures = asdict(skipflow.synth(skipflow.load_design(arguments.design), progress))
        print("Yosys' estimate:", _format_figures(figures))
    if arguments.json:
        write_json(arguments.json, figures)


def _format_figures(figures: dict[str, Any]) -> str:
    return ", ".join(f"{name} {value:,}" for name, value in figures.items())


def _synthesize_realtime(model: Any) -> dict[str, Any]:
    from skipflow.hardware.boards import BOARDS

    with show_progress() as progress:
        estimates = skipflow.synthesize_realtime(model, progress)
    modules = {name: asdict(estimate) for name, estimate in estimates.items()}
    for name, figures in modules.items():
        print(f"{name}: {_format_figures(figures)}")
    total, board = asdict(reduce(operator.add, estimates.values())), model.design.board
    print("Yosys' estimate, as the sum of these modules:", _format_figures(total))
    available = {name: getattr(BOARDS[board], name) for name in ("lut", "dsp", "bram36", "uram")}
    shares = (f"{name} {total[name] / count:.1%}" for name, count in available.items() if count)
    print(f"of a {board}:", ", ".join(shares))
    return total | {"board": board, "modules": modules}


def _format_vivado_result(result: dict[str, Any]) -> str:
    lines = [f"{result['top']:22}{'Vivado':>12}{'Model':>12}"]
    for name, count in result["vivado"].items():
        estimate = f"{result['model'][name]:,.7g}" if name in result["model"] else "-"
        lines.append(f"{name:22}{count:>12,}{estimate:>12}")
    lines.append(f"{'Worst slack in ns':22}{'Setup':>12}{'Hold':>12}")
    for item in result["timing"]:
        clocks = " to ".join(dict.fromkeys((item["from_clock"], item["to_clock"])))
        lines.append(f"{clocks:22}{item['setup_slack_ns']:12.3f}{item['hold_slack_ns']:12.3f}")
    outcome = f"ap_clk {'meets' if result['is_timing_met'] else 'MISSES'} {result['clock_mhz']} MHz"
    return "\n".join([*lines, f"{outcome}; the setup limit is {result['max_clock_mhz']} MHz"])


def _build_bitstream(arguments: Namespace) -> None:
    board_directory = skipflow.build_bitstream(
        arguments.output,
        *([arguments.model] if arguments.model else []),
        kernels=arguments.kernels,
        board=arguments.board,
        clock_mhz=arguments.clock,
        architecture=arguments.architecture,
        dsp=arguments.dsp,
        calibration=read_inputs([arguments.calibrate] if arguments.calibrate else []),
        double_rate=arguments.double_rate,
    )
    print(f"copy {board_directory} to the board")
