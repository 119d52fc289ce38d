"""Table rows looked up by an integer key, through the cache, in the order asked."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from astropy.table import Table
from tqdm import tqdm

from ..exceptions import ArchiveError
from ..io import from_arrow, to_arrow
from .batching import download_batches
from .cache import RowCache


def lookup_rows(
    keys: np.ma.MaskedArray,
    columns: list[str],
    download: Callable[[list[int]], Table],
    batch_size: int,
    cache: RowCache,
    bar: tqdm,
) -> Table:
    """One row for each key, all masked where there is none. ``columns[0]`` holds the key."""
    distinct = np.array(list(dict.fromkeys(keys.compressed().tolist())), np.int64)
    parts = cache.load(distinct)
    needed = distinct[~np.isin(distinct, np.concatenate([distinct[:0], *(p[0] for p in parts)]))]
    bar.update(len(keys) - len(needed))

    def download_and_keep(batch: list[int]) -> list[int]:
        part = to_arrow(require_columns(download(batch), columns))
        parts.append(part.filter(pc.is_in(part[0], pa.array(batch, pa.int64()))))
        if parts[-1].num_rows:
            cache.store(parts[-1])
        return parts[-1][0].to_pylist()

    unsettled = download_batches(needed.tolist(), download_and_keep, batch_size, cache, bar)
    if any(part.num_rows for part in parts):
        for key in unsettled:
            cache.note_absence(key, expired=True)
    if not parts:
        parts = [pa.table({columns[0]: distinct[:0], **dict.fromkeys(columns[1:], np.empty(0))})]
    rows = pa.concat_tables(parts, promote_options="permissive")
    asked = pa.array(keys.filled(0), mask=np.ma.getmaskarray(keys))
    ordered = rows.take(pc.index_in(asked, rows[0].combine_chunks()))
    return Table(from_arrow(ordered, copy=True), masked=True, copy=False)


def require_columns(table: Table, columns: list[str]) -> Table:
    """These columns of a reply, whatever their letter case. The first must hold integers."""
    names = {name.lower(): name for name in table.colnames}
    if absent := [name for name in columns if name not in names]:
        raise ArchiveError(f"the reply lacks the columns {', '.join(absent)}")
    if table[names[columns[0]]].dtype.kind != "i":
        raise ArchiveError(f"the reply's {columns[0]} column does not hold integers")
    return Table([table[names[name]] for name in columns], names=columns, copy=False)
