"""The `optimize` command."""

from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

import skipflow
from skipflow.cli.common import AddCommand, read_inputs, show_progress
from skipflow.cli.host.options import add_config_options, get_config_values
from skipflow.cli.tables import print_table
from skipflow.training.optimization.config import OptimizeSettings
from skipflow.util.files import check_distinct, write_json

_COLUMNS = {
    "weight_bits": ("Weight bits", "d"),
    "activation_bits": ("Activation bits", "d"),
    "loss": ("Loss", ".4f"),
    "agreement": ("Same class", ".1%"),
    "density": ("Non-zero MACs", ".1%"),
    "cycles_per_frame": ("Cycles", ",d"),
    "utilization": ("Utilization", ".1%"),
    "cost": ("Cost", ",.1f"),
}


def add_commands(add_command: AddCommand) -> None:
    """Add `optimize`."""
    parser = add_command(
        "optimize", _optimize_model, "quantize a float model and train it for zeros"
    )
    add = parser.add_argument
    add("model", type=Path, metavar="FLOAT.onnx")
    text = "representative frames, without labels; repeat for each model input"
    add("--data", required=True, type=Path, metavar="X.npy", action="append", help=text)
    add("-o", "--output", required=True, type=Path, metavar="SPARSE.onnx")
    add_config_options(parser, OptimizeSettings)
    add("--json", type=Path, metavar="FILE", help="write the table's figures here")


def _optimize_model(arguments: Namespace) -> None:
    settings = OptimizeSettings(**get_config_values(arguments, OptimizeSettings))
    outputs = filter(None, (arguments.output, arguments.json))
    check_distinct([arguments.model, *arguments.data], outputs)
    data = read_inputs(arguments.data) or {}
    with show_progress() as progress:
        result = skipflow.optimize_model(
            arguments.model, data, arguments.output, settings, progress=progress
        )
    baseline, selected = result.candidates[0], result.selected
    frame_count = len(result.held_out_indices)
    print(f"Integer models on {frame_count} held-out frames; cycles and cost are modelled:")
    print_table(((item.name, asdict(item)) for item in result.candidates), _COLUMNS)
    print(
        f"{arguments.output}: {selected.name}, loss {selected.loss:.3g} of at most "
        f"{result.max_loss}, {selected.density:.1%} non-zero MACs, "
        f"{selected.cost / baseline.cost:.0%} of the INT8 model's cost"
    )
    if arguments.json:
        write_json(arguments.json, asdict(result))
