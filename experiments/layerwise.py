"""Functions that both methods of layer-wise 4/8-bit assignment use.

All stages run on one accelerator, so a layer has the same bit width in every stage.
"""

from dataclasses import replace

import numpy as np
import torch

from skipflow.apps.deblur.training.conversion import add_branch
from skipflow.apps.deblur.training.data import Batch, sample_batch
from skipflow.apps.deblur.training.loss import compute_restoration_loss
from skipflow.apps.deblur.training.network import DeblurNetwork, restore_network

_CROP_COUNT = 16
_BUDGET_FRACTION = 0.5  # of the 8-bit network's bit operations; the 4-bit network has 0.25


def sample_calibration_batch(network: DeblurNetwork, images: list[np.ndarray]) -> Batch:
    """Return a fixed batch, from a seed that no training run can have."""
    return sample_batch(images, network.recipe, _CROP_COUNT, np.random.default_rng(2**32))


def compute_loss(network: DeblurNetwork, batch: Batch) -> torch.Tensor:
    """Return the training loss, without the sparsity penalty."""
    restoration = network(batch.blurred, batch.blur)
    return compute_restoration_loss(restoration, batch, network.recipe)[0]


def quantize_network(network: DeblurNetwork, bits: int, batch: Batch) -> DeblurNetwork:
    """Return a copy of the float `network` that is quantized to `bits`, without training."""
    recipe = replace(network.recipe, weight_bits=bits, activation_bits=bits)
    state = {"widths": network.widths, "branches": 0, "network": network.state_dict()}
    return add_branch(restore_network(recipe, state), batch).eval()


def compute_upgrade_costs(network: DeblurNetwork) -> tuple[np.ndarray, float]:
    """Return the bit operations that each layer adds at 8 bits over 4, and their total budget."""
    layers = network.denoisers[0].layers
    macs = np.array([spec.input_channels * spec.output_channels / 4**spec.level for spec in layers])
    return (64 - 16) * macs, (64 * _BUDGET_FRACTION - 16) * macs.sum()


def format_layer_bits(is_8_bit: np.ndarray) -> str:
    """Convert a mask of the 8-bit layers to a `Recipe.layer_bits` value."""
    return "".join(np.where(is_8_bit, "8", "4"))
