"""Whole accelerators, through the generated top level."""

from dataclasses import replace

import numpy as np
import pytest

from cosim.case import Case
from cosim.harness import Bench, add_protocol_checks, check_bench
from cosim.hls_harness import check_hls_top
from cosim.stimuli import (
    MAX_HEIGHT,
    S4,
    S8,
    TERNARY,
    U2,
    U4,
    U8,
    LayerConfig,
    build_channel_stream,
    build_header_stream,
    build_pixel_stream,
    create_folding,
    generate_frames,
)
from skipflow.compiler.planner.fifos import compute_fifo_depths
from skipflow.compiler.planner.timing import estimate_timing
from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.boards import BOARDS
from skipflow.hardware.codegen import hls_top
from skipflow.hardware.codegen.rtl_top import TOP_MODULE, generate_files
from skipflow.hardware.folding import Folding, LayerPlan
from skipflow.hardware.layer import SKIP_MODES, Tensor
from skipflow.hardware.network import Frame, Network
from skipflow.hardware.ops import get_descriptor
from skipflow.ir.add import Add
from skipflow.ir.channels import Concat, Slice
from skipflow.ir.graph import Node
from skipflow.ir.pool import Pool
from skipflow.ir.resample import FlattenSpatial, Upsample


class NetworkBuilder:
    """Builds a network with two banks node by node, and keeps each convolution's plan."""

    def __init__(self, shape, values):
        self.rng, self.source = np.random.default_rng(0), Tensor("0", shape, values)
        self.banks, self.plans = ([], []), []

    def add_node(self, ops, *inputs):
        name = str(len(self.banks[0]) + 1)
        for nodes, op in zip(
            self.banks, ops if isinstance(ops, tuple) else (ops, ops), strict=True
        ):
            nodes.append(Node(op, inputs, name, ()))
        return name

    def add_conv(self, source, **config):
        layer, plan = LayerConfig(bank_count=2, **config).build(self.rng)
        self.plans.append(plan)
        sums = self.add_node(layer.ops, source)
        return self.add_node(layer.activations, sums) if layer.activations else sums

    def build_accelerator(self, skip="value"):
        """Return the accelerator, with the smallest FIFOs that the planner allows."""
        output_names = [self.banks[0][-1].output]
        network = Network.from_nodes(
            self.banks, {"0": self.source}, output_names, BOARDS["zcu102"], skip
        )
        plans, convs = [], iter(self.plans)
        for layer, depths in zip(
            network.layers, compute_fifo_depths(network, [4] * len(network.layers)), strict=True
        ):
            if hasattr(layer, "taps"):
                plans.append(replace(next(convs), fifo_depths=depths))
            else:
                foldings = get_descriptor(layer.op).enumerate_foldings(layer)
                plans.append(LayerPlan([item for item in foldings if item.pe <= 2][-1], (), depths))
        return Accelerator(network, (*plans,))


def build_chain_network(skip):
    builder = NetworkBuilder((2, MAX_HEIGHT, 9), S8)
    x = builder.add_conv(
        "0",
        input_channels=2,
        output_channels=5,
        input_range=S8,
        folding=Folding(2, 3, 1, False),
        has_nonzero_skip_values=True,
    )
    x = builder.add_conv(
        x,
        input_channels=5,
        output_channels=4,
        weight_range=S4,
        output_range=U4,
        folding=Folding(3, 4, 4, True),
    )
    last = {"kernel": (2, 2), "pads": (0, 1, 1, 0), "folding": Folding(2, 2, 2, False)}
    builder.add_conv(
        x,
        input_channels=4,
        output_channels=3,
        input_range=U4,
        weight_range=S4,
        output_range=None,
        **last,
    )
    return builder.build_accelerator(skip)


def build_engine_network():
    """Each engine with a folded input: dense, depthwise, LUT and skip. Two have double rate."""
    builder = NetworkBuilder((4, MAX_HEIGHT, 9), S8)
    dense = Folding(6, 2, 1, False, input_channels=2, engine="dense", double_rate=True)
    x = builder.add_conv("0", input_channels=4, input_range=S8, output_range=U4, folding=dense)
    depthwise = create_folding(3, 2, input_channels=2, engine="dense")
    x = builder.add_conv(
        x, input_channels=4, groups=4, input_range=U4, output_range=U2, folding=depthwise
    )
    x = builder.add_conv(
        x,
        input_channels=4,
        kernel=(1, 1),
        pads=(0,) * 4,
        input_range=U2,
        weight_range=TERNARY,
        output_range=U4,
        folding=create_folding(2, 2, input_channels=2, engine="lut"),
    )
    skip = create_folding(2, 1, input_channels=2, compactor_lanes=1, double_rate=True)
    builder.add_conv(x, input_channels=4, input_range=U4, output_range=None, folding=skip)
    return builder.build_accelerator()


