"""Flagging files of catalogue rows."""

import os
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from astropy.table import Column, Table

from .. import io
from ..catalog.candidates import candidates
from ..catalog.gaia import gaia_columns
from ..catalog.ids import id_columns
from ..catalog.join import RowsById
from ..exceptions import InputError
from ..io.arrow import column_details
from ..io.paths import as_list
from ..teff import TeffQualityModel, add_teff_quality
from ..teff.model import as_model
from ..teff.table import OUTPUT_NAME
from ..teff.xp_temperatures import xp_temperatures
from .destination import refuse_input_as_output
from .executors import Scheduler
from .inputs import Failure, File, Input, find_files
from .merge import merged
from .output import NO_TEMPERATURE, Report
from .run import Progress, Run

#: A chunk of a table with more columns than this has fewer rows.
_USUAL_COLUMNS = 30


def flag_files(
    inputs: io.PathLike | Sequence[io.PathLike],
    output: io.PathLike | None = None,
    *,
    model: TeffQualityModel | io.PathLike | None = None,
    xp: object = None,
    fetch_missing: bool = False,
    fetch_xp: bool = False,
    overwrite: bool = False,
    jobs: int | None = None,
    scheduler: "Scheduler | None" = None,
    progress: Progress | None = None,
    chunk_size: int = 100_000,
) -> Report:
    """Flag any number of rows in constant memory, resumably. This is ``gaiaspec flag``.

    Parameters
    ----------
    inputs : path-like or iterable of path-like
        Tables, folders and patterns. The result has every column of every table.
    output : path-like, optional
        As for `fit_files`. With ``overwrite`` it may be the only input itself, if that file holds
        nothing but its table.
    model, xp, fetch_missing, fetch_xp
        As for `~gaiaspec_specutils.add_teff_quality`. Files of XP spectra are fitted once, first.
        Only this process asks the archive, so fetching cannot be combined with workers. With
        ``fetch_missing``, a bare list of ids will do.
    overwrite, jobs, scheduler, progress
        As for `fit_files`.
    chunk_size : int, optional
        The most rows that a worker flags and saves at a time.

    Returns
    -------
    `Report`
        Check its ``failures``: a table that cannot be used does not stop the others.

    Examples
    --------
    >>> from gaiaspec_specutils.pipeline import flag_files
    >>> report = flag_files("examples/simulated_cluster.csv")
    >>> report.rows == len(report.table) == sum(report.counts.values())
    True
    """
    if fetch_missing or fetch_xp:
        if scheduler is not None or (jobs or 1) > 1:
            raise InputError("the archive is asked by one process: give no jobs or scheduler")
        jobs = 1
    if fetch_xp and xp is not None:
        raise InputError("give xp or fetch_xp, not both")
    run = Run(output, overwrite, jobs, scheduler, progress)
    given = as_list(inputs)
    files, missing = find_files(given, run.own_names)
    refuse_input_as_output(output, model if isinstance(model, list | tuple) else [model])
    if run.output and len(given) == len(files) == 1 and Path(given[0]).expanduser() == run.output:
        if extra := io.extra_content(run.output):
            raise InputError(
                f"{output} holds {extra} besides its table, which replacing it would lose. "
                "Choose another output"
            )
    else:
        refuse_input_as_output(output, (file.path for file in files))
    as_typed = output is not None and io.output_format(output) in ("csv", "tsv")
    job = FlagJob(as_model(model), fetch_missing, fetch_xp, as_typed, chunk_size)
    if fetch_xp or xp is not None:
        job.model.check_takes_xp()
    if xp is not None:
        job.xp, unusable = _temperatures(xp, run)
        missing += unusable
    return run(job, files, missing)


def _temperatures(xp: object, run: Run) -> tuple[RowsById, list[Failure]]:
    """The temperatures from XP spectra, and the files of them that could not be used."""
    from .fitting import fit_files

    items: Sequence[Any] = xp if isinstance(xp, list | tuple) else [xp]
    if not all(isinstance(item, str | os.PathLike) for item in items):
        return xp_temperatures(xp), []
    refuse_input_as_output(run.output, (file.path for file in find_files(items)[0]))
    report = fit_files([Path(item) for item in items], product="xp", jobs=run.jobs)
    if report.table is None:
        raise InputError(f"none of the XP files can be used. {report.failures[0]}")
    return xp_temperatures(report.table), report.failures


