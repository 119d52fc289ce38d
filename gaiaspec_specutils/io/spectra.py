"""Reading and writing files of spectra."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Column, MaskedColumn, Table

from ..exceptions import GaiaSpecWarning, InputError
from .assemble import assemble
from .batch import SpectrumBatch
from .continuous import sample_continuous
from .convert import each_batch
from .grids import join_runs, stack_batches
from .layouts import BANDS, NotSpectrumError
from .paths import PathLike, atomic_path, check_output, expand_paths, output_format
from .source import Source, named_errors
from .spectrum import GaiaSpectrum, to_spectrum
from .table_writer import write_table
from .tables import check_chunk_size

_CHUNK_STARS = 1000


def read_spectra(paths: PathLike | Iterable[PathLike], product: str = "rvs") -> GaiaSpectrum:
    """Read files of spectra into one stack.

    Parameters
    ----------
    paths : path-like or iterable of path-like
        Files, zips, folders and glob patterns. A catalogue that lies in a folder is passed over
        with a warning.
    product : {"rvs", "xp"}, optional

    Returns
    -------
    GaiaSpectrum
        Of shape (stars, pixels), in the order of the files. Spectra that cover different parts
        of one grid are padded with masked pixels.
    """
    from .plain_csv import read_plain_csvs

    batches: list[SpectrumBatch] = []
    names: list[str] = []
    items = [paths] if isinstance(paths, str) or not isinstance(paths, Iterable) else paths
    files = [(item, Source.from_path(path)) for item in items for path in expand_paths(item)]
    quick = read_plain_csvs([source for _, source in files]) if product == "rvs" else []
    for (item, source), star in zip_longest(files, quick):
        try:
            found = list(source_batches(source, product)) if star is None else [star]
        except NotSpectrumError as error:
            if not Path(item).expanduser().is_dir():
                raise
            warnings.warn(f"passed over {error}", GaiaSpecWarning, stacklevel=2)
        else:
            batches += found
            names += [source.name] * len(found)
    return to_spectrum(writable(stack_batches(batches, names)))


def writable(batch: SpectrumBatch) -> SpectrumBatch:
    """A batch whose arrays a user may change, unlike those that Arrow owns."""
    flux, error = (np.require(array, requirements="W") for array in (batch.flux, batch.error))
    return replace(batch, flux=flux, error=error)


def iter_spectra(
    path: PathLike, chunk_size: int = _CHUNK_STARS, product: str = "rvs"
) -> Iterator[SpectrumBatch]:
    """Read one file or zip of any size, in batches of at most ``chunk_size`` stars.

    A new batch also starts where the grid changes. The arrays may be read-only.
    """
    check_chunk_size(chunk_size)
    yield from join_runs(source_batches(Source.from_path(path), product, chunk_size), chunk_size)


def parse_spectra(content: bytes, name: str, product: str = "rvs") -> list[SpectrumBatch]:
    """The spectra in the bytes of a file or zip. ``name`` is used in messages only."""
    return list(join_runs(source_batches(Source.from_bytes(content, name), product)))


def source_batches(
    source: Source, product: str, stars: int = _CHUNK_STARS
) -> Iterator[SpectrumBatch]:
    """The spectra of one product in a file or zip, with every failure named after it.

    ``stars`` is the size of batch that is wanted, for formats that can give any size.
    """
    if product not in BANDS:
        raise InputError(f"product must be 'rvs' or 'xp', not {product!r}")
    from .plain_csv import read_plain_csv

    with named_errors(source.name):
        if product == "rvs" and (star := read_plain_csv(source)) is not None:
            yield star
        elif source.kind == "zip":
            yield from _zip_batches(source, product)
        else:
            yield from _file_batches(source, product, stars=stars)


def _file_batches(
    source: Source, product: str, sample: bool = True, stars: int = _CHUNK_STARS
) -> Iterator[SpectrumBatch]:
    from .compact import compact_header, iter_compact
    from .rows import ContinuousXPError, iter_rows

    header = compact_header(source)
    if header:
        batches = iter_compact(source, header, product, stars)
    else:
        batches = assemble(iter_rows(source), product)
    try:
        first = next(batches, None)
    except ContinuousXPError:
        if product != "xp" or not sample:
            raise
        first = sample_continuous(source)
    if first is None:
        raise InputError("it has a header but no spectra; it may be cut off")
    yield first
    del first
    yield from batches


def _zip_batches(source: Source, product: str) -> Iterator[SpectrumBatch]:
    """The archive's zips mix products. Coefficients are sampled only if nothing else is there."""
    reason = "it has no data files"
    for sample in (False, True) if product == "xp" else (False,):
        found = False
        for member in source.members():
            try:
                with named_errors(member.name):
                    if member.kind == "zip":
                        raise InputError("a zip within a zip is not read")
                    yield from _file_batches(member, product, sample)
                found = True
            except NotSpectrumError as error:
                reason = str(error)
        if found:
            return
    raise NotSpectrumError(f"the zip holds no {product.upper()} spectra ({reason})")


def write_spectra(spectra: Any, path: PathLike, overwrite: bool = False) -> None:
    """Write spectra atomically, in the format that the extension names.

    Parameters
    ----------
    spectra : Spectrum, SpectrumBatch, or an iterable of those
    path : path-like
        ``.parquet`` is the compact form, in single precision. It is written as the spectra
        come, and they must share a grid. The other formats of `write_table` get one row a
        pixel. Masked pixels are left blank.
    overwrite : bool, optional
    """
    from .compact import write_compact

    kind = output_format(path)
    check_output(path, overwrite)
    if kind != "parquet":
        write_table(_pixel_table(stack_batches(list(each_batch(spectra)))), path, overwrite)
        return
    with atomic_path(path) as temporary:
        write_compact(each_batch(spectra), temporary)


def _pixel_table(batch: SpectrumBatch) -> Table:
    stars, pixels = batch.flux.shape
    bad = np.isnan(batch.flux) if batch.mask is None else np.isnan(batch.flux) | batch.mask
    unit = str(batch.unit) or None
    table = Table()
    ids = batch.source_id.compressed()
    if stars > 1 and len(np.unique(ids)) < stars:  # the ids alone would not tell the stars apart
        table["spectrum_index"] = np.repeat(np.arange(stars), pixels)
    table["source_id"] = MaskedColumn(batch.source_id.repeat(pixels))
    table["wavelength"] = Column(np.tile(batch.wavelength, stars), unit="nm")
    table["flux"] = MaskedColumn(batch.flux.ravel(), mask=bad.ravel(), unit=unit)
    table["flux_error"] = MaskedColumn(
        batch.error.ravel(), mask=np.isnan(batch.error).ravel(), unit=unit
    )
    return table
