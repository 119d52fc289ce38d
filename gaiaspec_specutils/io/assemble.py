"""From the rows of a table, one a pixel or one a star, to batches of stars."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Any

import astropy.units as u
import numpy as np
import pyarrow as pa

from ..catalog.ids import stored_source_ids, unknown_ids
from ..catalog.names import name_key
from ..exceptions import InputError
from .arrow import parse_unit, to_numpy
from .batch import SpectrumBatch, describe_grid, scatter_errors
from .layouts import (
    BANDS,
    MAX_PIXELS,
    XP_UNIT,
    check_product,
    column_floats,
    find_roles,
    implied_grid,
    in_nanometres,
    not_a_spectrum,
    star_ids,
)
from .readers.stored import COMPACT_KEY
from .source import check_fits_in_memory

COMPACT_VERSION = 1
#: The archive's text files span the whole band, but people drop the blank pixels at its ends.
_BLANK_EDGE_NM = 2.0
_LABELS = ("id", "index")

#: Consecutive rows, by role. With one row a pixel the arrays are 1-D.
Rows = dict[str, np.ndarray]


@dataclass(frozen=True)
class Layout:
    """What a header says: each role's column and unit, and any id, grid in nm and release."""

    names: tuple[str, ...]
    columns: dict[str, str]
    units: dict[str, str]
    source_id: object = None
    grid: np.ndarray | None = None
    release: str | None = None
    spans_band: bool = False
    estimate_errors: bool = False

    @classmethod
    def of(cls, units: Mapping[str, str | None], meta: Mapping[str, Any]) -> "Layout":
        """The layout of a table with these columns and units, and this header."""
        columns, named = find_roles(tuple(units))
        role_units = {role: units[name] or named.get(role, "") for role, name in columns.items()}
        header = {name_key(str(key)): key for key in meta}

        def entry(*keys: str) -> Any:
            return next((meta[header[key]] for key in keys if key in header), None)

        grid, release = entry("sampling", "positions"), entry("release", "datarelease")
        if made := re.search(r"data_release\W+(\w+)", str(entry("gaiaxpymetadata"))):
            release = made[1]
        if compact := entry(name_key(COMPACT_KEY)):
            if compact["version"] > COMPACT_VERSION:
                raise InputError(
                    f"it is in version {compact['version']} of the compact format, and this "
                    f"release reads up to version {COMPACT_VERSION}; upgrade the package"
                )
            grid, release = compact["wavelength_nm"], compact.get("release")
            role_units |= {"flux": compact["unit"], "error": compact["unit"]}
        elif isinstance(grid, str) and grid.startswith(("(", "[")):
            grid = column_floats(pa.array([grid]), "sampling", precision="float64")[0]
        grid = np.asarray(grid, float) if isinstance(grid, list | np.ndarray) else None
        from_archive = {"solutionid", "eflux"} & {*map(name_key, units), *header}
        ids, release = entry("sourceid"), find_release(f"Gaia {release}")
        return cls(tuple(units), columns, role_units, ids, grid, release, bool(from_archive))


def find_release(text: str) -> str | None:
    """The release, such as "DR3", that a header entry or a file's name states."""
    match = re.search(r"gaia[\s_-]*e?(dr\d)(?!\d)", text, re.IGNORECASE)
    return match[1].upper() if match else None


