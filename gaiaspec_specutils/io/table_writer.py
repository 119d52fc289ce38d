"""Writing tables so that masks, ids, units, descriptions and ``meta`` survive."""

import gzip
import io
import json
import re
from pathlib import Path
from typing import IO, Any

import astropy.units as u
import numpy as np
from astropy.table import Column, MaskedColumn, Table

from ..exceptions import InputError
from .arrow import check_plain, meta_to_json, to_arrow
from .containers import NOTES_KEY, as_text, holds_strings
from .paths import PathLike, atomic_path, check_output, output_format
from .source import quiet_astropy

#: Text that a spreadsheet would run. Signed numbers and sexagesimal angles are harmless.
_FORMULA = r"^(\s*(?:[=@]|[+\-].*[^\d\s.:eE+\-]))"
_STRUCTURAL_CARD = re.compile(r"(T[A-Z]{3,4}|NAXIS)_*\d+|UCD_+\d+|CHECKSUM|DATASUM|END", re.I)


def write_table(table: Table, path: PathLike, overwrite: bool = False) -> None:
    """Write a table atomically, in the format that the extension names.

    Parameters
    ----------
    table : `~astropy.table.Table` or `~astropy.table.QTable`
    path : path-like
        Ending in ``.ecsv``, ``.fits``, ``.vot``, ``.xml``, ``.parquet``, ``.csv`` or ``.tsv``,
        and then, except for parquet, perhaps ``.gz``.
        CSV and TSV have no place for units, descriptions or ``meta``.
    overwrite : bool, optional
    """
    kind = output_format(path)
    check_output(path, overwrite)
    with atomic_path(path) as temporary, quiet_astropy():
        try:
            if kind == "parquet":
                _write_parquet(_plain(table), temporary)
            else:
                with _open(temporary) as stream:
                    _WRITERS[kind](_plain(table), stream)
        except (TypeError, ValueError, NotImplementedError) as error:
            raise InputError(f"{path}: the table cannot be written as {kind}: {error}") from error


def _open(path: Path) -> Any:
    return gzip.open(path, "wb", 4) if path.suffix.lower() == ".gz" else path.open("wb")


def _plain(table: Table) -> Table:
    """A Table that shares the data, with ordinary columns for quantities and for text."""
    plain = Table(table, copy=False)
    plain.meta = dict(table.meta)
    for name, column in list(plain.columns.items()):
        if isinstance(column, Column) and column.dtype.kind == "O" and holds_strings(column):
            plain.replace_column(name, as_text(column), copy=False)
    return plain


def _fill_gaps(table: Table) -> None:
    """Put NaN, or an integer that the column does not use, under each mask."""
    for name, column in list(table.columns.items()):
        if not isinstance(column, MaskedColumn) or column.dtype.kind not in "fiu":
            continue
        fill: Any = np.nan
        if column.dtype.kind != "f":
            bounds, used = np.iinfo(column.dtype), column.compressed()
            choices = (-1, bounds.min, bounds.max) if bounds.min else (bounds.max, 0)
            fill = next((value for value in choices if value not in used), choices[0])
        column = column.copy()
        np.asarray(column)[column.mask] = column.fill_value = fill
        table.replace_column(name, column, copy=False)


def _notes(table: Table, unit_format: str) -> str:
    """Take off the units that a format cannot spell, and note them down with ``meta``."""
    units = {}
    for name, column in table.columns.items():
        if isinstance(column, Column) and column.unit is not None:
            try:
                spelt = column.unit.to_string(unit_format)
                standard = u.Unit(spelt, format=unit_format) == column.unit
            except (ValueError, TypeError):
                standard = False
            if not standard:
                units[name], column.unit = column.unit.to_string(), None
    return json.dumps({"version": 1, "meta": json.loads(meta_to_json(table.meta)), "units": units})


def _simple_meta(table: Table) -> dict[str, Any]:
    """The entries of ``meta`` that any program can read from a header."""
    return {
        key: value
        for key, value in json.loads(meta_to_json(table.meta)).items()
        if isinstance(value, str | int | float)
        and re.fullmatch(r"[\w-]{1,40}", key, re.ASCII)
        and not _STRUCTURAL_CARD.fullmatch(key)
        and str(value).isascii()
        and str(value).isprintable()
        and str(value) not in ("nan", "inf", "-inf")
    }


