"""The rows of a text table, CSV in its many forms or ECSV, parsed in blocks by Arrow."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ...catalog.ids import id_column
from ...exceptions import InputError
from ..source import Source, check_fits_in_memory
from .dialect import ALIGNED, DECIMAL_COMMA, GUARD, MAX_LINE_BYTES, Dialect, is_value, read_line

BLOCK_BYTES = 2**22

_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!")
#: What stands for a missing value in a column of numbers.
GAPS = ["", "null", "NULL", "Null", "None", "NA", "N/A", "n/a", "<NA>", "--", "-", "..."]
GAPS += ["nan", "NaN", "NAN", *_SPREADSHEET_ERRORS]
_BOOLEANS = ["true", "True", "TRUE", "false", "False", "FALSE"]
_TOTALS = re.compile(rb'\n"?((?:grand )?totals?|sum):?"?[,;|\t].*\s*\Z', re.IGNORECASE)
#: Headings of names: koi, TOI number, planet_name and TIC ID, but not koi_period or centroid.
_NAME_COLUMN = re.compile(
    r"(.*[\W_])?(id|identifier|designation|code)|.*name"
    r"|(full\W?)?(koi|c?toi)[\W_]?(id|no|num|number)?"
    r"|epic|kic|tic|planet|candidate|target|object|star",
    re.IGNORECASE,
)
_NOT_A_ROW = rb"[ \t,;|]*(?:#[^\n]*)?\r?\n"


def read_blocks(source: Source, dialect: Dialect, whole: bool = False) -> Iterator[bytes]:
    """The rows under the header, in blocks of whole rows. There is always at least one block."""
    check_fits_in_memory(source.size if whole else 0)
    with source.open() as stream:
        stream.read(dialect.start)
        block = source.read()[dialect.start :] if whole else stream.read(BLOCK_BYTES)
        while True:
            parts = [block, b"" if whole else read_line(stream)]
            quotes = sum(part.count(b'"') for part in parts) if parts[1] else 0
            while quotes % 2 and parts[-1] and len(parts) < 1000:  # a line end in a quoted cell
                parts.append(read_line(stream))
                quotes += parts[-1].count(b'"')
            yield (block + b"".join(parts[1:])).removeprefix(b"\xef\xbb\xbf")
            if whole or not (block := stream.read(BLOCK_BYTES)):
                return


def is_unterminated(block: bytes) -> bool:
    """Whether the last row has no line end: the file was cut off, or just saved that way."""
    return block[-1:] not in b"\r\n"


def parse_block(
    block: bytes, dialect: Dialect, types: Mapping[str, pa.DataType | None], expected: bool = False
) -> pa.Table:
    """Some columns of a block, each in the type given or else in the narrowest that holds it.

    If the types are ``expected`` to hold, Arrow is first asked for them directly, which is quicker.
    """
    if is_unterminated(block):
        _check_last_value(block, dialect)
    block = _only_rows(block, dialect)
    if totals := _TOTALS.search(block[-(2**14) :]):
        raise InputError(f"its last row, {totals[1].decode()!r}, is of totals; remove it")
    table = None
    if expected:
        with suppress(pa.ArrowInvalid):
            table = _read_csv(block, dialect, types, ["", "null", "nan"])
    if table is None:
        text = _read_csv(block, dialect, dict.fromkeys(types, pa.string()), [""])
        table = pa.table({name: convert(text[name], name, dialect, types[name]) for name in types})
    if dialect.is_ecsv:
        return table
    columns = [_clean(c) if c.type == pa.string() else c for c in table.columns]
    return pa.table(columns, names=list(types))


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


def _only_rows(block: bytes, dialect: Dialect) -> bytes:
    """A block without comments and empty rows. A full row whose text starts with # stays."""
    starts_with_text = any(row and not is_value(row[0]) for row in dialect.sample)

    def keep(match: re.Match[bytes]) -> bytes:
        line = match[0].decode(errors="replace")
        full = 0 < line.count(dialect.delimiter) == len(dialect.names) - 1
        if not line.lstrip().startswith(("#", '"')):  # its first cell is blank
            return match[0] if full and (dialect.is_ecsv or "#" in line) else b""
        is_row = line.startswith(('"', *_SPREADSHEET_ERRORS)) or (full and starts_with_text)
        return match[0] if is_row else b""

    if b"\n" not in block:
        block = block.replace(b"\r", b"\n")
    if not block.endswith(b"\n"):
        block += b"\n"
    if re.match(_NOT_A_ROW, block) or re.search(b"\n" + _NOT_A_ROW, block):
        block = re.sub(b"(?m)^" + _NOT_A_ROW + b'|"[^"]*"', keep, block)
    if dialect.delimiter == ALIGNED:
        lines = (re.findall(rb'"[^"]*"|\S+', line) for line in block.splitlines())
        block = b"\n".join(map(b" ".join, lines))
    return block or b"\n"


