"""Splits a design into segments that a bitstream can hold, and selects those that fit together."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from skipflow.compiler.planner import fit
from skipflow.design.design import Design, Segment
from skipflow.hardware import netlist
from skipflow.hardware.ops import get_descriptor
from skipflow.ir.graph import Graph
from skipflow.ir.op import Activation


def split_design(design: Design) -> Design:
    """Return `design` with segments that have one input and one output, and each fit the board.

    The additions, concatenations and pools between such segments run on the host.
    """
    first, *others = design.networks
    if not others and len(first.inputs) == len(first.outputs) == 1 and fit.can_fit([first]):
        return design

    def can_fit(segment: Segment) -> bool:
        return fit.can_fit(replace(design, segments=(segment,)).networks)

    graph, segments = design.bank_graphs[0], []
    for span in design.segments:
        start = span.start
        while start < span.stop:
            options = [Segment(start, stop, ()) for stop in _iter_stops(graph, start, span.stop)]
            if options:  # if none fits, the planner reports what the shortest one exceeds
                segments.append(next(filter(can_fit, options[::-1]), options[0]))
            start = segments[-1].stop if options else start + 1
    return replace(design, segments=(*segments,)) if segments else design


def _iter_stops(graph: Graph, start: int, limit: int) -> Iterator[int]:
    """Yield each index up to `limit` at which a segment that begins at `start` can end."""
    produced, inputs, has_conv = set[str](), set[str](), False
    for stop, node in enumerate(graph.nodes[start:limit], start + 1):
        inputs |= set(node.inputs) - produced
        produced.add(node.output)
        descriptor = get_descriptor(node.op)
        has_conv |= descriptor.is_compute_intensive
        if len(inputs) > 1:
            return
        # Accumulators that only the next activation reads stay on the FPGA until it narrows them.
        is_fused = stop < limit and isinstance(graph.nodes[stop].op, Activation)
        is_fused = is_fused and node.output not in graph.get_live_tensors(stop + 1)
        has_one_output = len(produced & graph.get_live_tensors(stop)) == 1
        # An op that is not foldable outputs whole pixels, which would widen every segment's DMA.
        if has_conv and descriptor.op.is_foldable and not is_fused and has_one_output:
            yield stop


def select_bitstream_segments(design: Design) -> Design:
    """Return `design` with `in_bitstream` set greedily, in order of MACs per board utilization."""
    budget = np.maximum(fit.get_usable_resources(design.networks[0].board), 1)
    fractions = np.array([*map(netlist.estimate_resources, design.accelerators)]) / budget
    priorities = np.array([*map(fit.count_dense_macs, design.networks)]) / fractions.max(axis=1)
    used, segments = np.zeros(len(budget)), list(design.segments)
    for index in np.argsort(priorities)[::-1]:
        if in_bitstream := bool((used + fractions[index]).max() <= 1):
            used += fractions[index]
        segments[index] = replace(segments[index], in_bitstream=in_bitstream)
    return replace(design, segments=tuple(segments))
