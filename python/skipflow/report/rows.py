"""The report's table, with a row for each layer on the FPGA or the host, and its arrows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from skipflow.design.design import Design
from skipflow.design.profile import LayerProfile, Profile
from skipflow.hardware.conv_layer import ConvLayer
from skipflow.hardware.folding import Folding
from skipflow.hardware.layer import Layer
from skipflow.hardware.ops import get_descriptor
from skipflow.ir.boundary import Quantize
from skipflow.ir.graph import Node
from skipflow.ir.host import Host
from skipflow.ir.integers import Shape
from skipflow.ir.op import IntegerOp
from skipflow.report.summary import get_host_reason


@dataclass(frozen=True)
class Row:
    name: str
    kind: str
    inputs: tuple[str, ...]
    output: str
    shape: Shape
    reason: str = ""  # why it runs on the host
    dsp: int = 0
    fifos: tuple[int, ...] = ()
    profile: LayerProfile | None = None
    engine: str = ""
    folding: str = ""


class Arrow(NamedTuple):
    source: int  # row indices
    target: int
    lane: int  # 0 connects adjacent rows; higher lanes bypass rows on the left


def build_rows(design: Design, profiles: Sequence[Profile]) -> list[Row]:
    """Return the rows of `design` in execution order. `profiles` has one entry a segment."""
    graph, shapes = design.bank_graphs[0], design.bank_graphs[0].infer_shapes()
    table = [Row(port.name, "Input", (), port.name, port.shape) for port in graph.inputs]
    start, segments = 0, zip(design.segments, design.accelerators, profiles, strict=True)
    for segment, accelerator, profile in segments:
        table += [_build_host_row(node, shapes) for node in graph.nodes[start : segment.start]]
        layers = zip(accelerator.network.layers, profile.layers, strict=True)
        for index, (layer, usage) in enumerate(layers):
            inputs, (output, shape, _) = tuple(item.name for item in layer.inputs), layer.output
            row = Row(
                layer.name, get_descriptor(layer.op).label, inputs, output, shape, profile=usage
            )
            if segment.engine:
                row = replace(row, engine="shared" + ", 2x clock" * accelerator.double_rate)
            else:
                plan = accelerator.plans[index]
                engine, folding = _describe_plan(layer, plan.folding)
                row = replace(
                    row,
                    dsp=plan.folding.count_dsps(layer),
                    fifos=plan.fifo_depths,
                    engine=engine,
                    folding=folding,
                )
            table.append(row)
        start = segment.stop
    return table + [_build_host_row(node, shapes) for node in graph.nodes[start:]]


def _describe_plan(layer: Layer, folding: Folding) -> tuple[str, str]:
    """Return a layer's engine, and its folding."""
    beats = f"{folding.count_input_beats(layer)} in, {folding.count_output_beats(layer)} out"
    if not isinstance(layer, ConvLayer):
        return "", beats
    parallelism = f"{folding.lanes} lanes, {folding.pe} PE, {folding.count_folds(layer)} folds"
    return folding.engine + ", 2x clock" * folding.double_rate, f"{parallelism}; {beats}"


def _build_host_row(node: Node, shapes: dict[str, Shape]) -> Row:
    label = node.origins[-1].op_type if isinstance(node.op, Host) else type(node.op).__name__
    label = get_descriptor(node.op).label if isinstance(node.op, IntegerOp) else label
    has_batch_axis = not isinstance(node.op, IntegerOp | Quantize)
    shape = shapes[node.output][has_batch_axis:]
    return Row(node.name, label, node.inputs, node.output, shape, get_host_reason(node))


def route_arrows(table: Sequence[Row]) -> list[Arrow]:
    """Return an arrow for each data dependency in `table`. Shorter arrows get the inner lanes."""
    indices = {row.output: index for index, row in enumerate(table)}
    pairs = {(indices[name], index) for index, row in enumerate(table) for name in row.inputs}
    routed: list[Arrow] = []
    for source, target in sorted(pairs, key=lambda pair: (pair[1] - pair[0], pair)):
        used = {arrow.lane for arrow in routed if arrow.source < target and source < arrow.target}
        lane = 0 if target == source + 1 else min({*range(1, len(used) + 2)} - used)
        routed.append(Arrow(source, target, lane))
    return routed
