"""Fitting files of spectra."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from astropy.table import Column, Table

from ..analysis.fitter import RVSFitter
from ..analysis.functions import DIAGNOSTICS, ModelLike
from ..exceptions import InputError
from ..io import SpectrumBatch, read_table, stack_batches, to_arrow
from ..io.compact import compact_header
from ..io.paths import PathLike
from ..io.source import Source
from .inputs import Failure, File, find_spectra
from .merge import merged
from .plan import Unit
from .row_groups import compact_spectra
from .run import Report, Run
from .schedule import Progress

#: Stars to a part, without and with the diagnostics: a second's work or so at most.
LABEL_CHUNK, FULL_CHUNK = 2000, 500
_FILE = "The file that the spectrum came from"


def fit_files(
    inputs: Any = (),
    output: PathLike | None = None,
    *,
    ids: Any = None,
    labels_only: bool = False,
    model: ModelLike = None,
    photometry: Any = None,
    resolving_power: float | None = None,
    medium: str = "vacuum",
    overwrite: bool = False,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: Progress | None = None,
) -> Report:
    """Fit any number of spectra in constant memory, resumably. This is ``gaiaspec fit``.

    Parameters
    ----------
    inputs : path-like, int or iterable of those
        Files, folders, patterns, Gaia DR3 ids and designations.
    output : path-like, optional
        The extension picks the format. Without it, the result is the report's ``table``.
    ids : optional
        More stars to fetch, in any form that `~gaiaspec_specutils.fetch_rvs` takes.
    labels_only : bool
        Give the columns of `~gaiaspec_specutils.fit_labels`, not of
        `~gaiaspec_specutils.characterize`. Either way a ``file`` column is added.
    model, photometry, resolving_power, medium
        As for `~gaiaspec_specutils.fit_labels`. ``photometry`` may also be a path.
    overwrite : bool
    jobs : int, optional
        Processes of one thread each. By default, this process does the work, on several threads.
    scheduler : str or ``distributed.Client``, optional
        A Dask cluster, whose workers see the inputs and the output's folder at the same paths.
    progress : callable, optional
        Called now and then with the rows done and the expected total, or None if that is unknown.

    Returns
    -------
    `Report`
        Check its ``failures``: an input that cannot be used does not stop the others.
    """
    run = Run.to(output, overwrite=overwrite, jobs=jobs, scheduler=scheduler, progress=progress)
    found, failures = find_spectra(inputs, ids, ignore=run.folder)
    run.protect([*found, ids, model, photometry])
    threads = None if jobs is None and scheduler is None else 1
    fitter = RVSFitter(model, resolving_power=resolving_power, medium=medium, threads=threads)
    if isinstance(photometry, str | os.PathLike):
        photometry = read_table(photometry)
    return run(FitJob(fitter, labels_only, photometry), found, failures)


@dataclass
class FitJob:
    """The fit, as a `~gaiaspec_specutils.pipeline.tasks.Job`."""

    fitter: RVSFitter
    labels_only: bool
    photometry: Any = None
    tallied = "flags"

    def __post_init__(self) -> None:
        self.chunk_size = LABEL_CHUNK if self.labels_only else FULL_CHUNK

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "the command": "fit",
            "the model": self.fitter.model.fingerprint,
            "labels_only": self.labels_only,
            "resolving_power": self.fitter.resolving_power,
            "medium": self.fitter.medium,
            "photometry": None if self.photometry is None else hashlib.sha256(b"").hexdigest(),
            "the chunk size": self.chunk_size,
        }

    def fit(self, batch: SpectrumBatch) -> Table:
        """The result table for some stars."""
        diagnostics = () if self.labels_only else DIAGNOSTICS
        result = self.fitter(batch, photometry=self.photometry, diagnostics=diagnostics)
        return Table(result.table, copy=False)

    def divisible(self, source: Source) -> bool:
        return compact_header(source) is not None

    def chunks(self, unit: Unit) -> Iterator[SpectrumBatch]:
        (source,) = unit.inputs
        if isinstance(source, File) and unit.groups:
            return compact_spectra(source.path, unit.groups, self.chunk_size)
        return source.spectra(self.chunk_size)

    def process(self, chunk: SpectrumBatch, name: Any) -> Table:
        table = self.fit(chunk)
        table["file"] = Column(np.broadcast_to(name, len(table)), description=_FILE)
        return table

    def whole(self, unit: Unit) -> Iterator[pa.Table | Failure]:
        """Stack the files that share a grid, fit each stack, and put the rows back in order."""
        errors: dict[int, InputError] = {}
        stacks = defaultdict(list[tuple[int, int, SpectrumBatch]])
        row = 0
        for number, file in enumerate(unit.inputs):
            try:
                for batch in list(file.spectra(self.chunk_size)):
                    stacks[batch.wavelength.tobytes()].append((number, row, batch))
                    row += len(batch)
            except InputError as error:
                errors[number] = error
        names = np.array([file.name for file in unit.inputs])
        tables, owners, rows = [], [], []
        for stack in stacks.values():
            owner = np.concatenate([np.full(len(batch), number) for number, _, batch in stack])
            try:
                table = self.process(stack_batches([entry[2] for entry in stack]), names[owner])
            except InputError as error:
                errors |= dict.fromkeys(owner.tolist(), error)
                continue
            tables.append(to_arrow(table))
            owners.append(owner)
            rows += [first + np.arange(len(batch)) for _, first, batch in stack]
        if tables:
            order = np.argsort(np.concatenate(rows))
            order = order[~np.isin(np.concatenate(owners)[order], list(errors))]
            if len(order):
                yield merged(tables).take(order)
        yield from (unit.inputs[number].failure(errors[number]) for number in sorted(errors))
