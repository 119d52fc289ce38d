"""Writing more rows than fit in memory."""

from collections.abc import Callable, Iterable
from pathlib import Path

import pyarrow as pa

from .. import io
from .merge import CommonColumns, conform


def write_chunks(tables: Callable[[], Iterable[pa.Table]], path: Path) -> None:
    """Write the tables, which are gone through more than once, in their common columns."""
    common = CommonColumns()
    for table in tables():
        common.add(table)
    schema = common.schema
    io.write_chunks(lambda: (conform(table, schema) for table in tables()), path, overwrite=True)
