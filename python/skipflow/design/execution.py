"""The state of one frame while a design processes it."""

import pickle
from collections.abc import Sequence
from typing import IO

import numpy as np

from skipflow.hardware.network import Frame, Network
from skipflow.ir.graph import Graph, evaluate_nodes


class ExecutionContext:
    """Holds a frame's live tensors. Nodes that no accelerator has run use the golden model.

    Args:
        graph: The graph of the frame's weight bank.
        inputs: The frame's input tensors, by name.
        bank: The index of the weight bank.
    """

    def __init__(self, graph: Graph, inputs: dict[str, np.ndarray], bank: int) -> None:
        self._graph, self._tensors, self._bank, self._next_index = graph, inputs, bank, 0

    def compute_accelerator_input(self, network: Network, start: int) -> Frame:
        """Run the nodes before index `start`, and return the input of `network`."""
        self._run_until(start)
        return Frame(tuple(self._tensors[tensor.name] for tensor in network.inputs), self._bank)

    def store_accelerator_outputs(
        self, network: Network, results: Sequence[np.ndarray], stop: int
    ) -> None:
        """Store `results` as the outputs of `network`, and resume at node index `stop`."""
        self._tensors |= zip((tensor.name for tensor in network.outputs), results, strict=True)
        self._drop_dead_tensors(stop)
        self._next_index = stop

    def swap_out(self, file: IO[bytes], stop: int) -> None:
        """Append the tensors that are needed from node index `stop` to `file`, and free all."""
        self._drop_dead_tensors(stop)
        pickle.dump(self._tensors, file, pickle.HIGHEST_PROTOCOL)
        self._tensors = {}

    def swap_in(self, file: IO[bytes]) -> None:
        """Read back the tensors that `swap_out` wrote at the current position of `file`."""
        self._tensors = pickle.load(file)

    def _drop_dead_tensors(self, stop: int) -> None:
        live_names = self._graph.get_live_tensors(stop)
        self._tensors = {name: item for name, item in self._tensors.items() if name in live_names}

    def compute_outputs(self) -> list[np.ndarray]:
        """Run the remaining nodes, and return the graph's outputs."""
        self._run_until(len(self._graph.nodes))
        return [self._tensors[name] for name in self._graph.outputs]

    def _run_until(self, stop: int) -> None:
        nodes = self._graph.nodes[self._next_index : stop]
        self._tensors = evaluate_nodes(nodes, self._tensors, self._graph.get_live_tensors(stop))
        self._next_index = stop
