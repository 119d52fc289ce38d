"""Reading files of spectra."""

import glob
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import astropy.units as u
import numpy as np
import pyarrow as pa
from astropy.io import fits, registry
from astropy.table import Table
from specutils import Spectrum

from ..catalog.ids import stored_source_ids, unknown_ids
from ..exceptions import GaiaSpecWarning, InputError
from ..threads import default_threads, ordered_map
from .arrow import to_arrow, to_numpy
from .assemble import Layout, as_product, assemble, find_release
from .batch import SpectrumBatch, join_runs, stack_batches
from .continuous import sample_continuous
from .layouts import (
    BANDS,
    NotSpectrumError,
    column_floats,
    in_nanometres,
    not_a_spectrum,
)
from .paths import PathLike, as_list, expand_paths
from .readers import stored_tables
from .readers.stored import COMPACT_KEY, Request, StoredTable
from .shortcuts import read_plain_csv, twin_reader
from .source import Source, named_errors, quiet_astropy
from .spectrum import GaiaSpectrum, to_batches, to_spectrum
from .tables import check_chunk_size, regrouped

#: Product: the name of its format in specutils.
FORMATS = {"rvs": "Gaia RVS", "xp": "Gaia XP"}
_CHUNK_STARS = 1000
#: Arrow decodes larger batches of stars at half the speed.
_READ_STARS, _READ_PIXELS = 500, 2**18
_GAIAXPY_CSV = re.compile(rb'source_id,flux,flux_error(,correlation)?\s+\d+,"\(')
#: The readers of specutils that claim any table.
_GENERIC = {"tabular-fits", "ECSV", "ASCII", "IPAC"}


@dataclass(frozen=True)
class Wanted:
    """The options of `iter_spectra`, and whether continuous XP spectra are to be sampled."""

    product: str
    groups: Sequence[int] | None = None
    estimate_errors: bool = False
    sample: bool = True

    def __post_init__(self) -> None:
        if self.product not in BANDS:
            raise InputError(f"product must be 'rvs' or 'xp', not {self.product!r}")


def read_spectra(paths: PathLike | Iterable[PathLike], product: str = "rvs") -> GaiaSpectrum:
    """Read files of spectra into one stack.

    Parameters
    ----------
    paths : path-like or iterable of path-like
        Files, zips, folders and glob patterns, in Gaia's layouts or any that specutils reads. A
        catalogue that lies in a folder is passed over with a warning.
    product : {"rvs", "xp"}, optional

    Returns
    -------
    GaiaSpectrum
        Of shape (stars, pixels), in the order of the files. Spectra that cover different parts
        of one grid are padded with masked pixels.
    """
    files = [(item, Source.of(path)) for item in as_list(paths) for path in expand_paths(item)]
    groups = [[source for _, source in files[i : i + 25]] for i in range(0, len(files), 25)]
    threads = default_threads() if len(groups) > 2 else 1
    quick = ordered_map(lambda group: [read_plain_csv(s, product) for s in group], groups, threads)
    batches: list[SpectrumBatch] = []
    names: list[str] = []
    for (item, source), star in zip(files, list(chain.from_iterable(quick)), strict=True):
        try:
            found = [star] if star else list(source_batches(source, Wanted(product)))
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
    path: PathLike,
    chunk_size: int = _CHUNK_STARS,
    product: str = "rvs",
    groups: Sequence[int] | None = None,
    estimate_errors: bool = False,
) -> Iterator[SpectrumBatch]:
    """Read one file or zip of any size, in batches of plain arrays.

    Parameters
    ----------
    path : path-like
    chunk_size : int, optional
        The most stars in a batch. A new batch also starts where the grid changes.
    product : {"rvs", "xp"}, optional
    groups : sequence of int, optional
        Read only these row groups of a compact parquet file.
    estimate_errors : bool, optional
        Give a spectrum without uncertainties those that its scatter shows, and do not refuse it.

    Yields
    ------
    SpectrumBatch
        Its arrays may be read-only.
    """
    check_chunk_size(chunk_size)
    wanted = Wanted(product, groups, estimate_errors)
    yield from join_runs(source_batches(Source.of(path), wanted), chunk_size)


