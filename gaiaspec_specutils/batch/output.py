"""Writing more rows than fit in memory, as `write_table` would have written them.

What that function puts in a header depends on a few rows only: the longest text, the first gap,
and so on. With those *witnesses* ahead of every chunk, each chunk gets the header of the whole
table, and the files can be spliced.
"""

import gzip
from collections.abc import Callable, Iterable, Iterator
from io import BufferedIOBase
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from astropy.io import fits

from ..exceptions import InputError
from ..io import from_arrow, output_format, write_table
from ..io.paths import extension
from .merge import CommonColumns, conform

#: Bytes of rows that are written at once. astropy's VOTable writer needs far more room for them.
CHUNK_BYTES = 16 * 2**20
_VOTABLE_SHARE = 8
_FITS_BLOCK = 2880


def write_chunks(tables: Callable[[], Iterable[pa.Table]], path: Path) -> None:
    """Write the tables, which are gone through more than once, with scratch files beside it."""
    common, rows, size = CommonColumns(), 0, 0
    for table in tables():
        common.add(table)
        rows, size = rows + len(table), size + table.nbytes
    schema, kind = common.schema, output_format(path)
    limit = CHUNK_BYTES // (_VOTABLE_SHARE if kind == "votable" else 1)

    def chunks() -> Iterator[pa.Table]:
        return _regrouped(
            (conform(t, schema) for t in tables()), max(1, limit * rows // max(size, 1))
        )

    if size <= limit or not rows:
        whole = pa.concat_tables(conform(table, schema) for table in tables())
        write_table(from_arrow(whole), path, overwrite=True)
        return
    witnesses = _witnesses(chunks())
    scratch = path.with_name(f".chunk{path.name}{extension(path)}")

    def written(*chunk: pa.Table) -> Path:
        write_table(from_arrow(pa.concat_tables([witnesses, *chunk])), scratch, overwrite=True)
        return scratch

    if kind == "parquet":
        _write_parquet(chunks(), witnesses, written, path)
        return
    with gzip.open(path, "wb", 4) if path.suffix.lower() == ".gz" else path.open("wb") as stream:
        if kind == "fits":
            _splice_fits(chunks(), rows, written, stream)
        else:
            _splice_text(chunks(), witnesses, written, stream)


def _regrouped(tables: Iterable[pa.Table], rows: int) -> Iterator[pa.Table]:
    """Tables joined or cut to between once and twice ``rows`` rows, but for the last."""
    held: list[pa.Table] = []
    count = 0
    for table in tables:
        for start in range(0, len(table), rows):
            held.append(table.slice(start, rows))
            count += len(held[-1])
            if count >= rows:
                yield pa.concat_tables(held)
                held, count = [], 0
    if held:
        yield pa.concat_tables(held)


def _witnesses(chunks: Iterable[pa.Table]) -> pa.Table:
    def select(table: pa.Table) -> pa.Table:
        rows = {0}.union(*map(_telling_rows, table.columns))
        return table.take(sorted(rows))

    found: list[pa.Table] = []
    for chunk in chunks:
        found = [select(pa.concat_tables([*found, select(chunk)]))]
    return found[0]


def _telling_rows(column: pa.ChunkedArray) -> set[int]:
    """The rows that decide a column's width, mask and stand-in for gaps."""
    if pa.types.is_fixed_size_list(column.type):
        return {row // column.type.list_size for row in _telling_rows(pc.list_flatten(column))}
    measures = [column.is_null(), column.is_valid()] if column.null_count else []
    if pa.types.is_string(column.type):
        size, length = pc.binary_length(column), pc.utf8_length(column)
        measures += [size, length, pc.subtract(size, length)]
    rows = {pc.index(values, pc.max(values)).as_py() for values in measures}
    if pa.types.is_integer(column.type):
        bounds = np.iinfo(column.type.to_pandas_dtype())
        low, high = pc.min_max(column).as_py().values()
        fills = [v for v in (bounds.min, -1, bounds.max) if low is not None and low <= v <= high]
        rows |= {pc.index(column, pa.scalar(fill, column.type)).as_py() for fill in fills}
    return rows - {-1}


def _check_same(header: object, expected: object) -> None:
    if header != expected:
        raise InputError(
            "a table this large, with arrays of varying length, can only be written as parquet"
        )


def _splice_text(
    chunks: Iterable[pa.Table],
    witnesses: pa.Table,
    written: Callable[..., Path],
    stream: BufferedIOBase,
) -> None:
    """CSV and ECSV end with their rows, and a VOTable has closing tags after them."""
    file = written()
    lead = file.read_bytes()
    end = lead.rfind(b"</TR>\n") + 6 if output_format(file) == "votable" else len(lead)
    witness_bytes = written(witnesses).stat().st_size - len(lead)
    stream.write(lead[: end - witness_bytes])
    for chunk in chunks:
        content = written(chunk).read_bytes()
        _check_same(content[:end], lead[:end])
        stream.write(memoryview(content)[end : end + len(content) - len(lead)])
    stream.write(lead[end:])


def _splice_fits(
    chunks: Iterable[pa.Table], rows: int, written: Callable[..., Path], stream: BufferedIOBase
) -> None:
    def split(file: Path) -> tuple[str, int, bytes]:
        """The headers as they would be for all the rows, the width of a row, and the data."""
        with file.open("rb") as source:
            primary, header = fits.Header.fromfile(source), fits.Header.fromfile(source)
            data = source.read(header["NAXIS1"] * header["NAXIS2"])
        header["NAXIS2"] = rows
        return primary.tostring() + header.tostring(), header["NAXIS1"], data

    expected, width, witness_data = split(written())
    stream.write(expected.encode())
    for chunk in chunks:
        headers, _, data = split(written(chunk))
        _check_same(headers, expected)
        stream.write(memoryview(data)[len(witness_data) :])
    stream.write(bytes(-rows * width % _FITS_BLOCK))


def _write_parquet(
    chunks: Iterable[pa.Table], witnesses: pa.Table, written: Callable[..., Path], path: Path
) -> None:
    """Flat columns go straight from Arrow, in astropy's layout: filled, with a mask beside them."""
    lead = pq.ParquetFile(written()).read()
    flat = not any(pa.types.is_nested(field.type) for field in witnesses.schema)
    fills = {
        name: lead[name][pc.index(column.is_null(), True).as_py()]
        for name, column in zip(witnesses.column_names, witnesses.columns, strict=True)
        if column.null_count
    }

    def stored(chunk: pa.Table, field: pa.Field) -> pa.ChunkedArray:
        if field.name not in chunk.column_names:
            return chunk[field.name.removesuffix(".mask")].is_null()
        column = chunk[field.name].cast(field.type)
        return column.fill_null(fills[field.name]) if column.null_count else column

    # Measurements seldom repeat or compress, and trying would take most of the time.
    others = [field.name for field in lead.schema if not pa.types.is_floating(field.type)]
    text = [field.name for field in lead.schema if pa.types.is_string(field.type)]
    options = {"use_dictionary": text, "compression": dict.fromkeys(others, "snappy")}
    with pq.ParquetWriter(path, lead.schema, **options) as writer:
        for chunk in chunks:
            if flat:
                columns = [stored(chunk, field) for field in lead.schema]
                writer.write_table(pa.Table.from_arrays(columns, schema=lead.schema))
            else:
                writer.write_table(pq.ParquetFile(written(chunk)).read().slice(len(witnesses)))
