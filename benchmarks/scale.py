"""Whole runs of the command at full size, start-up included, on simulated inputs. POSIX only.

It needs the ``dask`` and ``benchmark`` extras and 8 GB of temporary disk, and prints CSV.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import run_inputs as inputs
from bench_pipeline import PEER, read_and_fit
from harness import best_time

import gaiaspec_specutils as gs

#: A process starts with its parent's peak memory, so a small one goes in between.
_MEASURER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes)
"""
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
DR3_SPECTRA = 999_645


class Cost(NamedTuple):
    """Of a process and its children. The memory is that of the largest."""

    seconds: float
    cpu_seconds: float
    megabytes: float


class Rate(NamedTuple):
    """Items a second, by the clock and by CPU time. Only the second holds on a busy machine."""

    wall: float
    cpu: float

    @classmethod
    def of(cls, items: int, cost: Cost) -> "Rate":
        return cls(items / cost.seconds, items / cost.cpu_seconds)

    @classmethod
    def of_call(cls, items: int, call: Callable[[], object]) -> "Rate":
        return cls(items / best_time(call), items / best_time(call, time.process_time))


class Row(NamedTuple):
    """One run, and the rate to compare it with."""

    name: str
    items: int
    cost: Cost
    baseline: str = ""
    baseline_rate: Rate | None = None


def python(*words: object) -> Cost:
    """Run Python, free to use every core."""
    command = [sys.executable, "-c", _MEASURER, sys.executable, *map(str, words)]
    environment = {k: v for k, v in os.environ.items() if k not in _THREAD_VARIABLES}
    return Cost(*map(float, subprocess.check_output(command, env=environment).split()))


def gaiaspec(scratch: Path, *words: object) -> Cost:
    """Run the command, writing parquet."""
    cost = python("-m", "gaiaspec_specutils", *words, "-o", scratch / "out.parquet")
    (scratch / "out.parquet").unlink()
    return cost


def start_up(scratch: Path, share: float) -> Iterator[Row]:
    """``--help``, and the part of every run that does not depend on its size."""
    bare = min(python("-c", "import specutils") for _ in range(3))
    cost = min(python("-m", "gaiaspec_specutils", "--help") for _ in range(3))
    yield Row("--help", 1, cost, "import specutils", Rate.of(1, bare))
    path = inputs.compact_file(scratch / "one.parquet", 1)
    yield Row("fit --labels-only", 1, gaiaspec(scratch, "fit", path, "--labels-only"))


def _parquet_runs(
    scratch: Path, words: list[str], make: Callable[[Path, int], Path], full: int, in_memory: Any
) -> Iterator[Row]:
    """A tenth of the size and all of it on one core, and then all of it with no options."""
    paths = {count: make(scratch / f"{count}.parquet", count) for count in (full // 10, full)}
    call = in_memory(paths[full // 10])
    baseline = (f"{call.func.__name__} in memory, one core", Rate.of_call(full // 10, call))
    for count, options in ((full // 10, ["--jobs", "1"]), (full, ["--jobs", "1"]), (full, [])):
        cost = gaiaspec(scratch, *words, paths[count], *options)
        yield Row(f"{' '.join(words + options)}, parquet", count, cost, *baseline)


def labels(scratch: Path, share: float) -> Iterator[Row]:
    """Parquet and bulk files of spectra."""
    full, words = round(100_000 * share), ["fit", "--labels-only"]
    yield from _parquet_runs(
        scratch,
        words,
        inputs.compact_file,
        full,
        lambda p: partial(gs.fit_labels, gs.read_spectra(p)),
    )
    folder = inputs.bulk_folder(scratch / "bulk", full)
    peer = read_and_fit([next(folder.iterdir())], inputs.BULK_STARS)
    cost, rate = (
        gaiaspec(scratch, *words, folder, "--jobs", 1),
        Rate.of_call(inputs.BULK_STARS, peer),
    )
    yield Row("fit --labels-only --jobs 1, bulk ECSV", full, cost, PEER, rate)


def xp(scratch: Path, share: float) -> Iterator[Row]:
    """Sampled XP spectra."""

    def in_memory(path: Path) -> Callable[[], object]:
        return partial(gs.fit_xp, gs.read_spectra(path, "xp"))

    return _parquet_runs(scratch, ["fit"], inputs.xp_file, round(1e6 * share), in_memory)


def flags(scratch: Path, share: float) -> Iterator[Row]:
    """A catalogue of 25 columns."""

    def in_memory(path: Path) -> Callable[[], object]:
        return partial(gs.add_teff_quality, gs.read_table(path))

    return _parquet_runs(scratch, ["flag"], inputs.catalogue_file, round(1e7 * share), in_memory)


def workers(scratch: Path, share: float) -> Iterator[Row]:
    """The whole of ``characterize``, on one process and on two."""
    from distributed import LocalCluster

    count = round(40_000 * share)
    path = inputs.compact_file(scratch / "stars.parquet", count)
    serial = gaiaspec(scratch, "fit", path, "--jobs", 1)
    yield Row("fit --jobs 1, parquet", count, serial)
    baseline = ("--jobs 1", Rate.of(count, serial))
    yield Row("fit --jobs 2, parquet", count, gaiaspec(scratch, "fit", path, "-j", 2), *baseline)
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": scratch}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    os.environ.update(MALLOC_TRIM_THRESHOLD_=str(2**27), MALLOC_MMAP_THRESHOLD_=str(2**25))
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        cost = gaiaspec(scratch, "fit", path, "--scheduler", cluster.scheduler_address)
    yield Row("fit --scheduler, two workers, parquet", count, cost, *baseline)


TOPICS = {topic.__name__: topic for topic in (start_up, labels, xp, flags, workers)}


def _cells(row: Row) -> list[str]:
    rate, (seconds, cpu_seconds, megabytes) = Rate.of(row.items, row.cost), row.cost
    ratios = [f"{a / b:.2f}" for a, b in zip(rate, row.baseline_rate or (), strict=False)]
    costs = [f"{seconds:.2f}", f"{cpu_seconds:.2f}", f"{megabytes:.0f}", f"{rate.wall:,.0f}"]
    if "--scheduler" in row.name:  # the workers are not the command's children
        costs[1] = costs[2] = ratios[1] = ""
    projected = row.name.startswith("fit") and row.items > 1 and "fit_xp" not in row.baseline
    minutes = f"{DR3_SPECTRA / rate.wall / 60:.1f}" if projected else ""
    return [row.name, f"{row.items:,}", *costs, row.baseline, *(ratios or ["", ""]), minutes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=TOPICS, default=TOPICS)
    parser.add_argument("--share", type=float, default=1.0, help="of the full sizes (default: 1)")
    options = parser.parse_args()
    table = csv.writer(sys.stdout, lineterminator="\n")
    header = "Command,Items,Seconds,CPU seconds,Peak MB,Items/s,Baseline,Ratio,Ratio by CPU time"
    table.writerow([*header.split(","), "All DR3, projected minutes"])
    for topic in options.only:
        with tempfile.TemporaryDirectory() as scratch:
            for row in TOPICS[topic](Path(scratch), options.share):
                table.writerow(_cells(row))
                sys.stdout.flush()


if __name__ == "__main__":
    main()
