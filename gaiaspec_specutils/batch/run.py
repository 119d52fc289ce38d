"""Running a job: inputs to tasks, tasks to parts, and parts to the output."""

import hashlib
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
from astropy.table import Table

from ..exceptions import InputError
from ..io import check_output, from_arrow, output_format, write_table
from ..io.paths import PathLike
from ..version import __version__
from .destination import locked, refuse_input_as_output
from .inputs import Failure, File, Input
from .merge import merged
from .output import write_chunks
from .parts import Part, Parts, folder_for
from .plan import Unit, is_small, plan_units
from .schedule import Progress, Schedule
from .tasks import Job, Outcome, Task, as_arrow, results
from .workers import WorkersLostError


@dataclass
class Report:
    """What a run did.

    Attributes
    ----------
    rows : int
        In the result. If no input could be used, nothing is written.
    failures : list of `Failure`
        The inputs that could not be used, none of whose rows are in the result.
    counts : dict
        The number of rows with each value of ``flags`` or ``teff_quality``; None stands for masked.
    resumed : int
        Rows that an interrupted run had already finished.
    output : `~pathlib.Path` or None
        The file that was written.
    table : `~astropy.table.Table` or None
        The result, if no output was named.
    """

    rows: int = 0
    failures: list[Failure] = field(default_factory=list)
    counts: dict[Any, int] = field(default_factory=dict)
    resumed: int = 0
    output: Path | None = None
    table: Table | None = None


@dataclass
class Run:
    """Where a job runs, and where its result goes. `fit_files` describes the arguments."""

    output: Path | None
    overwrite: bool = False
    jobs: int | None = None
    scheduler: Any = None
    progress: Progress | None = None

    @classmethod
    def to(cls, output: PathLike | None, **options: Any) -> "Run":
        """A run whose arguments have been checked, before any work is done."""
        run = cls(None if output is None else Path(output).expanduser(), **options)
        if run.jobs is not None and not (isinstance(run.jobs, int) and run.jobs >= 1):
            raise InputError(f"jobs must be a whole number of 1 or more, not {run.jobs!r}")
        if run.scheduler is not None and run.jobs is not None:
            raise InputError("give either jobs or a scheduler, not both")
        if run.scheduler is not None and run.output is None:
            raise InputError("a scheduler needs an output, in a folder that its workers can see")
        if run.output:
            output_format(run.output)
            check_output(run.output, run.overwrite or bool(run.folder and run.folder.is_dir()))
        return run

    @property
    def folder(self) -> Path | None:
        """Where the parts are kept."""
        return folder_for(self.output) if self.output else None

    def protect(self, inputs: Iterable[Any]) -> None:
        """Refuse an output that is one of these files, by whatever name."""
        paths = (item.path if isinstance(item, File) else item for item in inputs)
        refuse_input_as_output(self.output, paths)

    def __call__(self, job: Job, inputs: Sequence[Input], failures: list[Failure]) -> Report:
        """Run the job. ``failures`` are the inputs that were not found."""
        if not inputs and not failures:
            raise InputError("there are no inputs")
        with locked(self.output) if self.output else nullcontext():
            return self._run(job, inputs, failures)

    def _run(self, job: Job, inputs: Sequence[Input], failures: list[Failure]) -> Report:
        units = plan_units(inputs, job.divisible)
        resuming = self.folder is not None and self.folder.exists()
        if not units or (is_small(units) and self.scheduler is None and not resuming):
            report = self._in_memory(job, units)
        elif self.folder:
            report = self._in_parts(job, inputs, units, self.folder)
        else:
            with tempfile.TemporaryDirectory() as scratch:
                report = self._in_parts(job, inputs, units, Path(scratch, "parts"))
        report.failures[:0] = failures
        return report

    def _in_memory(self, job: Job, units: list[Unit]) -> Report:
        found: list[Any] = []
        report = Report()
        for unit in units:
            own = list(results(job, Task(0, unit), lambda _, result: result))
            failures = [result for result in own if isinstance(result, Failure)]
            if not (unit.streamed and failures):
                found += [result for result in own if not isinstance(result, Failure)]
            report.failures += failures
        if not found:
            return report
        alone = len(found) == 1 and isinstance(found[0], Table)  # it may hold what Arrow cannot
        table = found[0] if alone else from_arrow(merged(map(as_arrow, found)), copy=True)
        report.rows, report.counts = len(table), _count([as_arrow(table[[job.tallied]])], job)
        if self.output:
            write_table(table, self.output, self.overwrite)
            report.output = self.output
        else:
            report.table = table
        return report

    def _in_parts(
        self, job: Job, inputs: Sequence[Input], units: list[Unit], folder: Path
    ) -> Report:
        settings = {"version": __version__, **job.settings}
        parts = Parts.open(folder, settings, [_identity(item) for item in inputs])
        if self.output and (report := _published(parts, self.output)):
            parts.remove()
            return report
        schedule = Schedule(job, units, parts, self.progress)
        try:
            if self.output:
                check_output(self.output, self.overwrite)
            outcomes = schedule.run(self.jobs, self.scheduler)
            _check_unchanged(inputs)
            report = self._publish(job, parts, *_kept(units, outcomes))
        except BaseException as error:
            if not parts.present():
                parts.remove()
            elif self.output and isinstance(error, OSError | WorkersLostError):
                kind = OSError if isinstance(error, OSError) else WorkersLostError
                kept = f"the finished parts are kept in {folder}, and the same command resumes"
                raise kind(f"{error}; {kept}") from error
            raise
        report.resumed = min(schedule.resumed, report.rows)
        parts.remove()
        return report

    def _publish(self, job: Job, parts: Parts, kept: list[Part], failures: list[Failure]) -> Report:
        def tables() -> Iterable[pa.Table]:
            return map(parts.read, kept)

        report = Report(sum(part.rows for part in kept), failures, _count(tables(), job))
        if kept and not self.output:
            report.table = from_arrow(merged(tables()), copy=True)
        elif kept and self.output:
            draft = parts.folder / f"draft{''.join(self.output.suffixes[-2:])}"
            write_chunks(tables, draft)
            check_output(self.output, self.overwrite)
            record = [report.rows, list(map(astuple, failures)), list(report.counts.items())]
            parts.note("output", [_stamp(draft), *record])
            draft.replace(self.output.resolve())
            report.output = self.output
        return report


