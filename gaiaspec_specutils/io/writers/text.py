"""CSV, TSV and ECSV. Arrow writes the rows, since it is far quicker than astropy."""

import io
import re
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from astropy.table import Column
from astropy.table.serialize import SerializedColumn
from pyarrow import csv

from ..arrow import SERIALIZED, column_details, is_text
from ..readers.stored import INTEGER_KEY
from .output import MASKED_COLUMN, Output

#: Text that a spreadsheet would run. Signed numbers and sexagesimal angles are harmless.
_FORMULA = r"^(\s*(?:[=@]|[+\-].*[^\d\s.:eE+\-]))"
_NEEDS_QUOTES = r'[",;|\t\r\n]|^(#|$)'


def write_csv(output: Output, stream: IO[bytes]) -> None:
    """The names and the rows. Outside ECSV, text is guarded against being run as a formula."""
    delimiter, is_ecsv = "\t" if output.kind == "tsv" else ",", output.kind == "ecsv"
    needs_quotes = f"{_NEEDS_QUOTES}|^(null|nan)$" if is_ecsv else _NEEDS_QUOTES
    names = [name if is_ecsv else re.sub(_FORMULA, r"'\1", name) for name in output.schema.names]
    quoted = (n if re.fullmatch(r"[\w.]+", n) else '"' + n.replace('"', '""') + '"' for n in names)
    stream.write(f"{delimiter.join(quoted)}\n".encode())
    for table in output.chunks():
        arrays = [
            _cells(table[name], name in output.counts, is_ecsv) for name in table.column_names
        ]
        pattern = needs_quotes if len(arrays) > 1 else ""
        texts = (column for column in table.columns if is_text(column.type))
        quote = any(pc.any(pc.match_substring_regex(text, pattern)).as_py() for text in texts)
        if all(array.null_count for array in arrays):  # a row of nothing would be skipped
            arrays[0], quote = arrays[0].cast(pa.string()).fill_null(""), True
        style = "needed" if quote else "none"
        options = csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style=style)
        csv.write_csv(pa.table(arrays, names=names), stream, options)


def _cells(column: pa.ChunkedArray, is_count: bool, is_ecsv: bool) -> pa.ChunkedArray:
    """A column as astropy and pandas will read it back."""
    if is_count:
        return column.cast(pa.string()).fill_null("nan")
    if column.type == pa.bool_():
        return pc.if_else(column, "True", "False")
    if is_text(column.type) and not is_ecsv:
        return pc.replace_substring_regex(column, _FORMULA, r"'\1")
    if not pa.types.is_floating(column.type):
        return column
    column = column.fill_null(np.nan)
    if is_ecsv or (column.to_numpy() > pc.floor(column).to_numpy()).any():
        return column
    # Arrow writes 800.0 as 800, and a column of those would come back as integers.
    return pc.replace_substring_regex(column.cast(pa.string()), r"^(-?\d+)$", r"\1.0")


def write_ecsv(output: Output, stream: IO[bytes]) -> None:
    """astropy writes the header, and also the rows if they hold arrays."""
    if any(pa.types.is_nested(field.type) for field in output.schema):
        table, text = output.whole(), io.StringIO()
        table.meta = output.meta | ({SERIALIZED: output.serialized} if output.serialized else {})
        for column in table.itercols():
            if column.dtype.kind == "f" and np.ma.is_masked(column):
                column.mask = False  # leaves NaN
        table.write(text, format="ascii.ecsv", delimiter=",")
        stream.write(text.getvalue().encode())
        return
    columns = []
    for field in output.schema:
        details = column_details(field)
        dtype = str if is_text(field.type) else field.type.to_pandas_dtype()
        if integer := output.counts.get(field.name):
            dtype, details["meta"] = float, {**(details["meta"] or {}), INTEGER_KEY: integer}
        columns.append(Column([], dtype=dtype, **details))
    for name in output.blank_text():
        output.serialized[name] = {"__class__": MASKED_COLUMN, "data": SerializedColumn(name=name)}
    lines = output.yaml(columns, output.meta, delimiter=",", schema="astropy-2.0")
    stream.write("".join(f"# {line}\n" for line in ["%ECSV 1.0", "---", *lines]).encode())
    write_csv(output, stream)
