"""The nearest Gaia source to each of a list of positions."""

from collections.abc import Iterable

import numpy as np
from astropy import units as u
from astropy.coordinates import angular_separation, offset_by
from astropy.table import MaskedColumn, Table
from numpy.typing import ArrayLike

from ..exceptions import InputError
from . import client
from .batching import progress_bar, warn_missing
from .cache import RowCache, hashed_key
from .config import Release, get_release
from .rows import lookup_rows, require_columns
from .sources import column_names, source_rows

_BATCH_SIZE = 1000
_LARGEST_RADIUS = 60.0  # arcsec
_LONGEST_INTERVAL = 70.0  # years
_FASTEST_STAR = 10.4  # arcsec a year: Barnard's Star
_CANDIDATE_COLUMNS = ["target", "source_id", "ra", "dec", "pmra", "pmdec"]


def match_positions(
    ra_deg: ArrayLike,
    dec_deg: ArrayLike,
    radius_arcsec: float = 2.0,
    *,
    epoch: float | None = None,
    columns: Iterable[str] = (),
    gspspec: bool = False,
    release: str = "DR3",
    cache: bool = True,
    progress: bool | None = None,
) -> Table:
    """Find the nearest ``gaia_source`` row to each ICRS position.

    Parameters
    ----------
    ra_deg, dec_deg : (positions,) array or `~astropy.units.Quantity`
        Masked or NaN positions match nothing.
    radius_arcsec : float
        The largest separation of a match, up to 60.
    epoch : float, optional
        The Julian year of the positions, such as 2000. Gaia's stars are moved to it by their
        proper motions. By default the positions are at the release's own epoch.
    columns, gspspec, release, cache, progress
        As for `fetch_sources`.

    Returns
    -------
    `~astropy.table.Table`
        The columns of `fetch_sources` and ``separation``, one row for each position. Rows with
        no match are fully masked, and are numbered in a `~gaiaspec_specutils.MissingDataWarning`.
    """
    names, data_release = column_names(columns, gspspec), get_release(release)
    radius = float(u.Quantity(radius_arcsec, u.arcsec).value)
    years = 0.0 if epoch is None else float(epoch) - data_release.epoch
    if not 0 < radius <= _LARGEST_RADIUS:
        raise InputError(f"radius_arcsec must be in (0, {_LARGEST_RADIUS:g}], not {radius}")
    if not abs(years) <= _LONGEST_INTERVAL:
        raise InputError(f"epoch must be within {_LONGEST_INTERVAL:g} years of Gaia's, not {epoch}")

    points = _as_points(ra_deg, dec_deg)
    keys = [hashed_key(repr(point)) for point in points.tolist()]
    by_key = dict(zip(keys, points, strict=True))

    def download(batch: list[int]) -> Table:
        centres = np.array([by_key[key] for key in batch])
        return _nearest(np.array(batch), centres, radius, years, data_release)

    with progress_bar(len(keys), "positions", progress) as bar:
        matches = lookup_rows(
            np.ma.array(keys, np.int64, mask=~np.isfinite(points).all(axis=1)),
            ["key", "source_id", "separation"],
            download,
            _BATCH_SIZE,
            RowCache(data_release, f"matches-{radius!r}-{years!r}", cache),
            bar,
        )
    ids = matches["source_id"].data.astype(np.int64)
    table = source_rows(ids, names, data_release, cache, progress)
    table["separation"] = MaskedColumn(
        matches["separation"], unit=u.arcsec, description="Distance from the position asked for"
    )
    unmatched = [f"position {row}" for row in np.flatnonzero(table["source_id"].mask)]
    warn_missing(f"there is no Gaia source within {radius:g} arcsec", unmatched)
    return table


def _as_points(ra_deg: ArrayLike, dec_deg: ArrayLike) -> np.ndarray:
    """(positions, 2) in degrees, with NaN where a position is masked."""
    try:
        ra, dec = _degrees(ra_deg), _degrees(dec_deg)
    except (TypeError, ValueError) as error:
        raise InputError(f"ra_deg and dec_deg must be angles in degrees: {error}") from None
    if ra.ndim != 1 or ra.shape != dec.shape:
        raise InputError(f"ra_deg and dec_deg must be equally long, not {ra.shape} and {dec.shape}")
    points = np.column_stack([ra % 360, dec])
    if (beyond := np.abs(points[:, 1]) > 90).any():
        raise InputError(f"dec_deg must be between -90 and 90, not {points[beyond, 1][0]}")
    return points


def _degrees(angle: ArrayLike) -> np.ndarray:
    values = np.asarray(u.Quantity(angle, u.deg, float))
    return np.atleast_1d(np.where(np.ma.getmask(angle), np.nan, values))


def _nearest(
    keys: np.ndarray, centres: np.ndarray, radius: float, years: float, release: Release
) -> Table:
    targets = Table([np.arange(len(keys)), *centres.T], names=("target", "ra", "dec"))
    reply = client.query_async(_cone_query(radius, abs(years), release), targets)
    stars = require_columns(reply, _CANDIDATE_COLUMNS)
    target = np.asarray(stars["target"])
    separation = _separation(stars, centres[target], years)
    order = np.argsort(separation, kind="stable")
    order = order[separation[order] <= radius]
    best = order[np.unique(target[order], return_index=True)[1]]
    columns = [keys[target[best]], stars["source_id"][best], separation[best]]
    return Table(columns, names=("key", "source_id", "separation"))


def _cone_query(radius: float, years: float, release: Release) -> str:
    """Sources that are within ``radius``, or that move fast enough to have been."""
    star, degrees = "POINT('ICRS', g.ra, g.dec)", radius / 3600
    reach = degrees + _FASTEST_STAR * years / 3600
    selected = ", ".join(f"g.{name}" for name in _CANDIDATE_COLUMNS[1:])
    adql = (
        f"SELECT t.target, {selected} FROM tap_upload.targets AS t "
        f"JOIN {release.schema}.gaia_source AS g "
        f"ON 1 = CONTAINS({star}, CIRCLE('ICRS', t.ra, t.dec, {reach:.12f}))"
    )
    if not years:
        return adql
    near = f"DISTANCE({star}, POINT('ICRS', t.ra, t.dec)) <= {degrees:.12f}"
    return f"{adql} WHERE {near} OR {near} + g.pm * {years / 3.6e6:.15f}"


def _separation(stars: Table, centres: np.ndarray, years: float) -> np.ndarray:
    """Arcseconds from each star, ``years`` after Gaia's epoch, to its centre."""
    ra, dec, east, north = (
        np.nan_to_num(np.ma.filled(stars[name].data, 0.0)).astype(float)
        for name in _CANDIDATE_COLUMNS[2:]
    )
    bearing, path = np.arctan2(east * years, north * years), np.hypot(east, north) * abs(years)
    moved = offset_by(ra * u.deg, dec * u.deg, bearing * u.rad, path * u.mas)
    return angular_separation(*moved, *(centres.T * u.deg)).to_value(u.arcsec)
