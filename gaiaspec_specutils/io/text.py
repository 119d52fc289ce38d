"""The one reader of text tables: CSV in its many forms and ECSV, in blocks, on pyarrow."""

import re
from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ..catalog.ids import ID_NAMES
from ..catalog.names import name_key
from ..exceptions import InputError
from . import limits
from .dialect import ALIGNED, DECIMAL_COMMA, GUARD, SPREADSHEET_ERRORS, Dialect, read_line

Types = dict[str, pa.DataType]

BLOCK_BYTES = 2**22

#: What stands for a missing value in a column of numbers.
_GAPS = ["", "null", "NULL", "Null", "None", "NA", "N/A", "n/a", "<NA>", "--", "-", "..."]
_GAPS += SPREADSHEET_ERRORS
_NANS = ["nan", "NaN", "NAN"]
MISSING = _GAPS + _NANS
_TRUE, _FALSE = ["true", "True", "TRUE"], ["false", "False", "FALSE"]
_CLEAR_COMMA = DECIMAL_COMMA + r"|\d[^\d,]\d{3},\d+$"
_QUOTED_OR_COMMENT = re.compile(rb'(?m)^[ \t]*(?:#[^\n]*)?\r?\n|"[^"]*"')
_QUOTED_OR_WORD = re.compile(rb'"[^"]*"|\S+')


def read_blocks(stream: IO[bytes], dialect: Dialect, size: int = BLOCK_BYTES) -> Iterator[bytes]:
    """The rows under the header, in blocks of whole rows. There is always at least one block."""
    block = dialect.rows + stream.read(size)
    while True:
        parts = [block, read_line(stream)]
        quotes = sum(_count_quotes(part) for part in parts) if parts[1] else 0
        while quotes % 2 and parts[-1] and len(parts) < 1000:  # a line end within a quoted cell
            parts.append(read_line(stream))
            quotes += parts[-1].count(b'"')
        block = b"".join(parts) if parts[1] else block
        if is_unterminated(block):
            _check_last_value(block, dialect)
        yield block
        if not (block := stream.read(size)):
            return


def _count_quotes(block: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord('"')))


def is_unterminated(block: bytes) -> bool:
    """Whether the last row has no line end: the file was cut off, or just saved that way."""
    return block[-1:] not in b"\r\n"


def _check_last_value(block: bytes, dialect: Dialect) -> None:
    """Refuse a last value that is visibly the start of a longer one."""
    separator = dialect.delimiter.encode() or None
    lines = [line for line in block[-(2**16) :].splitlines()[-21:] if line.strip()]
    *others, last = [line.rsplit(separator, 1)[-1].strip() for line in lines] or [b""]
    lengths = {len(cell) for cell in others if cell}
    numeric = all(cell[-1:].isdigit() for cell in others if cell)
    short = numeric and len(others) >= 5 and len(lengths) == 1 and 0 < len(last) < min(lengths)
    open_quote = last.startswith(b'"') and last.count(b'"') % 2
    if (short and min(lengths) > 4) or open_quote:
        raise InputError(
            f"the file is cut off in its last value, {last[-30:].decode(errors='replace')!r}. "
            "If it is complete, end it with a line break"
        )


def parse_block(
    block: bytes, dialect: Dialect, types: Types | None = None, columns: list[str] | None = None
) -> pa.Table:
    """One block of rows as an Arrow table.

    ``types`` are tried first, which is quick. If they are not given or do not hold, each column
    gets the narrowest type that holds it, and the caller sees what that is.
    """
    block = _tidy(block, dialect)
    columns = columns or dialect.names
    table = None
    if types:
        try:
            table = _read_csv(block, dialect, {name: types[name] for name in columns})
        except pa.ArrowInvalid:
            table = None
    if table is None:
        table = _read_text(_drop_comments(block, dialect), dialect, columns)
        typed = [_convert(table[name], name, dialect, (types or {}).get(name)) for name in columns]
        table = pa.table(typed, names=columns)
    arrays = table.columns
    if any(pa.types.is_string(array.type) for array in arrays):
        arrays = [_clean_text(c, dialect) if c.type == pa.string() else c for c in arrays]
        table = pa.table(arrays, names=columns)
    if dialect.ecsv is None and all(array.null_count for array in arrays):
        filled = np.logical_or.reduce([array.is_valid().to_numpy() for array in arrays])
        table = table.filter(filled)
    return table


