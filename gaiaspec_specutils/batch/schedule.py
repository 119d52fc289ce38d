"""Getting every unit done: what an earlier run left, what remains, and how far along it is."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from ..threads import default_threads
from .parts import Part, Parts
from .plan import Unit, count_shares
from .tasks import Job, Outcome, Task, run_task
from .workers import Workers, cluster_workers, local_workers

#: Called with the rows done, and an estimate of the total if there is one.
Progress = Callable[[int, int | None], None]
_REPORT_SECONDS = 0.25


class Schedule:
    """The state of each unit. Units with a failure are tried again when a run resumes."""

    def __init__(
        self, job: Job, units: list[Unit], parts: Parts, progress: Progress | None
    ) -> None:
        self._job, self._units, self._parts, self._progress = job, units, parts, progress
        self._outcomes = [Outcome() for _ in units]
        self._open = Counter[int]()
        self._remaining: list[int] = []
        self._reported = -_REPORT_SECONDS
        intact = parts.intact()
        by_unit: dict[int, dict[int, Part]] = defaultdict(dict)
        for part in intact:
            by_unit[part.unit][part.chunk] = part
        for index, (unit, outcome) in enumerate(zip(units, self._outcomes, strict=True)):
            noted = parts.noted(str(index))
            if noted is not None and intact.issuperset(map(tuple, noted)):
                outcome.parts += [Part(*numbers) for numbers in noted]
            else:
                outcome.parts += by_unit[index].values() if unit.streamed else ()
                self._remaining.append(index)
        #: The rows that an earlier run finished.
        self.resumed = sum(part.rows for outcome in self._outcomes for part in outcome.parts)

    def run(self, jobs: int | None, scheduler: Any) -> list[Outcome]:
        """Finish every unit. The archive is only ever asked by this process."""
        fetched = [index for index in self._remaining if self._units[index].fetched]
        files = [index for index in self._remaining if not self._units[index].fetched]
        self._tick()
        workers: AbstractContextManager[Workers] | None = None
        if files and scheduler is not None:
            workers = cluster_workers(self._job, self._parts, scheduler)
        elif files and jobs is not None and jobs > 1:
            workers = local_workers(self._job, self._parts, jobs)
        if workers is not None:
            with workers as team:
                for task, outcome in team.run(self._tasks(files, team.count()), self._tick):
                    self._finish(task, outcome)
        allowed = 1 if jobs else default_threads()
        for task in self._tasks(self._remaining if workers is None else fetched, 1):
            threads = 1 if task.unit.fetched else allowed
            self._finish(task, run_task(self._job, self._parts, task, threads, self._tick))
        self._tick(force=True)
        return self._outcomes

    def _tasks(self, indices: list[int], workers: int) -> list[Task]:
        tasks = []
        units = [self._units[index] for index in indices]
        for index, unit, shares in zip(indices, units, count_shares(units, workers), strict=True):
            done = frozenset(part.chunk for part in self._outcomes[index].parts)
            tasks += [Task(index, unit, share, shares, done) for share in range(shares)]
            self._open[index] = shares
        return tasks

    def _finish(self, task: Task, outcome: Outcome) -> None:
        whole = self._outcomes[task.index]
        whole.parts += outcome.parts
        whole.failures += outcome.failures
        self._open[task.index] -= 1
        if not self._open[task.index] and not whole.failures:
            self._parts.note(str(task.index), whole.parts)

    def _tick(self, force: bool = False) -> None:
        start = time.monotonic()
        if self._progress is None or not (force or start > self._reported + _REPORT_SECONDS):
            return
        done = sum({(p.unit, p.chunk): p.rows for p in self._parts.present()}.values())
        total = self._total()
        self._progress(done, None if total is None else max(total, done))
        self._reported = start + 50 * (time.monotonic() - start)  # however many parts there are

    def _total(self) -> int | None:
        """Files of unknown length are taken to have as many rows to the byte as finished ones."""
        rows = unknown_bytes = seen_rows = seen_bytes = 0
        remaining = set(self._remaining)
        for index, (unit, outcome) in enumerate(zip(self._units, self._outcomes, strict=True)):
            if unit.rows is not None:
                rows += unit.rows
            elif index not in remaining or self._open.get(index) == 0:
                seen_rows += sum(part.rows for part in outcome.parts)
                seen_bytes += unit.size
            else:
                unknown_bytes += unit.size
        if unknown_bytes and not seen_rows:
            return None
        return rows + seen_rows + unknown_bytes * seen_rows // max(seen_bytes, 1)
