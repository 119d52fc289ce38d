"""Reading catalogues and id lists."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from astropy.io import fits
from astropy.table import Table

from ..catalog.ids import id_column, stored_source_ids, table_source_ids
from ..catalog.names import list_names
from ..exceptions import InputError
from .arrow import from_arrow, to_arrow
from .paths import PathLike
from .readers import stored_tables
from .readers.blocks import drops_comments, read_blocks
from .readers.dialect import read_dialect
from .readers.stored import CHUNK_CELLS, NOTES_KEY, Request
from .source import Source, named_errors, quiet_astropy

_KEPT_KEYS = re.compile(r"ARROW:schema|pandas|gaiaspec_meta|table_meta_yaml|table::len::.*")


def read_table(path: PathLike) -> Table:
    """Read a table, in a format that is told from the content.

    Parameters
    ----------
    path : path-like
        CSV with any common separator, aligned text, IPAC, ECSV, FITS, VOTable, parquet or the
        archive's JSON. It may be gzipped, or be the only table in a zip.

    Returns
    -------
    `~astropy.table.Table`
        Names keep their case, and gaps are masked. Codes such as ``00123`` stay text.
    """
    (table,) = _chunks(path, Request())
    return table if isinstance(table, Table) else from_arrow(table, copy=True)


def iter_table(
    path: PathLike, chunk_size: int = 100_000, columns: Sequence[str] | None = None
) -> Iterator[Table]:
    """Read a table of any size in chunks, whose columns keep their types.

    Parameters
    ----------
    path : path-like
        As for `read_table`. Memory is constant for parquet, CSV, ECSV and uncompressed FITS.
    chunk_size : int, optional
        The most rows in a chunk.
    columns : sequence of str, optional
        Read only these.

    Yields
    ------
    `~astropy.table.Table`
        Its numeric columns may be read-only. A table without rows gives one empty chunk.
    """
    return map(from_arrow, iter_arrow(path, chunk_size, columns=columns))


def iter_arrow(
    path: PathLike,
    rows: int = 100_000,
    *,
    columns: Sequence[str] | None = None,
    groups: Sequence[int] | None = None,
    as_typed: bool = False,
) -> Iterator[pa.Table]:
    """`iter_table` for Arrow tables. ``groups`` picks row groups of a parquet file.

    With ``as_typed``, all the columns of a CSV file stay text, so that 70.10 is not made 70.1.
    """
    check_chunk_size(rows)
    chunks = _chunks(path, Request(rows, columns, groups, as_typed))
    return regrouped((to_arrow(c) if isinstance(c, Table) else c for c in chunks), rows)


def regrouped(tables: Iterable[pa.Table], rows: int) -> Iterator[pa.Table]:
    """Tables joined and cut into ones of ``rows`` rows, or fewer if they are very wide."""
    held: list[pa.Table] = []
    count, started = 0, False
    for table in tables:
        size = min(rows, CHUNK_CELLS // max(table.num_columns, 1))
        while count + len(table) >= size:
            yield pa.concat_tables([*held, table.slice(0, size - count)])
            table, held, count, started = table.slice(size - count), [], 0, True
        if len(table) or not (started or held):
            held.append(table)
            count += len(table)
    if held:
        yield pa.concat_tables(held)


def check_chunk_size(chunk_size: int) -> None:
    """Refuse a chunk size that is not positive."""
    if chunk_size < 1:
        raise InputError(f"chunk_size must be at least 1, not {chunk_size}")


def _chunks(path: PathLike, ask: Request) -> Iterator[pa.Table | Table]:
    """The rows of a file's first table."""
    source = Source.of(path)
    with named_errors(source.name):
        for table in stored_tables(_unzipped(source)):
            if missing := [name for name in ask.columns or () if name not in table.units]:
                raise InputError(f"it has no column {list_names(missing)}")
            yield from table.read(ask)
            return
        raise InputError(f"this {source.kind.upper()} file holds no table")


def _unzipped(source: Source) -> Source:
    if source.kind != "zip":
        return source
    members = list(islice(source.members(), 2))
    if len(members) != 1:
        raise InputError("a zip that is read as a table must hold exactly one table")
    return members[0]


def row_groups(path: PathLike) -> list[int]:
    """The number of rows in each row group of a parquet file. Other files have none."""
    source = Source.of(path)
    with named_errors(source.name):
        if source.kind != "parquet":
            return []
        layout = pq.read_metadata(source.seekable())
    return [layout.row_group(index).num_rows for index in range(layout.num_row_groups)]


def extra_content(path: PathLike) -> str | None:
    """In words, what a file holds that writing its table back would lose. None if nothing."""
    source = Source.of(path)
    with named_errors(source.name):
        if source.kind == "fits":
            with quiet_astropy(), fits.open(source.seekable()) as hdus:
                cards = set(hdus[0].header) - {*fits.PrimaryHDU().header, "CHECKSUM", "DATASUM", ""}
                if len(hdus) > 2 or hdus[0].size:
                    return "other HDUs"
                return f"the primary header's {list_names(sorted(cards))}" if cards else None
        if source.kind == "text":
            with source.open() as stream:
                dialect = read_dialect(stream)
            if dialect.header_start or any(
                drops_comments(b, dialect) for b in read_blocks(source, dialect)
            ):
                return "comments or a title"
            return "units" if dialect.notes and not dialect.is_ecsv else None
        if source.kind == "parquet":
            keys = map(bytes.decode, pq.read_metadata(source.seekable()).metadata or {})
            foreign = [key for key in keys if not _KEPT_KEYS.fullmatch(key)]
            return f"the metadata {list_names(foreign)}" if foreign else None
        if source.kind == "zip" or len(list(stored_tables(source))) > 1:
            return "other tables"
        content = source.read()
        is_ours = f'name="{NOTES_KEY}"'.encode() in content
        notes = re.search(rb"<(INFO|PARAM|COOSYS|TIMESYS|GROUP)|</RESOURCE>\s*<RES", content)
        return "INFO, PARAM or COOSYS elements" if notes and not is_ours else None


def is_id_list(path: PathLike) -> bool:
    """Whether a file is text without a header, or of one column, as lists of ids are."""
    source = Source.of(path)
    with named_errors(source.name):
        if (source := _unzipped(source)).kind != "text":
            return False
        with source.open() as stream:
            dialect = read_dialect(stream)
    return not dialect.has_header or (len(dialect.names) == 1 and not id_column(dialect.names))


def read_ids(path: PathLike) -> np.ma.MaskedArray:
    """Read Gaia source ids.

    Parameters
    ----------
    path : path-like
        A list of ids or designations, or any table with an id column.

    Returns
    -------
    `numpy.ma.MaskedArray` of int64
    """
    table, bare = read_table(path), is_id_list(path)
    with named_errors(str(path)):
        if not bare:
            return table_source_ids(table)
        # A comma after each id makes an empty column.
        table = table[[n for n in table.colnames if np.ma.count(table[n])] or table.colnames]
        name, *others = table.colnames
        if re.fullmatch(r"\D*dr[12]\D*", name, re.IGNORECASE):
            raise InputError(f"{name!r} lists ids of an earlier release, which differ from DR3's")
        if not re.fullmatch(r"col\d+", name) and (not len(table) or name[-1].isdigit()):
            raise InputError(f"{name[:60]!r} is not a Gaia source id or designation")
        if others and len(table) > 1:
            return table_source_ids(table)
        return stored_source_ids(list(table[0]) if others else table[name])
