"""From a file's rows to batches of stars."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise

import astropy.units as u
import numpy as np

from ..catalog.ids import stored_source_ids, unknown_ids
from ..exceptions import InputError
from . import limits
from .arrow import parse_unit
from .batch import SpectrumBatch
from .grids import describe_grid
from .layouts import (
    BANDS,
    XP_UNIT,
    NotSpectrumError,
    Rows,
    check_product,
    implied_grid,
    in_nanometres,
    is_xp_grid,
)


def assemble(pieces: Iterable[Rows], product: str) -> Iterator[SpectrumBatch]:
    """The stars in a file's rows, in the order in which they first appear."""
    filled = (rows for rows in pieces if len(rows.arrays["flux"]))
    first = next(filled, None)
    if first is None:
        return
    if first.arrays["flux"].ndim == 2:
        for rows in chain([first], filled):
            yield from _row_per_star(rows, product)
    elif "wavelength" in first.arrays:
        yield from _row_per_pixel(chain([first], filled), product)
    else:
        raise NotSpectrumError("this is not a spectrum: it has a flux but no wavelength column")


def _row_per_star(rows: Rows, product: str) -> Iterator[SpectrumBatch]:
    arrays = rows.arrays
    shape = arrays["flux"].shape
    if any(a.shape != shape for role, a in arrays.items() if role not in ("id", "index")):
        raise InputError("its flux, error and wavelength arrays differ in length")
    if "wavelength" not in arrays:
        yield _batch(rows, implied_grid(shape[1]), product)
        return
    changes = (arrays["wavelength"][1:] != arrays["wavelength"][:-1]).any(axis=1)
    for start, stop in pairwise([0, *np.flatnonzero(changes) + 1, shape[0]]):
        wavelength = in_nanometres(arrays["wavelength"][start], rows.units.get("wavelength"))
        yield _batch(_select(rows, slice(start, stop)), wavelength, product)


def _select(rows: Rows, index: slice | np.ndarray) -> Rows:
    return replace(rows, arrays={role: array[index] for role, array in rows.arrays.items()})


def _star_keys(rows: Rows) -> np.ndarray:
    """A value for each row that tells its star from the others."""
    keys = rows.arrays.get("index", rows.arrays.get("id"))
    if keys is None:
        return np.zeros(len(rows.arrays["flux"]), np.int8)
    if keys.dtype.kind in "fO":
        return keys.astype(str)
    return np.ma.filled(keys, 0 if keys.dtype.kind in "iu" else "")


def _run_starts(keys: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.flatnonzero(keys[1:] != keys[:-1]) + 1])


