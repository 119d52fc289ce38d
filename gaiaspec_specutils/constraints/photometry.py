"""Gaia catalogue rows, reduced to what constrains a star's labels and properties."""

import hashlib
from dataclasses import dataclass, fields
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
from astropy.table import Row, Table

from ..cannon.rows import Rows
from ..catalog.gaia import Columns, check_release, find_columns, gaia_columns
from ..catalog.join import RowsById, own_ids, wanted_rows
from ..catalog.names import column_names, list_names
from ..exceptions import InputError
from ..io import read_table
from ..stellar import dust
from .companions import MAX_RUWE, SIGN_COLUMNS, row_signs

#: Added to DR3 parallaxes, and its error; then the error of a parallax that has none. In mas.
ZERO_POINT, ZERO_POINT_ERROR, DEFAULT_PARALLAX_ERROR = 0.02, 0.013, 0.1
#: Below this parallax over error, the distance depends on a prior more than on the star.
MIN_PARALLAX_SNR = 5.0
#: The errors of G and BP - RP: of any star, of a saturated one, and from a companion's light.
_G_ERRORS, COLOUR_ERRORS = (0.01, 0.1, 0.35), (0.005, 0.1, 0.04)
_INPUTS = (
    *("parallax", "parallax_error", "phot_g_mean_mag", "bp_rp", "c_star", "l", "b"),
    *("extinction_g", "extinction_g_error", *SIGN_COLUMNS),
)


@dataclass
class Stars(Rows):
    """What the catalogue says of each star, NaN where it says nothing usable.

    Attributes
    ----------
    g, colour
        G and BP - RP, with errors that allow for saturation and for the light of other stars.
    modulus
        The distance modulus, with its total error and the part that is noise.
    extinction
        In G. ``extinction_given`` is 1 where it is the user's, and 0 where it is the dust map's.
    signs
        Of a companion, as `row_signs` gives them.
    teff
        The corrected ``teff_gspphot``, where the quality model trusts it.
    """

    g: np.ndarray
    g_error: np.ndarray
    colour: np.ndarray
    colour_error: np.ndarray
    modulus: np.ndarray
    modulus_error: np.ndarray
    modulus_noise: np.ndarray
    extinction: np.ndarray
    extinction_error: np.ndarray
    extinction_given: np.ndarray
    signs: np.ndarray
    teff: np.ndarray
    teff_error: np.ndarray


@dataclass(frozen=True)
class Photometry:
    """A catalogue that is checked and indexed once, to serve as ``photometry=`` in many calls.

    Make one with `of`. It can be pickled, holds 60 bytes a star, and matches by id alone.

    Examples
    --------
    >>> import gaiaspec_specutils as gs
    >>> rows = dict(source_id=[2128215909315876352], parallax=[14.9], phot_g_mean_mag=[9.4])
    >>> len(gs.Photometry.of(rows).fingerprint)
    64
    """

    index: RowsById

    @classmethod
    def of(cls, table: Any) -> "Photometry":
        """Prepare a catalogue.

        Parameters
        ----------
        table : `~astropy.table.Table`, `pandas.DataFrame`, mapping of columns or path-like
            Gaia DR3 rows, with source ids.

        Returns
        -------
        `Photometry`
        """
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
    """The fields of `Stars`, as (rows, fields). A row with nothing usable is all NaN."""
    found = gaia_columns(table[:0], ("parallax", "phot_g_mean_mag", "bp_rp"))
    if "bp_rp" not in found and len(found) < 2:
        raise InputError(
            "photometry needs bp_rp, or parallax and phot_g_mean_mag; "
            f"it has {list_names(column_names(table))}"
        )
    stars = read_stars(table)
    stars.teff, stars.teff_error = _trusted_teff(table)
    values = np.column_stack([getattr(stars, field.name) for field in fields(stars)])
    values[np.isnan(stars.g + stars.modulus) & np.isnan(stars.colour) & (stars.signs == 0)] = np.nan
    return values.astype(np.float32)


def read_stars(table: Any) -> Stars:
    """Every row of a Table or DataFrame, without ``teff_gspphot``."""
    check_release(table)
    unknown = np.full(len(table), np.nan)
    columns = dict.fromkeys(_INPUTS, unknown) | gaia_columns(table, _INPUTS)
    g, ruwe, signs = columns["phot_g_mean_mag"], columns["ruwe"], row_signs(columns)

    parallax = columns["parallax"] + ZERO_POINT
    noise = np.nan_to_num(columns["parallax_error"], nan=DEFAULT_PARALLAX_ERROR)
    noise *= np.where(ruwe > MAX_RUWE, 2 * ruwe, 1.0)
    error = np.hypot(noise, ZERO_POINT_ERROR)
    good = np.where(parallax >= MIN_PARALLAX_SNR * error, parallax, np.nan)
    per_mas = 5 / np.log(10) / good

    saturated = np.nan_to_num(np.interp(g, (2.0, 4.0), (1.0, 0.0)))
    shares = np.array([np.ones(len(table)), saturated, signs > 0])
    g_variance, colour_variance = np.square([_G_ERRORS, COLOUR_ERRORS]) @ shares**2
    return Stars(
        g,
        np.sqrt(g_variance),
        columns["bp_rp"],
        np.sqrt(colour_variance + np.nan_to_num(columns["c_star"]) ** 2),
        -5 * np.log10(good / 100),
        per_mas * error,
        per_mas * noise,
        *_extinction(columns, parallax, error),
        signs,
        unknown,
        unknown,
    )


def _extinction(
    columns: Columns, parallax: np.ndarray, parallax_error: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The user's extinction in G or else the map's, its error, and whether it is the user's."""
    value, error = columns["extinction_g"], columns["extinction_g_error"]
    error = np.where(np.isnan(error), np.hypot(0.03, 0.2 * value), error)
    distance = dust.rough_distance(parallax, parallax_error)
    mapped = dust.extinction_at(columns["l"], columns["b"], *distance)
    in_g = dust.observed_band_ratios(np.nan_to_num(columns["bp_rp"], nan=1.0), mapped.value)[0]
    given = np.isfinite(value)
    error = np.hypot(np.where(given, error, in_g * mapped.error), 0.005)
    return np.where(given, value, in_g * mapped.value), error, given


def _trusted_teff(table: Any) -> tuple[np.ndarray, np.ndarray]:
    """The corrected ``teff_gspphot`` and its error, where its quality flag is 1 or 2."""
    needed = ("teff_gspphot", "parallax", "phot_g_mean_mag")
    if not len(table) or len(find_columns(table, needed)) < 3 or not gaia_columns(table, ["bp_rp"]):
        return np.full(len(table), np.nan), np.full(len(table), np.nan)
    from ..teff.model import TeffQualityModel

    verdict = TeffQualityModel.bundled().predict(table)
    trusted = verdict.in_domain & verdict.passed[-1]
    return np.where(trusted, verdict.corrected, np.nan), np.where(trusted, verdict.error, np.nan)