def parse_spectra(content: bytes, name: str, product: str = "rvs") -> list[SpectrumBatch]:
    """The spectra in the bytes of a file or zip. ``name`` is used in messages."""
    return list(join_runs(source_batches(Source.of(content, name), Wanted(product))))


def table_spectra(
    table: pa.Table, product: str = "rvs", wavelength: u.Quantity | np.ndarray | None = None
) -> Iterator[SpectrumBatch]:
    """The spectra in an Arrow table. ``wavelength`` is the grid of its array cells."""
    layout = Layout.of(dict.fromkeys(table.column_names), {})
    if "flux" not in layout.columns:
        raise not_a_spectrum(layout.names, "flux")
    if wavelength is not None:
        grid = in_nanometres(u.Quantity(wavelength).value, str(getattr(wavelength, "unit", "")))
        columns = {role: name for role, name in layout.columns.items() if role != "wavelength"}
        layout = replace(layout, grid=grid, columns=columns)
    return assemble([table], layout, product)


def is_compact(path: PathLike) -> bool:
    """Whether a file is in the compact form, whose row groups can be read on their own."""
    source = Source.of(path)
    with named_errors(source.name):
        return source.kind == "parquet" and COMPACT_KEY in next(stored_tables(source)).meta


def source_batches(source: Source, wanted: Wanted) -> Iterator[SpectrumBatch]:
    """The spectra of one product in a file or zip, with every failure named after it."""
    with named_errors(source.name):
        if star := read_plain_csv(source, wanted.product):
            yield star
        elif source.kind == "zip":
            yield from _zip_batches(source, wanted)
        else:
            yield from _file_batches(source, wanted)


def _zip_batches(source: Source, wanted: Wanted) -> Iterator[SpectrumBatch]:
    """The archive's zips mix products. Coefficients are sampled only if nothing else is there."""
    reason, found, read_twin = "it has no data files", False, None
    for sample in (False, True) if wanted.product == "xp" else (False,):
        for member in source.members():
            if member.open_stored().read(4) == b"PK\3\4":
                raise InputError(f"{member.name}: a zip within a zip is not read")
            if read_twin and (star := read_twin(member)):
                yield star
                continue
            try:
                for batch in source_batches(member, replace(wanted, sample=sample)):
                    if not found:
                        found, read_twin = True, twin_reader(member, batch)
                    yield batch
            except NotSpectrumError as error:
                reason = str(error)
        if found:
            return
    raise NotSpectrumError(f"the zip holds no {wanted.product.upper()} spectra ({reason})")


def _file_batches(source: Source, wanted: Wanted) -> Iterator[SpectrumBatch]:
    """The spectra in all of a file's tables, since it may have one a star."""
    refusals, found = [], False
    for table in stored_tables(source):
        try:
            for batch in _table_batches(source, table, wanted):
                found = True
                yield batch
            if not found:
                raise InputError("it has a header but no spectra; it may be cut off")
        except NotSpectrumError as refusal:
            refusals.append(refusal)
    if not found:
        refusals.append(NotSpectrumError("this is not a spectrum in a format that specutils reads"))
        yield _read_with_specutils(source, wanted, refusals[0])


def _table_batches(source: Source, table: StoredTable, wanted: Wanted) -> Iterator[SpectrumBatch]:
    layout = Layout.of(table.units, table.meta)
    release = layout.release or find_release(Path(source.name).name)
    layout = replace(layout, release=release, estimate_errors=wanted.estimate_errors)
    if "coefficients" in layout.columns:
        if wanted.product != "xp" or not wanted.sample:
            raise NotSpectrumError("this is a continuous XP spectrum, not an RVS one")
        for chunk in regrouped(raw_chunks(table, layout.names), _CHUNK_STARS):
            batch = sample_continuous(_coefficients(chunk, layout))
            yield replace(batch, release=batch.release or release)
        return
    if "flux" not in layout.columns:
        raise not_a_spectrum(layout.names, "flux")
    if "wavelength" not in layout.columns and layout.grid is None:
        layout = replace(layout, grid=companion_sampling(source))
    rows = _READ_PIXELS if "wavelength" in layout.columns else _READ_STARS
    chunks = raw_chunks(table, layout.columns.values(), rows, wanted.groups)
    for batch in assemble(chunks, layout, wanted.product):
        if wanted.product == "xp" and rows == _READ_STARS and layout.grid is None:
            _check_not_gaiaxpy(source)
        yield batch


