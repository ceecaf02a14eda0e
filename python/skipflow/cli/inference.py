"""The commands that run a finished model. These are the only commands on a board."""

from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import skipflow
from skipflow.cli.common import (
    BACKEND_HELP,
    AddCommand,
    create_pair_parser,
    print_line,
    read_inputs,
    show_progress,
)
from skipflow.cli.tables import print_table
from skipflow.design.directory import list_stored_files
from skipflow.util.errors import SkipflowError
from skipflow.util.files import check_distinct, list_numbered_paths, write_atomically, write_json
from skipflow.util.progress import ProgressCallback

if TYPE_CHECKING:
    from skipflow.verification.results import LayerComparison

_STATUS_MESSAGES = {
    "restored": "restored",
    "sharp": "sharp, unchanged: no shake was found",
    "failed": "failed, unchanged: it is not sharp, but no kernel was found; try --motion",
}
_FAILED_EXIT_STATUS = 3  # 1 is an error, and 2 is an invalid command line


def add_commands(add_command: AddCommand) -> None:
    """Add `deblur`, `detect`, `run`, `selftest` and `verify`."""
    summary = "restore motion-blurred images, and detect their edges"
    _add_deblur_arguments(add_command("deblur", _deblur_images, summary))

    parser = add_command("detect", _detect_objects, "detect objects, and draw boxes")
    _add_input_arguments(parser)
    add = parser.add_argument
    add("--model", required=True, type=Path, metavar="DIR", help="the output directory of `smpq`")
    add("-o", "--output", required=True, type=Path, metavar="DIR")
    add("--backend", default="cpu", help=BACKEND_HELP)
    add("--design", type=Path, help="the compiled model (default: compile it)")
    add("--confidence", type=float, default=0.25, metavar="C", help="minimum score (default: 0.25)")

    add = add_command("run", _run_design, "run frames through a design").add_argument
    add("design", type=Path, metavar="DESIGN")
    add("inputs", nargs="+", type=Path, metavar="X.npy", help="frames; one file per model input")
    add("-o", "--output", required=True, type=Path, metavar="Y.npy")
    add("--backend", default="cpu", help=BACKEND_HELP)
    add("--bank", type=int, default=0, metavar="N", help="weight bank (default: 0)")
    add("--json", type=Path, metavar="FILE", help="write cycles, MACs and layers to this file")
    add("--trace", type=Path, metavar="FILE.fst", help="on rtl, write a .fst or .vcd waveform")

    parser = add_command("selftest", _run_selftest, "compare a backend with the golden model")
    parser.add_argument("design", metavar="DESIGN", help="a design, or a real-time deblurrer")
    parser.add_argument("--backend", default="pynq", help="rtl, hls or pynq (default)")

    summary = "compare a design with its source model, layer by layer"
    add = add_command("verify", _verify_design, summary).add_argument
    add("design", type=Path, metavar="DESIGN")
    add("model", type=Path, metavar="MODEL.onnx")
    add("inputs", nargs="+", type=Path, metavar="X.npy", help="frames; one file per model input")
    add("--backend", default="cpu", help=BACKEND_HELP)
    add("--bank", type=int, default=0, metavar="N", help="the model's weight bank (default: 0)")


def _add_input_arguments(parser: ArgumentParser) -> None:
    inputs_help = "images, videos, sequences such as frames/%%04d.png, or directories"
    parser.add_argument("images", nargs="+", type=Path, metavar="IMAGE|VIDEO", help=inputs_help)
    add = parser.add_argument_group("video").add_argument
    fps_help = "frame rate of a sequence (default: 25); with it, a directory is one sequence"
    add("--fps", type=float, metavar="N", help=fps_help)
    format_help = "mp4 (default), mkv (lossless) or png (default for a sequence)"
    add("--video-format", metavar="FORMAT", help=format_help)


def _get_video_options(arguments: Namespace, progress: ProgressCallback) -> dict[str, Any]:
    return {"fps": arguments.fps, "video_format": arguments.video_format, "progress": progress}


