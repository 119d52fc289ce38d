"""Rows of ``gaia_source``, by id or by position."""

import re
import warnings
from collections.abc import Callable, Iterable
from functools import cache as remembered

import numpy as np
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.table import MaskedColumn, Table
from astropy.time import Time
from astropy.utils.decorators import deprecated_renamed_argument
from numpy.typing import ArrayLike

from ..catalog.sky import as_points
from ..exceptions import ArchiveError, InputError, MissingDataWarning
from ..version import __version__
from . import cds, client
from .batching import lookup_rows, require_columns, warn_missing
from .cache import RowCache, digest
from .config import Release, conf, get_release
from .positions import MATCH_RADIUS, julian_year, nearest_sources
from .tap import TapService
from .targets import Stars, resolve_targets

#: Version 0.1.0 cached rows with these columns.
_FIRST_COLUMNS = (
    *("source_id", "ra", "dec", "l", "b", "parallax", "parallax_error", "pm", "pmra", "pmdec"),
    *("ruwe", "ipd_frac_multi_peak", "ipd_frac_odd_win", "non_single_star"),
    *("phot_g_mean_mag", "phot_bp_mean_mag", "phot_rp_mean_mag", "bp_rp", "bp_g", "g_rp"),
    "phot_bp_rp_excess_factor",
    *(f"{p}_gspphot{end}" for p in ("teff", "logg", "mh") for end in ("", "_lower", "_upper")),
    *("distance_gspphot", "azero_gspphot", "ag_gspphot", "ebpminrp_gspphot"),
    *("radial_velocity", "radial_velocity_error", "vbroad", "vbroad_error"),
    *("rvs_spec_sig_to_noise", "has_rvs", "has_xp_sampled", "has_xp_continuous"),
)
#: What `fetch_sources` always returns.
SOURCE_COLUMNS = (
    *_FIRST_COLUMNS,
    *("ipd_gof_harmonic_amplitude", "rv_chisq_pvalue", "rv_renormalised_gof", "rv_nb_transits"),
    *("rv_template_teff", "rv_amplitude_robust"),
)
#: What ``gspspec=True`` adds, from ``astrophysical_parameters``.
GSPSPEC_COLUMNS = tuple(f"{p}_gspspec" for p in ("teff", "logg", "mh", "alphafe", "flags"))

#: Where a column may be after DR3, by the draft of DR4's data model, in order of preference.
_TABLES = (
    *("gaia_source", "all_source_flags", "all_source_photometry"),
    *("astrophysical_parameters", "ap_xp", "ap_rvs"),
)
_BATCH_SIZE, _VIZIER_BATCH_SIZE = 5000, 500
_LARGEST_SYNCHRONOUS = 2000


def fetch_sources(
    ids: Stars,
    *,
    columns: Iterable[str] = (),
    gspspec: bool = False,
    release: str = "DR3",
    cache: bool = True,
    progress: bool | None = None,
) -> Table:
    """Download one catalogue row for each star, in the order asked.

    The rows come from the Gaia archive, or from the mirror that ``conf.catalogue_service`` names.

    Parameters
    ----------
    ids, release, cache, progress
        As for `fetch_rvs`.
    columns : sequence of str
        Columns of ``gaia_source`` to add to ``SOURCE_COLUMNS``, which already cover the
        temperature flag, the photometric priors and the signs of binarity.
    gspspec : bool
        Add ``teff_gspspec``, ``logg_gspspec``, ``mh_gspspec``, ``alphafe_gspspec`` and
        ``flags_gspspec``, as published, with no calibration.

    Returns
    -------
    `~astropy.table.Table`
        An unknown star keeps its ``source_id``, is masked in every other column, and is named
        in a `~gaiaspec_specutils.MissingDataWarning`. So is a column that the release or the
        mirror lacks. Rows of a release other than DR3 also have a ``designation``, which names it.

    References
    ----------
    Gaia Collaboration 2023, A&A 674, A1

    Examples
    --------
    >>> fetch_sources("Kepler-409")["source_id"].tolist()  # doctest: +REMOTE_DATA
    [2128215909315876352]
    """
    extra, data_release = _extra_columns(columns, gspspec), get_release(release)
    targets = resolve_targets(ids, data_release, cache)
    table = _source_rows(targets.ids, extra, data_release, cache, progress)
    missing = targets.ids[table["source_id"].mask].compressed().tolist()
    warn_missing(f"in {data_release.name}, there is no catalogue row", targets.describe(missing))
    table["source_id"][:] = targets.ids
    return table


