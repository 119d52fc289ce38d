"""A table that is written in chunks is the one that `write_table` writes whole."""

import gzip

import numpy as np
import pytest
from astropy.table import MaskedColumn, Table

from gaiaspec_specutils import io
from gaiaspec_specutils.batch import output


def awkward_table(seed, rows=90):
    """What decides a header is each in one random row."""
    rng = np.random.default_rng(seed)

    def once(values, odd):
        values = list(values)
        for value, row in zip(odd, rng.choice(rows, len(odd), replace=False), strict=True):
            values[row] = value
        gaps = [value is None for value in values]
        usual = next(value for value in values if value is not None)
        return MaskedColumn([usual if value is None else value for value in values], mask=gaps)

    table = Table(meta={"model": "test"})
    table["source_id"] = once(5937083312263887617 + np.arange(rows), [None])
    table["count"] = once(range(rows), [-1, None])
    table["teff"] = once(rng.normal(5000, 300, rows), [None])
    table["name"] = once(["a"] * rows, ["a much longer name", "Boötes", "=1+1", "</TR>", None])
    table["good"] = once([True] * rows, [False, None])
    table["teff"].unit, table["teff"].description = "K", "Temperature"
    return io.from_arrow(io.to_arrow(table))


def write_both(table, folder, name, monkeypatch):
    monkeypatch.setattr(output, "CHUNK_BYTES", 1200)
    arrow = io.to_arrow(table)
    chunked, whole = folder / f"chunked{name}", folder / f"whole{name}"
    output.write_chunks(lambda: (arrow.slice(n, 7) for n in range(0, len(arrow), 7)), chunked)
    io.write_table(table, whole)
    return chunked, whole


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".ecsv", ".fits", ".vot", ".FITS.gz"])
def test_the_bytes_are_the_same(tmp_path, monkeypatch, suffix, seed):
    paths = write_both(awkward_table(seed), tmp_path, suffix, monkeypatch)
    chunked, whole = (
        gzip.decompress(path.read_bytes()) if "gz" in suffix else path.read_bytes()
        for path in paths
    )
    assert chunked == whole


@pytest.mark.parametrize("arrays", [False, True])
@pytest.mark.parametrize("read", [io.read_table, Table.read])
def test_parquet_reads_back_the_same(tmp_path, monkeypatch, read, arrays):
    table = awkward_table(0)
    if arrays:
        table["pair"] = np.arange(180.0).reshape(90, 2)
    chunked, whole = map(read, write_both(table, tmp_path, ".parquet", monkeypatch))
    assert (chunked.dtype, chunked.meta) == (whole.dtype, whole.meta)
    for name in table.colnames:
        assert chunked[name].tolist() == whole[name].tolist() == table[name].tolist()
        assert chunked[name].unit == table[name].unit
