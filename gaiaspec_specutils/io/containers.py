"""FITS, VOTable, parquet and JSON files as astropy Tables."""

import io
import json
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from astropy.io import fits
from astropy.table import MaskedColumn, Table

from ..exceptions import InputError
from .arrow import from_arrow, parse_unit
from .source import Source, quiet_astropy

if TYPE_CHECKING:
    import pyarrow.parquet as pq

#: The FITS card or VOTable INFO that holds, as JSON, what those formats have no place for.
NOTES_KEY = "GAIASPEC"


def iter_extensions(source: Source, chunk_bytes: int | None, every: bool = False) -> Iterator[Any]:
    """The first table of a FITS file, or every one: whole, or in parts of about ``chunk_bytes``."""
    file = source.seekable()
    size = source.size if isinstance(file, str) else file.getbuffer().nbytes
    with open(file, "rb") if isinstance(file, str) else file as stream:  # noqa: PTH123
        with quiet_astropy():
            hdus = list(fits.open(stream, memmap=False, character_as_bytes=True))
        tables = [hdu for hdu in hdus if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)]
        if not tables:
            raise InputError("this FITS file is cut off, or holds no table")
        last = hdus[-1].fileinfo()
        stream.seek(last["datLoc"] + last["datSpan"])
        if last["datLoc"] + hdus[-1].size > size or stream.read(1) == b"X":
            raise InputError("the file is cut off: it is shorter than its FITS headers say")
        for hdu in tables if every else tables[:1]:
            if chunk_bytes is None or hdu.size <= chunk_bytes or hdu.header.get("PCOUNT"):
                source.check_fits_in_memory(hdu.size)
                yield hdu
            else:
                yield from _split_extension(hdu, stream, chunk_bytes)


def _split_extension(hdu: Any, stream: IO[bytes], chunk_bytes: int) -> Iterator[Any]:
    """Runs of rows as small extensions. A memory map would not do: its pages stay resident."""
    header, primary = hdu.header.copy(), fits.PrimaryHDU().header.tostring()
    total, width = header["NAXIS2"], header["NAXIS1"]
    rows = chunk_bytes // width + 1
    stream.seek(hdu.fileinfo()["datLoc"])
    for first in range(0, total, rows):
        header["NAXIS2"] = min(rows, total - first)
        data = stream.read(header["NAXIS2"] * width)
        parts = ((primary + header.tostring()).encode(), data, bytes(-len(data) % 2880))
        yield fits.open(io.BytesIO(b"".join(parts)), character_as_bytes=True)[1]


def fits_to_table(hdu: Any) -> Table:
    """A FITS extension as a Table."""
    with quiet_astropy():
        table = Table.read(hdu, unit_parse_strict="silent")
    for index, name in enumerate(hdu.columns.names, 1):
        description = table.meta.pop(f"TCOMM{index}", None)
        if description and name in table.colnames and not table[name].info.description:
            table[name].info.description = description
    return _finish(table, table.meta.pop(NOTES_KEY, None))


def iter_votable(source: Source) -> Iterator[Table]:
    """The tables of a VOTable, under their columns' names, with their PARAMs in ``meta``."""
    from astropy.io import votable

    with quiet_astropy():
        elements = list(votable.parse(io.BytesIO(source.read()), verify="ignore").iter_tables())
    if not elements:
        raise InputError("this XML file holds no table")
    for element in elements:
        with quiet_astropy():
            table = element.to_table(use_names_over_ids=True)
        for column in table.itercols():
            if column.dtype.kind == "U" or _is_text(column):
                column.mask |= np.asarray(column) == ""
        table.meta.update({param.name: param.value for param in element.params})
        yield _finish(table, next((i.value for i in element.infos if i.name == NOTES_KEY), None))


def _finish(table: Table, notes: str | None) -> Table:
    """Give text one type, and put back what `write_table` noted."""
    for name in table.colnames:
        table[name] = as_text(table[name]) if _is_text(table[name]) else table[name]
    if notes:
        stored = json.loads(notes)
        for key in stored["meta"]:
            table.meta.pop(key.upper(), None)
        table.meta.update(stored["meta"])
        for name, unit in stored["units"].items():
            if name in table.colnames:
                table[name].unit = parse_unit(unit)
    return table


def _is_text(column: Any) -> bool:
    kind = getattr(getattr(column, "dtype", None), "kind", "")
    return kind == "S" or (kind == "O" and holds_strings(column))


def holds_strings(column: Any) -> bool:
    """Whether a column of objects holds nothing but text and gaps."""
    values = np.asarray(column)[~np.ma.getmaskarray(column)]
    return all(isinstance(value, str | bytes | None) for value in values)


def as_text(column: Any) -> Any:
    """A column of bytes or of string objects as a column of str."""
    values, mask = np.asarray(column), np.ma.getmaskarray(column)
    if values.dtype.kind == "O":
        mask = mask | np.equal(values, np.array(None))
        values = np.where(mask, "", values)
    try:
        text = values.astype(str)
    except UnicodeDecodeError:
        text = np.char.decode(values.astype(bytes), "utf-8", "replace")
    details = {key: getattr(column, key) for key in ("name", "unit", "description", "meta")}
    if isinstance(column, MaskedColumn) or mask.any():
        return MaskedColumn(text, mask=mask, **details)
    return type(column)(text, **details)


def open_parquet(source: Source, buffer_size: int = 2**20) -> "pq.ParquetFile":
    """A parquet file, set to be read a piece at a time and to check its checksums."""
    import pyarrow.parquet as pq

    return pq.ParquetFile(
        source.seekable(),
        pre_buffer=False,
        buffer_size=buffer_size,
        page_checksum_verification=True,
    )


def iter_parquet(source: Source, rows: int | None) -> Iterator[Table]:
    """A parquet table, ``rows`` at a time or whole."""
    with open_parquet(source) as file:
        if rows is None or not file.metadata.num_rows:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            source.check_fits_in_memory(sum(group.total_byte_size for group in groups))
            yield from_arrow(file.read(), copy=True)
        else:
            for batch in file.iter_batches(rows, use_threads=False):
                yield from_arrow(batch)


def read_json(source: Source) -> Table:
    """The archive's JSON form: a list of column descriptions and a list of rows."""
    import pyarrow as pa

    document = json.loads(source.read())
    if not {"metadata", "data"} <= document.keys():
        raise InputError("a JSON table must have the archive's 'metadata' and 'data' entries")
    notes = document["metadata"]
    cells = list(zip(*document["data"], strict=True)) or [()] * len(notes)
    columns = {note["name"]: pa.array(row) for note, row in zip(notes, cells, strict=True)}
    table = from_arrow(pa.table(columns), copy=True)
    for note in notes:
        column = table[note["name"]]
        column.unit, column.description = parse_unit(note.get("unit")), note.get("description")
    return table