def _check_not_gaiaxpy(source: Source) -> None:
    """Refuse to take the archive's grid for GaiaXPy's output, which may be on any."""
    with source.open() as stream:
        if source.kind == "avro" or _GAIAXPY_CSV.match(stream.read(200)):
            raise InputError(
                "it has no wavelengths. GaiaXPy saves them in a second file, such as "
                "NAME_sampling.csv, which must lie beside it"
            )


def raw_chunks(
    table: StoredTable,
    names: Iterable[str],
    rows: int = _READ_STARS,
    groups: Sequence[int] | None = None,
) -> Iterator[pa.Table]:
    """The bare values of some columns."""
    chunks = table.read(Request(rows, list(names), groups, raw=True))
    return (to_arrow(chunk) if isinstance(chunk, Table) else chunk for chunk in chunks)


def companion_sampling(source: Source) -> np.ndarray | None:
    """The sampling that GaiaXPy saves beside a CSV or Avro file."""
    if isinstance(source.content, Path):
        stem, dot, suffix = source.content.name.removesuffix(".gz").rpartition(".")
        for path in source.content.parent.glob(f"{glob.escape(stem)}_sampling{dot}{suffix}*"):
            cells = next(raw_chunks(next(stored_tables(Source.of(path))), ["pos"]))["pos"]
            return np.asarray(column_floats(cells, "pos", precision="float64")[0])
    return None


def _coefficients(chunk: pa.Table, layout: Layout) -> dict[str, np.ndarray]:
    """The columns of continuous XP spectra, under the archive's names."""
    columns = {
        name.strip().lower(): column_floats(chunk[name], name, precision="float64")
        for name in layout.names
        if name.strip().lower().startswith(("bp_", "rp_"))
    }
    columns["source_id"] = unknown_ids(len(chunk))
    for name in layout.names:
        key = "source_id" if name == layout.columns.get("id") else name.strip().lower()
        if key in ("source_id", "solution_id"):
            columns[key] = stored_source_ids(np.ma.MaskedArray(*to_numpy(chunk[name])))
    return columns


def _read_with_specutils(
    source: Source, wanted: Wanted, refusal: NotSpectrumError
) -> SpectrumBatch:
    """A file in none of Gaia's layouts, if one of specutils' own readers makes a spectrum of it."""
    if not isinstance(source.content, Path) or "XP spectrum" in str(refusal):
        raise refusal
    path = str(source.content)

    def read(name: str, **options: str) -> SpectrumBatch:
        spectrum = Spectrum.read(path, format=name, **options)
        return as_product(to_batches(spectrum, wanted.estimate_errors)[0], wanted.product)

    with source.open_stored() as file, quiet_astropy():
        claims = set(registry.identify_format("read", Spectrum, path, file, [file], {}))
        claims -= set(FORMATS.values())
        if particular := sorted(claims - _GENERIC, key="wcs1d-fits".__eq__):
            name = particular[0]
            return read(name, **(_image_options(path) if name == "wcs1d-fits" else {}))
        for name in sorted(claims):
            with suppress(Exception):  # these fail on a catalogue, in many ways
                return read(name)
    raise refusal


def _image_options(path: str) -> dict[str, str]:
    """What specutils must be told of an image without a unit, or with errors as CCDData's."""
    with fits.open(path) as hdus:
        options = {} if "BUNIT" in hdus[0].header else {"flux_unit": ""}
        for name in (name for name in ("ERROR", "SIGMA", "UNCERT") if name in hdus):
            kinds = {"VarianceUncertainty": "var", "InverseVariance": "ivar"}
            kind = kinds.get(hdus[name].header.get("UTYPE"), "std")
            options |= {"uncertainty_hdu": name, "uncertainty_type": kind}
    return options
