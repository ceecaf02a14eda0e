"""Builds a bitstream from a deblurrer, a detector, a design directory or a QONNX file."""

import shutil
from functools import partial
from os import PathLike
from pathlib import Path

from skipflow.apps.deblur import model as deblur_model
from skipflow.apps.deblur.calibration import compile_deblurrer
from skipflow.apps.deblur.realtime.plans import CORE_RESOURCES, get_core_config
from skipflow.apps.detect.detector import DESIGN_DIRECTORY, QONNX_FILE, load_detector
from skipflow.compiler.compile import compile_model
from skipflow.compiler.planner.fit import RESOURCE_NAMES, get_usable_resources
from skipflow.deploy.board.bitstream import BitstreamBuild
from skipflow.design.directory import MANIFEST_FILE
from skipflow.design.inputs import Inputs
from skipflow.design.store import load_design, save_design
from skipflow.hardware.boards import BOARDS
from skipflow.hardware.netlist import estimate_resources
from skipflow.util.errors import SkipflowError


def build_bitstream(
    output_directory: str | PathLike[str],
    model: str | PathLike[str] = deblur_model.DEFAULT_MODEL,
    *,
    kernels: str = "rtl",
    board: str | None = None,
    architecture: str = "auto",
    clock_mhz: int | None = None,
    dsp: int | None = None,
    calibration: Inputs | None = None,
    double_rate: bool = False,
) -> Path:
    """Build a bitstream with Vivado, Vitis HLS and FINN, and package it for a PYNQ board.

    Args:
        output_directory: Receives the intermediate files in `work/` and the result in `board/`.
            An existing `board/` is replaced only if the build succeeds.
        model: The name or directory of a deblurrer, such as "realtime"; the output directory of
            `smpq`; a design directory; or a QONNX file.
        kernels: The kernel implementation, "rtl" or "hls".
        board: The target board. The default is the model's board, or "zcu102" for a QONNX file.
        architecture: For a QONNX file, as for `compile_model`. The shared engine's bitstream needs
            only Vivado, and runs every model that is compiled for the shared engine.
        clock_mhz: The clock frequency, from 10 to 600. The default depends on the board.
        dsp: The DSP budget. A deblurrer is compiled again if this or another board is specified.
        calibration: Representative input frames. Only for a QONNX file.
        double_rate: Compile a deblurrer or a QONNX file with its MAC arrays on a doubled clock. It
            needs the RTL kernels. A design directory keeps the rate at which it was compiled.

    Returns:
        The directory to copy to the board, with the bitstream, the driver and the model.

    Raises:
        SkipflowError: An argument is invalid, a tool is missing or fails, or timing is not met.
    """
    build, path = BitstreamBuild(Path(output_directory).resolve(), kernels, clock_mhz), Path(model)
    if double_rate and kernels == "hls":
        raise SkipflowError("--double-rate needs --kernels rtl, because Vitis HLS has one clock")
    if architecture != "auto" and not (path.is_file() or path.suffix == ".onnx"):
        raise SkipflowError(
            f"{model} is already compiled; use --architecture only with a QONNX file"
        )
    if kernels == "hls" and architecture == "auto":
        architecture = "dataflow"  # the shared engine has no HLS form
    if deblurrer := deblur_model.find_realtime_model(model, board):
        options = {"--kernels hls": kernels == "hls", "--double-rate": double_rate}
        options |= {"--dsp": dsp is not None, "--calibrate": calibration is not None}
        if unsupported := [name for name, is_set in options.items() if is_set]:
            raise SkipflowError(f"{unsupported[0]} does not apply to a real-time model; omit it")
        _check_realtime_fit(deblurrer)
        directory = deblur_model.resolve_model_directory(model)
        return build.run(
            deblurrer.design, partial(_save_model, deblurrer, directory), deblurrer.realtime
        )
    detector = load_detector(path) if (path / QONNX_FILE).is_file() else None
    if detector:
        path = path / DESIGN_DIRECTORY if detector.design else detector.path
    if path.is_file() or path.suffix == ".onnx":
        design = compile_model(
            path,
            calibration,
            board=board or "zcu102",
            architecture=architecture,
            dsp=dsp,
            split=True,
            double_rate=double_rate,
        )
    elif calibration is not None:
        raise SkipflowError(f"{model} is already compiled; use --calibrate only with a QONNX file")
    elif (path / MANIFEST_FILE).exists():
        design = load_design(path)
        if dsp is not None or board not in (None, design.board):
            found = f"{model} is compiled for {design.board} with {design.dsp_count} DSPs"
            raise SkipflowError(f"{found}; compile it again to change --board or --dsp")
        if double_rate and not any(accelerator.double_rate for accelerator in design.accelerators):
            found = f"{model} has no double-rate layer"
            raise SkipflowError(f"{found}; compile it with --double-rate, or omit that option here")
    else:
        return _build_deblurrer(build, str(model), board, dsp, double_rate)

    def save_model(model_directory: Path) -> None:
        save_design(design, model_directory / DESIGN_DIRECTORY, hdl=False)
        if detector:
            shutil.copy(detector.path, model_directory / QONNX_FILE)

    return build.run(design, save_model)


def _build_deblurrer(
    build: BitstreamBuild, model: str, board: str | None, dsp: int | None, double_rate: bool
) -> Path:
    directory = deblur_model.resolve_model_directory(model)
    deblurrer = deblur_model.load_deblurrer(model)
    board, weights = board or deblurrer.design.board, deblurrer.weights
    config, edges = deblurrer.config, deblurrer.edges
    if dsp is not None or double_rate or board != deblurrer.design.board:
        deblurrer = compile_deblurrer(
            directory, weights, config, board=board, dsp=dsp, edges=edges, double_rate=double_rate
        )
    return build.run(deblurrer.design, partial(_save_model, deblurrer, directory))


def _check_realtime_fit(deblurrer: deblur_model.Deblurrer) -> None:
    """Raise `SkipflowError` if the network needs more than the other modules leave of the board."""
    hardware, board = deblurrer.require_realtime(), deblurrer.design.board
    usable = get_usable_resources(BOARDS[board])
    reserved = CORE_RESOURCES[get_core_config(board).size]
    needed = estimate_resources(hardware.network)
    for name, count, total, other in zip(RESOURCE_NAMES, needed, usable, reserved, strict=True):
        if count > total - other:
            raise SkipflowError(
                f"the network needs about {count:,.0f} {name}, and the deconvolution leaves "
                f"{total - other:,.0f} on a {board}; train with a lower --dsp or fewer channels"
            )


def _save_model(deblurrer: deblur_model.Deblurrer, source: Path, destination: Path) -> None:
    deblur_model.save_deblurrer(deblurrer, destination)
    for path in deblur_model.list_bank_files(source, deblurrer.config, deblurrer.edges):
        shutil.copy(path, destination)
