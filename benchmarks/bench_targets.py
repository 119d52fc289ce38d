"""characterize_targets and ``gaiaspec star``, on stars that have both kinds of spectrum."""

import contextlib
import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench_properties import catalogue
from harness import Case
from peers import thecannon_test_step

import gaiaspec_specutils as gs
from gaiaspec_specutils.cli.main import main
from gaiaspec_specutils.io import write_spectra


def _command(*words: object) -> None:
    with contextlib.redirect_stderr(io.StringIO()):
        if main(["star", *map(str, words), "--overwrite"]):
            raise RuntimeError("gaiaspec star failed")


def cases(data: Path | None, scratch: Path) -> Iterator[Case]:
    for count in (1, 100, 2000):
        stars, fewer = catalogue(count), min(count, 500)
        stars["extinction_g"] = 0.1
        rows = stars["source_id", "parallax", "parallax_error", "phot_g_mean_mag", "bp_rp"]
        rvs, xp = gs.simulate_rvs(stars, seed=1), gs.XPModel.read().simulate(stars, seed=1)
        peer = "thecannon test step", thecannon_test_step(fewer), fewer
        run = partial(gs.characterize_targets, photometry=rows, rvs=rvs, xp=xp)
        yield Case("characterize_targets", count, run, *peer)

        paths = {name: scratch / f"{name}{count}.parquet" for name in ("photometry", "rvs", "xp")}
        gs.write_table(rows, paths["photometry"])
        write_spectra(rvs, paths["rvs"])
        write_spectra(xp, paths["xp"])
        options = [word for name, path in paths.items() for word in (f"--{name}", path)]
        run = partial(_command, *options, "-o", scratch / "stars.fits")
        yield Case("gaiaspec star", count, run, *peer)
