"""Table rows looked up by an integer key, through the cache, in the order asked."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from astropy import units as u
from astropy.table import MaskedColumn, Table
from tqdm import tqdm

from ..exceptions import ArchiveError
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
        part = _to_arrow(download(batch), columns)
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
    return _to_astropy(rows.take(pc.index_in(asked, rows[0].combine_chunks())))


def require_columns(table: Table, columns: list[str]) -> Table:
    """These columns of a reply, whatever their letter case. The first must hold integers."""
    names = {name.lower(): name for name in table.colnames}
    if absent := [name for name in columns if name not in names]:
        raise ArchiveError(f"the reply lacks the columns {', '.join(absent)}")
    if table[names[columns[0]]].dtype.kind != "i":
        raise ArchiveError(f"the reply's {columns[0]} column does not hold integers")
    return Table([table[names[name]] for name in columns], names=columns, copy=False)


def _to_arrow(table: Table, columns: list[str]) -> pa.Table:
    arrays, fields = [], []
    for column in require_columns(table, columns).itercols():
        values = np.asarray(column)
        values = values.astype(str if values.dtype.kind in "OS" else values.dtype.type)
        arrays.append(pa.array(values, mask=np.ma.getmaskarray(column), from_pandas=True))
        notes = {"unit": str(column.unit or ""), "description": column.description or ""}
        fields.append(pa.field(column.name, arrays[-1].type, metadata=notes))
    return pa.table(arrays, schema=pa.schema(fields))


def _to_astropy(table: pa.Table) -> Table:
    return Table(list(map(_to_column, table.schema, table.columns)), copy=False)


def _to_column(field: pa.Field, array: pa.ChunkedArray) -> MaskedColumn:
    if pa.types.is_string(field.type):
        values = array.fill_null("").to_numpy().astype(str)
    else:
        blank = np.nan if pa.types.is_floating(field.type) else pa.scalar(0).cast(field.type)
        values = array.fill_null(blank).to_numpy()
    notes = {key.decode(): text.decode() for key, text in (field.metadata or {}).items()}
    return MaskedColumn(
        values.copy(),  # Arrow lends its memory read-only.
        field.name,
        mask=array.is_null().to_numpy(),
        unit=u.Unit(notes["unit"], parse_strict="silent") if notes.get("unit") else None,
        description=notes.get("description") or None,
    )
