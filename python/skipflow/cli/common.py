"""Helpers that the commands share.

The API validates values such as board and backend names, so the parser has no `choices` for them.
No module in `cli` imports NumPy at module level, so that `--help` is fast.
"""

import shutil
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from skipflow.util.errors import SkipflowError
from skipflow.util.progress import ProgressCallback

#: Accepts a command's name, handler and summary, and returns its parser.
AddCommand = Callable[[str, Callable[[Namespace], int | None], str], ArgumentParser]
BACKEND_HELP = "cpu (the golden model; default), rtl (Verilator), hls (C++) or pynq (the board)"


def create_pair_parser(number_type: type) -> Callable[[str], tuple[float, float]]:
    """Return an argparse `type` that parses "A,B" as two values of `number_type`."""

    def parse_pair(text: str) -> tuple[float, float]:
        try:
            first, second = map(number_type, text.split(","))
        except ValueError:
            raise ArgumentTypeError(f"{text!r} is not two numbers separated by a comma") from None
        return first, second

    return parse_pair


def read_inputs(paths: list[Path]) -> dict[int, Any] | None:
    """Return the array of frames in each file by model input index, or None without `paths`."""
    from skipflow.util.arrays import read_array

    arrays = dict(enumerate(map(read_array, paths)))
    for path, array in zip(paths, arrays.values(), strict=True):
        if array.ndim == 0:
            raise SkipflowError(f"{path} contains one number; expected frames along the first axis")
    return arrays or None


def print_line(text: str) -> None:
    """Print `text` on standard output, above any progress bar."""
    from tqdm import tqdm

    with tqdm.external_write_mode():
        print(text, flush=True)


@contextmanager
def show_progress() -> Iterator[ProgressCallback]:
    """Yield a callback that draws a progress bar on standard error, if that is a terminal."""
    from tqdm import tqdm

    columns, rows = shutil.get_terminal_size()  # tqdm draws nothing on a terminal of size 0
    options: dict[str, Any] = {"ncols": columns - 1, "nrows": rows, "leave": False, "miniters": 0}
    bar_format = "{l_bar}{bar}| {elapsed}<{remaining}"
    with ExitStack() as stack:

        @cache  # a command that reports no progress draws no bar
        def open_bar() -> Any:
            bar = tqdm(total=1, disable=None, bar_format=bar_format, **options)
            return stack.enter_context(bar)

        def update_bar(step: str, completed: int, total: int) -> None:
            bar = open_bar()
            if not bar.disable and (step, total) != (bar.desc, bar.total):
                bar.set_description_str(step, refresh=False)
                bar.reset(total)
            bar.update(completed - bar.n)

        yield update_bar
