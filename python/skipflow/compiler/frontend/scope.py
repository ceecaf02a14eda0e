"""The symbol table of an import: what is known about each ONNX tensor, and conversions of it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import onnx
from numpy.typing import DTypeLike

from skipflow.compiler.frontend.builder import GraphBuilder
from skipflow.compiler.frontend.datatypes import get_dtype_range
from skipflow.compiler.frontend.elementwise import Clamp
from skipflow.compiler.frontend.tensor_table import TensorTable
from skipflow.compiler.frontend.values import (
    MAX_INPUT_BITS,
    Constant,
    HostQuantizedTensor,
    LoweredTensor,
    Unsupported,
)
from skipflow.ir.boundary import Dequantize, Quantize
from skipflow.ir.graph import Origin, Port
from skipflow.ir.host import Host, ResizableHost
from skipflow.ir.integers import IntRange
from skipflow.ir.layout import Layout

_DEFAULT_AXES = {2: "C", 3: "CW", 4: "CHW"}  # by rank


class Scope(TensorTable):
    """The representation of each ONNX tensor, by name.

    A tensor is in `constants`, `lowered` or `host_quantized`, or else is a plain host tensor.

    Attributes:
        unquantized_reasons: For the result of a quantizer that the hardware does not support,
            the reason that its consumers report.
    """

    def __init__(self, model: onnx.ModelProto, ports: Sequence[Port]) -> None:
        super().__init__(model, ports)
        self.builder = GraphBuilder(max((port.name for port in ports), key=len) + ":")
        self.lowered: dict[str, LoweredTensor] = {}
        self.host_quantized: dict[str, HostQuantizedTensor] = {}
        self.unquantized_reasons: dict[str, str] = {}
        self._float_names = {port.name: port.name for port in ports}  # ONNX name to graph name
        self._quantized_inputs: dict[tuple[str, Layout], LoweredTensor] = {}
        for port in ports:
            self.mark_integer(port.name, port.value_range)
        self._integer_ports = set(self.host_quantized)

    def define(
        self,
        name: str,
        tensor: Constant | LoweredTensor | HostQuantizedTensor,
        dtype: DTypeLike = np.float32,
    ) -> None:
        """Add a tensor. `dtype` is its ONNX type, unless it is a constant."""
        self.dtypes[name] = tensor.array.dtype if isinstance(tensor, Constant) else np.dtype(dtype)
        if isinstance(tensor, Constant):
            self.constants[name], self.shapes[name] = tensor, tensor.array.shape
        elif isinstance(tensor, LoweredTensor):
            self.lowered[name], self.shapes[name] = tensor, tensor.shape
        else:
            self.host_quantized[name], source_shape = tensor, self.shapes[tensor.source]
            self.shapes[name] = tuple(source_shape[axis] for axis in tensor.permutation)

    @property
    def float_names(self) -> Mapping[str, str]:
        """The graph name of each ONNX tensor that the host has as floats."""
        return self._float_names

    def describe_tensor(
        self, name: str, scale: np.ndarray, zero_point: np.ndarray, int_range: IntRange
    ) -> HostQuantizedTensor:
        """Describe host tensor `name`, whose values are already quantized with these parameters."""
        axes = tuple(range(len(self.shapes[name])))
        return HostQuantizedTensor(name, scale, zero_point, int_range, axes)

    def mark_integer(self, name: str, int_range: IntRange | None = None) -> None:
        """Record host tensor `name` as quantized, if `int_range` or else its type is narrow."""
        int_range = int_range or get_dtype_range(self.dtypes[name])
        if int_range and int_range.bits <= MAX_INPUT_BITS:
            tensor = self.describe_tensor(name, np.ones(()), np.zeros(()), int_range)
            self.host_quantized[name] = tensor

    def is_input_stream(self, name: str) -> bool:
        """Return whether lowered tensor `name` is an integer input with only pending functions."""
        group, *others = self.lowered[name].groups
        node = self.builder.get_producer(group.name)
        return not (others or group.deferred_ops) and self._integer_ports.issuperset(node.inputs)

    def copy_quantization(self, name: str, target: str) -> HostQuantizedTensor | None:
        """Describe `target`, which holds only elements of `name`, if those share one quantizer."""
        parameters, host = None, self.host_quantized.get(name)
        if name in self.lowered:
            parameters = self.lowered[name].get_uniform_quantization()
        elif host and host.scale.size == host.zero_point.size == 1:
            parameters = host.scale.reshape(()), host.zero_point.reshape(()), host.int_range
        elif (constant := self.constants.get(name)) and constant.integers is not None:
            int_range = IntRange(int(constant.integers.min()), int(constant.integers.max()))
            scale, *other_scales = np.unique(np.asarray(constant.scales))
            if scale and not other_scales and int_range.bits <= MAX_INPUT_BITS:
                parameters = np.array(scale), np.zeros(()), int_range | IntRange(0, 0)
        return self.describe_tensor(target, *parameters) if parameters else None

    def get_lowered(self, name: str, layout: Layout | None) -> LoweredTensor:
        """Return tensor `name` in the integer graph, emitting a Quantize node if necessary.

        Args:
            name: An ONNX tensor.
            layout: The required layout. None accepts any, and a flat one any layout of a vector.

        Raises:
            Unsupported: The tensor is not quantized, or is not a single frame.
        """
        tensor, shape = self.lowered.get(name), self.shapes.get(name, ())
        if tensor and layout and layout.flat and self._is_flattened_input(name):
            if regrouped := self.builder.regroup_input(tensor):
                return regrouped
        elif tensor and (layout is None or layout == tensor.layout or layout.flat):
            return tensor
        host = self.copy_quantization(name, name) if tensor else self.host_quantized.get(name)
        if host is None:
            raise Unsupported(self.unquantized_reasons.get(name, "its input is not quantized"))
        if len(shape) not in _DEFAULT_AXES or shape[0] != 1 or host.permutation[0]:
            raise Unsupported(f"its input has shape {shape}, which is not a single frame")
        layout = layout or Layout(_DEFAULT_AXES[len(shape)])
        if (name, layout) not in self._quantized_inputs:
            source = self.ensure_on_host(host.source), self.shapes[host.source]
            tensor = self.builder.quantize_input(host, *source, layout)
            self._quantized_inputs[name, layout] = tensor
        return self._quantized_inputs[name, layout]

    def _is_flattened_input(self, name: str) -> bool:
        """Return whether vector `name` is a frame from the host that has no other reader."""
        tensor = self.lowered[name]
        if not tensor.layout.flat or tensor.get_uniform_quantization() is None:
            return False
        op = self.builder.get_producer(tensor.groups[0].name).op
        if not isinstance(op, Quantize) or op.row_count > 1:
            return False
        while name in self.lowered or name in self.host_quantized:
            if sum(node.op_type != "Shape" for node in self.consumers[name]) > 1:
                return False
            if name not in self.producers:
                break
            name = self.get_variable_inputs(self.producers[name])[0]
        return True

    def ensure_on_host(self, name: str) -> str:
        """Emit the nodes that make tensor `name` available as floats, and return its graph name."""
        stack = [name]  # not recursion: a chain of nodes may exceed Python's recursion limit
        while stack:
            current = stack.pop()
            if current in self._float_names or self._try_dequantize(current):
                continue
            node = self.producers[current]
            inputs = self.get_variable_inputs(node)
            if missing := [source for source in inputs if source not in self._float_names]:
                stack += [current, *missing]
            else:
                self.add_host_node(node, [*node.output].index(current), "the host needs its result")
        return self._float_names[name]

    def _try_dequantize(self, name: str) -> bool:
        if name not in self.lowered or self.dtypes[name].kind != "f":
            return False
        tensor, has_relu = self.lowered[name], False
        match tensor.groups[0].chain:
            case (*functions, Clamp(low=0, high=np.inf)) if len(tensor.groups) == 1:
                tensor = tensor.with_groups(replace(tensor.groups[0], chain=(*functions,)))
                has_relu = True
        try:
            group = self.builder.materialize(tensor)
        except Unsupported:
            return False
        op = Dequantize((*group.affine.slopes,), (*group.affine.offsets,), has_relu, tensor.layout)
        self._float_names[name] = self.builder.add_node(op, [group.name], group.origins)
        return True

    def add_host_node(
        self, node: onnx.NodeProto, output_index: int, reason: str, is_resizable: bool = False
    ) -> None:
        """Emit a Host node for one output of `node`. Users see `reason`.

        Raises:
            UnrepresentableOutput: NumPy has no type for that output.
        """
        name, result = node.output[output_index], self.probe_node(node, output_index)
        sources = self.get_variable_inputs(node)
        inputs = [*map(self.ensure_on_host, sources)]
        op = Host(self._serialize_node(node, output_index, self.constants), result.shape, reason)
        if is_resizable:
            op = ResizableHost(
                op.model, op.shape, reason, (*(self.shapes[name] for name in sources),)
            )
        origin = Origin(node.name, node.op_type)
        self._float_names[name] = self.builder.add_node(op, inputs, (origin,))
        self.shapes[name], self.dtypes[name] = result.shape, result.dtype
        self.record_sample(name, result, sources)
