"""Running a job: inputs to units, units to parts, and parts to the output."""

import math
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from .. import io
from ..exceptions import GaiaSpecWarning, InputError
from ..threads import default_threads
from ..version import __version__
from .destination import lock_path, locked
from .executors import Scheduler, WorkersLostError, given_workers, local_workers, run_tasks
from .inputs import Failure, File, Input, Stars
from .output import Report, publish
from .parts import Parts
from .plan import Unit, plan_units
from .tasks import Failures, Job, Task, run_task

#: Called with the rows done, and an estimate of the total if there is one.
Progress = Callable[[int, int | None], None]
#: The most rows in a result that is held in memory.
MAX_TABLE_ROWS = 20_000_000


class Run:
    """Where a job runs, and where its result goes. `fit_files` describes the arguments."""

    def __init__(
        self,
        output: io.PathLike | None,
        overwrite: bool,
        jobs: int | None,
        scheduler: "Scheduler | None",
        progress: Progress | None,
    ) -> None:
        if jobs is not None and not (isinstance(jobs, int) and jobs >= 1):
            raise InputError(f"jobs must be a whole number of 1 or more, not {jobs!r}")
        if scheduler is not None and jobs is not None:
            raise InputError("give either jobs or a scheduler, not both")
        if scheduler is not None and output is None:
            raise InputError("a scheduler needs an output, in a folder that its workers can see")
        self.output = None if output is None else Path(output).expanduser()
        self.overwrite, self.progress = overwrite, progress
        self.jobs, self.scheduler = jobs, scheduler
        #: The names of the run's own files, which are no inputs.
        self.own_names: set[str] = set()
        if self.output:
            io.output_format(self.output)
            io.check_output(self.output, overwrite)
            self.own_names = {_parts_folder(self.output).name, lock_path(self.output).name}

    def __call__(self, job: Job[Any], inputs: Sequence[Input], missing: list[Failure]) -> Report:
        """Run the job. ``missing`` are the inputs that were not found."""
        io.check_chunk_size(job.chunk_size)
        if not inputs and not missing:
            raise InputError("there are no inputs")
        if self.output:
            with locked(self.output):
                io.check_output(self.output, self.overwrite)
                report = self._run(job, inputs, _parts_folder(self.output))
        else:
            with tempfile.TemporaryDirectory() as scratch:
                report = self._run(job, inputs, Path(scratch))
        report.failures[:0] = missing
        return report

    def _run(self, job: Job[Any], inputs: Sequence[Input], folder: Path) -> Report:
        units = plan_units(inputs, job.chunk_size, job.row_bytes, job.divisible)
        identities = [item.identity() for item in inputs]
        settings = {"version": __version__, **job.settings(), "the chunk size": job.chunk_size}
        parts = Parts.open(folder, settings, identities, len(units))
        try:
            tasks = _remaining(units, parts)
            resumed = sum(part.rows for part in parts.listing().in_order())
            failures = self._execute(job, tasks, parts, self._ticker(units, parts))
            _check_parts(inputs, identities, units, parts, failures)
            report = publish(parts, failures, job.tallied, self.output, self.overwrite)
        except BaseException as error:
            finished = len(parts.listing().in_order())
            if not finished or (finished == 1 and sum(unit.chunks for unit in units) <= 1):
                parts.remove()
            elif self.output and isinstance(error, OSError | WorkersLostError):
                kind = OSError if isinstance(error, OSError) else WorkersLostError
                kept = f"the finished parts are kept in {folder}, and the same command resumes"
                raise kind(f"{error}; {kept}") from error
            raise
        parts.remove()
        report.resumed = min(resumed, report.rows)
        for failure in (failures[place] for place in sorted(failures)):
            if failure.harmless and (report.output or report.table is not None):
                warnings.warn(f"passed over {failure}", GaiaSpecWarning, stacklevel=4)
            else:
                report.failures.append(failure)
        return report

    def _execute(
        self, job: Job[Any], tasks: list[Task], parts: Parts, tick: Callable[[], None]
    ) -> Failures:
        """Do the tasks. The archive is only ever asked by this process."""
        tick()
        failures: Failures = {}
        files = [task for task in tasks if not isinstance(task.unit.inputs[0], Stars)]
        workers = None
        if files and self.scheduler is not None:
            workers = given_workers(self.scheduler)
        elif (count := min(self.jobs or 1, math.ceil(sum(t.unit.chunks for t in files)))) > 1:
            workers = local_workers(count)
        if workers:
            with workers as started:
                failures = run_tasks(started, job, parts, files, tick)
            tasks = [task for task in tasks if isinstance(task.unit.inputs[0], Stars)]
        threads = 1 if self.jobs else default_threads()
        with threadpool_limits(1 if self.jobs else None):
            for task in tasks:
                large = task.unit.chunks > 1 and isinstance(task.unit.inputs[0], File)
                failures |= run_task(job, parts, task, tick, threads if large else 1)
                tick()
        return failures

    def _ticker(self, units: list[Unit], parts: Parts) -> Callable[[], None]:
        """A function that reports the progress, and stops a result that outgrows the memory."""
        due = 0.0

        def tick() -> None:
            nonlocal due
            if time.monotonic() < due or (self.output and not self.progress):
                return
            listing = parts.listing()
            rows = [sum(p.rows for p in listing.parts[n].values()) for n in range(len(units))]
            least = sum(unit.rows or done for unit, done in zip(units, rows, strict=True))
            if not self.output and least > MAX_TABLE_ROWS:
                raise InputError(f"a result of over {MAX_TABLE_ROWS:,} rows needs an output file")
            if self.progress:
                self.progress(sum(rows), _expected_rows(units, rows, listing.complete))
            due = time.monotonic() + (len(listing.in_order()) // 100) / 100  # listing takes time

        return tick


def _parts_folder(output: Path) -> Path:
    target = output.resolve()
    return target.with_name(f"{target.name}.parts")


def _remaining(units: list[Unit], parts: Parts) -> list[Task]:
    """The work that an earlier run left undone, which includes the inputs that failed."""
    parts.discard_damaged()
    undone = set(range(len(units))) - parts.listing().complete
    # How small files fall into chunks depends on which of them fail.
    parts.discard({number for number in undone if len(units[number].inputs) > 1})
    done = parts.listing().parts
    return [Task(number, units[number], frozenset(done[number])) for number in sorted(undone)]


def _check_parts(
    inputs: Sequence[Input],
    identities: list[list[object]],
    units: list[Unit],
    parts: Parts,
    failures: Failures,
) -> None:
    """Make sure that every part is there, and that those of a file are from one version of it."""
    places = [set(range(unit.first, unit.first + len(unit.inputs))) for unit in units]
    for place, (item, identity) in enumerate(zip(inputs, identities, strict=True)):
        if isinstance(item, File) and item.differs_from(identity):
            parts.discard({number for number, own in enumerate(places) if place in own})
            raise InputError(f"{item.name} changed during the run, so no output was written")
    complete = parts.listing().complete
    if any(n not in complete and own.isdisjoint(failures) for n, own in enumerate(places)):
        raise OSError("some parts were deleted during the run")


def _expected_rows(units: list[Unit], rows: list[int], complete: set[int]) -> int | None:
    """Files of unknown length are taken to have as many rows to the byte as finished ones."""
    unknown = [number for number, unit in enumerate(units) if unit.rows is None]
    finished = [number for number in unknown if number in complete]
    size, size_finished = (sum(units[n].chunks for n in some) for some in (unknown, finished))
    if size and not size_finished:
        return None
    estimate = sum(rows[number] for number in finished) * size / (size_finished or 1)
    return max(sum(unit.rows or 0 for unit in units) + round(estimate), sum(rows))
