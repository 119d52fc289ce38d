"""How a text table is laid out: its separator, its header, and what stands above its rows."""

import csv
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import IO, Any

import astropy.units as u
from astropy.table.meta import get_header_from_yaml

from ...catalog.ids import ID_NAMES, ID_PATTERN
from ...catalog.names import name_key
from ...exceptions import InputError
from ..arrow import parse_unit

MAX_COLUMNS, MAX_LINE_BYTES, MAX_TOP_LINES = 10_000, 16 * 2**20, 100_000

#: Stands for runs of spaces and tabs.
ALIGNED = ""
_DELIMITERS = ("\t", ";", "|", ",", ALIGNED)
_SAMPLE_LINES, _SAMPLE_BYTES = 40, 2**17
_KNOWN_NAMES = {*ID_NAMES, "wavelength", "lambda", "flux", "ra", "dec", "teff", "teffgspphot"}

#: Numbers whose comma can only be a decimal point, unlike that of 5,416.
DECIMAL_COMMA = r"^[+-]?(\d*,(\d{1,2}|\d{4,})|(0|\d{4,})?,\d+|\d*,\d+[eE][+-]?\d+)$"

#: The apostrophe that keeps a spreadsheet from running text, and how to take it off.
GUARD = (r"^'([=+\-@])", r"\1")

_NUMBER = re.compile(r"[+-]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?")
_QUOTED = re.compile(r'"[^"]*"')
_RULE = re.compile(r"[\s;,|+]*[-=]{3}[-=\s;,|+]*")


@dataclass
class Dialect:
    """What the top of a text file says about the rest.

    The rows begin at byte ``start``, and ``sample`` has the cells of the first few. ``notes`` has
    what the header says of each column. ``astropy_format`` is set if only astropy reads the rows.
    """

    delimiter: str
    names: list[str]
    start: int
    sample: list[list[str]] = field(default_factory=list)
    notes: dict[str, dict[str, Any]] = field(default_factory=dict)
    meta: dict[str, Any] = field(default_factory=dict)
    has_header: bool = True
    is_ecsv: bool = False
    astropy_format: str | None = None
    header_start: int = 0

    @cached_property
    def decimal_comma(self) -> bool:
        return any("," in c and re.match(DECIMAL_COMMA, c) for row in self.sample for c in row)


def read_dialect(stream: IO[bytes]) -> Dialect:
    """Find a text table's header and separator."""
    raw, content = _read_top(stream)
    top = [line.decode(errors="replace").lstrip("\ufeff").rstrip("\r\n") for line in raw]
    offsets = [0, *accumulate(map(len, raw))]
    if not content:
        raise InputError("the file holds no table, only blank lines and comments")
    if "%ECSV" in next(line for line in top if line.strip()):
        return _ecsv_dialect(top, content[0], offsets[content[0] + 1])
    if declared := re.fullmatch(r"sep=(.)", top[content[0]]):  # a hint that Excel understands
        content = content[1:] or content
    lines = [top[index] for index in content]
    if fixed := _fixed_width(lines):
        return Dialect(
            ALIGNED, [], 0, astropy_format=fixed[0], header_start=offsets[content[fixed[1]]]
        )
    delimiter, width = _choose_delimiter(lines, (declared[1],) if declared else _DELIMITERS)
    if width > MAX_COLUMNS:
        raise InputError(f"it has {width:,} columns, and the limit is {MAX_COLUMNS:,}")
    header, first = _find_header(lines, delimiter, width)
    units: list[str] = []
    if header is None:
        start = header_line = content[first]
        names = _commented_header(top[:start], delimiter, width)
    else:
        header_line = content[header]
        names = _split(raw[header_line].decode("utf-8-sig").rstrip("\r\n"), delimiter)
        units, skipped = _units_row(top[header_line + 1 :], delimiter, width)
        start = header_line + 1 + skipped
    unique = _unique_names(names or [""] * width)
    return Dialect(
        delimiter,
        unique,
        offsets[start],
        sample=[_split(top[index], delimiter) for index in content if index >= start][:5],
        notes={name: {"unit": unit} for name, unit in zip(unique, units, strict=False) if unit},
        has_header=bool(names),
        header_start=offsets[header_line],
    )


