"""The `skipflow` command: a thin layer over the public Python API."""

import io
import sys
import warnings
from collections.abc import Sequence

from skipflow.cli.parser import build_parser
from skipflow.util.errors import SkipflowError, summarize_error


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and print each of its errors and warnings as one line on standard error.

    Args:
        argv: The arguments after the program name. The default is `sys.argv[1:]`.

    Returns:
        The exit status: 0 on success, 1 on an error, 3 if `deblur` failed to restore an image, or
        130 if interrupted.

    Raises:
        SystemExit: After `--help` or `--version`, or with status 2 if `argv` cannot be parsed.
    """
    arguments = build_parser().parse_args(argv)
    warnings.formatwarning = lambda message, *_args, **_kwargs: f"skipflow: warning: {message}\n"
    if "verbose" in arguments:
        import logging  # not at module level, where it would slow down --help

        logging.basicConfig(format="%(name)s: %(message)s")
        logging.getLogger("skipflow").setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):  # an unencodable file name must not be an error
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return arguments.handler(arguments) or 0
    except SkipflowError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename2 or error.filename or 'cannot write'}: {summarize_error(error)}"
    except ModuleNotFoundError as error:
        if not str(error.name).startswith("skipflow."):
            raise
        message = f"{error.name} is not copied to a board; use --backend pynq or cpu here"
    except MemoryError:
        message = "out of memory; use smaller or fewer inputs, or a smaller --max-size"
    except KeyboardInterrupt:
        return 130
    for line in message.splitlines():
        print(f"skipflow: error: {line}", file=sys.stderr)
    return 1
