"""Stars fitted once, with everything that their figures show."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
from astropy import units as u
from astropy.table import Row, Table
from pandas import DataFrame

from ..archive.targets import name_column
from ..cannon.model.profile import LIGHT_SPEED
from ..catalog.columns import plain_values
from ..catalog.flags import MASKING
from ..catalog.ids import find_source_ids
from ..catalog.results import Findings
from ..catalog.text import as_text
from ..exceptions import InputError
from ..io import SpectrumBatch, to_batches
from ..rvs.chunk import ChunkFit
from ..rvs.diagnostics.combined import Examination
from ..rvs.fitter import RVSFitter
from ..rvs.functions import ModelLike
from ..rvs.model import CannonModel
from ..rvs.result import BestFit
from ..xp import XPModel

#: The data are drawn to this many nm beyond the fitted band.
_MARGIN = 0.2
Star = TypeVar("Star", bound="Result")


@dataclass(frozen=True, eq=False)
class Result:
    """A star's row of results, and its name if that is known."""

    row: Row
    name: str | None = field(default=None, kw_only=True)

    def value(self, column: str) -> float:
        """A column as a plain number, NaN if it is masked or absent."""
        if column not in self.row.colnames:
            return np.nan
        return float(
            plain_values(self.row.table[column][self.row.index : self.row.index + 1], column)[0]
        )

    @property
    def source_id(self) -> int | None:
        """The Gaia id, if it is known."""
        source_id = self.row["source_id"]
        return None if np.ma.is_masked(source_id) else int(source_id)

    def words(self, column: str) -> list[str]:
        """The items of a column of words and commas, such as ``flags``."""
        text = str(self.row[column]) if column in self.row.colnames else ""
        return [word for word in text.split(",") if word not in ("", "none")]

    @property
    def flags(self) -> list[str]:
        """The raised flags."""
        return self.words("flags")

    @property
    def reliable(self) -> bool:
        """Whether the labels can be quoted."""
        return bool(self.row["reliable"])

    @property
    def rejected(self) -> list[str]:
        """The flags for which the labels are withheld."""
        return [flag for flag in self.flags if flag in MASKING]


@dataclass(frozen=True, eq=False)
class FittedStar(Result):
    """The same with a spectrum, and that of the best single star. See `StarFit`."""

    model: CannonModel | XPModel
    unit: u.UnitBase
    wavelength: np.ndarray
    flux: np.ndarray
    error: np.ndarray
    single: np.ndarray


@dataclass(frozen=True, eq=False)
class StarFit(FittedStar):
    """One star of `fit_stars`. A figure that is given this in place of a spectrum fits nothing.

    Attributes
    ----------
    name : str or None
    model : `~gaiaspec_specutils.CannonModel`
    row : `~astropy.table.Row`
        The columns of `~gaiaspec_specutils.characterize` and `~gaiaspec_specutils.fit_binary`.
    unit : `~astropy.units.Unit`
        Of the flux.
    velocity : float
        Of the single star in km/s, even if its fit was rejected; 0 if there was none.
    wavelength : (pixels,)
        Vacuum, nm, in the spectrum's own frame.
    flux, error : (pixels,)
        NaN in bad pixels.
    single, pair : (pixels,)
        The best single star and the best pair, NaN where none was fitted.
    """

    model: CannonModel
    pair: np.ndarray
    velocity: float

    def observed(self, rest: Any) -> np.ndarray:
        """Rest-frame wavelengths, as they fall in this spectrum."""
        return np.asarray(rest) * (1 + self.velocity / LIGHT_SPEED)


def fit_stars(
    spectrum: Any,
    *,
    model: ModelLike = None,
    priors: Any = None,
    photometry: Any = None,
    resolving_power: float | None = None,
    medium: str = "vacuum",
    isochrone_prior: bool = True,
) -> list[StarFit]:
    """Fit each star once, to draw any number of figures of it.

    A star is named from a column of names in ``photometry``, or else from the ``name`` or
    ``object`` in the ``meta`` of its own spectrum.

    Parameters
    ----------
    spectrum : `~specutils.Spectrum` or list of them
    model, priors, photometry, resolving_power, medium, isochrone_prior
        As in `~gaiaspec_specutils.characterize`, whose results these are.

    Returns
    -------
    list of `StarFit`
        In the order given.
    """
    fitter = RVSFitter(
        model,
        resolving_power=resolving_power,
        medium=medium,
        isochrone_prior=isochrone_prior,
        threads=1,
    )
    curves: list[tuple[Any, ...]] = []

    def examine(chunk: ChunkFit) -> Findings:
        examination = Examination(chunk)
        curves.extend(_curves(chunk, examination))
        return examination.activity() | examination.binarity() | examination.pair_parameters(False)

    table = fitter(spectrum, priors=priors, photometry=photometry, diagnostics=[examine]).table
    stars = [StarFit(row, fitter.model, *each) for row, each in zip(table, curves, strict=True)]
    return named(stars, spectrum, photometry)


