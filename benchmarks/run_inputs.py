"""Simulated files of any size, for the benchmarks of ``gaiaspec fit`` and ``gaiaspec flag``."""

import gzip
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from astropy import units as u
from astropy.table import Table
from astropy_healpix import lonlat_to_healpix
from bench_io import BULK_HEADER
from bench_quality import EXAMPLE
from samples import simulated_stars

import gaiaspec_specutils as gs
from gaiaspec_specutils import io

DISTINCT_STARS = 2000
_DISTINCT_ROWS = 100_000
#: About as many as a file of DR3's bulk download holds.
BULK_STARS = 250


@cache
def stars() -> io.SpectrumBatch:
    """The stars that every file repeats, in single precision like the archive's."""
    (batch,) = io.to_batches(simulated_stars(DISTINCT_STARS))
    return replace(batch, flux=batch.flux.astype(np.float32), error=batch.error.astype(np.float32))


def compact_file(path: Path, count: int) -> Path:
    """Spectra as compact parquet."""
    io.write_spectra((stars()[: count - done] for done in range(0, count, DISTINCT_STARS)), path)
    return path


def xp_file(path: Path, count: int) -> Path:
    """XP spectra of reddened giants, as compact parquet."""
    along = np.linspace(0, 1, min(count, DISTINCT_STARS))
    labels = {"teff": 4200 + 800 * along, "logg": 1.6 + 1.4 * along, "extinction_g": 1 - along}
    spectra = gs.XPModel.read().simulate(labels | {"fe_h": -0.1, "alpha_fe": 0.05}, seed=0)
    (batch,) = io.to_batches(spectra)
    io.write_spectra((batch[: count - done] for done in range(0, count, len(batch))), path)
    return path


def bulk_folder(folder: Path, count: int) -> Path:
    """Spectra as gzipped ECSV with array cells."""
    batch = stars()[:BULK_STARS]
    rows = "".join(
        f'{source_id},"[{",".join(flux.astype(str))}]","[{",".join(error.astype(str))}]"\n'
        for source_id, flux, error in zip(batch.source_id, batch.flux, batch.error, strict=True)
    )
    content = gzip.compress((BULK_HEADER + rows.replace("nan", "null")).encode(), 6)
    return _copies(folder, ".csv.gz", content, count // BULK_STARS)


def single_star_folder(folder: Path, count: int) -> Path:
    """One CSV file for each spectrum."""
    io.write_spectra(stars()[:1], folder.with_suffix(".csv"))
    return _copies(folder, ".csv", folder.with_suffix(".csv").read_bytes(), count)


def _copies(folder: Path, suffix: str, content: bytes, count: int) -> Path:
    folder.mkdir()
    first = folder / f"{0:06}{suffix}"
    first.write_bytes(content)
    for number in range(1, count):
        folder.joinpath(f"{number:06}{suffix}").hardlink_to(first)
    return folder


def catalogue(count: int) -> Table:
    """The example cluster over and over, jittered so that the values do not compress."""
    table = io.read_table(EXAMPLE)
    rng = np.random.default_rng(0)
    table = table[rng.integers(len(table), size=count)]
    for column in table.columns.values():
        if column.dtype.kind == "f":
            column *= rng.normal(1, 1e-5, count)
    ra, dec = (np.asarray(table[name]) * u.deg for name in ("ra", "dec"))
    cells = lonlat_to_healpix(ra, dec, 4096, order="nested")  # which a real id starts with
    table["source_id"] = (cells << 35) + 128 * np.arange(count)
    return table


def catalogue_file(path: Path, count: int) -> Path:
    """Catalogue rows as parquet, written with Arrow's default settings."""
    rows = io.to_arrow(catalogue(min(count, _DISTINCT_ROWS)))
    with pq.ParquetWriter(path, rows.schema) as writer:
        for done in range(0, count, len(rows)):
            writer.write_table(rows.slice(0, count - done))
    return path
