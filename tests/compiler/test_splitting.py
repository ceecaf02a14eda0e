import numpy as np
import pytest

import skipflow
from bench.synthetic import ConvSpec, QuantizerRange, write_random_chain
from skipflow.cli import main
from skipflow.compiler import splitting
from skipflow.compiler.frontend.importer import lower_model
from skipflow.compiler.partitioning import partition_graphs
from skipflow.design.design import Design, Segment
from skipflow.hardware import netlist
from skipflow.hardware.boards import BOARDS
from skipflow.ir.conv import Conv
from tests.random_graphs import RandomGraph


@pytest.mark.parametrize("first_seed", [0, 30])
def test_split_puts_every_conv_in_a_single_input_single_output_segment(tmp_path, first_seed):
    for seed in range(first_seed, first_seed + 30):
        path = RandomGraph(seed).write(tmp_path / "m.onnx")
        banks, spans = partition_graphs([lower_model(path)], path)
        unsplit = Design(
            banks, "zcu102", "value", tuple(Segment(span.start, span.stop, ()) for span in spans)
        )
        design = splitting.split_design(unsplit)
        fpga_indices = [
            index for segment in design.segments for index in range(segment.start, segment.stop)
        ]
        convs = {index for index, node in enumerate(banks[0].nodes) if isinstance(node.op, Conv)}
        assert len(fpga_indices) == len(set(fpga_indices)) and convs <= set(fpga_indices)
        assert all(len(network.inputs) == len(network.outputs) == 1 for network in design.networks)
        if sum(len(network.inputs + network.outputs) for network in unsplit.networks) == 2:
            assert design.segments == unsplit.segments


def test_bitstream_contains_only_segments_that_fit(tmp_path, run_cli_expect_error, capfd):
    """Each layer's line buffers use most of the block RAM."""
    path = write_random_chain(
        tmp_path / "m.onnx", (20, 3, 8000), QuantizerRange(), [ConvSpec(20), ConvSpec(2)]
    )
    command = [
        "compile",
        str(path),
        "-o",
        str(tmp_path / "design"),
        "--board",
        "pynq-z2",
        "--dsp",
        "4",
    ]
    assert "add --split" in run_cli_expect_error(*command)
    assert main([*command, "--split"]) == 0
    assert "2, of which 1 fit the board together" in capfd.readouterr().out
    design = skipflow.load_design(tmp_path / "design")
    # The first segment has more MACs.
    assert [segment.in_bitstream for segment in design.segments] == [True, False]
    assert (
        netlist.estimate_resources(design.bitstream_accelerators[0]).bram36
        < BOARDS["pynq-z2"].bram36
    )
    frames = np.random.default_rng(0).integers(0, 256, (1, 20, 3, 9))
    unsplit = skipflow.compile_model(path, max_size=(3, 9))
    assert np.array_equal(
        *(skipflow.run(candidate, frames).outputs for candidate in (design, unsplit))
    )
