"""The PYNQ driver's CPU time, on a mock device with zero latency."""

import subprocess
import sys
from pathlib import Path

from bench.tables import print_table

BOARD_PYTHON = Path(sys.prefix, "pynq/bin/python")


def run_benchmark(*detector_paths: Path) -> None:
    """Time the deblurrer or, given its directory and then some images, an FPGA detector."""
    script = Path(__file__).with_name("zero_latency_board.py")
    package = Path(__file__).parents[1] / "python"
    process = subprocess.run(
        [BOARD_PYTHON, "-I", script, package, *map(Path.resolve, detector_paths)],
        capture_output=True,
        text=True,
        check=True,
    )
    rows = (line.split("\t") for line in process.stdout.splitlines())
    print_table("Driver, without the accelerator", [{"call": call, "ms": ms} for call, ms in rows])
