"""Detects a fragmented MP4 file that ends within a fragment, as after a power failure."""

import struct
from pathlib import Path


def find_incomplete_fragment(path: Path) -> int | None:
    """Return the offset of the last fragment (a moof and an mdat box), if it is incomplete."""
    file_size, offset, box_type, fragment_offset = path.stat().st_size, 0, b"", None
    with path.open("rb") as file:
        while offset < file_size:
            file.seek(offset)
            size, box_type, large_size = struct.unpack(">I4sQ", file.read(16).ljust(16, b"\xff"))
            if box_type == b"moof":
                fragment_offset = offset
            offset += (large_size if size == 1 else size) or file_size - offset
    return fragment_offset if box_type == b"moof" or offset > file_size else None
