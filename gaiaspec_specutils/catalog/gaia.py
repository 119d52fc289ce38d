"""Gaia's quantities out of any table: the archive's, VizieR's, or a cross-match of either."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from astropy.table import Table

from ..exceptions import InputError
from . import sky
from .candidates import Candidate, candidates
from .columns import float_values
from .ids import find_source_ids, id_columns
from .names import JOIN_AFFIX, affix_of, column_names, list_names
from .schema import QUANTITIES, VIZIER_NAMES
from .sky import Position

Columns = dict[str, np.ndarray]

DR3_EPOCH = 2016.0
_OTHER_RELEASE = re.compile(r"Gaia[ _]?(DR[124-9])", re.IGNORECASE)
#: Designations are looked at in this many rows, spread through the table.
_DESIGNATIONS_CHECKED = 500


def corrected_excess(excess: np.ndarray, bp_rp: np.ndarray) -> np.ndarray:
    """C*, the BP and RP flux excess less its trend with colour (Riello et al. 2021)."""
    x = bp_rp
    trend = 1.162004 + x * (0.011464 + x * (0.049255 - 0.005879 * x))
    trend = np.where(x < 0.5, 1.154360 + x * (0.033772 + 0.032277 * x), trend)
    return excess - np.where(x >= 4, 1.057572 + 0.140537 * x, trend)


#: Ways to work a column out, best first, as (inputs, function).
_DERIVATIONS: dict[str, list[tuple[tuple[str, ...], np.ufunc | Callable[..., np.ndarray]]]] = {
    "pm": [(("pmra", "pmdec"), np.hypot)],
    "bp_rp": [
        (("phot_bp_mean_mag", "phot_rp_mean_mag"), np.subtract),
        (("bp_g", "g_rp"), np.add),
    ],
    "bp_g": [
        (("phot_bp_mean_mag", "phot_g_mean_mag"), np.subtract),
        (("bp_rp", "g_rp"), np.subtract),
    ],
    "g_rp": [
        (("phot_g_mean_mag", "phot_rp_mean_mag"), np.subtract),
        (("bp_rp", "bp_g"), np.subtract),
    ],
    "c_star": [(("phot_bp_rp_excess_factor", "bp_rp"), corrected_excess)],
}


def gaia_columns(table: Any, names: Iterable[str] = VIZIER_NAMES) -> Columns:
    """Gaia's quantities as float arrays under the archive's names, in the archive's units.

    Parameters
    ----------
    table : `~astropy.table.Table` or `pandas.DataFrame`
        With the archive's names in any letter case, or VizieR's, and any suffixes from a join.
    names : iterable of str, optional
        The quantities wanted. By default, all that are known here.

    Returns
    -------
    dict
        The quantities that the table holds or that follow from it: ``pm``, the colours and
        ``c_star``; ``ra`` and ``dec`` from the source id; and ``l`` and ``b`` from those, or only
        else from the table. Others are left out. Gaps, and placeholders such as -999, are NaN.

    Raises
    ------
    InputError
        If nothing shows which of two columns is Gaia's, or a position contradicts its id.
    """
    reader = _Reader(table)
    resolved = {name: reader.resolve(name) for name in names}
    found = {name: values for name, values in resolved.items() if values is not None}
    if found.keys() >= {"parallax", "parallax_error"}:
        _check_parallaxes(found["parallax"], found["parallax_error"])
    return found


def find_columns(table: Any, names: Iterable[str] = VIZIER_NAMES) -> dict[str, str]:
    """Archive name: the table's own name, for each of these that the table holds."""
    reader = _Reader(table)
    return {name: reader.choose(name).name for name in names if name in reader.candidates}


def check_table(table: Any) -> None:
    """Refuse what is neither a Table nor a DataFrame."""
    if not (isinstance(table, Table) or hasattr(table, "iloc")):
        raise InputError(
            f"table must be an astropy Table or a pandas DataFrame, not {type(table).__name__}"
        )


def check_release(table: Any) -> None:
    """Refuse a table from another Gaia release, whose values and ids are not DR3's."""
    check_table(table)
    stated = (table.meta if isinstance(table, Table) else table.attrs).get("release")
    if release := _OTHER_RELEASE.search(str(stated)):
        raise InputError(f"this is a Gaia {release[1].upper()} table, and the models are for DR3")
    names = {name.strip().lower(): name for name in column_names(table)}
    if "dr3name" not in names and not any("teff_gspphot" in name for name in names):
        marks = names.keys() & {"teff_val", "dr2name", "priam_flags", "fpriam"}
        if marks or ({"rad", "lum", "gmag"} <= names.keys() and "a0" not in names):
            raise InputError(
                "this is a Gaia DR2 table, which has no teff_gspphot and other source ids than "
                "DR3. Find the stars in DR3 through gaiadr3.dr2_neighbourhood"
            )
    # Of the two sides of a join, one may be from another release.
    affixes = {own: affix_of(name, "designation") for name, own in names.items()}
    joined = [own for own, a in affixes.items() if a == "" or JOIN_AFFIX.fullmatch(a or "")]
    releases = [_other_release(table[name]) for name in joined]
    if releases and all(releases):
        raise InputError(f"this is a Gaia {releases[0]} table, and the models are for DR3")
    if epoch := stated_epoch(table, DR3_EPOCH):
        raise InputError(
            f"this table's ref_epoch is {epoch:g}, so it is not from Gaia DR3, whose epoch "
            f"is {DR3_EPOCH:g}; the models are for DR3"
        )


