"""Rewrites the nodes of other ONNX dialects as nodes that have a lowering.

A rewrite function receives a `NodeWriter`, and adds the nodes that replace the writer's node. It
adds none to keep that node, and raises `Unsupported` to assign it to the host.
"""

import onnx

from skipflow.compiler.frontend.rewrites import control_flow, finn, qoperator
from skipflow.compiler.frontend.rewrites.writer import NodeWriter
from skipflow.compiler.frontend.scope import Scope

_REWRITES = (control_flow.rewrite_node, finn.rewrite_node, qoperator.rewrite_node)


def rewrite_node(scope: Scope, node: onnx.NodeProto) -> list[onnx.NodeProto]:
    """Return the nodes that replace `node`, or an empty list. They may be rewritten in turn.

    Raises:
        Unsupported: The node must run on the host.
    """
    writer = NodeWriter(scope, node)
    for rewrite in _REWRITES:
        rewrite(writer)
        if writer.nodes:
            break
    return writer.nodes
