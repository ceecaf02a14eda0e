"""Runs the nodes of an ONNX file as they are written, in ONNX Runtime and qonnx."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import onnx
from onnx import numpy_helper

from skipflow.compiler.frontend.host_models import list_free_inputs, serialize_nodes
from skipflow.compiler.frontend.scope import Scope
from skipflow.compiler.frontend.subgraphs import list_inputs
from skipflow.compiler.frontend.values import Constant
from skipflow.ir.host import Host, UnrepresentableOutput, summarize_host_error
from skipflow.util.errors import SkipflowError

_CHANNELS_LAST_DOMAIN = "qonnx.custom_op.channels_last"


class ReferenceTensors:
    """The reference's tensors for one frame, under the names and shapes that `scope` has.

    A tensor that only the frontend's rewrites define, such as the float result of a QLinearConv,
    is computed from the file's own tensors.
    """

    def __init__(self, scope: Scope, tensors: Mapping[str, np.ndarray]) -> None:
        self.scope, self._tensors = scope, dict(tensors)

    def get_tensor(self, name: str) -> np.ndarray:
        if name in self.scope.constants:
            return self.scope.constants[name].array
        if name not in self._tensors:
            self._tensors[name] = self.evaluate_producer(name, {})
        is_one_frame = self.scope.shapes[name][:1] == (1,)  # even if the file has a larger batch
        return self._tensors[name][:1] if is_one_frame else self._tensors[name]

    def evaluate_producer(self, name: str, replacements: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return tensor `name` as its node computes it, with some of its inputs replaced."""
        node = self.scope.producers[name]
        inputs = {item: self.get_tensor(item) for item in self.scope.get_variable_inputs(node)}
        constants = {item: Constant(array) for item, array in {**inputs, **replacements}.items()}
        return self.scope.evaluate_constant(node, [*node.output].index(name), constants)


class ReferenceModel:
    """Executes `model` one node at a time, as qonnx does, so that no optimization changes it."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._model, initializers = model, model.graph.initializer
        self._constants = {
            item.name: Constant(numpy_helper.to_array(item)) for item in initializers
        }
        ports = [port for port in model.graph.input if port.name not in self._constants]
        batch_axes = (port.type.tensor_type.shape.dim[0] for port in ports)
        self._batch_sizes = [max(1, axis.dim_value) for axis in batch_axes]
        self._functions: dict[str, Callable[[Mapping[str, np.ndarray]], np.ndarray]] = {}
        # The nodes that produce each tensor that NumPy cannot represent. Its consumers run them.
        self._inlined: dict[str, list[onnx.NodeProto]] = {}

    def compute_tensors(self, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Return every variable tensor. A fixed batch is filled with copies of the one frame.

        Raises:
            SkipflowError: ONNX Runtime or qonnx cannot run a node.
        """
        pairs = zip(inputs.items(), self._batch_sizes, strict=True)
        tensors = {name: frame.repeat(count, axis=0) for (name, frame), count in pairs}
        for node in self._model.graph.node:
            for index, name in enumerate(node.output):
                if not name or name in self._constants or name in self._inlined:
                    continue
                try:
                    self._compute_output(node, index, tensors)
                except Exception as error:
                    raise SkipflowError(
                        f"the reference cannot run {node.op_type} node {node.name!r} "
                        f"({summarize_host_error(error)}); pass frames of the model's own size"
                    ) from error
        return tensors

    def _compute_output(
        self, node: onnx.NodeProto, index: int, tensors: dict[str, np.ndarray]
    ) -> None:
        name = node.output[index]
        if name in self._functions:
            tensors[name] = self._functions[name](tensors)
            return
        earlier = (item for source in list_inputs(node) for item in self._inlined.get(source, ()))
        nodes = [*{item.name: item for item in earlier}.values(), node]
        try:
            function = self._create_function(nodes, index, tensors)
        except UnrepresentableOutput:
            self._inlined[name] = nodes
            return
        if self._constants.keys() >= {*list_free_inputs(nodes)}:
            self._constants[name] = Constant(function(tensors))
        else:
            self._functions[name], tensors[name] = function, function(tensors)

    def _create_function(
        self, nodes: Sequence[onnx.NodeProto], index: int, tensors: Mapping[str, np.ndarray]
    ) -> Callable[[Mapping[str, np.ndarray]], np.ndarray]:
        """Return a function from the variable tensors to output `index` of the last node."""
        if nodes[-1].domain == _CHANNELS_LAST_DOMAIN:
            return lambda values: self._run_channels_last_node(nodes[-1], values)
        names = [name for name in list_free_inputs(nodes) if name not in self._constants]
        dtypes = {name: tensors[name].dtype for name in names}
        shapes = {name: tensors[name].shape for name in names}
        model = serialize_nodes(self._model, nodes, index, self._constants, dtypes, shapes)
        function = Host(model, (), "").function
        return lambda values: np.asarray(function(*(values[name] for name in names)))

    def _run_channels_last_node(
        self, node: onnx.NodeProto, tensors: Mapping[str, np.ndarray]
    ) -> np.ndarray:
        """Run the standard op between transposes, which is how qonnx defines such a node."""
        standard, constants = onnx.NodeProto(), {}
        standard.CopyFrom(node)
        standard.domain = ""
        for index, name in enumerate(filter(None, node.input)):
            array = tensors[name] if name in tensors else self._constants[name].array
            is_transposed = index < (2 if node.op_type == "Conv" else 1)
            constants[name] = Constant(np.moveaxis(array, -1, 1) if is_transposed else array)
        model = serialize_nodes(self._model, [standard], 0, constants, {}, {})
        return np.moveaxis(Host(model, (), "").function(), 1, -1)
