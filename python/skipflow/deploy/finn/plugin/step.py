"""The build step that inserts the IPs of an exported directory."""

import multiprocessing
from pathlib import Path
from typing import Any

from finn.util.basic import make_build_dir
from qonnx.core.modelwrapper import ModelWrapper

from skipflow.deploy.finn.plugin.manifest import NODE_MANIFEST_FILE, read_manifest
from skipflow.deploy.finn.plugin.nodes import SUPPORTS_DOUBLE_RATE, SkipflowIP_rtl
from skipflow.deploy.finn.plugin.replacement import match_subgraph, replace_subgraphs, save_subgraph
from skipflow.util.errors import SkipflowError

_EXPORT_DIRECTORY = Path(__file__).resolve().parents[1]


def step_skipflow(model: ModelWrapper, cfg: Any) -> ModelWrapper:
    """Replace the layers that the IPs beside this package implement. It must be the first step.

    Args:
        model: The model that was compiled.
        cfg: FINN's `DataflowBuildConfig`.

    Returns:
        The model, with one `SkipflowIP_rtl` node for each IP.

    Raises:
        SkipflowError: The IPs are of another model or another DSP type, or this build cannot drive
            their doubled clock.
    """
    paths = sorted(_EXPORT_DIRECTORY.glob(f"*/{NODE_MANIFEST_FILE}"))
    if not paths:
        raise SkipflowError(f"{_EXPORT_DIRECTORY} has no IP; copy the whole exported directory")
    replacements, part = [], cfg._resolve_fpga_part()
    # Shorter names first, so that node10 follows node9.
    for path in sorted(paths, key=lambda path: len(path.parent.name)):
        manifest = read_manifest(path.parent)
        if part.startswith("xc7") and not manifest.ip["part"].startswith("xc7"):
            found = f"the IP packs weights for the DSPs of {manifest.ip['part']}, not of {part}"
            raise SkipflowError(f"{found}; compile it with --board pynq-z2")
        if manifest.ip["double_rate"]:
            check_fast_clock(cfg)
        match = match_subgraph(model, manifest)
        subgraph_path = Path(make_build_dir("skipflow_subgraph_"), "model.onnx")
        save_subgraph(model, match, subgraph_path)
        replacements.append((match, {"subgraph": str(subgraph_path)}))
    register_ops_in_workers(SkipflowIP_rtl.__module__)
    return replace_subgraphs(model, replacements, SkipflowIP_rtl.__name__)


def check_fast_clock(cfg: Any) -> None:
    """Raise SkipflowError if the build of `cfg` would leave a node's `ap_clk2x` unconnected."""
    if not SUPPORTS_DOUBLE_RATE:
        raise SkipflowError(
            "this FINN has no ap_clk2x; use one with pumpedCompute, or compile without double rate"
        )
    if any(output.name == "BITFILE" for output in cfg.generate_outputs):
        raise SkipflowError(
            "generate_outputs has BITFILE, but FINN's shells do not drive ap_clk2x; at double "
            "rate, build STITCHED_IP, or use `skipflow bitstream`"
        )


def register_ops_in_workers(module_name: str) -> None:
    """Make FINN's workers import `module_name`, which registers custom ops.

    finn-plus' command line uses `spawn`, whose workers do not inherit imports. FINN also supports a
    fork server, which can preload a module.
    """
    if multiprocessing.get_start_method() != "fork":
        multiprocessing.set_start_method("forkserver", force=True)
        multiprocessing.set_forkserver_preload([module_name])
