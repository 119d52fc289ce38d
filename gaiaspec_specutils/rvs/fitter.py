"""The fitter: configured once, called many times."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from os import PathLike
from typing import Any, TypeVar

import numpy as np

from ..cannon.fit.single import GridFitter
from ..catalog.results import Findings
from ..exceptions import InputError
from ..io import SpectrumBatch, to_batches
from ..threads import default_threads, linear_algebra, ordered_map
from .chunk import ChunkFit, Diagnostic, Labels, fit_chunk, grid_for
from .guards import double_lined, guarded
from .medium import vacuum_wavelength
from .model import CannonModel, as_model
from .options import checked_resolving_power
from .posterior import posterior
from .result import BestFit, FitResult
from .screening import screened

#: Pixels fitted at once by one thread, which bounds the working memory.
CHUNK_PIXELS = 1_300_000
#: Labels alone need far less memory. Large chunks then spend little time in the interpreter, where
#: threads wait for each other.
LABELS_ONLY_PIXELS = 12_100_000

T = TypeVar("T")


@dataclass(init=False)
class RVSFitter:
    """Fits spectra with a `CannonModel`. It can be pickled, and so sent to workers.

    Parameters
    ----------
    model : `CannonModel` or path, optional
        The default is the bundled model.
    resolving_power : float, optional
        For another instrument: a Gaussian profile of this resolving power replaces that of RVS.
    medium : {"vacuum", "air"}
        Of the wavelengths.
    isochrone_prior : bool
        Weigh the labels by where stars lie on isochrones, if the model has such a prior, as the
        bundled one does. False gives the labels of the spectrum alone.
    threads : int, optional
        For large stacks. The default is as many as NumPy's linear algebra may use, up to four.

    Examples
    --------
    >>> import gaiaspec_specutils as gs
    >>> star = dict(teff=5400, logg=4.5, fe_h=0.1, alpha_fe=0, vbroad=5)
    >>> result = gs.RVSFitter()(gs.simulate_rvs(star, seed=1))
    >>> len(result.table), result.covariance.shape, result.model_spectra().shape
    (1, (1, 5, 5), (2401,))
    """

    model: CannonModel
    resolving_power: float | None
    medium: str
    isochrone_prior: bool
    threads: int | None

    def __init__(
        self,
        model: CannonModel | str | PathLike[str] | None = None,
        *,
        resolving_power: float | None = None,
        medium: str = "vacuum",
        isochrone_prior: bool = True,
        threads: int | None = None,
    ) -> None:
        if medium not in ("vacuum", "air"):
            raise InputError(f"medium must be 'vacuum' or 'air', not {medium!r}")
        if threads is not None and threads < 1:
            raise InputError(f"threads must be 1 or more, not {threads!r}")
        if not isinstance(isochrone_prior, bool | np.bool_):
            raise InputError(f"isochrone_prior must be True or False, not {isochrone_prior!r}")
        self.model = as_model(model)
        self.resolving_power = checked_resolving_power(resolving_power)
        self.medium, self.isochrone_prior, self.threads = medium, bool(isochrone_prior), threads

    def __call__(
        self,
        spectrum: Any,
        *,
        priors: Any = None,
        photometry: Any = None,
        diagnostics: Sequence[Diagnostic] = (),
    ) -> FitResult:
        """Fit one star or many. See `fit_labels` for the arguments.

        Each of the ``diagnostics`` adds its columns and flags to the table.
        """

        def summarise(chunk: ChunkFit) -> tuple[Labels, Findings, BestFit]:
            findings = chunk.summary
            for diagnostic in diagnostics:
                findings |= diagnostic(chunk)
            if "binary_candidate" not in findings.flags:
                findings |= double_lined(chunk)
            return chunk.labels, findings, BestFit.of(chunk)

        parts = self.map(summarise, spectrum, CHUNK_PIXELS if diagnostics else LABELS_ONLY_PIXELS)
        labels = Labels.join([part[0] for part in parts])
        findings = Findings.join([part[1] for part in parts])
        best_fits = [part[2] for part in parts]
        labels, findings = posterior(
            self.model.core,
            labels,
            findings,
            np.ma.concatenate([best.source_id for best in best_fits]),
            priors=priors,
            photometry=photometry,
            isochrone_prior=self.isochrone_prior,
        )
        meta = {"medium": self.medium, "profile": self.resolving_power or "RVS"}
        return FitResult(self.model, labels, findings, best_fits, spectrum, meta)

    def map(
        self, function: Callable[[ChunkFit], T], spectrum: Any, pixels: int = CHUNK_PIXELS
    ) -> list[T]:
        """Fit the stars a chunk at a time, and return what a function makes of each chunk.

        Parameters
        ----------
        function : callable
            Given each chunk's fit, with its arrays.
        spectrum
            As for `fit_labels`.
        pixels : int, optional
            About so many are fitted at once.

        Returns
        -------
        list
            The function's results, in the order of the stars.
        """
        chunks = list(self._chunks(spectrum, pixels))
        if not chunks:
            raise InputError("there are no spectra to fit")

        def work(chunk: tuple[GridFitter, SpectrumBatch]) -> T:
            return function(guarded(screened(fit_chunk(*chunk), self.resolving_power)))

        # Grids are prepared one at a time, since there may be one for every star.
        prepared = ((grid_for(self.model, each, self.resolving_power), each) for each in chunks)
        threads = min(self.threads or default_threads(), len(chunks))
        with linear_algebra().limit(limits=1):
            return list(ordered_map(work, prepared, threads))

    def _chunks(self, spectrum: Any, pixels: int) -> Iterator[SpectrumBatch]:
        for batch in to_batches(spectrum, estimate_errors=self.resolving_power is not None):
            if self.medium == "air":
                batch = replace(batch, wavelength=vacuum_wavelength(batch.wavelength))
            # An even number of equal chunks, whatever the threads, so that results do not vary.
            pairs = -(-batch.flux.size // (2 * pixels))
            chunks = min(len(batch), 2 * pairs) if 2 * batch.flux.size > pixels else 1
            for start, stop in pairwise(np.arange(chunks + 1) * len(batch) // chunks):
                yield batch[start:stop]
