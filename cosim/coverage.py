"""`make coverage`: Verilator's line coverage of rtl/, over the kernels' benches."""

import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

from cosim.registry import collect_kernel_benches, select_kernel_files
from cosim.sources import read_all_rtl_sources

MIN_COVERAGE = 0.95
CoveragePoint = tuple[str, int, str]  # file, line, and which block or branch on it


def count_hits(records: str) -> Counter[CoveragePoint]:
    """Parse coverage.dat `records`, summing each point's hits over instances and benches."""
    hits: Counter[CoveragePoint] = Counter()
    for record in records.splitlines():
        if record.startswith("C '"):
            keys, _, count = record.removeprefix("C '\x01").rpartition("' ")
            fields = dict(key.split("\x02") for key in keys.split("\x01"))
            hits[fields["f"], int(fields["l"]), f"{fields['o']} at column {fields['n']}"] += int(
                count
            )
    return hits


def main() -> str | None:
    kernels, built_files, records = read_all_rtl_sources(), set[str](), ""
    for name, bench in collect_kernel_benches().items():
        if bench.top + ".sv" in kernels:
            instrumented = replace(bench, options=(*bench.options, "--coverage-line"))
            with tempfile.TemporaryDirectory() as temporary_directory:
                if not instrumented.run_scenarios(
                    Path(temporary_directory), instrumented.compile(Path(temporary_directory))
                ):
                    return f"{name} fails; run `make sim`"
                records += Path(temporary_directory, "coverage.dat").read_text()
            built_files.update(select_kernel_files(bench))

    hits = {point: count for point, count in count_hits(records).items() if point[0] in kernels}
    missed = sorted(point for point, count in hits.items() if not count)
    for file, line, description in missed:
        print(f"never run: rtl/{file}:{line}: {description}")
    lines, missed_lines = (len({point[:2] for point in points}) for points in (hits, missed))
    coverage = 1 - missed_lines / lines
    print(f"{len(hits) - len(missed)} of {len(hits)} blocks and branches ran")
    print(f"{lines - missed_lines} of their {lines} lines are fully covered: {coverage:.1%}")
    if unbuilt_files := sorted(kernels.keys() - built_files):
        return f"no bench builds {', '.join(unbuilt_files)}"
    return f"expected at least {MIN_COVERAGE:.0%} coverage" if coverage < MIN_COVERAGE else None


if __name__ == "__main__":
    sys.exit(main())
