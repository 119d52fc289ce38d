"""Dividing the inputs into units of work. They do not depend on the number of workers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..exceptions import InputError
from ..io import row_groups
from .inputs import File, Input, Stars

#: A parquet file is divided, between its row groups, into units of this many chunks.
_CHUNKS_IN_SLICE = 8


class Unit(NamedTuple):
    """Several small files, one large input, or some row ``groups`` of a parquet file.

    ``first`` is the place of its first input among all. ``chunks`` is a rough measure of the work,
    and ``rows`` is given where it is known beforehand.
    """

    inputs: tuple[Input, ...]
    first: int
    chunks: float
    rows: int | None = None
    groups: tuple[int, ...] | None = None


def plan_units(
    inputs: Sequence[Input], chunk_size: int, row_bytes: int, divisible: Callable[[str], bool]
) -> list[Unit]:
    """Units in the order of the inputs. ``divisible`` picks parquet files to read in slices."""
    units: list[Unit] = []
    small: list[Unit] = []
    filled = 0.0
    for place, item in enumerate(inputs):
        if isinstance(item, Stars):
            own = [Unit((item,), place, len(item.ids) / chunk_size, len(item.ids))]
        else:
            whole = Unit((item,), place, item.size / row_bytes / chunk_size)
            own = [*_slices(item, whole, chunk_size, divisible)] or [whole]
        alone = own[0].chunks > 1 or isinstance(item, Stars)
        if small and (alone or filled + own[0].chunks > 1):
            units.append(_joined(small))
            small, filled = [], 0.0
        if alone:
            units += own
        else:
            small += own
            filled += own[0].chunks
    return [*units, _joined(small)] if small else units


def _joined(small: list[Unit]) -> Unit:
    rows = [unit.rows for unit in small if unit.rows is not None]
    files, chunks = tuple(unit.inputs[0] for unit in small), sum(unit.chunks for unit in small)
    return Unit(files, small[0].first, chunks, sum(rows) if len(rows) == len(small) else None)


def _slices(
    file: File, whole: Unit, chunk_size: int, divisible: Callable[[str], bool]
) -> Iterator[Unit]:
    groups: list[int] = []
    with suppress(InputError):  # its reader will report the damage
        if file.name.lower().endswith((".parquet", ".pq")) and divisible(file.path):
            groups = row_groups(file.path)
    chunks_a_row = max(1 / chunk_size, whole.chunks / (sum(groups) or 1))
    start = rows = 0
    for stop, count in enumerate(groups, 1):
        rows += count
        if rows * chunks_a_row >= _CHUNKS_IN_SLICE or stop == len(groups):
            yield Unit((file,), whole.first, rows * chunks_a_row, rows, tuple(range(start, stop)))
            start, rows = stop, 0