def named(stars: list[Star], spectrum: Any, catalogue: Any) -> list[Star]:
    """The fits of a spectrum, with the names that a catalogue or the spectrum gives them."""
    listed = names_by_id(catalogue)
    spectra = spectrum if isinstance(spectrum, list | tuple) else [spectrum]
    # specutils does not slice meta, so a name in that of a stack is no one star's.
    own = list(map(_own_name, spectra)) if len(spectra) == len(stars) else [None] * len(stars)
    return [
        replace(star, name=listed.get(star.source_id) or name)
        for star, name in zip(stars, own, strict=True)
    ]


def names_by_id(catalogue: Any) -> dict[int | None, str]:
    """The names in a table that has both names and ids, and none for anything else."""
    column = name_column(catalogue) if isinstance(catalogue, Table | DataFrame) else None
    if column is None or (ids := find_source_ids(catalogue)) is None:
        return {}
    pairs = zip(ids.tolist(), as_text(catalogue[column]).tolist(), strict=True)
    return {each: name.strip() for each, name in pairs if each is not None and name}


def _own_name(spectrum: Any) -> str | None:
    meta = getattr(spectrum, "meta", {})
    names = meta.get("name"), meta.get("object"), meta.get("header", {}).get("OBJECT")
    return next((name.strip() for name in names if isinstance(name, str)), None)


def one_star(spectrum: Any, options: dict[str, Any]) -> StarFit:
    """The star that a figure was given, fitted unless it already is."""
    if isinstance(spectrum, StarFit):
        if options:
            raise InputError(f"this star is already fitted: give {', '.join(options)} to fit_stars")
        return spectrum
    return fit_stars(only_star(spectrum), **options)[0]


def only_star(spectrum: Any) -> Any:
    """The spectrum of a figure that shows one star."""
    if (count := star_count(spectrum)) != 1:
        raise InputError(
            f"this figure shows one star, but the spectrum holds {count}. Pick one, as in "
            "spectrum[0], or use write_summaries"
        )
    return spectrum


def star_count(spectrum: Any) -> int:
    """The number of stars in some spectra, which need not have errors."""
    return sum(map(len, to_batches(spectrum, estimate_errors=True)))


def good_pixels(batch: SpectrumBatch) -> tuple[np.ndarray, np.ndarray]:
    """The flux and its error, with NaN wherever either cannot be used."""
    good = np.isfinite(batch.flux) & np.isfinite(batch.error) & (batch.error > 0)
    return np.where(good, batch.flux, np.nan), np.where(good, batch.error, np.nan)


def _curves(chunk: ChunkFit, examination: Examination) -> Iterator[tuple[Any, ...]]:
    """For each star, the fields of `StarFit` from ``unit`` on."""
    batch, (first, last) = chunk.batch, chunk.grid.settings.band
    single = BestFit.of(chunk).flux()
    pair = np.full_like(single, np.nan)
    if examination.pairs is not None:
        pair[examination.pairs.rows] = examination.pairs.flux()
        pair[np.isnan(examination.delta_chi2)] = np.nan
    unfitted = (batch.wavelength < first) | (batch.wavelength > last)
    single[:, unfitted] = pair[:, unfitted] = np.nan
    shown = (batch.wavelength > first - _MARGIN) & (batch.wavelength < last + _MARGIN)
    arrays = [array[:, shown] for array in (*good_pixels(batch), single, pair)]
    wavelength = batch.wavelength[shown]
    for velocity, *rows in zip(np.nan_to_num(chunk.found.velocity), *arrays, strict=True):
        yield batch.unit, wavelength, *rows, float(velocity)