@dataclass
class FlagJob:
    """The temperature flag, as a `~gaiaspec_specutils.batch.tasks.Job`.

    The user's columns stay in Arrow from the input to the output. With ``as_typed``, those of a
    CSV file even stay text.
    """

    model: TeffQualityModel
    fetch_missing: bool
    fetch_xp: bool
    as_typed: bool
    chunk_size: int
    xp: RowsById | None = None
    row_bytes: int = 200
    tallied: str = "teff_quality"

    def settings(self) -> dict[str, object]:
        xp = None
        if self.xp is not None:
            xp = zlib.crc32(self.xp.ids.tobytes() + self.xp.values.tobytes())
        return {
            "the command": "flag",
            "model": self.model.fingerprint,
            "fetch_missing": self.fetch_missing,
            "fetch_xp": self.fetch_xp,
            "xp": xp,
        }

    def divisible(self, path: str) -> bool:
        return True

    def read(self, item: Input, groups: Sequence[int] | None) -> Iterator[tuple[pa.Table, float]]:
        assert isinstance(item, File)
        tables: Iterator[pa.Table]
        if self.fetch_missing and io.is_id_list(item.path):
            ids = io.to_arrow(Table({"source_id": io.read_ids(item.path)}))
            tables = (ids.slice(n, self.chunk_size) for n in range(0, len(ids), self.chunk_size))
        else:
            tables = io.iter_arrow(
                item.path, self.chunk_size, groups=groups, as_typed=self.as_typed
            )
        for table in tables:
            yield table, len(table) * max(1, table.num_columns / _USUAL_COLUMNS) / self.chunk_size

    def process(self, pieces: Sequence[pa.Table], names: Sequence[str]) -> pa.Table:
        return merged([self._flagged(rows) for rows in pieces])

    def _flagged(self, rows: pa.Table) -> pa.Table:
        table = _gaia_table(rows)
        fetch = {"fetch_missing": self.fetch_missing, "fetch_xp": self.fetch_xp}
        result = add_teff_quality(table, model=self.model, xp=self.xp, **fetch)
        own = {name for name in rows.column_names if not OUTPUT_NAME.fullmatch(name)}
        new = [result[name] for name in result.colnames if name not in own]
        teff = gaia_columns(result, ["teff_gspphot"])["teff_gspphot"]
        new.append(Column(np.isnan(teff), NO_TEMPERATURE))
        added = io.to_arrow(Table(new, meta=result.meta, copy=False))
        sources = {name: rows if name in own else added for name in result.colnames}
        sources[NO_TEMPERATURE] = added
        fields = [source.field(name) for name, source in sources.items()]
        columns = [source[name] for name, source in sources.items()]
        return pa.table(columns, schema=pa.schema(fields, added.schema.metadata))


class _Borrowed(Table):
    """Columns that nobody writes to, so that a copy need not copy their values."""

    def copy(self, copy_data: bool = False) -> Table:
        return super().copy(copy_data)


def _gaia_table(rows: pa.Table) -> Table:
    """The columns that could be Gaia's, as a Table.

    The names of the others help to tell which catalogue it is, so they are there too, filled with
    text that cannot be taken for a value.
    """
    names = rows.column_names
    numbers = {each.name for found in candidates(tuple(names)).values() for each in found}
    words = {*id_columns(names), *(name for name in names if "designation" in name.lower())}
    columns = []
    for field, values in zip(rows.schema, rows.columns, strict=True):
        if field.name in words:
            columns.append(_column(field, values))
        elif field.name in numbers:
            columns.append(_float_column(field, values))
        else:
            columns.append(Column(np.broadcast_to("?", len(rows)), field.name, copy=False))
    return _Borrowed(columns, meta=io.table_meta(rows.schema), copy=False)


def _column(field: pa.Field, values: pa.ChunkedArray) -> Column:
    return io.from_arrow(pa.table([values], schema=pa.schema([field])))[field.name]


def _float_column(field: pa.Field, values: pa.ChunkedArray) -> Column:
    """With NaN in the gaps, which is far quicker than a mask."""
    try:
        floats = values if pa.types.is_floating(field.type) else values.cast(pa.float64())
    except pa.ArrowException:  # the catalog's reader parses it, or names the cell at fault
        return _column(field, values)
    return Column(floats.to_numpy(), copy=False, **column_details(field))
