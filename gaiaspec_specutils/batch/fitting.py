"""Fitting files of spectra."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from astropy.table import QTable

from ..cannon.model.instrument import RVS
from ..io import PathLike, SpectrumBatch, is_compact, to_arrow
from .destination import refuse_input_as_output
from .executors import Scheduler
from .inputs import File, Input, find_spectra
from .output import Report
from .run import Progress, Run

if TYPE_CHECKING:
    from astropy.table import Table

    from ..constraints.photometry import Photometry
    from ..rvs.model import CannonModel

_FILE = pa.field(
    "file", pa.string(), metadata={"description": "The file that the spectrum came from"}
)


def fit_files(
    inputs: object = (),
    output: PathLike | None = None,
    *,
    ids: object = None,
    labels_only: bool = False,
    model: "CannonModel | PathLike | None" = None,
    photometry: "Table | Photometry | PathLike | None" = None,
    resolving_power: float | None = None,
    medium: str = "vacuum",
    overwrite: bool = False,
    jobs: int | None = None,
    scheduler: "Scheduler | None" = None,
    progress: Progress | None = None,
    chunk_size: int | None = None,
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
        Replace an existing output.
    jobs : int, optional
        Processes of one thread each. By default, this process does the work, on several threads.
    scheduler : str, ``distributed.Client`` or `concurrent.futures.Executor`, optional
        A Dask cluster or any executor. Its workers must see the inputs and the output's folder at
        the same paths.
    progress : callable, optional
        Called now and then with the rows done and the expected total, or None if that is unknown.
    chunk_size : int, optional
        The stars that a worker fits and saves at a time: by default 500, or 2,000 for labels only.

    Returns
    -------
    `Report`
        Check its ``failures``: an input that cannot be used does not stop the others.

    Examples
    --------
    >>> from gaiaspec_specutils.pipeline import fit_files
    >>> report = fit_files("examples/simulated_dwarf.csv")
    >>> report.rows, report.failures
    (1, [])
    """
    run = Run(output, overwrite, jobs, scheduler, progress)
    found, missing = find_spectra(inputs, ids, run.own_names)
    paths = [item.path for item in found if isinstance(item, File)]
    refuse_input_as_output(output, [*paths, ids, model, photometry])
    function, options = rvs_fit(labels_only, model, resolving_power, medium)
    if photometry is not None:
        from ..constraints.photometry import Photometry

        options["photometry"] = Photometry.of(photometry)
    if chunk_size is None:
        chunk_size = 2000 if labels_only else 500
    return run(FitJob("rvs", function, options, chunk_size), found, missing)


def rvs_fit(
    labels_only: bool,
    model: "CannonModel | PathLike | None",
    resolving_power: float | None,
    medium: str,
) -> tuple[Callable[..., QTable], dict[str, Any]]:
    """The function that fits RVS spectra, and its options, checked and with the model loaded."""
    from ..rvs.fitter import RVSFitter
    from ..rvs.functions import characterize, fit_labels

    fitter = RVSFitter(model, resolving_power=resolving_power, medium=medium)
    options = {"model": fitter.model, "resolving_power": fitter.resolving_power, "medium": medium}
    return fit_labels if labels_only else characterize, options


@dataclass
class FitJob:
    """A fitting function with its options, as a `~gaiaspec_specutils.batch.tasks.Job`."""

    product: str
    function: Callable[..., QTable]
    options: dict[str, Any]
    chunk_size: int
    row_bytes: int = 20_000
    tallied: str = "flags"

    def settings(self) -> dict[str, object]:
        options = {"photometry": None} | self.options
        fingerprints = {name: getattr(each, "fingerprint", each) for name, each in options.items()}
        labels_only = self.function.__name__ == "fit_labels"
        return {"the command": f"fit {self.product}", "labels_only": labels_only, **fingerprints}

    def divisible(self, path: str) -> bool:
        return is_compact(path)

    def read(
        self, item: Input, groups: Sequence[int] | None
    ) -> Iterator[tuple[SpectrumBatch, float]]:
        for batch in item.spectra(self.chunk_size, self.product, groups):
            yield batch, max(len(batch), batch.flux.size / RVS.pixels) / self.chunk_size

    def process(self, pieces: Sequence[SpectrumBatch], names: Sequence[str]) -> pa.Table:
        table = to_arrow(self.function(list(pieces), **self.options))
        owners = np.repeat(np.arange(len(pieces)), [len(batch) for batch in pieces])
        return table.append_column(_FILE, pa.array(names).take(owners))
