"""Making one table of results whose columns may differ from file to file."""

from collections.abc import Iterable

import pyarrow as pa

from ..catalog.ids import ID_NAMES
from ..catalog.names import name_key
from ..exceptions import InputError


class CommonColumns:
    """Every column seen, in the narrowest type that holds all its values."""

    def __init__(self) -> None:
        self._fields: dict[str, pa.Field] = {}
        self._filled: set[str] = set()
        self._metadata: dict[bytes, bytes] | None = None

    def add(self, table: pa.Table) -> None:
        """Take a table's columns into account. One with no values says nothing of its type."""
        self._metadata = self._metadata or table.schema.metadata
        for field, column in zip(table.schema, table.columns, strict=True):
            known = self._fields.setdefault(field.name, field)
            if column.null_count < len(column):
                seen = field.name in self._filled
                self._fields[field.name] = _widened(known, field) if seen else field
                self._filled.add(field.name)

    @property
    def schema(self) -> pa.Schema:
        """With the units, descriptions and ``meta`` that came first."""
        return pa.schema(self._fields.values(), self._metadata)


def _widened(known: pa.Field, field: pa.Field) -> pa.Field:
    unit, other = ((each.metadata or {}).get(b"unit", b"").decode() for each in (known, field))
    if unit and other and unit != other:
        raise InputError(f"column {field.name!r} is in {unit} in one input and {other} in another")
    known = known if unit or not other else known.with_metadata(field.metadata)
    if known.type == field.type:
        return known
    try:
        schemas = [pa.schema([each]) for each in (known, field)]
        kind = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowTypeError:
        kind = pa.string()
    loses_digits = pa.types.is_floating(kind) and name_key(field.name) in ID_NAMES
    return known.with_type(pa.string() if loses_digits else kind)


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The table in the common columns, with gaps in those that it lacks."""
    own = dict(zip(table.column_names, table.columns, strict=True))
    columns = []
    for field in schema:
        column = own.get(field.name)
        if column is None or (column.type != field.type and column.null_count == len(column)):
            column = pa.nulls(len(table), field.type)
        try:
            columns.append(column if column.type == field.type else column.cast(field.type))
        except pa.ArrowException as error:
            raise InputError(f"the inputs disagree on column {field.name!r}: {error}") from error
    return pa.Table.from_arrays(columns, schema=schema)


def merged(tables: Iterable[pa.Table]) -> pa.Table:
    """All these rows, in the common columns."""
    tables, common = list(tables), CommonColumns()
    for table in tables:
        common.add(table)
    schema = common.schema
    return pa.concat_tables(conform(table, schema) for table in tables)