def assemble(tables: Iterable[pa.Table], layout: Layout, product: str) -> Iterator[SpectrumBatch]:
    """The stars in the chunks of a table, in the order in which they first appear."""
    slack = _BLANK_EDGE_NM if layout.spans_band else np.inf

    def pieces() -> Iterator[Rows]:
        nonlocal slack
        before = 0
        for table in filter(len, tables):
            yield _rows(table, layout, before)
            before += len(table)
            metadata = table.schema.metadata or {}
            slack = {b"text": slack, b"unterminated": 0}.get(metadata.get(b"end", b""), np.inf)

    rest = pieces()
    if (first := next(rest, None)) is None:
        return
    if first["flux"].ndim == 2:
        for rows in chain([first], rest):
            yield from _row_per_star(rows, layout, product)
        return
    if "wavelength" not in first:
        raise not_a_spectrum(layout.names, "wavelength")
    stars = (_pixel_batch(rows, layout, product) for rows in _each_star(chain([first], rest)))
    last, alone = next(stars), True
    for star in stars:
        yield last
        last, alone = star, False
    if alone and np.isnan(last.error).all() and not np.isnan(last.flux).all():
        raise InputError("it has no uncertainties: its flux_error column is empty")
    for low, high in BANDS.values():
        if last.wavelength[0] == low and last.wavelength[-1] < high - slack:
            raise InputError(
                f"the file is cut off: its last spectrum stops at {last.wavelength[-1]:g} nm, "
                f"short of {high:g} nm. If that is meant, save it with only the source_id, "
                "wavelength, flux and flux_error columns, and end it with a line break"
            )
    yield last


def _rows(table: pa.Table, layout: Layout, before: int) -> Rows:
    rows: Rows = {"row": np.arange(before + 1, before + 1 + len(table))}
    for role, name in layout.columns.items():
        if role in _LABELS:
            rows[role] = np.ma.MaskedArray(*to_numpy(table[name]))
        else:
            precision = "float64" if role == "wavelength" else "float32"
            rows[role] = column_floats(table[name], name, before, precision)
    return rows


def _select(rows: Rows, index: slice | np.ndarray) -> Rows:
    return {role: array[index] for role, array in rows.items()}


def _row_per_star(rows: Rows, layout: Layout, product: str) -> Iterator[SpectrumBatch]:
    stars, pixels = shape = rows["flux"].shape
    if any(a.shape != shape for role, a in rows.items() if role not in (*_LABELS, "row")):
        raise InputError("its flux, error and wavelength arrays differ in length")
    if "wavelength" not in rows:
        grid = implied_grid(pixels) if layout.grid is None else layout.grid
        if grid.size != pixels:
            raise InputError(f"its spectra have {pixels} pixels, but its sampling has {grid.size}")
        yield _batch(rows, in_nanometres(grid, "nm"), layout, product)
        return
    changes = (rows["wavelength"][1:] != rows["wavelength"][:-1]).any(axis=1)
    for start, stop in pairwise([0, *np.flatnonzero(changes) + 1, stars]):
        grid = in_nanometres(rows["wavelength"][start], layout.units["wavelength"])
        yield _batch(_select(rows, slice(start, stop)), grid, layout, product)


def _runs(rows: Rows) -> tuple[np.ndarray, np.ndarray, bool]:
    """Each row's star, where the runs of one star begin, and whether a star has several runs."""
    keys = rows.get("index", rows.get("id", np.zeros(len(rows["row"]), np.int8)))
    keys = np.asarray(keys).astype(str) if keys.dtype.kind in "fO" else np.asarray(keys)
    starts = np.concatenate([[0], np.flatnonzero(keys[1:] != keys[:-1]) + 1])
    return keys, starts, len(np.unique(keys[starts])) < len(starts)


def _each_star(pieces: Iterator[Rows]) -> Iterator[Rows]:
    """Each star's pixels. The last star of a piece is held back, since it may go on in the next."""
    held, mixed = [next(pieces)], False
    for piece in chain(pieces, [None]):
        if piece is None or not mixed:
            rows = held[0] if len(held) == 1 else _joined(held)
            keys, starts, mixed = _runs(rows)
            if mixed and piece is None:
                _, first_rows, stars = np.unique(keys, return_index=True, return_inverse=True)
                rows = _select(rows, np.argsort(first_rows[stars], kind="stable"))
                starts = _runs(rows)[1]
            bounds = [*starts, len(keys)] if piece is None else [0] if mixed else list(starts)
            yield from (_select(rows, slice(start, stop)) for start, stop in pairwise(bounds))
            held = [_select(rows, slice(bounds[-1], None))]
        count = sum(len(rows["row"]) for rows in held)
        if count > MAX_PIXELS and not mixed:
            raise InputError(f"a spectrum has more than the limit of {MAX_PIXELS:,} pixels")
        check_fits_in_memory(64 * count)
        held += [] if piece is None else [piece]


