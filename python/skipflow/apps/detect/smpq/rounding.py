"""Rounds weights so that their errors cancel in each layer's output, without any training.

The method is GPTQ (Frantar et al., ICLR 2023). The weights of a filter are rounded one at a time,
and those that remain are corrected for each error, by least squares on the layer's inputs. The
mean of the remaining error is subtracted from the bias.
"""

from collections.abc import Iterable
from functools import partial

import torch
from torch import Tensor, fx, nn

from skipflow.apps.detect.smpq.layers import MAX_INT_BITS, QuantizableLayer, get_layers

_WINDOWS_PER_IMAGE = 96  # sampled from each layer's input
_DAMPING = 0.02  # of the mean variance; it is added to the diagonal of the covariance
_BLOCK_SIZE = 64  # weights of a filter whose corrections are applied to the others at once


class _InputMoments:
    """The sums over sampled windows of a layer's input, for each convolution group."""

    def __init__(self) -> None:
        self.count, self.sums, self.products = 0, torch.zeros(()), torch.zeros(())

    def add_windows(self, windows: Tensor) -> None:
        """Add `windows`, which is [group, window, element]."""
        self.count += windows.shape[1]
        self.sums = self.sums + windows.sum(dim=1)
        self.products = (windows.mT @ windows).add_(self.products)

    def compute_statistics(self) -> tuple[Tensor, Tensor]:
        """Return the mean and the covariance, in float64 on the CPU."""
        mean, square = (item.cpu().double() / self.count for item in (self.sums, self.products))
        return mean, square - mean[:, :, None] * mean[:, None]


@torch.no_grad()
def round_weights(network: fx.GraphModule, batches: Iterable[Tensor]) -> None:
    """Move the weights of each layer of up to 8 bits onto its quantizer's levels, in place.

    Args:
        network: The result of `quantize_network`.
        batches: Representative inputs. One pass over them serves all layers.
    """
    layers = [layer for layer in get_layers(network).values() if layer.bits <= MAX_INT_BITS]
    moments, generator = [_InputMoments() for _ in layers], torch.Generator().manual_seed(0)

    def record_input(totals: _InputMoments, layer: QuantizableLayer, inputs: tuple) -> None:
        totals.add_windows(_sample_windows(layer.conv, inputs[0], generator))

    pairs = list(zip(layers, moments, strict=True))
    hooks = [layer.register_forward_pre_hook(partial(record_input, item)) for layer, item in pairs]
    for batch in batches:
        network(batch)
    for hook in hooks:
        hook.remove()
    for layer, totals in pairs:
        _round_layer(layer, *totals.compute_statistics())


def _sample_windows(conv: nn.Conv2d, images: Tensor, generator: torch.Generator) -> Tensor:
    """Return random windows of `images` as [group, window, element], in the order of a filter."""
    windows = nn.functional.pad(images, conv._reversed_padding_repeated_twice)
    for axis, (size, stride, dilation) in enumerate(
        zip(conv.kernel_size, conv.stride, conv.dilation, strict=True), 2
    ):
        windows = windows.unfold(axis, (size - 1) * dilation + 1, stride)[..., ::dilation]
    image_count, _, height, width = windows.shape[:4]
    indices = torch.randperm(image_count * height * width, generator=generator)
    indices = indices[: _WINDOWS_PER_IMAGE * image_count].to(images.device)
    image_indices, rows, columns = torch.unravel_index(indices, (image_count, height, width))
    return (
        windows[image_indices, :, rows, columns].reshape(len(rows), conv.groups, -1).movedim(1, 0)
    )


def _round_layer(layer: QuantizableLayer, mean: Tensor, covariance: Tensor) -> None:
    conv, limit = layer.conv, 2 ** (layer.bits - 1) - 1
    weights = conv.weight.cpu().double().reshape(conv.groups, conv.out_channels // conv.groups, -1)
    scales = conv.quant_weight().scale.cpu().double().reshape(conv.groups, -1)  # type: ignore[operator]
    rounded = _round_filters(weights, scales, limit, covariance)
    conv.weight.copy_(rounded.reshape(conv.weight.shape))
    mean_errors = ((rounded - weights) @ mean[..., None]).flatten().to(conv.weight)
    if layer.norm is not None and layer.norm.running_mean is not None:
        layer.norm.running_mean += mean_errors
    elif conv.bias is not None:
        conv.bias -= mean_errors


def _round_filters(weights: Tensor, scales: Tensor, limit: int, covariance: Tensor) -> Tensor:
    """Return `weights`, [group, filter, element], as multiples of `scales` up to ±`limit`."""
    order = covariance.diagonal(dim1=1, dim2=2).sum(dim=0).argsort(descending=True)
    weights, covariance = weights[..., order], covariance[:, order][:, :, order]
    variances = covariance.diagonal(dim1=1, dim2=2)
    variances += _DAMPING * variances.mean(dim=1, keepdim=True).abs() + 1e-6
    # Row i of the Cholesky factor of the inverse gives the correction for an error in weight i.
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(covariance))
    factor = torch.linalg.cholesky(inverse, upper=True)
    rounded, errors = torch.empty_like(weights), torch.empty_like(weights)
    for start in range(0, len(order), _BLOCK_SIZE):
        stop = min(start + _BLOCK_SIZE, len(order))
        for index in range(start, stop):
            rounded[..., index] = (weights[..., index] / scales).round().clamp(
                -limit, limit
            ) * scales
            errors[..., index] = (weights[..., index] - rounded[..., index]) / factor[
                :, index, index, None
            ]
            weights[..., index:stop] -= (
                errors[..., index, None] * factor[:, None, index, index:stop]
            )
        weights[..., stop:] -= errors[..., start:stop] @ factor[:, start:stop, stop:]
    return rounded[..., order.argsort()]
