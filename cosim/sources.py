"""Reading and text processing of kernel sources, in SystemVerilog or C++."""

import re
from collections.abc import Mapping

from skipflow.hardware.codegen.rtl_top import read_kernel_sources

COMMENT_PATTERN = r"//[^\n]*"


def read_all_rtl_sources() -> dict[str, str]:
    """Return the text of each file in rtl/ and in all its subdirectories, by name."""
    return read_kernel_sources("*")


def blank_matches(pattern: str, text: str) -> str:
    """Replace each match of `pattern` with spaces, so that all offsets are preserved."""
    return re.sub(pattern, lambda match: re.sub(r"\S", " ", match[0]), text)


def select_dependencies(top: str, files: Mapping[str, str]) -> dict[str, str]:
    """Return the file `top`, and those that it instantiates, imports or includes at any depth."""
    used_files, suffix = [top], ".sv" if top.endswith(".sv") else ".hpp"
    for name in used_files:
        referenced_files = {
            stem + suffix
            for stem in re.findall(r"sf_\w+", blank_matches(COMMENT_PATTERN, files[name]))
        }
        used_files += referenced_files.intersection(files).difference(used_files)
    return {name: text for name, text in files.items() if name in used_files}
