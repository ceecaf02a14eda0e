"""The exceptions for invalid input, and helpers that keep error output to one line."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager


class SkipflowError(Exception):
    """Invalid user input. The message is one line: the cause, then the suggested fix."""


class SetupError(SkipflowError):
    """A tool, library or device is missing, so that any other input would fail too."""


def summarize_error(error: BaseException) -> str:
    """Shorten a library's exception for use inside a one-line message.

    Args:
        error: The exception.

    Returns:
        Its first line, limited to 200 characters, or else its type's name.
    """
    if description := getattr(error, "strerror", None):  # an OSError's, or PyAV's
        return str(description)
    lines = str(error).strip().splitlines()
    return lines[0][:200] if lines else type(error).__name__


@contextmanager
def suppress_warnings() -> Iterator[None]:
    """Ignore all warnings, for a library that reports real failures as exceptions."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