def stated_epoch(table: Any, expected: float) -> float | None:
    """A ``ref_epoch`` that is not the expected one, unless another side of a join has that."""
    reader = _Reader(table)
    epochs = [reader.read("ref_epoch", each) for each in reader.candidates.get("ref_epoch", ())]
    others = [values[np.abs(values - expected) > 0.01] for values in epochs]
    return float(others[0][0]) if others and all(map(len, others)) else None


def _other_release(designations: Any) -> str | None:
    rows = np.linspace(0, len(designations) - 1, min(len(designations), _DESIGNATIONS_CHECKED))
    some = getattr(designations, "iloc", designations)[rows.astype(int)]
    release = _OTHER_RELEASE.search(str(some.tolist()))
    return release[1].upper() if release else None


class _Reader:
    """Reads each of a table's Gaia quantities once."""

    def __init__(self, table: Any) -> None:
        check_table(table)
        self.table, self.candidates = table, candidates(tuple(column_names(table)))
        self._read: dict[str, np.ndarray] = {}

    def resolve(self, name: str, path: tuple[str, ...] = ()) -> np.ndarray | None:
        """A quantity, with its gaps filled from others where they can be; or None."""
        if name in ("ra", "dec", "l", "b"):
            return self._coordinate(name)
        values = self._own(name)
        for inputs, function in _DERIVATIONS.get(name, ()):
            gaps: Any = slice(None) if values is None else np.flatnonzero(np.isnan(values))
            if (values is not None and not gaps.size) or set(inputs) & set(path):
                continue
            arrays = [self.resolve(other, (*path, name)) for other in inputs]
            known = [array[gaps] for array in arrays if array is not None]
            if len(known) == len(inputs):
                values = np.empty(len(self.table)) if values is None else values
                with np.errstate(invalid="ignore"):
                    values[gaps] = function(*known)
        return values

    def read(self, name: str, column: Candidate) -> np.ndarray:
        """A column, taken to be this quantity."""
        if column.name not in self._read:
            unit, low, high = QUANTITIES[name]
            if name in ("ra", "dec") and self.table[column.name].ndim == 1:
                values = sky.degrees(self.table[column.name], name)
            else:
                values = float_values(self.table, column.name, unit, logarithms=True)
            values[(values < low) | (values > high)] = np.nan
            self._read[column.name] = values
        return self._read[column.name]

    def choose(self, name: str) -> Candidate:
        """Gaia's column among a quantity's candidates."""
        columns = self.candidates[name]
        if len(columns) == 1:
            return columns[0]
        fitting = self._borne_out(name) or [c for c in columns if c.affix == self._gaia_side]
        first, *others = fitting = fitting or columns
        tolerance = 0.05 if name in ("ra", "dec") else 1e-3  # a match is only near; VizieR rounds
        if all(_same(self.read(name, first), self.read(name, c), tolerance) for c in others):
            return max(fitting, key=lambda c: np.isfinite(self.read(name, c)).sum())
        raise InputError(
            f"the columns {list_names(c.name for c in fitting)} could each be Gaia's {name}, and "
            f"they differ: remove the others, or rename Gaia's to {name}_gaia"
        )

    def _own(self, name: str) -> np.ndarray | None:
        return self.read(name, self.choose(name)) if name in self.candidates else None

    def _borne_out(self, name: str) -> list[Candidate]:
        """The candidates that agree best with the ids, or lie within GSP-Phot's bounds."""
        numeric = {}
        for column in self.candidates[name]:
            with suppress(InputError):  # the user's own column need not hold numbers
                numeric[column] = self.read(name, column)
        if name in ("ra", "dec"):
            ids = np.zeros(len(self.table), np.int64) if self._ids is None else self._ids
            filled = {c: values for c, values in numeric.items() if np.isfinite(values).any()}
            miss = {c: sky.typical_miss(name, values, ids) for c, values in filled.items()}
            return [column for column in miss if miss[column] < min(miss.values()) + 1]
        bounds = [self.candidates.get(f"{name}_{end}", []) for end in ("lower", "upper")]
        if not len(bounds[0]) == len(bounds[1]) == 1:
            return []
        low, high = (self.read(name, each[0]) for each in bounds)
        return [column for column, values in numeric.items() if _within(values, low, high)]

    @cached_property
    def _gaia_side(self) -> str | None:
        """The affix of Gaia's side of a join, if its temperature or its lone columns show it."""
        if len(self.candidates.get("teff_gspphot", ())) > 1:
            fitting = self._borne_out("teff_gspphot")
            return fitting[0].affix if len(fitting) == 1 else None
        anchors = [self.candidates.get(name, []) for name in ("phot_g_mean_mag", "bp_rp")]
        sides = {columns[0].affix for columns in anchors if len(columns) == 1}
        return sides.pop() or None if len(sides) == 1 else None

    @cached_property
    def _ids(self) -> np.ndarray | None:
        """The ids, for the positions that they hold: a float has digits enough for that."""
        names = id_columns(column_names(self.table))
        if len(names) == 1 and self.table[names[0]].dtype.kind == "f":
            return np.nan_to_num(float_values(self.table, names[0])).clip(0, 9e18).astype(np.int64)
        try:
            ids = find_source_ids(self.table)
        except InputError:
            if len(names) > 1 and not self.candidates.keys() >= {"ra", "dec"}:
                raise  # the position depends on which of them is meant
            return None
        return None if ids is None else ids.filled(0)

    @cached_property
    def _position(self) -> Position | None:
        ra, dec, ids = self._own("ra"), self._own("dec"), self._ids
        if ra is None and len(sky.position_columns(self.table)) == 1:  # a SkyCoord
            ra, dec = sky.table_points(self.table).T
        if ra is None or dec is None:
            return None if ids is None else sky.position_of_ids(ids)
        if ids is not None and sky.holds_position(ids).any():
            ra, dec = sky.checked_position(ra, dec, ids)
            if (gaps := np.isnan(ra + dec)).any():
                ra[gaps], dec[gaps] = sky.position_of_ids(ids[gaps])
        elif "ra" in self.candidates and not self._has_unit("ra"):
            ra, dec = sky.position_without_ids(ra, dec, self._own_galactic())
        return ra, dec

    def _has_unit(self, name: str) -> bool:
        column = self.table[self.choose(name).name]
        return isinstance(self.table, Table) and column.unit is not None

    def _own_galactic(self) -> Position | None:
        with suppress(InputError):  # columns of these names may hold anything
            longitude, latitude = self._own("l"), self._own("b")
            if longitude is not None and latitude is not None:
                return longitude, latitude
        return None

    @cached_property
    def _galactic(self) -> Position | None:
        return None if self._position is None else sky.galactic(*self._position)

    def _coordinate(self, name: str) -> np.ndarray | None:
        """Columns named l and b often hold something else, so they only fill gaps."""
        position = self._position if name in ("ra", "dec") else self._galactic
        values = None if position is None else position[name in ("dec", "b")]
        if values is not None and (name in ("ra", "dec") or not np.isnan(values).any()):
            return values
        own = self._own(name)
        if own is None or (name == "b" and "l" not in self.candidates and _like_impacts(own)):
            return values
        return own if values is None else np.where(np.isnan(values), own, values)


