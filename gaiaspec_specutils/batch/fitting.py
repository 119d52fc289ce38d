"""Fitting files of spectra."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from astropy.table import QTable

from ..cannon.model.instrument import RVS
from ..exceptions import InputError
from ..io import PathLike, SpectrumBatch, file_product, is_compact, to_arrow
from .destination import refuse_input_as_output
from .executors import Scheduler
from .inputs import File, Input, find_spectra
from .output import Report
from .run import Progress, Run

if TYPE_CHECKING:
    from astropy.table import Table

    from ..constraints.photometry import Photometry
    from ..rvs.model import CannonModel
    from ..xp import XPModel

_FILES_INSPECTED = 100
_FILE = pa.field(
    "file", pa.string(), metadata={"description": "The file that the spectrum came from"}
)


def fit_files(
    inputs: object = (),
    output: PathLike | None = None,
    *,
    ids: object = None,
    product: str | None = None,
    labels_only: bool = False,
    model: "CannonModel | XPModel | PathLike | None" = None,
    photometry: "Table | Photometry | PathLike | None" = None,
    resolving_power: float | None = None,
    medium: str = "vacuum",
    isochrone_prior: bool = True,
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
    product : {"rvs", "xp"}, optional
        The spectra to fit. By default RVS, unless the first 100 files hold XP spectra and no RVS.
    labels_only : bool
        For RVS, give the columns of `~gaiaspec_specutils.fit_labels`, not of
        `~gaiaspec_specutils.characterize`. XP spectra get those of `~gaiaspec_specutils.fit_xp`.
        A ``file`` column is always added.
    model, photometry
        As for those functions. ``photometry`` may also be a path.
    resolving_power, medium, isochrone_prior
        As for `~gaiaspec_specutils.fit_labels`, for RVS only.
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
        The stars that a worker fits and saves at a time: by default 500, or 2,000 for labels only,
        or 10,000 for XP.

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
    options = {
        "resolving_power": resolving_power,
        "medium": medium,
        "isochrone_prior": isochrone_prior,
    }
    if product not in (None, "rvs", "xp"):
        raise InputError(f"product must be 'rvs' or 'xp', not {product!r}")
    if (product or _product_of(paths)) == "xp":
        job = _xp_job(model, **options)
    else:
        job = rvs_job(labels_only, model, **options)
    if photometry is not None:
        from ..constraints.photometry import Photometry

        job.options["photometry"] = Photometry.of(photometry)
    if chunk_size is not None:
        job.chunk_size = chunk_size
    return run(job, found, missing)


def _product_of(paths: list[str]) -> str:
    """XP if the first files hold XP spectra and no RVS ones."""
    product = "rvs"
    for path in paths[:_FILES_INSPECTED]:
        with suppress(InputError):  # its reader will report the damage
            if (found := file_product(path)) == "rvs":
                return found
            product = found or product
    return product


def rvs_job(labels_only: bool, model: Any, **options: Any) -> "FitJob":
    """The fit of RVS spectra, with its options checked and its model loaded."""
    from ..rvs.fitter import RVSFitter
    from ..rvs.functions import characterize, fit_labels

    fitter = RVSFitter(model, **options)
    options |= {"model": fitter.model, "resolving_power": fitter.resolving_power}
    if labels_only:
        return FitJob("rvs", fit_labels, options, chunk_size=2000, row_bytes=20_000)
    return FitJob("rvs", characterize, options, chunk_size=500, row_bytes=20_000)


def _xp_job(model: Any, **options: Any) -> "FitJob":
    from ..xp import fit_xp
    from ..xp.model import as_model

    defaults = {"resolving_power": None, "medium": "vacuum", "isochrone_prior": True}
    if changed := [name for name, value in options.items() if value != defaults[name]]:
        raise InputError(f"{' and '.join(changed)} can be set only for RVS spectra, not for XP")
    return FitJob("xp", fit_xp, {"model": as_model(model)}, chunk_size=10_000, row_bytes=3000)


@dataclass
class FitJob:
    """A fitting function with its options, as a `~gaiaspec_specutils.batch.tasks.Job`."""

    product: str
    function: Callable[..., QTable]
    options: dict[str, Any]
    chunk_size: int
    row_bytes: int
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
        other_instrument = self.options.get("resolving_power") is not None
        for batch in item.spectra(self.chunk_size, self.product, groups, other_instrument):
            yield batch, max(len(batch), batch.flux.size / RVS.pixels) / self.chunk_size

    def process(self, pieces: Sequence[SpectrumBatch], names: Sequence[str]) -> pa.Table:
        table = to_arrow(self.function(list(pieces), **self.options))
        owners = np.repeat(np.arange(len(pieces)), [len(batch) for batch in pieces])
        return table.append_column(_FILE, pa.array(names).take(owners))
