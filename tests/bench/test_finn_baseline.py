import pytest

import skipflow
from bench import compare, finn_baseline
from bench.synthetic import ConvSpec, QuantizerRange, generate_sparse_frames, write_random_chain


def test_sparse_frames_have_requested_density_and_uneven_channels():
    nonzero = generate_sparse_frames((2, 16, 64, 64), 0.24, seed=0) != 0
    assert abs(nonzero.mean() - 0.24) < 0.001
    by_channel = nonzero.mean(axis=(0, 2, 3))
    assert by_channel.max() > 5 * by_channel.min()
    assert (nonzero[..., 1:] & nonzero[..., :-1]).mean() > 2 * 0.24**2


@pytest.mark.slow
def test_stock_finn_is_exact_and_fully_utilized_but_costs_more(tmp_path):
    shape = (2, 4, 32, 32)
    path = write_random_chain(tmp_path / "m.onnx", shape[1:], QuantizerRange(), [ConvSpec(4)])
    design = skipflow.compile_model(path, generate_sparse_frames(shape, 0.24, 0), dsp=8)
    (accelerator,) = design.accelerators
    frames = compare.quantize_frames(design, generate_sparse_frames(shape, 0.24, 1), [0, 0])
    finn_design = finn_baseline.fold_baseline(accelerator, (32, 32))
    simulation, finn_cycles, finn_dsps = (
        compare.simulate_frames(accelerator, frames),
        finn_design.simulate_cycles(frames),
        finn_design.estimate_resources().dsp,
    )
    assert 0.97 < simulation.dense / (2 * finn_dsps) / finn_cycles <= 1
    assert finn_cycles * finn_dsps > 2.5 * simulation.cycles * design.dsp_count


@pytest.mark.slow
def test_pumped_finn_has_half_the_dsps_at_the_same_base_clock_cycles(tmp_path):
    shape = (1, 4, 16, 16)
    path = write_random_chain(tmp_path / "m.onnx", shape[1:], QuantizerRange(), [ConvSpec(2)])
    design = skipflow.compile_model(path, dsp=4)
    (accelerator,) = design.accelerators
    frames = compare.quantize_frames(design, generate_sparse_frames(shape, 0.5, 1), [0])
    finn_design = finn_baseline.fold_baseline(accelerator, shape[2:], pumped=True)
    ((layer, folding),) = finn_design.foldings.items()
    dsp_count, mac_count = finn_design.estimate_resources().dsp, layer.op.weights.size * 16 * 16
    # Two 8-bit products per DSP and DSP cycle, and two DSP cycles per base clock cycle.
    assert dsp_count == finn_baseline.count_dsps(layer, folding) == folding.pe * folding.simd / 4
    assert 0.93 < mac_count / (4 * dsp_count) / finn_design.simulate_cycles(frames) <= 1


def test_a_layer_with_one_input_channel_is_not_pumped():
    (accelerator,) = skipflow.load_deblurrer().design.accelerators
    first, *others = finn_baseline.fold_baseline(
        accelerator, (32, 32), 0.01, pumped=True
    ).foldings.values()
    assert first.simd == 1 and not first.pumped
    assert all(folding.pumped for folding in others)
