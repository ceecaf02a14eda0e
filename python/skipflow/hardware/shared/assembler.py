"""Collects instructions and constants, and inserts the loads and waits that each run needs."""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from skipflow.hardware.shared import instructions
from skipflow.hardware.shared.config import EngineConfig
from skipflow.hardware.shared.instructions import (
    MAX_PENDING,
    Instruction,
    Load,
    Mode,
    Run,
    Tap,
    Target,
)


class _Slot(NamedTuple):
    """A part of a memory of constants."""

    address: int
    contents: int = -1  # the address of its constants in the program
    last_run: int = -MAX_PENDING - 1  # the index of the last run that uses it


class Assembler:
    """Builds a program. The addresses of constants are relative to the end of the instructions.

    Attributes:
        instructions: The instructions so far.
        constants: The words that they load, in blocks.
    """

    def __init__(self, config: EngineConfig) -> None:
        self.instructions: list[Instruction] = []
        self.constants: dict[bytes, int] = {}
        self._word_bytes, self._constant_words, self._run_count = config.word_bytes, 0, 0
        gain_words = instructions.TAP_COUNT * instructions.GAIN_WORDS
        requant_words = instructions.REQUANT_SLOTS * instructions.REQUANT_WORDS
        addresses = {
            Target.WEIGHTS: (0, config.weight_rows // 2),
            Target.GAINS: (0, gain_words // 2),
            Target.REQUANTS: range(0, requant_words, instructions.REQUANT_WORDS),
            Target.TABLE: (0,),
        }
        self._slots = {target: [*map(_Slot, items)] for target, items in addresses.items()}
        # Ranges of the activation memory's words.
        self._recent_accesses = deque[list[range]](maxlen=MAX_PENDING)  # the latest run first
        self._written_since_barrier = set[range]()

    def load_constants(self, target: Target, words: np.ndarray) -> int:
        """Make `words` available to the next run, and return their address in `target`."""
        if (data := words.tobytes()) not in self.constants:
            self.constants[data] = self._constant_words
            self._constant_words += len(words)
        slots, source = self._slots[target], self.constants[data]
        slot = min(slots, key=lambda slot: (slot.contents != source, slot.last_run))
        if slot.contents != source:
            pending = min(MAX_PENDING, self._run_count - 1 - slot.last_run)
            self.instructions.append(
                Load(target, False, pending, source, len(words) - 1, slot.address)
            )
        slots[slots.index(slot)] = _Slot(slot.address, source, self._run_count)
        return slot.address

    def load_activations(self, address: int, destination: range) -> None:
        """Copy words from `address` in the workspace to the activation memory."""
        conflicts = (_do_intersect([destination], ranges) for ranges in self._recent_accesses)
        pending = next((index for index, found in enumerate(conflicts) if found), MAX_PENDING)
        last_word = len(destination) - 1
        self.instructions.append(
            Load(Target.ACTIVATIONS, True, pending, address, last_word, destination.start)
        )

    def add_run(
        self, run: Run, taps: Sequence[Tap], reads: Sequence[range], writes: Sequence[range]
    ) -> None:
        """Append `run`, which reads and writes those words of the activation memory."""
        is_barrier = run.mode == Mode.STORE or _do_intersect(reads, self._written_since_barrier)
        if is_barrier:
            self._written_since_barrier.clear()
        self._written_since_barrier.update(writes)
        self._recent_accesses.appendleft([*reads, *writes])
        self.instructions += [*taps, run._replace(is_barrier=is_barrier, last_tap=len(taps) - 1)]
        self._run_count += 1


def _do_intersect(firsts: Iterable[range], seconds: Iterable[range]) -> bool:
    return any(a.start < b.stop and b.start < a.stop for a in firsts for b in seconds)
