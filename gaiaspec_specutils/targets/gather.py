"""Each target's catalogue row and spectra, from the archive or from local files."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from .. import archive
from ..archive.targets import Stars
from ..catalog.columns import float_values, label_column
from ..catalog.gaia import check_release, gaia_columns
from ..catalog.ids import table_source_ids
from ..catalog.join import RowsById, check_unique, row_index
from ..catalog.results import has_fitted_extinction
from ..catalog.schema import VIZIER_NAMES
from ..exceptions import InputError, MissingDataWarning, MissingExtraError
from ..io import NotSpectrumError, SpectrumBatch, iter_spectra, read_table, to_batches
from ..io.paths import as_list, expand_paths
from .identify import as_table, identify

GSPSPEC = ("teff_gspspec", "logg_gspspec", "mh_gspspec", "alphafe_gspspec")
_GAIA = tuple(name for name in VIZIER_NAMES if name != "ref_epoch")
_EXTINCTION = ("extinction_g", "extinction_g_error")
#: The spectra are held in memory, 22 kB a star. Longer lists are for ``gaiaspec fit``.
MAX_TARGETS = 200_000


@dataclass(frozen=True)
class Targets:
    """What is known of a list of targets, in which a star may be repeated or not found.

    Attributes
    ----------
    names, ids : (targets,)
        An id is masked if the target was not found.
    rows
        A row for each distinct id: ``source_id``, Gaia's quantities as floats.
    rvs, xp
        The spectra that exist, each star's once.
    """

    names: np.ndarray
    ids: np.ma.MaskedArray
    rows: Table
    rvs: list[SpectrumBatch]
    xp: list[SpectrumBatch]


def gather(
    targets: Stars | None, photometry: Any, rvs: Any, xp: Any, cache: bool, progress: bool | None
) -> Targets:
    """Collect the data. See `~gaiaspec_specutils.characterize_targets` for the arguments."""
    listed = as_table(targets)
    if photometry is None and (rvs is not None or xp is not None) and _has_photometry(listed):
        photometry = listed
    if photometry is not None:
        photometry = (
            read_table(photometry) if isinstance(photometry, str | PathLike) else photometry
        )
        check_release(photometry)
        photometry = as_table(photometry)
    if targets is None and photometry is None:
        raise InputError("name the targets, or give photometry= to take every star in that table")
    if targets is None:
        targets = listed = photometry
    names, ids = identify(targets, listed, photometry, cache)
    distinct = np.unique(ids.compressed())
    if not 0 < len(distinct) <= MAX_TARGETS:
        raise InputError(f"there must be 1 to {MAX_TARGETS:,} targets, not {len(distinct):,}")

    online = photometry is None
    if online:
        photometry = archive.fetch_sources(distinct, gspspec=True, cache=cache, progress=progress)
    rows = _gaia_rows(photometry, distinct)
    if listed is not None and listed is not photometry and len(listed) == len(ids):
        for name, values in _own_extinction(listed).items():
            rows[name] = values[row_index(ids, distinct)]

    options = {"cache": cache, "progress": progress}
    if rvs is not None:
        rvs = _local(rvs, "rvs", distinct)
    elif online:
        rvs = _fetched(archive.iter_rvs, distinct[_has(photometry, "has_rvs")], options)
    if xp is not None:
        xp = _local(xp, "xp", distinct)
    elif online:
        sampled = _has(photometry, "has_xp_sampled")
        xp = _fetched(archive.iter_xp, distinct[sampled], options)
        xp += _continuous(distinct[_has(photometry, "has_xp_continuous") & ~sampled], options)
    return Targets(names, ids, rows, rvs or [], xp or [])


def _has_photometry(table: Table | None) -> bool:
    return table is not None and len(gaia_columns(table, ["parallax", "phot_g_mean_mag"])) == 2


def _own_extinction(table: Table) -> dict[str, np.ndarray]:
    """The user's extinction. That of an earlier result came from XP, and must not count twice."""
    return {} if has_fitted_extinction(table) else gaia_columns(table, _EXTINCTION)


