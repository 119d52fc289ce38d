"""What a job is, and what a worker does with a share of one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

import pyarrow as pa
from astropy.table import Table

from ..exceptions import ArchiveError, InputError
from ..io import to_arrow
from ..io.source import Source
from .inputs import Failure
from .parts import Part, Parts
from .plan import Unit

Result = Table | pa.Table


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
        """The results for small files. A file that fails gives no rows."""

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


def results(job: Job, task: Task) -> Iterator[tuple[int, Result | Failure]]:
    """The task's results by chunk. Those of a streamed input end at its first failure."""
    if not task.unit.streamed:
        yield from enumerate(job.whole(task.unit))
        return
    (source,) = task.unit.inputs
    try:
        for number, chunk in enumerate(job.chunks(task.unit)):
            if number % task.shares == task.share and number not in task.done:
                yield number, job.process(chunk, source.name)
    except (InputError, ArchiveError) as error:
        yield -1, source.failure(error)


def as_arrow(result: Result) -> pa.Table:
    """A result as it is stored."""
    return to_arrow(result) if isinstance(result, Table) else result


def run_task(job: Job, parts: Parts, task: Task, tick: Callable[[], None] | None = None) -> Outcome:
    """Store the task's results as parts, calling ``tick`` after each."""
    outcome = Outcome()
    for number, result in results(job, task):
        if isinstance(result, Failure):
            outcome.failures.append(result)
        else:
            outcome.parts.append(parts.add(task.index, number, as_arrow(result)))
        if tick:
            tick()
    return outcome
