"""The stall and reset scenarios for every kernel. They run in the simulator, on a bench's Case."""

import pickle
import random
from pathlib import Path

import cocotb

from cosim.ports import Clock, Sink, Source, assert_always, create_random_policy

CASE = pickle.loads(Path("case.pickle").read_bytes())


def connect_port(dut, port_class, prefix, stream, stall_policy):
    """Connect a Source or Sink to a kernel's ports, or to the top level's FINN-style ports."""

    def get_signal(name):
        direction = "i" if (port_class is Source) != (name == "tready") else "o"
        return dut[f"{prefix}_{name.upper()}" if "_V" in prefix else f"{prefix}_{name}_{direction}"]

    payload = {name: get_signal(name) for name in stream.signals}
    return port_class(
        prefix, stream, get_signal("tvalid"), get_signal("tready"), payload, stall_policy
    )


async def run_case(dut, source_policy=assert_always, sink_policy=assert_always, stop_fraction=None):
    """Reset the design, stream the case through it, and return its cycle count and latency.

    With `stop_fraction`, stop once that fraction of the last input stream has been sent.
    """
    has_finn_names = "in0_V" in CASE.inputs
    names = ("ap_clk", "ap_rst_n", "ap_clk2x") if has_finn_names else ("clk_i", "rst_ni", "clk2x_i")
    signals = [dut[name] for name in names[: 3 if CASE.is_double_rate else 2]]
    clock = Clock(*signals, timeout_cycles=CASE.timeout_cycles)
    ports = [connect_port(dut, Source, *item, source_policy) for item in CASE.inputs.items()]
    data_port = ports[-1]
    ports += [connect_port(dut, Sink, *item, sink_policy) for item in CASE.outputs.items()]
    await clock.reset(ports)
    if stop_fraction:
        return await clock.run_until(
            ports, lambda: len(data_port.transfer_cycles) >= stop_fraction * len(data_port.stream)
        )
    await clock.run_until(ports, lambda: all(port.is_done for port in ports))
    cycles = clock.cycle - data_port.transfer_cycles[0]
    latency = ports[-1].transfer_cycles[0] - ports[0].transfer_cycles[0]
    await clock.run_cycles(ports, 60)
    return cycles, latency


async def run_at_full_rate(dut):
    cycles, latency = await run_case(dut)
    assert CASE.latency in (None, latency), f"latency {latency}, expected {CASE.latency}"
    assert CASE.cycles is None or cycles in CASE.cycles, f"{cycles} cycles, expected {CASE.cycles}"


@cocotb.test
async def test_full_rate_cycle_count(dut):
    await run_at_full_rate(dut)


@cocotb.test
@cocotb.parametrize(probabilities=[(0.5, 0.5), (0.9, 0.2)])
async def test_random_stalls(dut, probabilities):
    await run_case(dut, *map(create_random_policy, probabilities))


@cocotb.test
async def test_starved_source(dut):
    await run_case(
        dut, source_policy=lambda _port, cycle: cycle % 300 > 100 and random.random() < 0.2
    )


@cocotb.test
async def test_blocked_sink(dut):
    await run_case(dut, sink_policy=lambda _port, cycle: cycle % 1500 > 1000)


@cocotb.test
async def test_sink_waits_for_tvalid(dut):
    await run_case(dut, sink_policy=lambda port, _cycle: bool(port.valid.value))


@cocotb.test
async def test_reset_in_mid_frame(dut):
    for fraction in (random.uniform(0.05, 0.3), random.uniform(0.3, 0.6)):
        await run_case(dut, sink_policy=create_random_policy(0.4), stop_fraction=fraction)
    await run_at_full_rate(dut)
