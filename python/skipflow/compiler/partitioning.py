"""Assigns nodes to accelerators, and orders the graph so that each one's nodes are adjacent."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from skipflow.hardware.ops import get_descriptor
from skipflow.ir.graph import Graph
from skipflow.ir.host import Host
from skipflow.ir.op import IntegerOp
from skipflow.util.errors import SkipflowError


def partition_graphs(graphs: Sequence[Graph], path: Path) -> tuple[tuple[Graph, ...], list[range]]:
    """Schedule nodes as early as possible into alternating host and FPGA partitions.

    An FPGA partition with no convolution stays on the host, unless no partition has one.

    Args:
        graphs: One graph for each weight bank, all with the same structure.
        path: The model's path, for the error message.

    Returns:
        The reordered graphs, and the node indices of each accelerator.

    Raises:
        SkipflowError: No node can run on the FPGA, or an integer op has no hardware descriptor.
    """
    nodes = graphs[0].nodes
    stages = dict.fromkeys((port.name for port in graphs[0].inputs), 0)  # odd stages: FPGA
    for node in nodes:
        earliest = max((stages[name] for name in node.inputs), default=0)
        stages[node.output] = earliest + (earliest % 2 != isinstance(node.op, IntegerOp))
    order = sorted(range(len(nodes)), key=lambda index: stages[nodes[index].output])
    ordered, spans, offloaded = [nodes[index] for index in order], [], []
    for stage, group in groupby(range(len(nodes)), lambda index: stages[ordered[index].output]):
        if stage % 2 and (indices := list(group)):
            spans.append(range(indices[0], indices[-1] + 1))
            descriptors = [get_descriptor(ordered[index].op) for index in indices]
            if any(descriptor.is_compute_intensive for descriptor in descriptors):
                offloaded.append(spans[-1])
    if not spans:
        raise SkipflowError(
            f"no layer of {path} can run on the FPGA ({_explain_host_placement(graphs[0])}); the "
            "FPGA needs a 1-D or 2-D convolution or a fully connected layer whose input and "
            "weights are integers with constant scales"
        )
    banks = (replace(bank, nodes=tuple(bank.nodes[index] for index in order)) for bank in graphs)
    return tuple(banks), offloaded or spans


def _explain_host_placement(graph: Graph) -> str:
    """Return why the first convolution or matrix product of `graph` is on the host."""
    for node in graph.nodes:
        if isinstance(node.op, Host) and re.search("Conv|Gemm|MatMul", node.origins[-1].op_type):
            return f"node {node.name!r}: {node.op.reason}"
    return "it has no convolution or fully connected layer outside control flow and recurrent ops"
