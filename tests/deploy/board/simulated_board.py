"""A pynq.Device whose registers and DMA engines connect to a Verilated design.

usage, in a board directory and PYNQ's environment: python simulated_board.py ARGUMENT...
It then runs `skipflow ARGUMENT...`, or the script that the first argument names. The "bitstream" is
JSON: the design's library path, and the DMA engines' sizes as FINN generated them. BOARD_FAULT may
name an engine that stalls. The shared engine's JSON has the key "engine" instead of those sizes,
and its BOARD_FAULT may be "stall", or "read" or "write" for a bus error.
"""

import ctypes
import json
import os
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pynq
from pynq.buffer import PynqBuffer

BASE_ADDRESSES = {
    "idma0": 0xA0000000,
    "StreamingDataflowPartition_1": 0xA0001000,
    "odma0": 0xA0002000,
}
ENGINE_ADDRESSES = {"engine": 0xA0000000}
START, DONE, IDLE = 1, 2, 4
POLL_CYCLES, MAX_IDLE_CYCLES = 20_000, 2_000_000
IOPLL_CTRL, PL0_REF_CTRL = 0xFF5E0020, 0xFF5E00C0
# A 1,500 MHz PLL divided by 10 and 1. These divisors would give 100 MHz from a 1,000 MHz PLL.
CLOCK_REGISTERS = {IOPLL_CTRL: 45 << 8, PL0_REF_CTRL: 1 << 24 | 1 << 16 | 10 << 8}


class Transfer(ctypes.Structure):
    _fields_ = (
        ("address", ctypes.c_void_p),
        ("beats", ctypes.c_int64),
        ("beat_bytes", ctypes.c_int64),
    )


class DmaEngine:
    """FINN's IODMA, with Vitis HLS' control register."""

    def __init__(self, block_beats, beat_bytes):
        self.block_beats, self.transfer = block_beats, Transfer(None, 0, beat_bytes)
        self.registers, self.running = {}, False

    def write(self, offset, value, memory):
        self.registers[offset] = value
        if offset == 0 and value & START:
            assert not self.running, "started while busy"
            physical = memory[self.registers[0x14] << 32 | self.registers[0x10]]
            self.transfer.address = physical.ctypes.data
            self.transfer.beats = self.registers[0x1C] * self.block_beats
            assert self.transfer.beats * self.transfer.beat_bytes <= physical.nbytes, "overrun"
            self.running = True

    def read_control(self):
        if self.running and not self.transfer.beats:
            self.running = False
            return DONE | IDLE  # `done` is cleared by this read
        return 0 if self.running else IDLE


