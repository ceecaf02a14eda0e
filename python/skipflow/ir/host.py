"""An ONNX node that the hardware does not support. ONNX Runtime or qonnx runs it on the host."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from skipflow.ir.boundary import Quantize
from skipflow.ir.integers import IntRange, Shape
from skipflow.ir.quant_lstm import run_quant_lstm
from skipflow.ir.records import stored_record
from skipflow.util.errors import SkipflowError, summarize_error

if TYPE_CHECKING:
    from onnx import GraphProto, ModelProto

QONNX_DOMAIN = "qonnx.custom_op.general"
_NUMPY_TYPE_PATTERN = re.compile(r"tensor\((u?int(8|16|32|64)|float|float16|double|bool|string)\)")
_SILENT = 4  # suppresses ONNX Runtime's log, which only repeats its exceptions


class UnrepresentableOutput(Exception):
    """A node outputs a sequence, or a tensor of a type that NumPy lacks, such as float8."""


@stored_record("Host")
@dataclass(frozen=True, eq=False)
class Host:
    """A float op, stored as an ONNX model, with the reason why it is not on the FPGA.

    The op is the model's last node. Any other nodes produce inputs that NumPy cannot represent.
    """

    model: np.ndarray  # the bytes of an ONNX model of this node, its constants and one output
    shape: Shape  # of that output
    reason: str

    def infer_shape(self, *_shapes: Shape) -> Shape:
        return self.shape

    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        function = self.function
        try:
            return function(*inputs)
        except Exception as error:
            name, cause = self._proto.graph.node[-1].name, summarize_host_error(error)
            raise SkipflowError(
                f"node {name!r} fails on the host ({cause}); check the input's values"
            ) from error

    @cached_property
    def quantizer(self) -> Quantize | None:
        """The node's scale, zero-point and range, if it is a multi-level integer quantizer."""
        node, constants = self._proto.graph.node[-1], self._constants
        attributes = {attribute.name: attribute.i for attribute in node.attribute}
        if not all(name in constants for name in node.input[1:] if name):
            return None
        parameters = [constants[name] for name in node.input[1:] if name]
        if node.op_type in ("Quant", "IntQuant"):
            scale, zero_point, bits = parameters
            signed, narrow = bool(attributes["signed"]), bool(attributes["narrow"])
            value_range = IntRange.from_bit_width(int(bits.max()), signed, narrow)
            return Quantize(scale, zero_point, value_range) if bits.min() > 1 else None
        if node.op_type != "QuantizeLinear" or attributes.get("block_size"):
            return None
        scale, zero_point, *_ = *parameters, np.zeros((), np.uint8)
        if zero_point.dtype.kind not in "iu" or attributes.get("output_dtype"):
            return None
        limits, rank = np.iinfo(zero_point.dtype), len(self.shape)
        shape = (-1, *[1] * (rank - 1 - attributes.get("axis", 1) % max(1, rank)))
        scale, zero_point = (value.astype(float).reshape(shape) for value in (scale, zero_point))
        return Quantize(scale, zero_point, IntRange(limits.min, limits.max))

    @cached_property
    def _proto(self) -> "ModelProto":
        if not find_spec("qonnx"):
            raise SkipflowError("this design has layers on the host; run `pip install qonnx`")
        import onnx

        return onnx.load_from_string(self.model.tobytes())

    @cached_property
    def _constants(self) -> dict[str, np.ndarray]:
        initializers = self._proto.graph.initializer
        from onnx.numpy_helper import to_array

        return {tensor.name: to_array(tensor) for tensor in initializers}

    @cached_property
    def function(self) -> Callable[..., np.ndarray]:
        """The op as a function that raises the libraries' own exceptions."""
        model = self._proto
        import onnx
        import onnxruntime

        graph = model.graph
        dtypes = {
            port.name: onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
            for port in graph.input
        }

        def bind_inputs(inputs: tuple[np.ndarray, ...]) -> dict[str, np.ndarray]:
            pairs = zip(dtypes.items(), inputs, strict=True)
            return {name: np.asarray(array, dtype, order="C") for (name, dtype), array in pairs}

        node = graph.node[-1]
        if node.domain != QONNX_DOMAIN:
            options = onnxruntime.SessionOptions()
            options.log_severity_level = _SILENT
            # Each node has a session, which must not hold threads or memory while it is idle.
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
            options.enable_cpu_mem_arena = False
            providers = ["CPUExecutionProvider"]
            session = onnxruntime.InferenceSession(self.model.tobytes(), options, providers)
            if not _NUMPY_TYPE_PATTERN.fullmatch(output_type := session.get_outputs()[0].type):
                raise UnrepresentableOutput(output_type)
            return lambda *inputs: session.run(None, bind_inputs(inputs))[0]

        (version,) = (opset.version for opset in model.opset_import if opset.domain == QONNX_DOMAIN)

        def run(*inputs: np.ndarray) -> np.ndarray:
            tensors = self._constants | bind_inputs(inputs)
            is_half = tensors[node.input[0]].dtype == np.float16
            _run_qonnx_node(graph, version, tensors)
            return np.asarray(tensors[graph.output[0].name], np.float16 if is_half else np.float32)

        return run


@stored_record("ResizableHost")
@dataclass(frozen=True, eq=False)
class ResizableHost(Host):
    """A host op that is valid for any frame size. Its inputs' shapes determine its output's."""

    input_shapes: tuple[Shape, ...]  # those for which the output has `shape`

    def infer_shape(self, *shapes: Shape) -> Shape:
        if shapes == self.input_shapes:
            return self.shape
        return self(*(np.zeros(shape, np.float32) for shape in shapes)).shape


def summarize_host_error(error: Exception) -> str:
    """Shorten an exception of ONNX Runtime or qonnx, omitting status codes and C++ locations."""
    message = re.sub(r"^.*(Status Message:|\.(cc|h):\d+ .*?\) (const)?)\s*", "", str(error))
    message = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ", "", message)
    return summarize_error(RuntimeError(message) if message else error)


def _run_qonnx_node(graph: "GraphProto", version: int, tensors: dict[str, np.ndarray]) -> None:
    """Add the outputs of the graph's last node to `tensors`."""
    from onnx.helper import get_attribute_value
    from qonnx.custom_op.registry import getCustomOp

    node = graph.node[-1]
    if node.op_type == "QuantLSTMCell":
        attributes = {item.name: get_attribute_value(item) for item in node.attribute}
        results = run_quant_lstm([tensors[name] for name in node.input], attributes)
        tensors.update(zip(node.output, results, strict=True))
    else:
        getCustomOp(node, version).execute_node(tensors, graph)