def _add_deblur_arguments(parser: ArgumentParser) -> None:
    _add_input_arguments(parser)
    add = parser.add_argument
    add("-o", "--output", required=True, type=Path, metavar="DIR")
    add("--noise", type=float, metavar="LEVEL", help="such as 0.02 for 2%% (default: estimated)")
    add(
        "--model", metavar="NAME|PATH", help="dncnn (default), realtime, two-branch, or a directory"
    )
    add("--edges", metavar="KIND", help="network (default, if the model has one) or canny")
    add("--backend", default="cpu", help=BACKEND_HELP)

    group = parser.add_argument_group("blur kernel (default: estimated from each image)")
    add, parse_motion = group.add_mutually_exclusive_group().add_argument, create_pair_parser(float)
    add("--kernel", type=Path, metavar="FILE", help="a .npy, image or text file")
    add("--motion", type=parse_motion, metavar="LENGTH,ANGLE", help="pixels, degrees anticlockwise")
    add("--gyro", type=Path, metavar="LOG.csv", help="time,x,y,z in seconds and rad/s")
    add = group.add_argument
    add("--camera", type=Path, metavar="CAMERA.yaml", help="for --gyro: focal_length, exposure")
    add("--timestamps", type=Path, metavar="FILE", help="for --gyro: image,time[,exposure]")

    group = parser.add_argument_group("high-precision region of a two-branch model")
    add = group.add_mutually_exclusive_group().add_argument
    add("--neighbourhood", type=int, metavar="M", help="MxM pixels around each edge (default: 3)")
    add("--mask", type=Path, metavar="FILE", help="the white pixels of this image or .npy file")
    add("--infrared", action="store_true", help="the pixels warmer than their surroundings")


def _format_cycles(cycles: int | None) -> str:
    return f", {cycles:,} cycles" if cycles else ""


def _read_gyro(arguments: Namespace) -> "skipflow.GyroBlur | None":
    if not (arguments.gyro or arguments.camera or arguments.timestamps):
        return None
    if not (arguments.gyro and arguments.camera):
        missing = "--camera" if arguments.gyro else "--gyro"
        raise SkipflowError(f"{missing} is missing; pass both --gyro LOG.csv and --camera FILE")
    log = skipflow.read_gyro_log(arguments.gyro)
    return skipflow.GyroBlur(log, skipflow.read_camera(arguments.camera))


def _deblur_images(arguments: Namespace) -> int:
    def print_result(report: dict[str, Any]) -> None:
        path = arguments.output / f"{Path(report['image']).stem}.png"
        cycles, status = _format_cycles(report["cycles"]), _STATUS_MESSAGES[report["status"]]
        if "frame_count" in report:
            path = arguments.output / report["output"]
            counts = (f"{count} {name}" for name, count in report["status_counts"].items())
            status = f"{report['frame_count']} frames: {', '.join(counts)}"
        print_line(f"{path}: {report['seconds']:.1f} s{cycles}, {status}")

    kernel = skipflow.motion_kernel(*arguments.motion) if arguments.motion else None
    kernel = skipflow.read_kernel(arguments.kernel) if arguments.kernel else kernel
    model = skipflow.load_deblurrer(arguments.model) if arguments.model else None
    mask: Any = skipflow.infrared_targets if arguments.infrared else None
    if arguments.neighbourhood is not None:
        mask = partial(skipflow.edge_neighbourhood, side=arguments.neighbourhood)
    elif arguments.mask:
        mask = skipflow.read_mask(arguments.mask)
    paths = arguments.kernel, arguments.mask, arguments.gyro, arguments.camera
    protected_paths = [path for path in paths if path]
    gyro_options = {"gyro": _read_gyro(arguments), "timestamps": arguments.timestamps}
    options = arguments.backend, protected_paths, mask, arguments.noise, arguments.edges
    with show_progress() as progress:
        keywords = gyro_options | _get_video_options(arguments, progress)
        reports = skipflow.deblur_files(
            arguments.images, arguments.output, kernel, model, *options, print_result, **keywords
        )
    return _FAILED_EXIT_STATUS if any(report["status"] == "failed" for report in reports) else 0


