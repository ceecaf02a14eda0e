"""Inserts quantizers into a traced network, so that integer layers have integer activations."""

import operator
from collections.abc import Sequence
from copy import deepcopy

import torch
from torch import fx, nn

from skipflow.apps.detect.smpq.layers import MAX_INT_BITS, QuantizableLayer, get_layers, get_module
from skipflow.apps.detect.smpq.observers import ActivationQuantizer, Ranges

_SILU_MIN_INPUT = -8.0  # below this, SiLU is within 0.003 of zero


def quantize_network(
    network: fx.GraphModule,
    bits: dict[str, int],
    ranges: Ranges,
    output_ranges: Sequence[tuple[float, float]] = (),
) -> fx.GraphModule:
    """Return a quantized copy of `network`.

    A SiLU gets a quantizer on each side. ONNX Runtime needs that for an integer convolution, and it
    lets the FPGA use one lookup table for all channels.

    Args:
        network: The result of `trace_network`.
        bits: The weight width of each layer to quantize, by name.
        ranges: The initial activation ranges, from `observe_ranges`.
        output_ranges: The constant range of each output, to quantize the network for an FPGA.
            Its 16-bit layers then also have integer activations. By default they and the outputs
            stay in floating point.
    """
    network, for_fpga = deepcopy(network), bool(output_ranges)
    for name, layer in get_layers(network).items():
        layer.quantize(bits.get(name, layer.bits), for_fpga)
    groups: list[list[fx.Node]] = []  # the tensors of a group share one quantizer
    lower_limits = {}

    def add_group(nodes: list[fx.Node]) -> None:
        overlapping = [group for group in groups if set(group) & set(nodes)]
        merged = dict.fromkeys(node for group in (*overlapping, nodes) for node in group)
        groups[:] = [*(group for group in groups if group not in overlapping), [*merged]]

    for node in network.graph.nodes:
        module = get_module(network, node)
        if isinstance(module, QuantizableLayer) and (for_fpga or module.bits <= MAX_INT_BITS):
            add_group(find_producers(network, node.all_input_nodes[0]))
            consumer, *other_consumers = node.users
            activation = None if other_consumers else get_module(network, consumer)
            if isinstance(activation, nn.SiLU | nn.ReLU):
                add_group([consumer])
            if isinstance(activation, nn.SiLU):
                lower_limits[node] = _SILU_MIN_INPUT
                add_group([node])
    outputs = dict(zip(network.graph.output_node().all_input_nodes, output_ranges, strict=False))
    ranges = ranges | {node.name: limits for node, limits in outputs.items()}
    for group_index, group in enumerate([*groups, *([node] for node in outputs)]):
        name, lower_limit = f"quantizer{group_index}", lower_limits.get(group[0], -torch.inf)
        quantizer = ActivationQuantizer([ranges[node.name] for node in group], lower_limit)
        quantizer.is_observing = all(
            node.op != "placeholder" and node not in outputs for node in group
        )
        network.add_submodule(name, quantizer.to(next(network.parameters()).device))
        for tensor_index, node in enumerate(group):
            with network.graph.inserting_after(node):
                quantized = network.graph.call_module(name, (node, tensor_index))
            node.replace_all_uses_with(quantized, lambda user, new=quantized: user is not new)  # type: ignore[misc]
    network.recompile()
    return network.eval()


def find_producers(network: fx.GraphModule, node: fx.Node) -> list[fx.Node]:
    """Return the nodes that compute `node`'s values, skipping ops that only select or copy."""
    module = get_module(network, node)
    is_nearest = isinstance(module, nn.Upsample) and module.mode == "nearest"
    is_layout_op = node.target in ("split", "chunk", operator.getitem, torch.cat)
    if is_nearest or is_layout_op or isinstance(module, nn.MaxPool2d | nn.Identity):
        return [found for arg in node.all_input_nodes for found in find_producers(network, arg)]
    return [node]
