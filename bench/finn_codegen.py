"""Stock FINN's RTL for one convolution, written by FINN's own code generators.

It has FINN's padder, sliding-window generator and matrix unit. Its weight memory is an array in
our wrapper, outside what is synthesised.
"""

import os
import re
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.custom_op.registry import getCustomOp

from skipflow.deploy.finn import session
from skipflow.hardware.bits import format_hex_lines, pack_rows, to_integers
from skipflow.hardware.conv_layer import ConvLayer
from skipflow.ir.conv import Conv

CORE, TOP = "finn_core", "finn_top"
PUMPED_CLOCK_RATIO = 2  # DSP cycles per base clock cycle with `pumpedCompute`
_PART, _CLOCK_NS = "xczu9eg-ffvb1156-2-e", 5.0


@dataclass(frozen=True)
class FinnFolding:
    pe: int
    simd: int
    pumped: bool = False  # FINN's `pumpedCompute`: the DSPs run at twice the base clock

    @property
    def clock_ratio(self) -> int:
        """DSP cycles per base clock cycle."""
        return PUMPED_CLOCK_RATIO if self.pumped else 1


@cache
def _start_finn() -> tempfile.TemporaryDirectory[str]:
    temporary_directory = tempfile.TemporaryDirectory()
    session.start_session(Path(temporary_directory.name))
    os.environ.setdefault("XILINX_VIVADO", "2024.2")  # FINN reads only the version from it here
    return temporary_directory


def _create_node(op_type: str, name: str, inputs: list[str], **attributes: Any) -> NodeProto:
    _start_finn()
    domain = f"finn.custom_op.fpgadataflow.{op_type.rsplit('_', 1)[1]}"
    return helper.make_node(
        op_type, inputs, ["y"], name, domain=domain, backend="fpgadataflow", **attributes
    )


def create_finn_op(op_type: str, **attributes: Any) -> Any:
    """Return FINN's op for a node such as `MVAU_hls`, to call its estimation functions."""
    return getCustomOp(_create_node(op_type, "unit", ["x", "weights"], **attributes))


def _generate_node_sources(
    op_type: str, name: str, weights: np.ndarray | None = None, **attributes: Any
) -> dict[str, str]:
    """Return the sources of one FINN node."""
    with tempfile.TemporaryDirectory() as directory:
        inputs = ["x"] if weights is None else ["x", "weights"]
        node = _create_node(op_type, name, inputs, code_gen_dir_ipgen=directory, **attributes)
        x, y = (helper.make_tensor_value_info(tensor, TensorProto.FLOAT, None) for tensor in "xy")
        model = ModelWrapper(helper.make_model(helper.make_graph([node], name, [x], [y])))
        if weights is not None:
            model.set_initializer("weights", weights.astype(np.float32))
        op = getCustomOp(model.graph.node[0])
        op.generate_hdl(model, _PART, _CLOCK_NS)
        paths = map(Path, op.get_rtl_file_list(abspath=True))
        return {path.name: patch_for_verilator(path.name, path.read_text()) for path in paths}


def patch_for_verilator(name: str, text: str) -> str:
    """Return FINN's file `name`, patched so that Verilator accepts it.

    Verilator cannot evaluate an unpacked struct, or a generate block's function, as a constant.
    """
    if name == "fifo.sv":
        return text.replace("typedef struct {", "typedef struct packed {")
    if name != "add_multi.sv":
        return text
    function = re.search(
        r"\t\ttypedef int unsigned  leaf_load_t.*?init_leaf_loads\n", text, re.DOTALL
    )
    assert function, "FINN's add_multi.sv has changed"
    opening = "\tif(L < 1) begin : genTrivial"
    return text.replace(function[0], "").replace(opening, function[0] + opening)


def _to_weight_matrix(conv: Conv) -> np.ndarray:
    """[output, kernel row * kernel column * channel], the order of FINN's windows."""
    return conv.weights.transpose(0, 2, 3, 1).reshape(len(conv.weights), -1)


def generate_sources(
    layer: ConvLayer, size: tuple[int, int], folding: FinnFolding
) -> dict[str, str]:
    """Return sources for frames of one `size`. CORE is FINN's part; TOP adds the weight memory."""
    outputs, channels, kernel_h, kernel_w = layer.op.weights.shape
    conv, value_range = layer.op, layer.first_input.value_range
    assert conv.pad_value == 0, "FINN pads with zero"
    assert conv.groups == 1, "FINN has another unit for groups"
    top, left, bottom, right = conv.pads
    value_type = f"{'' if value_range.signed else 'U'}INT{value_range.bits}"
    weights = np.stack([_to_weight_matrix(op) for op in layer.ops])
    files: dict[str, str] = {}
    if windowed := any(conv.pads) or (kernel_h, kernel_w) not in ((1, 1), size):
        files |= _generate_node_sources(
            "FMPadding_rtl",
            "padder",
            ImgDim=size,
            Padding=conv.pads,
            NumChannels=channels,
            SIMD=folding.simd,
            inputDataType=value_type,
        )
        files |= _generate_node_sources(
            "ConvolutionInputGenerator_rtl",
            "windows",
            ConvKernelDim=(kernel_h, kernel_w),
            IFMChannels=channels,
            IFMDim=(size[0] + top + bottom, size[1] + left + right),
            OFMDim=conv.window.compute_output_size(*size),
            SIMD=folding.simd,
            Stride=conv.strides,
            Dilation=conv.dilations,
            inputDataType=value_type,
            outputDataType=value_type,
        )
    files |= _generate_node_sources(
        "MVAU_rtl",
        "matrix",
        # FINN uses these weights only to detect whether any has the most negative value.
        weights.min(axis=0).T,
        MW=weights.shape[2],
        MH=outputs,
        PE=folding.pe,
        SIMD=folding.simd,
        inputDataType=value_type,
        weightDataType=f"INT{layer.weight_range.signed_bits}",
        outputDataType=f"INT{count_accumulator_bits(layer)}",
        noActivation=1,
        mem_mode="external",
        pumpedCompute=int(folding.pumped),
    )
    widths = {
        "IN": folding.simd * value_range.bits,
        "OUT": folding.pe * count_accumulator_bits(layer),
        "WEIGHTS": folding.pe * folding.simd * layer.weight_range.signed_bits,
    }
    defines = [f"`define {name}_BITS {bits + -bits % 8}\n" for name, bits in widths.items()]
    defines.append(f"`define WORDS {conv.weights.size // (folding.pe * folding.simd)}\n")
    defines += ["`define WINDOWED\n"] * windowed + ["`define PUMPED\n"] * folding.pumped
    wrapper = Path(__file__).with_name("finn_layer.sv")
    packages_first = dict(sorted(files.items(), key=lambda file: "_pkg" not in file[0]))
    return packages_first | {wrapper.name: "".join(defines) + wrapper.read_text()}


def count_accumulator_bits(layer: ConvLayer) -> int:
    """FINN's accumulator must also hold one product of any two operands."""
    return max(
        layer.accumulator_range.bits,
        layer.weight_range.signed_bits + layer.first_input.value_range.bits,
    )


def generate_weight_file(layer: ConvLayer, bank: int, folding: FinnFolding) -> dict[str, str]:
    matrix = _to_weight_matrix(layer.ops[bank])
    tiles = matrix.reshape(-1, folding.pe, matrix.shape[1] // folding.simd, folding.simd)
    rows = tiles.transpose(0, 2, 1, 3).reshape(-1, folding.pe * folding.simd)
    return {
        "weights.mem": format_hex_lines(
            to_integers(pack_rows(rows, layer.weight_range.signed_bits))
        )
    }
