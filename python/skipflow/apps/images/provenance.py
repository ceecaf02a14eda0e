"""The record in `<stem>.json` of which command wrote which files from which input."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from skipflow.util.files import check_version, compute_digest, write_json

REPORT_SUFFIX, EDGE_MAP_SUFFIX, KERNEL_SUFFIX = ".json", ".edges.png", ".kernel.npy"
FRAME_LINES_SUFFIX, EDGE_INFIX = ".frames.jsonl", ".edges"
_VIDEO_SUFFIXES = ("", ".mp4", ".mkv")  # a PNG sequence is a directory
#: The suffix of every file or directory that a record may name.
RESULT_SUFFIXES = (
    *(".png", EDGE_MAP_SUFFIX, KERNEL_SUFFIX, FRAME_LINES_SUFFIX),
    *(infix + suffix for infix in ("", EDGE_INFIX) for suffix in _VIDEO_SUFFIXES),
)
_FORMAT_VERSION = 1
_RECORD_KEYS = {"version", "command", "input_digest", "input_path_digest", "files", "report_digest"}
_REPORT_KEYS = (
    ("deblur", {"image", "height", "width", "backend", "dsp", "cycles", "seconds"}),
    ("detect", {"image", "backend", "cycles", "objects"}),
    ("detect", {"image", "backend", "cycles", "frame_count", "object_count"}),
)
_CHUNK_BYTES = 2**20


def hash_file(path: Path) -> str | None:
    """Return the SHA-256 digest of `path`, or None if it is not a readable regular file."""
    if not path.is_file():
        return None
    digest = hashlib.sha256()
    try:
        with path.open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                digest.update(chunk)
    except OSError:
        return None
    return digest.hexdigest()


def hash_sequence(paths: Iterable[Path]) -> str:
    """Return a digest of the names and contents of `paths`, in order."""
    return compute_digest(os.fsencode(f"{path.name}/{hash_file(path)}") for path in paths)


def hash_result(path: Path) -> str | None:
    """Return the digest of a result file, or of a directory of frames."""
    return hash_sequence(sorted(path.iterdir())) if path.is_dir() else hash_file(path)


def identify_input(
    input_path: Path, output_directory: Path, frame_paths: Iterable[Path] | None = None
) -> dict[str, str | None]:
    """Return digests of the input's contents and of its path, which reports must not disclose.

    The contents of an image sequence are those of `frame_paths`.
    """
    relative_path = os.path.relpath(input_path.resolve(), output_directory.resolve())
    return {
        "input_digest": hash_sequence(frame_paths) if frame_paths else hash_file(input_path),
        "input_path_digest": compute_digest([os.fsencode(relative_path)]),
    }


def write_report(path: Path, report: Mapping[str, Any], record: Mapping[str, Any]) -> None:
    """Write `report`, with `record`, its version and a digest of both under `provenance`."""
    provenance = {"version": _FORMAT_VERSION, **record}
    provenance["report_digest"] = _hash_report({**report, "provenance": provenance})
    write_json(path, {**report, "provenance": provenance})


def read_report(path: Path) -> dict[str, Any]:
    """Return the JSON object in `path`; an empty one if the file is missing or has none."""
    try:
        report = json.loads(path.read_bytes()) if path.is_file() else {}
    except (OSError, ValueError, RecursionError):
        return {}
    return report if isinstance(report, dict) else {}


def get_command(report: Mapping[str, Any]) -> str | None:
    """Return the command whose keys `report` has, with or without a provenance record."""
    return next((command for command, keys in _REPORT_KEYS if keys <= set(report)), None)


def get_verified_record(path: Path, report: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return the provenance record of `report`, read from `path`, unless it has been modified.

    Raises:
        SkipflowError: The record has a newer format version.
    """
    record = report.get("provenance")
    if not isinstance(record, dict) or get_command(report) is None:
        return None
    check_version(path, "provenance", record.get("version", _FORMAT_VERSION), _FORMAT_VERSION)
    is_intact = set(record) == _RECORD_KEYS and record["report_digest"] == _hash_report(report)
    return record if is_intact else None


def is_edge_map(path: Path) -> bool:
    """Return whether `path` is the edge map or video of a `deblur` report in the same directory."""
    stem = path.name.removesuffix(EDGE_INFIX + path.suffix)
    report_path = path.with_name(stem + REPORT_SUFFIX)
    return stem != path.name and get_command(read_report(report_path)) == "deblur"


def _hash_report(report: Mapping[str, Any]) -> str:
    provenance = {**report["provenance"], "report_digest": None}
    return compute_digest([json.dumps({**report, "provenance": provenance}, sort_keys=True)])
