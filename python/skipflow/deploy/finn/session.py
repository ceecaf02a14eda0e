"""Configures FINN's process-wide state: its settings and its worker processes."""

import multiprocessing
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def start_session(build_directory: Path) -> Any:
    """Initialize FINN for a build that skipflow runs, without FINN's command line.

    Args:
        build_directory: The directory for FINN's intermediate files. It is created if missing.

    Returns:
        FINN's settings object.
    """
    from finn.util.settings import get_settings, initialize_dummy_settings

    build_directory.mkdir(parents=True, exist_ok=True)
    os.environ["FINN_BUILD_DIR"] = str(build_directory)
    initialize_dummy_settings()
    settings = get_settings()
    os.environ.setdefault("XILINX_LOCAL_USER_DATA", "no")  # as FINN's command line does
    os.environ.update(FINN_RTLLIB=settings.finn_rtllib, FINN_CUSTOM_HLS=settings.finn_custom_hls)
    return settings


@contextmanager
def use_forked_workers() -> Iterator[None]:
    """Start workers with `fork`. Any other start method would run the caller's script again."""
    previous_method = multiprocessing.get_start_method(allow_none=True)
    multiprocessing.set_start_method("fork", force=True)
    try:
        yield
    finally:
        multiprocessing.set_start_method(previous_method, force=True)
