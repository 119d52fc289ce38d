"""Downloading what the cache lacks, a batch at a time, and reporting what does not exist."""

import warnings
from collections.abc import Callable, Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from astropy.table import Table
from tqdm import tqdm

from ..exceptions import ArchiveError, MissingDataWarning
from ..io import from_arrow, to_arrow
from .cache import Cache, RowCache
from .config import conf
from .transport import QueryTimeoutError, TemporaryError

_NAMED = 20


def progress_bar(total: int, label: str, progress: bool | None) -> tqdm:
    """A bar on stderr. When ``progress`` is None, it shows on a terminal, after a second."""
    if progress is None:
        return tqdm(total=total, desc=label, unit=" stars", disable=None, delay=1, leave=False)
    return tqdm(total=total, desc=label, unit=" stars", disable=not progress)


def download_batches(
    keys: Sequence[int],
    download: Callable[[list[int]], Collection[int]],
    batch_size: int,
    cache: Cache,
    bar: tqdm,
) -> list[int]:
    """Call ``download``, which keeps its results and returns the keys it found, on each batch.

    A batch that times out is halved, as are all after it. A key that a reply leaves out is not
    asked for again until ``conf.missing_expiry`` has passed, and after that the old answer serves
    only if the service cannot be reached. A reply with nothing in it may be a fault, so it settles
    nothing: its keys are returned.
    """
    ages, expiry = {key: cache.absence_age(key) for key in keys}, conf.missing_expiry
    new = [key for key, age in ages.items() if age is None]
    queue = new + [key for key, age in ages.items() if age is not None and age >= expiry]
    bar.update(len(keys) - len(queue))
    start, unsettled = 0, []
    while batch := queue[start : start + batch_size]:
        try:
            found = set(download(batch))
        except ArchiveError as error:
            if isinstance(error, QueryTimeoutError) and len(batch) > 1:
                batch_size = (len(batch) + 1) // 2
                continue
            if start < len(new) or not isinstance(error, TemporaryError):
                raise
            break
        if found:
            for key in set(batch) - found:
                cache.note_absence(key)
        else:
            unsettled += batch
        start += len(batch)
        bar.update(len(batch))
    return unsettled


def lookup_rows(
    keys: np.ma.MaskedArray,
    columns: list[str],
    download: Callable[[list[int]], Table],
    batch_size: int,
    cache: RowCache,
    label: str,
    progress: bool | None = None,
) -> Table:
    """One row for each key, in order, from the cache or ``download``; masked where there is none.

    The first column holds the key. ``columns`` are those of a result with nothing in it.
    """
    distinct = np.array(list(dict.fromkeys(keys.compressed().tolist())), np.int64)
    parts = cache.load(distinct)
    needed = distinct[~np.isin(distinct, np.concatenate([distinct[:0], *(p[0] for p in parts)]))]

    def download_and_keep(batch: list[int]) -> list[int]:
        part = to_arrow(download(batch))
        part = part.filter(pc.is_in(part[0], pa.array(batch, pa.int64())))
        if len(pc.unique(part[0])) < part.num_rows:
            raise ArchiveError("the reply has more than one row for a star")
        parts.append(part)
        if part.num_rows:
            cache.store(part)
        return part[0].to_pylist()

    with progress_bar(len(keys), label, progress) as bar:
        bar.update(len(keys) - len(needed))
        unsettled = download_batches(needed.tolist(), download_and_keep, batch_size, cache, bar)
    if any(part.num_rows for part in parts):
        for key in unsettled:
            cache.note_absence(key, expired=True)
    if not parts:
        parts = [pa.table({columns[0]: distinct[:0], **dict.fromkeys(columns[1:], np.empty(0))})]
    rows = pa.concat_tables(parts, promote_options="permissive")
    asked = pa.array(keys.filled(0), mask=np.ma.getmaskarray(keys))
    ordered = rows.take(pc.index_in(asked, rows[0].combine_chunks()))
    return from_arrow(ordered, copy=True, masked=True)


def require_columns(table: Table, columns: list[str]) -> Table:
    """These columns of a reply, whatever their letter case. The first must hold integers."""
    names = {name.lower(): name for name in table.colnames}
    if absent := [name for name in columns if name not in names]:
        raise ArchiveError(f"the reply lacks the columns {', '.join(absent)}")
    if table[names[columns[0]]].dtype.kind != "i":
        raise ArchiveError(f"the reply's {columns[0]} column does not hold integers")
    if table.colnames == columns:
        return table
    return Table([table[names[name]] for name in columns], names=columns, copy=False)


def name_some(stars: Sequence[object]) -> str:
    """The first few of a list, for a message."""
    rest = f" and {len(stars) - _NAMED:,} more" if len(stars) > _NAMED else ""
    return ", ".join(map(str, stars[:_NAMED])) + rest


def warn_missing(what: str, stars: Sequence[object]) -> None:
    """Name the stars that keep their places as masked rows."""
    if stars := list(dict.fromkeys(stars)):
        rows = "its row is" if len(stars) == 1 else "their rows are"
        message = f"{what} for {name_some(stars)}; {rows} masked"
        warnings.warn(message, MissingDataWarning, stacklevel=3)
