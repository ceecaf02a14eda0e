"""The shared engine's AXI ports: DDR with random stalls and faults, and the registers."""

import itertools
import logging
import random

import cocotb
from cocotb.triggers import RisingEdge, Timer
from cocotbext.axi import AxiBus, AxiLiteBus, AxiLiteMaster, AxiRam

PROGRAM_ADDRESS, WORKSPACE_ADDRESS = 0x12_3456_7000, 0xED_CBA9_8000
STATUS, CYCLES, PROGRAM, TIMEOUT, WORKSPACE = 0x08, 0x0C, 0x10, 0x1C, 0x20
BUSY = 1


class System:
    """The engine with one memory behind all its ports. `fault` is "read", "write" or "stall"."""

    def __init__(self, dut, port_count, stall_probability):
        self.dut, self.word_bytes, self.cycle = dut, 16 * port_count, 0
        self.fault, self.fault_cycle, self._ranges = None, 0, {}
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.ERROR)
        clocking = dut.ap_clk, dut.ap_rst_n, False
        self.control = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axi_control"), *clocking)
        self.memory = None
        for port in range(port_count):
            bus = AxiBus.from_prefix(dut, f"m_axi_ddr{port}")
            ram = AxiRam(bus, *clocking, size=2**40, mem=self.memory and self.memory.mem)
            self.memory = self.memory or ram
            read, write = ram.read_if, ram.write_if
            read._read = self._add_fault(read._read, "read")
            write._write = self._add_fault(write._write, "write")
            for channel in (
                read.ar_channel,
                read.r_channel,
                write.aw_channel,
                write.w_channel,
                write.b_channel,
            ):
                channel.set_pause_generator(self._generate_stalls(stall_probability))
            for channel, buffers in (("ar", (PROGRAM, WORKSPACE)), ("aw", (WORKSPACE,))):
                cocotb.start_soon(self._check_bursts(f"m_axi_ddr{port}_{channel}", buffers))
        cocotb.start_soon(self._drive_clocks())

    async def _drive_clocks(self):
        for phase in itertools.cycle(range(4)):
            self.dut.ap_clk.value, self.dut.ap_clk2x.value = phase < 2, phase % 2 == 0
            self.cycle += phase == 0
            await Timer(1, "ns")

    def _has_fault(self, name):
        return self.fault == name and self.cycle >= self.fault_cycle

    def _generate_stalls(self, probability):
        """Yield stalls of random lengths, so that the latency and the ports' order vary too."""
        while True:
            is_stalled = random.random() < probability or self._has_fault("stall")
            yield from [is_stalled] * random.choice((1, 1, 2, 5, 40))

    def _add_fault(self, access, name):
        async def access_or_fail(*arguments):
            if self._has_fault(name):
                raise OSError(name)  # the slave responds with SLVERR
            return await access(*arguments)

        return access_or_fail

    async def _check_bursts(self, prefix, buffers):
        """Check that each burst is of full beats, within 4 KiB and within one of `buffers`."""
        valid, *fields = (
            self.dut[prefix + name] for name in ("valid", "addr", "len", "size", "burst")
        )
        while True:
            await RisingEdge(self.dut.ap_clk)
            if self.dut.ap_rst_n.value == 1 and valid.value == 1:
                first, length, size, burst = (int(field.value) for field in fields)
                last = first + 16 * length + 15
                assert (size, burst, first % 16, first >> 12) == (4, 1, 0, last >> 12)
                assert any(
                    first in self._ranges[item] and last in self._ranges[item] for item in buffers
                )

    async def reset(self):
        self.dut.ap_rst_n.value = 0
        for _ in range(8):
            await RisingEdge(self.dut.ap_clk)
        self.dut.ap_rst_n.value = 1

    async def start_program(self, program, workspace):
        buffers = (PROGRAM, PROGRAM_ADDRESS, program), (WORKSPACE, WORKSPACE_ADDRESS, workspace)
        for register, address, data in buffers:
            self.memory.write(address, data)
            self._ranges[register] = range(address, address + len(data))
            # The engine ignores the low bits of an address, and those of a size below a block.
            values = address % 2**32 + 0xFFF, address >> 32, len(data) // self.word_bytes + 15
            await self.control.write_dwords(register, values)
        await self.control.write_dword(STATUS, 0)

    async def wait_for_status(self, is_final, timeout_cycles):
        deadline = self.cycle + timeout_cycles
        while not is_final(status := await self.control.read_dword(STATUS)):
            assert self.cycle < deadline, f"STATUS is still {status:#x}"
            await Timer(4 * 20, "ns")
        return status
