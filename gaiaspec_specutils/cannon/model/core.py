"""Everything that a trained spectral model holds, as plain arrays."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...exceptions import InputError
from ..settings import FitSettings
from .density import Density
from .instrument import RVS
from .profile import Profile
from .scaling import Scaling
from .surface import Surface


@dataclass(frozen=True)
class Domain:
    """Where a model may be evaluated, in its coordinates.

    Attributes
    ----------
    lower, upper : (labels,)
        Hard bounds.
    density, density_limit
        A fit is pushed back where the base-10 logarithm of the density is below the limit.
    anchors : (points, labels)
        Starting guesses that sample the whole domain.
    """

    lower: np.ndarray
    upper: np.ndarray
    density: Density
    density_limit: float
    anchors: np.ndarray


@dataclass(frozen=True, eq=False)
class SpectralModel:
    """``flux = surface(scaling.coordinates(labels)) @ basis``.

    Attributes
    ----------
    wavelength : (pixels,)
        Vacuum, rest frame, nm.
    basis : (components, pixels)
    scatter : (regimes, pixels)
        The model's own error, as a share of the continuum.
    floor : (regimes, labels)
        The systematic error of each label, in coordinates.
    profile
        The RVS line-spread function, still to be applied to a synthetic basis. None if the model
        was trained on observed spectra, which already carry it.
    thresholds
        The limits behind the flags, by name.
    trusted
        For some labels, the range outside which a fit is masked.
    provenance
        How the model was made; anything that JSON can hold.
    correction
        The first and the end of the components that are an empirical correction to the others.
    population
        The isochrone prior: the density of stars over the leading coordinates.
    patterns : (patterns, pixels)
        Shapes by which ground-based spectra depart from the model, each at its typical size.
    """

    scaling: Scaling
    surface: Surface
    wavelength: np.ndarray
    basis: np.ndarray
    scatter: np.ndarray
    domain: Domain
    floor: np.ndarray
    profile: Profile | None = None
    settings: FitSettings = field(default_factory=FitSettings)
    thresholds: dict[str, float] = field(default_factory=dict)
    trusted: dict[str, tuple[float, float]] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)
    correction: tuple[int, int] | None = None
    population: Density | None = None
    patterns: np.ndarray | None = None

    def with_correction(self, coefficients: np.ndarray, basis: np.ndarray) -> "SpectralModel":
        """The model with more components, which are its empirical correction.

        ``coefficients`` (regimes, terms, components) may lack the terms of the highest degrees.
        """
        own, count = self.surface.coefficients, len(self.basis)
        added = np.pad(coefficients, ((0, 0), (0, own.shape[1] - coefficients.shape[1]), (0, 0)))
        return replace(
            self,
            surface=replace(self.surface, coefficients=np.dstack([own, added.astype(own.dtype)])),
            basis=np.vstack([self.basis, basis], dtype=self.basis.dtype),
            correction=(count, count + len(basis)),
        )

    def without_correction(self) -> "SpectralModel":
        """The model without its empirical correction."""
        layer = slice(*self.correction or (0, 0))
        surface = replace(self.surface, coefficients=np.delete(self.surface.coefficients, layer, 2))
        return replace(
            self, surface=surface, basis=np.delete(self.basis, layer, 0), correction=None
        )

    def observed_basis(self, resolving_power: float | None = None) -> np.ndarray:
        """The basis as RVS sees it or, given a resolving power, through a Gaussian profile."""
        if resolving_power is None:
            profile = self.profile
        elif self.profile is not None:
            profile = Profile(resolving_power)
        else:
            profile = self._degrading_profile(resolving_power)
        return self.basis if profile is None else profile(self.wavelength, self.basis)

    def blend(self, per_regime: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
        """Interpolate something that each regime has, such as ``floor``, to given points."""
        weights = self.surface.regimes.weights(coordinates)
        return weights.astype(per_regime.dtype) @ per_regime

    def _degrading_profile(self, resolving_power: float) -> Profile | None:
        native = self.provenance.get("resolving_power", RVS.resolving_power)
        if resolving_power > native:
            raise InputError(
                f"this model was trained on spectra of resolving power {native:g} and can only be "
                f"degraded, but resolving_power is {resolving_power:g}: smooth the spectrum first"
            )
        if resolving_power == native:
            return None
        return Profile((resolving_power**-2 - native**-2) ** -0.5)
