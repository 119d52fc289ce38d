"""Gaia catalogue rows, reduced to what constrains the labels."""

import hashlib
from dataclasses import dataclass, fields
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
from astropy import units as u
from astropy.table import Row, Table

from ..cannon.rows import Rows
from ..catalog.columns import float_values
from ..catalog.gaia import check_release, gaia_columns
from ..catalog.join import RowsById, own_ids, wanted_rows
from ..catalog.names import column_names, list_names, name_key
from ..exceptions import InputError
from ..io import read_table
from ..teff.model import TeffQualityModel
from .photometry_relations import extinction_prior

#: Added to DR3 parallaxes, and its error; then the error of a parallax that has none. In mas.
ZERO_POINT, ZERO_POINT_ERROR, DEFAULT_PARALLAX_ERROR = 0.02, 0.02, 0.1
#: Below this parallax over error, the distance depends on a prior more than on the star.
MIN_PARALLAX_SNR = 5.0
#: Above this RUWE a star is taken to have a companion.
MAX_RUWE = 1.4
#: Allowance for a companion's light, in mag: in G for any star, then in G and colour at high RUWE.
_HIDDEN_LIGHT, _COMPANION_LIGHT, _COMPANION_COLOUR = 0.08, 0.35, 0.04
_INPUTS = ("parallax", "parallax_error", "phot_g_mean_mag", "bp_rp", "ruwe", "c_star", "b")


@dataclass
class Stars(Rows):
    """What the catalogue says of each star, NaN where it says nothing usable.

    Attributes
    ----------
    magnitude
        G less the distance modulus, with extinction still in it.
    magnitude_noise, magnitude_error, colour_error
        Errors; the last two allow for the light of other stars.
    extinction_given
        1 where the extinction is the user's, and 0 where it is the prior.
    teff, teff_error
        The corrected ``teff_gspphot``, where the quality model trusts it.
    """

    magnitude: np.ndarray
    magnitude_noise: np.ndarray
    magnitude_error: np.ndarray
    colour: np.ndarray
    colour_error: np.ndarray
    extinction: np.ndarray
    extinction_error: np.ndarray
    extinction_given: np.ndarray
    teff: np.ndarray
    teff_error: np.ndarray


@dataclass(frozen=True)
class Photometry:
    """A catalogue that is checked and indexed once, to serve as ``photometry=`` in many calls.

    Make one with `of`. It can be pickled, holds 48 bytes a star, and matches by id alone.
    """

    index: RowsById

    @classmethod
    def of(cls, table: Any) -> "Photometry":
        """Prepare a Table, a DataFrame, a mapping of columns or the table in a file."""
        if isinstance(table, cls):
            return table
        table = _as_table(table)
        ids = own_ids(table)
        if ids is None:
            raise InputError("photometry needs a source_id column, to match its rows to spectra")
        return cls(RowsById.build(ids, _reduced(table), "photometry"))

    @cached_property
    def fingerprint(self) -> str:
        """A SHA-256 hash of all that affects results, whatever the order of the rows."""
        digest = hashlib.sha256(self.index.ids.tobytes())
        digest.update(np.nan_to_num(self.index.values, nan=np.inf).tobytes())
        return digest.hexdigest()


def matched_stars(photometry: Any, source_ids: np.ma.MaskedArray) -> Stars:
    """The catalogue's values for each of some stars. Of a plain table, only their rows are read."""
    if isinstance(photometry, Photometry):
        return Stars(*photometry.index.rows(source_ids).T)
    table = _as_table(photometry)
    ids = own_ids(table)
    if ids is None:
        if not len(table) == len(source_ids) == 1:
            raise InputError("photometry needs a source_id column, unless it is one star's row")
    elif (rows := wanted_rows(ids, source_ids, "photometry")) is not None:
        values = _reduced(table[rows] if isinstance(table, Table) else table.iloc[rows])
        return Stars(*RowsById.build(ids[rows], values, "photometry").rows(source_ids).T)
    return Stars(*_reduced(table).astype(float).T)