def _identity(item: Input) -> list[Any]:
    if isinstance(item, File):
        return [item.name, item.path, item.size, item.modified, item.checksum()]
    return ["the list of ids", hashlib.sha256(item.ids.filled(-1).tobytes()).hexdigest()]


def _check_unchanged(inputs: Sequence[Input]) -> None:
    """Parts of one file must come from one version of it."""
    for file in (item for item in inputs if isinstance(item, File)):
        if Path(file.path).is_file() and _stamp(file.path) != [file.size, file.modified]:
            raise InputError(f"{file.name} changed during the run, so no output was written")


def _stamp(path: PathLike) -> list[int]:
    status = Path(path).stat()
    return [status.st_size, status.st_mtime_ns]


def _published(parts: Parts, output: Path) -> Report | None:
    """The report of a run that was killed after it wrote this output."""
    stamp, rows, failures, counts = parts.noted("output") or [None] * 4
    if not output.exists() or stamp != _stamp(output):
        return None
    return Report(rows, [Failure(*each) for each in failures], dict(counts), rows, output)


def _kept(units: list[Unit], outcomes: list[Outcome]) -> tuple[list[Part], list[Failure]]:
    """Damage late in a file, such as a wrong checksum, casts doubt on all its rows."""
    pairs = list(zip(units, outcomes, strict=True))
    spoiled = {id(unit.inputs[0]) for unit, outcome in pairs if unit.streamed and outcome.failures}
    kept, failures = [], []
    for unit, outcome in pairs:
        if not (unit.streamed and id(unit.inputs[0]) in spoiled):
            kept += sorted(outcome.parts)
        failures += outcome.failures
    return kept, list(dict.fromkeys(failures))


def _count(tables: Iterable[pa.Table], job: Job) -> dict[Any, int]:
    counts: Counter[Any] = Counter()
    for table in tables:
        for entry in table[job.tallied].value_counts().to_pylist():
            counts[entry["values"]] += entry["counts"]
    return dict(counts)
