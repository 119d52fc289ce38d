"""Damaged and oversized files give a clear error or the right result."""

import gzip

import numpy as np
import pytest
from astropy.table import Table
from io_samples import GRID, IDS, assert_holds, bulk_text, noise_batch, pixel_csv, save, zipped

from gaiaspec_specutils.exceptions import InputError
from gaiaspec_specutils.io import limits, read_spectra, read_table, write_spectra, write_table

BATCH = noise_batch(1, np.linspace(846, 870, 961).round(3))
TEXTS = {
    "csv": pixel_csv(BATCH).encode(),
    "ecsv": bulk_text(BATCH).encode(),
    "csv.gz": gzip.compress(pixel_csv(BATCH).encode()),
    "zip": zipped({"star.csv": pixel_csv(BATCH)}),
}


def spectrum_file(folder, suffix):
    path = folder / f"star.{suffix}"
    if suffix in TEXTS:
        return save(path, TEXTS[suffix])
    write_spectra(BATCH, path)
    return path


def damaged(content, rng):
    """The content with a few bytes changed, dropped or added."""
    position = int(len(content) * rng.random() ** 2)
    return content[:position] + rng.bytes(rng.integers(3)) + content[position + rng.integers(3) :]


def attempt(read, path):
    try:
        return read(path)
    except InputError as error:
        assert str(error).startswith(str(path)) and "\n" not in str(error)
        return None


@pytest.mark.parametrize("suffix", [*TEXTS, "fits", "vot", "parquet"])
def test_a_cut_off_spectrum_is_never_taken_for_a_whole_one(tmp_path, suffix):
    path = spectrum_file(tmp_path, suffix)
    content = path.read_bytes()
    refused = 0
    for length in np.random.default_rng(0).integers(0.9 * len(content), size=15):
        refused += attempt(read_spectra, save(path, content[:length])) is None
    assert refused == 15


@pytest.mark.parametrize("suffix", [*TEXTS, "fits", "parquet"])
def test_damaged_spectra(tmp_path, suffix):
    path = spectrum_file(tmp_path, suffix)
    content, rng = path.read_bytes(), np.random.default_rng(1)
    for _ in range(40):
        spectrum = attempt(read_spectra, save(path, damaged(content, rng)))
        if spectrum is not None and suffix in ("csv.gz", "zip", "parquet"):  # with checksums
            assert_holds(spectrum, BATCH)


@pytest.mark.parametrize("suffix", ["csv", "ecsv", "fits", "vot", "parquet", "ecsv.gz"])
def test_damaged_tables(tmp_path, suffix):
    path = tmp_path / f"stars.{suffix}"
    write_table(Table({"source_id": IDS[:20], "teff": GRID[:20], "flags": ["a,b"] * 20}), path)
    content, rng = path.read_bytes(), np.random.default_rng(2)
    tables = [attempt(read_table, save(path, damaged(content, rng))) for _ in range(40)]
    assert any(table is None for table in tables)
    if suffix.endswith("gz"):
        assert all(table is None or table["source_id"].tolist() == IDS[:20] for table in tables)


@pytest.mark.parametrize("read", [read_table, read_spectra])
@pytest.mark.parametrize("pack", [gzip.compress, lambda text: zipped({"a.csv": text})])
def test_data_that_expand_too_far(tmp_path, monkeypatch, read, pack):
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", 10_000)
    path = save(tmp_path / "big.csv", pack(b"wavelength,flux,flux_error\n" + b"850,1,1\n" * 10**5))
    with pytest.raises(InputError, match="decompresses to more than its limit"):
        read(path)


@pytest.mark.parametrize(
    ("limit", "suffix", "read"),
    [
        *[("MAX_PIXELS", suffix, read_spectra) for suffix in ("csv", "ecsv", "fits", "parquet")],
        *[("MAX_WHOLE_BYTES", suffix, read_table) for suffix in ("csv", "fits", "parquet")],
        ("MAX_STREAM_BYTES", "csv", read_spectra),
        ("MAX_LINE_BYTES", "ecsv", read_spectra),
    ],
)
def test_size_limits(tmp_path, monkeypatch, limit, suffix, read):
    path = spectrum_file(tmp_path, suffix)
    monkeypatch.setattr(limits, limit, 900)
    with pytest.raises(InputError, match="limit of 900"):
        read(path)
