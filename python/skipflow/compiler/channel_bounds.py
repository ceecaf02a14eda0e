"""Interval analysis: bounds on each channel of an integer graph that hold for every input."""

import numpy as np

from skipflow.ir.add import Add
from skipflow.ir.boundary import Quantize
from skipflow.ir.channels import Concat, Slice
from skipflow.ir.conv import Conv
from skipflow.ir.graph import Graph
from skipflow.ir.op import IntegerOp
from skipflow.ir.pool import Pool
from skipflow.ir.requant import Requant
from skipflow.ir.resample import Crop, FlattenSpatial, Upsample
from skipflow.ir.threshold_table import ThresholdTable


def compute_channel_bounds(graph: Graph) -> dict[str, np.ndarray]:
    """Return [channel, (lowest, highest)] for each integer tensor, by name."""
    shapes, bounds = graph.infer_shapes(), dict[str, np.ndarray]()
    for node in graph.nodes:
        if isinstance(op := node.op, IntegerOp | Quantize):
            inputs = [bounds[name] for name in node.inputs if name in bounds]
            result = _propagate_bounds(op, inputs) if len(inputs) == len(node.inputs) else None
            if result is None:
                limits = op.output_range.low, op.output_range.high
                result = np.tile(limits, (shapes[node.output][0], 1))
            bounds[node.output] = result.astype(np.int64)
    return bounds


def _propagate_bounds(op: object, inputs: list[np.ndarray]) -> np.ndarray | None:
    """Return the bounds of the result of `op`, or None if only its range is known."""
    result: np.ndarray | None = None
    match op:
        case Conv():
            rows = op.weights.reshape(op.groups, -1, op.weights.shape[1], op.weights[0, 0].size)
            values = _include_padding(op, inputs[0]).reshape(op.groups, -1, 2)
            positive, negative = (
                part.sum(axis=3, dtype=np.int64) for part in (rows.clip(0), rows.clip(None, 0))
            )
            result = (positive @ values + negative @ values[..., ::-1]).reshape(-1, 2)
        case Pool():
            result = _include_padding(op, inputs[0]) * op.term_count
        case Add() if len({*map(len, inputs)}) == 1:
            result = np.sort(op.gains[..., None] * np.stack(inputs)).sum(axis=0)
        case Requant():  # monotonic
            terms = zip(inputs[0].tolist(), op.slopes, op.offsets, strict=True)
            ends = [[round(end * slope + offset) for end in pair] for pair, slope, offset in terms]
            result = np.sort(np.array(ends, object).clip(op.output_range.low, op.output_range.high))
        case ThresholdTable():
            result = np.array([_bound_table_row(op, *pair) for pair in enumerate(inputs[0])])
        case Concat():
            result = np.concatenate(inputs)
        case Slice():
            result = op(inputs[0])
        case Crop() | FlattenSpatial() | Upsample(order=""):
            result = inputs[0]
    return result


def _include_padding(op: Conv | Pool, bounds: np.ndarray) -> np.ndarray:
    if not any(op.pads):
        return bounds
    return np.c_[np.minimum(bounds[:, 0], op.pad_value), np.maximum(bounds[:, 1], op.pad_value)]


def _bound_table_row(op: ThresholdTable, channel: int, bounds: np.ndarray) -> tuple[int, int]:
    row = channel % len(op.thresholds)
    first, last = np.searchsorted(op.thresholds[row], bounds, "right")
    outputs = op.output_values[row, first : last + 1]
    return outputs.min(), outputs.max()
