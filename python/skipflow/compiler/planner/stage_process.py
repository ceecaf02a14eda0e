"""The cycle model's scheduler. Each stage is a coroutine with its own clock, advanced by steps."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from skipflow.hardware.stages import LinkTiming, PipelineStage, StageWorkload

_CHUNK_STEPS = 4096  # steps converted to Python objects at a time


class Usage(NamedTuple):
    """The cycles that a stage spent working, waiting for input, and waiting for output."""

    busy: int
    starved: int
    blocked: int


class _Buffer:
    def __init__(self, timing: LinkTiming) -> None:
        depth, self.first_delay, self.delay, self.release_delay, self.interval, _ = timing
        self.next_entry = 0  # the earliest time at which the next token can be written
        self.arrivals: deque[int] = deque()  # when each waiting token can be read
        self.vacancies = deque([0] * depth)  # when each free entry can be written


class StageProcess:
    """The simulation of one pipeline stage."""

    def __init__(self, stage: PipelineStage) -> None:
        self.stage, self.workloads = stage, list[StageWorkload]()
        self.start_time = 0  # when its first frame header arrives
        self.first_input_time = self.end_time = -1
        self.usage = Usage(0, 0, 0)
        self._inputs, self._outputs = list[_Buffer](), list[_Buffer]()
        self.neighbours: list[StageProcess] = []

    def connect(self, other: StageProcess, link: LinkTiming | None = None) -> None:
        """Send each token to `other`, through `link` or else through the buffer of its stage."""
        depth, delay = other.stage.buffer_depth, other.stage.buffer_delay
        self._outputs.append(_Buffer(link or LinkTiming(depth, delay, delay)))
        other._inputs.append(self._outputs[-1])
        self.neighbours.append(other)
        other.neighbours.append(self)

    def run(self) -> Iterator[deque[int]]:
        """Simulate all workloads. Yield each empty queue that another process must fill first."""
        inputs, outputs = self._inputs, self._outputs
        latency, _, _, lead, run_ahead = self.stage
        now, busy, blocked, accepted = self.start_time, 0, 0, 0
        stalls: deque[tuple[int, int]] = deque()  # future stalls, as (start, end)
        stall_total = 0  # their total length
        for cycles, consumes, produces in _iter_steps(self.workloads):
            if consumes:
                for buffer in inputs:
                    if not buffer.arrivals:
                        yield buffer.arrivals
                    now = max(now, buffer.arrivals.popleft())
                if self.first_input_time < 0:
                    self.first_input_time = now
            step_start, now, busy = now, now + cycles, busy + cycles
            while stalls and stalls[0][0] < now + run_ahead and (produces or not run_ahead):
                since, until = stalls.popleft()
                lost = max(0, until - max(since, step_start + run_ahead))
                stall_total -= until - since
                now, blocked = now + lost, blocked + lost
            if consumes:
                for buffer in inputs:
                    buffer.vacancies.append(now - lead + buffer.release_delay)
            if produces:
                valid_time = accepted = now + latency + stall_total
                for buffer in outputs:
                    if not buffer.vacancies:
                        yield buffer.vacancies
                    entered = max(valid_time, buffer.vacancies.popleft(), buffer.next_entry)
                    buffer.next_entry = entered + buffer.interval
                    arrival = max(entered + buffer.delay, valid_time + buffer.first_delay)
                    buffer.arrivals.append(arrival)
                    accepted = max(accepted, entered)
                if accepted > valid_time:
                    stalls.append((valid_time, accepted))
                    stall_total += accepted - valid_time
        self.usage, self.end_time = Usage(busy, now - busy - blocked, blocked), accepted + 1


def run_processes(processes: Iterable[StageProcess]) -> None:
    """Run `processes` to completion, or raise RuntimeError if they deadlock.

    A process can unblock only its neighbours, so only those are checked after it has run.
    """
    coroutines = {process: process.run() for process in processes}
    ready, waiting = deque(coroutines), dict[StageProcess, deque[int]]()
    while ready:
        process = ready.popleft()
        if (queue := next(coroutines[process], None)) is not None:
            waiting[process] = queue
        for other in process.neighbours:
            if waiting.get(other):
                del waiting[other]
                ready.append(other)
    if waiting:
        raise RuntimeError(f"deadlock: {len(waiting)} stages wait on FIFOs that are too shallow")


def _iter_steps(workloads: Iterable[StageWorkload]) -> Iterator[tuple[int, bool, bool]]:
    for workload in workloads:
        arrays = np.broadcast_arrays(*workload)
        for start in range(0, arrays[0].size, _CHUNK_STEPS):
            chunks = (array.flat[start : start + _CHUNK_STEPS].tolist() for array in arrays)
            yield from zip(*chunks, strict=True)
