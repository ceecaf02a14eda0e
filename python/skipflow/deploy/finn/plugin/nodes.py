"""FINN's custom op for an exported IP. Importing this module registers it.

Most method names are those of FINN's base classes.
"""

import math
import shutil
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from finn.custom_op.fpgadataflow import rtl
from finn.custom_op.fpgadataflow.hwcustomop import HWCustomOp
from finn.custom_op.fpgadataflow.rtlbackend import RTLBackend
from finn.transformation.fpgadataflow.create_stitched_ip import CreateStitchedIP
from onnx import NodeProto
from qonnx.core.datatype import DataType
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.custom_op.registry import getCustomOp

from skipflow.deploy.finn.plugin.manifest import NodeManifest, read_manifest
from skipflow.toolchain.tcl import check_plain_path
from skipflow.util.errors import SkipflowError

SUPPORTS_DOUBLE_RATE = hasattr(CreateStitchedIP, "is_double_pumped")


class SkipflowNode(HWCustomOp):
    """A node whose streams carry channels-last integers, with one pixel per beat.

    All of its FIFOs are internal, including those at its ports. FINN's FIFO sizer does not stream
    real data, so it would otherwise shrink them.
    """

    finn_backend: ClassVar[Any]  # FINN's base class for the node's language

    def get_nodeattr_types(self) -> dict[str, Any]:
        return {
            **super().get_nodeattr_types(),
            "node_directory": ("s", True, ""),  # see `read_manifest`
            "subgraph": ("s", False, ""),  # the ONNX file of the layers that the node replaced
        }

    @cached_property
    def manifest(self) -> NodeManifest:
        return read_manifest(Path(self.get_nodeattr("node_directory")))

    def get_input_datatype(self, ind: int = 0) -> Any:
        return DataType[self.manifest.inputs[ind].datatype]

    def get_output_datatype(self, ind: int = 0) -> Any:
        return DataType[self.manifest.outputs[ind].datatype]

    def get_normal_input_shape(self, ind: int = 0) -> tuple[int, ...]:
        return self.manifest.inputs[ind].shape

    def get_normal_output_shape(self, ind: int = 0) -> tuple[int, ...]:
        return self.manifest.outputs[ind].shape

    def get_folded_input_shape(self, ind: int = 0) -> tuple[int, ...]:
        return self.manifest.inputs[ind].folded_shape

    def get_folded_output_shape(self, ind: int = 0) -> tuple[int, ...]:
        return self.manifest.outputs[ind].folded_shape

    def get_instream_width(self, ind: int = 0) -> int:
        return self.manifest.inputs[ind].beat_channels * self.get_input_datatype(ind).bitwidth()

    def get_outstream_width(self, ind: int = 0) -> int:
        return self.manifest.outputs[ind].beat_channels * self.get_output_datatype(ind).bitwidth()

    def get_number_output_values(self) -> int | dict[str, int]:
        outputs = enumerate(self.manifest.outputs)
        counts = {f"out{index}": math.prod(stream.folded_shape[:-1]) for index, stream in outputs}
        return counts if len(counts) > 1 else counts["out0"]

    def make_shape_compatible_op(self, model: Any) -> NodeProto:
        return self.make_const_shape_op(self.get_normal_output_shape())

    def infer_node_datatype(self, model: Any) -> None:
        for index, name in enumerate(self.onnx_node.output):
            model.set_tensor_datatype(name, self.get_output_datatype(index))

    def verify_node(self) -> list[str]:
        """Return no messages: `check_input_datatypes` checks the node before code generation."""
        return []

    def get_exp_cycles(self) -> int:
        return self.manifest.frame_cycles

    # Upstream FINN passes `fpgapart` only to the first of these.
    def dsp_estimation(self, fpgapart: str = "") -> int:
        return round(self.manifest.ip["estimated_resources"]["dsp"])

    def lut_estimation(self, fpgapart: str = "") -> int:
        return round(self.manifest.ip["estimated_resources"]["lut"])

    def bram_estimation(self, fpgapart: str = "") -> int:
        return round(2 * self.manifest.ip["estimated_resources"]["bram36"])  # FINN counts BRAM18s

    def uram_estimation(self, fpgapart: str = "") -> int:
        return round(self.manifest.ip["estimated_resources"]["uram"])

    def check_input_datatypes(self, model: Any) -> None:
        for index, name in enumerate(self.onnx_node.input):
            actual, expected = model.get_tensor_datatype(name), self.get_input_datatype(index)
            if actual != expected:
                found = f"input {index} of {self.onnx_node.name} is {actual}, expected {expected}"
                raise SkipflowError(f"{found}; keep the threshold node before it")

    def execute_node(self, context: dict[str, np.ndarray], graph: Any) -> None:
        """Run `compute_outputs`, except in `rtlsim`, which is FINN's own method."""
        if self.get_nodeattr("exec_mode") == "rtlsim":
            self.finn_backend.execute_node(self, context, graph)
            return
        results = self.compute_outputs([context[name] for name in self.onnx_node.input])
        for name, result in zip(self.onnx_node.output, results, strict=True):
            context[name] = result.astype(np.float32)

    def compute_outputs(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        """Return the integer outputs for the integer `inputs`, by running the replaced layers."""
        subgraph, tensors = ModelWrapper(self.get_nodeattr("subgraph")), {}
        for info, stream, integers in zip(
            subgraph.graph.input, self.manifest.inputs, inputs, strict=True
        ):
            (conversion,) = stream.conversions
            values = (integers * conversion.scales + conversion.offsets).astype(np.float32)
            values = values.transpose(conversion.inverse_permutation)
            tensors[info.name] = values.reshape(conversion.shape)
        tensors, outputs = execute_onnx(subgraph, tensors), []
        for info, stream in zip(subgraph.graph.output, self.manifest.outputs, strict=True):
            conversion = stream.conversions[0]
            values = tensors[info.name].reshape(conversion.frame_shape)
            values = values.transpose(conversion.permutation) - conversion.offsets
            # Any integer represents the value of a channel whose scale is zero.
            values /= [scale or 1 for scale in conversion.scales]
            outputs.append(np.rint(values).clip(stream.min_value, stream.max_value))
        return outputs


class SkipflowIP_rtl(SkipflowNode, RTLBackend):
    """The IP as a Verilog module reference in FINN's block design."""

    finn_backend = RTLBackend

    def get_nodeattr_types(self) -> dict[str, Any]:
        return {**RTLBackend.get_nodeattr_types(self), **super().get_nodeattr_types()}

    def get_verilog_top_module_name(self) -> str:
        return self.manifest.ip["top"]

    def get_verilog_top_module_intf_names(self) -> dict[str, Any]:
        names, ip = super().get_verilog_top_module_intf_names(), self.manifest.ip
        for key, ports in ("s_axis", ip["inputs"]), ("m_axis", ip["outputs"]):
            names[key] = [(port["port"], port["tdata_bits"]) for port in ports]
        return names | ({"clk2x": ["ap_clk2x"]} if ip["double_rate"] else {})

    def generate_hdl(self, model: Any, fpgapart: str, clk: float) -> None:
        """Copy the IP. FINN repackages it without its memory files, so their paths are absolute."""
        self.check_input_datatypes(model)
        directory, ip = Path(self.get_nodeattr("code_gen_dir_ipgen")), self.manifest.ip
        check_plain_path(directory, "FINN's build directory")
        self._kernel_directory.mkdir(exist_ok=True)
        for path in ip["library_sources"]:
            shutil.copyfile(
                self.manifest.directory / path, self._kernel_directory / Path(path).name
            )
        for path in ip["memory_files"]:
            shutil.copyfile(self.manifest.directory / path, directory / Path(path).name)
        for path in ip["top_sources"]:
            text = (self.manifest.directory / path).read_text()
            text = text.replace(f'"{ip["top"]}_', f'"{directory}/{ip["top"]}_')
            (directory / Path(path).name).write_text(text)
        self.set_nodeattr("gen_top_module", ip["top"])
        self.set_nodeattr("ipgen_path", str(directory))
        self.set_nodeattr("ip_path", str(directory))

    @property
    def _kernel_directory(self) -> Path:
        """The directory of the kernel sources. Nodes share it: Vivado rejects duplicate modules."""
        return Path(self.get_nodeattr("code_gen_dir_ipgen")).parent / "skipflow_kernels"

    def get_rtl_file_list(self, abspath: bool = False) -> list[str]:
        directory, ip = Path(self.get_nodeattr("code_gen_dir_ipgen")), self.manifest.ip
        paths = [self._kernel_directory / Path(path).name for path in ip["library_sources"]]
        paths += [directory / Path(path).name for path in ip["top_sources"]]
        return [str(path) if abspath else path.name for path in paths]

    def get_verilog_paths(self) -> list[str]:
        return [self.get_nodeattr("code_gen_dir_ipgen"), str(self._kernel_directory)]

    def code_generation_ipi(self) -> list[str]:
        commands = [f"add_files -norecurse {path}" for path in self.get_rtl_file_list(abspath=True)]
        module = self.get_nodeattr("gen_top_module")
        return [*commands, f"create_bd_cell -type module -reference {module} {self.onnx_node.name}"]

    def prepare_rtlsim(self, *arguments: Any, **options: Any) -> None:
        if "prepare_rtlsim" in RTLBackend.__abstractmethods__:
            raise SkipflowError(
                f"this FINN uses Verilator 4, which {self.onnx_node.name} does not support; "
                "set auto_fifo_depths=False, and remove the rtlsim steps"
            )
        super().prepare_rtlsim(*arguments, **options)


def _connect_fast_clock() -> None:
    """Make FINN's stitching treat a double-rate node as it treats a pumped matrix unit.

    FINN selects the nodes whose `ap_clk2x` it connects by op type, and has no hook for others.
    """
    is_pumped_finn_node = CreateStitchedIP.is_double_pumped

    def is_double_pumped(self: CreateStitchedIP, node: NodeProto) -> bool:
        if node.op_type.startswith("Skipflow"):
            return "clk2x" in getCustomOp(node).get_verilog_top_module_intf_names()
        return is_pumped_finn_node(self, node)

    CreateStitchedIP.is_double_pumped = is_double_pumped


rtl.custom_op[SkipflowIP_rtl.__name__] = SkipflowIP_rtl
if SUPPORTS_DOUBLE_RATE:
    _connect_fast_clock()
