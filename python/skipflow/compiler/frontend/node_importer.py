"""Imports one ONNX node: rewrites it, folds it, lowers it or assigns it to the host."""

import numpy as np
import onnx
from onnx import helper

from skipflow.compiler.frontend import ops, resizable
from skipflow.compiler.frontend.batching import BatchAdapter
from skipflow.compiler.frontend.constant_folding import fold_node
from skipflow.compiler.frontend.load import ORT_DOMAIN
from skipflow.compiler.frontend.node_context import NodeContext
from skipflow.compiler.frontend.rewrites import rewrite_node
from skipflow.compiler.frontend.scope import Scope
from skipflow.compiler.frontend.size_dependence import SHAPE_OPS, SizeDependence
from skipflow.compiler.frontend.subgraphs import list_inputs
from skipflow.compiler.frontend.tensor_table import reject_node
from skipflow.compiler.frontend.values import HostQuantizedTensor, Unsupported
from skipflow.ir.host import QONNX_DOMAIN, UnrepresentableOutput

_LINEAR_QUANTIZERS = ("QuantizeLinear", "DequantizeLinear")
# The standard ops whose lowerings are also valid for integer tensors.
_INTEGER_OPS = ("Cast", "DequantizeLinear", "Transpose", "Identity")
_WIDE_INTEGER_OPS = ("Add", "Sub")  # for 32 bits or more, at which sums do not wrap around


class NodeImporter:
    """Adds nodes, in topological order, to `scope` and `dependence`.

    Attributes:
        is_resizable: Whether to use the host for the nodes that `resizable` describes.
        has_resizable_nodes: Whether there has been such a node.
    """

    def __init__(
        self, scope: Scope, dependence: SizeDependence, batch_size: int, is_resizable: bool
    ) -> None:
        self._scope, self._dependence = scope, dependence
        self.is_resizable, self.has_resizable_nodes = is_resizable, False
        self.batch_adapter = BatchAdapter(scope, batch_size, self._import_rewritten_node)

    def import_node(self, node: onnx.NodeProto) -> None:
        """Import `node`, or the nodes that replace it."""
        scope, inputs = self._scope, list_inputs(node)
        if missing := [name for name in inputs if name not in scope.shapes]:
            reject_node(node, f"its input {missing[0]!r} is undefined; export the model again")
        try:
            replacements, host_reason = rewrite_node(scope, node), ""
        except Unsupported as reason:
            replacements, host_reason = [], str(reason)
        if not replacements:
            self.batch_adapter.import_node(node, host_reason)
            return
        scope.replace_consumer(node, replacements)
        for replacement in replacements:
            self.import_node(replacement)
        self._dependence.record_rewrite(
            node, (name for name in node.input if name in scope.constants)
        )

    def _import_rewritten_node(self, node: onnx.NodeProto, host_reason: str) -> None:
        scope, dependence = self._scope, self._dependence
        scope.producers |= dict.fromkeys(node.output, node)
        context = NodeContext(scope, node)
        source = context.get_name(0)
        has_static_shape = not (dependence.is_data_dependent(source) or source in scope.inlined)
        if (node.op_type in SHAPE_OPS and has_static_shape) or not scope.get_variable_inputs(node):
            _fold_outputs(context)
            dependence.record_constant(context)
            return
        if names := resizable.find_shape_computation(scope, dependence, node):
            self.has_resizable_nodes = True
            if self.is_resizable:
                node = scope.producers[node.output[0]] = resizable.inline_shape_computation(
                    scope, node, names
                )
                _assign_to_host(NodeContext(scope, node), resizable.HOST_REASON, is_resizable=True)
                dependence.record_resizable(node)
                return
        try:
            if host_reason:
                raise Unsupported(host_reason)
            self._check_lowering(context)
            result = ops.LOWERINGS[node.op_type](context)
        except Unsupported as reason:
            _assign_to_host(context, str(reason))
            dependence.record_variable(context, on_host=True)
            return
        dependence.record_variable(context, on_host=False)
        tensors = result if isinstance(result, list) else [result]
        for name, tensor in zip(node.output, tensors, strict=False):
            scope.define(name, tensor, _infer_dtype(context))

    def _check_lowering(self, context: NodeContext) -> None:
        """Raise `Unsupported` unless the node's op type has a lowering that suits its inputs."""
        op_type, domain = context.op_type, context.node.domain
        domains = ("", ORT_DOMAIN if op_type in _LINEAR_QUANTIZERS else QONNX_DOMAIN)
        if domain not in domains or op_type not in ops.LOWERINGS:
            raise Unsupported("the hardware has no such op")
        for name in self._scope.get_variable_inputs(context.node):
            if self._dependence.is_data_dependent(name):
                raise Unsupported("its input's shape depends on the input's values")
            dtype = self._scope.dtypes[name]
            integer_ops = _INTEGER_OPS + _WIDE_INTEGER_OPS * (dtype.itemsize >= 4)
            if dtype.kind != "f" and domain != QONNX_DOMAIN and op_type not in integer_ops:
                raise Unsupported(f"its input has type {dtype.name}")


