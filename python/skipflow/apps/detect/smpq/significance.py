"""Stage 2: a layer's significance is the loss increase when only its weights are quantized."""

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import fx

from skipflow.apps.detect.smpq.layers import freeze_for_inference, get_layers
from skipflow.training.distributed import use_full_precision

#: A network's input, and the targets that its loss function needs.
Batch = tuple[torch.Tensor, Any]
#: Computes a loss from a network's output and a batch's targets.
Loss = Callable[[Any, Any], torch.Tensor]


@torch.no_grad()
@use_full_precision()
def measure_loss_increases(
    network: fx.GraphModule, names: list[str], batches: Iterable[Batch], loss: Loss, bits: int = 8
) -> np.ndarray:
    """Quantize one layer at a time, and run only the nodes downstream of it.

    Args:
        network: The result of `trace_network`.
        names: The layers to measure.
        batches: The images to measure on.
        loss: Returns one loss per image of a batch.
        bits: The width to which the weights are quantized.

    Returns:
        The increase in the loss, as [image, layer].
    """
    probes = {name: deepcopy(get_layers(network)[name]) for name in names}
    for layer in probes.values():
        layer.quantize(bits)
    quantized_convs = {name: layer.to_conv() for name, layer in probes.items()}
    network, rows = freeze_for_inference(network), []
    nodes = {node.target: node for node in network.graph.nodes if node.op == "call_module"}
    affected = {name: _find_downstream_nodes(nodes[name]) for name in names}
    for inputs, targets in batches:
        baseline = fx.Interpreter(network, garbage_collect_values=False)
        baseline_losses, increases = loss(baseline.run(inputs), targets), []
        for name, conv in quantized_convs.items():
            reused = {node: baseline.env[node] for node in baseline.env.keys() - affected[name]}
            reused[nodes[name]] = conv(reused[nodes[name].all_input_nodes[0]])
            outputs = fx.Interpreter(network).run(inputs, initial_env=reused)
            increases.append(loss(outputs, targets) - baseline_losses)
        rows.append(torch.stack(increases, dim=1).cpu().numpy())
    return np.concatenate(rows)


def compute_significance(names: Sequence[str], increases: np.ndarray) -> dict[str, float]:
    """Return each layer's mean over the [image, layer] `increases`, clamped to at least zero."""
    return dict(zip(names, increases.mean(axis=0, dtype=float).clip(min=0).tolist(), strict=True))


def compute_sensitivity(names: Sequence[str], increases: np.ndarray) -> dict[str, float]:
    """Return each layer's mean square of the [image, layer] `increases`.

    Changes of opposite sign cancel in `compute_significance`, so a third of YOLO's layers score
    zero there. Their squares estimate the curvature of the loss, which also ranks those layers.
    """
    return dict(zip(names, np.square(increases, dtype=float).mean(axis=0).tolist(), strict=True))


def _find_downstream_nodes(start: fx.Node) -> set[fx.Node]:
    reached = {start}
    for node in start.graph.nodes:
        if reached.intersection(node.all_input_nodes):
            reached.add(node)
    return reached
