"""Unit tests of the mutation framework. `make mutants` runs the mutants."""

import pytest

from cosim import harness, test_hls_links
from cosim.harness import build_kernel_bench
from cosim.mutants import runner
from cosim.mutants.sample import generate_mutants, shuffle_mutants
from cosim.mutants.score import find_errors
from cosim.test_links import build_fifo_case
from skipflow.hardware.codegen.rtl_top import read_kernel_sources
from skipflow.hardware.kernels.base import RtlInstance

VERILOG = """module m #(parameter int N = 4) (
);
  logic [N-1:0] q;  // q + 1
  always_ff @(posedge clk) if (a <= b) q <= '0;
  assert property (a && b);
endmodule
"""
CXX = """template <int N = 4>
void f() {
#pragma HLS pipeline II=1
  ap_uint<N + 1> a[N * 2];
  for (int i = 0; i < N; ++i) {
    a[i] += !b;
  }
}
"""


def list_edits(file, text):
    return {
        mutant.name.partition("[[")[2].rpartition("]]")[0]
        for mutant in generate_mutants(file, text)
    }


def test_only_behaviour_is_mutated():
    assert list_edits("m.sv", VERILOG) == {
        *("a <= b => 1", "<= => >", "<= => <", "q <= '0; => ;", "'0 => '1")
    }
    assert list_edits("f.hpp", CXX) == {
        "0 => 1",
        "< => >=",
        "+= => -=",
        "! => ",
        "a[i] += !b; => ;",
    }


def test_order_depends_on_seed_and_not_on_line_numbers():
    def list_names(text, seed):
        return [mutant.name for mutant in shuffle_mutants({"m.sv": VERILOG, "f.hpp": text}, seed)]

    assert list_names(CXX, 1) == list_names("// A new line.\n" + CXX, 1) != list_names(CXX, 2)


def test_run_mutant_reports_each_rtl_outcome(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "_CACHE_DIRECTORY", tmp_path)
    mutant_runner = runner.MutantRunner(
        {"fifo": build_kernel_bench(RtlInstance("sf_fifo", {"WIDTH": 70}), build_fifo_case())}
    )
    mutants = list(generate_mutants("sf_fifo.sv", read_kernel_sources()["sf_fifo.sv"]))
    for edit, expected in {
        "usage_q [[+ => -]]": runner.Outcome.KILLED,
        "DEPTH [[- => +]] RESERVE": runner.Outcome.SURVIVED,  # only the Im2Col uses room_o
        "(USAGE_BITS [[- => +]] 1)": runner.Outcome.INVALID,
    }.items():
        assert (
            mutant_runner.run_mutant(next(mutant for mutant in mutants if edit in mutant.name))
            == expected
        ), edit


def test_find_errors_reports_low_score_and_missing_or_stale_reasons():
    assert not find_errors(19, ["a"], {"a": "why"})
    assert find_errors(18, ["a"], {"a": "why"}) == ["18 of 19 killed, 94.7%; expected at least 95%"]
    assert find_errors(19, ["a"], {"b": "why"}) == [
        "survivor has no reason: a",
        "listed, but not a survivor: b",
    ]


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ("in.read() [[>> => <<]] LowBit", runner.Outcome.KILLED),  # wrong data
        ("[[other.write(word); => ;]]", runner.Outcome.KILLED),  # read of an empty stream
        ("[[out.write(in.read()); => ;]]", runner.Outcome.SURVIVED),  # the bench has no `copy`
    ],
)
def test_hls_replay_agrees_with_cocotb_bench(tmp_path, monkeypatch, edit, expected):
    benches = []
    monkeypatch.setattr(runner, "_CACHE_DIRECTORY", tmp_path / "cache")
    monkeypatch.setattr(harness, "check_bench", lambda _, bench: benches.append(bench))
    monkeypatch.delenv("VITIS", raising=False)
    test_hls_links.test_hls_links(tmp_path, beats=3)
    (bench,) = benches
    mutants = generate_mutants("sf_links.hpp", bench.files["sf_links.hpp"])
    mutant = next(mutant for mutant in mutants if edit in mutant.name)
    bench.files[mutant.file] = mutant.text
    assert runner.run_bench(bench) == expected
    assert bench.run_scenarios(tmp_path, bench.compile(tmp_path)) == (
        expected == runner.Outcome.SURVIVED
    )