def _write_fits(table: Table, stream: IO[bytes]) -> None:
    table.meta = {**_simple_meta(table), NOTES_KEY: _notes(table, "fits")}
    for name, column in list(table.columns.items()):
        if not isinstance(column, Column):
            continue
        if column.dtype == np.int8:  # FITS would take it for a boolean
            table[name] = column.astype(np.int16)
        elif column.dtype.kind == "U" and _has_non_ascii(column):
            table[name] = _like(column, np.char.encode(np.asarray(column), "utf-8"))
        elif column.dtype == bool and np.ma.is_masked(column):
            table[name] = column.copy()
            table[name].info.serialize_method["fits"] = "data_mask"
        if isinstance(table[name], MaskedColumn) and column.dtype.kind in "US":
            table[name] = _like(table[name], np.asarray(table[name].filled("")))
            table[name].fill_value = ""
    _fill_gaps(table)
    table.write(stream, format="fits")


def _has_non_ascii(column: Column) -> bool:
    return bool(np.ascontiguousarray(column).view(np.uint32).max(initial=0) > 127)


def _like(column: Column, values: np.ndarray) -> Column:
    masked = isinstance(column, MaskedColumn)
    data = np.ma.MaskedArray(values, column.mask) if masked else values
    return type(column)(data, unit=column.unit, description=column.description, meta=column.meta)


def _write_votable(table: Table, stream: IO[bytes]) -> None:
    from astropy.io import votable

    notes = {**_simple_meta(table), NOTES_KEY: _notes(table, "vounit")}
    for name, column in list(table.columns.items()):
        check_plain(name, column)
        if column.dtype == np.int8:  # VOTable has no signed byte
            table[name] = column.astype(np.int16)
    _fill_gaps(table)
    document = votable.from_table(table)
    element = document.get_first_table()
    for field in element.fields:
        if field.datatype == "bit":  # which has no null
            field.datatype = "boolean"
            field.converter = votable.converters.get_converter(field)
    element.infos.extend(votable.tree.Info(name=k, value=str(v)) for k, v in notes.items())
    buffer = io.BytesIO()
    document.to_xml(buffer)
    stream.write(buffer.getbuffer())


def _write_parquet(table: Table, path: Path) -> None:
    _fill_gaps(table)
    table.meta = json.loads(meta_to_json(table.meta))
    if all(getattr(column, "dtype", "") != np.dtype(object) for column in table.columns.values()):
        table.write(path, format="parquet")
    else:
        import pyarrow.parquet as pq

        pq.write_table(to_arrow(table), path)


def _write_rows(table: Table, stream: IO[bytes], delimiter: str, is_csv: bool) -> None:
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv

    arrays = to_arrow(table).columns
    for index, array in enumerate(arrays):
        if pa.types.is_nested(array.type):
            raise InputError(f"column {table.colnames[index]!r} holds arrays")
        if array.type == pa.bool_():
            arrays[index] = pc.if_else(array, "True", "False")
        elif array.type == pa.string() and is_csv:
            arrays[index] = pc.replace_substring_regex(array, _FORMULA, r"'\1")
    if is_csv:
        names = [re.sub(_FORMULA, r"'\1", name) for name in table.colnames]
        cells = [
            n if re.fullmatch(r"[\w.]+", n) else '"' + n.replace('"', '""') + '"' for n in names
        ]
        stream.write(f"{delimiter.join(cells)}\n".encode())
    options = csv.WriteOptions(include_header=False, delimiter=delimiter)
    csv.write_csv(pa.table(arrays, names=table.colnames), stream, options)


def _write_ecsv(table: Table, stream: IO[bytes]) -> None:
    """astropy writes the header. Arrow, which is far quicker, writes the rows where it can."""
    columns = table.columns.values()
    quick = len(columns) > 1 and all(
        isinstance(column, Column) and column.ndim == 1 and column.dtype.kind in "biufUS"
        for column in columns
    )
    text = io.StringIO()
    (table[:0] if quick else table).write(text, format="ascii.ecsv", delimiter=",")
    stream.write(text.getvalue().encode())
    if quick:
        _write_rows(table, stream, ",", is_csv=False)


_WRITERS = {
    "fits": _write_fits,
    "votable": _write_votable,
    "ecsv": _write_ecsv,
    "csv": lambda table, stream: _write_rows(table, stream, ",", is_csv=True),
    "tsv": lambda table, stream: _write_rows(table, stream, "\t", is_csv=True),
}
