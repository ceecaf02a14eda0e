"""Exports a fine-tuned network as QONNX, with each batch norm folded into the scales and bias."""

import io
from copy import deepcopy
from typing import Any

import onnx
import torch
from torch import Tensor, fx, nn

from skipflow.apps.detect.smpq.insert_quantizers import find_producers
from skipflow.apps.detect.smpq.layers import FLOAT_BITS, MAX_INT_BITS, QuantizableLayer, get_module
from skipflow.apps.detect.smpq.observers import ACTIVATION_BITS, ActivationQuantizer
from skipflow.apps.detect.smpq.onnx_cleanup import clean_onnx_model
from skipflow.ir.host import QONNX_DOMAIN
from skipflow.util.errors import suppress_warnings

_MAX_BIAS = 2.0**22  # in accumulator LSBs; float32 represents integers of this size exactly
_MAX_WIDE_BIAS = 2.0**30  # a 16-bit layer's bias stays float, but ONNX Runtime rounds it to int32
_OPSET = 20  # its ops have the same meaning in opset 21, which `convert_to_qdq` declares


class _QuantFunction(torch.autograd.Function):
    """Fake quantization that is exported as a QONNX `Quant` node. `zero` is the zero-point."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, scale: Tensor, zero: Tensor, bits: Any, signed: bool) -> Any:
        half_range = 2 ** (bits - 1)
        low = -half_range if signed else 0 * half_range
        return ((x / scale + zero).round().clamp(low, low + 2 * half_range - 1) - zero) * scale

    @staticmethod
    def symbolic(graph: Any, x: Any, scale: Any, zero: Any, bits: Any, signed: bool) -> Any:
        options = {"signed_i": int(signed), "narrow_i": 0, "rounding_mode_s": "ROUND"}
        return graph.op(f"{QONNX_DOMAIN}::Quant", x, scale, zero, bits, **options).setType(x.type())


class _FrozenQuantizer(nn.Module):
    def __init__(self, scale: Tensor, zero_point: Tensor, bits: int, signed: bool) -> None:
        super().__init__()
        self.scale, self.zero = nn.Buffer(scale), nn.Buffer(zero_point)
        self.bits, self.signed = nn.Buffer(torch.tensor(float(bits))), signed

    def forward(self, x: Tensor, _tensor_index: int = 0) -> Tensor:
        return _QuantFunction.apply(x, self.scale, self.zero, self.bits, self.signed)


@torch.no_grad()
def freeze_for_export(network: fx.GraphModule) -> fx.GraphModule:
    """Return a copy with constant quantizers, which computes what the exported files compute."""
    source, frozen = deepcopy(network).cpu().eval(), deepcopy(network).cpu().eval()
    for node in source.graph.nodes:
        if isinstance(module := get_module(source, node), ActivationQuantizer):
            quantizer = _FrozenQuantizer(*module.get_scale_and_zero_point(), ACTIVATION_BITS, False)
            frozen.set_submodule(node.target, quantizer)
        elif isinstance(module, QuantizableLayer):
            producer = get_module(source, find_producers(source, node.args[0])[0])
            frozen.set_submodule(node.target, _freeze_layer(module, producer))
    return frozen


def _freeze_layer(layer: QuantizableLayer, producer: nn.Module | None) -> nn.Module:
    """Return a convolution with per-channel weight scales. `producer` computes its input."""
    conv = layer.to_conv().to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    if layer.bits == FLOAT_BITS:
        return conv
    gain, bias = layer.get_gain_and_offset()
    weights = layer.conv.quant_weight()  # type: ignore[operator]
    integers = (weights.value / weights.scale).round()
    # Scales must be positive, so a negative gain negates the weights. At 4 bits, -8 becomes 7.
    integers = (integers * gain.sign()[:, None, None, None]).clamp(max=2 ** (layer.bits - 1) - 1)
    scale = folded_scale = (weights.scale.flatten() * gain.abs()).clamp(min=1e-20)
    if isinstance(producer, ActivationQuantizer):
        input_scale, _ = producer.get_scale_and_zero_point()
        # A channel with almost no gain needs a larger scale, or its integer bias would overflow.
        max_bias = _MAX_BIAS if layer.bits <= MAX_INT_BITS else _MAX_WIDE_BIAS
        scale = folded_scale.maximum(bias.abs() / input_scale / max_bias)
        if layer.bits <= MAX_INT_BITS:
            unit = input_scale * scale
            conv.bias = nn.Parameter((bias / unit).round() * unit)
    conv.weight = nn.Parameter(integers * folded_scale[:, None, None, None])
    quantizer = _FrozenQuantizer(scale[:, None, None, None], torch.zeros(()), layer.bits, True)
    return nn.utils.parametrize.register_parametrization(conv, "weight", quantizer)


def export_qonnx(model: nn.Module, example_input: Tensor, **options: Any) -> onnx.ModelProto:
    """Export `model`, which has a network from `freeze_for_export` as a direct submodule.

    `options` are passed to `torch.onnx.export`, for example `input_names` and `dynamic_axes`.
    """
    buffer, options = io.BytesIO(), options | {"opset_version": _OPSET, "dynamo": False}
    with suppress_warnings():
        torch.onnx.export(model.eval(), (example_input,), buffer, **options)  # type: ignore[arg-type]
    return clean_onnx_model(onnx.load_from_string(buffer.getvalue()))
