"""Finds, installs and runs external tools."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path

from skipflow.util.errors import SetupError, SkipflowError, summarize_error

VERSIONS = {"verilator": "5.052", "yosys": "0.69"}
# Most of a small simulator's build time is Verilator's own library, which ccache compiles once.
# Its FST writer needs lz4 and zlib.
_EXTRA_PACKAGES = {"verilator": ["ccache", "lz4-c", "zlib"], "yosys": []}
_TOOL_ROOT = Path(sys.prefix) / "eda"


def install_tool(tool: str) -> None:
    """Install conda-forge's build of a tool into this Python environment, without conda.

    Args:
        tool: A key of `VERSIONS`.

    Raises:
        SkipflowError: py-rattler is missing, or the installation fails.
    """
    install_packages([f"{tool} =={VERSIONS[tool]}", *_EXTRA_PACKAGES[tool]], _TOOL_ROOT / tool)


def install_packages(specs: list[str], directory: str | Path, platform: str | None = None) -> None:
    """Create an environment of conda-forge packages.

    Args:
        specs: Conda match specifications. An error message names the first.
        directory: The root of the environment.
        platform: A conda platform, such as "linux-aarch64". The default is that of this machine.

    Raises:
        SkipflowError: py-rattler is missing, or the installation fails.
    """
    try:
        import rattler
    except ImportError as error:
        message = "installing tools needs skipflow's `tools` extra; run `pip install py-rattler`"
        raise SkipflowError(message) from error

    async def solve_and_install() -> None:
        virtual = rattler.VirtualPackage.detect()
        target = rattler.Platform(platform) if platform else rattler.Platform.current()
        packages = await rattler.solve(
            ["conda-forge"], specs, platforms=[target, "noarch"], virtual_packages=virtual
        )
        prefix = Path(directory).resolve()
        await rattler.install(packages, prefix, platform=target, show_progress=False)

    try:
        asyncio.run(solve_and_install())
    except Exception as error:
        cause = summarize_error(error)
        raise SkipflowError(f"cannot install {specs[0]} from conda-forge: {cause}") from error


def get_tool_environment(tool: str) -> dict[str, str]:
    """Return the environment variables with which to run a tool.

    Args:
        tool: The program's name.

    Returns:
        Variables that give precedence to the copy from `install_tool`, and to its compiler.
    """
    bin_directory = _TOOL_ROOT / tool / "bin"
    search_path = f"{bin_directory}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    variables = {"PATH": search_path, "MAKEFLAGS": ""}
    if (bin_directory / "ccache").exists():
        variables.update(OBJCACHE="ccache", CCACHE_DIR=f"{_TOOL_ROOT}/ccache", CCACHE_MAXSIZE="1G")
    if (include_directory := bin_directory.with_name("include")).is_dir():
        variables["CPATH"] = str(include_directory)  # conda-forge's compiler does not search it
    return variables


def find_tool(tool: str) -> str:
    """Locate a tool.

    Args:
        tool: The program's name.

    Returns:
        The path of the copy from `install_tool` or, failing that, of the one on the PATH.

    Raises:
        SetupError: The tool is not installed.
    """
    program = shutil.which(tool, path=get_tool_environment(tool)["PATH"])
    if program is None:
        hint = "put it on the PATH"
        if tool in VERSIONS:
            prefix = "" if find_spec("rattler") else "pip install py-rattler && "
            hint = f"run `{prefix}skipflow install {tool}`, or put {VERSIONS[tool]} on the PATH"
        raise SetupError(f"{tool} is not installed; {hint}")
    return program


def run_tool(tool: str, arguments: Sequence[str], directory: Path) -> str:
    """Run a tool to completion.

    Args:
        tool: The program's name.
        arguments: Its command-line arguments.
        directory: Its working directory.

    Returns:
        Its standard output and standard error, combined.

    Raises:
        SkipflowError: The tool is missing or fails. The exception's cause has the full output.
    """
    process = subprocess.run(
        [find_tool(tool), *arguments],
        cwd=directory,
        env=os.environ | get_tool_environment(tool),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if process.returncode:
        lines = process.stdout.strip().splitlines() or [f"exit status {process.returncode}"]
        cause = next((line for line in lines if re.search(r"(?i)\berror\b", line)), lines[-1])
        version = f" (skipflow expects {VERSIONS[tool]})" if tool in VERSIONS else ""
        message = f"{Path(tool).name} failed{version}: {cause.strip()}"
        raise SkipflowError(message) from RuntimeError(process.stdout)
    return process.stdout


def filter_hdl_sources(names: Iterable[str]) -> list[str]:
    """Select the Verilog and SystemVerilog files.

    Args:
        names: File names.

    Returns:
        Those that end in .sv or .v, in order.
    """
    return [name for name in names if name.endswith((".sv", ".v"))]
