"""Time every public function and command beside its peer, and write the table as CSV."""

import argparse
import csv
import importlib
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from harness import Case, best_time

TOPICS = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))
TOPICS.sort(key=lambda topic: topic != "fit")
#: The rows of the manual's table: by topic, the names of cases and their sizes.
SUMMARY = {
    "fit": [
        ("fit_labels", 10_000),
        ("fit_labels, each on its own grid", 100),
        ("fit_labels, one star a call", 100),
    ],
    "diagnostics": [("characterize, dwarfs", 2000), ("characterize, one star a call", 100)],
    "xp": [("fit_xp", 30_000)],
    "properties": [("add_stellar_properties", 5000)],
    "targets": [("characterize_targets", 2000)],
    "quality": [("add_teff_quality", 1_000_000)],
    "training": [("CannonModel.train", 563)],
    "pipeline": [("gaiaspec flag, parquet", 1_000_000)],
    "plots": [("gaiaspec plot, PDF", 100)],
}


def measure(case: Case, clock: Callable[[], float]) -> list[str]:
    """One row of the table."""
    seconds = best_time(case.run, clock)
    rate = case.items / seconds
    row = [case.name, f"{case.items:,}", f"{seconds:.3g}", _rounded(rate)]
    if case.peer_run is None:
        return [*row, "", "", ""]
    peer_rate = (case.peer_items or case.items) / best_time(case.peer_run, clock)
    return [*row, case.peer, _rounded(peer_rate), _rounded(rate / peer_rate)]


def _rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.10g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=TOPICS, default=TOPICS)
    parser.add_argument("--data", type=Path, help="folder of reference data, for cases that use it")
    parser.add_argument(
        "--cpu-time", action="store_true", help="count this process's CPU time, on a busy machine"
    )
    parser.add_argument("--summary", action="store_true", help="only the rows of the manual")
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time else time.perf_counter
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["Case", "Items", "Seconds", "Items/s", "Peer", "Peer items/s", "Ratio"])
    for topic in SUMMARY if options.summary else options.only:
        with tempfile.TemporaryDirectory() as scratch:
            module = importlib.import_module(f"bench_{topic}")
            for case in module.cases(options.data, Path(scratch)):
                if not options.summary or (case.name, case.items) in SUMMARY[topic]:
                    table.writerow(measure(case, clock))
                    sys.stdout.flush()


if __name__ == "__main__":
    main()
