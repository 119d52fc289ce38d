"""Files for the tests of whole runs."""

from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow.parquet as pq
from astropy.table import Table
from star_samples import population

import gaiaspec_specutils as gs
from gaiaspec_specutils import io


@cache
def stars():
    """Sixty simulated stars with distinct ids."""
    (batch,) = io.to_batches(gs.simulate_rvs(population(60), snr=80, seed=3))
    return batch


@cache
def labels():
    return gs.fit_labels(stars())


@cache
def xp_stars():
    """Thirty simulated XP spectra of giants, with the ids of the first `stars`."""
    labels = {"teff": np.linspace(4400, 5000, 30), "logg": np.linspace(2.0, 3.0, 30)}
    labels |= {"fe_h": -0.1, "alpha_fe": 0.05, "extinction_g": 0.3}
    (batch,) = io.to_batches(gs.XPModel.read().simulate(labels, seed=1))
    return replace(batch, source_id=stars().source_id[:30])


def star_files(folder, count=6, suffix=".csv"):
    folder.mkdir(exist_ok=True)
    paths = [folder / f"star{number:02}{suffix}" for number in range(count)]
    for number, path in enumerate(paths):
        io.write_spectra(stars()[number : number + 1], path)
    return paths


def compact_file(path, rows=slice(None), group=10):
    """A parquet file of the stars, in row groups of a few."""
    io.write_spectra(stars()[rows], path)
    table = pq.ParquetFile(path).read()
    pq.write_table(table, path, row_group_size=group, write_page_checksum=True)
    return path


def interrupt_at(rows):
    """A progress callback that presses Ctrl-C."""

    def progress(done, total):
        if done >= rows:
            raise KeyboardInterrupt

    return progress


def assert_same_stars(table, expected):
    """The same stars in the same order, with labels far closer than their errors."""
    table, expected = Table(table), Table(expected)
    assert table["source_id"].tolist() == expected["source_id"].tolist()
    assert table["reliable"].tolist() == expected["reliable"].tolist()
    for name in ("teff", "logg", "fe_h"):
        shift = (table[name] - expected[name]) / expected[f"{name}_error_stat"]
        assert np.ma.getmaskarray(table[name]).tolist() == expected[name].mask.tolist()
        assert np.abs(shift).max() < 0.05


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())
