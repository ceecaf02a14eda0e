"""The layers of one accelerator, before they are planned."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from skipflow.hardware.boards import Board
from skipflow.hardware.conv_layer import ConvLayer
from skipflow.hardware.layer import Layer, Tensor
from skipflow.hardware.ops import get_descriptor
from skipflow.ir.graph import Node, Origin, infer_shapes
from skipflow.ir.integers import Shape
from skipflow.ir.op import Activation, IntegerOp


class Frame(NamedTuple):
    """The input of an accelerator for one frame, and the weight bank to use."""

    tensors: tuple[np.ndarray, ...]  # [channels, height, width], for each input
    bank: int = 0


#: Computes a layer's result from the layer, the bank index and each input.
LayerFunction = Callable[..., np.ndarray]


@dataclass(frozen=True)
class Network:
    """The layers of one accelerator, and the tensors that it outputs."""

    layers: tuple[Layer, ...]  # in topological order
    outputs: tuple[Tensor, ...]

    @classmethod
    def from_nodes(
        cls,
        banks: Sequence[Sequence[Node]],
        input_tensors: Mapping[str, Tensor],
        live_tensors: Collection[str],
        board: Board,
        skip: str,
    ) -> "Network":
        """Group nodes into layers. An activation is fused with a foldable op that only it reads.

        Args:
            banks: The integer nodes of each weight bank, in topological order.
            input_tensors: At least the tensors that those nodes read, by name.
            live_tensors: The names of the tensors that are needed after these nodes.
            board: The target board.
            skip: One of `SKIP_MODES`.

        Raises:
            SkipflowError: An op has no hardware descriptor.
        """
        readers = Counter([*live_tensors, *(name for node in banks[0] for name in node.inputs)])
        tensors, layers = dict(input_tensors), dict[str, Layer]()
        for nodes in zip(*banks, strict=True):
            node, ops = nodes[0], cast("tuple[IntegerOp, ...]", tuple(item.op for item in nodes))
            name, inputs = node.name, tuple(tensors[name] for name in node.inputs)
            activations = tuple(op for op in ops if isinstance(op, Activation))
            if activations:
                ops, producer = (), layers.get(node.inputs[0])
                is_fusible = producer and producer.is_foldable and not producer.activations
                if producer and is_fusible and readers[producer.output_name] == 1:
                    name, ops, inputs = producer.name, producer.ops, producer.inputs
                    del layers[producer.output_name]
            layer_class = get_descriptor((ops or activations)[0]).layer_class
            layer = layer_class(name, ops, activations, inputs, node.output, board, skip)
            layers[node.output], tensors[node.output] = layer, layer.output
        outputs = tuple(layer.output for name, layer in layers.items() if name in live_tensors)
        return cls(tuple(layers.values()), outputs)

    @property
    def board(self) -> Board:
        return self.layers[0].board

    @cached_property
    def inputs(self) -> tuple[Tensor, ...]:
        produced = {layer.output_name for layer in self.layers}
        consumed = (tensor for layer in self.layers for tensor in layer.inputs)
        return tuple(dict.fromkeys(tensor for tensor in consumed if tensor.name not in produced))

    @cached_property
    def consumer_counts(self) -> Counter[str]:
        """The number of layer inputs that each tensor feeds."""
        return Counter(tensor.name for layer in self.layers for tensor in layer.inputs)

    def infer_shapes(self, inputs: Sequence[Shape]) -> dict[str, Shape]:
        """Return every tensor's shape for input shapes `inputs`, or raise SkipflowError."""
        nodes = []
        for layer in self.layers:
            names = tuple(tensor.name for tensor in layer.inputs)
            nodes.append(Node(layer.op, names, layer.output_name, (Origin(layer.name, ""),)))
        input_names = (tensor.name for tensor in self.inputs)
        return infer_shapes(nodes, dict(zip(input_names, inputs, strict=True)))

    def get_empty_value(self, tensor: Tensor) -> int:
        """Return the integer that represents real zero in the network input `tensor`."""
        convs = (layer.op for layer in self.conv_layers if layer.first_input == tensor)
        nearest_to_zero = min(max(0, tensor.value_range.low), tensor.value_range.high)
        return next((conv.pad_value for conv in convs), nearest_to_zero)

    @property
    def conv_layers(self) -> list[ConvLayer]:
        return [layer for layer in self.layers if isinstance(layer, ConvLayer)]

    def trace(
        self, frame: Frame, run_layer: LayerFunction = Layer.__call__
    ) -> Iterator[tuple[Layer, np.ndarray, np.ndarray]]:
        """Yield each layer, with its first input and its result in the golden model."""
        live = dict(zip((tensor.name for tensor in self.inputs), frame.tensors, strict=True))
        unread = self.consumer_counts.copy()
        for layer in self.layers:
            inputs = [live[tensor.name] for tensor in layer.inputs]
            unread.subtract(tensor.name for tensor in layer.inputs)
            live = {name: values for name, values in live.items() if unread[name]}
            live[layer.output_name] = run_layer(layer, frame.bank, *inputs)
            yield layer, inputs[0], live[layer.output_name]

    def __call__(
        self, frame: Frame, run_layer: LayerFunction = Layer.__call__
    ) -> tuple[np.ndarray, ...]:
        """Return the golden model's result for each output."""
        traced = ((layer.output, result) for layer, _, result in self.trace(frame, run_layer))
        results = {tensor: result for tensor, result in traced if tensor in self.outputs}
        return tuple(results[tensor] for tensor in self.outputs)
