"""Text files as astropy Tables."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from astropy.table import Table

from ..exceptions import InputError
from .arrow import from_arrow, parse_unit
from .dialect import Dialect, read_dialect
from .source import Source, quiet_astropy
from .text import BLOCK_BYTES, Types, common_types, parse_block, read_blocks


def read_text_table(source: Source) -> tuple[Table, Dialect]:
    """A whole text table, and how it was laid out."""
    content = source.read()
    stream = io.BytesIO(content)
    dialect = read_dialect(stream)
    (block,) = read_blocks(stream, dialect, len(content))
    return _table(block, dialect, None), dialect


def iter_text_table(source: Source) -> Iterator[Table]:
    """A text table in blocks. Without an ECSV header, a first pass settles the column types."""
    with source.open() as stream:
        dialect = read_dialect(stream)
        blocks = read_blocks(stream, dialect, BLOCK_BYTES)
        types = None if dialect.ecsv else common_types(blocks, dialect)
    with source.open() as stream:
        for block in read_blocks(stream, read_dialect(stream), BLOCK_BYTES):
            yield _table(block, dialect, types)


def _table(block: bytes, dialect: Dialect, types: Types | None) -> Table:
    if dialect.ecsv:
        return _ecsv_table(block, dialect, dialect.ecsv)
    table = from_arrow(parse_block(block, dialect, types), copy=True)
    for name, unit in dialect.units.items():
        table[name].unit = parse_unit(unit)
    return table


def _is_plain(header: dict[str, Any]) -> bool:
    """Whether an ECSV header declares only scalar numbers and text, with or without units."""
    serialized = header.get("meta", {}).get("__serialized_columns__", {})
    return all(
        "subtype" not in column and not column["datatype"].startswith(("complex", "float128"))
        for column in header["datatype"]
    ) and all(str(column.get("__class__")).endswith(".Quantity") for column in serialized.values())


def _ecsv_table(block: bytes, dialect: Dialect, header: dict[str, Any]) -> Table:
    if not _is_plain(header):
        lines = dialect.ecsv_lines + block.decode().splitlines()
        with quiet_astropy():
            return Table.read(lines, format="ascii.ecsv", fill_values=[("", "0"), ("null", "0")])
    types = {
        name: pa.from_numpy_dtype(np.dtype(column["datatype"].replace("string", "str")))
        for name, column in zip(dialect.names, header["datatype"], strict=True)
    }
    arrow = parse_block(block, dialect, types)
    table = from_arrow(arrow, copy=True)
    for found, note in zip(arrow.schema, header["datatype"], strict=True):
        if found.type != types[found.name]:
            raise InputError(f"column {found.name!r} holds values that are not {note['datatype']}")
        column = table[found.name]
        column.unit, column.description = parse_unit(note.get("unit")), note.get("description")
        column.format, column.meta = note.get("format"), note.get("meta", {})
    table.meta.update(header.get("meta", {}))
    table.meta.pop("__serialized_columns__", None)
    return table
