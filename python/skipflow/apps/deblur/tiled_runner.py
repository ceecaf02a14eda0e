"""Runs a deblurrer's weight banks on inputs of any size, and counts the cycles."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from skipflow.apps.deblur.model import Deblurrer
from skipflow.apps.deblur.tiles import run_tiled
from skipflow.runtime.runner import run
from skipflow.util.host_time import pause_host_clock

#: Receives the bank index and the input frames of each accelerator run.
FrameCallback = Callable[[int, list[np.ndarray]], None]


@dataclass
class TiledRunner:
    """A callable that maps a bank index and [channels, height, width] inputs to the outputs."""

    deblurrer: Deblurrer
    backend: str
    on_frames: FrameCallback | None
    cycles: int | None = None  # of all calls so far; None if the backend does not count cycles

    def __call__(self, bank: int, inputs: np.ndarray) -> np.ndarray:
        def run_frames(frames: list[np.ndarray]) -> list[np.ndarray]:
            if self.on_frames:
                self.on_frames(bank, frames)
            with nullcontext() if self.backend == "pynq" else pause_host_clock():
                result = run(design, frames, self.backend, [bank] * len(frames))
            if result.cycles:
                self.cycles = (self.cycles or 0) + result.cycles
            return result.outputs

        design = self.deblurrer.design
        return run_tiled(run_frames, inputs, design.max_size, self.deblurrer.receptive_field)
