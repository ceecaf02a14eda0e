"""Removes the channels that are dead on sample frames, so that neither side is charged for them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from skipflow.compiler.channel_liveness import Constants
from skipflow.compiler.dead_channels import remove_dead_channels
from skipflow.design.inputs import validate_frames
from skipflow.ir.boundary import Quantize
from skipflow.ir.conv import Conv
from skipflow.ir.graph import Graph, Node, Origin, evaluate_nodes
from skipflow.ir.host import Host
from skipflow.ir.layout import Layout

#: A channel is dead if fewer of its pixels than this fraction differ from its commonest value.
MIN_LIVE_DENSITY = 0.001


def find_dead_channels(graph: Graph, frames: np.ndarray) -> Constants:
    """Return the dead channels of each convolution's input, with their commonest values.

    A tensor with too few pixels in `frames` to resolve `MIN_LIVE_DENSITY` has no dead channels.
    """
    names = {node.inputs[0] for node in graph.nodes if isinstance(node.op, Conv)}
    inputs = validate_frames(graph, frames, "the calibration input")
    traces = [evaluate_nodes(graph.nodes, frame, names) for frame in inputs]
    dead: dict[str, dict[int, int]] = {}
    for name in names:
        pixels = np.hstack([trace[name].reshape(len(trace[name]), -1) for trace in traces])
        if pixels.shape[1] * MIN_LIVE_DENSITY >= 1:
            # A value that most pixels have is their median.
            medians = np.median(pixels, axis=1).astype(np.int64)
            densities = (pixels != medians[:, None]).mean(axis=1)
            channels = np.flatnonzero(densities < MIN_LIVE_DENSITY).tolist()
            dead[name] = {channel: int(medians[channel]) for channel in channels}
    return dead


def prune_graph(graph: Graph, frames: np.ndarray) -> Graph:
    """Return `graph` without its provably dead channels, or those that are dead on `frames`."""
    shapes, dead = graph.infer_shapes(), find_dead_channels(graph, frames)

    def select_inputs(node: Node, mask: np.ndarray) -> Sequence[Node]:
        return _gather_on_host(node, mask, shapes[node.inputs[0]])

    quantizers = [node.op for node in graph.nodes if isinstance(node.op, Quantize)]
    return remove_dead_channels(
        graph, dead, select_inputs if all(map(_is_per_tensor_image, quantizers)) else None
    )


def _is_per_tensor_image(op: Quantize) -> bool:
    is_per_tensor = np.size(op.scale) == np.size(op.zero_point) == 1
    return is_per_tensor and op.layout == Layout() and op.row_count == 1


def _gather_on_host(node: Node, mask: np.ndarray, shape: tuple[int, ...]) -> list[Node]:
    """Return an ONNX Gather of the channels in `mask`, followed by the `Quantize` node `node`."""
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in "xy")
    gather = helper.make_node("Gather", ["x", "channels"], ["y"], axis=1)
    channels = numpy_helper.from_array(np.flatnonzero(mask), "channels")
    model = helper.make_model(
        helper.make_graph([gather], "host", [x], [y], [channels]),
        opset_imports=[helper.make_opsetid("", 13)],
        ir_version=8,
    )
    content = np.frombuffer(model.SerializeToString(), np.uint8)
    op = Host(content, (1, int(mask.sum()), *shape[2:]), "it drops dead channels")
    name = f"{node.output}/live"
    return [Node(op, node.inputs, name, (Origin(name, "Gather"),)), replace(node, inputs=(name,))]
