"""The finn-plus step's custom ops, which also have the design. Importing this registers them.

Most method names are those of FINN's base classes.
"""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from finn.custom_op.fpgadataflow import hls, rtl
from finn.custom_op.fpgadataflow.hlsbackend import HLSBackend
from finn.transformation.fpgadataflow.insert_fifo import InsertFIFO
from finn.util.fpgadataflow import is_fpgadataflow_node
from onnx import helper
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.custom_op.registry import getCustomOp

from skipflow.deploy.finn.node_directory import build_node_accelerator
from skipflow.deploy.finn.plugin.nodes import SkipflowIP_rtl, SkipflowNode
from skipflow.design.design import Design
from skipflow.design.store import load_design
from skipflow.hardware.codegen import hls_top
from skipflow.hardware.network import Frame
from skipflow.runtime.backends import BACKENDS
from skipflow.util.files import write_texts


class SkipflowChain(SkipflowNode):
    """A node that FINN's verification steps run on the golden model, or on the HLS kernels."""

    def get_nodeattr_types(self) -> dict[str, Any]:
        return {**super().get_nodeattr_types(), "design": ("s", True, "")}  # a design directory

    @cached_property
    def design(self) -> Design:
        return load_design(self.get_nodeattr("design"))

    def compute_outputs(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        (accelerator,), tensors = self.design.accelerators, []
        for tensor, integers in zip(accelerator.network.inputs, inputs, strict=True):
            values = integers.reshape(*tensor.shape[1:], -1).transpose(2, 0, 1)
            tensors.append(values.astype(tensor.value_range.dtype))
        is_hls = self.get_nodeattr("exec_mode") == "cppsim" and isinstance(self, HLSBackend)
        (results,), _ = BACKENDS["hls" if is_hls else "cpu"](accelerator, [Frame((*tensors,))])
        pairs = zip(results, self.manifest.outputs, strict=True)
        return [result.transpose(1, 2, 0).reshape(stream.shape) for result, stream in pairs]


@rtl.register_custom_op
class SkipflowChain_rtl(SkipflowChain, SkipflowIP_rtl):
    """The node as a Verilog module reference in FINN's block design."""


@hls.register_custom_op
class SkipflowChain_hls(SkipflowChain, HLSBackend):
    """The node as a top function in FINN's HLS template."""

    finn_backend = HLSBackend

    @cached_property
    def _source(self) -> hls_top.HlsTopSource:
        accelerator = build_node_accelerator(self.design, self.design.segments[0])
        return hls_top.assemble_top(accelerator, self.onnx_node.name).check_for_vitis()

    def get_ap_int_max_w(self) -> int:
        return hls_top.MAX_VITIS_BITS

    def generate_params(self, model: Any, path: str) -> None:
        self.check_input_datatypes(model)
        write_texts(Path(path), hls_top.read_kernel_headers())

    def global_includes(self) -> None:
        self.code_gen_dict["$GLOBALS$"] = self._source.declarations

    def defines(self, var: str) -> None:
        self.code_gen_dict["$DEFINES$"] = []

    def blackboxfunction(self) -> None:
        self.code_gen_dict["$BLACKBOXFUNCTION$"] = [self._source.signature]

    def pragmas(self) -> None:
        self.code_gen_dict["$PRAGMAS$"] = self._source.pragmas

    def docompute(self) -> None:
        self.code_gen_dict["$DOCOMPUTE$"] = self._source.body


def _insert_output_fifos(model: ModelWrapper) -> None:
    """Insert the FIFOs after a node's outputs, except its first, each in that output's format."""
    for node_index, node in reversed(list(enumerate(model.graph.node))):
        if not is_fpgadataflow_node(node) or not isinstance(op := getCustomOp(node), SkipflowNode):
            continue
        for index, name in list(enumerate(node.output))[1:]:
            consumer = model.find_consumer(name)
            if consumer is None or consumer.op_type.startswith("StreamingFIFO"):
                continue
            shape, datatype = op.get_normal_output_shape(index), op.get_output_datatype(index)
            node.output[index] = source = model.make_new_valueinfo_name()
            model.set_tensor_shape(source, shape)
            model.set_tensor_datatype(source, datatype)
            fifo = helper.make_node(
                "StreamingFIFO",
                [source],
                [name],
                domain="finn.custom_op.fpgadataflow",
                backend="fpgadataflow",
                depth=op.get_nodeattr("outFIFODepths")[index],
                folded_shape=op.get_folded_output_shape(index),
                normal_shape=shape,
                dataType=datatype.name,
            )
            model.graph.node.insert(node_index + 1, fifo)


def _extend_fifo_insertion() -> None:
    """Extend FINN's InsertFIFO, which gives all FIFOs after a node the format of its output 0."""
    insert_fifos = InsertFIFO.apply

    def apply(self: InsertFIFO, model: ModelWrapper) -> tuple[ModelWrapper, bool]:
        _insert_output_fifos(model)
        return insert_fifos(self, model)

    InsertFIFO.apply = apply


_extend_fifo_insertion()
