"""The real-time deblurrer's configuration for each board.

Block RAM limits the network's plans, because the tile restorer needs most of it. They were
tuned with the cycle model, since the planner does not size FIFOs one by one. They depend on no
weight or skip value.
"""

from dataclasses import replace
from itertools import pairwise

from skipflow.apps.deblur.fixed_point.config import CoreConfig
from skipflow.design.design import Design
from skipflow.hardware.folding import Folding
from skipflow.hardware.resources import Resources
from skipflow.util.errors import SkipflowError

_SMALL_CORE = CoreConfig(size=256, lane_count=2, use_uram=True)
CORE_CONFIGS = {"zcu102": CoreConfig(), "zcu104": _SMALL_CORE, "kv260": _SMALL_CORE}
#: The tile restorer, the edge engine and their interconnect, by grid size, with a margin.
CORE_RESOURCES = {512: Resources(80_000, 450, 520), 256: Resources(30_000, 150, 84, 16)}

_WINDOWS, _WIDTH = [(3, 3)] * 5, 32  # of the networks that the plans are for
_ROW_DEPTH = 512  # a layer with a FIFO of this depth has its buffers in LUTs, to save block RAM
_LayerChoices = list[tuple[Folding, int]]  # each layer's folding and input FIFO depth


def get_core_config(board: str) -> CoreConfig:
    """Return the tile restorer's parameters for `board`, or raise `SkipflowError`."""
    if board not in CORE_CONFIGS:
        choices = ", ".join(CORE_CONFIGS)
        raise SkipflowError(f"board is {board!r}; the real-time deblurrer fits {choices}")
    return CORE_CONFIGS[board]


def apply_realtime_plan(design: Design, board: str) -> Design:
    """Return `design` for `board`. Unless it has the shipped model's layers, it keeps its plan."""
    layers = design.networks[0].layers
    channels = [layer.output.shape[0] for layer in layers]
    is_chain = all(layer.inputs == (before.output,) for before, layer in pairwise(layers))
    windows = [layer.op.weights.shape[2:] for layer in design.networks[0].conv_layers]
    if not (is_chain and windows == [(3, 3)] * len(layers) == _WINDOWS and max(channels) <= _WIDTH):
        return replace(design, board=board)
    choices = _choose_fast_layers(channels) if board == "zcu102" else _choose_small_layers(channels)
    plans = [
        replace(plan, folding=folding, fifo_depths=(depth,), lut_buffers=depth == _ROW_DEPTH)
        for plan, (folding, depth) in zip(design.segments[0].plans, choices, strict=True)
    ]
    segment = replace(design.segments[0], plans=tuple(plans), profile=None)
    return replace(design, board=board, segments=(segment,))


def _choose_fast_layers(channels: list[int]) -> _LayerChoices:
    """No layer is folded. Two weights a DSP allow cascades, which save LUTs where DSPs suffice."""
    first, second, third, fourth, _ = channels
    return [
        (Folding(3, first, first, False, engine="dense", weights_per_dsp=2), 0),
        (Folding(10, second, second, True, weights_per_dsp=2), 64),
        (Folding(10, third, third, True), _ROW_DEPTH),
        (Folding(10, fourth, fourth, True, weights_per_dsp=2), _ROW_DEPTH),
        (Folding(3 * fourth, 1, 1, False, engine="dense", weights_per_dsp=2), 2),
    ]


def _choose_small_layers(channels: list[int]) -> _LayerChoices:
    """The weights are in LUTs, so that only the line buffers need block RAM."""
    hidden_pes = [count + -count % 4 for count in channels[1:-1]]
    return [
        (Folding(3, 4, 4, False, engine="dense", weights_per_dsp=2), 0),
        *((Folding(1, pe, 4, False, weights_per_dsp=2), 16) for pe in hidden_pes),
        (Folding(4, 1, 1, False, weights_per_dsp=2), 16),
    ]
