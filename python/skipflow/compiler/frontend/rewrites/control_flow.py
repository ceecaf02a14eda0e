"""Replaces an If whose condition is constant by the branch that it selects."""

from onnx import numpy_helper

from skipflow.compiler.frontend.rewrites.writer import NodeWriter
from skipflow.compiler.frontend.subgraphs import list_local_names, rename_tensors
from skipflow.compiler.frontend.values import Constant


def rewrite_node(writer: NodeWriter) -> None:
    """Inline the selected branch. PyTorch exports `squeeze` as an If on a tensor's shape."""
    if writer.op_type != "If" or not writer.is_constant(0):
        return
    scope = writer.scope
    branch = writer.get_attribute("then_branch" if writer.get_constant(0).all() else "else_branch")
    if branch is None or len(branch.output) != len(writer.node.output):
        writer.reject("its branch does not produce each of its outputs; export the model again")
    new_names = {name: scope.create_name(name) for name in sorted(list_local_names(branch))}
    for tensor in branch.initializer:
        scope.define(new_names[tensor.name], Constant(numpy_helper.to_array(tensor)))
    writer.nodes += [rename_tensors(node, new_names) for node in branch.node]
    for source, target in zip(branch.output, writer.node.output, strict=True):
        writer.add_node("Identity", new_names.get(source.name, source.name))
        writer.nodes[-1].output[0] = target