def read_line(stream: IO[bytes]) -> bytes:
    """The rest of the current line."""
    line = stream.readline(MAX_LINE_BYTES + 1)
    if len(line) > MAX_LINE_BYTES:
        raise InputError(f"a line is longer than the limit of {MAX_LINE_BYTES:,} bytes")
    return line


def _read_top(stream: IO[bytes]) -> tuple[list[bytes], list[int]]:
    """The first lines, and which of them are neither blank nor comments."""
    raw: list[bytes] = []
    content: list[int] = []
    size = numbered = 0  # a few lines in a row that start with a digit are surely data
    while numbered < 5 and len(content) < (_SAMPLE_LINES if size < _SAMPLE_BYTES else 4):
        size += len(text := read_line(stream))
        too_long = size > 5 * MAX_LINE_BYTES or len(raw) > MAX_TOP_LINES
        if not text or (too_long and content):
            break
        if too_long:
            raise InputError("it starts with more comments and blank lines than the limit allows")
        for line in text.splitlines(keepends=True) if b"\r" in text[:-2] else [text]:
            bare = line.lstrip(b'\xef\xbb\xbf \t\r\n,;"')
            if bare and not bare.startswith((b"#", b"\\")) and len(content) < _SAMPLE_LINES:
                content.append(len(raw))
                numbered = numbered + 1 if bare[:1].isdigit() else 0
            raw.append(line)
    return raw, content


def _ecsv_dialect(top: list[str], names_line: int, start: int) -> Dialect:
    comments = [line.strip()[1:] for line in top[:names_line] if line.strip()]
    header = get_header_from_yaml([line for line in comments[1:] if not line.startswith("#")])
    delimiter, meta = header.get("delimiter", " "), dict(header.get("meta", {}))
    notes = {str(column["name"]): column for column in header["datatype"]}
    if _split(top[names_line], delimiter) != [name.strip() for name in notes]:
        raise InputError("its column names differ from those that its ECSV header declares")
    return Dialect(delimiter, list(notes), start, notes=notes, meta=meta, is_ecsv=True)


def _fixed_width(lines: list[str]) -> tuple[str, int] | None:
    """astropy's name for a table whose header marks out its columns, and that header's line."""
    if lines[0].startswith("|") and lines[0].rstrip().endswith("|") and "|" not in lines[-1]:
        return "ascii.ipac", 0
    for index, line in enumerate(lines[1:], 1):
        if is_ruled(line, lines[index - 1 :]):
            above = lines[max(index - 2, 0)]  # the names, if the line over the rule has units
            has_units = (
                index > 1 and len(above.split()) == len(line.split()) and is_ruled(line, [above])
            )
            return "ascii.fixed_width_two_line", index - 1 - has_units
    return None


def is_ruled(rule: str, lines: list[str]) -> bool:
    """Whether a line is of runs of dashes, outside which these lines have nothing."""
    if not re.fullmatch(r" *-+( +-+)+ *", rule):
        return False
    pattern = re.compile(rule.rstrip().replace("-", ".") + " *")
    rows = (line for line in lines if not line.startswith("#"))
    return all(pattern.fullmatch(line.ljust(len(rule))) for line in rows)


def _split(line: str, delimiter: str) -> list[str]:
    if '"' not in line:
        cells = line.split(delimiter or None)
    else:
        line = _QUOTED.sub(lambda match: match[0] if len(match[0]) < 1000 else '"..."', line)
        line = line if delimiter else line.replace("\t", " ").strip()
        cells = next(csv.reader([line], delimiter=delimiter or " ", skipinitialspace=True))
    return list(map(str.strip, cells))


def is_value(cell: str) -> bool:
    """Whether a cell is a number or an id."""
    return bool(_NUMBER.fullmatch(cell) or ID_PATTERN.fullmatch(cell))