def _row_per_pixel(pieces: Iterator[Rows], product: str) -> Iterator[SpectrumBatch]:
    """Hold back the last star of each piece, since it may go on in the next."""
    held, interleaved, alone = [next(pieces)], False, True
    for rows in pieces:
        if not interleaved:
            whole = _joined(held)
            keys = _star_keys(whole)
            starts = _run_starts(keys)
            interleaved = len(np.unique(keys[starts])) < len(starts)
            held = [whole]
            if not interleaved and starts[-1]:
                yield from _stars(replace(_select(whole, slice(starts[-1])), slack=np.inf), product)
                held, alone = [_select(whole, slice(starts[-1], None))], False
        count = sum(len(piece.arrays["flux"]) for piece in held)
        if count > (limits.MAX_WHOLE_BYTES // 64 if interleaved else limits.MAX_PIXELS):
            raise InputError(
                f"a spectrum has more than the limit of {limits.MAX_PIXELS:,} pixels, or the rows "
                "of very many stars are mixed; sort them by source id"
            )
        held.append(rows)
    last = list(_stars(_joined(held), product))
    star = last[0]
    if alone and len(last) == 1 and np.isnan(star.error).all() and not np.isnan(star.flux).all():
        raise InputError("it has no uncertainties: its flux_error column is empty")
    yield from last


def _joined(pieces: list[Rows]) -> Rows:
    if len(pieces) == 1:
        return pieces[0]
    if any(
        piece.units != pieces[0].units or piece.arrays.keys() != pieces[0].arrays.keys()
        for piece in pieces
    ):
        raise InputError("its tables of spectra differ in their columns or units")
    arrays = {}
    for role in pieces[0].arrays:
        join = np.ma.concatenate if role in ("id", "index") else np.concatenate
        arrays[role] = join([piece.arrays[role] for piece in pieces])
    return replace(pieces[-1], arrays=arrays)


def _stars(rows: Rows, product: str) -> Iterator[SpectrumBatch]:
    keys = _star_keys(rows)
    starts = _run_starts(keys)
    if len(starts) > 1 and len(np.unique(keys[starts])) < len(starts):
        _, first_rows, stars = np.unique(keys, return_index=True, return_inverse=True)
        rows = _select(rows, np.argsort(first_rows[stars], kind="stable"))
        starts = _run_starts(_star_keys(rows))
    for start, stop in pairwise([*starts, len(keys)]):
        arrays = {
            role: array[start : start + 1] if role in ("id", "index") else array[None, start:stop]
            for role, array in rows.arrays.items()
        }
        wavelength = in_nanometres(arrays["wavelength"][0], rows.units.get("wavelength"))
        if stop == len(keys):
            _check_complete(wavelength, rows.slack)
        yield _batch(replace(rows, arrays=arrays), wavelength, product)


def _check_complete(wavelength: np.ndarray, slack: float) -> None:
    for low, high in BANDS.values():
        if wavelength[0] == low and low < wavelength[-1] < high - slack:
            raise InputError(
                f"the file is cut off: its last spectrum stops at {wavelength[-1]:g} nm, short "
                f"of {high:g} nm. If that is meant, save it with only the source_id, wavelength, "
                "flux and flux_error columns, and end it with a line break"
            )


def _batch(rows: Rows, wavelength: np.ndarray, product: str) -> SpectrumBatch:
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
    check_product(wavelength, product)
    flux, error, unit = _flux_and_error(rows)
    flux, error = flux[:, order], error[:, order]
    if is_xp_grid(wavelength) and unit in (u.one, XP_UNIT):
        unit = XP_UNIT
    elif product == "xp":
        scale = unit.to(XP_UNIT, np.ones(wavelength.size), u.spectral_density(wavelength * u.nm))
        flux, error, unit = flux * scale, error * scale, XP_UNIT
    ids = stored_source_ids(rows.arrays["id"]) if "id" in rows.arrays else unknown_ids(len(flux))
    return SpectrumBatch(wavelength, flux, error, ids, unit=unit)


def _known_unit(text: str | None) -> u.UnitBase:
    unit = parse_unit(text)
    return u.one if unit is None or isinstance(unit, u.UnrecognizedUnit) else unit


def _flux_and_error(rows: Rows) -> tuple[np.ndarray, np.ndarray, u.UnitBase]:
    powers = {"error": 1.0, "variance": 0.5, "ivar": -0.5}
    role = next((role for role in powers if role in rows.arrays), None)
    if role is None:
        raise InputError("it has no uncertainties: a flux_error column is needed")
    flux, error = rows.arrays["flux"], rows.arrays[role]
    unit, error_unit = _known_unit(rows.units.get("flux")), _known_unit(rows.units.get(role))
    if role != "error":
        with np.errstate(divide="ignore", invalid="ignore"):
            error, error_unit = error ** powers[role], error_unit ** powers[role]
    if error_unit not in (u.one, unit):
        if not error_unit.is_equivalent(unit):
            raise InputError(f"its flux is in '{unit}', but its errors are in '{error_unit}'")
        error = error * error_unit.to(unit)
    if "mask" in rows.arrays:
        flux = np.where(np.nan_to_num(rows.arrays["mask"]) != 0, np.nan, flux)
    return flux, error, unit
