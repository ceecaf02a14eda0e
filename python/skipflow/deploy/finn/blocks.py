"""Divides a segment into blocks: the smallest parts that skipflow and FINN can each implement."""

from dataclasses import replace
from itertools import pairwise

from skipflow.deploy.finn.boundary import get_source_tensors
from skipflow.design.design import Design, Segment
from skipflow.hardware.ops import get_descriptor

_MAX_CUT_BITS = 8  # a wider tensor is an accumulator, or needs too many of FINN's thresholds


def list_blocks(design: Design, segment: Segment) -> list[Segment]:
    """Return consecutive parts of `segment`, each with a convolution.

    Two blocks are connected by one stream, which is a quantized tensor of the ONNX model. A
    residual connection is therefore inside a block.
    """
    graph, (network,) = design.bank_graphs[0], replace(design, segments=(segment,)).networks
    sources = get_source_tensors(graph)
    cut_tensors = {
        tensor.name
        for tensor in (layer.output for layer in network.layers)
        if tensor.name in sources and tensor.value_range.bits <= _MAX_CUT_BITS
    }
    indices = range(segment.start, segment.stop)
    convs = [
        index for index in indices if get_descriptor(graph.nodes[index].op).is_compute_intensive
    ]
    bounds, available = [segment.start], {tensor.name for tensor in network.inputs}
    for index in indices:
        available.add(graph.nodes[index].output)
        crossing = available & graph.get_live_tensors(index + 1)
        has_conv = any(bounds[-1] <= conv <= index for conv in convs)
        if has_conv and index < convs[-1] and len(crossing) == 1 and crossing <= cut_tensors:
            bounds.append(index + 1)
    return [slice_segment(design, segment, *pair) for pair in pairwise([*bounds, segment.stop])]


def slice_segment(design: Design, segment: Segment, start: int, stop: int) -> Segment:
    """Return nodes `start` to `stop` - 1 of `segment` with their plans. It must not cut a layer."""
    if (start, stop) == (segment.start, segment.stop):
        return segment
    whole, part = replace(design, segments=(segment, Segment(start, stop, ()))).networks
    plans = dict(zip((layer.output_name for layer in whole.layers), segment.plans, strict=True))
    return Segment(start, stop, tuple(plans[layer.output_name] for layer in part.layers))
