"""Reading and writing files, beside astropy's own readers and writers. All inputs are simulated."""

import gzip
import io
import zipfile
from collections.abc import Callable, Iterator, Sized
from functools import partial
from pathlib import Path

import astropy.units as u
import numpy as np
from astropy.table import MaskedColumn, Table
from harness import Case, on_two_threads
from specutils import Spectrum

from gaiaspec_specutils import io as gio

GRID = np.linspace(846, 870, 2401).round(2)
FIRST_ID = 5937083312263887616
BULK_HEADER = """# %ECSV 1.0
# ---
# delimiter: ','
# datatype:
# - {name: source_id, datatype: int64}
# - {name: flux, datatype: string, subtype: 'float32[null]'}
# - {name: flux_error, datatype: string, subtype: 'float32[null]'}
source_id,flux,flux_error
"""


def noise(stars: int) -> gio.SpectrumBatch:
    rng = np.random.default_rng(0)
    flux = rng.normal(1, 0.02, (stars, GRID.size)).astype(np.float32)
    error = rng.normal(0.02, 0.001, flux.shape).astype(np.float32)
    flux[:, :5] = error[:, :5] = np.nan
    return gio.SpectrumBatch(GRID, flux, error, np.ma.array(FIRST_ID + 128 * np.arange(stars)))


def archive_csv() -> bytes:
    """One star with the ten columns of the archive's CSV."""
    star = noise(1)
    start = f"{FIRST_ID},5950420259779346465,293.6792067907989,46.85273282508356"
    rows = zip(GRID, star.flux[0].astype(str), star.error[0].astype(str), strict=True)
    lines = "".join(f"{start},{w},{f},{e},16,38,10\n" for w, f, e in rows).replace("nan", "")
    names = "source_id,solution_id,ra,dec,wavelength,flux,flux_error,transits,ccds,deblended_ccds"
    return f"{names}\n{lines}".encode()


def bulk_ecsv(path: Path, stars: int) -> Path:
    """A gzipped file as the archive's bulk downloads are reported to be."""
    batch = noise(min(stars, 50))
    cells = [
        ",".join(f'"[{",".join(row.astype(str))}]"' for row in pair).replace("nan", "null")
        for pair in zip(batch.flux, batch.error, strict=True)
    ]
    rows = "".join(f"{FIRST_ID + 128 * i},{cells[i % len(cells)]}\n" for i in range(stars))
    path.write_bytes(gzip.compress((BULK_HEADER + rows).encode(), 4))
    return path


def catalogue(rows: int) -> Table:
    rng = np.random.default_rng(0)
    table = Table({"source_id": FIRST_ID + 128 * np.arange(rows)})
    for index in range(10):
        table[f"x{index}"] = MaskedColumn(rng.random(rows), mask=rng.random(rows) < 0.1, unit="K")
    table["flags"] = np.where(rng.random(rows) < 0.5, "low_snr", "active")
    return table


def drain(read: Callable[[Path], Iterator[Sized]], path: Path) -> int:
    return sum(map(len, read(path)))


def read_each(paths: list[Path]) -> list[Table]:
    return [Table.read(path) for path in paths]


def read_zip(content: bytes, file_format: str) -> list[Table]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        files = [io.BytesIO(archive.read(name)) for name in archive.namelist()]
    return [Table.read(file, format=file_format) for file in files]


def spectrum_cases(scratch: Path) -> Iterator[Case]:
    star = scratch / "star.csv"
    star.write_bytes(archive_csv())
    gio.write_spectra(noise(1), scratch / "star.fits", overwrite=True)
    yield Case(
        "Spectrum.read, CSV",
        1,
        partial(Spectrum.read, star),
        "Table.read",
        partial(Table.read, star),
    )
    for stars in (1, 100, 2000):
        few = min(stars, 50)
        ours, peer = partial(gio.read_spectra, [star] * stars), partial(read_each, [star] * few)
        yield Case("read_spectra, CSV files", stars, ours, "Table.read loop", peer, few)
    threaded = partial(on_two_threads, ours)
    yield Case(
        "read_spectra, CSV files, two threads", stars, threaded, "Table.read loop", peer, few
    )
    for suffix, file_format in (("csv", "ascii.csv"), ("fits", "fits")):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for index in range(50):
                archive.write(star.with_suffix(f".{suffix}"), f"{index}.{suffix}")
        ours = partial(gio.parse_spectra, buffer.getvalue(), "reply.zip")
        peer = partial(read_zip, buffer.getvalue(), file_format)
        yield Case(f"parse_spectra, zip of {suffix}", 50, ours, "Table.read loop", peer)
    for stars in (1, 100, 1000):
        path = bulk_ecsv(scratch / f"bulk{stars}.ecsv.gz", stars)
        few = min(stars, 100)
        peer = partial(Table.read, scratch / f"bulk{few}.ecsv.gz", format="ascii.ecsv")
        ours = partial(drain, gio.iter_spectra, path)
        yield Case("iter_spectra, gzipped ECSV", stars, ours, "Table.read", peer, few)


def array_cases(scratch: Path) -> Iterator[Case]:
    for stars in (1, 100, 5000):
        batch, path, plain = noise(stars), scratch / "spectra.parquet", scratch / "plain.parquet"
        table = Table({"flux": batch.flux, "flux_error": batch.error})[:500]
        ours, peer = (
            partial(gio.write_spectra, batch, path, True),
            partial(table.write, plain, overwrite=True),
        )
        ours(), peer()
        yield Case("write_spectra, parquet", stars, ours, "Table.write", peer, len(table))
        ours, peer = partial(drain, gio.iter_spectra, path), partial(Table.read, plain)
        yield Case("iter_spectra, parquet", stars, ours, "Table.read", peer, len(table))
        peer = partial(Spectrum, batch.flux << u.one, GRID * u.nm, -1)
        yield Case("to_spectrum", stars, partial(gio.to_spectrum, batch), "Spectrum()", peer)
        stack = gio.to_spectrum(batch)
        yield Case(
            "to_batches", stars, partial(gio.to_batches, stack), "copying the flux", batch.flux.copy
        )


def table_cases(scratch: Path) -> Iterator[Case]:
    for rows in (1, 100, 20_000):
        table = catalogue(rows)
        for suffix in ("csv", "ecsv", "fits", "parquet"):
            path = scratch / f"catalogue.{suffix}"
            gio.write_table(table, path, overwrite=True)
            if suffix == "ecsv":
                ours = partial(gio.write_table, table, path, True)
                peer = partial(table.write, scratch / "peer.ecsv", overwrite=True)
                yield Case("write_table, ecsv", rows, ours, "Table.write", peer)
            if suffix == "csv" or rows > 100:
                ours, peer = partial(gio.read_table, path), partial(Table.read, path)
                yield Case(f"read_table, {suffix}", rows, ours, "Table.read", peer)
    yield Case(
        "iter_table, parquet", rows, partial(drain, gio.iter_table, path), "Table.read", peer
    )


def cases(data: Path | None, scratch: Path) -> Iterator[Case]:
    """Every case of this topic."""
    yield from spectrum_cases(scratch)
    yield from array_cases(scratch)
    yield from table_cases(scratch)
