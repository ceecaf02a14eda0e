"""Simulates a block design that FINN stitched on the mock tools."""

import numpy as np
from qonnx.custom_op.registry import getCustomOp

from bench.finn_codegen import patch_for_verilator
from skipflow.hardware.bits import pack_rows, unpack_rows
from skipflow.ir.integers import IntRange
from skipflow.toolchain import verilator
from skipflow.toolchain.simulators import Traffic
from tests.vendor import mock_tools


def remove_output_conversions(model, _cfg):
    """A FINN step that makes the outputs channels-last integers, as users do.

    finn-plus would implement their scales in HLS, which cannot be simulated without Vitis.
    """
    for output in model.graph.output:
        while (node := model.find_producer(output.name)).op_type in ("Mul", "Add", "Transpose"):
            result = model.get_tensor_valueinfo(node.input[0])
            output.CopyFrom(result)
            model.graph.value_info.remove(result)
            model.graph.node.remove(node)
    return model


def simulate_stitched_design(model, project, inputs):
    """Return each output's integers, [frame, ...], for the channels-last frames of each input."""
    sources = mock_tools.read_stitched_sources(project)
    sources = {name: patch_for_verilator(name, text) for name, text in sources.items()}
    traffic, decoders, frame_count = Traffic({}, {}, {}, []), [], len(inputs[0])
    for index, (info, frames) in enumerate(zip(model.graph.input, inputs, strict=True)):
        op = getCustomOp(model.find_consumer(info.name))
        datatype, rows = (
            op.get_input_datatype(),
            frames.reshape(-1, op.get_folded_input_shape()[-1]),
        )
        if not datatype.is_integer():
            rows = rows.astype(np.float32).view(np.uint32)
        traffic.inputs[f"in{index}_V"] = op.get_instream_width()
        traffic.beats[f"in{index}_V"] = pack_rows(rows.astype(np.int64), datatype.bitwidth())
    for index, info in enumerate(model.graph.output):
        op = getCustomOp(model.find_producer(info.name))
        traffic.outputs[f"out{index}_V"] = op.get_outstream_width()
        traffic.expected.append(frame_count * int(np.prod(op.get_folded_output_shape()[:-1])))
        decoders.append(op)
    has_fast_clock = "ap_clk2x" in sources["finn_design_wrapper.v"].partition(";")[0]
    sources["adapter.sv"] = _generate_adapter(traffic, has_fast_clock)
    results, _ = verilator.simulate_top(sources, "adapter", traffic)
    outputs = []
    for op, beats in zip(decoders, results, strict=True):
        datatype = op.get_output_datatype()
        value_range = IntRange(int(datatype.min()), int(datatype.max()))
        values = unpack_rows(beats, op.get_folded_output_shape()[-1], value_range)
        outputs.append(values.reshape(frame_count, *op.get_normal_output_shape()[1:]))
    return outputs


def _generate_adapter(traffic, has_fast_clock):
    """Return a module that gives the block design the port names of the Verilator harness."""
    clocks = ["ap_clk", "ap_rst_n"] + ["ap_clk2x"] * has_fast_clock
    ports, connections = [f"input {name}" for name in clocks], [f".{name}" for name in clocks]
    for side, streams, (forward, backward) in (
        ("s", traffic.inputs, ("input", "output")),
        ("m", traffic.outputs, ("output", "input")),
    ):
        for index, port in enumerate(streams):
            signals = {"TDATA": f"{forward} [1023:0]", "TVALID": forward, "TREADY": backward}
            ports += [f"{kind} {port}_{name}" for name, kind in signals.items()]
            connections += [f".{side}_axis_{index}_{name}({port}_{name})" for name in signals]
    instance = f"finn_design_wrapper stitched ({', '.join(connections)});"
    return f"module adapter ({', '.join(ports)});\n  {instance}\nendmodule\n"
