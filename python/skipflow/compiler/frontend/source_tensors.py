"""Records which tensors of the ONNX file the tensors of the integer graph represent."""

from pathlib import Path

import onnx

from skipflow.compiler.frontend.scope import Scope
from skipflow.compiler.frontend.tensor_digests import hash_tensors
from skipflow.ir.graph import Graph, SourceTensor


def find_source_tensors(path: Path, scope: Scope, graph: Graph) -> tuple[SourceTensor, ...]:
    """Return the ONNX tensor of each float tensor, and the first of each quantized one.

    Args:
        path: The ONNX file. It is read again, because `scope.model` is normalized.
        scope: The symbol table after the import.
        graph: The result of the import.
    """
    digests = hash_tensors(onnx.load(path, format="protobuf").graph)
    shapes = graph.infer_shapes()
    sources: dict[str, SourceTensor] = {}
    for onnx_name, name in scope.float_names.items():
        if onnx_name in digests and name in shapes:
            sources.setdefault(name, SourceTensor(name, digests[onnx_name], shapes[name]))
    for onnx_name, tensor in scope.lowered.items():
        name = tensor.groups[0].name
        is_new = onnx_name in digests and name in shapes and name not in sources
        if is_new and (quantization := tensor.get_uniform_quantization()):
            scale, zero_point = map(float, quantization[:2])
            fields = shapes[name], tensor.layout, scale, zero_point
            sources[name] = SourceTensor(name, digests[onnx_name], *fields)
    return tuple(sources.values())
