"""The shipped deblurrer's accelerator against FINN, on the frames from the test images."""

import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

import skipflow
from bench import compare, finn_baseline, row_model
from bench.samples import BlurredSample, generate_builtin_samples, generate_samples
from bench.tables import print_table
from skipflow.apps.deblur.algorithm import run_restoration
from skipflow.apps.deblur.evaluation.scores import compute_psnr
from skipflow.apps.deblur.model import Deblurrer
from skipflow.apps.deblur.restore import FrameRecorder
from skipflow.apps.deblur.tiled_runner import TiledRunner
from skipflow.compiler.compile import compile_graphs
from skipflow.compiler.planner.refit import extend_fifos_to_rows
from skipflow.hardware.network import Frame
from skipflow.report.finn_cost.measure import compute_utilization

IMAGE_COUNT, _SIMULATED_IMAGE_COUNT, _CALIBRATION_IMAGE_COUNT = 200, 3, 6
_CLOCK_KHZ = 200_000


class ImageMeans(NamedTuple):
    """The means for one image, summed over its stages."""

    psnr: float
    modelled_cycles: float
    host_seconds: float  # of CPU time, outside the network


def restore_sample(
    deblurrer: Deblurrer, sample: BlurredSample
) -> tuple[np.ndarray, list[Frame], float]:
    """Restore with a known noise level; return the pixels, the frames and the host's CPU time."""
    recorder, times = FrameRecorder(), [time.process_time()]
    runner = TiledRunner(deblurrer, "cpu", recorder)

    def run_network(stage: int, tensors: np.ndarray) -> np.ndarray:
        times.append(time.process_time())
        output = runner(stage, tensors)
        times.append(time.process_time())
        return output

    pixels = run_restoration(
        sample.blurred, sample.kernel, deblurrer.weights, deblurrer.config, run_network
    )
    host_seconds = np.diff([*times, time.process_time()])[::2].sum()
    return (
        pixels,
        compare.quantize_frames(deblurrer.design, recorder.frames, recorder.banks),
        host_seconds,
    )


def replan_deblurrer(deblurrer: Deblurrer, images: Iterable[BlurredSample]) -> Deblurrer:
    """Plan the same integer network at double rate, calibrated on `images`."""
    recorder = FrameRecorder()
    for sample in images:
        skipflow.restore(sample.blurred, sample.kernel, deblurrer, "cpu", recorder)
    graphs = deblurrer.design.bank_graphs
    design = compile_graphs(graphs, Path(), recorder.frames, banks=recorder.banks, double_rate=True)
    plans = extend_fifos_to_rows(design.accelerators[0]).plans  # as the shipped design has
    segments = (replace(design.segments[0], plans=plans),)
    return replace(deblurrer, design=replace(design, segments=segments))


def model_images(deblurrer: Deblurrer, images: Iterable[BlurredSample]) -> ImageMeans:
    (accelerator,), rows = deblurrer.design.accelerators, []
    for sample in images:
        pixels, frames, host_seconds = restore_sample(deblurrer, sample)
        cycles = sum(row_model.estimate_row_cycles(accelerator, frame) for frame in frames)
        rows.append((compute_psnr(pixels, sample.sharp), cycles, host_seconds))
    return ImageMeans(*np.mean(rows, axis=0).tolist())


def simulate_images(
    deblurrer: Deblurrer, images: Iterable[BlurredSample]
) -> tuple[compare.SimulationResult, float]:
    """Simulate the images' frames; also return the ratio of RTL cycles to modelled cycles."""
    (accelerator,) = deblurrer.design.accelerators
    frames = [frame for sample in images for frame in restore_sample(deblurrer, sample)[1]]
    simulation = compare.simulate_frames(accelerator, frames)
    return simulation, simulation.cycles / sum(
        row_model.estimate_row_cycles(accelerator, frame) for frame in frames
    )


def measure_deblurrer(
    data: Path | None, model: str, split: str, rate: str = "single"
) -> dict[str, float]:
    """Print the tables, and return the mean PSNR and cost for one image."""

    def load_images(count: int) -> Iterable[BlurredSample]:
        return generate_samples(data, split, count) if data else generate_builtin_samples()

    deblurrer, title = skipflow.load_deblurrer(model), f"Deblurrer, {rate} rate"
    if compare.RATES[rate]:
        samples = generate_samples(data, "train", _CALIBRATION_IMAGE_COUNT) if data else None
        deblurrer = replan_deblurrer(deblurrer, samples or generate_builtin_samples())
    (accelerator,), stages = deblurrer.design.accelerators, deblurrer.config.stages
    means, (simulation, cycle_ratio) = (
        model_images(deblurrer, load_images(IMAGE_COUNT)),
        simulate_images(deblurrer, load_images(_SIMULATED_IMAGE_COUNT)),
    )
    # The kernel pads a blurred sample back to its latent size, so every frame is 481x321.
    height, width = simulation.frames[0].tensors[0].shape[1:]
    our_resources = skipflow.synth(deblurrer.design)
    baselines = finn_baseline.measure_baselines(
        accelerator, simulation.frames[:1], compare.RATES[rate], tolerance=0.01
    )
    print_table(f"{title}: Yosys' estimates", compare.build_resource_rows(our_resources, baselines))
    row = compare.build_speed_row(
        f"{len(simulation.frames)} frames", accelerator, simulation, our_resources, baselines
    )
    print_table(f"{title}: simulated, for one stage of one {width}x{height} frame", [row])
    cycles = means.modelled_cycles * cycle_ratio
    cost = cycles * compute_utilization(our_resources)
    row = {
        "PSNR": f"{means.psnr:.3f}",
        "modelled cycles": round(means.modelled_cycles),
        "RTL over model": f"{cycle_ratio:.4f}",
        "cycles": round(cycles),
        "cost": round(cost),
        **{
            f"gain over {name}": f"{stages * baseline.compute_cost(simulation) / cost:.2f}x"
            for name, baseline in baselines.items()
        },
        "ms at 200 MHz": f"{cycles / _CLOCK_KHZ:.2f}",
        "deconvolution ms": round(1000 * means.host_seconds),
    }
    print_table(
        f"{title}: all images and stages, by the row model scaled to the RTL's cycles", [row]
    )
    return {"psnr": means.psnr, "cost": cost}
