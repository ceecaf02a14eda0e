"""Each layer's possible foldings, with the resources and cycles of each.

The cycles answer "how fast is this layer alone, if it is never starved or blocked?", for hundreds
of foldings at once, on sampled rows. `timing.py` then simulates the few complete plans that the
search selects.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skipflow.compiler.planner.calibration import LayerStatistics
from skipflow.compiler.planner.conv_options import ConvOptions
from skipflow.compiler.planner.objective import Objective
from skipflow.hardware.beat_format import BeatFormat
from skipflow.hardware.conv_layer import ConvLayer
from skipflow.hardware.folding import Folding, LayerPlan
from skipflow.hardware.layer import Layer
from skipflow.hardware.ops import build_kernel_chain, get_descriptor
from skipflow.hardware.resources import sum_resources

#: A list of distinct formats, and the index into it for each folding.
FormatChoices = tuple[list[BeatFormat], np.ndarray]


@dataclass(frozen=True)
class FoldingOptions:
    """The arrays have a row for each folding."""

    layer: Layer
    foldings: list[Folding]
    cycles: np.ndarray  # for each band of rows, when never starved or blocked
    resources: np.ndarray  # as `Resources`

    @cached_property
    def input_formats(self) -> list[FormatChoices]:
        """The formats in which the foldings read each input."""
        descriptor = get_descriptor(self.layer.op)
        formats = (descriptor.get_input_formats(self.layer, item) for item in self.foldings)
        return [*map(_index_formats, zip(*formats, strict=True))]

    @cached_property
    def output_formats(self) -> FormatChoices:
        beat_counts = (folding.count_output_beats(self.layer) for folding in self.foldings)
        widths = (folding.beat_channels for folding in self.foldings)
        return _index_formats(tuple(map(BeatFormat, widths, beat_counts, strict=True)))


def enumerate_options(layer: Layer, stats: LayerStatistics, objective: Objective) -> FoldingOptions:
    """Return the foldings of `layer` within the DSP budget of `objective`, evaluated on `stats`."""
    if isinstance(layer, ConvLayer):
        return FoldingOptions(layer, *ConvOptions(layer, stats, objective).select_foldings())
    descriptor = get_descriptor(layer.op)
    candidates = descriptor.enumerate_foldings(layer)
    foldings = [item for item in candidates if item.count_dsps(layer) <= objective.budget.dsp]
    step_cycles = [descriptor.count_step_cycles(layer, folding) for folding in foldings]
    cycles = np.outer(step_cycles, stats.scan_steps).astype(np.float32)
    chains = (build_kernel_chain(layer, LayerPlan(folding, (), ())) for folding in foldings)
    resources = [sum_resources(kernel.estimate_resources() for kernel in chain) for chain in chains]
    return FoldingOptions(layer, foldings, cycles, np.array(resources))


def _index_formats(formats: tuple[BeatFormat, ...]) -> FormatChoices:
    indices = {beat_format: index for index, beat_format in enumerate(dict.fromkeys(formats))}
    return list(indices), np.array([indices[beat_format] for beat_format in formats])
