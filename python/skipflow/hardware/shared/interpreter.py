"""The engine's golden model: executes a program in NumPy, one instruction at a time."""

from collections.abc import Sequence

import numpy as np

from skipflow.hardware.shared import instructions
from skipflow.hardware.shared.config import UNIT_BYTES
from skipflow.hardware.shared.instructions import Load, Mode, Run, Store, Tap, Target
from skipflow.hardware.shared.program import Program, deinterleave_words, interleave_words
from skipflow.hardware.shared.quantizer import compute_quotients


def interpret_program(program: Program, workspace: np.ndarray) -> list[float]:
    """Execute `program` on the bytes `workspace`, in place.

    Returns:
        The cycles that each run takes if it never waits.
    """
    engine, taps, work = _Engine(program, workspace), list[Tap](), []
    for instruction in program.instructions:
        if isinstance(instruction, Tap):
            taps.append(instruction)
        elif isinstance(instruction, Load):
            engine.load_words(instruction)
        elif isinstance(instruction, Store):
            engine.store_address = instruction.address
        elif isinstance(instruction, Run):
            work.append(engine.execute_run(instruction, taps))
            taps = []
    workspace[:] = interleave_words(engine.workspace)
    return work


class _Engine:
    def __init__(self, program: Program, workspace: np.ndarray) -> None:
        self._config = config = program.config
        self._program, self.workspace = program.words, deinterleave_words(workspace, config)
        depths = {
            Target.WEIGHTS: config.weight_rows,
            Target.GAINS: instructions.TAP_COUNT * instructions.GAIN_WORDS,
            Target.REQUANTS: instructions.REQUANT_SLOTS * instructions.REQUANT_WORDS,
            Target.TABLE: instructions.TABLE_SIZE,
            Target.ACTIVATIONS: config.activation_words,
        }
        self._memories = {
            key: np.zeros((depth, config.word_bytes), np.uint8) for key, depth in depths.items()
        }
        self._units = self._memories[Target.ACTIVATIONS].view(np.uint64).ravel()
        self._sums, self.store_address = np.zeros((0, 0), np.int64), 0

    def load_words(self, load: Load) -> None:
        source, count = self.workspace if load.is_workspace else self._program, load.last_word + 1
        memory = self._memories[Target(load.target)]
        memory[load.target_address :][:count] = source[load.address :][:count]

    def execute_run(self, run: Run, taps: Sequence[Tap]) -> float:
        y, x = np.indices((run.last_y + 1, run.last_x + 1)).reshape(2, -1, 1)
        words = [self._read_tap(tap, y, x) for tap in taps]
        cycles = float(len(taps) * len(x))
        if run.mode == Mode.STORE:
            self.workspace[self.store_address :][: len(x)] = words[0]
            return cycles
        if run.mode == Mode.MATRIX:
            sums, cycles = self._multiply_matrix(run, taps, words)
        else:
            sums = self._combine_channels(run, words)
        self._sums = sums + (self._sums << 8 * run.shifts if run.accumulates else 0)
        if run.is_final:
            addresses = run.address + y * run.y_step + x * run.x_step + np.arange(run.unit_count)
            self._units[addresses] = self._quantize_sums(run).view(np.uint64)
        beats = len(x) * -(-2 * run.unit_count // self._config.word_units)
        return max(cycles, beats)

    def _read_tap(self, tap: Tap, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Return the tap's bytes for each pixel."""
        offsets = x * tap.x_step + np.arange(tap.unit_count)
        is_inside = (tap.column + offsets >= 0) & (tap.column + offsets < tap.row_units)
        is_inside &= (tap.first_y <= y) & (y <= tap.last_y)
        units = self._units.take(tap.address + y * tap.y_step + offsets, mode="clip")
        units[~is_inside] = np.full(UNIT_BYTES, tap.skip_value, np.uint8).view(np.uint64)
        return units.view(np.uint8)

    def _multiply_matrix(
        self, run: Run, taps: Sequence[Tap], words: Sequence[np.ndarray]
    ) -> tuple[np.ndarray, float]:
        config, pairs = self._config, zip(words, taps, strict=True)
        deltas = [np.subtract(word, tap.skip_value, dtype=np.float32) for word, tap in pairs]
        matrix = np.hstack(deltas)
        rows = self._memories[Target.WEIGHTS][run.weight_address :][: matrix.shape[1]]
        weights = rows[:, : UNIT_BYTES * run.unit_count].view(np.int8)
        # A sum of 512 products is below 2**24, so float32 is exact.
        sums = (matrix @ weights.astype(np.float32)).astype(np.int64)
        counts = np.array([((item != 0) | run.is_dense).sum(axis=1) for item in deltas])
        parts = np.maximum(1, -(-counts // config.lanes))
        # The lane FIFO evens out the compactor's and the array's work over about a row.
        by_row = parts.reshape(len(taps), run.last_y + 1, -1)
        array_cycles = by_row.sum(axis=(0, 2)) / config.rate
        compactor_cycles = (-(-by_row // config.parts)).sum(axis=(0, 2))
        return sums, float(np.maximum(array_cycles, compactor_cycles).sum())

    def _combine_channels(self, run: Run, words: Sequence[np.ndarray]) -> np.ndarray:
        planes = self._memories[Target.GAINS].reshape(
            instructions.TAP_COUNT, instructions.GAIN_WORDS, -1
        )
        indices = (run.weight_address + np.arange(len(words))) % instructions.TAP_COUNT
        low, middle, high, _ = planes[indices, :, : words[0].shape[1]].swapaxes(0, 1)
        gains = (high.view(np.int8).astype(np.int64) * 256 + middle) * 256 + low
        if run.mode == Mode.MAX:
            return np.max(words, axis=0) * gains[-1]
        return np.einsum("tpc,tc->pc", np.array(words), gains)

    def _quantize_sums(self, run: Run) -> np.ndarray:
        if run.plane:
            indices = self._sums >> 8 * (run.plane - 1) & 255
        else:
            slots = self._memories[Target.REQUANTS].reshape(instructions.REQUANT_SLOTS, -1)
            params = instructions.decode_requants(slots[run.requant_slot])[: self._sums.shape[1]]
            indices = compute_quotients(self._sums, params)
        return np.ascontiguousarray(self._memories[Target.TABLE][indices, 0])
