"""The commands that train and evaluate deblurrers."""

import os
from argparse import Namespace
from pathlib import Path
from typing import Any

import skipflow
from skipflow.apps.deblur.training.presets import PRESETS
from skipflow.cli.common import BACKEND_HELP, AddCommand
from skipflow.cli.host.options import add_config_options, format_option, get_config_values
from skipflow.cli.tables import print_table

_COLUMN_FORMATS = {
    "psnr": ("PSNR", ".2f"),
    "ssim": ("SSIM", ".4f"),
    "edges": ("edges", ""),
    "ods": ("ODS", ".4f"),
    "ois": ("OIS", ".4f"),
    "cycles": ("cycles", ",.0f"),
    "edge_cycles": ("edge cycles", ",.0f"),
    "modelled_cycles": ("modelled cycles", ",.0f"),
}


def add_commands(add_command: AddCommand) -> None:
    """Add `train` and `eval`."""
    parser = add_command("train", _train_deblurrer, "train a deblurrer, or resume its training")
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="BSDS500, or a directory of sharp images")
    add("-o", "--output", required=True, type=Path, metavar="DIR")
    add("--dsp", type=int, metavar="N", help="DSP budget of the accelerator")
    add("--preset", metavar="NAME", help=", ".join(PRESETS))
    add("--start", metavar="NAME|PATH", help="initialize from this float run or compiled model")
    text = "train an edge network for this model on BSDS500 instead; DIR may be its own directory"
    add("--edges-for", metavar="NAME|PATH", help=text)
    group = parser.add_argument_group("overrides of the preset (the defaults are those of dncnn)")
    add_config_options(group, skipflow.Recipe)

    parser = add_command("eval", _evaluate_models, "measure PSNR, SSIM, ODS, OIS and cycles")
    add, add_exclusive = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("data", type=Path, metavar="DATA", help="BSDS500, or a directory of sharp images")
    add("-o", "--output", required=True, type=Path, metavar="DIR")
    text = "dncnn (default), two-branch, a model directory, or a baseline: inverse, wiener, sharp"
    add_exclusive("--model", nargs="+", action="extend", metavar="NAME|PATH", help=text)
    add_exclusive("--edge-maps", type=Path, metavar="DIR", help="score these edge maps instead")
    text = "edge detector for all rows: canny, or a model's network (default: each model's own)"
    add("--edges", metavar="NAME|PATH", help=text)
    add("--backend", default="cpu", help=BACKEND_HELP)
    add("--neighbourhood", type=int, default=3, metavar="M", help="as for `deblur`")
    add_config_options(parser, skipflow.Trial)


def _train_deblurrer(arguments: Namespace) -> None:
    overrides, directory = get_config_values(arguments, skipflow.Recipe), arguments.output
    if arguments.edges_for is not None:
        return _train_edge_network(arguments, overrides)
    config = skipflow.preset(arguments.preset or "dncnn", **overrides)
    is_main_process = os.environ.get("RANK", "0") == "0"  # torchrun sets RANK
    if skipflow.train_deblurrer(arguments.data, directory, config, arguments.dsp, arguments.start):
        print(f"use the model with: skipflow deblur --model {directory}")
    elif config.steps == config.float_steps and is_main_process:
        print(f"the model is floating-point; quantize it with: skipflow train --start {directory}")


def _train_edge_network(arguments: Namespace, overrides: dict[str, Any]) -> None:
    invalid = [name for name in ("dsp", "preset", "start") if getattr(arguments, name) is not None]
    invalid += sorted(overrides.keys() - get_config_values(arguments, skipflow.EdgeRecipe))
    if invalid:
        option = format_option(invalid[0])
        raise skipflow.SkipflowError(f"{option} is for a deblurrer; omit it with --edges-for")
    config = skipflow.EdgeRecipe(**overrides)
    skipflow.train_edge_network(arguments.data, arguments.edges_for, arguments.output, config)
    print(f"use the model with: skipflow deblur --model {arguments.output}")


def _evaluate_models(arguments: Namespace) -> None:
    trial = skipflow.Trial(**get_config_values(arguments, skipflow.Trial))
    data, directory, models = arguments.data, arguments.output, arguments.model or ["dncnn"]
    if arguments.edge_maps:
        results = skipflow.evaluate_edge_maps(data, arguments.edge_maps, directory, trial)
    else:
        options = arguments.backend, arguments.neighbourhood, arguments.edges
        results = skipflow.evaluate_deblurrers(data, directory, models, trial, *options)
    print_table(results.items(), _COLUMN_FORMATS)
