"""A layer's parallelism. It determines throughput and resources, and never changes the result."""

from dataclasses import dataclass

import numpy as np

from skipflow.hardware.conv_layer import ConvLayer
from skipflow.hardware.layer import Layer
from skipflow.ir.records import stored_record

MAX_BEAT_CHANNELS = 256  # the names of the threshold memory files have two hex digits for the unit
#: "skip" multiplies only the values that differ from the skip value. "dense" multiplies every
#: value, and "lut" does so by table lookup, for 1 and 2 bits.
ENGINES = ("skip", "dense", "lut")


@stored_record("Folding", beat_channels="units")
@dataclass(frozen=True)
class Folding:
    """The parallelism of one layer."""

    lanes: int  # values of one group that a convolution multiplies in a cycle
    pe: int  # output channels computed at once; with groups, a divisor or multiple of a group's
    beat_channels: int  # output channels in a beat; divides `pe`
    block_rom: bool  # weights in block RAM, rather than LUTs
    input_channels: int = 0  # in an input beat; it divides the channel count. 0: a whole group.
    engine: str = "skip"  # of a convolution: one of `ENGINES`
    compactor_lanes: int = 0  # values that the compactor selects in a cycle; 0: `lanes`
    weights_per_dsp: int = 0  # 0: as many as fit
    double_rate: bool = False  # the MAC array runs on the doubled clock
    lut_multipliers: bool = False  # the "skip" or "dense" engine multiplies in LUTs, not in DSPs

    def get_input_channels(self, layer: Layer) -> int:
        """Return the number of channels in one beat of the layer's first input."""
        return self.input_channels or layer.first_input.shape[0] // layer.groups

    def get_compactor_lanes(self) -> int:
        return self.compactor_lanes or self.lanes

    def count_input_beats(self, layer: Layer) -> int:
        """Return the number of beats in one pixel of the layer's first input."""
        return layer.first_input.shape[0] // self.get_input_channels(layer)

    def count_folds(self, layer: Layer) -> int:
        """Return the number of passes over the output channels, summed over all groups."""
        return -(-layer.output.shape[0] // self.pe)

    def count_output_beats(self, layer: Layer) -> int:
        return self.count_folds(layer) * self.pe // self.beat_channels

    def count_group_folds(self, layer: ConvLayer) -> int:
        """Return the number of folds in one group."""
        return max(1, self.count_folds(layer) // layer.groups)

    def get_beat_cycles(self, layer: ConvLayer) -> float:
        """Return the base clock's cycles in which the MAC array processes one input beat."""
        return max(1, self.count_group_folds(layer) / (1 + self.double_rate))

    def count_sets(self, layer: ConvLayer) -> int:
        """Return the number of groups in an input beat, which are computed in parallel."""
        return max(1, layer.groups // self.count_input_beats(layer))

    def count_group_beats(self, layer: ConvLayer) -> int:
        """Return the number of input beats that hold one group."""
        return max(1, self.count_input_beats(layer) // layer.groups)

    def count_lane_dsps(self, layer: ConvLayer) -> int:
        """Return the number of DSPs that multiply one lane's value."""
        products = self.pe // self.count_sets(layer) * layer.live_column_count
        if self.engine == "lut" or self.lut_multipliers:
            return 0
        return -(-products // (self.weights_per_dsp or layer.macs_per_dsp))

    def count_dsps(self, layer: Layer) -> int:
        if not isinstance(layer, ConvLayer):
            return 0
        return self.count_sets(layer) * self.lanes * self.count_lane_dsps(layer)

    def count_peak_macs(self, layer: ConvLayer) -> int:
        """Return the number of MACs that the MAC array can do in one cycle of the base clock."""
        return self.lanes * self.pe * layer.live_column_count * (1 + self.double_rate)

    def group_by_fold(self, values: np.ndarray) -> np.ndarray:
        """Return [bank, channel, ...] as [bank, fold, pe, ...], with zeros for missing channels."""
        missing = [(0, 0), (0, -values.shape[1] % self.pe), *[(0, 0)] * (values.ndim - 2)]
        return np.pad(values, missing).reshape(len(values), -1, self.pe, *values.shape[2:])

    def group_by_beat(self, values: np.ndarray) -> np.ndarray:
        """Return [bank, channel, ...] as [(bank, output beat), channel in the beat, ...]."""
        return self.group_by_fold(values).reshape(-1, self.beat_channels, *values.shape[2:])


@stored_record("LayerPlan", skip_values="backgrounds")
@dataclass(frozen=True)
class LayerPlan:
    """The planner's choices for one layer."""

    folding: Folding
    skip_values: tuple[tuple[int, ...], ...]  # [bank][channel]: the value that a convolution skips
    fifo_depths: tuple[int, ...]  # pixels queued before each input; 0 for no FIFO
    lut_buffers: bool = False  # its FIFOs and line buffer are in LUTs, whatever their depth
