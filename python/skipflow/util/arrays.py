"""Reads and writes users' .npy files."""

import mmap
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from skipflow.util.errors import SkipflowError, summarize_error

_MAX_RESIDENT_BYTES = 2**22  # of a memory-mapped file, besides the current frame


def read_array(path: Path) -> np.ndarray:
    """Memory-map a .npy file, so that its shape can be checked before any data is read.

    Args:
        path: The file.

    Returns:
        A read-only array.

    Raises:
        SkipflowError: The file is missing, corrupt or holds Python objects.
    """
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except Exception as error:  # NumPy's header parser raises many types for corrupt data
        cause = f"cannot read {path} ({summarize_error(error)})"
        raise SkipflowError(f"{cause}; specify an array saved by numpy.save") from error


def iter_frames(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Iterate over frames, without keeping a memory-mapped file resident in this process.

    Args:
        frames: An array or a list.

    Yields:
        Each frame. It stays valid, because a released page is read again on its next use.
    """
    mapping: object = frames
    byte_count = 0
    while isinstance(mapping, np.ndarray):
        mapping = mapping.base
    # Releasing the pages of a copy-on-write mapping would discard their changes.
    is_read_only = isinstance(frames, np.memmap) and frames.mode == "r"
    for frame in frames:
        yield frame
        byte_count += frame.nbytes
        if is_read_only and isinstance(mapping, mmap.mmap) and byte_count > _MAX_RESIDENT_BYTES:
            mapping.madvise(mmap.MADV_DONTNEED)
            byte_count = 0


class FrameWriter:
    """Writes the .npy file `path` one frame at a time. It is complete after `close`."""

    def __init__(self, path: Path) -> None:
        self._file, self._frame_count = path.open("wb"), 0
        self._frame_format: tuple[np.dtype, tuple[int, ...]] | None = None

    def append(self, frame: np.ndarray) -> None:
        """Write `frame`, or raise SkipflowError if it differs from the first in type or shape."""
        if self._frame_format is None:
            self._frame_format = frame.dtype, frame.shape
            self._file.write(self._format_header(*self._frame_format))
        elif self._frame_format != (frame.dtype, frame.shape):
            raise SkipflowError(
                f"output frame {self._frame_count} has shape {frame.shape}, and frame 0 has "
                f"{self._frame_format[1]}; run frames of different sizes separately"
            )
        self._file.write(np.ascontiguousarray(frame).reshape(-1).view(np.uint8).data)
        self._frame_count += 1

    def close(self) -> None:
        """Write the frame count into the header, and close the file."""
        with self._file:
            if self._frame_format:
                self._file.seek(0)
                self._file.write(self._format_header(*self._frame_format))

    def _format_header(self, dtype: np.dtype, frame_shape: tuple[int, ...]) -> bytes:
        """Return a version 1.0 header, whose length does not depend on the frame count."""
        shape = f"({self._frame_count:20}, {', '.join(map(str, frame_shape))})"
        text = f"{{'descr': {dtype.str!r}, 'fortran_order': False, 'shape': {shape}}}"
        text += " " * (-(len(text) + 11) % 64) + "\n"  # aligns the data to 64 bytes
        return np.lib.format.magic(1, 0) + len(text).to_bytes(2, "little") + text.encode()


def write_array(path: Path, array: np.ndarray) -> None:
    """Write a .npy file.

    Args:
        path: The file, whose name is used unchanged.
        array: The array to write.

    Raises:
        OSError: The file cannot be written.
    """
    with path.open("wb") as file:
        # With a real file object, NumPy writes through C stdio, and can miss a full disk.
        np.lib.format.write_array(SimpleNamespace(write=file.write), array)