def _detect_objects(arguments: Namespace) -> None:
    def print_result(path: Path, result: Any) -> None:
        if isinstance(result, dict):
            counts = f"{result['object_count']} objects in {result['frame_count']} frames"
            print_line(f"{path}: {counts}{_format_cycles(result['cycles'])}")
        else:
            print_line(f"{path}: {len(result.objects)} objects{_format_cycles(result.cycles)}")

    detector = skipflow.load_detector(arguments.model, arguments.design)
    options = detector, arguments.backend, arguments.confidence, print_result
    with show_progress() as progress:
        video_options = _get_video_options(arguments, progress)
        skipflow.detect_files(arguments.images, arguments.output, *options, **video_options)


def _run_design(arguments: Namespace) -> None:
    from skipflow.runtime.runner import list_trace_paths

    design = skipflow.load_design(arguments.design)
    paths = list_numbered_paths(arguments.output, len(design.bank_graphs[0].outputs))
    other_paths = [*filter(None, [arguments.json]), *list_trace_paths(design, arguments.trace)]
    check_distinct([*arguments.inputs, *list_stored_files(arguments.design)], paths + other_paths)
    frames = read_inputs(arguments.inputs) or {}
    banks = [arguments.bank] * len(frames[0])
    with ExitStack() as stack, show_progress() as progress:
        # The outputs are staged here too, so that they are unchanged if the JSON file fails.
        staged_paths = [stack.enter_context(write_atomically(path)) for path in paths]
        options: dict[str, Any] = {"trace": arguments.trace, "progress": progress}
        cycles = skipflow.run_to_files(
            design, frames, staged_paths, arguments.backend, banks, **options
        )
        if arguments.json:
            macs = skipflow.count_macs(design, frames, banks)
            report = {
                "backend": arguments.backend,
                "cycles": cycles,
                "dsp": design.dsp_count,
                "peak_macs_per_cycle": design.peak_macs,
                "macs_dense": macs.dense,
                "macs_nonzero": macs.nonzero,
                "layers": skipflow.describe_layers(design),
            }
            write_json(arguments.json, report)
    print(f"{', '.join(map(str, paths))}: {len(banks)} frames{_format_cycles(cycles)}")


def _run_selftest(arguments: Namespace) -> None:
    from skipflow.apps.deblur.model import find_realtime_model

    if model := find_realtime_model(arguments.design):
        tiles = f" and {skipflow.selftest_realtime(model, arguments.backend)} tiles"
        design = model.design
    else:
        design, tiles = skipflow.load_design(arguments.design), ""
    frame_count = skipflow.selftest(design, arguments.backend)
    print(f"{arguments.backend} equals the golden model on {frame_count} frames{tiles}")


def _verify_design(arguments: Namespace) -> None:
    with show_progress() as progress:
        sources = arguments.design, arguments.model, read_inputs(arguments.inputs) or {}
        result = skipflow.verify(
            *sources, arguments.backend, bank=arguments.bank, progress=progress
        )
    print_table(map(_tabulate_layer, result.layers), _get_layer_columns(arguments.backend))
    outputs = result.outputs
    print(
        f"end to end, {outputs.mismatch_count:,} of the golden model's {outputs.value_count:,} "
        f"output values differ from the model's, by up to {outputs.max_error:.3g}",
        flush=True,
    )
    if result.first_fault:
        raise SkipflowError(result.verdict)
    print(result.verdict)


def _get_layer_columns(backend: str) -> dict[str, tuple[str, str]]:
    """Return the title and the format of each key of `_tabulate_layer`."""
    columns = {"op": ("op", ""), "value_count": ("values", ","), "mismatch_count": ("differ", ",")}
    columns |= {"max_error": ("by up to", ""), "rounding_count": ("from rounding", ",")}
    return columns | {"hardware_count": (f"differ on {backend}", ",")}


def _tabulate_layer(layer: "LayerComparison") -> tuple[str, dict[str, Any]]:
    row = {**vars(layer.model), "op": layer.op, "max_error": layer.format_error(layer.model)}
    if layer.hardware:
        row["hardware_count"] = sum(item.mismatch_count for item in layer.hardware.values())
    return layer.name, row
