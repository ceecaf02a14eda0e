"""The trainable form of a marked model, and its export as QONNX."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import onnx
import torch
from onnx import helper
from torch import Tensor, nn
from torch.nn.utils import parametrize

from skipflow.ir.host import QONNX_DOMAIN
from skipflow.training.distributed import move_to_device
from skipflow.training.optimization import conversion, float_model
from skipflow.training.optimization.placement import MarkedModel
from skipflow.training.quantizers import Quantizer

#: The least width of inputs, of the operands of sums and pools, and of the weights of first, last
#: and depthwise layers. All are sensitive, and have few MACs or none.
_WIDE_BITS = 8
_SAMPLE_COUNT = 20_000  # values of each batch to which an activation's range is fitted
_BIAS_MAGNITUDE = 0.5  # in standard deviations of the layer's output
_LOG_SCALE_MAGNITUDE = 0.2


class BitWidths(NamedTuple):
    """The widths of the layers that have most of the MACs."""

    weights: int
    activations: int


class _Layer(NamedTuple):
    """A layer's nodes, as indices in the ONNX graph, and its modules."""

    node_index: int
    bias_node_index: int
    module: Any  # the convolution or `nn.Linear`
    quantizer: Quantizer
    channel_axis: int  # of the weights


class Network(nn.Module):
    """A model in PyTorch. Its quantizers are disabled until `quantize` is called.

    It stays in evaluation mode, so that batch norms keep their statistics.

    Attributes:
        layer_inputs: Each layer's input in the latest forward pass, by ONNX node name.
    """

    def __init__(self, marked: MarkedModel) -> None:
        super().__init__()
        self.marked, self.body = marked, conversion.convert_model(marked.model)
        self.layer_inputs: dict[str, Tensor] = {}
        self._site_quantizers = [Quantizer() for _ in marked.sites]
        for site, quantizer in zip(marked.sites, self._site_quantizers, strict=True):
            quantizer.requires_grad_(not site.is_input)
            for marker in site.markers:
                setattr(self.body, self.body.mapping[marker], quantizer)
        self._layers: dict[str, _Layer] = {}
        self._norms: dict[int, Any] = {}  # the batch norms that follow no layer, by node index
        layer_names = {node.name for node in float_model.list_layers(marked.model)}
        for index, node in enumerate(marked.model.graph.node):
            if node.name in layer_names:
                self._add_layer(index, node)
            elif node.op_type == "BatchNormalization":
                self._norms[index] = self._find_weighted_module(index)

    def _get_node_module(self, node_index: int) -> nn.Module:
        return conversion.get_module(self.body, self.marked.model.graph.node[node_index].output[0])

    def _find_weighted_module(self, node_index: int) -> Any:
        modules = self._get_node_module(node_index).modules()
        return next(module for module in modules if hasattr(module, "weight"))

    def _add_layer(self, index: int, node: onnx.NodeProto) -> None:
        bias_index, axis = index + (node.op_type == "MatMul"), int(node.op_type == "ConvTranspose")
        module, name = self._find_weighted_module(bias_index), node.name
        quantizer = Quantizer(
            [size if i == axis else 1 for i, size in enumerate(module.weight.shape)]
        )
        parametrize.register_parametrization(module, "weight", quantizer)
        self._layers[name] = _Layer(index, bias_index, module, quantizer, axis)
        self._get_node_module(bias_index).register_forward_pre_hook(
            lambda _module, inputs: self.layer_inputs.update({name: inputs[0]})
        )

    def clone(self) -> Network:
        """Return an independent copy, on the training device."""
        network = Network(self.marked)
        network.load_state_dict(self.state_dict())
        return move_to_device(network)

    def forward(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        return conversion.run_converted(self.body, inputs)

    @torch.no_grad()
    def _sample_outputs(
        self, modules: Sequence[nn.Module], batches: Sequence[Sequence[Tensor]]
    ) -> list[Tensor]:
        """Return some output values of each of `modules`, which include the extremes."""
        samples: dict[nn.Module, list[Tensor]] = {module: [] for module in modules}

        def record_sample(module: nn.Module, _inputs: object, output: Tensor) -> None:
            generator = torch.Generator().manual_seed(0)
            indices = torch.randint(output.numel(), (_SAMPLE_COUNT,), generator=generator)
            samples[module] += [output.flatten()[indices], torch.stack(output.aminmax())]

        hooks = [module.register_forward_hook(record_sample) for module in modules]
        for batch in batches:
            self(batch)
        for hook in hooks:
            hook.remove()
        return [torch.cat(samples[module]) for module in modules]

    def quantize(self, widths: BitWidths, batches: Sequence[Sequence[Tensor]]) -> None:
        """Set all quantizers to `widths`, with ranges fitted to the weights and to `batches`."""
        for name, layer in self._layers.items():
            weights = layer.module.parametrizations.weight.original
            is_depthwise = weights.ndim > 2 and weights.shape[1] == 1
            is_wide = name in self.marked.outer_layers or is_depthwise
            bits = max(widths.weights, is_wide * _WIDE_BITS)
            layer.quantizer.fit(weights.movedim(layer.channel_axis, 0).flatten(1), bits)
        for quantizer in self._site_quantizers:
            quantizer.bits = 0
        samples = self._sample_outputs(self._site_quantizers, batches)
        sites = zip(self.marked.sites, self._site_quantizers, samples, strict=True)
        for site, quantizer, values in sites:
            bits = max(widths.activations, (site.is_input or not site.feeds_layer) * _WIDE_BITS)
            if bits > _WIDE_BITS:  # other frames have larger values, and clipping would dominate
                values = 2 * values
            quantizer.fit(values[None], bits, may_clip=bits <= _WIDE_BITS and not site.is_input)

    def measure_magnitudes(self, batch: Sequence[Tensor]) -> dict[nn.Parameter, float]:
        """Return the parameters to train, each with the magnitude that scales its learning rate."""
        modules = [layer.module for layer in self._layers.values()]
        weights = [module.parametrizations.weight.original for module in modules]
        magnitudes = {tensor: tensor.detach().square().mean().sqrt().item() for tensor in weights}
        modules += self._norms.values()
        outer = [layer.bias_node_index for layer in self._layers.values()] + [*self._norms]
        samples = self._sample_outputs([*map(self._get_node_module, outer)], [batch])
        for module, values in zip(modules, samples, strict=True):
            magnitudes[module.bias] = _BIAS_MAGNITUDE * values.std().item()
        scales = (module.log_scale for module in self.modules() if isinstance(module, Quantizer))
        return magnitudes | {scale: _LOG_SCALE_MAGNITUDE for scale in scales if scale.requires_grad}

    def export(self) -> onnx.ModelProto:
        """Return the marked model with the current weights and quantizers, as QONNX."""
        model = deepcopy(self.marked.model)
        nodes, new_nodes = model.graph.node, []

        def add_constant(prefix: str, tensor: Tensor) -> str:
            return float_model.add_constant(
                model, prefix, tensor.detach().cpu().contiguous().numpy()
            )

        def create_quant(source: str, output: str, quantizer: Quantizer, scale: Tensor) -> Any:
            operands = scale, torch.zeros(()), torch.tensor(float(quantizer.bits))
            inputs = [source, *(add_constant(output, operand) for operand in operands)]
            flags = dict.fromkeys(("signed", "narrow"), int(quantizer.is_signed))
            options: dict[str, Any] = {"domain": QONNX_DOMAIN, "rounding_mode": "ROUND", **flags}
            return helper.make_node("Quant", inputs, [output], output, **options)

        for name, layer in self._layers.items():
            node = nodes[layer.node_index]
            weights, scale = layer.module.weight, layer.quantizer.log_scale.exp()
            if node.op_type == "MatMul":
                weights, scale = weights.T, scale.T
            node.input[1] = f"{name}/weights"
            new_nodes += [
                create_quant(add_constant(name, weights), node.input[1], layer.quantizer, scale)
            ]
            nodes[layer.bias_node_index].input[-1] = add_constant(name, layer.module.bias)
        for index, norm in self._norms.items():
            nodes[index].input[2] = add_constant(nodes[index].name, norm.bias)
        sites = zip(self.marked.sites, self._site_quantizers, strict=True)
        quantizers = {marker: quantizer for site, quantizer in sites for marker in site.markers}
        for node in nodes:
            if quantizer := quantizers.get(node.output[0]):
                node = create_quant(
                    node.input[0], node.output[0], quantizer, quantizer.log_scale.exp()
                )
            new_nodes.append(node)
        float_model.replace_items(nodes, new_nodes)
        float_model.remove_unused(model)
        model.opset_import.append(helper.make_opsetid(QONNX_DOMAIN, 1))
        return model
