"""The tables in a file of any format: first what their headers say, then their rows."""

from collections.abc import Iterator

from ..source import Source
from .binary import avro_tables, fits_tables, parquet_tables, votable_tables
from .stored import StoredTable
from .text import json_tables, text_tables

_READERS = {
    "text": text_tables,
    "json": json_tables,
    "fits": fits_tables,
    "votable": votable_tables,
    "parquet": parquet_tables,
    "avro": avro_tables,
}


def stored_tables(source: Source) -> Iterator[StoredTable]:
    """The tables in a file that is not a zip."""
    return _READERS[source.kind](source) if source.kind in _READERS else iter(())
