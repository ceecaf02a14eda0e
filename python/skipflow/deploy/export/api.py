"""Exports a design: an IP directory and a testbench for each segment, a README and a Makefile."""

import logging
import re
from os import PathLike
from pathlib import Path
from typing import Any

import skipflow
from skipflow.deploy.export.directory import write_export_directory
from skipflow.deploy.export.engine import ENGINE_DIRECTORY, write_engine_export
from skipflow.deploy.export.host_steps import format_segment_directory, write_steps
from skipflow.deploy.export.page import render_page
from skipflow.deploy.finn.plugin_files import write_finn_plugin
from skipflow.deploy.ip.templating import render_text_template
from skipflow.deploy.ip.testbench import write_testbench
from skipflow.deploy.ip.writer import check_ip_options, format_top_name, write_ip
from skipflow.design.design import Design
from skipflow.toolchain.vendor import FLOWS
from skipflow.util.errors import SkipflowError
from skipflow.util.files import write_texts

logger = logging.getLogger(__name__)
# The suffix keeps a name distinct from every keyword, kernel and testbench module.
_NAME_PATTERN = re.compile(r"(?!sf_|tb_)[a-z][a-z0-9]*(_[a-z0-9]+)*")


def export_design(
    design: Design,
    output_directory: str | PathLike[str],
    *,
    kernels: str = "rtl",
    name: str = "skipflow",
    clock_mhz: int | None = None,
) -> Path:
    """Write a design as a relocatable directory of IP, which needs no skipflow.

    Args:
        design: The compiled model.
        output_directory: A missing or empty directory, or an earlier export, which is replaced.
        kernels: The kernel implementation, "rtl" or "hls".
        name: The first segment's top module is `NAME_top`; the others have their index appended.
        clock_mhz: The frequency in the constraints, from 10 to 600. The default is the board's.

    Returns:
        `output_directory`.

    Raises:
        SkipflowError: An argument is invalid, `output_directory` is not an export, or Vitis HLS
            cannot build the design. Nothing is written.
    """
    check_ip_options(kernels, clock_mhz)
    if not _NAME_PATTERN.fullmatch(f"{name}_top"):
        raise SkipflowError(
            f"name is {name!r}; use lower-case letters, digits and single underscores, starting "
            "with a letter and not with sf_ or tb_"
        )
    with write_export_directory(Path(output_directory)) as (directory, manifest):
        _write_contents(directory, manifest, design, kernels, f"{name}_top", clock_mhz)
    return Path(output_directory)


def _write_contents(
    directory: Path,
    manifest: dict[str, Any],
    design: Design,
    kernels: str,
    top_prefix: str,
    clock_mhz: int | None,
) -> None:
    """Write the export's files to `directory`, and add its description to `manifest`."""
    graph, ips = design.bank_graphs[0], []
    is_fixed_size = bool(graph.fixed_size_node)
    directories = [*map(format_segment_directory, range(len(design.segments)))]
    if design.engine_config:
        logger.info("writing %s, its programs and their test vectors", top_prefix)
        ip, programs = write_engine_export(directory, design, top_prefix, kernels, clock_mhz)
        ips, ip_directories, is_fixed_size = [ip], [ENGINE_DIRECTORY], True
        manifest["programs"] = programs
    else:
        for index, accelerator in enumerate(design.accelerators):
            ip_directory, top = directory / directories[index], format_top_name(index, top_prefix)
            logger.info("writing %s and its test vectors", top)
            ip = write_ip(ip_directory, accelerator, top=top, kernels=kernels, clock_mhz=clock_mhz)
            write_testbench(ip_directory, accelerator, ip, is_fixed_size=is_fixed_size)
            ips.append(ip)
        write_finn_plugin(design, directory / "finn", kernels, top_prefix)
        ip_directories = directories
    manifest.update(
        architecture=design.architecture,
        skipflow_version=skipflow.__version__,
        board=design.board,
        segments=directories,
        is_fixed_size=is_fixed_size,
        inputs=[
            {"name": port.name, "shape": list(map(int, port.shape)), "dtype": port.dtype}
            for port in graph.inputs
        ],
        outputs=list(graph.outputs),
        steps=write_steps(directory, design),
    )
    values = {"kernels": kernels, "script": FLOWS[kernels].script, "directories": ip_directories}
    makefile = render_text_template(Path(__file__).with_name("Makefile.j2"), **values)
    write_texts(directory, {"Makefile": makefile, "README.md": render_page(manifest, ips)})
