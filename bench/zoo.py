"""Twelve unedited third-party networks against the model of FINN, at both clock rates."""

import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

import skipflow
from bench import compare
from bench.dead_channels import prune_graph
from bench.networks import Workload, load_workloads
from bench.tables import print_table
from skipflow.compiler.compile import compile_graphs
from skipflow.compiler.frontend.importer import lower_model
from skipflow.compiler.planner.timing import estimate_timing
from skipflow.design.design import Design
from skipflow.design.inputs import get_example_shapes
from skipflow.hardware import netlist
from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.network import Frame
from skipflow.hardware.resources import Resources, sum_resources
from skipflow.ir.conv import Conv
from skipflow.ir.graph import Graph
from skipflow.report.finn_cost import measure
from skipflow.report.finn_cost.estimate import FinnCost, estimate_design_finn_cost
from skipflow.report.summary import iter_accelerator_inputs

CHECKS = ("rtl", "yosys")
_MIN_SIMULATED_FRAMES, _MIN_SIMULATED_CYCLES = 4, 10_000


class Comparison(NamedTuple):
    """One network at one rate. All figures are modelled."""

    name: str
    design: Design
    frames: np.ndarray
    cycles: float
    resources: Resources
    finn: FinnCost | None

    def format_gain(self, cycles: float, resources: measure.ResourceCounts) -> str:
        cost = measure.compute_cost(cycles, resources)
        return f"{self.finn.cost / cost:.2f}x" if self.finn else "FINN does not fit"


def run_benchmark(
    data: Path, names: Sequence[str], rates: Sequence[str], checks: Sequence[str]
) -> None:
    """Print a row for each of the networks `names` (default: all) as soon as it is ready."""
    for rate in rates:
        compare_workloads(load_workloads(data, names), rate, checks)


def compare_workloads(workloads: Iterable[Workload], rate: str, checks: Sequence[str]) -> None:
    """Print the tables for `workloads` at one of `compare.RATES`, with any of `CHECKS`."""
    comparisons: list[Comparison] = []

    def iter_rows() -> Iterator[dict[str, object]]:
        for workload in workloads:
            comparison, row = compare_workload(workload, rate)
            comparisons.append(comparison)
            yield row

    baseline = "pumped FINN" if compare.RATES[rate] else "default FINN"
    print_table(f"{rate.capitalize()} rate against {baseline}: modelled", iter_rows())
    gains = {
        item.name: item.finn.cost / measure.compute_cost(item.cycles, item.resources)
        for item in comparisons
        if item.finn
    }
    if gains:
        worst = min(gains, key=gains.__getitem__)
        mean = statistics.geometric_mean(gains.values())
        print(f"\nGeometric mean of {len(gains)}: {mean:.2f}x. ", end="")
        print(f"Minimum: {gains[worst]:.2f}x ({worst}).", flush=True)
    if checks:
        rows = (check_models(comparison, checks) for comparison in comparisons)
        print_table(
            f"{rate.capitalize()} rate: skipflow's models against {', '.join(checks)}", rows
        )


def compare_workload(workload: Workload, rate: str) -> tuple[Comparison, dict[str, object]]:
    """Compile the network without its dead channels, and cost both sides on that one network."""
    graph = lower_model(workload.path, examples=get_example_shapes(workload.calibration))
    pruned, start = prune_graph(graph, workload.calibration), time.process_time()
    double_rate = compare.RATES[rate]
    design = compile_graphs([pruned], workload.path, workload.calibration, double_rate=double_rate)
    compile_seconds = time.process_time() - start
    cycles = compute_frame_interval(design, workload.test)
    resources = sum_resources(map(netlist.estimate_resources, design.accelerators))
    finn = estimate_design_finn_cost(design, pumped=double_rate)
    comparison = Comparison(workload.name, design, workload.test, cycles, resources, finn)
    baseline = finn or FinnCost(0, Resources())
    return comparison, {
        "network": workload.name,
        "live MACs": f"{_count_macs(pruned) / _count_macs(graph):.0%}",
        "segments": len(design.segments),
        **_describe_design("", cycles, resources),
        **_describe_design("FINN's ", baseline.cycles, baseline.resources),
        "FINN's MACs on LUTs": f"{baseline.lut_mac_count / _count_macs(pruned):.0%}",
        "gain": comparison.format_gain(cycles, resources),
        "planning CPU seconds": round(compile_seconds),
    }


def _estimate_cycles(accelerator: Accelerator, frames: Sequence[Frame]) -> int:
    return estimate_timing(accelerator, frames).cycles


def compute_frame_interval(
    design: Design,
    frames: np.ndarray,
    count_cycles: Callable[[Accelerator, Sequence[Frame]], int] = _estimate_cycles,
) -> float:
    """Return the steady-state cycles a frame: what a second back-to-back pass over `frames` adds.

    This excludes the pipeline's latency, as the model of FINN does.
    """
    added_cycles = sum(
        count_cycles(accelerator, [*inputs, *inputs]) - count_cycles(accelerator, inputs)
        for accelerator, inputs in iter_accelerator_inputs(design, frames)
    )
    return added_cycles / len(frames)


def check_models(comparison: Comparison, checks: Sequence[str]) -> dict[str, object]:
    """Return a row with the errors of skipflow's models, and the gain after correcting them."""
    row: dict[str, object] = {"network": comparison.name}
    design, cycles = comparison.design, comparison.cycles
    resources: measure.ResourceCounts = comparison.resources
    if "rtl" in checks:
        frames = comparison.frames[
            : max(_MIN_SIMULATED_FRAMES, int(_MIN_SIMULATED_CYCLES / cycles))
        ]
        simulated = compute_frame_interval(design, frames, compare.simulate_cycles)
        ratio = compute_frame_interval(design, frames) / simulated
        row |= {"RTL cycles": round(simulated, 1), "cycle model's error": f"{ratio - 1:+.1%}"}
        cycles /= ratio
    if "yosys" in checks:
        resources = estimate = skipflow.synth(design)
        for label, field in (("LUT", "lut"), ("DSP", "dsp"), ("BRAM36", "bram36")):
            count, modelled = getattr(estimate, field), getattr(comparison.resources, field)
            row[f"Yosys' {label}"] = count
            row[f"{label} model's error"] = f"{modelled / count - 1:+.1%}" if count else "n/a"
        row |= {"logic depth": estimate.logic_depth, "in ap_clk2x": estimate.fast_logic_depth}
    return row | {"gain": comparison.format_gain(cycles, resources)}


def _describe_design(prefix: str, cycles: float, resources: Resources) -> dict[str, object]:
    fractions = measure.compute_fractions(resources)
    columns = {
        "cycles": round(cycles),
        "LUT": round(resources.lut),
        "DSP": round(resources.dsp),
        "BRAM36": resources.bram36,
        "bound": max(fractions, key=fractions.__getitem__),
        "cost": round(measure.compute_cost(cycles, resources), 2),
    }
    return {prefix + name: value for name, value in columns.items()}


def _count_macs(graph: Graph) -> int:
    shapes = graph.infer_shapes()
    convs = [(node.op, shapes[node.output]) for node in graph.nodes if isinstance(node.op, Conv)]
    return sum(conv.weights.size * height * width for conv, (_, height, width) in convs)
