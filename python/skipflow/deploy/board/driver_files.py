"""The part of the package that is copied to a board: what its five commands import.

These modules must run on Python 3.10 and NumPy 1.21. pyproject.toml sets ruff's target version for
them, and a test checks that it agrees with `_PATTERNS`.
"""

import shutil
from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).parents[2]
# `detect` and `verify` need the compiler's frontend, to compare a QONNX file with a design.
_PATTERNS = """
    __*__.py* cli/*.py util/*.py ir/*.py hardware/**/*.py design/*.py runtime/**/*.py
    compiler/__init__.py compiler/equivalence.py compiler/frontend/**/*.py
    compiler/channel_bounds.py compiler/channel_liveness.py compiler/dead_channels.py
    verification/*.py
    report/__init__.py report/summary.py
    apps/__init__.py apps/images/*.py apps/detect/*.py
    apps/deblur/*.py apps/deblur/blind/*.py apps/deblur/fixed_point/*.py apps/deblur/models/**/*.*
    apps/deblur/gyro/*.py
    apps/deblur/realtime/*.py
"""
# These match a pattern, but only compilation, simulation or training imports them.
_EXCLUDED = {
    *("apps/deblur/calibration.py", "apps/deblur/realtime_synthesis.py", "apps/detect/config.py"),
    *(
        "runtime/backends/simulated.py",
        "runtime/backends/simulated_engine.py",
        "runtime/backends/tapped.py",
    ),
}


def list_driver_files() -> set[Path]:
    """Return the paths of the files that a board needs, relative to `PACKAGE_DIRECTORY`."""
    paths = (path for pattern in _PATTERNS.split() for path in PACKAGE_DIRECTORY.glob(pattern))
    return {path.relative_to(PACKAGE_DIRECTORY) for path in paths} - {*map(Path, _EXCLUDED)}


def copy_driver(board_directory: Path) -> None:
    """Copy `skipflow/` and `requirements.txt` into `board_directory`."""
    for path in list_driver_files():
        (board_directory / "skipflow" / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(PACKAGE_DIRECTORY / path, board_directory / "skipflow" / path)
    shutil.copy(Path(__file__).with_name("requirements.txt"), board_directory)
