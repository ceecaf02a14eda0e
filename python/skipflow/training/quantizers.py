"""Brevitas layers with either power-of-two scales or free (floating-point) scales.

With power-of-two scales and integer biases, float32 evaluates the quantized network exactly and
the requantizers need no fraction bits. The paper uses free scales, which are more accurate at low
bit widths.
"""

from collections.abc import Sequence
from typing import Any

import torch
from brevitas import nn as qnn
from brevitas import quant
from brevitas.core.function_wrapper import RoundSte
from brevitas.core.quant import IntQuant
from brevitas.inject.enum import RestrictValueType, ScalingImplType
from brevitas.quant.fixed_point import Int8WeightPerChannelFixedPoint
from torch import nn

_LEARNED_SCALE = {"scaling_impl_type": ScalingImplType.PARAMETER, "scaling_init": 1.0}
_FREE_SCALE = _LEARNED_SCALE | {"restrict_scaling_type": RestrictValueType.LOG_FP}
_ROUNDED_SCALE = _LEARNED_SCALE | {"restrict_value_float_to_int_impl": RoundSte}
# Brevitas measures a power-of-two activation range over this many batches, and then learns it.
_POWER_OF_TWO_RELU = {"act_quant": quant.Uint8ActPerTensorFixedPoint, "collect_stats_steps": 20}
_MAX_SAMPLE_COUNT = 50_000  # activation values used to fit one range


def create_weight_quantizer(bits: int) -> dict[str, Any]:
    """Configure weight quantization with a learned free scale per output channel.

    Args:
        bits: The bit width. The range is symmetric only at 8 bits: [-127, 127], but [-8, 7] at 4.

    Returns:
        Keyword arguments for `QuantConv2d`, without the bit width.
    """
    options = {"quant": quant.Int8WeightPerChannelFloat, "narrow_range": bits == 8} | _FREE_SCALE
    return {f"weight_{name}": value for name, value in options.items()}


def create_conv(channels: tuple[int, int], bits: int, free_scales: bool, clip: bool) -> nn.Module:
    """Create a quantized 3x3 convolution that preserves the frame size.

    Args:
        channels: The numbers of input and output channels.
        bits: The bit width of the weights.
        free_scales: Whether scales are free, instead of powers of two.
        clip: Whether a power-of-two scale is learned, and so may clip the largest weights.

    Returns:
        A `QuantConv2d`.
    """
    if free_scales:
        options = create_weight_quantizer(bits)
    else:
        options = {"weight_quant": Int8WeightPerChannelFixedPoint, "bias_quant": quant.Int32Bias}
        options |= {f"weight_{name}": value for name, value in _ROUNDED_SCALE.items() if clip}
    return qnn.QuantConv2d(*channels, 3, padding=1, weight_bit_width=bits, **options)


def create_relu(bits: int, free_scales: bool) -> nn.Module:
    """Return a `QuantReLU` with `bits` bits, and a free or power-of-two scale."""
    options = _FREE_SCALE if free_scales else _POWER_OF_TWO_RELU
    return qnn.QuantReLU(bit_width=bits, return_quant_tensor=not free_scales, **options)


def create_fixed_quantizer(limit: float, return_quant_tensor: bool) -> nn.Module:
    """Return a signed 8-bit `QuantIdentity` with the constant range -`limit` to `limit`."""
    options = {"scaling_impl_type": ScalingImplType.CONST, "scaling_init": limit}
    return qnn.QuantIdentity(quant.Int8ActPerTensorFloat, return_quant_tensor, **options)


def fit_weight_ranges(layer: qnn.QuantConv2d, powers_of_two: bool = False) -> None:
    """Initialize a convolution's learned weight scales to minimize the squared error.

    Args:
        layer: The convolution, which is changed in place.
        powers_of_two: Whether its scales are restricted to powers of two.
    """
    _fit_ranges(layer.weight_quant.tensor_quant, layer.weight.flatten(1), powers_of_two)