def _as_table(given: Any) -> Any:
    """A Table or a DataFrame."""
    if isinstance(given, str | PathLike):
        return read_table(given)
    if isinstance(given, Table) or hasattr(given, "itertuples"):
        return given
    if isinstance(given, Row):
        return Table(given)
    names = column_names(given)
    if not names:
        raise InputError(f"photometry must be a table of Gaia rows, not {type(given).__name__}")
    try:
        return Table({name: np.atleast_1d(given[name]) for name in names})
    except ValueError as error:
        raise InputError(f"photometry must have columns of one length: {error}") from error


def _reduced(table: Any) -> np.ndarray:
    """The fields of `Stars`, as (rows, fields)."""
    check_release(table)
    found = gaia_columns(table, _INPUTS)
    if "bp_rp" not in found and not {"parallax", "phot_g_mean_mag"} <= found.keys():
        raise InputError(
            "photometry needs bp_rp, or parallax and phot_g_mean_mag; "
            f"it has {list_names(column_names(table))}"
        )
    columns = dict.fromkeys(_INPUTS, np.full(len(table), np.nan)) | found
    parallax, companion = columns["parallax"] + ZERO_POINT, columns["ruwe"] > MAX_RUWE
    error = np.nan_to_num(columns["parallax_error"], nan=DEFAULT_PARALLAX_ERROR)
    error *= np.where(companion, 2 * columns["ruwe"], 1.0)
    total = np.hypot(error, ZERO_POINT_ERROR)
    good = np.where(parallax >= MIN_PARALLAX_SNR * total, parallax, np.nan)
    per_mas = 5 / np.log(10) / good
    stars = Stars(
        columns["phot_g_mean_mag"] + 5 * np.log10(good / 100),
        per_mas * error,
        np.hypot(per_mas * total, np.where(companion, _COMPANION_LIGHT, _HIDDEN_LIGHT)),
        columns["bp_rp"],
        np.hypot(np.nan_to_num(columns["c_star"]), companion * _COMPANION_COLOUR),
        *_extinction(table, np.where(np.isnan(good), parallax - total, good), columns["b"]),
        *_trusted_teff(table),
    )
    values = np.column_stack([getattr(stars, field.name) for field in fields(stars)])
    values[np.isnan(stars.magnitude) & np.isnan(stars.colour)] = np.nan
    return values.astype(np.float32)


def _extinction(
    table: Any, parallax: np.ndarray, latitude: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The user's extinction or else the prior, its error, and whether it is the user's."""
    names = {name_key(str(name)): name for name in column_names(table)}
    value, error = (
        float_values(table, names[key], u.mag) if key in names else np.full(len(table), np.nan)
        for key in ("extinctiong", "extinctiongerror")
    )
    given = (value > -1) & (value < 30)  # others are placeholders, such as -999
    error = np.where((error >= 0) & (error < 30), error, np.hypot(0.03, 0.2 * value))
    prior, width = extinction_prior(parallax, latitude)
    # The ratio of reddening to extinction varies by some 5%, which acts as an error of the latter.
    error = np.hypot(error, np.fmax(0.05 * value, 1e-3))
    return np.where(given, value, prior), np.where(given, error, width), given


def _trusted_teff(table: Any) -> tuple[np.ndarray, np.ndarray]:
    """The corrected ``teff_gspphot`` and its error, where its quality flag is 1 or 2."""
    model = TeffQualityModel.bundled()
    columns = gaia_columns(table, model.estimator.columns)
    if not (len(table) and columns.keys() >= set(model.estimator.required)):
        return np.full(len(table), np.nan), np.full(len(table), np.nan)
    verdict = model.estimator.predict(columns)
    trusted = verdict.in_domain & verdict.passed[-1]
    return np.where(trusted, verdict.corrected, np.nan), np.where(trusted, verdict.error, np.nan)
