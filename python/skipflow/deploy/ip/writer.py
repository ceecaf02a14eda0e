"""Writes one accelerator as an IP directory. `export`, `bitstream` and the FINN step all use it.

ip.json          the manifest
src/             the RTL and its memory files, or the HLS sources
settings.tcl     the variables that the other scripts read
package_ip.tcl   packages the IP; hls_synth.tcl for HLS kernels
implement.tcl    places and routes it out of context
clocks.xdc       the clock constraints for out-of-context synthesis
"""

import json
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from skipflow.hardware import netlist
from skipflow.hardware.accelerator import Accelerator, TopLevel
from skipflow.hardware.codegen import hls_top, rtl_top, wrappers
from skipflow.hardware.codegen.verilog import round_up_to_bytes
from skipflow.hardware.layer import Tensor
from skipflow.toolchain import vendor
from skipflow.util.errors import SkipflowError
from skipflow.util.files import write_texts

IP_MANIFEST_FILE, IP_FORMAT_VERSION = "ip.json", 1
_MIN_CLOCK_MHZ, _MAX_CLOCK_MHZ = 10, 600


class Composite(TopLevel, Protocol):
    """An RTL design that contains an accelerator, and has the same three streams."""

    @property
    def network(self) -> Accelerator:
        """The accelerator."""

    def generate_files(self, top: str, memory_prefix: str, /) -> dict[str, str]:
        """Return its files, as `rtl_top.generate_files` does."""


def check_ip_options(kernels: str, clock_mhz: float | None) -> None:
    """Check the arguments of `write_ip` that do not depend on the accelerator.

    Args:
        kernels: The kernel implementation.
        clock_mhz: The frequency of `ap_clk`, or None.

    Raises:
        SkipflowError: An argument is invalid.
    """
    if kernels not in vendor.FLOWS:
        raise SkipflowError(f"kernels is {kernels!r}; choose from {', '.join(vendor.FLOWS)}")
    if clock_mhz is not None and not _MIN_CLOCK_MHZ <= clock_mhz <= _MAX_CLOCK_MHZ:
        valid_range = f"{_MIN_CLOCK_MHZ} to {_MAX_CLOCK_MHZ}"
        raise SkipflowError(f"the clock is {clock_mhz} MHz; choose from {valid_range}")


def format_top_name(segment_index: int, name: str = rtl_top.TOP_MODULE) -> str:
    """Return the top module's name for a segment: `name`, then `name` with the index appended."""
    return f"{name}{segment_index or ''}"


def write_ip(
    directory: Path,
    accelerator: Accelerator,
    *,
    top: str = rtl_top.TOP_MODULE,
    kernels: str = "rtl",
    clock_mhz: float | None = None,
    final_directory: Path | None = None,
) -> dict[str, Any]:
    """Write an accelerator's sources, Tcl, constraints and manifest. The write is not atomic.

    Args:
        directory: The IP directory, which is created if necessary.
        accelerator: The accelerator.
        top: The name of the top module or function, and the prefix of the memory files' names.
        kernels: The kernel implementation, "rtl" or "hls".
        clock_mhz: The frequency of `ap_clk`. The default is the board's.
        final_directory: If set, the RTL reads its memory files by absolute paths, for an IP
            directory at this path. FINN needs this, because it repackages an IP without its
            memory files. By default no file contains an absolute path.

    Returns:
        The manifest, as written to `ip.json`.

    Raises:
        SkipflowError: An argument is invalid, or Vitis HLS cannot build the accelerator.
    """
    check_ip_options(kernels, clock_mhz)
    board = accelerator.network.board
    clock_mhz = clock_mhz or board.clock_mhz
    if kernels == "hls":
        library = hls_top.read_kernel_headers()
        source = hls_top.assemble_top(accelerator, top).check_for_vitis()
        files = hls_top.generate_files(source, top)
    else:
        library = rtl_top.read_kernel_sources()
        generate_files = partial(rtl_top.generate_files, accelerator)
        files = _generate_rtl(accelerator, generate_files, top, final_directory)
    clock_ns, double_rate = 1000 / clock_mhz, accelerator.double_rate
    streams = [*accelerator.input_ports, *accelerator.output_ports]
    vendor.prepare_kernels(directory, kernels, files, board, clock_ns, top, streams, double_rate)

    def list_paths(names: Iterable[str]) -> list[str]:
        return [f"{vendor.SOURCE_DIRECTORY}/{name}" for name in names]

    memories = [name for name in files if name.endswith(".mem")]
    resources = netlist.estimate_resources(accelerator)._asdict()
    manifest = {
        "format_version": IP_FORMAT_VERSION,
        "top": top,
        "kernels": kernels,
        "vlnv": vendor.FLOWS[kernels].format_vlnv(top),
        "part": board.part,
        "clock_mhz": clock_mhz,
        "double_rate": double_rate,
        "bank_count": accelerator.network.layers[0].bank_count,
        **_describe_ports(accelerator),
        "library_sources": list_paths(library),
        "top_sources": list_paths(name for name in files if name not in (*library, *memories)),
        "memory_files": list_paths(memories),
        "estimated_resources": {name: round(count, 1) for name, count in resources.items()},
    }
    write_texts(directory, {IP_MANIFEST_FILE: json.dumps(manifest, indent=1) + "\n"})
    return manifest


def write_composite_ip(
    directory: Path, composite: Composite, top: str, clock_mhz: float, final_directory: Path
) -> None:
    """Like `write_ip`, but for RTL only and without a manifest."""
    files = _generate_rtl(composite, composite.generate_files, top, final_directory)
    board = composite.network.network.board
    vendor.prepare_kernels(directory, "rtl", files, board, 1000 / clock_mhz, top)


def _generate_rtl(
    top_level: TopLevel,
    generate_files: Callable[[str, str], dict[str, str]],
    top: str,
    final_directory: Path | None,
) -> dict[str, str]:
    """Return the RTL. Vivado finds a memory file by its name, so that must be unique to `top`."""
    location = f"{final_directory / vendor.SOURCE_DIRECTORY}/" if final_directory else ""
    files = generate_files(f"{top}_core", f"{location}{top}_")
    files |= wrappers.generate_wrapper(top_level, top)
    return {f"{top}_{name}" if name.endswith(".mem") else name: files[name] for name in files}


def _describe_ports(accelerator: Accelerator) -> dict[str, list[dict[str, Any]]]:
    inputs = [
        _describe_stream(stream.port, stream.tensor, stream.tensor.shape[0], 1)
        | {"frame_port": None if accelerator.boundary_fifo_depth else stream.frame_port}
        for stream in accelerator.input_streams
    ]
    outputs = [
        _describe_stream(stream.port, stream.tensor, stream.beat_channels, stream.pixel_beats)
        for stream in accelerator.output_streams
    ]
    return {"inputs": inputs, "outputs": outputs}


def _describe_stream(
    port: str, tensor: Tensor, beat_channels: int, pixel_beats: int
) -> dict[str, Any]:
    value_range = tensor.value_range
    return {
        "port": port,
        "tensor": tensor.name,
        "shape": list(map(int, tensor.shape)),
        "datatype": f"{'' if value_range.signed else 'U'}INT{value_range.bits}",
        "min_value": int(value_range.low),
        "max_value": int(value_range.high),
        "beat_channels": int(beat_channels),
        "pixel_beats": int(pixel_beats),
        "tdata_bits": int(round_up_to_bytes(beat_channels * value_range.bits)),
    }
