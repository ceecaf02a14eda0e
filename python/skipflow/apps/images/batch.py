"""Processes a batch of images and videos, each of which has a few result files in one directory."""

import logging
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from typing import Any, TypeVar

from skipflow.apps.images import provenance
from skipflow.apps.images.directories import expand_input_paths
from skipflow.apps.images.formats import UNSUPPORTED_SUFFIXES
from skipflow.apps.images.image_files import decode_image
from skipflow.apps.images.image_sequence import get_output_stem, list_sequence_files
from skipflow.apps.images.provenance import EDGE_MAP_SUFFIX, KERNEL_SUFFIX, REPORT_SUFFIX
from skipflow.apps.images.video_encoder import FORMAT_SUFFIXES
from skipflow.apps.images.videos import VideoOptions, is_sequence, is_video
from skipflow.util.errors import SetupError, SkipflowError
from skipflow.util.files import check_distinct, write_atomically

logger = logging.getLogger(__name__)
_Result = TypeVar("_Result")
_MTIME_TOLERANCE_SECONDS = 2  # FAT's resolution


class ImageBatch:
    """Writes `<stem><suffix>` files and `<stem>.json` for each image, and protects other files.

    Args:
        command: The name of the command, which is recorded in `<stem>.json`.
        images: Image and video files, sequence patterns, or directories.
        directory: The output directory.
        suffixes: The suffixes of each image's result files, besides `.json`. A video has an
            output video for each `.png`, and `.frames.jsonl`.
        protected: Files besides `images` that no output may replace.
        video_options: By default, `VideoOptions()`.

    Attributes:
        inputs: The images and videos, with directories expanded.

    Raises:
        SkipflowError: An output would replace another output, an input, a `protected` file, or any
            file but an unmodified result of `command` for the same image.
    """

    def __init__(
        self,
        command: str,
        images: Iterable[str | os.PathLike[str]],
        directory: str | os.PathLike[str],
        suffixes: Sequence[str],
        protected: Iterable[Path] = (),
        video_options: VideoOptions | None = None,
    ) -> None:
        self._command, self._directory, self._suffixes = command, Path(directory), suffixes
        self.video_options = video_options or VideoOptions()
        paths = expand_input_paths(images, keep_directories=self.video_options.fps is not None)
        # A raw file has no outputs, so it does not conflict with the JPEG of its stem.
        self.inputs, self._failures = _apply_to_all(_check_format, paths)
        if self._directory.exists() and not self._directory.is_dir():
            raise SkipflowError(f"{directory} is a file; pass a directory for the results")
        inputs = [*(file for image in self.inputs for file in _list_files(image)), *protected]
        outputs = (self._list_outputs(self._directory, image) for image in self.inputs)
        check_distinct(
            inputs, (path for paths in outputs for path in paths), allow_directories=True
        )
        self._input_paths = {path.resolve() for path in inputs}
        self._input_paths |= {path.parent for path in self._input_paths}
        if conflicts := _apply_to_all(self._check_outputs, self.inputs)[1]:
            raise SkipflowError("\n".join(conflicts))

    def process_all(self, process_image: Callable[[Path], _Result]) -> list[_Result]:
        """Return the result of `process_image` for each image.

        Raises:
            SkipflowError: After all images have been processed, with a line for each failure.
        """
        logger.info("processing %d images into %s", len(self.inputs), self._directory)
        results, failures = _apply_to_all(process_image, self.inputs)
        if failures := self._failures + failures:
            raise SkipflowError("\n".join(failures))
        return results

    @contextmanager
    def write_outputs(self, image: Path, report: Mapping[str, Any]) -> Iterator[list[Path]]:
        """Yield a temporary path for each suffix, and publish the files if the block succeeds.

        `report` is written to `<stem>.json`. Earlier results that are not replaced are removed.
        """
        with write_atomically(self._directory) as staging_directory:
            staging_directory.mkdir()
            *paths, report_path = self._list_outputs(staging_directory, image)
            yield paths
            # The directory may have changed while the image was processed.
            previous, is_reproducible = self._check_outputs(image)
            retained = [path for path in previous if path.resolve() in self._input_paths]
            recorded = [*paths, *retained]
            stem = get_output_stem(image)
            files = {path.name[len(stem) :]: provenance.hash_result(path) for path in recorded}
            record = {"command": self._command, **self._identify_input(image), "files": files}
            provenance.write_report(report_path, report, record)
            obsolete = [path for path in previous if path not in retained]
            old_report = provenance.read_report(self._directory / report_path.name)
            is_less_complete = report.get("truncated") and not old_report.get("truncated")
            if obsolete and (is_less_complete or not is_reproducible):
                _move_to_backup(obsolete, self._directory)
            stale = [path for path in obsolete if not (staging_directory / path.name).exists()]
        for path in stale:
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)

    def _identify_input(self, image: Path) -> dict[str, str | None]:
        frame_paths = _list_files(image) if is_sequence(image) else None
        return provenance.identify_input(image, self._directory, frame_paths)

    def _check_outputs(self, image: Path) -> tuple[list[Path], bool]:
        """Return the earlier results for `image`, and whether they are from the same contents.

        Raises:
            SkipflowError: Another file exists at an output path.
        """
        *_, report_path = paths = self._list_outputs(self._directory, image)
        report = provenance.read_report(report_path)
        command = provenance.get_command(report)
        previous, is_reproducible = [], True
        cause = f"not written by {self._command}, or modified since"
        if command not in (None, self._command):
            cause = f"written by {command}"
        elif record := provenance.get_verified_record(report_path, report):
            identity = self._identify_input(image)
            if any(value and record[key] == value for key, value in identity.items()):
                previous = [report_path]
                is_reproducible = record["input_digest"] == identity["input_digest"]
                for suffix in filter(record["files"].__contains__, provenance.RESULT_SUFFIXES):
                    path = self._directory / (get_output_stem(image) + suffix)
                    if provenance.hash_result(path) == record["files"][suffix]:
                        previous.append(path)
            else:
                cause = f"written for a different image named {report['image']}"
        elif command and "provenance" not in report and report["image"] == image.name:
            previous, is_reproducible = self._list_unverified_results(image, report), False
        previous = [path for path in previous if not path.is_symlink()]
        replaceable = [path for path in previous if path.resolve() not in self._input_paths]
        conflicts = [
            str(path) for path in paths if os.path.lexists(path) and path not in replaceable
        ]
        if conflicts:
            raise SkipflowError(
                f"the results for {image} would replace {', '.join(conflicts)} ({cause}); "
                "move those files, or choose another output directory"
            )
        return previous, is_reproducible

    def _list_unverified_results(self, image: Path, report: Mapping[str, Any]) -> list[Path]:
        """List the files of a report without digests, except those that are newer than it."""
        suffixes, has_kernel = [REPORT_SUFFIX, ".png"], report.get("shake_found") is not None
        if self._command == "deblur":
            suffixes += [EDGE_MAP_SUFFIX] + [KERNEL_SUFFIX] * has_kernel
        paths = [self._directory / (image.stem + suffix) for suffix in suffixes]
        max_mtime = paths[0].stat().st_mtime + _MTIME_TOLERANCE_SECONDS
        return [path for path in paths if path.is_file() and path.stat().st_mtime <= max_mtime]

    def _list_outputs(self, directory: Path, image: Path) -> list[Path]:
        suffixes = self._suffixes
        if is_video(image):
            infixes = [
                suffix.removesuffix(".png") for suffix in suffixes if suffix.endswith(".png")
            ]
            extension = FORMAT_SUFFIXES[self.video_options.get_format(image)]
            suffixes = [*(infix + extension for infix in infixes), provenance.FRAME_LINES_SUFFIX]
        stem = get_output_stem(image)
        return [directory / (stem + suffix) for suffix in (*suffixes, REPORT_SUFFIX)]


