"""What a job is, and what a worker does with a share of one."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias, TypeVar

import pyarrow as pa
from astropy.table import Table

from ..exceptions import ArchiveError, InputError
from ..io import to_arrow
from ..io.source import Source
from ..threads import ordered_map
from .inputs import Failure
from .parts import Part, Parts
from .plan import Unit

T = TypeVar("T")
Result: TypeAlias = Table | pa.Table


class Job(Protocol):
    """A calculation on rows. It is pickled and sent to each worker once."""

    @property
    def tallied(self) -> str:
        """The column whose values the closing summary counts."""

    @property
    def settings(self) -> dict[str, Any]:
        """Everything but the inputs that decides the result."""

    def divisible(self, source: Source) -> bool:
        """Whether the row groups of this parquet file can be read apart."""

    def whole(self, unit: Unit) -> Iterator[Result | Failure]:
        """The results for small files. A file that fails gives no rows.

        Those of several files must be Arrow tables, so that storing them cannot fail.
        """

    def chunks(self, unit: Unit) -> Iterator[Any]:
        """A streamed input, in chunks that are the same every time."""

    def process(self, chunk: Any, name: str) -> Result:
        """The result for a chunk of the named input."""


@dataclass(frozen=True)
class Task:
    """Every ``shares``-th chunk of a unit from ``share`` on, except those that are ``done``."""

    index: int
    unit: Unit
    share: int = 0
    shares: int = 1
    done: frozenset[int] = frozenset()


@dataclass
class Outcome:
    """What became of a task, or of a whole unit."""

    parts: list[Part] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)


def results(
    job: Job, task: Task, keep: Callable[[int, Result], T], threads: int = 1
) -> Generator[T | Failure, None, None]:
    """What ``keep`` makes of each chunk's number and result. A stream ends at its first failure."""
    source = task.unit.inputs[0]

    def work(entry: tuple[int, Any]) -> T:
        return keep(entry[0], job.process(entry[1], source.name))

    def is_due(entry: tuple[int, Any]) -> bool:
        return entry[0] % task.shares == task.share and entry[0] not in task.done

    try:
        if task.unit.streamed:
            yield from ordered_map(work, filter(is_due, enumerate(job.chunks(task.unit))), threads)
        else:
            for number, result in enumerate(job.whole(task.unit)):
                yield result if isinstance(result, Failure) else keep(number, result)
    except (InputError, ArchiveError) as error:
        yield source.failure(error)


def as_arrow(result: Result) -> pa.Table:
    """A result as it is stored."""
    return to_arrow(result) if isinstance(result, Table) else result


def run_task(
    job: Job, parts: Parts, task: Task, threads: int = 1, tick: Callable[[], None] | None = None
) -> Outcome:
    """Store the task's results as parts, calling ``tick`` after each."""

    def store(number: int, result: Result) -> Part:
        return parts.add(task.index, number, as_arrow(result))

    outcome = Outcome()
    with closing(results(job, task, store, threads)) as stored:
        for part in stored:
            if isinstance(part, Failure):
                outcome.failures.append(part)
            else:
                outcome.parts.append(part)
            if tick:
                tick()
    return outcome
