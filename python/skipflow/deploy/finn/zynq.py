"""Inserts the packaged kernels between the DMA engines of FINN's Zynq shell."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any
from unittest.mock import patch

from finn.custom_op.fpgadataflow import rtl
from finn.custom_op.fpgadataflow.rtlbackend import RTLBackend
from finn.transformation.fpgadataflow import templates
from finn.transformation.fpgadataflow.make_zynq_proj import ZynqBuild
from onnx import TensorProto, helper
from qonnx.core.datatype import DataType
from qonnx.core.modelwrapper import ModelWrapper

from skipflow.deploy.finn import session
from skipflow.deploy.finn.plugin.nodes import SUPPORTS_DOUBLE_RATE
from skipflow.hardware.boards import Board
from skipflow.hardware.codegen.wrappers import BLOCK_BITS
from skipflow.toolchain.tools import filter_hdl_sources
from skipflow.toolchain.vendor import SHELL_MODULE
from skipflow.util.errors import SkipflowError

_DOMAIN = "finn.custom_op.fpgadataflow.rtl"


@rtl.register_custom_op
class SkipflowBlocks_rtl(RTLBackend):
    """The DMA shell and the kernels, as a FINN node whose input and output are blocks of bytes."""

    def get_nodeattr_types(self) -> dict[str, Any]:
        integers = dict.fromkeys(("input_bytes", "output_bytes", "double_rate"), ("i", True, 0))
        strings = dict.fromkeys(("shell_directory", "kernels"), ("s", True, ""))
        return {**super().get_nodeattr_types(), **integers, **strings}

    def get_input_datatype(self, ind: int = 0) -> Any:
        return DataType["UINT8"]

    get_output_datatype = get_input_datatype

    def get_normal_input_shape(self, ind: int = 0) -> tuple[int, ...]:
        return (1, 2**BLOCK_BITS, self.get_nodeattr("input_bytes"))

    def get_normal_output_shape(self, ind: int = 0) -> tuple[int, ...]:
        return (1, 2**BLOCK_BITS, self.get_nodeattr("output_bytes"))

    get_folded_input_shape = get_normal_input_shape
    get_folded_output_shape = get_normal_output_shape

    def get_instream_width(self, ind: int = 0) -> int:
        return 8 * self.get_nodeattr("input_bytes")

    def get_outstream_width(self, ind: int = 0) -> int:
        return 8 * self.get_nodeattr("output_bytes")

    def infer_node_datatype(self, model: Any) -> None:
        model.set_tensor_datatype(self.onnx_node.output[0], self.get_output_datatype())

    def get_verilog_top_module_intf_names(self) -> dict[str, Any]:
        names = super().get_verilog_top_module_intf_names() | {"axilite": ["s_axilite"]}
        return names | ({"clk2x": ["ap_clk2x"]} if self.get_nodeattr("double_rate") else {})

    def generate_hdl(self, model: Any, fpgapart: str, clk: float) -> None:
        """Name the top module. Its sources are generated earlier, to be readable without Vivado."""
        self.set_nodeattr("gen_top_module", SHELL_MODULE)

    def get_rtl_file_list(self, abspath: bool = False) -> list[str]:
        directory = Path(self.get_nodeattr("shell_directory"))
        names = [path.name for path in directory.iterdir()]
        names.sort(key=lambda name: "_pkg" not in name)  # packages first
        return [str(directory / name) if abspath else name for name in filter_hdl_sources(names)]

    def code_generation_ipi(self) -> list[str]:
        directory, vlnvs = self.get_nodeattr("shell_directory"), self.get_nodeattr("kernels")
        sources = " ".join(self.get_rtl_file_list(abspath=True))
        arguments = f"{self.onnx_node.name} [list {vlnvs}] {SHELL_MODULE} [list {sources}]"
        return [f"source {directory}/insert.tcl", f"skipflow_insert {arguments}"]


def build_block_graph(
    beat_bytes: tuple[int, int],
    shell_directory: Path,
    ip_directory: Path,
    vlnvs: list[str],
    double_rate: bool,
) -> ModelWrapper:
    """Return a graph with a single `SkipflowBlocks_rtl` node.

    Args:
        beat_bytes: The sizes of an input beat and an output beat.
        shell_directory: Contains the DMA shell's sources.
        ip_directory: Contains a subdirectory for each packaged accelerator.
        vlnvs: Each accelerator's IP identifier (vendor:library:name:version).
        double_rate: Whether an accelerator has the input `ap_clk2x`.
    """
    node = helper.make_node(
        SkipflowBlocks_rtl.__name__,
        ["blocks_in"],
        ["blocks_out"],
        "skipflow",
        domain=_DOMAIN,
        backend="fpgadataflow",
        input_bytes=beat_bytes[0],
        output_bytes=beat_bytes[1],
        double_rate=int(double_rate),
        shell_directory=str(shell_directory),
        ip_path=str(ip_directory),
        # FINN rewrites the Verilog under this path, or under the current directory if it is unset.
        ipgen_path=str(ip_directory),
        ip_vlnv=vlnvs[0],
        kernels=" ".join(vlnvs),
    )
    source, sink = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, (1, 2**BLOCK_BITS, size))
        for name, size in zip((*node.input, *node.output), beat_bytes, strict=True)
    )
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid(_DOMAIN, 1)]
    graph = helper.make_graph([node], "skipflow", [source], [sink])
    model = ModelWrapper(helper.make_model(graph, opset_imports=opsets))
    for tensor in (source, sink):
        model.set_tensor_datatype(tensor.name, DataType["UINT8"])
    return model


def _drive_fast_clock(script: Path) -> AbstractContextManager[object]:
    """Return a context in which FINN's Zynq shell sources `script`, to drive `ap_clk2x`.

    The shell has one clock and no hook for another, so this replaces its template.
    """
    head, anchor, tail = templates.custom_zynq_shell_template.partition("\nsave_bd_design\n")
    if not (anchor and SUPPORTS_DOUBLE_RATE):
        raise SkipflowError(
            "this FINN cannot build at double rate; install skipflow's `finn` extra"
        )
    template = f"{head}\nsource {script}{anchor}{tail}"
    return patch.object(templates, "custom_zynq_shell_template", template)


def run_zynq_build(
    model: ModelWrapper, board: Board, clock_ns: float, directory: Path
) -> dict[str, Path]:
    """Return the paths of the Vivado project, bitstream and hardware handoff file, by suffix."""
    node = SkipflowBlocks_rtl(model.graph.node[0])
    script = Path(node.get_nodeattr("shell_directory"), "fast_clock.tcl")
    fast_clock = _drive_fast_clock(script) if node.get_nodeattr("double_rate") else nullcontext()
    with fast_clock, session.use_forked_workers():
        build = ZynqBuild(board.finn_name, clock_ns, partition_model_dir=directory)
        model = model.transform(build)
    return {
        ".xpr": Path(model.get_metadata_prop("vivado_pynq_proj"), "finn_zynq_link.xpr"),
        ".bit": Path(model.get_metadata_prop("bitfile")),
        ".hwh": Path(model.get_metadata_prop("hw_handoff")),
    }
