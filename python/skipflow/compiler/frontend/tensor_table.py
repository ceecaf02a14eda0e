"""The shapes, types and connections of ONNX tensors, which running each node on the host infers."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

import numpy as np
import onnx

from skipflow.compiler.frontend.host_models import list_free_inputs, serialize_nodes
from skipflow.compiler.frontend.subgraphs import list_inputs
from skipflow.compiler.frontend.values import (
    Constant,
)
from skipflow.ir.graph import Port
from skipflow.ir.host import QONNX_DOMAIN, Host, UnrepresentableOutput, summarize_host_error
from skipflow.util.errors import SkipflowError

_MAX_SAMPLE_ELEMENTS = 2**18


def reject_node(node: onnx.NodeProto, problem: str) -> NoReturn:
    """Raise `SkipflowError` for an invalid node. `Unsupported` is for one that the host can run."""
    raise SkipflowError(f"cannot compile {node.op_type} node {node.name!r}: {problem}")


class TensorTable:
    """Tables by ONNX tensor name.

    Attributes:
        inlined: The tensors that NumPy cannot represent. Their producers run as part of each
            consumer's host model.
    """

    def __init__(self, model: onnx.ModelProto, ports: Sequence[Port]) -> None:
        self.model = model
        self.constants: dict[str, Constant] = {}
        self.producers: dict[str, onnx.NodeProto] = {}
        self.consumers: defaultdict[str, list[onnx.NodeProto]] = defaultdict(list)
        self.inlined: set[str] = set()
        self.shapes = {port.name: (1, *port.shape) for port in ports}
        self.dtypes = {port.name: np.dtype(port.dtype) for port in ports}
        self._samples: dict[str, np.ndarray | None] = {}
        self._name_count = 0
        self._add_consumers(model.graph.node)

    def _add_consumers(self, nodes: Iterable[onnx.NodeProto]) -> None:
        for node in nodes:
            for name in list_inputs(node):
                self.consumers[name].append(node)

    def replace_consumer(self, node: onnx.NodeProto, replacements: list[onnx.NodeProto]) -> None:
        for name in list_inputs(node):
            self.consumers[name] = [item for item in self.consumers[name] if item is not node]
        self._add_consumers(replacements)

    def create_name(self, prefix: str) -> str:
        """Return a name for a new tensor."""
        self._name_count += 1
        name = f"{prefix}/{self._name_count}"
        return self.create_name(prefix) if name in self.consumers or name in self.shapes else name

    def get_variable_inputs(self, node: onnx.NodeProto) -> list[str]:
        """Return the distinct inputs of `node`'s host model that are not constants."""
        names = list_free_inputs(self._list_host_nodes(node))
        return [name for name in names if name not in self.constants]

    def record_sample(self, name: str, sample: np.ndarray, sources: Iterable[str]) -> None:
        """Store a host node's result for the samples of its inputs `sources`."""
        has_samples = all(self.get_sample(source) is not None for source in sources)
        is_kept = has_samples and sample.size <= _MAX_SAMPLE_ELEMENTS
        self._samples[name] = sample if is_kept else None

    def get_sample(self, name: str) -> np.ndarray | None:
        """Return a value for tensor `name`, or None if it or a tensor before it is large.

        A host node's sample is its result for the samples of its inputs. Any other is random.
        """
        if name in self._samples or math.prod(self.shapes[name]) > _MAX_SAMPLE_ELEMENTS:
            return self._samples.get(name)
        return np.random.default_rng(0).uniform(-1, 1, self.shapes[name]).astype(self.dtypes[name])

    def probe_node(self, node: onnx.NodeProto, index: int, *inputs: np.ndarray) -> np.ndarray:
        """Run `node` on `inputs` (by default, samples), and return its output `index`.

        This gives the output's shape and dtype, and checks that the host can run the node.

        Raises:
            UnrepresentableOutput: NumPy has no type for that output.
        """
        names = self.get_variable_inputs(node)

        def get_input(name: str) -> np.ndarray:
            sample = self.get_sample(name)
            return np.zeros(self.shapes[name], self.dtypes[name]) if sample is None else sample

        try:
            function = Host(self._serialize_node(node, index, self.constants), (), "").function
            arrays = inputs or [*map(get_input, names)]
            with suppress(Exception):
                return np.asarray(function(*arrays))
            return np.asarray(function(*map(np.ones_like, arrays)))  # a divisor may have been zero
        except UnrepresentableOutput:
            raise
        except Exception as error:
            runtime = "qonnx" if node.domain == QONNX_DOMAIN else "ONNX Runtime"
            shapes = ", ".join(str(list(self.shapes[name])) for name in list_inputs(node)[:5])
            cause = f"inputs of shapes {shapes} ({summarize_host_error(error)})"
            reject_node(node, f"{runtime} cannot run it on {cause}; fix or replace that layer")

    def evaluate_constant(
        self, node: onnx.NodeProto, index: int, replacements: Mapping[str, Constant]
    ) -> np.ndarray:
        """Return output `index` of a constant node, with some of its inputs replaced."""
        return Host(self._serialize_node(node, index, {**self.constants, **replacements}), (), "")()

    def _list_host_nodes(self, node: onnx.NodeProto) -> list[onnx.NodeProto]:
        """Return the producers of `node`'s inlined inputs in topological order, and then `node`."""
        producers = (self.producers[name] for name in list_inputs(node) if name in self.inlined)
        nodes = {id(item): item for source in producers for item in self._list_host_nodes(source)}
        return [*nodes.values(), node]

    def _serialize_node(
        self, node: onnx.NodeProto, index: int, constants: Mapping[str, Constant]
    ) -> np.ndarray:
        nodes = self._list_host_nodes(node)
        return serialize_nodes(self.model, nodes, index, constants, self.dtypes, self.shapes)
