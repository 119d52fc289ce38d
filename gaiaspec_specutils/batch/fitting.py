"""Fitting files of spectra."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from astropy.table import Column, Table

from ..constraints.photometry import Photometry
from ..exceptions import InputError
from ..io import SpectrumBatch, is_compact, iter_spectra, stack_batches, to_arrow
from ..io.paths import PathLike
from ..io.source import Source
from ..rvs.fitter import RVSFitter
from ..rvs.functions import DIAGNOSTICS, ModelLike
from .inputs import Failure, File, find_spectra
from .merge import merged
from .plan import Unit
from .run import Report, Run
from .schedule import Progress

#: Stars to a part, with the diagnostics. Labels alone are quicker, and get larger parts.
CHUNK_STARS, _LABELS_ONLY_FACTOR = 500, 4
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
    fitter = RVSFitter(model, resolving_power=resolving_power, medium=medium, threads=1)
    photometry = None if photometry is None else Photometry.of(photometry)
    chunk_size = CHUNK_STARS * (_LABELS_ONLY_FACTOR if labels_only else 1)
    return run(FitJob(fitter, labels_only, photometry, chunk_size), found, failures)


class _Piece(NamedTuple):
    """Some stars, and for each the number of its file and of its batch in that file."""

    batch: SpectrumBatch
    places: np.ndarray


@dataclass
class FitJob:
    """The fit, as a `~gaiaspec_specutils.batch.tasks.Job`."""

    fitter: RVSFitter
    labels_only: bool
    photometry: Photometry | None
    chunk_size: int
    tallied = "flags"

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "the command": "fit",
            "the model": self.fitter.model.fingerprint,
            "labels_only": self.labels_only,
            "resolving_power": self.fitter.resolving_power,
            "medium": self.fitter.medium,
            "photometry": None if self.photometry is None else self.photometry.fingerprint,
            "the chunk size": self.chunk_size,
        }

    def divisible(self, source: Source) -> bool:
        return is_compact(source.name)

    def chunks(self, unit: Unit) -> Iterator[SpectrumBatch]:
        (item,) = unit.inputs
        if not (isinstance(item, File) and unit.groups):
            yield from item.spectra(self.chunk_size)
            return
        yield from iter_spectra(item.path, self.chunk_size, groups=unit.groups)

    def process(self, chunk: SpectrumBatch, name: Any) -> Table:
        diagnostics = () if self.labels_only else DIAGNOSTICS
        result = self.fitter(chunk, photometry=self.photometry, diagnostics=diagnostics)
        table = Table(result.table, copy=False)
        table["file"] = Column(np.broadcast_to(name, len(table)), description=_FILE)
        return table

    def whole(self, unit: Unit) -> Iterator[pa.Table | Failure]:
        """Stack the files that share a grid, fit each stack, and put the rows back in order."""
        stacks, errors = self._read(unit)
        names = np.array([file.name for file in unit.inputs])
        tables, places = [], []
        for stack in stacks:
            place = np.concatenate([piece.places for piece in stack])
            try:
                table = self.process(stack_batches([p.batch for p in stack]), names[place[:, 0]])
            except InputError as error:
                errors |= dict.fromkeys(place[:, 0].tolist(), error)
            else:
                tables.append(to_arrow(table))
                places.append(place)
        if tables:
            files, batches = np.concatenate(places).T
            order = np.lexsort((batches, files))
            if len(kept := order[~np.isin(files[order], list(errors))]):
                yield merged(tables).take(kept)
        yield from (unit.inputs[number].failure(errors[number]) for number in sorted(errors))

    def _read(self, unit: Unit) -> tuple[list[list[_Piece]], dict[int, InputError]]:
        """The files' spectra by grid, and the errors by file."""
        stacks, errors = defaultdict(list), {}
        for number, file in enumerate(unit.inputs):
            try:
                for index, batch in enumerate(list(file.spectra(self.chunk_size))):
                    places = np.tile([number, index], (len(batch), 1))
                    stacks[batch.wavelength.tobytes()].append(_Piece(batch, places))
            except InputError as error:
                errors[number] = error
        return list(stacks.values()), errors
