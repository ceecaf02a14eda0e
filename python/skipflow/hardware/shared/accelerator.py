"""A network that runs on the shared engine."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.network import Frame
from skipflow.hardware.shared.config import EngineConfig
from skipflow.hardware.shared.lowering import lower_network
from skipflow.hardware.shared.program import Program, build_program
from skipflow.hardware.shared.quantizer import Quantizer
from skipflow.ir.integers import Shape
from skipflow.ir.records import stored_record

_MAX_CACHED_PROGRAMS = 16


@stored_record("EnginePlan")
@dataclass(frozen=True)
class EnginePlan:
    """The engine, and the constants that are too slow to derive each time a design is loaded."""

    config: EngineConfig
    quantizers: tuple[tuple[Quantizer | None, ...], ...]  # for each bank and layer


@dataclass(frozen=True)
class SharedAccelerator(Accelerator):
    """An accelerator that has a program for each frame size and bank, instead of layer plans."""

    engine: EnginePlan = field(kw_only=True)

    @property
    def double_rate(self) -> bool:
        return self.engine.config.double_rate

    @property
    def dsp_count(self) -> int:
        return self.engine.config.dsp_count

    @property
    def peak_macs(self) -> int:
        return self.engine.config.peak_macs

    @cached_property
    def _programs(self) -> dict[tuple[int, tuple[Shape, ...]], Program]:
        return {}

    def get_program(self, bank: int = 0, shapes: Sequence[Shape] | None = None) -> Program:
        """Return the program for `bank` and the input `shapes`, which default to the largest.

        Raises:
            EngineLimitError: The engine cannot run a layer.
        """
        key = bank, tuple(shapes or (tensor.shape for tensor in self.network.inputs))
        if key not in self._programs:
            if len(self._programs) == _MAX_CACHED_PROGRAMS:
                del self._programs[next(iter(self._programs))]
            config, is_dense = self.engine.config, self.network.layers[0].skip == "off"
            lowered = lower_network(
                config, self.network, bank, self.engine.quantizers[bank], key[1]
            )
            self._programs[key] = build_program(config, lowered, is_dense)
        return self._programs[key]

    def get_frame_program(self, frame: Frame) -> Program:
        return self.get_program(frame.bank, [tensor.shape for tensor in frame.tensors])

    def encode_frame(self, frame: Frame, workspace: np.ndarray | None = None) -> np.ndarray:
        """Write the inputs of `frame` to the bytes `workspace`, or to new ones, and return them."""
        program = self.get_frame_program(frame)
        if workspace is None:
            workspace = np.zeros(program.workspace_bytes, np.uint8)
        fill_values = [*map(self.network.get_empty_value, self.network.inputs)]
        program.write_inputs(workspace, frame.tensors, fill_values)
        return workspace
