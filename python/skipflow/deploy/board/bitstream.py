"""Generates a design's sources, runs the vendor tools, and packages a directory for the board."""

import logging
import os
import shutil
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from skipflow.deploy.board import engine
from skipflow.deploy.board.driver_files import copy_driver
from skipflow.deploy.finn import session
from skipflow.deploy.ip.writer import (
    Composite,
    check_ip_options,
    format_top_name,
    write_composite_ip,
    write_ip,
)
from skipflow.design.design import Design
from skipflow.hardware.accelerator import TopLevel
from skipflow.hardware.boards import BOARDS
from skipflow.hardware.codegen import wrappers
from skipflow.runtime.backends.pynq_board import BITSTREAM_FILE
from skipflow.toolchain import tcl, vendor
from skipflow.util.errors import SkipflowError, summarize_error, suppress_warnings
from skipflow.util.files import write_atomically, write_texts

logger = logging.getLogger(__name__)
_MARKER_FILE = ".skipflow-bitstream"  # identifies an output directory that a build may reuse


class BitstreamBuild:
    """A bitstream build. The constructor validates the options, before any model is compiled.

    Args:
        directory: The absolute path of the output directory.
        kernels: The kernel implementation, "rtl" or "hls".
        clock_mhz: The clock frequency, or None for the board's default.

    Raises:
        SkipflowError: An argument is invalid, or `directory` contains unrelated files.
    """

    def __init__(self, directory: Path, kernels: str, clock_mhz: int | None) -> None:
        tcl.check_plain_path(directory, "the output directory")
        check_ip_options(kernels, clock_mhz)
        is_unrelated = directory.exists() and not (directory / _MARKER_FILE).exists()
        if is_unrelated and (directory.is_file() or any(directory.iterdir())):
            raise SkipflowError(f"{directory} contains other files; choose another directory")
        self._directory, self._kernels, self._clock_mhz = directory, kernels, clock_mhz
        self._work_directory, self._flow = directory / "work", vendor.FLOWS[kernels]

    def run(
        self, design: Design, save_model: Callable[[Path], None], composite: Composite | None = None
    ) -> Path:
        """Build the segments of `design` that are in the bitstream.

        Args:
            design: The compiled model.
            save_model: Writes the model to the given directory, with `design` in its `design/`.
            composite: Contains the only accelerator of `design`, and is built instead of it.

        Returns:
            The directory to copy to the board. An earlier one is replaced only on success.

        Raises:
            SkipflowError: A segment has too many streams, a tool is missing or fails, or timing is
                not met.
        """
        if design.engine_config:
            with self._stage_work_directory(save_model) as directory:
                options = BOARDS[design.board], self._kernels, self._clock_mhz
                engine.write_engine_sources(directory, design.engine_config, *options)
            engine.build_engine_bitstream(self._work_directory)
            return self._publish_board_directory()
        accelerators, segment_count = design.bitstream_accelerators, len(design.segments)
        for accelerator in accelerators:
            if (count := len(accelerator.input_streams) + len(accelerator.output_streams)) > 2:
                found = f"a segment has {count} host streams, but a bitstream has one each way"
                raise SkipflowError(f"{found}; compile the model with --split")
        if len(accelerators) < segment_count:
            found = f"{len(accelerators)} of the {segment_count} segments fit the board"
            warnings.warn(f"{found}; its processor will run the others", stacklevel=3)
        board, work_directory = BOARDS[design.board], self._work_directory
        # FINN accepts a period, and rounds down the frequency that it computes from it.
        clock_ns = 1000 / ((self._clock_mhz or board.clock_mhz) + 1e-6)
        # The subdirectory of each accelerator, by the name of its top module.
        modules = {format_top_name(i): f"kernels{i or ''}" for i in range(len(accelerators))}
        top_levels: Sequence[TopLevel] = [composite] if composite else accelerators

        with self._stage_work_directory(save_model) as directory:
            if composite:
                ((top, name),), clock_mhz = modules.items(), self._clock_mhz or board.clock_mhz
                ip_directory = directory / name
                write_composite_ip(ip_directory, composite, top, clock_mhz, work_directory / name)
            else:
                self._write_kernels(directory, design, modules)
            shell_files = wrappers.generate_dma_shell(top_levels, vendor.SHELL_MODULE)
            scripts = tcl.read_script("insert.tcl") | tcl.read_script("fast_clock.tcl")
            write_texts(directory / "shell", shell_files | scripts)
        self._check_tools()
        for top, name in modules.items():
            logger.info("packaging %s as an IP core", top)
            vendor.build_kernels(work_directory / name, self._kernels)
            shutil.copytree(work_directory / name / self._flow.ip, work_directory / "ip" / top)
            if loops := ", ".join(vendor.find_slow_loops(work_directory / name)):
                warnings.warn(f"Vitis missed II=1 in {loops}, which lowers speed", stacklevel=3)
        self._run_finn(design, top_levels, [*map(self._flow.format_vlnv, modules)], clock_ns)
        return self._publish_board_directory()

    @contextmanager
    def _stage_work_directory(self, save_model: Callable[[Path], None]) -> Iterator[Path]:
        """Yield the directory for the sources. With the model and driver, it becomes `work/`."""
        logger.info("generating the sources in %s", self._work_directory)
        with write_atomically(self._directory) as staging_directory:
            write_texts(staging_directory, {_MARKER_FILE: ""})
            yield staging_directory / "work"
            save_model(staging_directory / "work/board/model")
            copy_driver(staging_directory / "work/board")

    def _publish_board_directory(self) -> Path:
        with write_atomically(self._directory) as staging_directory:
            shutil.copytree(self._work_directory / "board", staging_directory / "board")
        return self._directory / "board"

    def _write_kernels(self, directory: Path, design: Design, modules: dict[str, str]) -> None:
        """Write the kernels to `directory`, which becomes the work directory."""
        accelerators = design.bitstream_accelerators
        for accelerator, (top, name) in zip(accelerators, modules.items(), strict=True):
            write_ip(
                directory / name,
                accelerator,
                top=top,
                kernels=self._kernels,
                clock_mhz=self._clock_mhz,
                final_directory=self._work_directory / name,
            )

    def _check_tools(self) -> None:
        """Start FINN, or raise an error that lists every missing tool."""
        missing = []
        if not shutil.which("vivado") or "XILINX_VIVADO" not in os.environ:
            missing.append("Vivado (source its settings64.sh)")
        if not vendor.find_hls_command():
            kernels = " and the kernels" if self._kernels == "hls" else ""
            missing.append(f"Vitis HLS, for FINN's DMA{kernels}")
        if not find_spec("finn"):
            missing.append("FINN (install skipflow's `finn` extra)")
        else:
            settings = session.start_session(self._work_directory / "finn")
            tcl.check_plain_path(Path(settings.finn_rtllib), "FINN's installation directory")
            if not (settings.finn_deps / "finn-hlslib").is_dir():
                command = "`finn deps update --accept-defaults`"
                missing.append(f"finn-hlslib (with Vivado set up, run {command})")
        if missing:
            raise SkipflowError(
                f"no bitstream was built; missing: {'; '.join(missing)}. Ready in "
                f"{self._work_directory}: the {self._kernels.upper()} kernels and their Tcl in "
                "kernels/, the DMA shell in shell/, and the driver and model in board/"
            )

    def _run_finn(
        self, design: Design, top_levels: Sequence[TopLevel], vlnvs: list[str], clock_ns: float
    ) -> None:
        """Run FINN's Zynq build, check its timing, and add its outputs to `work/board`."""
        from finn.util.exception import FINNError

        from skipflow.deploy.finn import zynq

        logger.info("running FINN's Zynq build for %s", design.board)
        directory, board = self._work_directory, BOARDS[design.board]
        beat_bytes = wrappers.compute_dma_beat_bytes(top_levels)
        double_rate = any(top_level.double_rate for top_level in top_levels)
        graph = zynq.build_block_graph(
            beat_bytes, directory / "shell", directory / "ip", vlnvs, double_rate
        )
        try:
            with suppress_warnings():
                outputs = zynq.run_zynq_build(graph, board, clock_ns, directory / "finn/partitions")
        except FINNError as error:
            raise SkipflowError(f"FINN's Zynq build failed: {summarize_error(error)}") from error
        vendor.run_sign_off(directory / "board/reports", outputs[".xpr"])
        for suffix in (".bit", ".hwh"):
            shutil.copy(outputs[suffix], (directory / "board" / BITSTREAM_FILE).with_suffix(suffix))
