"""The shared engine's cocotb tests: programs under random stalls, and recovery from each error."""

import pickle
from pathlib import Path

import cocotb

from cosim.engine_ports import BUSY, CYCLES, PROGRAM, TIMEOUT, WORKSPACE_ADDRESS, System

ERRORS = {"read": 1, "write": 2, "range": 3, "opcode": 4, "stall": 5}
IDENTITY, PORT_COUNT, JOBS = pickle.loads(Path("case.pickle").read_bytes())


async def create_system(dut, stall_probability):
    system = System(dut, PORT_COUNT, stall_probability)
    await system.reset()
    assert await system.control.read_dwords(0, 3) == [int.from_bytes(b"skpe"), IDENTITY, 0]
    await system.control.write_dword(TIMEOUT, 700)
    return system


async def wait_until_idle(system, job):
    return await system.wait_for_status(lambda status: not status & BUSY, 20 * job["cycles"])


async def check_job(system, job):
    await system.start_program(job["program"], job["input"])
    start = system.cycle
    await system.control.write_dword(PROGRAM, 0)  # ignored while the engine is busy
    assert await wait_until_idle(system, job) == 0
    cycles = await system.control.read_dword(CYCLES)
    assert 0 <= system.cycle - start - cycles < 50
    actual = system.memory.read(WORKSPACE_ADDRESS, len(job["input"]))
    assert bytes(map(int.__and__, actual, job["mask"], strict=True)) == job["expected"]
    return cycles


@cocotb.test()
async def run_programs_without_stalls(dut):
    system = await create_system(dut, 0)
    for job in JOBS:
        assert 0.9 < await check_job(system, job) / job["cycles"] < 1.1


@cocotb.test()
async def run_programs_with_stalls(dut):
    system = await create_system(dut, 0.4)
    for job in JOBS:
        await check_job(system, job)


@cocotb.test()
async def recover_from_memory_faults(dut):
    system, job = await create_system(dut, 0.1), JOBS[-1]
    for fault in ("read", "write", "stall"):
        await system.start_program(job["program"], job["input"])
        system.fault, system.fault_cycle = fault, system.cycle + job["cycles"] // 2
        if fault == "stall":
            status = await system.wait_for_status(lambda status: status != BUSY, 20 * job["cycles"])
            assert status == ERRORS[fault] << 4 | BUSY
            system.fault = None
        assert await wait_until_idle(system, job) == ERRORS[fault] << 4
        system.fault = None
    await check_job(system, job)


@cocotb.test()
async def reject_invalid_programs(dut):
    system, job = await create_system(dut, 0.1), JOBS[-1]
    block_bytes, program = 16 * system.word_bytes, job["program"]
    for error, image, workspace in (
        ("range", program[:-block_bytes], job["input"]),
        ("range", program, job["input"][:-block_bytes]),
        ("range", b"", job["input"]),
        ("range", job["stray_store"], job["input"]),
        ("opcode", bytes(block_bytes), job["input"]),
        ("opcode", b"\xff" * block_bytes, job["input"]),
        ("stall", job["short_store"], job["input"]),  # its burst must still be completed
    ):
        await system.start_program(image, workspace)
        assert await wait_until_idle(system, job) == ERRORS[error] << 4, error
    assert system.memory.read(WORKSPACE_ADDRESS + 5 * 16, 11 * 16) == job["input"][5 * 16 : 256]
    await check_job(system, job)