def drops_comments(block: bytes, dialect: Dialect) -> bool:
    """Whether a block has comments, which reading it leaves out."""
    return b"#" in block and _only_rows(block, dialect).count(b"#") < block.count(b"#")


def _read_csv(
    block: bytes, dialect: Dialect, types: Mapping[str, pa.DataType | None], gaps: list[str]
) -> pa.Table:
    size = min(len(block) + 1, 4 * MAX_LINE_BYTES)
    delimiter = dialect.delimiter or " "
    try:
        return csv.read_csv(
            pa.BufferReader(block),
            csv.ReadOptions(column_names=dialect.names, use_threads=False, block_size=size),
            csv.ParseOptions(delimiter=delimiter, newlines_in_values=size < len(block)),
            csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=gaps,
                strings_can_be_null=True,
                quoted_strings_can_be_null=delimiter == " ",  # there, "" is how to write a gap
            ),
        )
    except pa.ArrowInvalid as error:
        if not (ragged := re.search(r"Expected (\d+) columns, got (\d+): (.{0,60})", str(error))):
            raise
        is_last = ragged[3].encode()[:20] in block.rstrip().rpartition(b"\n")[2]
        cut = "; the file may be cut off" if is_last and int(ragged[2]) < int(ragged[1]) else ""
        raise InputError(
            f"the row that starts {ragged[3]!r} has {ragged[2]} values, not {ragged[1]}{cut}"
        ) from error


