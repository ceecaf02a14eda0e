"""Rules of synthesis that g++ does not check, on the text of the HLS headers."""

import re

from skipflow.hardware.codegen.hls_top import read_kernel_headers

UNROLLED_LOOP = re.compile(r"for \((.*)\) \{\n#pragma HLS unroll")


def find_variable_bounds(source):
    """Return the headers of the unrolled loops whose range depends on a variable."""

    def is_constant(header):
        variables = set(re.findall(r"\b(?!k[A-Z]|int\b)[a-z]\w*\b(?![(:])", header))
        return ";" in header and variables <= set(re.findall(r"(\w+) = ", header))

    return [header for header in UNROLLED_LOOP.findall(source) if not is_constant(header)]


def test_every_unrolled_loop_has_a_constant_bound():
    source = "".join(read_kernel_headers().values())
    assert len(UNROLLED_LOOP.findall(source)) == source.count("#pragma HLS unroll") > 0
    assert find_variable_bounds(source) == []


def test_variable_bound_is_detected():
    header = "int i = first; i < kCount; ++i"
    assert find_variable_bounds(f"for ({header}) {{\n#pragma HLS unroll") == [header]


def test_no_kernel_has_a_long_long():
    assert [name for name, text in read_kernel_headers().items() if "long long" in text] == []
