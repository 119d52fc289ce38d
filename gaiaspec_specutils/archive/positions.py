"""The nearest Gaia source to each of a list of positions."""

from functools import cache as remembered

import numpy as np
from astropy import units as u
from astropy.coordinates import SkyCoord, angular_separation, offset_by
from astropy.table import Table, vstack
from astropy.time import Time

from ..catalog.columns import column_values
from ..exceptions import InputError
from . import client
from .batching import lookup_rows, require_columns
from .cache import RowCache, hashed_key
from .config import Release
from .tap import TapService
from .transport import QueryTimeoutError

MATCH_RADIUS = 2.0  # arcsec
_BATCH_SIZE = 500
_LARGEST_RADIUS = 60.0  # arcsec
_LONGEST_INTERVAL = 70.0  # years
#: In arcsec a year. The few thousand stars above the first are listed, to keep the cones narrow.
_FAST_STAR, _BARNARDS_STAR = 0.5, 10.4
_STAR_COLUMNS = ["source_id", "ra", "dec", "pmra", "pmdec"]


def julian_year(epoch: Time | u.Quantity | float | None) -> float | None:
    """The one epoch of some positions, or None if it is not given."""
    if epoch is None:
        return None
    years = np.unique(epoch.jyear if isinstance(epoch, Time) else u.Quantity(epoch, u.yr).value)
    if len(years) != 1:
        raise InputError(f"the positions must share one epoch, and have {len(years)}")
    return float(years[0])


def nearest_sources(
    points: np.ndarray,
    radius: float,
    epoch: float | None,
    release: Release,
    cache: bool = True,
    progress: bool | None = None,
) -> tuple[np.ma.MaskedArray, np.ma.MaskedArray]:
    """The id of the nearest source within ``radius`` of each point, and its distance, in arcsec.

    Sources are moved to ``epoch`` by their proper motions, if that is not None.
    """
    years = 0.0 if epoch is None else epoch - release.epoch
    if not 0 < radius <= _LARGEST_RADIUS:
        raise InputError(f"the radius must be in (0, {_LARGEST_RADIUS:g}] arcsec, not {radius}")
    if not abs(years) <= _LONGEST_INTERVAL:
        raise InputError(f"epoch must be within {_LONGEST_INTERVAL:g} years of Gaia's, not {epoch}")
    tap, keys = client.catalogue_tap(), [hashed_key(repr(point)) for point in points.tolist()]
    by_key = dict(zip(keys, points, strict=True))
    fast_stars = remembered(lambda: _fast_stars(tap, release, years) if years else None)

    def download(batch: list[int]) -> Table:
        centres, fast = np.array([by_key[key] for key in batch]), fast_stars()
        reach = radius + abs(years) * (_BARNARDS_STAR if fast is None else _FAST_STAR)
        targets = Table([np.arange(len(batch)), *centres.T], names=("target", "ra", "dec"))
        reply = tap.query(_cone_query(radius, reach, abs(years), release), targets, as_job=True)
        stars = _moved(require_columns(reply, ["target", *_STAR_COLUMNS]), years)
        if fast:
            stars = vstack([stars, _closest(fast, centres)], metadata_conflicts="silent")
        return _nearest(np.array(batch), centres, stars, radius)

    asked = np.ma.array(keys, np.int64, mask=~np.isfinite(points).all(axis=1))
    columns = ["key", "source_id", "separation"]
    store = RowCache(tap.url, release, f"matches-{radius!r}-{years!r}", cache)
    with client.naming_mirrors():
        matches = lookup_rows(asked, columns, download, _BATCH_SIZE, store, "positions", progress)
    return matches["source_id"].data.astype(np.int64), matches["separation"].data


def _cone_query(radius: float, reach: float, years: float, release: Release) -> str:
    """Sources within ``reach`` that are within ``radius``, or move fast enough to have been.

    ESA's guide puts the small table in the point and Gaia in the circle, as the far faster way.
    """
    target, selected = "POINT('ICRS', t.ra, t.dec)", ", ".join(f"g.{n}" for n in _STAR_COLUMNS)
    adql = (
        f"SELECT t.target, {selected} FROM tap_upload.targets AS t "
        f"JOIN {release.schema}.gaia_source AS g "
        f"ON 1 = CONTAINS({target}, CIRCLE('ICRS', g.ra, g.dec, {reach / 3600:.12f}))"
    )
    if not years:
        return adql
    near = f"DISTANCE({target}, POINT('ICRS', g.ra, g.dec)) <= {radius / 3600:.12f}"
    return f"{adql} WHERE {near} OR {near} + g.pm * {years / 3.6e6:.15f}"


def _fast_stars(tap: TapService, release: Release, years: float) -> Table | None:
    """The fast stars of the whole sky, moved by ``years``; or None if the service is too slow."""
    adql = (
        f"SELECT {', '.join(f'g.{name}' for name in _STAR_COLUMNS)} "
        f"FROM {release.schema}.gaia_source AS g WHERE g.pm > {1000 * _FAST_STAR:g}"
    )
    try:
        return _moved(require_columns(tap.query(adql), _STAR_COLUMNS), years)
    except QueryTimeoutError:
        return None


def _moved(stars: Table, years: float) -> Table:
    """The stars with their ``ra`` and ``dec`` as they are ``years`` after Gaia's epoch."""
    ra, dec, east, north = (np.nan_to_num(column_values(stars[n], n)) for n in _STAR_COLUMNS[1:])
    bearing, path = np.arctan2(east * years, north * years), np.hypot(east, north) * abs(years)
    moved = offset_by(ra * u.deg, dec * u.deg, bearing * u.rad, path * u.mas)
    stars["ra"], stars["dec"] = (angle.to_value(u.deg) for angle in moved)
    stars.remove_columns(["pmra", "pmdec"])
    return stars


def _closest(stars: Table, centres: np.ndarray) -> Table:
    """The closest of these stars to each centre, however far."""
    catalogue = SkyCoord(stars["ra"].data, stars["dec"].data, unit=u.deg)
    closest = stars[SkyCoord(*centres.T, unit=u.deg).match_to_catalog_sky(catalogue)[0]]
    closest["target"] = np.arange(len(centres))
    return closest


def _nearest(keys: np.ndarray, centres: np.ndarray, stars: Table, radius: float) -> Table:
    target = np.asarray(stars["target"])
    angles = np.radians([stars["ra"].data, stars["dec"].data, *centres[target].T])
    separation = 3600 * np.degrees(angular_separation(*angles))
    order = np.argsort(separation, kind="stable")
    order = order[separation[order] <= radius]
    best = order[np.unique(target[order], return_index=True)[1]]
    columns = [keys[target[best]], stars["source_id"][best], separation[best]]
    return Table(columns, names=("key", "source_id", "separation"))
