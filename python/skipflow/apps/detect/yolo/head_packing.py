"""Replaces an exported detector's box decoder with the layout that `PackedHead` decodes."""

import json

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from skipflow.apps.detect.packed_head import METADATA_KEY, PackedHead
from skipflow.apps.detect.yolo.model import OUTPUT_NAME, YoloModel


def pack_head(model: ModelProto, detector: YoloModel) -> None:
    """Edit `model` in place. It is `detector`, exported with quantized outputs."""
    graph, nodes = model.graph, list(model.graph.node)
    constants = {tensor.name: tensor for tensor in graph.initializer}

    def add_node(op_type: str, inputs: list[str], **attributes: int | str) -> str:
        name = f"pack{len(nodes)}"
        nodes.append(helper.make_node(op_type, inputs, [name], name, **attributes))  # type: ignore[arg-type]
        return name

    def add_padding(name: str, channel_count: int) -> str:
        pads = np.array([0, 0, 0, 0, 0, channel_count, 0, 0], np.int64)
        constants[f"{name}_pads"] = numpy_helper.from_array(pads, f"{name}_pads")
        return add_node("Pad", [name, f"{name}_pads"])

    def get_constant(name: str) -> float:
        return numpy_helper.to_array(constants[name]).item()

    sums = {node.name: node.output[0] for node in nodes if node.op_type == "Conv"}
    by_input = {node.input[0]: node for node in nodes if node.op_type == "Quant"}
    quantizers = [by_input[sums[name]] for name in detector.output_layers]
    # Undoing the scale and the zero-point leaves the integers, so that all have one scale.
    integers = [
        add_node("Add", [add_node("Div", [node.output[0], node.input[1]]), node.input[2]])
        for node in quantizers
    ]
    score_scale, score_zero_point = map(get_constant, quantizers[-1].input[1:3])
    box_scale = get_constant(quantizers[0].input[1])
    sizes = detector.head_strides, detector.bin_count, len(detector.names)
    head, scales = PackedHead(*sizes, box_scale, score_scale, int(score_zero_point)), []
    for index, (block_size, channel_count) in enumerate(head.list_blocks()):
        name = add_node("Concat", integers[index :: len(head.strides)], axis=1)
        if missing_count := channel_count * block_size**2 - head.anchor_channel_count:
            name = add_padding(name, missing_count)
        if block_size > 1:
            name = add_node("DepthToSpace", [name], blocksize=block_size, mode="DCR")
        scales.append(name)
    nodes.append(helper.make_node("Concat", scales, [OUTPUT_NAME], "pack", axis=1))

    needed, kept = {OUTPUT_NAME}, []
    for node in [nodes[-1], *(node for node in nodes[-2::-1] if OUTPUT_NAME not in node.output)]:
        if needed.intersection(node.output):
            needed.update(node.input)
            kept.append(node)
    extents = (
        dim.dim_value // min(head.strides) for dim in graph.input[0].type.tensor_type.shape.dim[2:]
    )
    shape = 1, head.channel_count, *extents
    output = helper.make_tensor_value_info(OUTPUT_NAME, TensorProto.FLOAT, shape)
    initializers = [tensor for name, tensor in constants.items() if name in needed]
    graph.CopyFrom(helper.make_graph(kept[::-1], graph.name, graph.input, [output], initializers))
    model.metadata_props.add(key=METADATA_KEY, value=json.dumps(head._asdict()))
