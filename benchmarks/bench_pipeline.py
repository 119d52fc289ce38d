"""``gaiaspec fit`` and ``gaiaspec flag`` from file to file, without Python's start-up.

The inputs are simulated. ``scale.py`` has the full-size runs, in processes of their own.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd
import run_inputs as inputs
from astropy.table import Table
from bench_quality import _quietly
from harness import Case
from peers import thecannon_test_step

import gaiaspec_specutils as gs
from gaiaspec_specutils.pipeline import fit_partition

PEER = "Table.read and thecannon"
_PEER_STARS = 100


def read_and_fit(paths: list[Path], stars: int) -> Callable[[], object]:
    """What one would do without this package, leaving out the stacking and the writing."""
    fit = thecannon_test_step(stars)
    bulk = {"format": "ascii.ecsv", "fill_values": [("null", "0"), ("", "0")]}
    return lambda: ([Table.read(p, **bulk if p.suffix == ".gz" else {}) for p in paths], fit())


def _fit_cases(scratch: Path) -> Iterator[Case]:
    def command(source: Path, *options: str) -> Callable[[], None]:
        return _quietly("fit", source, *options, "--jobs", 1, "-o", scratch / "labels.parquet")

    for count in (1, 100, 1000):
        folder = inputs.single_star_folder(scratch / f"csv{count}", count)
        few = sorted(folder.iterdir())[:_PEER_STARS]
        run, peer = command(folder, "--labels-only"), read_and_fit(few, len(few))
        yield Case("gaiaspec fit --labels-only, CSV files", count, run, PEER, peer, len(few))

    folder = inputs.bulk_folder(scratch / "bulk", 2000)
    peer = read_and_fit([next(folder.iterdir())], inputs.BULK_STARS)
    name = "gaiaspec fit --labels-only, bulk ECSV"
    yield Case(name, 2000, command(folder, "--labels-only"), PEER, peer, inputs.BULK_STARS)

    for function, options, counts in (
        (gs.fit_labels, ["--labels-only"], (1, 100, 20_000)),
        (gs.characterize, [], (1, 100, 2000)),
    ):
        for count in counts:
            path = inputs.compact_file(scratch / f"{function.__name__}{count}.parquet", count)
            name, peer = (
                " ".join(["gaiaspec fit", *options]),
                partial(function, gs.read_spectra(path)),
            )
            baseline = f"{function.__name__}, in memory"
            yield Case(f"{name}, parquet", count, command(path, *options), baseline, peer)

    for count in (1, 100, 100_000):
        path = inputs.xp_file(scratch / f"xp{count}.parquet", count)
        peer = partial(gs.fit_xp, gs.read_spectra(path, "xp"))
        yield Case("gaiaspec fit, XP parquet", count, command(path), "fit_xp, in memory", peer)


def cases(data: Path | None, scratch: Path) -> Iterator[Case]:
    """Each command and function, beside a peer or the same work in memory."""
    yield from _fit_cases(scratch)
    for count in (1, 100, inputs.DISTINCT_STARS):
        batch = inputs.stars()[:count]
        frame = pd.DataFrame({"flux": list(batch.flux), "flux_error": list(batch.error)})
        run, peer = partial(fit_partition, frame, labels_only=True), partial(gs.fit_labels, batch)
        yield Case("fit_partition, labels only", count, run, "fit_labels", peer)
    for count in (1, 100, 1_000_000):
        path = inputs.catalogue_file(scratch / f"rows{count}.parquet", count)
        run = _quietly("flag", path, "--jobs", 1, "-o", scratch / "flags.parquet")
        peer = partial(_flag_with_astropy, path, scratch / "peer.parquet")
        yield Case(
            "gaiaspec flag, parquet", count, run, "read, add_teff_quality, Table.write", peer
        )


def _flag_with_astropy(path: Path, output: Path) -> None:
    gs.add_teff_quality(gs.read_table(path)).write(output, overwrite=True)
