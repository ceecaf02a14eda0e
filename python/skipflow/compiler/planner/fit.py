"""Checks that a design fits its board."""

import math
from collections.abc import Sequence

import numpy as np

from skipflow.compiler.planner.fifos import compute_fifo_depths
from skipflow.hardware import netlist
from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.boards import Board
from skipflow.hardware.conv_layer import ConvLayer
from skipflow.hardware.folding import Folding, LayerPlan
from skipflow.hardware.layer import Layer
from skipflow.hardware.link import build_links
from skipflow.hardware.network import Network
from skipflow.hardware.ops import build_kernel_chain, get_descriptor
from skipflow.hardware.packing import count_field_bits
from skipflow.hardware.resources import Resources, sum_resources
from skipflow.ir.integers import MAX_DIMENSION
from skipflow.util.errors import SkipflowError

MAX_PIXEL_BITS = 32_768  # the limit of an ap_uint, and half the limit of a Verilog constant
RESOURCE_NAMES = ("LUTs", "DSPs", "BRAM36 blocks", "UltraRAMs")
_USABLE_FRACTION = 0.9  # of the LUTs and block RAM; the rest is for the DMA shell and for routing
_BRAM_BITS, _LUT_BITS = 36 * 1024, 64


def get_usable_resources(board: Board) -> Resources:
    """Return the resources of `board` that accelerators may use."""
    lut, bram36 = _USABLE_FRACTION * board.lut, _USABLE_FRACTION * board.bram36
    return Resources(lut, board.dsp, bram36, board.uram)


def count_dense_macs(network: Network) -> int:
    """Return the MACs for the largest frame of `network`, with nothing skipped."""
    layers = network.conv_layers
    return sum(layer.op.weights.size * math.prod(layer.output.shape[1:]) for layer in layers)


def can_fit(networks: Sequence[Network]) -> bool:
    """Return whether all `networks` fit the board at minimum parallelism, without planning them."""
    total = sum_resources(map(estimate_min_resources, networks))
    return bool(np.less_equal(total, get_usable_resources(networks[0].board)).all())


def estimate_min_resources(network: Network) -> Resources:
    """Return the resources of `network` at minimum parallelism."""
    depths = compute_fifo_depths(network, [2] * len(network.layers))
    foldings = map(_select_min_folding, network.layers)
    plans = (LayerPlan(folding, (), item) for folding, item in zip(foldings, depths, strict=True))
    return netlist.estimate_resources(Accelerator(network, tuple(plans)))


def _select_min_folding(layer: Layer) -> Folding:
    if not isinstance(layer, ConvLayer):
        return next(iter(get_descriptor(layer.op).enumerate_foldings(layer)))
    is_large = layer.op.weights.size * _count_stored_bits(layer) > _BRAM_BITS / 4
    if layer.lut_coding.is_supported:
        return Folding(layer.op.weights.shape[2], 1, 1, is_large, 1, "lut")
    return Folding(1, 1, 1, is_large, 0 if layer.skip == "column" else 1)


def check_streams(network: Network) -> None:
    """Raise SkipflowError if a frame or a pixel of `network` is too large for a stream."""
    for layer in network.layers:
        sizes = [size for tensor in (*layer.inputs, layer.output) for size in tensor.shape[1:]]
        for axis in layer.window.axes if layer.window else ():
            sizes += [axis.pad_begin + axis.pad_end + 1, axis.stride]
        if max(sizes) > MAX_DIMENSION:
            raise SkipflowError(
                f"node {layer.name!r} has a frame dimension, padding or stride of {max(sizes)}, "
                f"and the maximum is {MAX_DIMENSION}; lower --max-size"
            )
        if (bits := sum(tensor.pixel_bits for tensor in layer.inputs)) > MAX_PIXEL_BITS:
            raise SkipflowError(
                f"node {layer.name!r} has input pixels of {bits:,} bits, and the maximum is "
                f"{MAX_PIXEL_BITS:,}; use fewer channels or bits there"
            )


def _count_stored_bits(layer: ConvLayer) -> int:
    """Return the fewest bits in which any engine stores one weight."""
    coding = layer.lut_coding
    return coding.code_bits if coding.is_supported else count_field_bits(layer.weight_range)


def check_weights(network: Network, budget: Resources) -> None:
    """Raise SkipflowError if the weights alone exceed `budget`. This is faster than planning."""
    bits = {
        layer: layer.bank_count * layer.op.weights.size * _count_stored_bits(layer)
        for layer in network.conv_layers
    }
    if sum(bits.values()) > (capacity := budget.bram36 * _BRAM_BITS + budget.lut * _LUT_BITS):
        raise SkipflowError(
            f"the weights need {sum(bits.values()) / 1e6:.1f} Mbit, most in node "
            f"{max(bits, key=bits.__getitem__).name!r}, and the board's BRAM and LUTs hold "
            f"{capacity / 1e6:.1f}; choose a larger --board, use fewer channels or weight bits, or "
            "add --split"
        )


def check_fit(accelerator: Accelerator, budget: Resources) -> None:
    """Raise SkipflowError, naming the largest layer, if `accelerator` exceeds `budget`."""
    needed, usage = netlist.estimate_resources(accelerator), {}
    layer_links, _ = build_links(accelerator)
    for (layer, plan), links in zip(accelerator.planned_layers, layer_links, strict=True):
        kernels = [
            *build_kernel_chain(layer, plan),
            *(item for link in links for item in link.kernels),
        ]
        usage[layer] = sum_resources(kernel.estimate_resources() for kernel in kernels)
    for index, name in enumerate(RESOURCE_NAMES):
        if needed[index] > budget[index]:
            largest = max(usage, key=lambda layer: usage[layer][index])
            raise SkipflowError(
                f"the smallest plan needs about {needed[index]:,.0f} {name}, most for node "
                f"{largest.name!r}, and {budget[index]:,.0f} are available; choose a larger "
                "--board, lower --max-size, use fewer channels or bits, or add --split"
            )
