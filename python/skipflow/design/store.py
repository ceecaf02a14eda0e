"""Saves and loads a design. docs/reference/formats.md describes the format."""

import io
import json
import logging
import zipfile
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from skipflow.design.design import Design
from skipflow.design.directory import (
    ARRAYS_FILE,
    HDL_DIRECTORY,
    MANIFEST_FILE,
    check_replaceable,
    is_replaceable,
)
from skipflow.design.migration import FORMAT_VERSION, migrate_manifest
from skipflow.design.schema import decode_value, encode_value
from skipflow.hardware.boards import BOARDS
from skipflow.hardware.codegen.rtl_top import generate_files
from skipflow.hardware.shared.top import generate_engine_files
from skipflow.util.errors import SkipflowError, summarize_error
from skipflow.util.files import check_version, compute_digest, write_atomically, write_texts

logger = logging.getLogger(__name__)
_FIRST_VERSION_WITH_DIGEST = 4


def save_design(design: Design, output_directory: str | PathLike[str], *, hdl: bool = True) -> None:
    """Write a design to a directory. An existing design is replaced, and other files are kept.

    Args:
        design: The result of `compile_model`.
        output_directory: A new or empty directory, or one that contains a design.
        hdl: Whether to add the Verilog and memory files in `hdl/`, for use with other tools. An
            existing `hdl/` is always regenerated, so that it never describes another design.

    Raises:
        SkipflowError: The directory is neither empty nor a design, or `hdl/` has other files.
    """
    directory = Path(output_directory)
    logger.info("saving the design to %s", directory)
    check_replaceable(directory)
    hdl = hdl or (directory / HDL_DIRECTORY).is_dir()
    arrays: dict[str, Any] = {}
    manifest = {"version": FORMAT_VERSION, "design": encode_value(design, arrays)}
    np.savez_compressed(archive := io.BytesIO(), **arrays)
    manifest["digest"] = _hash_contents(manifest["design"], archive.getvalue())
    with write_atomically(directory) as staging_path:
        write_texts(staging_path, {MANIFEST_FILE: json.dumps(manifest, indent=1)})
        (staging_path / ARRAYS_FILE).write_bytes(archive.getvalue())
        for name, files in _generate_hdl(design).items() if hdl else ():
            write_texts(staging_path / HDL_DIRECTORY / name, files)


def _generate_hdl(design: Design) -> dict[str, dict[str, str]]:
    """Return the RTL of each of a design's top levels, by its subdirectory of `hdl/`."""
    if design.engine_config:
        return {"engine": generate_engine_files(design.engine_config, BOARDS[design.board])}
    pairs = enumerate(design.accelerators)
    return {f"segment{index}": generate_files(accelerator) for index, accelerator in pairs}


def load_design(design_directory: str | PathLike[str]) -> Design:
    """Read a stored design of any released format version.

    Args:
        design_directory: The directory that `save_design` or `skipflow compile` wrote.

    Returns:
        The design.

    Raises:
        SkipflowError: A file is missing, damaged, from another design or of a newer version.
    """
    directory = Path(design_directory)
    logger.info("loading the design in %s", directory)
    try:
        manifest = json.loads((directory / MANIFEST_FILE).read_bytes())
        version = manifest["version"]
        check_version(directory, "design", version, FORMAT_VERSION)
        archive = (directory / ARRAYS_FILE).read_bytes()
        has_digest = version >= _FIRST_VERSION_WITH_DIGEST
        if has_digest and manifest["digest"] != _hash_contents(manifest["design"], archive):
            raise ValueError("design.json and arrays.npz are damaged or from different designs")
        if damaged_member := zipfile.ZipFile(io.BytesIO(archive)).testzip():
            raise ValueError(f"{damaged_member} in {ARRAYS_FILE} is damaged")
        with np.load(io.BytesIO(archive)) as arrays:
            design = decode_value(migrate_manifest(manifest["design"], version), arrays)
        # Building the planned layers validates the board and the plans.
        pairs = zip(design.segments, design.accelerators, strict=True)
        if not [segment.engine or accelerator.planned_layers for segment, accelerator in pairs]:
            raise ValueError("it has no FPGA segment")
        return design
    except (SkipflowError, MemoryError):
        raise
    except Exception as error:  # zipfile, zlib and NumPy raise many types for damaged data
        cause = f"cannot read design {directory} ({summarize_error(error)})"
        destination = "" if is_replaceable(directory) else " in another directory"
        raise SkipflowError(f"{cause}; create it with `skipflow compile`{destination}") from error


def _hash_contents(encoded_design: object, archive: bytes) -> str:
    return compute_digest([json.dumps(encoded_design, sort_keys=True), archive])
