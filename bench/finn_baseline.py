"""Measures stock FINN on the layers of one of our accelerators.

Every assumption favours FINN. Its thresholds, pools, FIFOs, width converters and weight memories
are not counted. Each convolution is simulated alone, never starved or blocked, and the network's
cycle count is that of its slowest convolution.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from bench import finn_codegen
from bench.compare import Baseline
from bench.finn_codegen import FinnFolding
from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.bits import pack_rows, unpack_rows
from skipflow.hardware.conv_layer import ConvLayer
from skipflow.hardware.layer import Layer
from skipflow.hardware.network import Frame, Network
from skipflow.ir.integers import IntRange
from skipflow.report.finn_cost.estimate import estimate_finn_cost
from skipflow.report.finn_cost.matrix_units import count_rtl_dsps
from skipflow.report.finn_cost.network_units import get_operands
from skipflow.toolchain import verilator, yosys
from skipflow.toolchain.simulators import Traffic

# FINN's initial blocks hold only checks and delays, and its primitives are only counted.
_FRONT_END = ("--ignore-initial", "--allow-use-before-declare", "-Wno-undefined-param-override")


@dataclass(frozen=True)
class FinnDesign:
    network: Network
    sizes: dict[Layer, tuple[int, int]]  # of each convolution's input, in every frame
    foldings: dict[ConvLayer, FinnFolding]

    def _generate_sources(self, layer: ConvLayer) -> dict[str, str]:
        return finn_codegen.generate_sources(layer, self.sizes[layer], self.foldings[layer])

    def simulate_cycles(self, frames: Sequence[Frame]) -> int:
        """Base clock cycles for all `frames`. Each layer's sums must equal the golden model's."""
        slowest, banks = 0, [frame.bank for frame in frames]
        for layer_traces in zip(*map(self.network.trace, frames), strict=True):
            if isinstance(layer := layer_traces[0][0], ConvLayer):
                files, cycles = self._generate_sources(layer), 0
                for bank in sorted(set(banks)):
                    batch = [
                        tensor
                        for (_, tensor, _), frame_bank in zip(layer_traces, banks, strict=True)
                        if frame_bank == bank
                    ]
                    cycles += _simulate_layer(layer, self.foldings[layer], files, batch, bank)
                slowest = max(slowest, cycles)
        return slowest

    def estimate_resources(self) -> yosys.SynthesisEstimate:
        estimates = (
            yosys.estimate_resources(
                self._generate_sources(layer), finn_codegen.CORE, "xcup", _FRONT_END
            )
            for layer in self.foldings
        )
        return reduce(add, estimates)


def count_dsps(layer: ConvLayer, folding: FinnFolding) -> int:
    """The DSPs of the layer's matrix unit, with FINN's own packing."""
    return int(count_rtl_dsps(get_operands(layer), folding.pe, folding.simd, folding.pumped))


def fold_baseline(
    accelerator: Accelerator, size: tuple[int, int], tolerance: float = 0, pumped: bool = False
) -> FinnDesign:
    """Choose FINN's folding with the fewest DSP cycles. Ties go to the DSP count nearest ours.

    A folding within the fraction `tolerance` of the minimum is a tie. With `pumped`, every layer
    has `pumpedCompute`, except at SIMD = 1, where FINN rejects it.
    """
    network = accelerator.network
    shapes = network.infer_shapes([(network.inputs[0].shape[0], *size)])
    layers = [layer for layer in network.layers if isinstance(layer, ConvLayer)]

    def list_options(layer: ConvLayer) -> list[tuple[int, int, FinnFolding]]:
        """Return (DSPs, cycles a frame, folding). SIMD and PE must divide the channels."""
        outputs, inputs = layer.op.weights.shape[:2]
        macs = layer.op.weights.size * math.prod(shapes[layer.output_name][1:])
        foldings = [
            FinnFolding(pe, simd, pumped and simd > 1)
            for simd in range(inputs, 0, -1)
            for pe in range(1, outputs + 1)
            if outputs % pe == 0 and inputs % simd == 0
        ]
        return [
            (count_dsps(layer, folding), macs // (folding.pe * folding.simd), folding)
            for folding in foldings
        ]

    options_by_layer = [*map(list_options, layers)]
    fastest = max(
        min(cycles for _, cycles, _ in layer_options) for layer_options in options_by_layer
    )
    plans = []
    for max_cycles in sorted(
        {
            cycles
            for layer_options in options_by_layer
            for _, cycles, _ in layer_options
            if cycles >= fastest
        }
    ):
        # Among foldings of equal size, the smallest PE + SIMD has the shallowest adder trees.
        chosen = [
            min(
                (option for option in layer_options if option[1] <= max_cycles),
                key=lambda option: (option[0], option[2].pe + option[2].simd),
            )
            for layer_options in options_by_layer
        ]
        dsps = sum(option[0] for option in chosen)
        plans.append(
            (
                dsps * max_cycles,
                abs(math.log(dsps / max(1, accelerator.dsp_count))),
                [option[2] for option in chosen],
            )
        )
    min_dsp_cycles = min(plan[0] for plan in plans)
    best = min(
        (plan for plan in plans if plan[0] <= (1 + tolerance) * min_dsp_cycles),
        key=lambda plan: plan[1],
    )
    sizes: dict[Layer, tuple[int, int]] = {
        layer: (shapes[layer.first_input.name][1], shapes[layer.first_input.name][2])
        for layer in layers
    }
    return FinnDesign(network, sizes, dict(zip(layers, best[2], strict=True)))


def measure_baselines(
    accelerator: Accelerator, frames: Sequence[Frame], pumped: bool, tolerance: float = 0
) -> dict[str, Baseline]:
    """Return two FINN designs for `frames` of one size, by their names in the tables.

    The first is simulated and synthesised, but has only FINN's compute units. The second is the
    model of a whole design at its best folding. FINN's schedule does not depend on the data, so the
    results hold for any frames of that size.
    """
    name, network = "pumped FINN" if pumped else "FINN", accelerator.network
    _, height, width = frames[0].tensors[0].shape
    finn_design = fold_baseline(accelerator, (height, width), tolerance, pumped)
    cycles = finn_design.simulate_cycles(frames) / len(frames)
    baselines = {name: Baseline(finn_design.estimate_resources(), cycles)}
    if modelled := estimate_finn_cost(network, pumped):
        size_fraction = height * width / math.prod(network.inputs[0].shape[1:])
        baselines[f"modelled {name}"] = Baseline(
            modelled.resources, modelled.cycles * size_fraction
        )
    return baselines


def _simulate_layer(
    layer: ConvLayer,
    folding: FinnFolding,
    files: dict[str, str],
    batch: list[np.ndarray],
    bank: int,
) -> int:
    def split_beats(tensors: list[np.ndarray], elements: int) -> np.ndarray:
        return np.concatenate(
            [tensor.transpose(1, 2, 0).reshape(-1, elements) for tensor in tensors]
        )

    half, bits = (
        2 ** (finn_codegen.count_accumulator_bits(layer) - 1),
        layer.first_input.value_range.bits,
    )
    sums, expected = (
        IntRange(-half, half - 1),
        split_beats([*map(layer.ops[bank], batch)], folding.pe),
    )
    traffic = Traffic(
        {"in0_V": folding.simd * bits},
        {"out0_V": folding.pe * sums.bits},
        {"in0_V": pack_rows(split_beats(batch, folding.simd), bits)},
        [len(expected)],
    )
    files = files | finn_codegen.generate_weight_file(layer, bank, folding)
    (words,), cycles = verilator.simulate_top(files, finn_codegen.TOP, traffic)
    if not np.array_equal(unpack_rows(words, folding.pe, sums), expected):
        raise RuntimeError("FINN's sums differ from the golden model's")
    return math.ceil(cycles / folding.clock_ratio)
