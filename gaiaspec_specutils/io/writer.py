"""One writer of tables, whole or in chunks, so that a saved table selects the same rows.

Readers put 0 under a blank cell, and 0 passes cuts. So a gap in a number is stored as NaN or null.
"""

import gzip
import io
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import astropy.units as u
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from astropy.io import fits
from astropy.io.misc import yaml
from astropy.table import Column, MaskedColumn, Table
from astropy.table.meta import get_yaml_from_header
from astropy.table.serialize import SerializedColumn
from pyarrow import csv

from ..catalog.ids import id_column
from ..exceptions import InputError
from .arrow import (
    MIXINS_KEY,
    SERIALIZED,
    column_details,
    from_arrow,
    is_text,
    table_meta,
    to_arrow,
    to_json,
    to_numpy,
)
from .containers import INTEGER_KEY, NOTES_KEY
from .paths import PathLike, atomic_path, check_output, output_format
from .source import check_fits_in_memory, quiet_astropy
from .tables import regrouped

if TYPE_CHECKING:
    import pandas as pd

MAX_FITS_COLUMNS = 999
_MASKED_COLUMN = "astropy.table.column.MaskedColumn"
#: Text that a spreadsheet would run. Signed numbers and sexagesimal angles are harmless.
_FORMULA = r"^(\s*(?:[=@]|[+\-].*[^\d\s.:eE+\-]))"
_NEEDS_QUOTES = r'[",;|\t\r\n]|^(#|$)'
_STRUCTURAL_CARD = re.compile(r"(T[A-Z]{3,4}|NAXIS)_*\d+|UCD_+\d+|CHECKSUM|DATASUM|END", re.I)


def write_table(
    table: "Table | pd.DataFrame | pa.Table", path: PathLike, overwrite: bool = False
) -> None:
    """Write a table atomically, in the format that the extension names.

    Parameters
    ----------
    table : `~astropy.table.Table`, `pandas.DataFrame` or ``pyarrow.Table``
    path : path-like
        Ending in ``.ecsv``, ``.fits``, ``.vot``, ``.xml``, ``.parquet``, ``.csv`` or ``.tsv``,
        and then, except for parquet, perhaps ``.gz``. For a paper, ``.tex`` and ``.mrt`` get the
        main columns, rounded to their errors.
    overwrite : bool, optional
    """
    meta = None
    if isinstance(table, Table):
        table, meta = to_arrow(table), table.meta
    elif hasattr(table, "iloc"):
        named_index = any(table.index.names)
        frame = table.reset_index() if named_index else table
        table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    elif not isinstance(table, pa.Table):
        raise InputError(f"expected a Table or a DataFrame, not {type(table).__name__}")
    write_chunks(lambda: [table], path, overwrite, meta)


def write_chunks(
    tables: Callable[[], Iterable[pa.Table]],
    path: PathLike,
    overwrite: bool = False,
    meta: Mapping[str, Any] | None = None,
) -> None:
    """`write_table` for Arrow tables of one schema, which are gone through twice.

    Memory is constant, except for VOTable, for papers, and for arrays of varying length.
    """
    kind = output_format(path)
    check_output(path, overwrite)
    with atomic_path(path) as temporary, quiet_astropy(), _open(temporary) as stream:
        try:
            _WRITERS[kind](_Output(tables, kind, meta), stream)
        except (TypeError, ValueError, NotImplementedError) as error:
            raise InputError(f"{path}: the table cannot be written as {kind}: {error}") from error


def _open(path: Path) -> Any:
    return gzip.open(path, "wb", 4) if path.suffix.lower() == ".gz" else path.open("wb")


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