def _choose_delimiter(lines: list[str], candidates: tuple[str, ...]) -> tuple[str, int]:
    """The separator that cuts the lines evenly, and the number of columns that it makes."""
    if re.fullmatch(r"\d,\d+E\+\d+", lines[-1].strip()):  # one column of a spreadsheet's floats
        return "\t", 1
    if is_value(lines[-1].strip()) and "," not in lines[-1] and len(lines) > 1:
        lines = lines[:-1] if not is_value(lines[-2].strip()) and len(lines) > 3 else []
    bare = [_QUOTED.sub("q", line) if '"' in line else line for line in lines]
    even = []
    for delimiter in candidates:
        if (delimiter or " ") not in "".join(bare[-2:]):
            continue
        widths = [len(line.split(delimiter or None)) for line in bare]
        counts = Counter(width for width in reversed(widths) if width > 1).most_common(1)
        if counts and 2 * counts[0][1] >= len(widths) - widths.index(counts[0][0]):
            even.append((delimiter, counts[0][0]))

    def merit(choice: tuple[str, int]) -> tuple[bool, int]:
        header, first = _find_header(lines, *choice)
        cells = _split(lines[min(first, len(lines) - 1)], choice[0])
        return header is not None, sum(map(is_value, cells))

    if len(even) > 1:
        return max(even, key=merit)
    if not even or (even[0][0] == ALIGNED and ID_PATTERN.fullmatch(lines[-1].strip())):
        return "\t", 1
    return even[0]


def _find_header(lines: list[str], delimiter: str, width: int) -> tuple[int | None, int]:
    """Which line is the header, if any, and which is the first with numbers in it."""
    merits: dict[int, tuple[int, int, int]] = {}
    for index, line in enumerate(lines):
        cells = _split(line, delimiter)
        if len(cells) != width or _RULE.fullmatch(line):
            continue
        has_values = any(map(is_value, cells))
        known = 0 if has_values and merits else sum(name_key(c) in _KNOWN_NAMES for c in cells)
        if has_values and not known:
            break
        merits[index] = (known, len(set(cells) - {""}), index if width == 1 else -index)
    else:
        index = len(lines) if merits else 0
        if width == 1 and not any(merit[0] for merit in merits.values()):
            return 0, 1
    return max(merits, key=merits.__getitem__, default=None), index


def _commented_header(above: list[str], delimiter: str, width: int) -> list[str]:
    """The names of a table whose header is a comment, or none."""
    for line in reversed(above):
        cells = _split(line.lstrip("# "), delimiter)
        if not line.lstrip().startswith("#") and len(set(cells) - {""}) > 1 and width > 1:
            advice = "" if delimiter else "; put quotes around text that has spaces in it"
            raise InputError(f"its header has {len(cells)} columns, but its rows {width}{advice}")
        if any(cells) and not _RULE.fullmatch(line.lstrip("# ")):
            named = len(cells) == width and not any(map(is_value, cells))
            return cells if named and (width > 1 or name_key(cells[0]) in _KNOWN_NAMES) else []
    return []


def _units_row(below: list[str], delimiter: str, width: int) -> tuple[list[str], int]:
    """The units under a header, and how many lines they and any rule of dashes take."""
    if below and _RULE.fullmatch(below[0]):
        return [], 1
    if len(below) < 2:
        return [], 0
    cells = _split(below[0], delimiter)
    if _RULE.fullmatch(below[1]):
        return cells if len(cells) == width else [], 2
    if len(cells) != width or any(map(is_value, cells)):
        return [], 0
    dashes = "-" in cells and set(cells) <= {"-", ""}
    cells = [cell.strip("[]()").removeprefix("-") for cell in cells]
    pairs = [(cell, row) for cell, row in zip(cells, _split(below[1], delimiter), strict=False)]
    are_units = all(
        is_value(value) and not isinstance(parse_unit(cell), u.UnrecognizedUnit)
        for cell, value in pairs
        if cell
    )
    return (cells, 1) if dashes or (are_units and any(cells)) else ([], 0)


def _unique_names(names: list[str]) -> list[str]:
    """Names for every column. Those without one are numbered; a name used twice is refused."""
    names = [re.sub(*GUARD, name) if name.startswith("'") else name for name in names]
    names = [name or f"col{index}" for index, name in enumerate(names)]
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(f"it has more than one column named {repeated[0]!r}")
    return names