def build_branching_network():
    """A residual around two layers, and then a small U-Net."""
    builder = NetworkBuilder((4, MAX_HEIGHT, 8), U8)
    x = builder.add_conv(
        builder.add_conv("0", input_channels=4),
        input_channels=4,
        output_range=S4,
        dilations=(2, 1),
        pads=(2, 1, 2, 1),
    )
    add = Add(np.array([[1, 2, 3, -1], [9, -5, 16, 7]]), (U8, S4))
    table = LayerConfig(output_range=U4, threshold_rows=4).create_activation(
        add.output_range, builder.rng
    )
    skip = builder.add_node(table, builder.add_node(add, "0", x))
    x = builder.add_node(Pool(True, (2, 2), (0,) * 4, (2, 2), 0, U4), skip)
    x = builder.add_conv(
        x, input_channels=4, input_range=U4, groups=2, folding=Folding(2, 2, 1, False)
    )
    x = builder.add_node(
        Concat(U8),
        builder.add_node(Upsample((2, 2), "", U8), x),
        builder.add_node(Slice(1, 3, U4), skip),
    )
    builder.add_node(
        LayerConfig(output_channels=6, output_range=S4).create_activation(U8, builder.rng), x
    )
    return builder.build_accelerator()


def build_full_frame_network():
    """A kernel as large as the map, and a fully connected layer."""
    builder = NetworkBuilder((2, 4, 5), U8)
    x = builder.add_conv(
        "0",
        input_channels=2,
        output_channels=3,
        kernel=(4, 5),
        pads=(0,) * 4,
        folding=Folding(3, 3, 1, False),
    )
    x = builder.add_node(Concat(U8), "0", builder.add_node(Upsample((4, 5), "", U8), x))
    builder.add_conv(
        builder.add_node(FlattenSpatial(U8), x),
        kernel=(1, 20),
        pads=(0,) * 4,
        output_range=None,
        folding=Folding(2, 2, 2, False),
    )
    return builder.build_accelerator()


def build_folded_network():
    """No convolution, and beat widths that need every kind of converter."""
    builder = NetworkBuilder((12, 6, 4), U4)
    requant = LayerConfig(output_channels=12, output_range=U4).create_activation(U4, builder.rng)
    skip = builder.add_node(requant, "0")
    x = builder.add_node(Pool(True, (3, 3), (1,) * 4, (1, 1), 0, U4), skip)
    x = builder.add_node(
        Concat(U4), builder.add_node(Slice(2, 8, U4), x), builder.add_node(Slice(6, 12, U4), skip)
    )
    add = Add(builder.rng.integers(0, 4, (2, 12)), (U4, U4))
    builder.add_node(Upsample((2, 1), "DCR", add.output_range), builder.add_node(add, skip, x))
    accelerator = builder.build_accelerator()
    # The activation and the sum have widths that do not divide the channel count.
    widths = [(5, 0), (4, 4), (2, 2), (3, 3), (3, 3), (7, 0), (2, 4)]
    plans = (
        replace(plan, folding=Folding(1, width, width, False, input_channels))
        for plan, (width, input_channels) in zip(accelerator.plans, widths, strict=True)
    )
    return replace(accelerator, plans=(*plans,))


NETWORKS = {
    "folded": (build_folded_network, 1),
    **{f"chain-{skip}": (lambda skip=skip: build_chain_network(skip), 1) for skip in SKIP_MODES},
    "engines": (build_engine_network, 1),
    "branching": (build_branching_network, 2),
    "whole-frame": (build_full_frame_network, 20),
}


@pytest.mark.parametrize(("build", "multiple"), NETWORKS.values(), ids=NETWORKS)
def test_network(tmp_path, language, build, multiple):
    accelerator, frames = build(), []
    (input_stream,), (output_stream,), network = (
        accelerator.input_streams,
        accelerator.output_streams,
        accelerator.network,
    )
    for x, bank in generate_frames(*accelerator.planned_layers[0], np.random.default_rng(0)):
        x = np.pad(x, [(0, 0), *((0, -dimension % multiple) for dimension in x.shape[1:])], "wrap")
        frames.append((x[(*map(slice, input_stream.tensor.shape),)], bank))
    pixels = build_pixel_stream([x for x, _ in frames], input_stream.tensor.value_range.bits)
    inputs = [Frame((x,), bank) for x, bank in frames]
    results = [network(frame)[0] for frame in inputs]
    expected = build_channel_stream(
        results,
        accelerator.plans[-1],
        output_stream.beat_channels,
        output_stream.tensor.value_range.bits,
    )
    if language == "hls":
        top, beats = hls_top.assemble_top(accelerator), [x[0].size for x, _ in frames]
        check_hls_top(
            tmp_path, top, (input_stream.bits, output_stream.bits), frames, beats, pixels, expected
        )
        return
    modelled = estimate_timing(accelerator, inputs).cycles
    case = Case(
        {"frame_V": build_header_stream(frames), "in0_V": pixels},
        {"out0_V": expected},
        range(int(0.95 * modelled), int(1.05 * modelled)),
        is_double_rate=accelerator.double_rate,
    )
    check_bench(tmp_path, Bench(TOP_MODULE, add_protocol_checks(generate_files(accelerator)), case))
