"""Result tables for reading in a terminal."""

import math
import shutil
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from ..rounding import plus_minus

#: Longer tables are printed in pieces, since text takes far more memory than numbers.
PAGE_ROWS = 100_000
_GAP = "--"
#: Columns that are known to be text are set flush left.
_TEXT = ("source_id", "file", "flags", "teff_quality_basis")


def cells(table: Any, name: str, digits: int = 3) -> list[str]:
    """A column as text. One with an ``_error`` column is given with it, to two figures of that."""
    values = table[name].tolist()
    if f"{name}_error" in table.colnames:
        return list(map(_with_error, values, table[f"{name}_error"].tolist()))
    return [
        _GAP
        if _is_gap(value)
        else f"{value:.{digits}f}"
        if isinstance(value, float)
        else str(value)
        for value in values
    ]


def _is_gap(value: Any) -> bool:
    return value in (None, "") or (isinstance(value, float) and not math.isfinite(value))


def _with_error(value: float, error: float) -> str:
    if _is_gap(value):
        return _GAP
    if _is_gap(error) or error <= 0:
        return f"{value:.5g}"
    return plus_minus(value, error)


def print_columns(columns: Mapping[str, Sequence[str]]) -> None:
    """Print every row and column, in blocks that fit the terminal and repeat the first column."""
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else math.inf
    padded = []
    for name, texts in columns.items():
        width = max(map(len, [name, *texts]))
        pad = str.ljust if name in _TEXT else str.rjust
        padded.append([pad(text, width) for text in (name, "-" * width, *texts)])
    key, *others = padded
    blocks = [[key]]
    for column in others:
        used = sum(len(each[0]) + 1 for each in blocks[-1])
        if len(blocks[-1]) > 1 and used + len(column[0]) > room:
            blocks.append([key])
        blocks[-1].append(column)
    lines = ("\n".join(" ".join(row).rstrip() for row in zip(*b, strict=True)) for b in blocks)
    encoding = sys.stdout.encoding or "utf-8"
    print("\n\n".join(lines).encode(encoding, "replace").decode(encoding))
