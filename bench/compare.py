"""Compares one design with stock FINN, on the same integer network and frames."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from bench.dead_channels import MIN_LIVE_DENSITY
from skipflow.design.design import Design
from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.conv_layer import ConvLayer
from skipflow.hardware.network import Frame
from skipflow.report.finn_cost.measure import ResourceCounts, compute_utilization
from skipflow.report.summary import iter_accelerator_inputs
from skipflow.runtime.backends import cpu, simulated
from skipflow.toolchain.yosys import SynthesisEstimate

#: Whether each rate has a doubled clock: skipflow's `double_rate`, and FINN's `pumpedCompute`.
RATES = {"single": False, "double": True}
_RESOURCE_COLUMNS = ("lut", "ff", "dsp", "bram36", "logic_depth", "fast_logic_depth")


@dataclass(frozen=True)
class SimulationResult:
    """The frames of one RTL simulation, with its cycles and MAC counts."""

    frames: list[Frame]
    cycles: int
    dense: int  # MACs
    nonzero: int
    live_fraction: float  # of the dense MACs, whose input and output channels are not dead


@dataclass(frozen=True)
class Baseline:
    """One configuration of stock FINN on our network."""

    resources: ResourceCounts
    cycles: float  # of the base clock, for one frame

    def compute_cost(self, simulation: SimulationResult) -> float:
        """Return cycles times utilization for one frame, excluding dead channels."""
        return self.cycles * compute_utilization(self.resources) * simulation.live_fraction


def quantize_frames(
    design: Design, frames: Sequence[np.ndarray], banks: Sequence[int]
) -> list[Frame]:
    ((_, inputs),) = iter_accelerator_inputs(design, frames, banks)
    return list(inputs)


def simulate_cycles(accelerator: Accelerator, frames: Sequence[Frame]) -> int:
    """Return the RTL's cycles for `frames`. Its outputs must equal the golden model's."""
    outputs, cycles = simulated.run_rtl(accelerator, frames)
    golden, _ = cpu.run_cpu(accelerator, frames)
    if not all(map(np.array_equal, chain(*outputs), chain(*golden), strict=True)):
        raise RuntimeError("the RTL differs from the golden model")
    return cycles


def simulate_frames(accelerator: Accelerator, frames: list[Frame]) -> SimulationResult:
    cycles = simulate_cycles(accelerator, frames)
    dense = nonzero = live = 0.0
    for bank in {frame.bank for frame in frames}:
        traces = (accelerator.network.trace(frame) for frame in frames if frame.bank == bank)
        for layer_traces in zip(*traces, strict=True):
            (layer, *_), inputs, results = zip(*layer_traces, strict=True)
            if isinstance(layer, ConvLayer):
                counts = np.sum([layer.ops[bank].count_macs(tensor) for tensor in inputs], axis=0)
                live_fraction = _compute_live_fraction(inputs)
                live_fraction *= (
                    _compute_live_fraction(results)
                    if accelerator.network.consumer_counts[layer.output_name]
                    else 1
                )
                dense, nonzero, live = (
                    dense + counts[0],
                    nonzero + counts[1],
                    live + live_fraction * counts[0],
                )
    return SimulationResult(frames, cycles, int(dense), int(nonzero), live / dense)


def _compute_live_fraction(tensors: Sequence[np.ndarray]) -> float:
    return float(
        np.mean(
            np.mean([(tensor != 0).mean(axis=(1, 2)) for tensor in tensors], axis=0)
            >= MIN_LIVE_DENSITY
        )
    )


def build_resource_row(name: str, estimate: ResourceCounts) -> dict[str, object]:
    return {
        "design": name,
        **{column: getattr(estimate, column, "") for column in _RESOURCE_COLUMNS},
        "ZCU102 utilization": f"{compute_utilization(estimate):.2%}",
    }


def build_resource_rows(
    our_resources: ResourceCounts, baselines: Mapping[str, Baseline]
) -> list[dict[str, object]]:
    """One table row for our design and one for each baseline."""
    estimates = {"skipflow": our_resources} | {
        name: baseline.resources for name, baseline in baselines.items()
    }
    return [build_resource_row(name, estimate) for name, estimate in estimates.items()]


def build_speed_row(
    name: str,
    accelerator: Accelerator,
    simulation: SimulationResult,
    our_resources: SynthesisEstimate,
    baselines: Mapping[str, Baseline],
) -> dict[str, object]:
    """Return one table row. Each baseline's cost excludes dead channels; ours includes them."""
    cycles = simulation.cycles / len(simulation.frames)
    cost = cycles * compute_utilization(our_resources)
    row: dict[str, object] = {
        "input": name,
        "non-zero MACs": f"{simulation.nonzero / simulation.dense:.1%}",
        "live MACs": f"{simulation.live_fraction:.1%}",
        "cycles": round(cycles),
        "cost": round(cost),
    }
    for baseline_name, baseline in baselines.items():
        row[f"{baseline_name} cycles"] = round(baseline.cycles)
        row[f"{baseline_name} cost"] = round(baseline.compute_cost(simulation))
        row[f"gain over {baseline_name}"] = f"{baseline.compute_cost(simulation) / cost:.2f}x"
    return row | {
        "limit": f"{simulation.dense * simulation.live_fraction / simulation.nonzero:.2f}x",
        "efficiency": f"{simulation.nonzero / accelerator.peak_macs / simulation.cycles:.2f}",
    }