def fit_activation_range(layer: qnn.QuantReLU, values: torch.Tensor) -> None:
    """Initialize the free scale of `layer` to minimize the squared error on `values`."""
    sample = values.flatten()[:: 1 + values.numel() // _MAX_SAMPLE_COUNT | 1]  # an odd stride
    _fit_ranges(layer.act_quant.fused_activation_quant_proxy.tensor_quant, sample[None])


@torch.no_grad()
def _fit_ranges(quantizer: Any, rows: torch.Tensor, powers_of_two: bool = False) -> None:
    """Set one range per row in a Brevitas layer's `tensor_quant`."""
    bits = quantizer.msb_clamp_bit_width_impl()
    low, high = quantizer.int_quant.min_int(bits), quantizer.int_quant.max_int(bits)
    limits = _find_ranges(rows, (low, high), quantizer.int_scaling_impl(bits), powers_of_two)
    quantizer.scaling_impl.value.copy_(limits.log2().view_as(quantizer.scaling_impl.value))


def _find_ranges(
    rows: torch.Tensor, bounds: tuple[Any, Any], level_count: Any, powers_of_two: bool = False
) -> torch.Tensor:
    """Return one range per row, by a grid search over fractions of the row's largest magnitude.

    The scale is the range divided by `level_count`, and the integers lie within `bounds`.
    """
    fractions = torch.logspace(-1.3, 0.1, 36, device=rows.device)[:, None, None]
    candidates = fractions * rows.abs().amax(dim=1, keepdim=True).clamp(min=1e-4)
    if powers_of_two:
        candidates = (2 * candidates).log2().round().exp2()
    errors = [
        ((rows / scales).round().clamp(*bounds) * scales - rows).square().sum(-1, keepdim=True)
        for scales in candidates / level_count
    ]
    return candidates.gather(0, torch.stack(errors).argmin(0, keepdim=True))


class Quantizer(nn.Module):
    """A Brevitas quantizer with learned free scales. It is the identity until `fit` is called.

    Args:
        shape: The shape of the scales, which broadcasts against the input.

    Attributes:
        bits: The bit width, or 0 for the identity.
        is_signed: Whether the integers are signed. A signed range is symmetric.
    """

    def __init__(self, shape: Sequence[int] = ()) -> None:
        super().__init__()
        self.log_scale = nn.Parameter(torch.zeros(shape))
        self.set_extra_state((0, False))

    def get_extra_state(self) -> tuple[int, bool]:
        return self.bits, self.is_signed

    def set_extra_state(self, state: tuple[int, bool]) -> None:
        self.bits, self.is_signed = state
        self._quantizer = IntQuant(
            self.is_signed, self.is_signed, nn.Identity(), RoundSte(), _Clamp()
        )

    @torch.no_grad()
    def fit(self, rows: torch.Tensor, bits: int, may_clip: bool = True) -> None:
        """Enable the quantizer, with one scale for each row of sample values.

        Args:
            rows: The values, as [scale, value].
            bits: The bit width.
            may_clip: Whether the scales minimize the squared error, instead of covering all values.
        """
        self.set_extra_state((bits, bool((rows < 0).any())))
        high = 2 ** (bits - self.is_signed) - 1
        unit = rows.abs().max().item() or 1.0  # makes the search independent of the magnitude
        limits = _find_ranges(rows / unit, (-high, high), high) if may_clip else torch.ones(1)
        self.log_scale.copy_((limits * unit / high).log().reshape(self.log_scale.shape))

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        if not self.bits:
            return values
        zero_point, bits = values.new_zeros(()), torch.tensor(float(self.bits))
        return self._quantizer(self.log_scale.exp(), zero_point, bits, values)


class _Clamp(nn.Module):
    """Replaces Brevitas' default clamp, whose two `torch.where` calls are slow on a CPU."""

    def forward(self, values: torch.Tensor, min_val: torch.Tensor, max_val: torch.Tensor) -> Any:
        return values.clamp(min_val.item(), max_val.item())