class _Output:
    """The rows to be written, and what a first pass has found out about them."""

    def __init__(
        self, tables: Callable[[], Iterable[pa.Table]], kind: str, meta: Mapping[str, Any] | None
    ) -> None:
        self.tables, self.kind, self.rows = tables, kind, 0
        self.extents: dict[str, _Extent] = defaultdict(_Extent)
        for table in self.chunks():
            self.schema, self.rows = table.schema, self.rows + len(table)
            for name, column in zip(table.column_names, table.columns, strict=True):
                self.extents[name].add(column)
        noted = table_meta(self.schema)
        #: How astropy's reader is to rebuild some columns.
        self.serialized = dict(yaml.load(noted.get(MIXINS_KEY, "{}")))
        self.meta = {key: value for key, value in (meta or noted).items() if key != MIXINS_KEY}

    def chunks(self) -> Iterable[pa.Table]:
        for table in regrouped(self.tables(), 250_000):
            fields = [field.with_type(_stored_type(field, self.kind)) for field in table.schema]
            schema = pa.schema(fields, table.schema.metadata)
            yield pa.table(list(map(_cast, table.columns, fields)), schema=schema)

    def whole(self) -> Table:
        chunks, size = [], 0
        for chunk in self.chunks():
            check_fits_in_memory(size := size + chunk.nbytes)
            chunks.append(chunk)
        return from_arrow(pa.concat_tables(chunks), copy=True)

    def is_gapped_count(self, field: pa.Field) -> bool:
        """Whether a column is of integers with gaps that, unlike ids, survive being floats."""
        extent = self.extents[field.name]
        exact = max(-extent.low, extent.high) < 2**53 and not id_column([field.name])
        return pa.types.is_integer(field.type) and extent.gaps and exact

    def null(self, name: str, dtype: np.dtype) -> int:
        """The integer that stands for a gap in FITS and VOTable."""
        return -1 if self.extents[name].low >= 0 else int(np.iinfo(dtype).min)

    def add_mask_columns(self, names: Iterable[str]) -> None:
        """Note that these columns' masks are columns of their own, as astropy has it."""
        masked = {}
        for name in names:
            parts = {
                "data": SerializedColumn(name=name),
                "mask": SerializedColumn(name=f"{name}.mask"),
            }
            masked[name] = {"__class__": _MASKED_COLUMN, **parts}
        self.serialized = masked | self.serialized

    def blank_text(self) -> list[str]:
        """The columns that have empty text and no gaps. astropy would mask it, unless told."""
        text = (field.name for field in self.schema if is_text(field.type))
        return [name for name in text if not (self.extents[name].low or self.extents[name].gaps)]

    def yaml(self, columns: Iterable[Column], meta: Mapping[str, Any], **more: str) -> list[str]:
        """astropy's description of these columns."""
        meta = {**meta, SERIALIZED: self.serialized} if self.serialized else meta
        header = {"cols": list(columns), **more} | ({"meta": dict(meta)} if meta else {})
        return list(get_yaml_from_header(header))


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
    return found if _is_scalar(found) or types.is_nested(found) else pa.string()


def _cast(column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
    try:
        return column if column.type == field.type else column.cast(field.type)
    except pa.ArrowException as error:
        raise InputError(f"column {field.name!r} is of {column.type}; write parquet") from error


def _is_scalar(kind: pa.DataType) -> bool:
    """Whether a type is a number, a boolean or text."""
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind)
    return is_number or kind in (pa.bool_(), pa.string())


def _with_masks(table: pa.Table, names: list[str], output: _Output) -> pa.Table:
    """A table with these columns' masks at its end.

    Their gaps stay null if astropy makes NaN of that. Ids, booleans and text get a stand-in.
    """
    fields, columns = list(table.schema), dict(zip(table.column_names, table.columns, strict=True))
    for name in names:
        column, kind = columns[name], columns[name].type
        if not (pa.types.is_floating(kind) or output.is_gapped_count(table.field(name))):
            fill = "" if is_text(kind) else -1 if pa.types.is_signed_integer(kind) else 0
            columns[name] = column.fill_null(pa.scalar(fill).cast(kind))
        columns[f"{name}.mask"] = column.is_null()
        fields.append(pa.field(f"{name}.mask", pa.bool_()))
    return pa.table(list(columns.values()), schema=pa.schema(fields, table.schema.metadata))


def _write_parquet(output: _Output, stream: IO[bytes]) -> None:
    masked = [f.name for f in output.schema if output.extents[f.name].gaps and _is_scalar(f.type)]
    output.add_mask_columns(masked)
    empty = _with_masks(output.schema.empty_table(), masked, output)
    columns = [Column([], **column_details(field)) for field in empty.schema]
    lines = output.yaml(columns, json.loads(to_json(output.meta)))
    metadata = {**(empty.schema.metadata or {}), b"table_meta_yaml": "\n".join(lines)}
    metadata |= {f"table::len::{name}": str(e.high) for name, e in output.extents.items()}
    # Measurements seldom repeat or compress, and trying would take most of the time.
    others = [field.name for field in empty.schema if not pa.types.is_floating(field.type)]
    text = [field.name for field in empty.schema if is_text(field.type)]
    options = {"use_dictionary": text, "compression": dict.fromkeys(others, "snappy") or "none"}
    options["write_statistics"] = others
    with pq.ParquetWriter(stream, empty.schema.with_metadata(metadata), **options) as writer:
        for table in output.chunks():
            writer.write_table(_with_masks(table, masked, output))


