"""Dividing the inputs into units of work."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import pyarrow.parquet as pq

from ..exceptions import InputError
from ..io.source import Source, named_errors
from .inputs import File, Input, Stars

#: Files up to this size are read whole, this many bytes of them to a unit.
UNIT_BYTES = 16 * 2**20
#: A parquet file is divided, between its row groups, into units of this many times as much.
_SLICE_UNITS = 8
#: Roughly what a fetched spectrum weighs.
_STAR_BYTES = 20_000


@dataclass(frozen=True)
class Unit:
    """Small files that are read whole, or one input that is streamed.

    Attributes
    ----------
    size
        In bytes, as a measure of the work.
    rows
        Where that is known beforehand.
    groups
        The row groups to read, of a parquet file.
    """

    inputs: tuple[Input, ...]
    size: int
    streamed: bool = False
    rows: int | None = None
    groups: tuple[int, ...] | None = None

    @property
    def fetched(self) -> bool:
        """Whether it comes from the archive."""
        return isinstance(self.inputs[0], Stars)


def plan_units(inputs: Sequence[Input], divisible: Callable[[Source], bool]) -> list[Unit]:
    """Units in the order of the inputs. They do not depend on the number of workers.

    ``divisible`` tells whether the row groups of a parquet file can be read apart.
    """
    units: list[Unit] = []
    small: list[Input] = []
    size = 0
    for item in inputs:
        if small and (isinstance(item, Stars) or size + item.size > UNIT_BYTES):
            units.append(Unit(tuple(small), size))
            small, size = [], 0
        if isinstance(item, Stars):
            units.append(Unit((item,), len(item.ids) * _STAR_BYTES, True, len(item.ids)))
        elif item.size > UNIT_BYTES:
            units += _large_file(item, divisible)
        else:
            small.append(item)
            size += item.size
    return [*units, Unit(tuple(small), size)] if small else units


def _large_file(file: File, divisible: Callable[[Source], bool]) -> list[Unit]:
    with suppress(InputError), named_errors(file.name):  # its reader will report the damage
        source = Source.of(file.path)
        if source.kind == "parquet" and divisible(source) and (units := [*_slices(file, source)]):
            return units
    return [Unit((file,), file.size, streamed=True)]


def _slices(file: File, source: Source) -> Iterator[Unit]:
    metadata = pq.read_metadata(source.seekable())
    first = size = rows = 0
    for index in range(metadata.num_row_groups):
        group = metadata.row_group(index)
        size, rows = size + group.total_byte_size, rows + group.num_rows
        if size >= _SLICE_UNITS * UNIT_BYTES or index + 1 == metadata.num_row_groups:
            yield Unit((file,), size, True, rows, tuple(range(first, index + 1)))
            first, size, rows = index + 1, 0, 0


def is_small(units: Sequence[Unit]) -> bool:
    """Whether the work is too little to be worth parts or workers."""
    return sum(unit.size for unit in units) <= UNIT_BYTES


def count_shares(units: Sequence[Unit], workers: int) -> list[int]:
    """How many workers take turns at each unit's chunks, so that one huge file busies them all."""
    total = max(sum(unit.size for unit in units), 1)
    return [
        max(1, round(workers * unit.size / total)) if unit.streamed and not unit.fetched else 1
        for unit in units
    ]
