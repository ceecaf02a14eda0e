"""Replaces SiLU, whose output is rarely zero, with a sparse ReLU, and fine-tunes the network."""

from collections.abc import Collection
from copy import deepcopy
from typing import Any

import torch
from torch import fx, nn

from skipflow.apps.detect.smpq.layers import get_layers, get_module
from skipflow.apps.detect.smpq.tuning import FineTuningConfig, fine_tune
from skipflow.training.sparsity import INITIAL_DENSITY, compute_sparsity_penalty

_BLEND_FRACTION = 0.2  # the fraction of the run over which SiLU is blended into ReLU
_IMAGES_PER_STEP, _LEARNING_RATE, _CONTROLLER_SPEED = 16, 7e-4, 10
# While a batch norm updates its statistics, only its offset can change a channel's density.
_OFFSET_LEARNING_RATE = 3e-3
# The penalty's weight grows up to a limit that suits a loss in dB. Unscaled, a layer that cannot
# reach its target density would outweigh the detection loss and destroy the accuracy.
_PENALTY_SCALE = 0.1


class SparseReLU(nn.ReLU):
    """A ReLU with a sparsity penalty. It starts as a SiLU, so that the network adapts gradually."""

    def __init__(self, channel_count: int, target_density: float) -> None:
        super().__init__()
        self.target_density, self.progress = target_density, 0.0
        self.penalty: torch.Tensor | float = 0.0  # of the latest forward pass
        self.log_weight = nn.Buffer(torch.zeros(()))
        self.densities = nn.Buffer(torch.full((channel_count,), INITIAL_DENSITY))

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        output, self.penalty = input.relu(), 0.0
        if self.progress < _BLEND_FRACTION:
            return nn.functional.silu(input).lerp(output, self.progress / _BLEND_FRACTION)
        if self.progress < 1:
            self.penalty = compute_sparsity_penalty(
                output, self.target_density, self.log_weight, self.densities, _CONTROLLER_SPEED
            )
        return output


def convert_to_relu(
    network: fx.GraphModule, layer_names: Collection[str], density: float, config: FineTuningConfig
) -> fx.GraphModule:
    """Return a fine-tuned float copy of `network`, with new batch norm statistics.

    Args:
        network: The result of `trace_network`.
        layer_names: The layers whose SiLU is replaced.
        density: The target fraction of non-zero activations.
        config: The data, the loss and the checkpoint path.
    """
    network, relus = deepcopy(network), list[SparseReLU]()
    layers = get_layers(network)
    for node in network.graph.nodes:
        if isinstance(get_module(network, node), nn.SiLU) and node.args[0].target in layer_names:
            conv = layers[node.args[0].target].conv
            relus.append(SparseReLU(conv.out_channels, density).to(conv.weight.device))
            node.target = f"rectifier{len(relus)}"
            network.add_submodule(node.target, relus[-1])
    network.recompile()

    def set_progress(progress: float) -> None:
        for relu in relus:
            relu.progress, relu.penalty = progress, 0.0
        for layer in layers.values():
            layer.updates_statistics = progress < 1

    def compute_loss(outputs: Any, targets: Any) -> torch.Tensor:
        penalty = sum(relu.penalty / len(relus) for relu in relus)
        return config.compute_loss(outputs, targets) + len(outputs[0]) * _PENALTY_SCALE * penalty

    offsets = dict.fromkeys(layer.norm.bias for layer in layers.values() if layer.norm)
    others = [parameter for parameter in network.parameters() if parameter not in offsets]
    groups = [{"params": others}, {"params": [*offsets], "lr": _OFFSET_LEARNING_RATE}]
    optimizer = torch.optim.Adam(groups, _LEARNING_RATE)  # type: ignore[arg-type]
    sparse_config = config._replace(compute_loss=compute_loss, images_per_step=_IMAGES_PER_STEP)
    fine_tune(network, sparse_config, "conversion to ReLU", optimizer, set_progress)
    set_progress(1)
    return network
