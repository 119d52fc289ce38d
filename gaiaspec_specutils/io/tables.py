"""Reading catalogues and id lists."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from astropy.table import Table, vstack

from ..catalog.ids import id_column, stored_source_ids, table_source_ids
from ..exceptions import InputError
from .containers import fits_to_table, iter_extensions, iter_parquet, iter_votable, read_json
from .paths import PathLike
from .source import Source, named_errors

FITS_CHUNK_BYTES = 2**26


def read_table(path: PathLike) -> Table:
    """Read a table, in a format that is told from the content.

    Parameters
    ----------
    path : path-like
        CSV with any common separator, ECSV, FITS, VOTable, parquet or the archive's JSON. It may
        be gzipped, or be the only table in a zip.

    Returns
    -------
    `~astropy.table.Table`
        Names keep their case, and gaps are masked. Ids that are not whole numbers, or that have
        leading zeros, stay text.
    """
    source = Source.from_path(path)
    with named_errors(source.name):
        (table,) = source_tables(source, None)
    return table


def iter_table(path: PathLike, chunk_size: int = 100_000) -> Iterator[Table]:
    """Read a table as `read_table` does, at most ``chunk_size`` rows at a time.

    A column has the same type in every chunk, though its strings may differ in width and it is
    a `~astropy.table.MaskedColumn` only where it has gaps. A table without rows gives one empty
    chunk. Memory is constant for parquet, CSV, ECSV and uncompressed FITS. Numeric columns from
    parquet are read-only.
    """
    check_chunk_size(chunk_size)
    source = Source.from_path(path)
    with named_errors(source.name):
        waiting: list[Table] = []
        count, started = 0, False
        for table in source_tables(source, chunk_size):
            while count + len(table) >= chunk_size:
                cut = chunk_size - count
                yield _join([*waiting, table if cut == len(table) else table[:cut]])
                table, waiting, count, started = table[cut:], [], 0, True
            if len(table) or not (started or waiting):
                waiting.append(table)
                count += len(table)
        if waiting:
            yield _join(waiting)


def check_chunk_size(chunk_size: int) -> None:
    """Refuse a chunk size that is not positive."""
    if chunk_size < 1:
        raise InputError(f"chunk_size must be at least 1, not {chunk_size}")


def _join(tables: list[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    joined = vstack(tables, metadata_conflicts="silent")
    joined.meta = tables[0].meta  # vstack would repeat the lists in it
    return joined


def source_tables(source: Source, rows: int | None) -> Iterator[Table]:
    """A file's table: whole if ``rows`` is None, else in pieces of a size that suits the format."""
    from .text_tables import iter_text_table, read_text_table

    if source.kind == "zip":
        members = list(islice(source.members(), 2))
        if len(members) != 1 or members[0].kind == "zip":
            raise InputError("a zip that is read as a table must hold exactly one table")
        source = members[0]
    if source.kind == "text":
        yield from iter_text_table(source) if rows else [read_text_table(source)[0]]
    elif source.kind == "fits":
        yield from map(fits_to_table, iter_extensions(source, FITS_CHUNK_BYTES if rows else None))
    elif source.kind == "parquet":
        yield from iter_parquet(source, rows)
    else:
        yield next(iter_votable(source)) if source.kind == "votable" else read_json(source)


def is_id_list(path: PathLike) -> bool:
    """Whether a file is text without a header, or of one column, as lists of ids are."""
    from .dialect import read_dialect

    source = Source.from_path(path)
    if source.kind != "text":
        return False
    with named_errors(source.name), source.open() as stream:
        dialect = read_dialect(stream)
    return not dialect.has_header or (len(dialect.names) == 1 and not id_column(dialect.names))


def read_ids(path: PathLike) -> np.ma.MaskedArray:
    """Source ids from a list of ids or designations, or from any table with an id column."""
    from .text_tables import read_text_table

    source = Source.from_path(path)
    with named_errors(source.name):
        if source.kind != "text":
            return table_source_ids(next(source_tables(source, None)))
        table, dialect = read_text_table(source)
        if not dialect.has_header:  # a comma after each id makes an empty column
            table = table[[n for n in table.colnames if np.ma.count(table[n])] or table.colnames]
        names = table.colnames
        if not dialect.has_header and len(table) == 1:
            return stored_source_ids(list(table[0]))
        if len(names) > 1 or id_column(names):
            return table_source_ids(table)
        if dialect.has_header and (not len(table) or names[0][-1].isdigit()):
            raise InputError(f"{names[0][:60]!r} is not a Gaia source id or designation")
        return stored_source_ids(table[names[0]])
