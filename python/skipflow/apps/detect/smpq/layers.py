"""Traces a network into a graph in which each convolution and its batch norm form one layer."""

from copy import deepcopy

import torch
from brevitas.nn import QuantConv2d
from torch import fx, nn

from skipflow.training import quantizers

FLOAT_BITS = 32  # the width of a layer that is not quantized
MAX_INT_BITS = 8  # on a CPU, a layer with wider weights has floating-point activations


class QuantizableLayer(nn.Module):
    """A convolution and its optional batch norm.

    Attributes:
        bits: The weight width.
        updates_statistics: Whether training updates the batch norm's running statistics.
    """

    def __init__(self, conv: nn.Conv2d, norm: nn.BatchNorm2d | None) -> None:
        super().__init__()
        self.conv, self.norm, self.bits, self.updates_statistics = conv, norm, FLOAT_BITS, False
        names = ["in_channels", "out_channels", "groups", "kernel_size", "stride", "dilation"]
        self._geometry = {name: getattr(conv, name) for name in (*names, "padding", "padding_mode")}

    def quantize(self, bits: int, for_fpga: bool = False) -> None:
        """Quantize the weights in place.

        From 8 bits up, the layer has one scale, max|w| / (2^(bits - 1) - 1). Below 8 bits, each
        output channel has its own. With `for_fpga` it also has at 8 bits, and the most negative
        integer is unused, because a DSP's packed weights would need an extra bit to store it.
        """
        if bits == FLOAT_BITS:
            return
        options = quantizers.create_weight_quantizer(bits) if bits < 8 else {}
        if for_fpga and bits <= MAX_INT_BITS:
            options = quantizers.create_weight_quantizer(bits) | {"weight_narrow_range": True}
        conv = QuantConv2d(**self._geometry, bias=False, weight_bit_width=bits, **options)
        conv.weight, conv.bias = self.conv.weight, self.conv.bias
        self.conv, self.bits = conv.to(conv.weight.device), bits
        if options:
            quantizers.fit_weight_ranges(conv)

    def get_gain_and_offset(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the per-channel affine transform that the bias and the batch norm apply."""
        ones = self.conv.weight.new_ones(self.conv.out_channels)
        bias = 0 * ones if self.conv.bias is None else self.conv.bias
        if self.norm is None:
            return ones, bias
        assert self.norm.running_var is not None
        gain = self.norm.weight * torch.rsqrt(self.norm.running_var + self.norm.eps)
        return gain, (bias - self.norm.running_mean) * gain + self.norm.bias  # type: ignore[operator]

    def fold_batch_norm(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Return weights and a bias that include the norm, which saves a pass over the output."""
        weight = self.conv.weight if self.bits == FLOAT_BITS else self.conv.quant_weight().value  # type: ignore[operator]
        gain, offset = self.get_gain_and_offset()
        return weight * gain[:, None, None, None], offset

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if self.updates_statistics and self.training and self.norm:
            return self.norm(self.conv(x))
        return self.conv._conv_forward(x, *self.fold_batch_norm())

    @torch.no_grad()
    def to_conv(self) -> nn.Conv2d:
        """Return a plain convolution that computes the same function, for inference."""
        conv = nn.Conv2d(**self._geometry, device="meta")
        conv.weight, conv.bias = map(nn.Parameter, self.fold_batch_norm())
        return conv.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def trace_network(model: nn.Module) -> fx.GraphModule:
    """Return a copy of `model` in which a `QuantizableLayer` replaces each convolution."""
    network = fx.symbolic_trace(deepcopy(model).eval())
    for node in list(network.graph.nodes):
        # Stage 2 and the observers reuse intermediate tensors, so no op may overwrite its input.
        if getattr(module := get_module(network, node), "inplace", False):
            module.inplace = False  # type: ignore[union-attr]
        if isinstance(module, nn.Conv2d):
            consumer, *other_consumers = node.users
            norm = get_module(network, consumer)
            if other_consumers or not (isinstance(norm, nn.BatchNorm2d) and norm.affine):
                norm = None
            else:
                consumer.replace_all_uses_with(node)
                network.graph.erase_node(consumer)
            network.set_submodule(node.target, QuantizableLayer(module, norm))
    network.delete_all_unused_submodules()
    network.recompile()
    return network.requires_grad_().eval()


def get_module(network: fx.GraphModule, node: fx.Node) -> nn.Module | None:
    """Return the module that `node` calls, or None if it is another kind of node."""
    return network.get_submodule(str(node.target)) if node.op == "call_module" else None


def get_layers(network: nn.Module) -> dict[str, QuantizableLayer]:
    """Return each layer, by the name of its convolution in the original model."""
    modules = network.named_modules()
    return {name: module for name, module in modules if isinstance(module, QuantizableLayer)}


def freeze_for_inference(network: fx.GraphModule) -> fx.GraphModule:
    """Return a copy of `network` in which a plain convolution replaces each layer."""
    frozen = deepcopy(network).eval()
    for name, layer in get_layers(frozen).items():
        frozen.set_submodule(name, layer.to_conv())
    return frozen