def _clean(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Trim text, and take off the apostrophe that guards against formulas."""
    trimmed = pc.ascii_trim_whitespace(column)
    if pc.any(pc.starts_with(trimmed, "'")).as_py():
        return pc.replace_substring_regex(trimmed, *GUARD)
    return trimmed


@cache
def _gap_words() -> pa.Array:
    return pa.array(GAPS)


def without_gaps(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text with nulls for the words that stand for a missing number."""
    if (pc.min(pc.binary_length(text)).as_py() or 0) > 7:  # longer than any of them
        return text
    gaps = pc.is_in(text, _gap_words())
    return pc.if_else(gaps, None, text) if pc.any(gaps).as_py() else text


def try_cast(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
    """A column in another type, or None if a value does not suit it."""
    try:
        column.slice(0, 20).cast(kind)  # a cast that fails is slow, so let it fail early
        return column.cast(kind)
    except pa.ArrowInvalid:
        return None


def _any_matches(column: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(column, pattern)).as_py())


def convert(
    text: pa.ChunkedArray, name: str, dialect: Dialect, wanted: pa.DataType | None = None
) -> pa.ChunkedArray:
    """A column of text in the type wanted, or else in the narrowest that loses nothing."""
    if wanted == pa.string():
        return text
    column = without_gaps(pc.utf8_trim_whitespace(text))
    if column.null_count == len(column):
        return pa.chunked_array([pa.nulls(len(column), wanted or pa.null())])
    if dialect.is_ecsv and wanted:
        return text if (declared := try_cast(column, wanted)) is None else declared
    first = column.drop_null()[0].as_py()
    if "." not in first and not (wanted and pa.types.is_floating(wanted)):
        if (integers := try_cast(pc.ascii_ltrim(column, "+"), pa.int64())) is not None:
            padded = pc.and_(pc.starts_with(column, "0"), pc.not_equal(column, "0"))
            return text if pc.any(padded).as_py() else integers  # codes, such as 00123
        if first in _BOOLEANS and pc.all(pc.is_in(column.drop_null(), pa.array(_BOOLEANS))).as_py():
            return column.cast(pa.bool_())
    floats = (
        _floats(column, dialect) if any(map(str.isdigit, first)) or "inf" in first.lower() else None
    )
    if floats is None or (wanted != pa.float64() and _are_names(column, name)):
        return text
    return floats


def _are_names(column: pa.ChunkedArray, name: str) -> bool:
    """Whether numbers must stay text: as floats, ids lose digits, and 70.10 and 2E3 change."""
    if id_column([name]) or _NAME_COLUMN.fullmatch(name.strip()):
        return True
    return _any_matches(column.filter(pc.ascii_is_alnum(column)), r"^(\d{17,}|\d+E\d+)$")


def _floats(column: pa.ChunkedArray, dialect: Dialect) -> pa.ChunkedArray | None:
    """Numbers with either decimal mark, unless the mark might be separating thousands."""

    def all_match(pattern: str) -> bool:
        return bool(pc.all(pc.match_substring_regex(column, pattern)).as_py())

    if (floats := try_cast(column, pa.float64())) is not None:
        unclear = dialect.decimal_comma and all_match(r"^[+-]?[1-9]\d{0,2}(\.\d{3})*$")
        return None if unclear and _any_matches(column, r"\.") else floats
    column = pc.replace_substring(column, "\N{MINUS SIGN}", "-")
    mark, separators = ".", "' \xa0\u202f"
    # A comma is a decimal mark if the file shows so, or if it cannot be separating thousands.
    if dialect.decimal_comma or _any_matches(column, DECIMAL_COMMA + r"|\d[^\d,]\d{3},\d+$"):
        mark, separators = ",", f".{separators}"
    elif _any_matches(column, r",.*\."):
        separators += ","
    if not all_match(
        rf"^[+-]?([1-9]\d{{0,2}}([{separators}]\d{{3}})+|\d*)([{mark}]\d*)?([eE].?\d+)?$"
    ):
        return None
    column = pc.replace_substring_regex(column, f"[{separators}]", "")
    return try_cast(pc.replace_substring(column, ",", "."), pa.float64())


def keep_as_typed(text: pa.ChunkedArray, name: str, dialect: Dialect) -> pa.ChunkedArray:
    """Text as it was typed, unless it is numbers that other programs could not read."""
    if not dialect.decimal_comma and try_cast(text, pa.float64()) is not None:
        return text
    numbers = convert(text, name, dialect)
    if numbers.type not in (pa.int64(), pa.float64()):
        return text
    plain = without_gaps(text)
    return numbers.cast(pa.string()) if try_cast(plain, pa.float64()) is None else plain


def common_types(source: Source, dialect: Dialect, names: list[str]) -> dict[str, pa.DataType]:
    """The narrowest types that hold these columns in every block."""
    found: dict[str, set[pa.DataType]] = {name: set() for name in names}
    for block in read_blocks(source, dialect):
        for field in parse_block(block, dialect, dict.fromkeys(names)).schema:
            found[field.name] |= {field.type} - {pa.null()}
    return {
        name: pa.float64()
        if kinds in (set(), {pa.int64(), pa.float64()})
        else (kinds.pop() if len(kinds) == 1 else pa.string())
        for name, kinds in found.items()
    }
