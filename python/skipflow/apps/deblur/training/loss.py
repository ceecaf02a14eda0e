"""The deblurrer's loss: the error between a restoration and the sharp crops, in dB."""

import torch

from skipflow.apps.deblur.training.data import Batch
from skipflow.apps.deblur.training.network import Restoration
from skipflow.apps.deblur.training.recipe import Recipe

_EARLY_STAGE_WEIGHT = 0.05
# Deconvolution ignores the mean of its prior, so without this term a correction's mean would drift
# out of the quantizer's range.
_CORRECTION_WEIGHT = 20.0
_SOBEL = torch.tensor([[-1.0, 0, 1], [-2, 0, 2], [-1, 0, 1]]) / 4


def compute_restoration_loss(
    restoration: Restoration, batch: Batch, recipe: Recipe
) -> tuple[torch.Tensor, float]:
    """Compute the loss from the outputs of all stages.

    Args:
        restoration: The network's outputs.
        batch: The ground truth.
        recipe: The options of the loss. The edge loss is the squared error of the Sobel gradient,
            which Canny uses, near the sharp crop's edges. The error floor keeps flat crops from
            dominating the gradient. The margin excludes the false edges where a crop wraps around.

    Returns:
        The loss, and the PSNR of the last stage.
    """
    interior = slice(recipe.loss_margin, -recipe.loss_margin or None)

    def compute_error(difference: torch.Tensor) -> torch.Tensor:
        return difference[..., interior, interior].square().mean(dim=(1, 2, 3))

    def to_decibels(errors: torch.Tensor) -> torch.Tensor:
        return 10 * (errors + recipe.error_floor).log10().mean()

    sobel, losses = torch.stack([_SOBEL, _SOBEL.T])[:, None].to(batch.sharp.device), []
    for estimate in restoration.estimates:
        difference = estimate - batch.sharp
        pixel_error = total_error = compute_error(difference)
        if recipe.edge_loss:
            edge_difference = torch.conv2d(difference, sobel, padding=1) * batch.edges
            total_error = pixel_error + recipe.edge_loss * compute_error(edge_difference)
        losses.append(to_decibels(total_error))
    drift = torch.stack(restoration.corrections).square().mean()
    loss = losses[-1] + _EARLY_STAGE_WEIGHT * sum(losses[:-1]) + _CORRECTION_WEIGHT * drift
    return loss, -to_decibels(pixel_error).item()
