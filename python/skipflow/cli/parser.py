"""Builds the argument parser from the groups of commands."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Callable
from importlib.util import find_spec
from typing import NoReturn

import skipflow
from skipflow.cli import inference


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Print one line instead of the usage text, and exit."""
        self.exit(2, f"skipflow: error: {message}; see `{self.prog} --help`\n")


def build_parser() -> ArgumentParser:
    """Return the parser. Its result has the `command`, its `handler`, and `verbose` if set."""
    # With any other default, a command would overwrite a --verbose that comes before it.
    shared = _Parser(add_help=False, argument_default=SUPPRESS)
    shared.add_argument("--verbose", action="store_true", help="log each step to standard error")
    description = "Zero-skipping convolution kernels for FINN users."
    parser = _Parser(prog="skipflow", description=description, parents=[shared])
    parser.add_argument("--version", action="version", version=f"skipflow {skipflow.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(
        name: str, handler: Callable[[Namespace], int | None], text: str
    ) -> ArgumentParser:
        command = commands.add_parser(name, help=text, description=text, parents=[shared])
        command.set_defaults(handler=handler)
        return command

    inference.add_commands(add_command)
    if find_spec("skipflow.cli.host"):  # absent on a board
        from skipflow.cli.host import deblurring, deployment, designs, detection, optimization

        for module in (optimization, designs, deployment, deblurring, detection):
            module.add_commands(add_command)
    return parser
