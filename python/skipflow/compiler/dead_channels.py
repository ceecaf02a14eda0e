"""Removes the channels that are constant or unread, without changing any output."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from skipflow.compiler.channel_liveness import ChannelLiveness, Constants, is_depthwise
from skipflow.ir.add import Add
from skipflow.ir.boundary import Quantize
from skipflow.ir.channels import Slice
from skipflow.ir.conv import Conv
from skipflow.ir.graph import Graph, Node
from skipflow.ir.integers import IntRange
from skipflow.ir.requant import Requant
from skipflow.ir.threshold_table import ThresholdTable

#: Returns the nodes that replace a `Quantize` node, to output only the channels in a mask.
InputSelector = Callable[[Node, np.ndarray], Sequence[Node]]


def remove_dead_channels(
    graph: Graph,
    assumed_constants: Constants | None = None,
    select_inputs: InputSelector | None = None,
) -> Graph:
    """Return `graph` without the integer channels that are provably constant or provably unread.

    A constant channel's contribution moves into the activations that follow its convolutions. With
    the default arguments, every output is bit-identical for every input and frame size.

    Args:
        graph: The lowered model.
        assumed_constants: Further channels to treat as constant. They may change the outputs.
        select_inputs: If it is given, the tensors that the host quantizes lose channels too.

    Returns:
        A graph with the same tensor names.
    """
    liveness = ChannelLiveness(graph, assumed_constants or {}, select_inputs is None)
    masks, nodes = liveness.masks, list[Node]()
    changed_sums: dict[str, tuple[IntRange, np.ndarray]] = {}  # the new range, and the part removed
    for node in graph.nodes:
        op, names = node.op, (*node.inputs, node.output)
        is_narrowed = not all(masks[name].all() for name in names if name in masks)
        if not is_narrowed and changed_sums.keys().isdisjoint(node.inputs):
            nodes.append(node)
            continue
        source, mask = node.inputs[0], masks.get(node.output, np.zeros(0, bool))
        removed_sums = np.zeros(mask.sum(), np.int64)
        match op:
            case Quantize() if select_inputs:
                nodes += select_inputs(node, mask)
                continue
            case Conv() if is_depthwise(op):
                op = replace(op, weights=op.weights[mask], groups=int(mask.sum()))
            case Conv():
                removed_pixel = np.where(masks[source], 0, liveness.constant_values[source])
                removed_sums = op.compute_uniform_response(removed_pixel)[mask]
                op = replace(op, weights=op.weights[mask][:, masks[source]])
            case Add():
                op = replace(op, gains=op.gains[:, mask])
            case Slice():
                start = int(masks[source][: op.start].sum())
                op = replace(op, start=start, stop=start + int(mask.sum()))
            case Requant():
                op = _narrow_requant(op, mask, *changed_sums.get(source, (op.input_range, 0)))
            case ThresholdTable():
                op = _narrow_table(op, mask, *changed_sums.get(source, (op.input_range, 0)))
        if isinstance(op, Conv | Add):
            changed_sums[node.output] = op.output_range, removed_sums
        nodes.append(replace(node, op=op))
    changed = {*changed_sums, *(name for name, mask in masks.items() if not mask.all())}
    sources = tuple(tensor for tensor in graph.source_tensors if tensor.name not in changed)
    return replace(graph, nodes=tuple(nodes), source_tensors=sources)


def _narrow_requant(
    op: Requant, mask: np.ndarray, input_range: IntRange, removed_sums: np.ndarray | int
) -> Requant:
    slopes = (*compress(op.slopes, mask),)
    biases = np.broadcast_to(removed_sums, len(slopes)).tolist()
    terms = zip(slopes, compress(op.offsets, mask), biases, strict=True)
    offsets = tuple(offset + slope * bias for slope, offset, bias in terms)
    return replace(op, slopes=slopes, offsets=offsets, input_range=input_range)


def _narrow_table(
    op: ThresholdTable, mask: np.ndarray, input_range: IntRange, removed_sums: np.ndarray | int
) -> ThresholdTable:
    is_shared = len(op.thresholds) == 1 and not np.any(removed_sums)
    rows = [0] if is_shared else np.flatnonzero(mask) % len(op.thresholds)
    thresholds = op.thresholds[rows] - np.reshape(0 if is_shared else removed_sums, (-1, 1))
    # The hardware stores thresholds in the sums' width, so one above the range moves to its top.
    reached_counts = (thresholds <= input_range.high).sum(axis=1, keepdims=True)
    columns = np.minimum(np.arange(thresholds.shape[1] + 1), reached_counts)
    outputs = np.take_along_axis(op.output_values[rows], columns, axis=1)
    thresholds = thresholds.clip(input_range.low, input_range.high)
    return replace(op, thresholds=thresholds, output_values=outputs, input_range=input_range)
