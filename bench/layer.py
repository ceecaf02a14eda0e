"""One 8-bit 3x3 layer of about 128 DSPs, against FINN."""

import tempfile
from pathlib import Path

import skipflow
from bench import compare, finn_baseline
from bench.synthetic import ConvSpec, QuantizerRange, generate_sparse_frames, write_random_chain
from bench.tables import print_table

_DIMENSION, _FRAME_COUNT, _DSP, _CALIBRATION_DENSITY = 64, 4, 128, 0.24


def run_benchmark(channels: int, rate: str) -> None:
    shape = (_FRAME_COUNT, channels, _DIMENSION, _DIMENSION)
    with tempfile.TemporaryDirectory() as directory:
        model = write_random_chain(
            Path(directory, "layer.onnx"), shape[1:], QuantizerRange(), [ConvSpec(channels)]
        )
        calibration = generate_sparse_frames(shape, _CALIBRATION_DENSITY, seed=0)
        design = skipflow.compile_model(
            model, calibration, dsp=_DSP, double_rate=compare.RATES[rate]
        )
    (accelerator,) = design.accelerators
    frames_by_density = {
        density: compare.quantize_frames(
            design, list(generate_sparse_frames(shape, density, seed=1)), [0] * _FRAME_COUNT
        )
        for density in (0.13, _CALIBRATION_DENSITY, 0.5, 1.0)
    }
    our_resources = skipflow.synth(design)
    baselines = finn_baseline.measure_baselines(
        accelerator, frames_by_density[_CALIBRATION_DENSITY], compare.RATES[rate]
    )
    title = f"One layer, {channels} to {channels} channels, {rate} rate"
    print_table(f"{title}: Yosys' estimates", compare.build_resource_rows(our_resources, baselines))
    rows = []
    for density, frames in frames_by_density.items():
        simulation = compare.simulate_frames(accelerator, frames)
        rows.append(
            compare.build_speed_row(
                f"{density:.0%} non-zero", accelerator, simulation, our_resources, baselines
            )
        )
    print_table(f"{title}: simulated, for one {_DIMENSION}x{_DIMENSION} frame", rows)
