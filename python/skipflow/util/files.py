"""Atomic file output, content digests, and the cache directory."""

import fcntl
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import platformdirs

from skipflow.util.errors import SetupError, SkipflowError, summarize_error

STAGING_PREFIX = ".skipflow-"
_CACHE_HINT = "set SKIPFLOW_CACHE to a writable directory"


@contextmanager
def write_atomically(target: Path) -> Iterator[Path]:
    """Stage a file or directory, and move it to its target if the `with` block succeeds.

    If both are directories, entries with the same name are replaced, and the target's other entries
    are kept. Concurrent calls move their entries one call at a time.

    Args:
        target: The final path. A device or a pipe is written to instead of being replaced.

    Yields:
        The path at which to create the file or directory.
    """
    if target.exists() and not (target.is_file() or target.is_dir()):  # a device or a pipe
        with tempfile.TemporaryDirectory() as directory:
            yield Path(directory, "output")
            with Path(directory, "output").open("rb") as source, target.open("wb") as sink:
                shutil.copyfileobj(source, sink)
        return
    target = target.resolve()
    # Staging in the nearest existing directory stays on the target's file system, and leaves no
    # new directory behind on failure.
    ancestor = next(path for path in (target, *target.parents) if path.is_dir())
    staging = Path(tempfile.mkdtemp(prefix=STAGING_PREFIX, dir=ancestor))
    try:
        staged_path = staging / "new" / target.name
        staged_path.parent.mkdir()
        yield staged_path
        target.parent.mkdir(parents=True, exist_ok=True)
        with lock_output(target):
            try:
                _move_entries(staged_path, target, staging)
            except KeyboardInterrupt:  # finish, rather than leave new files among old ones
                if staged_path.exists():
                    _move_entries(staged_path, target, staging)
                raise
    finally:
        shutil.rmtree(staging)


@contextmanager
def lock_output(target: Path) -> Iterator[None]:
    """Block other threads and processes from moving staged entries to a path.

    The lock is on the parent directory, because the path itself may be absent or replaced.

    Args:
        target: The path to protect.
    """
    with ExitStack() as stack:
        with suppress(OSError):  # some network file systems have no locks
            descriptor = os.open(target.resolve().parent, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # a fork may share the lock
        yield


def _move_entries(staged_path: Path, target: Path, trash_directory: Path) -> None:
    """Rename `staged_path` to `target` or, if both are directories, move each entry."""
    if not (staged_path.is_dir() and target.is_dir()):
        try:
            staged_path.replace(target)
            return
        except OSError:
            # Another process may have just created the target directory.
            if not (staged_path.is_dir() and target.is_dir()):
                raise
    for entry in list(staged_path.iterdir()):
        if entry.is_dir() and (target / entry.name).is_dir():
            (target / entry.name).rename(trash_directory / f"old-{entry.name}")
        entry.replace(target / entry.name)


def list_numbered_paths(first: Path, count: int) -> list[Path]:
    """Return `count` paths: `first`, such as y.npy, and then y.1.npy, y.2.npy and so on."""
    others = (first.parent / f"{first.stem}.{index}{first.suffix}" for index in range(1, count))
    return [first, *others]


def check_distinct(
    inputs: Iterable[Path], outputs: Iterable[Path], allow_directories: bool = False
) -> None:
    """Check that writing the output files destroys nothing.

    Args:
        inputs: The files that are read.
        outputs: The files that will be written.
        allow_directories: Whether the caller checks each output that is a directory itself.

    Raises:
        SkipflowError: An output is an input, a directory or another output, or is inside a file.
    """

    def get_file_id(path: Path) -> object:
        return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()

    input_ids, output_ids = {get_file_id(path) for path in inputs if path.exists()}, set()
    for path in outputs:
        if any(parent.is_file() for parent in path.parents):
            raise SkipflowError(f"{path} is inside a file, not a directory; choose another output")
        if path.is_dir() and not allow_directories:
            raise SkipflowError(f"{path} is a directory; choose another output")
        if get_file_id(path) in input_ids:
            raise SkipflowError(f"{path} would overwrite an input; choose another output")
        if get_file_id(path) in output_ids:
            raise SkipflowError(f"two results would both be {path}; rename an input or output")
        output_ids.add(get_file_id(path))


def check_version(path: Path, format_name: str, version: object, max_version: int) -> None:
    """Check that a stored file's format version is supported.

    Args:
        path: The file.
        format_name: The name of the format in the error message.
        version: The version that the file states.
        max_version: The newest supported version.

    Raises:
        SkipflowError: `version` is not from 1 to `max_version`.
    """
    if version not in range(1, max_version + 1):
        raise SkipflowError(f"{path} has {format_name} format {version}; upgrade skipflow")


def write_texts(directory: Path, texts: Mapping[str, str]) -> None:
    """Write UTF-8 text files.

    Args:
        directory: Their directory, which is created if necessary.
        texts: Each file's text by name.
    """
    directory.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (directory / name).write_text(text, encoding="utf-8")


def write_json(path: Path, data: object) -> None:
    """Write a JSON file atomically.

    Args:
        path: The file.
        data: A value that `json.dumps` accepts.
    """
    with write_atomically(path) as staged_path:
        staged_path.write_text(json.dumps(data, indent=1) + "\n")


def compute_digest(contents: Iterable[str | bytes]) -> str:
    """Hash a sequence of parts.

    Args:
        contents: The parts. Their order and boundaries affect the digest.

    Returns:
        32 hexadecimal digits.
    """
    parts = (part.encode() if isinstance(part, str) else part for part in contents)
    digests = b"".join(hashlib.sha256(part).digest() for part in parts)
    return hashlib.sha256(digests).hexdigest()[:32]


def hash_files(paths: Iterable[Path]) -> str:
    """Hash the contents of files, independently of their names and order.

    Args:
        paths: The files.

    Returns:
        32 hexadecimal digits.
    """
    return compute_digest(sorted(compute_digest([path.read_bytes()]) for path in paths))


def get_cache_path(category: str, contents: Iterable[str | bytes]) -> Path:
    """Return the path of a cache entry, without creating it.

    Args:
        category: The cache's subdirectory.
        contents: Everything that the entry depends on.

    Returns:
        A path below SKIPFLOW_CACHE or, by default, the user's cache directory.

    Raises:
        SetupError: Neither directory is defined.
    """
    if not (root := os.environ.get("SKIPFLOW_CACHE")):
        with suppress(RuntimeError):
            root = platformdirs.user_cache_dir("skipflow")
        if not root or not Path(root).is_absolute():
            raise SetupError(f"there is no home directory for the cache; {_CACHE_HINT}")
    return Path(root).absolute() / category / compute_digest(contents)


def check_cache_writable(entry: Path) -> None:
    """Check that a cache entry can be created.

    Args:
        entry: A result of `get_cache_path`.

    Raises:
        SetupError: The cache is not writable.
    """
    try:
        ancestor = next(path for path in entry.parents if path.exists())
        tempfile.TemporaryFile(dir=ancestor).close()
    except OSError as error:
        raise SetupError(
            f"cannot write to the cache {entry.parent} ({summarize_error(error)}); {_CACHE_HINT}"
        ) from error
