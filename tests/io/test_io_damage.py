"""Damaged and oversized files give a clear error or the right result."""

import gzip
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.table import Table
from io_samples import GRID, IDS, assert_holds, bulk_text, noise_batch, pixel_csv, save, zipped

from gaiaspec_specutils.exceptions import InputError
from gaiaspec_specutils.io import iter_table, read_spectra, read_table, write_spectra, write_table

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
def test_a_zip_that_expands_too_far(tmp_path, read):
    with (
        zipfile.ZipFile(
            tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1
        ) as archive,
        archive.open("a.csv", "w") as member,
    ):
        for _ in range(300):
            member.write(bytes(2**20))
    with pytest.raises(InputError, match="decompresses to more than its limit"):
        read(tmp_path / "big.zip")


def test_gzipped_text_that_expands_too_far(tmp_path):
    content = gzip.compress(b"a,b\n") + gzip.compress(b"1,1\n" * 2**20) * 70
    with pytest.raises(InputError, match="decompresses to more than its limit"):
        read_table(save(tmp_path / "big.csv.gz", content))


def test_a_tiny_parquet_file_of_very_many_rows_is_refused_whole_but_streams(tmp_path):
    column = pa.chunked_array([pa.array(np.ones(10**6, np.int8))] * 40)
    pq.write_table(pa.table({"a": column}), tmp_path / "big.parquet", row_group_size=10**8)
    with pytest.raises(InputError, match="limit"):
        read_table(tmp_path / "big.parquet")
    assert len(next(iter_table(tmp_path / "big.parquet", 1000))) == 1000


def test_a_spectrum_of_too_many_pixels(tmp_path):
    ones = np.ones(10**6 + 1, np.float32)
    table = Table({"wavelength": np.linspace(846, 870, ones.size), "flux": ones, "error": ones})
    table.write(tmp_path / "long.fits")
    with pytest.raises(InputError, match=r"limit.*1,000,000"):
        read_spectra(tmp_path / "long.fits")


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"1" * (2**24 + 1), "a line is longer"), (b"a," * 10**4 + b"a\n", "10,001 columns")],
    ids=["line", "columns"],
)
def test_text_past_its_limits(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read_table(save(tmp_path / "big.csv", content))