@deprecated_renamed_argument(
    ["ra_deg", "dec_deg", "radius_arcsec"],
    ["coordinates", "dec", "radius"],
    ["0.2"] * 3,
    pending=[True] * 3,
)
def match_positions(
    coordinates: SkyCoord | ArrayLike,
    dec: ArrayLike | None = None,
    radius: u.Quantity | float = MATCH_RADIUS,
    *,
    epoch: Time | float | None = None,
    columns: Iterable[str] = (),
    gspspec: bool = False,
    release: str = "DR3",
    cache: bool = True,
    progress: bool | None = None,
) -> Table:
    """Find the nearest ``gaia_source`` row to each position.

    Parameters
    ----------
    coordinates : `~astropy.coordinates.SkyCoord`, or (positions,) array or Quantity
        Positions in any frame, or ICRS right ascensions. Masked or NaN ones match nothing.
    dec : (positions,) array or `~astropy.units.Quantity`, optional
        The declinations that go with right ascensions. Bare numbers are degrees.
    radius : `~astropy.units.Quantity` or float
        The largest separation of a match, up to 60 arcsec. A bare number is arcseconds. After a
        SkyCoord it may be the second argument.
    epoch : `~astropy.time.Time` or float, optional
        The Julian year of the positions, such as 2000. Gaia's stars are moved to it by their
        proper motions. By default it is the SkyCoord's ``obstime``, or else the release's epoch.
    columns, gspspec, release, cache, progress
        As for `fetch_sources`.

    Returns
    -------
    `~astropy.table.Table`
        The columns of `fetch_sources` and ``separation``, one row for each position. Rows with
        no match are fully masked, and are numbered in a `~gaiaspec_specutils.MissingDataWarning`.

    Examples
    --------
    >>> from astropy.coordinates import SkyCoord
    >>> star = SkyCoord(293.679207, 46.852733, unit="deg")
    >>> match_positions(star)["source_id"].tolist()  # doctest: +REMOTE_DATA
    [2128215909315876352]
    """
    extra, data_release = _extra_columns(columns, gspspec), get_release(release)
    if isinstance(coordinates, SkyCoord):  # whose second argument is the radius
        radius = radius if dec is None else dec
        epoch = coordinates.obstime if epoch is None else epoch
    try:
        arcsec = float(u.Quantity(radius, u.arcsec).value)
    except (TypeError, ValueError) as error:
        raise InputError(f"the radius must be one angle, not {radius!r}") from error
    ids, separation = nearest_sources(
        as_points(coordinates, dec), arcsec, julian_year(epoch), data_release, cache, progress
    )
    table = _source_rows(ids, extra, data_release, cache, progress)
    table["separation"] = MaskedColumn(
        separation, unit=u.arcsec, description="Distance from the position asked for"
    )
    unmatched = [f"position {row}" for row in np.flatnonzero(table["source_id"].mask)]
    warn_missing(f"in {data_release.name}, there is no source within {arcsec:g} arcsec", unmatched)
    return table


def _extra_columns(columns: Iterable[str], gspspec: bool) -> list[str]:
    """The columns asked for beyond the standard ones, which must be plain identifiers."""
    columns = [columns] if isinstance(columns, str) else list(columns)
    for name in columns:
        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
            raise InputError(f"columns must be plain gaia_source column names, not {name!r}")
    return [*map(str.lower, columns), *(GSPSPEC_COLUMNS if gspspec else ())]