def _list_files(image: Path) -> list[Path]:
    """List the files of an input: the frames of a sequence, or else the input itself."""
    return [*list_sequence_files(image).values()] if is_sequence(image) else [image]


def _move_to_backup(paths: list[Path], directory: Path) -> None:
    """Move `paths` to the first of backup/, backup2/, ... in which they replace no file."""
    candidates = (directory / f"backup{suffix}" for suffix in chain([""], count(2)))
    for backup in (candidate for candidate in candidates if not candidate.is_file()):
        if not any(os.path.lexists(backup / path.name) for path in paths):
            break
    backup.mkdir(exist_ok=True)
    for path in paths:
        path.rename(backup / path.name)


def _check_format(path: Path) -> Path:
    """Return `path`, unless it has an unsupported suffix and cannot be decoded."""
    if path.suffix.lower() in UNSUPPORTED_SUFFIXES:
        decode_image(path)
    return path


def _apply_to_all(
    function: Callable[[Path], _Result], paths: list[Path]
) -> tuple[list[_Result], list[str]]:
    """Return the results of the calls that succeed, and an error message for each other call."""
    results, failures = [], []
    for path in paths:
        try:
            results.append(function(path))
        except SetupError:
            raise
        except SkipflowError as error:
            failures.append(str(error) if str(path) in str(error) else f"{path}: {error}")
    return results, failures
