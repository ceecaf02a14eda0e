"""The testbench's side of each stream, and the clock that drives the transfers.

A stall policy is a function of (port, cycle) that returns whether the port asserts its handshake
signal in that cycle: TVALID for a source, TREADY for a sink.
"""

import random

from cocotb.triggers import Timer

from cosim.case import Case


def assert_always(_port, _cycle):
    """The stall policy that never stalls."""
    return True


def create_random_policy(probability):
    """Return a stall policy that asserts the handshake signal with `probability` in each cycle."""
    return lambda _port, _cycle: random.random() < probability


class Port:
    """One stream of the design. `payload` maps tdata, tuser and tlast to the design's signals."""

    def __init__(self, name, stream, valid, ready, payload, stall_policy):
        self.name, self.stream, self.stall_policy = name, stream, stall_policy
        self.valid, self.ready, self.payload = valid, ready, payload
        self.transfer_cycles = []
        self.is_asserted = False  # the state of the testbench's handshake signal
        self._driven_value = None  # cached, because writing a signal is slow

    @property
    def is_done(self):
        return len(self.transfer_cycles) == len(self.stream)

    def _drive_handshake(self, signal, is_asserted):
        self.is_asserted = is_asserted
        if is_asserted != self._driven_value:
            signal.value = self._driven_value = is_asserted


class Source(Port):
    """Sends `stream` to the design. The payload is random while TVALID is low."""

    def drive(self, is_enabled):
        if self.is_asserted:  # TVALID and the payload must be stable until the transfer
            return
        self._drive_handshake(self.valid, is_enabled and not self.is_done)
        index = len(self.transfer_cycles)
        for name, signal in self.payload.items():
            values = self.stream.signals[name]
            signal.value = values[index] if self.is_asserted else random.getrandbits(len(signal))

    def sample(self):
        """Return whether a beat is transferred in this cycle."""
        has_transfer = self.is_asserted and bool(self.ready.value)
        self.is_asserted &= not has_transfer
        return has_transfer


class Sink(Port):
    """Compares the design's output with `stream`."""

    def drive(self, is_enabled):
        self._drive_handshake(self.ready, is_enabled)

    def sample(self):
        """Check the payload if TVALID is high, and return whether a beat is transferred."""
        if not self.valid.value:
            return False
        index, masks = len(self.transfer_cycles), self.stream.dont_care_masks
        assert not self.is_done, f"{self.name} asserts TVALID after the {index} expected beats"
        for name, signal in self.payload.items():
            actual = int(signal.value) & ~(masks[index] if masks and name == "tdata" else 0)
            expected = self.stream.signals[name][index]
            assert actual == expected, (
                f"{self.name} {name}, beat {index}: got {actual:#x}, expected {expected:#x}"
            )
        return self.is_asserted


class Clock:
    """Drives the clock and the active-low reset, and samples ports before each rising edge.

    `fast_signal` is an optional clock of twice the frequency, with aligned rising edges.
    """

    def __init__(self, signal, reset, fast_signal=None, timeout_cycles=Case.timeout_cycles):
        self._signal, self._reset, self._fast_signal = signal, reset, fast_signal
        self._timer, self._timeout_cycles = Timer(1, "ns"), timeout_cycles
        self.cycle = 0

    async def reset(self, ports):
        """Assert the reset for one cycle."""
        for port in ports:
            port.drive(False)
        self._reset.value = 0
        await self._run_cycle([])
        self._reset.value, self.cycle = 1, 0

    async def run_until(self, ports, is_finished):
        idle_cycles = 0
        while not is_finished():
            for port in ports:
                port.drive(port.stall_policy(port, self.cycle))
            idle_cycles = 0 if await self._run_cycle(ports) else idle_cycles + 1
            assert idle_cycles < self._timeout_cycles, (
                f"no transfer for {self._timeout_cycles} cycles at cycle {self.cycle}"
            )

    async def run_cycles(self, ports, cycle_count):
        """Run for `cycle_count` cycles, in which sinks detect any unexpected beat."""
        end_cycle = self.cycle + cycle_count
        await self.run_until(ports, lambda: self.cycle == end_cycle)

    async def _run_cycle(self, ports):
        """Run one cycle, and return the ports that had a transfer."""
        await self._run_half_cycle(0)
        transferring_ports = [port for port in ports if port.sample()]
        for port in transferring_ports:
            port.transfer_cycles.append(self.cycle)
        await self._run_half_cycle(1)
        self.cycle += 1
        return transferring_ports

    async def _run_half_cycle(self, level):
        self._signal.value = level
        if self._fast_signal is not None:
            self._fast_signal.value = 1
            await self._timer
            self._fast_signal.value = 0
        await self._timer