def _like_impacts(values: np.ndarray) -> bool:
    """Whether a lone column named b could hold planets' impact parameters."""
    return not (np.abs(values) > 1.5).any()


def _check_parallaxes(parallax: np.ndarray, error: np.ndarray) -> None:
    """Refuse parallaxes in arcseconds: noise alone makes real ones larger."""
    some = np.flatnonzero(np.isfinite(parallax[:2000] + error[:2000]))
    if len(some) >= 10 and (parallax[some] > 0).all() and parallax[some].max() < 0.8:
        size, noise = np.median(parallax[some]), np.median(error[some])
        if size < 0.4 * noise or 0 < noise < 0.001:
            raise InputError(
                f"the parallaxes are about {size:.2g}, with errors of {noise:.2g}, as if in "
                "arcseconds: convert them to milliarcseconds"
            )


def _within(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> bool:
    """Whether values lie within their bounds, but for rounding, and have the same gaps."""
    outside = (values < low - 0.06) | (values > high + 0.06)
    return not (outside | (np.isnan(values) != np.isnan(low))).any()


def _same(first: np.ndarray, second: np.ndarray, tolerance: float) -> bool:
    """Whether two columns hold one quantity, though either may have more gaps."""
    both = np.isfinite(first + second)
    if not both.any():
        return not np.isfinite(np.fmax(first, second)).any()
    return np.allclose(first[both], second[both], rtol=1e-5, atol=tolerance)
