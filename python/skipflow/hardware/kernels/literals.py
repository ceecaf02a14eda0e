"""Formats values as Verilog and C++ source text."""

import numpy as np

from skipflow.hardware.bits import pack_memory_words


def format_literal(values: object, bits: int) -> str:
    """Return a Verilog constant with `bits` bits for each of `values`, element 0 lowest."""
    row = np.reshape(np.asarray(values), (1, -1))
    return f"{row.size * bits}'h{pack_memory_words(row, bits)[0]:x}"


def format_template(template: str, *arguments: object) -> str:
    """Return the C++ name of `sf::template` instantiated with `arguments`."""
    texts = ({"True": "true", "False": "false"}.get(text, text) for text in map(str, arguments))
    return f"sf::{template}<{', '.join(texts)}>"


def format_initializer(values: np.ndarray) -> str:
    return str(values.tolist()).translate(str.maketrans("[]'", '{}"')).replace("}}, ", "}},\n")


def format_array(cpp_type: str, name: str, values: np.ndarray) -> str:
    """Return the C++ definition of a constant array `name` that holds `values`."""
    dimensions = "".join(f"[{size}]" for size in values.shape)
    return f"static {cpp_type} const {name}{dimensions} = {format_initializer(values)};"
