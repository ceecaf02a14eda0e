"""Designs for random graphs, whose foldings are random instead of planned."""

from contextlib import suppress

import numpy as np

from skipflow.compiler.frontend.importer import lower_model
from skipflow.compiler.partitioning import partition_graphs
from skipflow.compiler.planner.fifos import compute_fifo_depths
from skipflow.compiler.planner.skip_values import choose_skip_values
from skipflow.design.design import Design, Segment
from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.beat_format import list_divisors
from skipflow.hardware.conv_layer import ConvLayer
from skipflow.hardware.folding import Folding, LayerPlan
from skipflow.hardware.network import Frame
from skipflow.hardware.ops import get_descriptor
from skipflow.util.errors import SkipflowError


def draw_folding(layer, rng):
    def draw_item(items):
        return items[rng.integers(len(items))]

    if not isinstance(layer, ConvLayer):
        return draw_item([*get_descriptor(layer.op).enumerate_foldings(layer)])
    group_divisors = list_divisors(layer.output.shape[0] // layer.groups)
    pe = draw_item(layer.pe_counts if layer.groups == 1 else group_divisors)
    beat_channels = draw_item(list_divisors(pe)) if layer.activations else pe
    input_channels = draw_item(list_divisors(layer.first_input.shape[0] // layer.groups))
    if layer.groups > 1 or rng.integers(2):
        return Folding(1, pe, beat_channels, False, input_channels)
    lanes = input_channels * layer.window.height_axis.kernel_size
    return Folding(lanes, pe, beat_channels, False, input_channels, "dense")


def draw_accelerator(network, rng, min_depth=0):
    """Return `network` with random foldings, and the shallowest FIFOs that cannot deadlock."""
    depths = compute_fifo_depths(network, [min_depth] * len(network.layers))
    foldings = (draw_folding(layer, rng) for layer in network.layers)
    plans = map(LayerPlan, foldings, choose_skip_values(network, []), depths, strict=True)
    return Accelerator(network, (*plans,))


def draw_design(path, rng, min_depth=0):
    """Return a design of the model at `path`, with `draw_accelerator` for each segment."""
    banks, spans = partition_graphs([lower_model(path)], path)
    design = Design(banks, "zcu102", "value", tuple(Segment(x.start, x.stop, ()) for x in spans))
    plans = (draw_accelerator(network, rng, min_depth).plans for network in design.networks)
    segments = (Segment(x.start, x.stop, item) for x, item in zip(spans, plans, strict=True))
    return Design(banks, "zcu102", "value", (*segments,))


def generate_zero_frames(network, rng, smaller_count):
    """Yield the largest frame before and after up to `smaller_count` smaller frames."""
    largest = [tensor.shape for tensor in network.inputs]
    for reduction in [(0, 0, 0), *rng.integers(0, (1, 9, 9), (smaller_count, 3)), (0, 0, 0)]:
        shapes = [tuple(np.maximum(1, np.subtract(shape, reduction)).tolist()) for shape in largest]
        with suppress(SkipflowError):
            network.infer_shapes(shapes)
            yield Frame(tuple(np.zeros(shape, np.int16) for shape in shapes))
