"""`make bench`. Prints the tables of docs/results/."""

import argparse
from itertools import product
from pathlib import Path

from bench import (
    blind,
    clock,
    deblurrer,
    driver,
    engine,
    gyro,
    host_time,
    layer,
    mobilenet,
    optimize,
    quality,
    realtime,
    simulator,
    third_party,
    times,
    video,
    zoo,
)
from bench.compare import RATES
from bench.networks import list_network_names
from skipflow.apps.deblur.model import DEFAULT_MODEL

_PARTS = (
    "layer",
    "deblurrer",
    "zoo",
    "mobilenet",
    "engine",
    "models",
    "optimize",
    "quality",
    "realtime",
    "blind",
    "gyro",
    "times",
    "video",
    "simulator",
    "driver",
    "clock",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument(
        "parts",
        nargs="*",
        help=f"any of {', '.join(_PARTS)} (default: all whose data is available)",
    )
    parser.add_argument(
        "--data",
        type=Path,
        help="a directory containing bsds500/, cifar10/, levin09/, qonnx/, zoo/",
    )
    parser.add_argument("--split", default="test", choices=("val", "test"), help="tune on val only")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--rival", help="a second model, for the quality table")
    parser.add_argument(
        "--networks", nargs="+", default=(), help="for zoo and models (default: all)"
    )
    parser.add_argument("--rates", nargs="+", choices=RATES, default=[*RATES])
    parser.add_argument(
        "--check", nargs="+", choices=zoo.CHECKS, default=(), help="for zoo, mobilenet and engine"
    )
    arguments = parser.parse_args()
    data, parts = arguments.data, arguments.parts or _PARTS
    if unknown := set(parts) - set(_PARTS):
        parser.error(f"unknown part {unknown.pop()!r}; choose from {', '.join(_PARTS)}")
    if data and not all((data / name).is_dir() for name in ("bsds500/images", "levin09/kernels")):
        parser.error(f"{data} does not contain bsds500/images and levin09/kernels")
    data_parts = {"engine", "gyro", "quality", "models", "optimize", "realtime", "zoo"} & set(
        arguments.parts
    )
    if data_parts and not data:
        parser.error(f"the {min(data_parts)} table needs --data (DATA for make)")
    network_names = list_network_names(data) if data else []
    if unknown := set(arguments.networks) - set(network_names):
        parser.error(f"unknown network {unknown.pop()!r}; choose from {', '.join(network_names)}")

    if "layer" in parts:
        for rate, channels in product(arguments.rates, (16, 32, 64)):
            layer.run_benchmark(channels, rate)
    if "deblurrer" in parts:
        for rate in arguments.rates:
            deblurrer.measure_deblurrer(data, arguments.model, arguments.split, rate)
        host_time.print_host_time(data, arguments.model, arguments.split)
    if "zoo" in parts and data:
        zoo.run_benchmark(data, arguments.networks, arguments.rates, arguments.check)
    if "mobilenet" in parts:
        mobilenet.run_benchmark(arguments.rates, arguments.check)
    if "engine" in parts and data:
        engine.run_benchmark(data, arguments.split, arguments.check)
    if "models" in parts and data:
        third_party.run_benchmark(data, arguments.networks)
    if "optimize" in parts and data:
        optimize.run_benchmark(data)
    if "quality" in parts and data:
        quality.run_benchmark(
            data, [*filter(None, (arguments.model, arguments.rival))], arguments.split
        )
    if "realtime" in parts and data:
        realtime.run_benchmark(data, arguments.split)
    if "blind" in parts:
        blind.run_benchmark(data, arguments.model, arguments.split)
    if "gyro" in parts and data:
        gyro.run_benchmark(data, arguments.model, arguments.split)
    if "times" in parts:
        times.run_benchmark()
    if "video" in parts:
        video.run_benchmark()
    if "simulator" in parts:
        simulator.run_benchmark(arguments.model)
    if "driver" in parts:
        driver.run_benchmark()
    if "clock" in parts:
        clock.run_benchmark()


main()
