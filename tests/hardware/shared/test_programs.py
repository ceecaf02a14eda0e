"""The engine's programs, run by its golden model, against the integer graph's golden model."""

import os
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skipflow.hardware.shared import instructions
from skipflow.hardware.shared.config import EngineConfig
from skipflow.hardware.shared.instructions import Load, Store, Target
from skipflow.hardware.shared.program import deinterleave_words, interleave_words
from tests.shared_graphs import (
    TINY,
    TWO_PORTS,
    FeatureGraph,
    SharedGraph,
    check_programs,
    compile_graph,
)

GRAPH_COUNT = 300 if os.environ.get("GRAPHS") else 20
pytestmark = pytest.mark.filterwarnings("ignore:.*saturates")


@pytest.mark.parametrize("seed", range(GRAPH_COUNT))
def test_program_of_random_graph_equals_golden_model(tmp_path, seed):
    graph, config = SharedGraph(seed), (TINY, TWO_PORTS, EngineConfig())[seed % 3]
    check_programs(compile_graph(graph, tmp_path, config), graph.generate_frames())


def test_activations_stay_on_chip_only_where_they_fit(tmp_path):
    graph = FeatureGraph(size=(24, 16))
    design = compile_graph(graph, tmp_path, replace(TINY, activation_words=2048))
    stored_words = []
    for size in (2048, 256):
        (segment,), config = design.segments, replace(TINY, activation_words=size)
        resized = replace(
            design, segments=(replace(segment, engine=replace(segment.engine, config=config)),)
        )
        check_programs(resized, graph.generate_frames(1))
        program = resized.accelerators[0].get_program()
        stores = [item for item in program.instructions if isinstance(item, Store)]
        stored_words.append(sum(store.last_word + 1 for store in stores))
        loads = [item for item in program.instructions if isinstance(item, Load)]
        ends = [
            item.target_address + item.last_word
            for item in loads
            if item.target == Target.ACTIVATIONS
        ]
        assert max(ends) < size
    output_words = sum(view.channels[0].buffer.word_count for view in program.outputs)
    assert stored_words[0] == output_words < stored_words[1]


def test_zeros_take_no_cycles_unless_skipping_is_off(tmp_path):
    graph = FeatureGraph()
    design, frames = compile_graph(graph, tmp_path, TINY), graph.generate_frames(1)
    dense = replace(design, skip="off")
    assert check_programs(design, frames) < 0.8 * check_programs(dense, frames)
    assert check_programs(dense, {"x": 0 * frames["x"]}) == check_programs(dense, frames)


@given(
    st.integers(-(2**57), 2**57 - 1),
    st.integers(0, 2**48 - 1),
    st.integers(0, 2**21 - 1),
    st.booleans(),
)
def test_requant_fields_do_not_overlap(offset, step, tie, flip):
    params = np.array([[offset, step, tie, flip]], np.int64)
    data = instructions.encode_requants(params)
    expected = offset % 2**58 | step << 58 | tie << 106 | flip << 127
    assert int.from_bytes(data.tobytes(), "little") == expected
    np.testing.assert_array_equal(instructions.decode_requants(data), params)


def test_each_port_has_contiguous_bursts():
    words = (
        np.arange(32 * 64).astype(np.uint8).reshape(32, 64) + np.arange(32, dtype=np.uint8)[:, None]
    )
    data = interleave_words(words)
    np.testing.assert_array_equal(data[1024 + 3 * 256 + 5 * 16 :][:16], words[16 + 5, 48:])
    np.testing.assert_array_equal(deinterleave_words(data, EngineConfig()), words)
