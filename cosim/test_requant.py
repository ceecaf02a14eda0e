from dataclasses import replace

import numpy as np
import pytest

from cosim import harness
from cosim.case import Case
from cosim.harness import check_kernel
from cosim.hls_harness import check_hls_kernel, select_tdata
from cosim.stimuli import (
    NARROW8,
    S2,
    S4,
    U2,
    U4,
    LayerConfig,
    build_channel_stream,
    generate_probe_sums,
)
from skipflow.hardware.folding import Folding
from skipflow.hardware.ops import build_kernel_chain
from skipflow.ir.integers import IntRange

CONFIGS = {
    "relu8": LayerConfig(folding=Folding(1, 4, 4, False)),
    "padded-beat": LayerConfig(output_channels=5, folding=Folding(1, 3, 3, False)),
    "narrow8": LayerConfig(output_range=NARROW8, folding=Folding(1, 4, 4, False)),
    "narrow4-folded-banks": LayerConfig(
        output_range=IntRange(-7, 7),
        output_channels=5,
        bank_count=2,
        folding=Folding(1, 3, 1, False),
    ),
    "signed2": LayerConfig(output_range=S2, folding=Folding(1, 4, 2, False)),
    "relu-above-zero-point": LayerConfig(
        output_range=IntRange(3, 30), folding=Folding(1, 2, 2, False)
    ),
    "shifts8-folded-banks": LayerConfig(
        uses_shifts=True, output_channels=5, bank_count=2, folding=Folding(1, 3, 3, False)
    ),
    "shifts-narrow4": LayerConfig(
        output_range=IntRange(-7, 7), uses_shifts=True, folding=Folding(1, 4, 2, False)
    ),
    "shifts-above-one": LayerConfig(
        input_channels=1,
        input_range=U2,
        weight_range=S2,
        uses_shifts=True,
        output_channels=5,
        folding=Folding(1, 5, 5, False),
    ),
    "thresholds-folded-banks": LayerConfig(
        output_range=S4,
        threshold_rows=5,
        output_channels=5,
        bank_count=2,
        folding=Folding(1, 4, 2, False),
    ),
    "thresholds-shared": LayerConfig(
        threshold_rows=1, bank_count=2, folding=Folding(1, 2, 2, False)
    ),
    "wider-than-the-sums": LayerConfig(
        output_range=U4, step_scale=8, folding=Folding(1, 4, 4, False)
    ),
    "thresholds-27-units": LayerConfig(
        output_range=S2, threshold_rows=27, output_channels=27, folding=Folding(1, 27, 27, False)
    ),
}


def build_requant_case(config):
    """Return the kernel, its RTL case, and each bank's accumulator values."""
    rng = np.random.default_rng(0)
    layer, plan = config.build(rng)
    sums = [
        generate_probe_sums(activation, config.output_channels, rng)
        for activation in layer.activations
    ]
    results = [activation(x) for activation, x in zip(layer.activations, sums, strict=True)]
    folding, (*_, kernel) = plan.folding, build_kernel_chain(layer, plan)
    expected = build_channel_stream(results, plan, folding.beat_channels, config.output_range.bits)
    inputs = build_channel_stream(
        sums, plan, folding.pe, layer.accumulator_range.bits, range(len(sums))
    )
    assert config.threshold_rows or layer.requant_params.shifts == config.uses_shifts
    cycles = len(expected) + kernel.latency - (folding.pe // folding.beat_channels - 1)
    return kernel, Case({"s": inputs}, {"m": expected}, range(cycles, cycles + 1)), sums


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_requant(tmp_path, language, config):
    kernel, case, sums = build_requant_case(config)
    if language == "hls":
        layer, frames = kernel.layer, [(x, bank) for bank, x in enumerate(sums)]
        beats = [x[0].size * config.folding.count_folds(layer) for x in sums]
        streams = select_tdata(case.inputs["s"]), case.outputs["m"]
        check_hls_kernel(
            tmp_path,
            kernel,
            config.folding.pe * layer.accumulator_range.bits,
            frames,
            beats,
            *streams,
        )
        return
    check_kernel(tmp_path, kernel.build_rtl_instance(), case)


def test_requant_with_parameters_in_block_ram(tmp_path):
    folding = Folding(1, 1, 1, False)
    config = LayerConfig(output_range=U2, output_channels=128, bank_count=2, folding=folding)
    kernel, case, _ = build_requant_case(config)
    assert kernel.estimate_resources().bram36
    bench = harness.build_kernel_bench(kernel.build_rtl_instance(), case)
    harness.check_bench(tmp_path, replace(bench, test_filter="full_rate"))


def test_threshold_tables_use_block_ram_as_the_planner_models(tmp_path):
    """The deepest table has the minimum depth for block RAM."""
    config = LayerConfig(
        output_range=U4, threshold_rows=16, output_channels=16, folding=Folding(1, 1, 1, False)
    )
    kernel, case, _ = build_requant_case(config)
    depth = max(map(len, kernel.build_rtl_instance().memories.values()))
    assert kernel.estimate_resources().bram36 and depth == 512
    bench = harness.build_kernel_bench(kernel.build_rtl_instance(), case)
    check = f"""
        module style_check #(parameter bit IS_EXPECTED_STYLE = 0);
          initial assert (IS_EXPECTED_STYLE);
        endmodule
        bind sf_rom style_check #(BLOCK == (DEPTH == {depth})) u_style ();
    """
    harness.check_bench(
        tmp_path, replace(bench, files=bench.files | {"style.sv": check}, test_filter="full")
    )