def _write_csv(output: _Output, stream: IO[bytes]) -> None:
    delimiter, guarded = "\t" if output.kind == "tsv" else ",", output.kind != "ecsv"
    needs_quotes = _NEEDS_QUOTES if guarded else f"{_NEEDS_QUOTES}|^(null|nan)$"
    names = [re.sub(_FORMULA, r"'\1", name) if guarded else name for name in output.schema.names]
    quoted = (n if re.fullmatch(r"[\w.]+", n) else '"' + n.replace('"', '""') + '"' for n in names)
    stream.write(f"{delimiter.join(quoted)}\n".encode())
    for table in output.chunks():
        arrays, quote = table.columns, False
        for index, (field, array) in enumerate(zip(table.schema, table.columns, strict=True)):
            if pa.types.is_floating(field.type):
                arrays[index] = array.fill_null(np.nan)
            elif output.is_gapped_count(field):
                arrays[index] = array.cast(pa.string()).fill_null("nan")
            elif field.type == pa.bool_():
                arrays[index] = pc.if_else(array, "True", "False")
            elif field.type == pa.string():
                arrays[index] = (
                    pc.replace_substring_regex(array, _FORMULA, r"'\1") if guarded else array
                )
                pattern = needs_quotes if len(arrays) > 1 else ""
                quote = quote or bool(pc.any(pc.match_substring_regex(array, pattern)).as_py())
        if all(array.null_count for array in arrays):  # a row of nothing would be skipped
            arrays[0], quote = arrays[0].cast(pa.string()).fill_null(""), True
        style = "needed" if quote else "none"
        options = csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style=style)
        csv.write_csv(pa.table(arrays, names=names), stream, options)


def _write_ecsv(output: _Output, stream: IO[bytes]) -> None:
    """astropy writes the header. Arrow, which is far quicker, writes the rows where it can."""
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
        dtype, details = (
            str if is_text(field.type) else field.type.to_pandas_dtype(),
            column_details(field),
        )
        if output.is_gapped_count(field):
            dtype, details["meta"] = (
                float,
                {**(details["meta"] or {}), INTEGER_KEY: str(field.type)},
            )
        columns.append(Column([], dtype=dtype, **details))
    for name in output.blank_text():
        output.serialized[name] = {"__class__": _MASKED_COLUMN, "data": SerializedColumn(name=name)}
    lines = output.yaml(columns, output.meta, delimiter=",", schema="astropy-2.0")
    stream.write("".join(f"# {line}\n" for line in ["%ECSV 1.0", "---", *lines]).encode())
    _write_csv(output, stream)


def _header_entries(output: _Output, table: Table, unit_format: str) -> dict[str, Any]:
    """The ``meta`` that any program can read, and a note with all of it.

    Units that the format cannot spell are taken off the table, and go into the note too.
    """
    units, meta = {}, json.loads(to_json(output.meta))
    for name, column in table.columns.items():
        try:
            standard = u.Unit((column.unit or u.one).to_string(unit_format), format=unit_format)
        except (ValueError, TypeError):
            standard = None
        if column.unit is not None and standard != column.unit:
            units[name], column.unit = column.unit.to_string(), None
    simple = {
        key: value
        for key, value in meta.items()
        if isinstance(value, str | int | float)
        and re.fullmatch(r"[\w-]{1,40}", key, re.ASCII)
        and not _STRUCTURAL_CARD.fullmatch(key)
        and re.fullmatch(r"(?!(nan|-?inf)$)[ -~]*", str(value))
        and key.upper() != NOTES_KEY
    }
    text = [f.name for f in output.schema if is_text(f.type) and output.extents[f.name].gaps]
    note = {"version": 1, "meta": meta, "units": units, "masked_text": text}
    return simple | {NOTES_KEY: json.dumps(note)}