def _source_rows(
    ids: np.ma.MaskedArray, extra: list[str], release: Release, cache: bool, progress: bool | None
) -> Table:
    """The standard and extra columns for each id, all masked where there is no such source."""
    names = list(dict.fromkeys([*SOURCE_COLUMNS, *extra]))
    server, download, batch_size = _row_service(names, release)

    def lookup(columns: list[str], download: Callable[[list[int]], Table]) -> Table:
        product = f"sources-{digest(' '.join(columns).encode()).hex()}"
        store = RowCache(server, release, product, cache)
        return lookup_rows(ids, columns, download, batch_size, store, "catalogue", progress)

    def unreachable(batch: list[int]) -> Table:
        raise outage

    try:
        with client.naming_mirrors():
            table, lack = lookup(names, download), f"this service's {release.name} tables lack"
    except ArchiveError as error:
        outage = error
        table = lookup(list(dict.fromkeys([*_FIRST_COLUMNS, *extra])), unreachable)
        lack = "the service failed, and the rows that version 0.1.0 cached lack"
    if absent := [name for name in names if name not in table.colnames]:
        if unknown := [name for name in absent if name not in (*SOURCE_COLUMNS, *GSPSPEC_COLUMNS)]:
            raise InputError(f"{lack} the columns {', '.join(unknown)}")
        message = f"{lack} the columns {', '.join(absent)}, which are masked"
        warnings.warn(message, MissingDataWarning, stacklevel=3)
        for name in absent:
            table[name] = MaskedColumn(np.full(len(table), np.nan), mask=True)
    table = table if table.colnames == names else table[names]
    if release.name != "DR3":  # CSV has no meta, and a bare id would pass for DR3's
        designations = [f"Gaia {release.name} {each or ''}".strip() for each in ids.tolist()]
        table["designation"] = np.array(designations, str)
    table.meta.update(release=f"Gaia {release.name}", gaiaspec_version=__version__)
    return table


def _row_service(
    names: list[str], release: Release
) -> tuple[str, Callable[[list[int]], Table], int]:
    """The chosen service's address, a way to download a batch of rows from it, and their number."""
    if client.uses_vizier():
        if release.name != "DR3":
            raise InputError(f"VizieR's catalogue rows are those of DR3, not {release.name}")
        return conf.vizier_server, lambda ids: cds.vizier_sources(ids, names), _VIZIER_BATCH_SIZE
    tap = client.catalogue_tap()
    homes = remembered(lambda: _homes(tap, names, release))
    return tap.url, lambda ids: _download(tap, ids, homes(), release), _BATCH_SIZE


def _homes(tap: TapService, names: list[str], release: Release) -> dict[str, str]:
    """The table that holds each column, for those that exist. After DR3, the service is asked."""
    if release.name == "DR3":
        gspspec = dict.fromkeys(set(names) & set(GSPSPEC_COLUMNS), "astrophysical_parameters")
        return {name: gspspec.get(name, "gaia_source") for name in names}
    tables = ", ".join(f"'{release.schema}.{table}'" for table in _TABLES)
    reply = tap.query(
        f"SELECT table_name, column_name FROM TAP_SCHEMA.columns WHERE table_name IN ({tables})"
    )
    held = {(t.lower().rpartition(".")[2], c.lower().strip('"')) for t, c in reply.iterrows()}
    if ("gaia_source", "source_id") not in held:
        raise ArchiveError(f"{tap.name} has no table {release.schema}.gaia_source")
    joinable = [table for table in reversed(_TABLES) if (table, "source_id") in held]
    return {name: table for name in names for table in joinable if (table, name) in held}


def _download(tap: TapService, ids: list[int], homes: dict[str, str], release: Release) -> Table:
    others = [table for table in _TABLES[1:] if table in homes.values()]
    aliases = {"gaia_source": "g", **dict(zip(others, "pqrsu", strict=False))}
    selected = ", ".join(f"{aliases[table]}.{name}" for name, table in homes.items())
    joins = "".join(
        f" LEFT OUTER JOIN {release.schema}.{table} AS {aliases[table]}"
        f" ON g.source_id = {aliases[table]}.source_id"
        for table in others
    )
    adql = (
        f"SELECT {selected} FROM {release.schema}.gaia_source AS g{joins} "
        f"WHERE g.source_id IN ({','.join(map(str, ids))})"
    )
    return require_columns(tap.query(adql, as_job=len(ids) > _LARGEST_SYNCHRONOUS), list(homes))
