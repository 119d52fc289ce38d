"""Making one table of results whose columns may differ from file to file."""

from collections.abc import Iterable, Sequence

import pyarrow as pa

from ..catalog.ids import ID_NAMES
from ..catalog.names import name_key
from ..exceptions import InputError


def common_schema(tables: Iterable[pa.Table]) -> pa.Schema:
    """Every column, in the narrowest type that holds all its values, with the first ``meta``."""
    fields: dict[str, pa.Field] = {}
    filled: set[str] = set()  # a column with no values says nothing of its type
    metadata = None
    for table in tables:
        metadata = metadata or table.schema.metadata
        for field, column in zip(table.schema, table.columns, strict=True):
            known = fields.setdefault(field.name, field)
            if column.null_count < len(column):
                fields[field.name] = _widened(known, field) if field.name in filled else field
                filled.add(field.name)
    return pa.schema([field.with_nullable(True) for field in fields.values()], metadata)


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


def merged(tables: Sequence[pa.Table]) -> pa.Table:
    """All these rows, in the common columns."""
    if len(tables) == 1:
        return tables[0]
    schema = common_schema(tables)
    return pa.concat_tables(conform(table, schema) for table in tables)
