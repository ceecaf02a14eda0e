"""The commands that compile and analyze a design, and that install tools."""

from argparse import Namespace
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import skipflow
from skipflow.cli.common import AddCommand, create_pair_parser, read_inputs, show_progress
from skipflow.design.directory import HDL_DIRECTORY, check_replaceable, list_stored_files
from skipflow.util.errors import SkipflowError
from skipflow.util.files import check_distinct, write_atomically, write_json

_PER_INPUT: dict[str, Any] = {"type": Path, "metavar": "X.npy", "action": "append", "default": []}


def add_commands(add_command: AddCommand) -> None:
    """Add `compile`, `report` and `install`."""
    add = add_command("compile", _compile_design, "compile a QONNX model to a design").add_argument
    add("models", nargs="+", type=Path, metavar="MODEL.onnx", help="one model per weight bank")
    add("-o", "--output", required=True, type=Path, metavar="DESIGN")
    add("--calibrate", **_PER_INPUT, help="representative frames; repeat for each model input")
    add("--board", default="zcu102", help="zcu102 (default), zcu104, kv260 or pynq-z2")
    add("--architecture", default="auto", help="dataflow, shared, or auto: dataflow if it fits")
    add("--fps", type=float, metavar="N", help="the smallest design that reaches N frames a second")
    add("--dsp", type=int, metavar="N", help="DSP budget (default without --fps: a low-cost point)")
    add("--double-rate", action="store_true", help="run the DSPs on a doubled clock (RTL only)")
    add("--skip", default="value", help="zero-skipping mode: off, column or value (default)")
    parse_size = create_pair_parser(int)
    add("--max-size", type=parse_size, metavar="H,W", help="largest frame (default: the model's)")
    add("--split", action="store_true", help="split into segments; a bitstream has those that fit")
    add("--json", type=Path, metavar="FILE", help="write the modelled speed, size and cost here")

    add = add_command("report", _write_report, "report speed and resources as HTML").add_argument
    add("design", type=Path, metavar="DESIGN")
    add("-o", "--output", required=True, type=Path, metavar="FILE.html")
    add("--input", **_PER_INPUT, help="frames to profile (default: the calibration frames)")

    parser = add_command("install", _install_tools, "install a tool in this Python environment")
    parser.add_argument("tools", nargs="+", choices=("verilator", "yosys"))


def _compile_design(arguments: Namespace) -> None:
    from skipflow.report.text import format_layers, format_summary

    check_replaceable(arguments.output)
    if arguments.json:
        _check_json_path(arguments)
    with ExitStack() as stack, show_progress() as progress:
        # Staged first, so that an unwritable path fails before the design is replaced.
        json_path = arguments.json and stack.enter_context(write_atomically(arguments.json))
        design = skipflow.compile_model(
            arguments.models,
            read_inputs(arguments.calibrate),
            board=arguments.board,
            architecture=arguments.architecture,
            dsp=arguments.dsp,
            skip=arguments.skip,
            max_size=arguments.max_size,
            split=arguments.split,
            fps=arguments.fps,
            double_rate=arguments.double_rate,
            progress=progress,
        )
        progress("modelling the cost", 0, 1)
        summary = skipflow.summarize_design(design)
        if json_path:
            write_json(json_path, asdict(summary))
        progress("writing the design", 0, 1)
        skipflow.save_design(design, arguments.output)
    print(*format_layers(summary.layers), sep="\n")
    print(f"{arguments.output}: {design.dsp_count} DSPs", *format_summary(summary), sep="\n")


def _check_json_path(arguments: Namespace) -> None:
    """Raise SkipflowError if `--json` would replace an input or a part of the design."""
    path, directory = arguments.json.resolve(), arguments.output.resolve()
    parts = [*list_stored_files(directory), directory / HDL_DIRECTORY]
    if directory.is_relative_to(path) or any(map(path.is_relative_to, parts)):
        raise SkipflowError(f"--json {arguments.json} is part of the design; choose another file")
    check_distinct([*arguments.models, *arguments.calibrate], [arguments.json])


def _write_report(arguments: Namespace) -> None:
    from skipflow.report.text import format_summary

    check_distinct([*arguments.input, *list_stored_files(arguments.design)], [arguments.output])
    design, title = skipflow.load_design(arguments.design), arguments.design.resolve().name
    frames = read_inputs(arguments.input)
    summary = skipflow.write_report(design, arguments.output, frames, title=title)
    print(arguments.output, *format_summary(summary), sep="\n")


def _install_tools(arguments: Namespace) -> None:
    from skipflow.toolchain import tools

    for tool in arguments.tools:
        tools.install_tool(tool)
        print(tools.find_tool(tool))
