"""The cycle model's results on the calibration frames, which a design stores."""

from dataclasses import dataclass

import numpy as np

from skipflow.ir.records import stored_record


@stored_record("LayerProfile")
@dataclass(frozen=True)
class LayerProfile:
    """One layer's profile. `busy`, `starved` and `blocked` are fractions of all cycles.

    In the remaining cycles the layer has finished.
    """

    density: float  # the nonzero fraction of its inputs; for a convolution, weighted by MACs
    busy: float
    starved: float
    blocked: float


@stored_record("Profile")
@dataclass(frozen=True, eq=False)
class Profile:
    """One accelerator's profile. `heat` is a map with a reduced resolution."""

    frames: int  # the number that were simulated
    cycles: float  # for one whole frame, with its share of the pipeline's fill time
    nonzero_macs: float  # in one whole frame
    layers: tuple[LayerProfile, ...]
    heat: np.ndarray  # the slowest convolution's cycles for each input pixel, over the first frame
    # These two are for the largest frame size, and are 0 in a design of format version 4 or older.
    interval: float = 0  # the cycles between back-to-back frames, in the steady state
    latency: float = 0  # from a single frame's first input beat to its last output beat
