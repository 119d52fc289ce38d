"""One round of training: the regression, and the errors that its left-out stars show."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from ..cannon.fit import coverage
from ..cannon.fit.binning import BinnedSpectra, Binning
from ..cannon.fit.grid import Grid, Observations
from ..cannon.fit.solver.forward import LeftOut
from ..cannon.model.core import SpectralModel
from ..cannon.model.regression import Regression
from ..cannon.model.surface import Surface
from ..exceptions import InputError, MissingDataWarning
from ..io import SpectrumBatch
from ..rvs import screening
from ..rvs.model import CannonModel
from ..rvs.options import checked_resolving_power
from ..version import __version__
from . import errors as training_errors
from .methods import METHODS, check_method, check_normalised
from .preparation import Preparation, Prepared, outside
from .training_set import TrainingSet, pack_ids

#: Stars handled at once, which bounds the working memory.
CHUNK_STARS = 2000
#: The errors are calibrated on the leave-one-out fits of at most this many stars.
CALIBRATION_STARS = 200
#: The fits that only measure the scatter need not reach their very minimum.
ROUGH_FIT: dict[str, Any] = {"tolerance": 1.0, "max_steps": 5}


class Training:
    """The regression of a training set, from which come its model and the leave-one-out ones.

    Attributes
    ----------
    rows
        The stars that are trained on: those with labels and usable data.
    coordinates, kernel
        For every star: its labels' coordinates, and its kernel in the density or -1.
    """

    def __init__(self, stars: TrainingSet, degree: int, method: str) -> None:
        check_method(method, degree, stars.names)
        self.stars, self.method, self.settings = stars, method, METHODS[method].settings
        self.bins = Binning(stars.batch.wavelength, self.settings)
        self.rows, binned = self._usable()
        self.scaling = coverage.checked_scaling(stars.names, stars.values[self.rows], degree)
        self.degree, self.coordinates = int(degree), self.scaling.coordinates(stars.values)
        self.kernel = np.full(len(stars.batch), -1)
        self.kernel[self.rows] = coverage.kernel_index(len(self.rows))
        self._regression = Regression(len(stars.names), degree, len(self.bins.pixel_wavelength))
        self._regress(binned)

    def model(self, scatter_spectra: Any, resolving_power: float | None, name: str) -> CannonModel:
        """The calibrated model. See `train_model` for the arguments."""
        core, paper = self._uncalibrated(), self.method == "paper"
        resolving_power, scatter = checked_resolving_power(resolving_power), None
        if scatter_spectra is not None:
            scatter = training_errors.bright_star_scatter(core, scatter_spectra, paper)
        core = self._calibrated(core, scatter)
        labels = dict(zip(self.stars.names, self.stars.values.T, strict=True))
        ranges = screening.bundled_ranges(self.stars.batch, self.rows, labels, resolving_power)
        provenance = {
            "name": name,
            "trained_on": "the spectra and labels given to CannonModel.train",
            "package_version": __version__,
            "method": self.method,
            "stars": len(self.rows),
            "star_ids": pack_ids(self.stars.batch.source_id[self.rows], {}),
            "scatter_from": "the training stars" if scatter is None else "bright stars",
            screening.SCREEN: ranges,
        }
        if resolving_power is not None:
            provenance["resolving_power"] = resolving_power
        return CannonModel(replace(core, provenance=provenance))

    def downdates(self, rows: np.ndarray) -> np.ndarray:
        """What the binned basis loses without each of these stars: (stars, terms, bins)."""
        result = np.zeros((len(rows), len(self._basis), len(self.bins)), np.float32)
        trained = np.isin(rows, self.rows)
        if trained.any():
            rows = rows[trained]
            _, flux, weight = self._prepare(rows, None)
            pull = self._pull(rows, flux, weight)
            lost = self._regression.downdates(self.coordinates[rows], pull, weight)
            result[trained] = self.bins.mean(lost)
        return result

    def _batch(self, rows: np.ndarray) -> SpectrumBatch:
        batch = self.stars.batch
        return batch if len(rows) == len(batch) else batch[rows]

    def _bin(self, rows: np.ndarray) -> BinnedSpectra:
        batch = self._batch(rows)
        return self.bins(batch.flux, batch.error)

    def _usable(self) -> tuple[np.ndarray, BinnedSpectra | None]:
        """The stars with labels and data, and their bins if they are few enough to keep."""
        labelled = np.flatnonzero(np.isfinite(self.stars.values[:, 0]))
        parts = []
        for rows in np.array_split(labelled, -(-len(labelled) // CHUNK_STARS) or 1):
            binned = self._bin(rows)
            usable = np.isfinite(binned.scale)
            binned = binned if usable.all() else binned[usable]
            parts.append(rows[usable])
            if self.settings.continuum_degree is None:
                check_normalised(binned)
        kept = np.concatenate(parts)
        if lost := len(labelled) - len(kept):
            message = (
                f"{lost} of {len(labelled)} spectra have no usable data, and are not trained on"
            )
            warnings.warn(message, MissingDataWarning, stacklevel=5)
        return kept, binned if len(parts) == 1 else None

    def _regress(self, binned: BinnedSpectra | None) -> None:
        """Sum the normal equations over interleaved chunks. The first teaches the preparation."""
        chunks = -(-len(self.rows) // CHUNK_STARS)
        first = self.rows[::chunks]
        binned = self._bin(first) if binned is None else binned
        design, labels = self._regression.terms(self.coordinates[first]), len(self.stars.names)
        self._preparation = Preparation(self.bins, self.settings, design, labels, binned)
        counts = np.zeros(len(self.bins.pixel_wavelength))
        for chunk in range(chunks):
            rows = self.rows[chunk::chunks]
            prepared, flux, weight = self._prepare(rows, None if chunk else binned)
            self._regression.add(self.coordinates[rows], flux, weight)
            counts += np.count_nonzero(weight, axis=0)
            if chunk == 0:
                some = coverage.spread_rows(len(rows), CALIBRATION_STARS)
                self._sample = rows[some], prepared[some], flux[some], weight[some]
                self._correlation = binned.correlation[some]
        self._basis = self._regression.solve()
        self._covered = counts >= max(len(self._basis) + 2, len(self.rows) / 3)
        if self._covered.mean() < 0.25:
            raise InputError(
                f"only {self._covered.sum()} pixels have data in enough of the {len(self.rows)} "
                "training spectra: they must cover the same wavelengths"
            )

    def _prepare(
        self, rows: np.ndarray, binned: BinnedSpectra | None
    ) -> tuple[Prepared, np.ndarray, np.ndarray]:
        design, batch = self._regression.terms(self.coordinates[rows]), self._batch(rows)
        prepared = self._preparation(design, self._bin(rows) if binned is None else binned)
        return prepared, *self._preparation.pixels(prepared, batch.flux, batch.error)

    def _pull(self, rows: np.ndarray, flux: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return weight * (flux - self._regression.terms(self.coordinates[rows]) @ self._basis)

    def _uncalibrated(self) -> SpectralModel:
        """The model on the covered pixels. Gaps between them are bridged, and never fitted."""
        pixels, covered, labels = self.bins.pixel_wavelength, self._covered, len(self.stars.names)
        first, last = np.flatnonzero(covered)[[0, -1]]
        wavelength = pixels[first : last + 1]
        basis = [np.interp(wavelength, pixels[covered], each[covered]) for each in self._basis]
        edges = np.flatnonzero(np.diff(covered, prepend=True, append=True)).reshape(-1, 2)
        reach = self.bins.step * self.bins.size / 2
        gaps = tuple((float(pixels[a] - reach), float(pixels[b - 1] + reach)) for a, b in edges)
        coordinates, method = self.coordinates[self.rows], METHODS[self.method]
        return SpectralModel(
            scaling=self.scaling,
            surface=Surface.plain(labels, self.degree),
            wavelength=wavelength,
            basis=np.array(basis),
            scatter=self._per_pixel(self._preparation.scatter, wavelength),
            domain=coverage.training_domain(
                self.scaling, coordinates, method.margin, method.density_limit
            ),
            floor=np.zeros((1, labels)),
            settings=replace(self.settings, masked=self.settings.masked + gaps),
            thresholds=dict(method.thresholds),
        )

    def _per_pixel(self, variance: np.ndarray, wavelength: np.ndarray) -> np.ndarray:
        scatter = np.repeat(np.sqrt(variance), self.bins.size)
        return np.interp(wavelength, self.bins.pixel_wavelength, scatter)[None]

    def _calibrated(self, core: SpectralModel, scatter: np.ndarray | None) -> SpectralModel:
        """Add what follows from leave-one-out fits of a sample, downdated bin by bin.

        The regression's own scatter includes the errors of the training labels, which a fit
        absorbs. So unless a scatter is given, it is measured again about the fits.
        """
        rows, prepared, flux, weight = self._sample
        reference, mean = self.coordinates[rows], self.bins.mean
        at_rest = replace(core, settings=replace(core.settings, max_velocity=0.0))
        grid = Grid(at_rest, self.stars.batch.wavelength)
        pull = mean(self._pull(rows, flux, weight))
        lost = self._regression.binned(mean).downdates(reference, pull, mean(weight))
        left_out = LeftOut.of(lost, self.kernel[rows])
        unfitted = np.where(outside(self.bins.wavelength, core.settings.masked), 0, np.inf)

        def observed(scatter: np.ndarray) -> Observations:
            binned = mean(np.interp(self.bins.pixel_wavelength, core.wavelength, scatter))
            extra = np.tile((binned**2 + unfitted).astype(np.float32), (len(rows), 1))
            scale = np.ones(len(rows))
            return Observations(prepared.flux, prepared.variance, extra, self._correlation, scale)

        # From its own labels a star would find a flattering minimum, so all start at the centre.
        start = np.zeros((len(rows), len(grid.continuum) + reference.shape[1] + 1))
        start[:, 0] = len(grid.continuum) > 0
        if scatter is None:
            seen = observed(core.scatter[0])
            problem = grid.problem(seen, left_out)
            start = problem.minimise(start[:, None], **ROUGH_FIT).parameters[:, 0]
            residual = seen.flux - problem(start).model
            variance = training_errors.residual_variance(
                residual, seen.variance, self._coefficient_variance(seen.variance)
            )
            scatter = self._per_pixel(variance, core.wavelength)[0]
        found = grid.solve(observed(scatter), start, left_out)
        errors, miss = self.stars.errors[rows] / self.scaling.scale, found.coordinates - reference
        training_errors.check_learned(reference, miss)
        return replace(
            core,
            scatter=scatter[None],
            floor=training_errors.error_floor(core, found, reference, errors)[None],
            thresholds=core.thresholds | training_errors.fit_thresholds(found),
            trusted=training_errors.trusted_ranges(core, self.coordinates[self.rows], miss),
        )

    def _coefficient_variance(self, variance: np.ndarray) -> np.ndarray:
        """What the training spectra's noise leaves in the model, for a typical star."""
        terms, precision = len(self._basis), np.mean(1 / variance, axis=0)
        return terms / (len(self.rows) - terms) / np.maximum(precision, 1.0)
