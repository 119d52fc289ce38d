"""Flagging files of catalogue rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from astropy.table import Table

from ..exceptions import ArchiveError, InputError
from ..io import from_arrow, iter_arrow, iter_table, read_ids, read_table, to_arrow
from ..io.paths import PathLike
from ..io.source import Source
from ..io.tables import is_id_list
from ..teff import TeffQualityModel, add_teff_quality
from ..teff.model import as_model
from .inputs import Failure, File, as_list, find_files
from .plan import Unit
from .run import Report, Run
from .schedule import Progress
from .tasks import Result

#: The most rows, and the most values, in a part.
CHUNK_ROWS, CHUNK_CELLS = 100_000, 3_000_000


def flag_files(
    inputs: Any,
    output: PathLike | None = None,
    *,
    model: Any = None,
    fetch_missing: bool = False,
    overwrite: bool = False,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: Progress | None = None,
) -> Report:
    """Flag any number of rows in constant memory, resumably. This is ``gaiaspec flag``.

    Parameters
    ----------
    inputs : path-like or iterable of path-like
        Tables, folders and patterns. The result has every column of every table.
    model, fetch_missing
        As for `~gaiaspec_specutils.add_teff_quality`. Only this process asks the archive, so
        ``fetch_missing`` cannot be combined with workers. With it, a bare list of ids will do.
    output, overwrite, jobs, scheduler, progress
        As for `fit_files`. With ``overwrite``, the output may be the only input itself.

    Returns
    -------
    `Report`
    """
    run = Run.to(output, overwrite=overwrite, jobs=jobs, scheduler=scheduler, progress=progress)
    if fetch_missing and (scheduler is not None or (jobs or 1) > 1):
        raise InputError("missing columns are fetched by one process: give no jobs or scheduler")
    run.jobs = 1 if fetch_missing else jobs
    inputs = as_list(inputs)
    files, failures = find_files(inputs, ignore=run.folder)
    in_place = len(inputs) == len(files) == 1 and Path(inputs[0]).expanduser() == run.output
    run.protect([*([] if in_place else files), *as_list(model)])
    return run(FlagJob(as_model(model), fetch_missing, CHUNK_ROWS), files, failures)


@dataclass
class FlagJob:
    """The temperature flag, as a `~gaiaspec_specutils.batch.tasks.Job`."""

    model: TeffQualityModel
    fetch_missing: bool
    chunk_size: int
    tallied = "teff_quality"

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "the command": "flag",
            "the model": self.model.fingerprint,
            "fetch_missing": self.fetch_missing,
            "the chunk size": self.chunk_size,
        }

    def divisible(self, source: Source) -> bool:
        return True

    def chunks(self, unit: Unit) -> Iterator[Table]:
        (file,) = unit.inputs
        assert isinstance(file, File)
        if unit.groups:
            yield from map(from_arrow, iter_arrow(file.path, self.chunk_size, groups=unit.groups))
            return
        listed = self._listed(file)
        for table in iter_table(file.path, self.chunk_size) if listed is None else [listed]:
            rows = self._rows(len(table.columns))
            yield from (table[start : start + rows] for start in range(0, len(table) or 1, rows))

    def _listed(self, file: File) -> Table | None:
        """A bare list of ids as a table, if there is the archive to fill it from."""
        if self.fetch_missing and is_id_list(file.path):
            return Table({"source_id": read_ids(file.path)})
        return None

    def _rows(self, columns: int) -> int:
        return min(self.chunk_size, CHUNK_CELLS // columns)

    def process(self, chunk: Table, name: str) -> Table:
        return add_teff_quality(chunk, model=self.model, fetch_missing=self.fetch_missing)

    def whole(self, unit: Unit) -> Iterator[Result | Failure]:
        for file in unit.inputs:
            assert isinstance(file, File)
            try:
                listed = self._listed(file)
                table = self.process(read_table(file.path) if listed is None else listed, file.name)
                yield table if len(unit.inputs) == 1 else to_arrow(table)
            except (InputError, ArchiveError) as error:
                yield file.failure(error)