def _gaia_rows(catalogue: Table, ids: np.ndarray) -> Table:
    """These stars' rows under the archive's names, with NaN for all that the catalogue lacks."""
    listed = table_source_ids(catalogue)
    wanted = np.isin(listed.filled(-1), ids)
    some = catalogue[wanted]
    columns = gaia_columns(some, [n for n in _GAIA if n not in _EXTINCTION]) | _own_extinction(some)
    columns |= {n: float_values(some, own) for n in GSPSPEC if (own := label_column(some, n))}
    names = *_GAIA, *GSPSPEC
    values = np.column_stack([columns.get(name, np.full(len(some), np.nan)) for name in names])
    joined = RowsById.build(listed[wanted], values, "photometry")
    return Table([ids, *joined.rows(np.ma.asarray(ids)).T], names=["source_id", *names])


def _has(rows: Table, name: str) -> np.ndarray:
    """The stars that may have a product. A mirror may not say which do."""
    return float_values(rows, name) != 0 if name in rows.colnames else np.ones(len(rows), bool)


def _fetched(
    download: Callable[..., Iterator[SpectrumBatch]], ids: np.ndarray, options: dict[str, Any]
) -> list[SpectrumBatch]:
    """The spectra that the archive has. The result's flags say which it has not."""
    batches: list[SpectrumBatch] = []
    with warnings.catch_warnings(), suppress(archive.NoDataError):
        warnings.simplefilter("ignore", MissingDataWarning)
        batches += download(ids, **options) if len(ids) else []
    batches = [batch[np.isfinite(batch.flux).any(axis=1)] for batch in batches]
    return [batch for batch in batches if len(batch)]


def _continuous(ids: np.ndarray, options: dict[str, Any]) -> list[SpectrumBatch]:
    """The XP spectra of faint stars, which the archive has only as coefficients."""
    try:
        return _fetched(archive.iter_xp, ids, options | {"continuous": True})
    except MissingExtraError as error:
        message = f"{len(ids)} of the stars have only continuous XP spectra, left out: {error}"
        warnings.warn(message, MissingDataWarning, stacklevel=4)
        return []


def _local(given: Any, product: str, ids: np.ndarray) -> list[SpectrumBatch]:
    """The targets' spectra among those given. A lone one without an id is a lone target's."""
    kept, unnamed = [], []
    for batch in _batches(given, product):
        kept.append(batch[np.isin(batch.source_id.filled(-1), ids)])
        unnamed += [
            batch[row : row + 1] for row in np.flatnonzero(np.ma.getmaskarray(batch.source_id))[:2]
        ]
    if unnamed:
        if len(unnamed) > 1 or len(ids) > 1:
            raise InputError(
                f"{product}= has spectra without source ids, to match them to targets by"
            )
        kept.append(replace(unnamed[0], source_id=np.ma.asarray(ids)))
    found = np.concatenate([ids[:0], *(batch.source_id.data for batch in kept)])
    check_unique(found, f"{product.upper()} spectra")
    if not len(found):
        message = f"none of the targets is among the {product.upper()} spectra given"
        warnings.warn(message, MissingDataWarning, stacklevel=4)
    return [batch for batch in kept if len(batch)]


def _batches(given: Any, product: str) -> Iterable[SpectrumBatch]:
    """Spectra, or those in files. Of a folder, only the files of this product are read."""
    first = given[0] if isinstance(given, list | tuple) and given else given
    if not isinstance(first, str | PathLike):
        yield from to_batches(given)
        return
    for item in as_list(given):
        for path in expand_paths(item):
            try:
                yield from iter_spectra(path, product=product)
            except NotSpectrumError:
                if not Path(item).expanduser().is_dir():
                    raise
