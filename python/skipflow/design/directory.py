"""The files in a design directory, and whether a new design may replace them."""

import json
import re
import zipfile
from pathlib import Path

from skipflow.util.errors import SkipflowError
from skipflow.util.files import STAGING_PREFIX, lock_output

MANIFEST_FILE, ARRAYS_FILE, HDL_DIRECTORY = "design.json", "arrays.npz", "hdl"
_GENERATED_PATH = re.compile(
    r"hdl/(segment\d+|engine)/(sf_\w+\.sv|skipflow_top\.s?v|layer\w+\.mem)"
)
# The start of every manifest, without white space or the version number.
_HEADER = b'{"version":,"design":{"kind":"Design"'


def list_stored_files(directory: Path) -> list[Path]:
    """Return the paths of the files that `load_design` reads from `directory`."""
    return [directory / MANIFEST_FILE, directory / ARRAYS_FILE]


def check_replaceable(directory: Path) -> None:
    """Check that saving a design would replace only an earlier design's files.

    Args:
        directory: The output directory, which need not exist.

    Raises:
        SkipflowError: `directory` is neither empty nor a design, or its `hdl/` has other files.
    """
    if not directory.exists():
        return
    with lock_output(directory):
        if not directory.is_dir() or not (_is_empty(directory) or _has_manifest(directory)):
            raise SkipflowError(f"{directory} exists and is not a design; choose another directory")
        for path in (directory / HDL_DIRECTORY).rglob("*"):
            if path.is_file() and not _GENERATED_PATH.fullmatch(
                path.relative_to(directory).as_posix()
            ):
                raise SkipflowError(f"{path} would be lost when hdl/ is regenerated; move it")


def is_replaceable(directory: Path) -> bool:
    """Return whether `save_design` accepts `directory`."""
    try:
        check_replaceable(directory)
    except (SkipflowError, OSError):
        return False
    return True


def _is_empty(directory: Path) -> bool:
    return all(path.name.startswith(STAGING_PREFIX) for path in directory.iterdir())


def _has_manifest(directory: Path) -> bool:
    """Return whether `directory` has a design's manifest, which may be truncated or missing."""
    path = directory / MANIFEST_FILE
    contents = path.read_bytes() if path.is_file() else b""
    try:
        return set(json.loads(contents)) - {"digest"} == {"version", "design"}
    except (ValueError, TypeError):
        prefix = re.sub(rb"[\s\d\x00]", b"", contents)[: len(_HEADER)]
    # Less than the full header could start a user's file, so the archive must identify the design.
    return _HEADER.startswith(prefix) and (prefix == _HEADER or _has_design_archive(directory))


def _has_design_archive(directory: Path) -> bool:
    try:
        with zipfile.ZipFile(directory / ARRAYS_FILE) as archive:
            names = archive.namelist()
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return False
    return bool(names) and names == [f"array{index}.npy" for index in range(len(names))]
