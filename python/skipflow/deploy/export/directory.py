"""Replaces an export directory atomically, without losing a file that an export did not write."""

import json
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from skipflow.util.errors import SkipflowError
from skipflow.util.files import STAGING_PREFIX, check_version, write_atomically, write_texts

EXPORT_MANIFEST_FILE = "export.json"
_KIND, _FORMAT_VERSION = "skipflow export", 1


@contextmanager
def write_export_directory(directory: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Stage an export, and move it to `directory` if the `with` block succeeds.

    Args:
        directory: The output directory. It may be missing, empty or an earlier export.

    Yields:
        The staging directory, and the manifest to fill. The list of files is added to it.

    Raises:
        SkipflowError: `directory` is not an export, or another file in it would be lost.
    """
    old_files = _read_file_list(directory)
    old_entries = {name.partition("/")[0] for name in old_files}
    _check_entries(directory, old_entries, old_files)
    with write_atomically(directory) as staging_directory:
        staging_directory.mkdir()
        manifest: dict[str, Any] = {"kind": _KIND, "format_version": _FORMAT_VERSION}
        yield staging_directory, manifest
        manifest["files"] = sorted([EXPORT_MANIFEST_FILE, *_list_files(staging_directory, ".")])
        text = json.dumps(manifest, indent=1) + "\n"
        write_texts(staging_directory, {EXPORT_MANIFEST_FILE: text})
        new_entries = {path.name for path in staging_directory.iterdir()}
        _check_entries(directory, old_entries | new_entries, old_files)
    for path in directory.iterdir():
        if path.name in old_entries - new_entries and path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)


def _read_file_list(directory: Path) -> set[str]:
    """Return the files that an earlier export wrote to `directory`."""
    if not directory.exists():
        return set()
    path = directory / EXPORT_MANIFEST_FILE
    if directory.is_dir() and all(
        entry.name.startswith(STAGING_PREFIX) for entry in directory.iterdir()
    ):
        return set()
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["kind"] == _KIND:
            check_version(path, "export", manifest["format_version"], _FORMAT_VERSION)
            return set(map(str, manifest["files"]))
    except OSError, ValueError, TypeError, KeyError:
        pass
    raise SkipflowError(f"{directory} exists and is not an export; choose another directory")


def _list_files(directory: Path, entry: str) -> Iterator[str]:
    """Yield the path of each file at or below `entry`, relative to `directory`."""
    for path in (directory / entry, *(directory / entry).rglob("*")):
        if (path.is_file() or path.is_symlink()) and path.parent.name != "__pycache__":
            yield path.relative_to(directory).as_posix()


def _check_entries(directory: Path, entries: Collection[str], old_files: Collection[str]) -> None:
    """Check that the top-level `entries` of `directory` contain only `old_files`."""
    for path in sorted(directory.glob("*")):
        for name in _list_files(directory, path.name) if path.name in entries else ():
            if name not in old_files:
                raise SkipflowError(f"{directory / name} would be lost by a new export; move it")
