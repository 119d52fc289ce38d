"""What a job is, and what a worker does with a unit of one."""

from collections.abc import Callable, Iterator, Sequence, Sized
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from ..exceptions import ArchiveError, InputError
from ..threads import ordered_map
from .inputs import Failure, Input
from .merge import merged
from .parts import Parts
from .plan import Unit

#: Columns whose names start so are for the run itself, and are not written.
HIDDEN = "\0"
#: The place of each row's input, by which a file that fails later loses all its rows.
PLACE = f"{HIDDEN}place"

Rows = TypeVar("Rows", bound=Sized)
Failures = dict[int, Failure]


class Job(Protocol[Rows]):
    """A calculation that gives one row for each row that it reads. It can be pickled."""

    #: The rows to a chunk, and roughly the bytes that a row takes in a file.
    chunk_size: int
    row_bytes: int
    #: The column whose values the report counts.
    tallied: str

    def settings(self) -> dict[str, object]:
        """Everything but the inputs that decides the result."""

    def divisible(self, path: str) -> bool:
        """Whether the row groups of this parquet file can be read apart."""

    def read(self, item: Input, groups: Sequence[int] | None) -> Iterator[tuple[Rows, float]]:
        """An input in pieces, the same every time, each with the share of a chunk that it fills."""

    def process(self, pieces: Sequence[Rows], names: Sequence[str]) -> pa.Table:
        """The result for pieces of the named inputs."""


class Task(NamedTuple):
    """Every ``shares``-th chunk of a unit from ``share`` on, except those that are ``done``."""

    number: int
    unit: Unit
    done: frozenset[int]
    share: int = 0
    shares: int = 1


class _Piece(NamedTuple, Generic[Rows]):
    place: int
    item: Input
    rows: Rows


def run_task(
    job: Job[Rows], parts: Parts, task: Task, after_chunk: Callable[[], None], threads: int = 1
) -> Failures:
    """Store a task's results as parts. Return the inputs that failed, by their places."""
    failures: Failures = {}
    count = 0

    def store(entry: tuple[int, list[_Piece[Rows]]]) -> None:
        if tables := _results(job, entry[1], failures):
            parts.add(task.number, entry[0], merged(tables))

    def due() -> Iterator[tuple[int, list[_Piece[Rows]]]]:
        nonlocal count
        for number, chunk in enumerate(_chunks(job, task.unit, failures)):
            count = number + 1
            if number % task.shares == task.share and number not in task.done:
                yield number, chunk

    for _ in ordered_map(store, due(), threads):
        after_chunk()
    if not failures:
        parts.add_count(task.number, count)
    return failures


def _chunks(job: Job[Rows], unit: Unit, failures: Failures) -> Iterator[list[_Piece[Rows]]]:
    """Read a unit, gathering small pieces until they fill a chunk."""
    chunk: list[_Piece[Rows]] = []
    filled = 0.0
    for place, item in enumerate(unit.inputs, unit.first):
        try:
            for rows, share in job.read(item, unit.groups):
                chunk.append(_Piece(place, item, rows))
                if (filled := filled + share) > 0.9:
                    yield chunk
                    chunk, filled = [], 0.0
                if place in failures:
                    break
        except (InputError, ArchiveError) as error:
            failures.setdefault(place, item.failure(error))
        if place in failures:
            chunk = [piece for piece in chunk if piece.place != place]
    if chunk:
        yield chunk


def _results(job: Job[Rows], chunk: list[_Piece[Rows]], failures: Failures) -> list[pa.Table]:
    """Process a chunk in one call. If that fails, halve it until the input at fault is found."""
    places, items, pieces = zip(*chunk, strict=True)
    try:
        table = job.process(pieces, [item.name for item in items])
    except (InputError, ArchiveError) as error:
        if places[0] == places[-1]:
            failures.setdefault(places[0], items[0].failure(error))
            return []
        half = len(chunk) // 2
        return _results(job, chunk[:half], failures) + _results(job, chunk[half:], failures)
    column = np.repeat(np.array(places, np.int32), [len(rows) for rows in pieces])
    return [table.append_column(PLACE, pa.array(column))]