def _fold_outputs(context: NodeContext) -> None:
    for index, name in enumerate(context.node.output):
        try:
            if name:
                context.scope.define(name, fold_node(context, index))
        except UnrepresentableOutput:
            _inline_output(context, name)


def _assign_to_host(context: NodeContext, reason: str, is_resizable: bool = False) -> None:
    """Emit the node for the host, and record whether its results are still quantized."""
    scope, node, source = context.scope, context.node, context.get_name(0)
    for index, name in enumerate(node.output):
        try:
            if name:
                scope.add_host_node(node, index, reason, is_resizable)
                scope.mark_integer(name)
        except UnrepresentableOutput:
            _inline_output(context, name)
    copies_elements = ops.layout.is_data_movement(context)
    for name in set(node.output[: None if node.op_type == "Split" else 1]) - {"", *scope.inlined}:
        if copies_elements and source in scope.unquantized_reasons:
            scope.unquantized_reasons[name] = scope.unquantized_reasons[source]
        try:
            tensor = scope.copy_quantization(source, name) if copies_elements else None
            tensor = tensor or _describe_zero_padding(context)
            tensor = tensor or ops.quantizers.describe_host_result(context)
            if tensor := tensor or ops.thresholds.describe_host_result(context):
                scope.host_quantized[name] = tensor
        except Unsupported as cause:
            scope.unquantized_reasons[name] = (
                f"its input's quantizer {node.name!r} is unsupported: {cause}"
            )


def _describe_zero_padding(context: NodeContext) -> HostQuantizedTensor | None:
    """Describe the result of a Pad of zeros, if its quantized input can represent zero."""
    if context.op_type != "Pad" or (context.get_name(2) and not context.is_constant(2)):
        return None
    tensor = context.scope.copy_quantization(context.get_name(0), context.node.output[0])
    if not tensor or context.get_constant(2, context.get_attribute("value", 0)).any():
        return None
    zero_point, int_range = tensor.zero_point, tensor.int_range
    return tensor if int_range.low <= zero_point == np.rint(zero_point) <= int_range.high else None


def _inline_output(context: NodeContext, name: str) -> None:
    """Record an output that NumPy cannot represent. Only a quantizer reads its shape and type."""
    scope = context.scope
    scope.inlined.add(name)
    scope.shapes[name] = scope.shapes.get(context.get_name(0), ())
    scope.dtypes[name] = _infer_dtype(context)


def _infer_dtype(context: NodeContext) -> np.dtype:
    """Return the output type of a node that has a lowering, or of a QuantizeLinear."""
    dtypes = context.scope.dtypes
    if element_type := context.get_attribute("to") or context.get_attribute("output_dtype"):
        return np.dtype(helper.tensor_dtype_to_np_dtype(element_type))
    if context.op_type in _LINEAR_QUANTIZERS:
        name = context.get_name(2 if context.op_type == "QuantizeLinear" else 1)
        return dtypes.get(name, np.dtype(np.uint8))
    dtype = dtypes.get(context.get_name(0), np.dtype(object))
    is_float32 = context.node.domain == QONNX_DOMAIN and dtype != np.float16
    return np.dtype(np.float32) if is_float32 else dtype
