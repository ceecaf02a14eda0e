"""Installs a PYNQ 3 image's Python and libraries for aarch64, an emulator and a cross compiler.

usage: python scripts/install_aarch64.py DIRECTORY UV PYTHON_VERSION
DIRECTORY/python then runs that Python on an emulated Cortex-A53.
"""

import shlex
import subprocess
import sys
from pathlib import Path

from skipflow.toolchain.tools import install_packages

LOCK_FILE = Path(__file__).parents[1] / "requirements-pynq-image.lock"


def install_environment(directory: Path, uv: str, version: str) -> None:
    """Install the environment in `directory`, with the `uv` executable and Python `version`."""
    host, target = directory / "host", directory / "target"
    install_packages(["qemu-execve-aarch64", "gxx_impl_linux-aarch64"], host)
    install_packages([f"python {version}.*", "libstdcxx"], target, "linux-aarch64")
    command = [uv, "pip", "install", "--quiet", "--no-deps", "--python", sys.executable]
    command += ["--python-version", version, f"--target={target}/lib/python{version}/site-packages"]
    requirements = LOCK_FILE.read_text().split()
    # These have no wheels. They build on this machine, and the driver uses only their Python files.
    sources = [line for line in requirements if line.startswith("pynq")]
    wheels = [line for line in requirements if line not in sources]
    subprocess.run([*command, "--python-platform=aarch64-manylinux_2_28", *wheels], check=True)
    subprocess.run([*command, *sources], check=True)

    emulator = [host / "bin/qemu-execve-aarch64", "-cpu", "cortex-a53"]
    emulator += ["-L", host / "aarch64-conda-linux-gnu/sysroot", target / f"bin/python{version}"]
    (directory / "python").write_text(f'#!/bin/sh\nexec {shlex.join(map(str, emulator))} "$@"\n')
    (directory / "python").chmod(0o755)


if __name__ == "__main__":
    install_environment(Path(sys.argv[1]).resolve(), sys.argv[2], sys.argv[3])