def _tidy(block: bytes, dialect: Dialect) -> bytes:
    if b"#" in block:
        block = _drop_comments(block, dialect)
    if dialect.delimiter == ALIGNED:
        block = b"\n".join(b" ".join(_QUOTED_OR_WORD.findall(line)) for line in block.splitlines())
    return block + b"\n" if not block or is_unterminated(block) else block


def _drop_comments(block: bytes, dialect: Dialect) -> bytes:
    """Remove comment lines and lines of spaces. A full row whose text starts with # stays."""
    separator = dialect.delimiter.encode()

    def keep(match: re.Match[bytes]) -> bytes:
        text = match[0]
        is_row = dialect.starts_with_text and 0 < text.count(separator) == len(dialect.names) - 1
        is_row = is_row or text.decode(errors="replace").startswith(SPREADSHEET_ERRORS)
        return text if text.startswith(b'"') or is_row else b""

    if not re.search(rb"\n[ \t#]", b"\n" + block):
        return block
    return _QUOTED_OR_COMMENT.sub(keep, block + b"\n")


def _read_csv(block: bytes, dialect: Dialect, types: Types) -> pa.Table:
    size = min(len(block) + 1, 4 * limits.MAX_LINE_BYTES)
    return csv.read_csv(
        pa.BufferReader(block),
        csv.ReadOptions(column_names=dialect.names, use_threads=False, block_size=size),
        csv.ParseOptions(delimiter=dialect.delimiter or " ", newlines_in_values=size < len(block)),
        csv.ConvertOptions(
            column_types=types,
            include_columns=list(types),
            null_values=_GAPS if dialect.ecsv else MISSING,
            true_values=_TRUE,
            false_values=_FALSE,
            decimal_point="," if dialect.decimal_comma else ".",
        ),
    )


def _read_text(block: bytes, dialect: Dialect, columns: list[str]) -> pa.Table:
    try:
        return _read_csv(block or b"\n", dialect, dict.fromkeys(columns, pa.string()))
    except pa.ArrowInvalid as error:
        if "UTF8" in str(error):
            raise InputError("the text is not UTF-8; save it as UTF-8") from error
        ragged = re.search(r"Expected (\d+) columns, got (\d+): (.{0,60})", str(error))
        if not ragged:
            raise
        raise InputError(
            f"the file is cut off or damaged: the row that starts {ragged[3]!r} has "
            f"{ragged[2]} values, not {ragged[1]}"
        ) from error


def _clean_text(column: pa.ChunkedArray, dialect: Dialect) -> pa.ChunkedArray:
    """Trim text, make blanks null, and undo the apostrophe that guards against formulas."""
    column = pc.ascii_trim_whitespace(column)
    blanks = ["", "null"] if dialect.ecsv and dialect.delimiter == "," else [""]
    if dialect.ecsv is None and pc.any(pc.starts_with(column, "'")).as_py():
        column = pc.replace_substring_regex(column, *GUARD)
    return _without(column, blanks)


def _without(column: pa.ChunkedArray, blanks: list[str]) -> pa.ChunkedArray:
    short = pc.min(pc.binary_length(column)).as_py()
    if short is None or short > max(map(len, blanks)):
        return column
    return pc.if_else(pc.is_in(column, pa.array(blanks)), None, column)


