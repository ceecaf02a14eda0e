"""Writes the plug-in for Xilinx/finn into an exported directory. It does not import FINN."""

import re
from pathlib import Path

from skipflow.deploy.finn.boundary import find_boundary
from skipflow.deploy.finn.node_directory import build_node_accelerator, write_node_directory
from skipflow.deploy.ip.testbench import write_testbench
from skipflow.design.design import Design, Segment
from skipflow.util.errors import SkipflowError
from skipflow.util.files import write_texts

PLUGIN_PACKAGE = "skipflow_finn"
_PACKAGE_DIRECTORY = Path(__file__).parents[2]
_PATTERNS = (
    "deploy/finn/plugin/*.py",
    "compiler/frontend/tensor_digests.py",
    "toolchain/tcl.py",
    "util/errors.py",
)
_README = """\
# FINN plug-in

`{package}/` puts the IPs in `node*/` into a build of Xilinx/finn or finn-plus. It needs only
FINN's own dependencies. Make its step the first, and build the ONNX file that was compiled:

```python
import sys

sys.path.insert(0, "<this directory>")
from finn.builder.build_dataflow_config import DataflowBuildConfig, default_build_dataflow_steps
from {package}.step import step_skipflow

cfg = DataflowBuildConfig(
    # ... your own settings ...
    steps=[step_skipflow, *default_build_dataflow_steps],
    auto_fifo_depths=False,  # with FINN 0.10, whose Verilator 4 the IP does not support
)
```

Each IP has FIFOs at its ports and no frame header. It accepts the design's largest frame size, and
uses the first weight bank. The plug-in has not been run with Vivado.
"""


def list_plugin_files() -> list[Path]:
    """Return the modules that the plug-in has copies of. They must run on Python 3.10."""
    return [path for pattern in _PATTERNS for path in sorted(_PACKAGE_DIRECTORY.glob(pattern))]


def write_finn_plugin(design: Design, directory: Path, kernels: str, top_prefix: str) -> None:
    """Write the plug-in and a node directory for each segment. The write is not atomic.

    If the plug-in does not support the design, only a README.md with the reason is written.

    Args:
        design: The design.
        directory: The plug-in's directory, which is created if necessary.
        kernels: The kernel implementation of the export, "rtl" or "hls".
        top_prefix: The prefix of the IPs' top modules.
    """
    segments = [segment for segment in design.segments if segment.in_bitstream]
    try:
        _check_support(design, segments, kernels)
    except SkipflowError as error:
        write_texts(directory, {"README.md": f"This export has no FINN plug-in: {error}.\n"})
        return
    for index, segment in enumerate(segments):
        node_directory, top = directory / f"node{index}", f"{top_prefix}_finn{index}"
        manifest = write_node_directory(node_directory, design, segment, top)
        accelerator = build_node_accelerator(design, segment)
        write_testbench(node_directory, accelerator, manifest, is_fixed_size=True)
    # The copies form one flat package.
    modules = {
        path.name: re.sub(r"(?m)^from skipflow[\w.]*(\.\w+ import)", r"from \1", path.read_text())
        for path in list_plugin_files()
    }
    write_texts(directory / PLUGIN_PACKAGE, modules)
    write_texts(directory, {"README.md": _README.format(package=PLUGIN_PACKAGE)})


def _check_support(design: Design, segments: list[Segment], kernels: str) -> None:
    if kernels != "rtl":
        raise SkipflowError(f"kernels is {kernels!r}; export the RTL kernels")
    if not design.bank_graphs[0].source_tensors:
        raise SkipflowError("the design does not identify its model; compile the model again")
    for boundary in (find_boundary(design, segment) for segment in segments):
        if len(boundary.inputs) > 1 or len(boundary.outputs) > 1:
            raise SkipflowError(
                "Xilinx/finn converts the width of only one input and one output of a node, and a "
                "segment has more; compile with --split, or use skipflow's step for finn-plus"
            )
