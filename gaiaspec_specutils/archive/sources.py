"""Rows of ``gaia_source`` by id."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from astropy.table import Table

from ..exceptions import InputError
from ..version import __version__
from . import client
from .batching import progress_bar, warn_missing
from .cache import RowCache, digest
from .config import Release, get_release
from .rows import lookup_rows
from .targets import resolve_targets

#: What `fetch_sources` always returns.
SOURCE_COLUMNS = (
    *("source_id", "ra", "dec", "l", "b", "parallax", "parallax_error", "pm", "pmra", "pmdec"),
    *("ruwe", "ipd_frac_multi_peak", "ipd_frac_odd_win", "non_single_star"),
    *("phot_g_mean_mag", "phot_bp_mean_mag", "phot_rp_mean_mag", "bp_rp", "bp_g", "g_rp"),
    "phot_bp_rp_excess_factor",
    *(f"{p}_gspphot{end}" for p in ("teff", "logg", "mh") for end in ("", "_lower", "_upper")),
    *("distance_gspphot", "azero_gspphot", "ag_gspphot", "ebpminrp_gspphot"),
    *("radial_velocity", "radial_velocity_error", "vbroad", "vbroad_error"),
    *("rvs_spec_sig_to_noise", "has_rvs", "has_xp_sampled", "has_xp_continuous"),
)
#: What ``gspspec=True`` adds, from ``astrophysical_parameters``.
GSPSPEC_COLUMNS = tuple(f"{p}_gspspec" for p in ("teff", "logg", "mh", "alphafe", "flags"))

_BATCH_SIZE = 5000
_LARGEST_SYNCHRONOUS = 2000


def fetch_sources(
    ids: Any,
    *,
    columns: Iterable[str] = (),
    gspspec: bool = False,
    release: str = "DR3",
    cache: bool = True,
    progress: bool | None = None,
) -> Table:
    """Download one catalogue row for each star, in the order asked.

    Parameters
    ----------
    ids, release, cache, progress
        As for `fetch_rvs`.
    columns : sequence of str
        Columns of ``gaia_source`` to add to ``SOURCE_COLUMNS``, which already cover the
        temperature flag and the photometric priors.
    gspspec : bool
        Add ``teff_gspspec``, ``logg_gspspec``, ``mh_gspspec``, ``alphafe_gspspec`` and
        ``flags_gspspec``, as published, with no calibration.

    Returns
    -------
    `~astropy.table.Table`
        An unknown star keeps its ``source_id``, is masked in every other column, and is named
        in a `~gaiaspec_specutils.MissingDataWarning`. Rows of a release other than DR3 also have
        a ``designation``, which names the release.
    """
    names, data_release = column_names(columns, gspspec), get_release(release)
    targets = resolve_targets(ids, data_release, cache)
    table = source_rows(targets.ids, names, data_release, cache, progress)
    missing = targets.ids[table["source_id"].mask].compressed().tolist()
    warn_missing(f"{client.SERVICE} returned no catalogue row", targets.describe(missing))
    table["source_id"][:] = targets.ids
    return table


def column_names(extra: Iterable[str], gspspec: bool) -> list[str]:
    """The standard columns and the extra ones, which must be plain identifiers."""
    extra = [extra] if isinstance(extra, str) else list(extra)
    for name in extra:
        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
            raise InputError(f"columns must be plain gaia_source column names, not {name!r}")
    names = [*SOURCE_COLUMNS, *map(str.lower, extra), *(GSPSPEC_COLUMNS if gspspec else ())]
    return list(dict.fromkeys(names))


def source_rows(
    ids: np.ma.MaskedArray, names: list[str], release: Release, cache: bool, progress: bool | None
) -> Table:
    """The named columns for each id, all masked where the catalogue has no such source."""
    store = RowCache(release, f"sources-{digest(' '.join(names).encode()).hex()}", cache)
    with progress_bar(len(ids), "catalogue", progress) as bar:
        table = lookup_rows(
            ids, names, lambda batch: _download(batch, names, release), _BATCH_SIZE, store, bar
        )
    if release.name != "DR3":  # CSV has no meta, and a bare id would pass for DR3's
        designations = [f"Gaia {release.name} {each or ''}".strip() for each in ids.tolist()]
        table["designation"] = np.array(designations, str)
    table.meta.update(release=f"Gaia {release.name}", gaiaspec_version=__version__)
    return table


def _download(ids: list[int], names: list[str], release: Release) -> Table:
    selected = ", ".join(f"{'p' if name in GSPSPEC_COLUMNS else 'g'}.{name}" for name in names)
    tables = f"{release.schema}.gaia_source AS g"
    if set(names) & set(GSPSPEC_COLUMNS):
        tables += (
            f" LEFT OUTER JOIN {release.schema}.astrophysical_parameters AS p"
            " ON g.source_id = p.source_id"
        )
    adql = (
        f"SELECT TOP {len(ids)} {selected} FROM {tables} "
        f"WHERE g.source_id IN ({','.join(map(str, ids))})"
    )
    return client.query(adql) if len(ids) <= _LARGEST_SYNCHRONOUS else client.query_async(adql)