def _matches(column: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(column, pattern)


def _cast(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
    try:
        column.slice(0, 20).cast(kind)  # a cast that fails is slow, so let it fail early
        return column.cast(kind)
    except pa.ArrowInvalid:
        return None


def _convert(
    text: pa.ChunkedArray, name: str, dialect: Dialect, wanted: pa.DataType | None
) -> pa.ChunkedArray:
    """A column of text in the type wanted, or else the narrowest that loses nothing."""
    if wanted == pa.string():
        return text
    column = _without(pc.utf8_trim_whitespace(text), _GAPS if dialect.ecsv else MISSING)
    if column.null_count == len(column):
        return pa.chunked_array([pa.nulls(len(column), wanted or pa.null())])
    if dialect.ecsv and wanted:
        return text if (declared := _cast(column, wanted)) is None else declared
    if wanted is None or not pa.types.is_floating(wanted):
        if (integers := _cast(pc.ascii_ltrim(column, "+"), pa.int64())) is not None:
            return text if _has_codes(column) else integers
        if pc.all(pc.is_in(column.drop_null(), pa.array(_TRUE + _FALSE))).as_py():
            return column.cast(pa.bool_())
        if name_key(name) in ID_NAMES or _has_long_integers(column):
            return text  # as floats, ids would lose digits
        wanted = pa.float64()
    floats = _floats(column, dialect, wanted)
    return text if floats is None else floats


def _has_codes(integers: pa.ChunkedArray) -> bool:
    """Whether some have a leading zero, as in 00123 or 0x1F, which a number would lose."""
    padded = pc.and_(pc.starts_with(integers, "0"), pc.greater(pc.binary_length(integers), 1))
    return bool(pc.any(padded).as_py())


def _has_long_integers(column: pa.ChunkedArray) -> bool:
    digits = column.filter(pc.ascii_is_decimal(column))
    return (pc.max(pc.binary_length(digits)).as_py() or 0) > 16


def _floats(column: pa.ChunkedArray, dialect: Dialect, kind: pa.DataType) -> pa.ChunkedArray | None:
    """Numbers with either decimal mark, unless the mark might be separating thousands."""
    if (floats := _cast(column, kind)) is not None:
        thousands = r"^[+-]?[1-9]\d{0,2}(\.\d{3})*$"
        unclear = dialect.decimal_comma and pc.all(_matches(column, thousands)).as_py()
        return None if unclear and pc.any(_matches(column, r"\.")).as_py() else floats
    if not any(character.isdigit() for character in column.drop_null()[0].as_py()):
        return None
    column = pc.replace_substring(column, "\N{MINUS SIGN}", "-")
    # A comma is a decimal mark if the file shows so, or if it cannot be separating thousands.
    if dialect.decimal_comma or pc.any(_matches(column, _CLEAR_COMMA)).as_py():
        mark, separators = ",", ".' \xa0\u202f"
    elif pc.any(_matches(column, r",.*\.")).as_py():
        mark, separators = ".", ",' \xa0\u202f"
    else:
        mark, separators = ".", "' \xa0\u202f"
    number = rf"^[+-]?([1-9]\d{{0,2}}([{separators}]\d{{3}})+|\d*)([{mark}]\d*)?([eE].?\d+)?$"
    if not pc.all(_matches(column, number)).as_py():
        return None
    column = pc.replace_substring_regex(column, f"[{separators}]", "")
    return _cast(pc.replace_substring(column, ",", "."), kind)


def common_types(blocks: Iterator[bytes], dialect: Dialect) -> Types:
    """The narrowest types that hold every block."""
    types: Types = {}
    for block in blocks:
        # Integers are looked at as text, since parsing them would hide leading zeros.
        integers = {name: pa.string() for name, kind in types.items() if kind == pa.int64()}
        table = parse_block(block, dialect, types | integers)
        for name, column in zip(table.column_names, table.columns, strict=True):
            found = _convert(column, name, dialect, pa.int64()) if name in integers else column
            kinds = {types.get(name, found.type), found.type} - {pa.null()}
            if len(kinds) > 1:
                kinds = {pa.float64() if kinds == {pa.int64(), pa.float64()} else pa.string()}
            types[name] = kinds.pop() if kinds else pa.null()
    return types