def _write_fits(output: _Output, stream: IO[bytes]) -> None:
    flags = [f.name for f in output.schema if f.type == pa.bool_() and output.extents[f.name].gaps]
    output.add_mask_columns(flags)
    for name in output.blank_text():  # by way of a bare array, which sheds the reader's mask
        bare = {"__class__": "astropy.table.ndarray_mixin.NdarrayMixin"}
        data = SerializedColumn(**bare, data=SerializedColumn(name=name))
        output.serialized[name] = {"__class__": "astropy.table.column.Column", "data": data}
    ragged = any(pa.types.is_list(f.type) or pa.types.is_large_list(f.type) for f in output.schema)
    rows = pa.concat_tables(output.chunks()) if ragged else output.schema.empty_table()
    table = from_arrow(_with_masks(rows, flags, output), copy=True)
    if (width := len(table.columns)) > MAX_FITS_COLUMNS:
        raise InputError(f"it has {width:,} columns, and FITS holds {MAX_FITS_COLUMNS}")
    nulls = {}
    for name, column in list(table.columns.items()):
        if column.dtype.kind == "U":
            encoded = np.char.encode(np.asarray(column), "utf-8").astype(
                f"S{output.extents[name].high}"
            )
            table[name] = Column(encoded, unit=column.unit, description=column.description)
        elif column.dtype.kind == "i" and output.extents[name].gaps:
            nulls[name] = output.null(name, column.dtype)
            table[name] = MaskedColumn(column, fill_value=nulls[name])
    table.meta = _header_entries(output, table, "fits")
    for key in ("comments", "HISTORY"):
        if isinstance(lines := output.meta.get(key), list):
            table.meta[key] = [re.sub(r"[^ -~]", "?", str(line)) for line in lines]
    described = [column for column in table.itercols() if column.description or column.meta]
    hdu = fits.table_to_hdu(table, character_as_bytes=True)
    if described or output.serialized:
        hdu.header.add_comment("--BEGIN-ASTROPY-SERIALIZED-COLUMNS--")
        for line in output.yaml(described, {SERIALIZED: {}}):
            for start in range(0, len(line) or 1, 70):
                more = "\\" if start + 70 < len(line) else ""
                hdu.header.append(("COMMENT", line[start : start + 70] + more), end=True)
        hdu.header.append(("COMMENT", "--END-ASTROPY-SERIALIZED-COLUMNS--"), end=True)
    if ragged:
        hdu.writeto(stream)
        return
    hdu.header["NAXIS2"] = output.rows
    stream.write((fits.PrimaryHDU().header.tostring() + hdu.header.tostring()).encode())
    layout = np.dtype(table.dtype).newbyteorder(">")
    for chunk in output.chunks():
        records = np.empty(len(chunk), layout)
        for name, array in zip(
            layout.names or (), _with_masks(chunk, flags, output).columns, strict=True
        ):
            values, mask = to_numpy(array)
            if values.dtype == bool:
                records[name].view(np.uint8)[:] = np.where(values, ord("T"), ord("F"))
            elif values.dtype.kind in "UO":
                records[name] = array.fill_null("").cast(pa.binary()).to_numpy()
            else:
                records[name] = np.where(mask, nulls[name], values) if name in nulls else values
        stream.write(records.data)
    stream.write(bytes(-output.rows * layout.itemsize % 2880))


def _write_votable(output: _Output, stream: IO[bytes]) -> None:
    from astropy.io import votable

    table = output.whole()
    entries = _header_entries(output, table, "vounit")
    document = votable.from_table(table)
    element = document.get_first_table()
    for field, column in zip(element.fields, table.itercols(), strict=True):
        if field.datatype == "bit":  # which has no null
            field.datatype = "boolean"
        elif column.dtype.kind == "i" and np.ma.is_masked(column):
            field.values.null = output.null(column.name, column.dtype)
        field.converter = votable.converters.get_converter(field)
    element.infos.extend(votable.tree.Info(name=k, value=str(v)) for k, v in entries.items())
    buffer = io.BytesIO()
    document.to_xml(buffer)
    stream.write(buffer.getbuffer())


def _write_for_paper(output: _Output, stream: IO[bytes]) -> None:
    from ..catalog.publication import format_table

    stream.write(format_table(output.whole(), output.kind).encode())


_WRITERS = {
    **{"csv": _write_csv, "tsv": _write_csv, "ecsv": _write_ecsv, "parquet": _write_parquet},
    **{"fits": _write_fits, "votable": _write_votable},
    **{"tex": _write_for_paper, "mrt": _write_for_paper},
}