def _joined(pieces: list[Rows]) -> Rows:
    return {
        role: (np.ma if role in _LABELS else np).concatenate([piece[role] for piece in pieces])
        for role in pieces[0]
    }


def _pixel_batch(rows: Rows, layout: Layout, product: str) -> SpectrumBatch:
    if len(rows["row"]) == 1:
        whose = f", of source {str(rows['id'][0])!r}," if "id" in rows else ""
        raise InputError(
            f"data row {rows['row'][0]}{whose} is the only pixel of its spectrum: it is a row of "
            "totals, or the file is cut off"
        )
    if (bad := ~(rows["wavelength"] > 0)).any():
        raise InputError(
            f"in data row {rows['row'][bad][0]}, the wavelength is missing or not positive"
        )
    grid = in_nanometres(rows["wavelength"], layout.units["wavelength"])
    star = {role: array[:1] if role in _LABELS else array[None] for role, array in rows.items()}
    return _batch(star, grid, layout, product)


def _batch(rows: Rows, wavelength: np.ndarray, layout: Layout, product: str) -> SpectrumBatch:
    """Rows of one star each, on one grid, as a batch."""
    order: slice | np.ndarray = slice(None)
    if not (wavelength[1:] > wavelength[:-1]).all():
        order = np.argsort(wavelength)
        wavelength = wavelength[order]
        if (repeated := wavelength[1:] == wavelength[:-1]).any():
            raise InputError(
                f"the wavelength {wavelength[1:][repeated][0]:g} nm occurs twice in a spectrum of "
                f"{describe_grid(wavelength)}. Several spectra need a source_id each"
            )
    flux, error, unit = _flux_and_error(rows, layout)
    given = rows.get("id", layout.source_id if len(flux) == 1 else None)
    ids = unknown_ids(len(flux)) if given is None else stored_source_ids(star_ids(given))
    batch = SpectrumBatch(wavelength, flux[:, order], error[:, order], ids, unit, layout.release)
    return as_product(batch, product)


def as_product(batch: SpectrumBatch, product: str) -> SpectrumBatch:
    """A batch that is checked to be of a product, with XP in the archive's unit."""
    check_product(batch.wavelength, product)
    if product != "xp":
        return batch
    if batch.unit in (u.one, XP_UNIT):
        return replace(batch, unit=XP_UNIT)
    density = u.spectral_density(batch.wavelength * u.nm)
    scale = batch.unit.to(XP_UNIT, np.ones(batch.wavelength.size), density)
    return replace(batch, flux=batch.flux * scale, error=batch.error * scale, unit=XP_UNIT)


def known_unit(text: str | None) -> u.UnitBase:
    """A flux unit, or none if astropy does not know it."""
    unit = parse_unit(text)
    return u.one if unit is None or isinstance(unit, u.UnrecognizedUnit) else unit


def _flux_and_error(rows: Rows, layout: Layout) -> tuple[np.ndarray, np.ndarray, u.UnitBase]:
    flux, unit = rows["flux"], known_unit(layout.units["flux"])
    if "mask" in rows:
        flux = np.where(np.nan_to_num(rows["mask"]) != 0, np.nan, flux)
    powers = {"error": 1.0, "variance": 0.5, "ivar": -0.5}
    role = next((role for role in powers if role in rows), None)
    if role is None and layout.estimate_errors:
        return flux, scatter_errors(flux), unit
    if role is None:
        raise InputError("it has no uncertainties: a flux_error column is needed")
    error, error_unit = rows[role], known_unit(layout.units[role])
    if role != "error":
        with np.errstate(divide="ignore", invalid="ignore"):
            error, error_unit = error ** powers[role], error_unit ** powers[role]
    if error_unit not in (u.one, unit):
        if not error_unit.is_equivalent(unit):
            raise InputError(f"its flux is in '{unit}', but its errors are in '{error_unit}'")
        error = error * error_unit.to(unit)
    return flux, error, unit
