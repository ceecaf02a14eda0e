"""Random graphs with random foldings, in simulation. Only `make graphs` runs this file."""

import os

import numpy as np
import pytest

import skipflow
from skipflow.report.summary import estimate_cycles
from tests.random_graphs import RandomGraph
from tests.random_plans import draw_design

GRAPH_COUNT = int(os.environ.get("GRAPHS") or 1)
# The random frames exceed the quantizers' ranges on purpose.
pytestmark = pytest.mark.filterwarnings("ignore:.*saturates")


@pytest.mark.parametrize("backend", ["rtl", "hls"])
@pytest.mark.parametrize("seed", range(2000, 2000 + GRAPH_COUNT))
def test_any_foldings_equal_the_golden_model(tmp_path, seed, backend):
    graph = RandomGraph(seed)
    design = draw_design(graph.write(tmp_path / "m.onnx"), np.random.default_rng(seed), 4)
    frames = graph.generate_frames(3)
    expected, result = (skipflow.run(design, frames, name) for name in ("cpu", backend))
    np.testing.assert_equal(
        (result.outputs, *result.other_outputs), (expected.outputs, *expected.other_outputs)
    )
    if result.cycles:
        estimate = len(result.outputs) * estimate_cycles(design, frames)
        assert estimate == pytest.approx(result.cycles, rel=0.05)
