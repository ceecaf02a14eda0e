"""Plans a design for the shared engine."""

from collections.abc import Sequence
from dataclasses import replace

from skipflow.compiler.planner.calibration import generate_noise_frame
from skipflow.compiler.shared.profile import profile_engine
from skipflow.compiler.shared.quantizers import fit_quantizer
from skipflow.design.design import Design
from skipflow.design.profile import Profile
from skipflow.hardware.boards import BOARDS
from skipflow.hardware.network import Frame
from skipflow.hardware.shared.accelerator import EnginePlan, SharedAccelerator
from skipflow.hardware.shared.config import EngineConfig
from skipflow.util.errors import SkipflowError
from skipflow.util.progress import ProgressCallback, ignore_progress

_FAMILY = "xcup"  # of the boards with four 128-bit ports to DDR, and DSPs of 27 bits


def plan_engine(
    design: Design,
    config: EngineConfig,
    dsp: int | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Design:
    """Return the partitioned `design` with a plan for each segment, and no profiles.

    Raises:
        SkipflowError: The engine exceeds the board or `dsp`, or it cannot run a node.
    """
    if BOARDS[design.board].family != _FAMILY:
        names = ", ".join(name for name, board in BOARDS.items() if board.family == _FAMILY)
        raise SkipflowError(f"the shared engine does not fit {design.board}; choose from {names}")
    if dsp is not None and dsp < config.dsp_count:
        raise SkipflowError(
            f"the shared engine has {config.dsp_count} DSPs, not {dsp}; raise --dsp"
        )
    if design.skip == "column":
        raise SkipflowError("the shared engine has no skip mode 'column'; use --skip value or off")
    banks, segments = range(len(design.bank_graphs)), []
    for segment, network in zip(design.segments, design.networks, strict=True):
        by_layer = []
        for index, layer in enumerate(network.layers):
            progress("fitting the requantizers", index, len(network.layers))
            by_layer.append([fit_quantizer(layer, bank) for bank in banks])
        segments.append(
            replace(segment, engine=EnginePlan(config, (*zip(*by_layer, strict=True),)))
        )
    design = replace(design, segments=(*segments,))
    for accelerator in design.shared_accelerators:
        for bank in banks:
            progress("scheduling the layers", bank, len(banks))
            accelerator.get_program(bank)
    return design


def profile_design(design: Design, inputs: Sequence[Sequence[Frame]], fps: float | None) -> Design:
    """Return the planned `design` with profiles, if there are calibration frames.

    Args:
        design: The result of `plan_engine`.
        inputs: For each calibration frame, the input of each segment.
        fps: The frame rate that the design must reach in the cycle model.

    Raises:
        SkipflowError: The design does not reach `fps`.
    """
    accelerators, profiles = design.shared_accelerators, list[Profile]()
    if inputs:
        profiles = [*map(profile_engine, accelerators, zip(*inputs, strict=True), strict=True)]
        pairs = zip(design.segments, profiles, strict=True)
        design = replace(
            design, segments=(*(replace(item, profile=profile) for item, profile in pairs),)
        )
    if fps is not None:
        cycles = sum(profile.interval for profile in profiles or map(profile_noise, accelerators))
        if (reached := BOARDS[design.board].clock_mhz * 1e6 / cycles) < fps:
            fix = "lower --fps" + ", or add --double-rate" * (not accelerators[0].double_rate)
            raise SkipflowError(
                f"the shared engine reaches {reached:,.1f} frames a second, not {fps:,g}; {fix}"
            )
    return design


def profile_noise(accelerator: SharedAccelerator) -> Profile:
    """Return the profile of one frame of the largest size, of which half is random values."""
    network = accelerator.network
    frame = generate_noise_frame(network, [tensor.shape for tensor in network.inputs])
    return profile_engine(accelerator, [frame])
