"""The rows to be written, in the types that a format has, and what its header must know of them.

astropy selects rows by the value under a mask, and only NaN passes no cut. So a gap in a number is
stored as NaN, and integers with gaps as floats. Ids, which would lose digits, are the exception.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from astropy.io.misc import yaml
from astropy.table import Column, Table
from astropy.table.meta import get_yaml_from_header

from ...catalog.ids import id_column
from ...exceptions import InputError
from ..arrow import MIXINS_KEY, SERIALIZED, from_arrow, is_text, table_meta
from ..source import check_fits_in_memory
from ..tables import regrouped

MASKED_COLUMN = "astropy.table.column.MaskedColumn"


@dataclass
class _Extent:
    """What a header must know of a column's values. For text, the bounds are of its length."""

    gaps: bool = False
    low: int = 1
    high: int = 1

    def add(self, column: pa.ChunkedArray) -> None:
        while pa.types.is_fixed_size_list(column.type):
            column = pc.list_flatten(column)
        self.gaps |= column.null_count > 0
        column = pc.binary_length(column) if is_text(column.type) else column
        if pa.types.is_integer(column.type) and column.null_count < len(column):
            low, high = pc.min_max(column).as_py().values()
            self.low, self.high = min(self.low, low), max(self.high, high)


class Output:
    """Arrow tables of one schema, and what a first pass has found out about them.

    Attributes
    ----------
    counts : dict
        The type of each integer column that has gaps and survives being floats.
    serialized : dict
        How astropy's reader is to rebuild some columns.
    """

    def __init__(
        self, tables: Callable[[], Iterable[pa.Table]], kind: str, meta: Mapping[str, Any] | None
    ) -> None:
        self.tables, self.kind, self.rows = tables, kind, 0
        self.extents: dict[str, _Extent] = defaultdict(_Extent)
        self.counts: dict[str, str] = {}
        for table in self.chunks():
            self.schema, self.rows = table.schema, self.rows + len(table)
            for name, column in zip(table.column_names, table.columns, strict=True):
                self.extents[name].add(column)
        self.counts = {f.name: str(f.type) for f in self.schema if self._is_gapped_count(f)}
        self.schema = self._stored_schema(self.schema)
        noted = table_meta(self.schema)
        self.serialized = dict(yaml.load(noted.get(MIXINS_KEY, "{}")))
        self.meta = {key: value for key, value in (meta or noted).items() if key != MIXINS_KEY}

    def chunks(self) -> Iterator[pa.Table]:
        for table in regrouped(self.tables(), 250_000):
            schema = self._stored_schema(table.schema)
            yield pa.table(list(map(_cast, table.columns, schema)), schema=schema)

    def whole(self) -> Table:
        chunks, size = [], 0
        for chunk in self.chunks():
            check_fits_in_memory(size := size + chunk.nbytes)
            chunks.append(chunk)
        return from_arrow(pa.concat_tables(chunks), copy=True)

    def gapped(self, is_kind: Callable[[pa.DataType], bool]) -> list[str]:
        """The columns of some kinds that have gaps."""
        return [f.name for f in self.schema if is_kind(f.type) and self.extents[f.name].gaps]

    def blank_text(self) -> list[str]:
        """The columns that have empty text and no gaps. astropy would mask it, unless told."""
        text = (field.name for field in self.schema if is_text(field.type))
        return [name for name in text if not (self.extents[name].low or self.extents[name].gaps)]

    def yaml(self, columns: Iterable[Column], meta: Mapping[str, Any], **more: str) -> list[str]:
        """astropy's description of these columns."""
        meta = {**meta, SERIALIZED: self.serialized} if self.serialized else meta
        header = {"cols": list(columns), **more} | ({"meta": dict(meta)} if meta else {})
        return list(get_yaml_from_header(header))

    def _is_gapped_count(self, field: pa.Field) -> bool:
        extent = self.extents[field.name]
        exact = max(-extent.low, extent.high) < 2**53
        return (
            pa.types.is_integer(field.type)
            and extent.gaps
            and exact
            and not id_column([field.name])
        )

    def _stored_schema(self, schema: pa.Schema) -> pa.Schema:
        floats = self.counts if self.kind in ("fits", "votable") else ()
        fields = [
            field.with_type(
                pa.float64() if field.name in floats else _stored_type(field, self.kind)
            )
            for field in schema
        ]
        return pa.schema(fields, schema.metadata)


def _stored_type(field: pa.Field, kind: str) -> pa.DataType:
    """The nearest type that a format has. Outside parquet, dates and decimals become text."""
    types = pa.types
    found = field.type.value_type if types.is_dictionary(field.type) else field.type
    if types.is_null(found) or types.is_float16(found):
        return pa.float64()
    if is_text(found) or kind == "parquet":
        return pa.string() if is_text(found) else found
    if types.is_nested(found) and (kind in ("csv", "tsv") or not hasattr(found, "value_type")):
        raise InputError(f"column {field.name!r} holds arrays or records; write parquet")
    if kind in ("fits", "votable") and (types.is_unsigned_integer(found) or types.is_int8(found)):
        return pa.type_for_alias(f"int{min(2 * found.bit_width, 64)}")
    return found if is_scalar(found) or types.is_nested(found) else pa.string()


def _cast(column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
    try:
        return column if column.type == field.type else column.cast(field.type)
    except pa.ArrowException as error:
        raise InputError(f"column {field.name!r} is of {column.type}; write parquet") from error


def is_scalar(kind: pa.DataType) -> bool:
    """Whether a type is a number, a boolean or text."""
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind)
    return is_number or kind in (pa.bool_(), pa.string())
