"""`make mutants`: runs each language's seeded sample of mutants and checks its survivors file."""

import argparse
import sys
import tomllib
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from cosim.harness import Bench
from cosim.mutants.runner import MutantRunner, Outcome, is_hls_bench, run_bench
from cosim.mutants.sample import shuffle_mutants
from cosim.mutants.score import find_errors, format_score
from cosim.registry import collect_kernel_benches
from cosim.sources import read_all_rtl_sources
from skipflow.hardware.codegen.hls_top import read_kernel_headers

SEED = 1
SAMPLE_SIZES = {"rtl": 180, "hls": 120}


def run_sample(language: str, all_benches: Mapping[str, Bench]) -> tuple[int, list[str]]:
    """Run the sample of `language`, and return the killed count and the survivors' names."""
    is_hls = language == "hls"
    benches = {name: bench for name, bench in all_benches.items() if is_hls_bench(bench) == is_hls}
    print(f"Running {len(benches)} {language.upper()} benches without mutation", flush=True)
    for name, bench in benches.items():
        if run_bench(bench) != Outcome.SURVIVED:
            sys.exit(f"{name} fails without a mutation; run `make sim`")

    mutants = shuffle_mutants(read_kernel_headers() if is_hls else read_all_rtl_sources(), SEED)
    runner, names = MutantRunner(benches), defaultdict[Outcome, list[str]](list)
    for mutant in mutants:
        names[outcome := runner.run_mutant(mutant)].append(mutant.name)
        print(f"{outcome:16}{mutant.name}", flush=True)
        if len(names[Outcome.KILLED] + names[Outcome.SURVIVED]) == SAMPLE_SIZES[language]:
            break

    killed_count, survivors = len(names[Outcome.KILLED]), names[Outcome.SURVIVED]
    print(f"\n{len(mutants)} mutants exist; {len(names[Outcome.INVALID])} drawn did not compile")
    print(f"{language.upper()}: {format_score(killed_count, len(survivors))}\n", flush=True)
    return killed_count, survivors


def load_survivor_reasons(language: str) -> dict[str, str]:
    """Return the reason for each expected survivor of `language`, by mutant name."""
    text = Path(__file__).with_name(f"survivors_{language}.toml").read_text()
    return {entry["mutant"]: entry["reason"] for entry in tomllib.loads(text).get("survivor", [])}


def main() -> str | None:
    parser = argparse.ArgumentParser(prog="python -m cosim.mutants", description=__doc__)
    parser.add_argument("language", nargs="?", choices=SAMPLE_SIZES, help="default: both")
    selected_language = parser.parse_args().language

    benches, killed_count, survivors, reasons = collect_kernel_benches(), 0, [], {}
    for language in [selected_language] if selected_language else SAMPLE_SIZES:
        sample_killed_count, sample_survivors = run_sample(language, benches)
        killed_count += sample_killed_count
        survivors += sample_survivors
        reasons |= load_survivor_reasons(language)
    print(f"Total: {format_score(killed_count, len(survivors))}")
    return "\n".join(find_errors(killed_count, survivors, reasons)) or None


if __name__ == "__main__":
    sys.exit(main())
