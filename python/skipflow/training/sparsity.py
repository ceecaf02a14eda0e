"""A penalty that drives each activation to a target density (fraction of non-zero values)."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

INITIAL_LOG_WEIGHT, INITIAL_DENSITY = -4.0, 0.5
_INTEGRAL_GAIN = 0.01  # change of a log weight per step, when the density is twice the target
_PROPORTIONAL_GAIN = 20.0
_LOG_WEIGHT_RANGE = (-7.0, 3.0)
# Below this fraction of the target, a channel's penalty fades out, because a dead ReLU stays dead.
_FADE_FRACTION = 0.25


def update_penalty_weight(
    log_weight: Tensor, ratio: Tensor | float, speedup: float = 1, is_damped: bool = True
) -> Tensor:
    """Advance the controller that sets a penalty's weight by one step.

    The integral term raises the weight while `ratio` is above 1, and lowers it otherwise. On its
    own it overshoots, because it is still large when the density reaches the target. The
    proportional term prevents that: it divides the weight by 7 at a `ratio` of 0.9.

    Args:
        log_weight: The integral term, as a logarithm. It is updated in place.
        ratio: The density divided by its target. To back off, pass a value below 1.
        speedup: A factor on the integral term's rate.
        is_damped: Whether to apply the proportional term.

    Returns:
        The weight for this step.
    """
    error = (torch.as_tensor(ratio, device=log_weight.device) - 1).clamp(max=1)
    log_weight.add_(speedup * _INTEGRAL_GAIN * error).clamp_(*_LOG_WEIGHT_RANGE)
    return (log_weight + is_damped * _PROPORTIONAL_GAIN * error.clamp(max=0)).exp()


def compute_soft_density(output: Tensor) -> tuple[Tensor, Tensor]:
    """Measure a layer's fraction of non-zero values.

    The soft density is the mean of a / (a + knee) over the activations a. The knee is a fifth of
    the mean non-zero activation, so scaling the layer does not lower it. (An RMS would reward a
    few very large values, which waste the quantizer's range.)

    Args:
        output: The layer's non-negative output, with channels on axis 1.

    Returns:
        The soft density, which is differentiable, and the exact density.
    """
    values = _flatten_pixels(output)
    density = values.detach().sign().mean()
    return _SoftDensity.apply(values, density, values.new_ones(1)), density


def compute_sparsity_penalty(
    output: Tensor,
    target: float,
    log_weight: Tensor,
    densities: Tensor,
    speedup: float = 1,
    *,
    is_damped: bool = True,
    max_ratio: float = math.inf,
) -> Tensor:
    """Compute the penalty of a layer that has its own target, and update its controller.

    Args:
        output: The layer's non-negative output, with channels on axis 1.
        target: The target density. At 1 or more, the penalty is zero.
        log_weight: The state of `update_penalty_weight`.
        densities: Each channel's moving average of density. It is updated in place.
        speedup: A factor on the rate of both updates.
        is_damped: See `update_penalty_weight`.
        max_ratio: A limit on the controller's ratio. Pass a value below 1 to back off.

    Returns:
        The weighted soft density (see `compute_soft_density`), to add to a loss in dB.
    """
    values = _flatten_pixels(output)
    batch_densities = values.detach().sign().mean(dim=0)
    averages = densities[: len(batch_densities)].lerp_(batch_densities, min(1, 0.02 * speedup))
    if target >= 1:
        return log_weight.new_zeros(())
    ratio = (batch_densities.mean() / target).clamp(max=max_ratio)
    weight = update_penalty_weight(log_weight, ratio, speedup, is_damped)
    channel_gains = (averages / (_FADE_FRACTION * target)).clamp(max=1)
    return weight * _SoftDensity.apply(values, batch_densities.mean(), channel_gains)


def _flatten_pixels(output: Tensor) -> Tensor:
    return output.movedim(1, -1).flatten(0, -2)  # not a copy if `output` is channels-last


def interpolate_target(target: float, progress: float) -> float:
    """Return a density that falls from `INITIAL_DENSITY` at `progress` 0 to `target` at 1."""
    return target + max(0, INITIAL_DENSITY - target) * max(0, 1 - progress)


class SparsityPenalty(nn.Module):
    """The sum of several layers' penalties. Call it with their targets after each forward pass.

    Args:
        activations: The modules whose outputs are recorded, through forward hooks.
        channels: The largest channel count of those outputs.

    Attributes:
        log_weights: The logarithm of each penalty weight, as [layer].
        densities: The moving averages of density, as [layer, channel].
    """

    def __init__(self, activations: Sequence[nn.Module], channels: int) -> None:
        super().__init__()
        self.log_weights = nn.Buffer(torch.full((len(activations),), INITIAL_LOG_WEIGHT))
        self.densities = nn.Buffer(torch.full((len(activations), channels), INITIAL_DENSITY))
        self._outputs: dict[int, Tensor] = {}
        for index, activation in enumerate(activations):
            activation.register_forward_hook(partial(self._record_output, index))

    def _record_output(self, index: int, _module: object, _inputs: object, output: Tensor) -> None:
        self._outputs[index] = getattr(output, "value", output)  # it may be a Brevitas QuantTensor

    def forward(self, targets: Sequence[float]) -> Tensor:
        outputs = [self._outputs.pop(index) for index in range(len(targets))]
        layers = zip(outputs, targets, self.log_weights, self.densities, strict=True)
        # Training from scratch on a slow ramp does not overshoot.
        terms = [compute_sparsity_penalty(*layer, is_damped=False) for layer in layers]
        return torch.stack(terms).sum()


class _SoftDensity(torch.autograd.Function):
    """The soft density of [pixel, channel] values, with each channel's gradient scaled by its gain.

    The gradient is written by hand, because autograd's would take longer than the convolutions.
    """

    @staticmethod
    def forward(ctx: Any, values: Tensor, density: Tensor, channel_gains: Tensor) -> Tensor:
        flat = values.flatten()
        total = flat.sum() + 1e-6
        knee = total / (5 * density * len(flat) + 1)
        slope = (flat + knee).reciprocal_()
        soft_density = slope.dot(flat) / len(flat)
        slope.square_()
        # The derivative through the knee cancels the component that only rescales the layer.
        slope.sub_(slope.dot(flat) / total)
        ctx.save_for_backward(slope.view_as(values), channel_gains * knee / len(flat))
        return soft_density

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        slope, factors = ctx.saved_tensors
        return slope * (factors * gradients[0]), None, None
