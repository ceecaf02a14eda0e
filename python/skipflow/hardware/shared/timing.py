"""The engine's cycle model, and the DDR that it and the simulator assume."""

from collections.abc import Sequence
from typing import NamedTuple

from skipflow.hardware.shared.config import PORT_BYTES
from skipflow.hardware.shared.instructions import Load, Mode, Run, Store, Tap
from skipflow.hardware.shared.program import Program


class MemoryModel(NamedTuple):
    """DDR behind the AXI ports, each of which moves one beat per cycle in each direction."""

    latency: int  # cycles from an address to the first read beat, or from a last beat to BVALID
    beats_per_kilocycle: int  # the limit of all ports together, for reads plus writes


#: At 200 MHz: 300 ns, and 11.52 GB/s, which is 60% of the KV260's 64-bit DDR4-2400.
KV260_MEMORY = MemoryModel(60, 57_600 // PORT_BYTES)

_PREFETCH_WORDS = 120  # that sf_axi_reader holds
_PIPELINE_CYCLES = {Mode.MATRIX: 52, Mode.SUM: 36, Mode.MAX: 36, Mode.STORE: 12}
_RUN_GAP_CYCLES, _PORT_CYCLES = 2, 10
_WRITE_EFFICIENCY = 16 / 17  # one idle cycle follows each burst


def estimate_instruction_times(
    program: Program, work: Sequence[float], memory: MemoryModel = KV260_MEMORY
) -> list[float]:
    """Return the cycle by which each instruction, and every earlier one, is complete.

    Args:
        program: The program.
        work: The result of `interpret_program` for a frame.
        memory: The DDR.
    """
    word_rate = min(1.0, memory.beats_per_kilocycle / 1000 / program.config.port_count)
    latency, costs = memory.latency + _PORT_CYCLES, iter(work)
    now = reader_free = float(latency)  # of the dispatcher, and of the window reader
    bus_free, written, done, times = now + latency, 0.0, [0.0], []
    for instruction in program.instructions:
        now += 1
        if isinstance(instruction, Load):
            count = instruction.last_word + 1
            start = max(now, done[max(0, len(done) - 1 - instruction.max_pending)])
            # The first words may have been read ahead, while the dispatcher waited.
            bus_free = (
                max(bus_free, start - _PREFETCH_WORDS / word_rate + latency) + count / word_rate
            )
            now = max(start + count, bus_free)
        elif isinstance(instruction, Run):
            cycles, is_store = next(costs), instruction.mode == Mode.STORE
            start = max(now, reader_free, done[-1] if instruction.is_barrier else 0)
            reader_free = start + _RUN_GAP_CYCLES + cycles
            if is_store:
                reader_free = start + cycles / min(word_rate, _WRITE_EFFICIENCY)
                bus_free = max(bus_free, start) + cycles / word_rate
                written = reader_free + latency
            done.append(reader_free + _PIPELINE_CYCLES[Mode(instruction.mode)])
        elif not isinstance(instruction, Tap | Store):
            now = max(now, done[-1], written)
            bus_free = now + latency
        times.append(max(now, done[-1]))
    return times