class SimulatedBoard(pynq.Device):
    """A device with non-coherent memory: the DMA engines see only what was last flushed."""

    base_addresses = BASE_ADDRESSES

    def __init__(self):
        super().__init__("simulated")
        self.capabilities = {"REGISTER_RW": True}
        self.default_memory = SimpleNamespace(allocate=self._allocate)
        self.memory = {}
        self.arch, self.clock_registers = pynq.ps.ZU_ARCH, dict(CLOCK_REGISTERS)

    def _allocate(self, shape, dtype, **_options):
        address = (len(self.memory) + 1) * 0xC0000000
        buffer = PynqBuffer(shape, dtype, device=self, device_address=address, bo=address)
        self.memory[address] = np.full(buffer.nbytes, 0xA5, np.uint8)
        return buffer

    def flush(self, bo, offset, pointer, size):
        ctypes.memmove(self.memory[bo].ctypes.data + offset, pointer, size)

    def invalidate(self, bo, offset, pointer, size):
        ctypes.memmove(pointer, self.memory[bo].ctypes.data + offset, size)

    def get_bitfile_metadata(self, _name):
        ips = {
            name: {"phys_addr": base, "addr_range": 0x1000, "type": "xilinx_finn:finn:ip:1.0"}
            for name, base in self.base_addresses.items()
        }
        metadata = {f"{kind}_dict": {} for kind in ("mem", "gpio", "hierarchy")}
        metadata["clock_dict"] = {0: {"enable": 1, "frequency": 150}}  # from CLOCK_REGISTERS
        return SimpleNamespace(
            ip_dict=ips, interrupt_pins={}, interrupt_controllers={}, systemgraph=None, **metadata
        )

    def download(self, bitstream, parser=None):
        contents = self._load_fabric(bitstream)
        self.engines = {name: DmaEngine(*contents[name]) for name in ("idma0", "odma0")}

    def _load_fabric(self, bitstream):
        reference_mhz = pynq.Clocks.fclk0_mhz
        assert abs(reference_mhz - 100) < 0.1, f"the reference clock is {reference_mhz} MHz"
        contents = json.loads(Path(bitstream.bitfile_name).read_text())
        self.fabric = ctypes.CDLL(contents["library"])
        self.fabric.read_register.restype = ctypes.c_uint32
        self.fabric.reset_fabric()
        return contents

    def _decode_address(self, address):
        return next(
            (name, address - base)
            for name, base in self.base_addresses.items()
            if 0 <= address - base < 0x1000
        )

    def write_registers(self, address, data):
        value = int.from_bytes(data, "little")
        if address in self.clock_registers:
            self.clock_registers[address] = value
            return
        name, offset = self._decode_address(address)
        if name in self.engines:
            self.engines[name].write(offset, value, self.memory)
        else:
            self.fabric.write_register(offset, ctypes.c_uint32(value))

    def read_registers(self, address, length):
        if address in self.clock_registers:
            return self.clock_registers[address].to_bytes(length, "little")
        name, offset = self._decode_address(address)
        if name not in self.engines:
            return self.fabric.read_register(offset).to_bytes(length, "little")
        stalled = os.environ.get("BOARD_FAULT")
        transfers = [
            Transfer() if name == stalled else engine.transfer
            for name, engine in self.engines.items()
        ]
        # A deep network transfers no beat for milliseconds. Simulating them takes minutes, so a
        # poll continues until a beat is transferred, or the driver's timeout would expire.
        beat_counts = [transfer.beats for transfer in transfers]
        for _ in range(1 if stalled else MAX_IDLE_CYCLES // POLL_CYCLES):
            self.fabric.run_streams(POLL_CYCLES, *map(ctypes.pointer, transfers))
            if [transfer.beats for transfer in transfers] != beat_counts:
                break
        return self.engines[name].read_control().to_bytes(length, "little")


class SimulatedEngineBoard(SimulatedBoard):
    """The shared engine, whose AXI ports reach only the buffers that were allocated."""

    base_addresses = ENGINE_ADDRESSES

    def download(self, bitstream, parser=None):
        self._load_fabric(bitstream)
        self.engines, self.fault = {}, os.environ.get("BOARD_FAULT")
        if self.fault == "stall":
            self.fabric.stall_memory()
        print("FPGA configured")

    def _allocate(self, shape, dtype, **options):
        buffer = super()._allocate(shape, dtype, **options)
        physical, address = self.memory[buffer.device_address], buffer.device_address
        if self.fault != "read":
            arguments = map(ctypes.c_uint64, (address, physical.nbytes, physical.ctypes.data))
            self.fabric.map_memory(*arguments, self.fault != "write")
        return buffer


if __name__ == "__main__":
    has_engine = any(b'"engine"' in path.read_bytes() for path in Path().glob("skipflow.bit"))
    pynq.Device.active_device = SimulatedEngineBoard() if has_engine else SimulatedBoard()
    sys.path.insert(0, str(Path.cwd()))
    if sys.argv[1].endswith(".py"):
        runpy.run_path(sys.argv.pop(1), run_name="__main__")
    else:
        runpy.run_module("skipflow", run_name="__main__")
