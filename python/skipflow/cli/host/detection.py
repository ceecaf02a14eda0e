"""The command that quantizes a detector."""

from argparse import Namespace
from pathlib import Path

import skipflow
from skipflow.cli.common import AddCommand, show_progress
from skipflow.cli.host.options import add_config_options, get_config_values
from skipflow.cli.tables import print_table

_COLUMN_FORMATS = {
    "map50": ("mAP50", ".4f"),
    "map50_95": ("mAP50-95", ".4f"),
    "critical_f1": ("critical F1", ".4f"),
    "size_bytes": ("bytes", ",d"),
    "latency_ms": ("ms", ".1f"),
    "modelled_cycles": ("modelled cycles", ",d"),
}


def add_commands(add_command: AddCommand) -> None:
    """Add `smpq`."""
    parser = add_command("smpq", _quantize_detector, "quantize YOLOv8, protecting similar classes")
    parser.add_argument("weights", type=Path, metavar="WEIGHTS.pt", help="Ultralytics checkpoint")
    parser.add_argument("--data", required=True, type=Path, help="data.yaml, or gt_train.csv")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="DIR")
    add_config_options(parser, skipflow.SmpqSettings)


def _quantize_detector(arguments: Namespace) -> None:
    config = skipflow.SmpqSettings(**get_config_values(arguments, skipflow.SmpqSettings))
    paths = arguments.weights, arguments.data, arguments.output
    with show_progress() as progress:
        report = skipflow.quantize_detector(*paths, config, progress=progress)
    print_table(report["methods"].items(), _COLUMN_FORMATS)
    print(*report["findings"], sep="\n")
    print(f"{arguments.output / 'model.onnx'} uses method `{report['exported']}`; see report.html")
