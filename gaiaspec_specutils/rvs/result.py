"""The result of a fit: its table, covariances and model spectra."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from astropy import units as u
from astropy.table import QTable
from specutils import SpectralAxis, Spectrum, SpectrumList

from ..cannon.fit.estimates import standard_errors
from ..cannon.fit.grid import Legendre
from ..cannon.model.core import SpectralModel
from ..catalog.flags import MASKING, any_of, reliable
from ..catalog.results import Findings, build_table, flag_text, result_meta
from ..io import GaiaSpectrum, SpectrumBatch, to_spectrum
from .chunk import ChunkFit, Labels
from .model import CannonModel, model_flux
from .thresholds import Thresholds


@dataclass
class BestFit:
    """What it takes to draw the best-fitting spectra of some stars, without their data."""

    model: SpectralModel
    basis: np.ndarray
    legendre: Legendre
    wavelength: np.ndarray
    source_id: np.ma.MaskedArray
    scale: np.ndarray
    parameters: np.ndarray

    @classmethod
    def of(cls, chunk: ChunkFit) -> "BestFit":
        """Keep these of a chunk, so that its large arrays can be freed."""
        grid, batch = chunk.grid, chunk.batch
        stars = batch.wavelength, batch.source_id, chunk.scale, chunk.found.parameters
        return cls(grid.model, grid.basis, grid.legendre, *stars)

    def flux(self, normalised: bool = False) -> np.ndarray:
        """The model at the batch's pixels, in the unit of its flux unless ``normalised``."""
        terms = self.legendre.terms
        continuum, coordinates, velocity = np.split(np.nan_to_num(self.parameters), [terms, -1], 1)
        flux = model_flux(self.model, self.basis, coordinates, velocity[:, 0], self.wavelength)
        if terms and not normalised:
            flux *= self.scale[:, None] * (continuum @ self.legendre(self.wavelength))
        flux[np.isnan(self.scale)] = np.nan
        return flux


@dataclass
class _Layout:
    """How the stars were laid out in a ``Spectrum``, without its data."""

    spectral_axis: SpectralAxis
    axis: int
    shape: tuple[int, ...]
    unit: u.UnitBase

    @classmethod
    def of(cls, spectrum: Spectrum) -> "_Layout":
        axis = spectrum.spectral_axis_index
        shape = np.moveaxis(spectrum.data, axis, -1).shape
        return cls(spectrum.spectral_axis, axis, shape, spectrum.unit)

    def filled(self, flux: np.ndarray, ids: np.ma.MaskedArray, normalised: bool) -> GaiaSpectrum:
        """The spectrum that has these rows of flux, which are in ascending wavelength."""
        first, last = self.spectral_axis[[0, -1]].to_value(u.nm)
        flux = (flux if first < last else flux[:, ::-1]).reshape(self.shape)
        ids = ids.reshape(self.shape[:-1])
        return GaiaSpectrum(
            flux=np.moveaxis(flux, -1, self.axis) << (u.one if normalised else self.unit),
            spectral_axis=self.spectral_axis,
            spectral_axis_index=self.axis,
            meta={"source_id": ids if ids.ndim else ids.tolist()},
        )


class FitResult:
    """What `RVSFitter` returns. Everything has one row per star, in the order given.

    Attributes
    ----------
    model : `CannonModel`
    """

    def __init__(
        self,
        model: CannonModel,
        labels: Labels,
        findings: Findings,
        best_fits: list[BestFit],
        source: Any,
        meta: dict[str, Any],
    ) -> None:
        self.model = model
        self._labels, self._findings, self._best_fits = labels, findings, best_fits
        self._layout = _Layout.of(source) if isinstance(source, Spectrum) else None
        self._meta = meta
        self._ids = np.ma.concatenate([best.source_id for best in best_fits])
        self._masked = any_of(findings.flags, MASKING)

    def __len__(self) -> int:
        return len(self._labels)

    @cached_property
    def table(self) -> QTable:
        """The labels, their errors, the fit's statistics and the flags."""
        scaling = self.model.core.scaling
        coordinates = self._hidden(self._labels.coordinates)
        parts = {
            "": scaling.labels(coordinates),
            "_error": self._errors(self._labels.covariance),
            "_error_stat": self._errors(self._labels.covariance_stat),
        }
        values = {"source_id": self._ids}
        for i, name in enumerate(scaling.names):
            values |= {name + suffix: part[:, i].copy() for suffix, part in parts.items()}
        values |= self._findings.values
        for name in ("velocity", "velocity_error_stat"):
            values[name] = self._hidden(values[name])

        flags = dict(self._findings.flags)
        if "logg" in scaling.names:
            limit = Thresholds.of(self.model.core).evolved_logg
            flags["evolved"] = values["logg"] + values["logg_error"] < limit
        flags = dict(sorted(flags.items(), key=lambda flag: flag[0].endswith("_verdict")))
        values |= {"reliable": reliable(flags), "flags": flag_text(flags)}
        meta = result_meta(self.model.name) | self._meta
        return build_table(values, self._findings.descriptions, meta)

    @property
    def covariance(self) -> np.ndarray:
        """The total covariance of the labels, (stars, labels, labels); NaN where they are masked.

        The order is ``model.label_names``, the units are the table's, and the diagonal is the
        square of the ``_error`` columns.
        """
        return self._in_label_units(self._labels.covariance)

    @property
    def covariance_stat(self) -> np.ndarray:
        """As `covariance`, from noise alone."""
        return self._in_label_units(self._labels.covariance_stat)

    def model_spectra(self, normalised: bool = False) -> Spectrum | SpectrumList:
        """The spectra that fit best, before any prior, even where the labels are masked.

        They have the shape, spectral axis and flux unit of a ``Spectrum`` that was fitted; other
        inputs give a ``SpectrumList`` with a spectrum per star, on vacuum wavelengths in nm.

        Parameters
        ----------
        normalised : bool
            Leave out the fitted continuum.

        Returns
        -------
        `~specutils.Spectrum` or `~specutils.SpectrumList`
        """
        fluxes = [best.flux(normalised) for best in self._best_fits]
        if self._layout is not None:
            return self._layout.filled(np.concatenate(fluxes), self._ids, normalised)
        spectra = SpectrumList()
        for best, flux in zip(self._best_fits, fluxes, strict=True):
            batch = SpectrumBatch(best.wavelength, flux, np.zeros_like(flux), best.source_id)
            spectra += [to_spectrum(batch[i : i + 1], single=True) for i in range(len(batch))]
        return spectra

    def _hidden(self, values: np.ndarray) -> np.ndarray:
        return np.where(self._masked, np.nan, values.T).T

    def _errors(self, covariance: np.ndarray) -> np.ndarray:
        sigma = standard_errors(covariance)
        return self.model.core.scaling.errors(self._hidden(self._labels.coordinates), sigma)

    def _in_label_units(self, covariance: np.ndarray) -> np.ndarray:
        slope = self._errors(covariance) / standard_errors(covariance)
        return covariance * slope[:, :, None] * slope[:, None, :]
