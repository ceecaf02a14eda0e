"""Finds the subgraphs that exported IPs implement, and replaces each with one node."""

import copy
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from onnx import TensorProto, helper
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.transformation.general import RemoveUnusedTensors, SortGraph
from qonnx.transformation.infer_shapes import InferShapes
from qonnx.util.cleanup import cleanup_model

from skipflow.compiler.frontend.tensor_digests import hash_tensors
from skipflow.deploy.finn.plugin.conversions import add_input_conversion, add_output_conversion
from skipflow.deploy.finn.plugin.manifest import Conversion, NodeManifest
from skipflow.util.errors import SkipflowError


class Match(NamedTuple):
    """The model's tensors for a node: one for each input, and one for each output's conversion."""

    manifest: NodeManifest
    inputs: list[str]
    outputs: list[list[str]]


def match_subgraph(model: ModelWrapper, manifest: NodeManifest) -> Match:
    """Find the subgraph of `model` that the IP of `manifest` implements.

    Raises:
        SkipflowError: The IP was compiled from another model, or for another input size.
    """
    digests, used_names = hash_tensors(model.graph), set[str]()
    inferred = model.transform(InferShapes())

    def find_tensor(conversion: Conversion) -> str:
        names = [name for name, digest in digests.items() if digest == conversion.digest]
        if not names:
            raise SkipflowError(
                f"the IP in {manifest.directory} was compiled from other layers or weights than "
                "this model has; compile and export this model, and make skipflow's step the first"
            )
        name = min(names, key=used_names.__contains__)  # identical branches have equal digests
        used_names.add(name)
        shape = inferred.get_tensor_shape(name) or conversion.shape  # 0 is an unknown size
        pairs = zip_longest(shape, conversion.shape)
        if any(size not in (0, expected) for size, expected in pairs):
            raise SkipflowError(
                f"tensor {name!r} has shape {shape}, but the IP in {manifest.directory} has "
                f"{conversion.shape}; give the model a batch size of 1 and the compiled input size"
            )
        return name

    inputs = [find_tensor(stream.conversions[0]) for stream in manifest.inputs]
    outputs = [list(map(find_tensor, stream.conversions)) for stream in manifest.outputs]
    return Match(manifest, inputs, outputs)


def save_subgraph(model: ModelWrapper, match: Match, path: Path) -> None:
    """Save the subgraph of `match` as a model, with one output for each output stream."""
    subgraph = copy.deepcopy(model)
    outputs = [names[0] for names in match.outputs]
    for ports, names, streams in (
        (subgraph.graph.input, match.inputs, match.manifest.inputs),
        (subgraph.graph.output, outputs, match.manifest.outputs),
    ):
        del ports[:]
        for name, stream in zip(names, streams, strict=True):
            shape = stream.conversions[0].shape
            ports.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
    del subgraph.graph.value_info[:]
    for name in match.inputs:
        _rename_output(subgraph, name, subgraph.make_new_valueinfo_name())
    _remove_dead_nodes(subgraph).save(str(path))


def replace_subgraphs(
    model: ModelWrapper, replacements: Sequence[tuple[Match, dict[str, Any]]], op_type: str
) -> ModelWrapper:
    """Return a clean copy of `model` with a node of `op_type` in place of each subgraph.

    Args:
        model: The model in which the subgraphs were matched.
        replacements: Each subgraph, in topological order, with further attributes for its node.
        op_type: The op type, which ends in `_rtl` or `_hls`.
    """
    model = copy.deepcopy(model)
    domain = f"finn.custom_op.fpgadataflow.{op_type.rpartition('_')[2]}"
    for name in (domain, "qonnx.custom_op.general"):
        if all(opset.domain != name for opset in model.model.opset_import):
            model.model.opset_import.append(helper.make_opsetid(name, 1))
    for match, attributes in replacements:
        _replace_subgraph(model, match, op_type, domain=domain, **attributes)
    return _remove_dead_nodes(model)


def _replace_subgraph(model: ModelWrapper, match: Match, op_type: str, **attributes: Any) -> None:
    manifest = match.manifest
    sources = zip(manifest.inputs, match.inputs, strict=True)
    inputs = [add_input_conversion(model, *source) for source in sources]
    outputs = [model.make_new_valueinfo_name() for _ in manifest.outputs]
    attributes |= {
        "backend": "fpgadataflow",
        "node_directory": str(manifest.directory),
        "inFIFODepths": [2] * len(inputs),
        "outFIFODepths": [2] * len(outputs),
    }
    model.graph.node.append(helper.make_node(op_type, inputs, outputs, **attributes))
    for stream, output, names in zip(manifest.outputs, outputs, match.outputs, strict=True):
        model.set_tensor_shape(output, stream.shape)
        for conversion, name in zip(stream.conversions, names, strict=True):
            _rename_output(model, name, model.make_new_valueinfo_name())
            result = add_output_conversion(model, stream, conversion, output)
            if result == output and len(names) > 1:
                model.graph.node.append(helper.make_node("Identity", [result], [name]))
            else:
                _rename_output(model, result, name)
            model.set_tensor_shape(name, conversion.shape)


def _rename_output(model: ModelWrapper, name: str, new_name: str) -> None:
    """Rename a tensor at its producer only, which disconnects it from its consumers."""
    if (producer := model.find_producer(name)) is not None:
        producer.output[list(producer.output).index(name)] = new_name


def _remove_dead_nodes(model: ModelWrapper) -> ModelWrapper:
    """Return a clean copy of `model` without the nodes that no output depends on."""
    model = model.transform(SortGraph(), cleanup=False)
    live_tensors = {info.name for info in model.graph.output}
    for index, node in reversed(list(enumerate(model.graph.node))):
        if live_tensors.isdisjoint(node.output):
            del model.graph.node[index]
        else:
            live_tensors.update(node.input)
    return cleanup_model(model.transform(RemoveUnusedTensors()))
