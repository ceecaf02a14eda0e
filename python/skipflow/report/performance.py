"""A design's modelled speed, size and cost, which `compile` and `report` both show."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import NamedTuple

from skipflow.compiler.planner.calibration import fill_missing_banks, sample_frames
from skipflow.compiler.planner.fit import count_dense_macs
from skipflow.compiler.planner.planner import estimate_plan_cycles
from skipflow.compiler.planner.profile import profile_accelerator
from skipflow.compiler.shared.planner import profile_noise
from skipflow.compiler.shared.profile import profile_engine
from skipflow.design.design import Design
from skipflow.design.inputs import Inputs
from skipflow.design.profile import Profile
from skipflow.hardware import netlist
from skipflow.hardware.boards import BOARDS, Board
from skipflow.hardware.resources import Resources, sum_resources
from skipflow.report.finn_cost.estimate import estimate_design_finn_cost
from skipflow.report.finn_cost.measure import compute_cost
from skipflow.report.host_macs import count_host_macs
from skipflow.report.summary import Row, describe_layers, iter_accelerator_inputs


class ResourceUsage(NamedTuple):
    """One resource of the board."""

    name: str
    used: float
    available: int

    @property
    def fraction(self) -> float:
        return self.used / max(1, self.available)


@dataclass(frozen=True)
class FinnSummary:
    """Stock FINN's modelled design for the same layers. Its fields are those of `DesignSummary`."""

    pumped: bool
    cycles_per_frame: int
    lut: int
    dsp: int
    bram36: float
    cost: float


@dataclass(frozen=True)
class DesignSummary:
    """A design's modelled figures. docs/reference/commands.md describes each, as a JSON key."""

    figures: str
    architecture: str
    board: str
    clock_mhz: int
    double_rate: bool
    frame_source: str
    frame_count: int
    cycles_per_frame: int
    latency_cycles: int | None
    frames_per_second: float
    lut: int
    dsp: int
    bram36: float
    uram: int
    binding_resource: str
    utilization: float
    segment_count: int
    bitstream_segment_count: int
    fpga_mac_fraction: float
    cost: float
    finn: FinnSummary | None
    gain_over_finn: float | None
    layers: list[Row]

    @property
    def resources(self) -> list[ResourceUsage]:
        used = Resources(self.lut, self.dsp, self.bram36, self.uram)
        return _list_resources(used, BOARDS[self.board])


def summarize_design(design: Design, frames: Inputs | None = None) -> DesignSummary:
    """Model a design's speed, its resources and its cost against FINN. Nothing is measured.

    Args:
        design: The compiled model.
        frames: The input frames to model. The default is the design's calibration frames or, if it
            had none, synthetic noise.

    Returns:
        The figures. `dataclasses.asdict` gives the contents of `skipflow compile --json`.

    Raises:
        SkipflowError: `frames` does not match the model's inputs.
    """
    return summarize_profiles(design, *get_profiles(design, frames))


def get_profiles(design: Design, frames: Inputs | None) -> tuple[str, list[Profile]]:
    """Return the source of the profiled frames, and each accelerator's profile."""
    if frames is not None:
        profile: Callable[..., Profile] = (
            profile_engine if design.engine_config else profile_accelerator
        )
        return "input", list(starmap(profile, iter_accelerator_inputs(design, frames)))
    if stored := [segment.profile for segment in design.segments if segment.profile]:
        return "calibration", stored
    if design.engine_config:
        return "synthetic", [*map(profile_noise, design.shared_accelerators)]
    profiles = []
    for accelerator in design.accelerators:  # on the frames that the planner used
        noise = fill_missing_banks(accelerator.network, [])
        interval = estimate_plan_cycles(accelerator, sample_frames(accelerator.network, noise))
        profiles.append(profile_accelerator(accelerator, noise, interval))
    return "synthetic", profiles


def summarize_profiles(
    design: Design, frame_source: str, profiles: Sequence[Profile]
) -> DesignSummary:
    """Return the summary of `design`, for the results of `get_profiles`."""
    board = BOARDS[design.board]
    double_rate = any(accelerator.double_rate for accelerator in design.accelerators)
    if design.engine_config:
        lut, dsp, bram36, uram = design.engine_config.estimate_resources(board)
    else:
        lut, dsp, bram36, uram = sum_resources(map(netlist.estimate_resources, design.accelerators))
    used = Resources(round(lut), round(dsp), float(bram36), round(uram))
    binding = max(_list_resources(used, board), key=lambda resource: resource.fraction)
    # The segments run one at a time. An old profile has only the mean for frames of unknown size.
    # Rounding up could give less than the requested frame rate; 1e-6 absorbs floating-point error.
    cycles = max(1, int(sum(profile.interval or profile.cycles for profile in profiles) + 1e-6))
    latency = round(sum(profile.latency for profile in profiles)) or None
    cost, finn = compute_cost(cycles, used), _summarize_finn(design, double_rate)
    fpga_macs = sum(count_dense_macs(item.network) for item in design.bitstream_accelerators)
    all_macs = sum(map(count_dense_macs, design.networks)) + count_host_macs(design.bank_graphs[0])
    return DesignSummary(
        figures="modelled",
        architecture=design.architecture,
        board=design.board,
        clock_mhz=board.clock_mhz,
        double_rate=double_rate,
        frame_source=frame_source,
        frame_count=min(profile.frames for profile in profiles),
        cycles_per_frame=cycles,
        latency_cycles=latency,
        frames_per_second=board.clock_mhz * 1e6 / cycles,
        lut=round(lut),
        dsp=round(dsp),
        bram36=float(bram36),
        uram=round(uram),
        binding_resource=binding.name.lower(),
        utilization=binding.fraction,
        segment_count=len(design.segments),
        bitstream_segment_count=len(design.bitstream_accelerators),
        fpga_mac_fraction=fpga_macs / all_macs if all_macs else 1.0,
        cost=cost,
        finn=finn,
        gain_over_finn=finn.cost / cost if finn and latency else None,
        layers=describe_layers(design),
    )


def _list_resources(used: Resources, board: Board) -> list[ResourceUsage]:
    names, available = Resources._fields, (board.lut, board.dsp, board.bram36, board.uram)
    return [*map(ResourceUsage, map(str.upper, names), used, available, strict=True)]


def _summarize_finn(design: Design, pumped: bool) -> FinnSummary | None:
    if (finn := estimate_design_finn_cost(design, pumped)) is None:
        return None
    lut, dsp, bram36, _ = finn.resources
    return FinnSummary(pumped, finn.cycles, round(lut), round(dsp), bram36, finn.cost)
