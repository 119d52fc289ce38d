"""The public spectral model."""

from collections.abc import Mapping
from dataclasses import fields, replace
from functools import cache, cached_property, lru_cache
from importlib import import_module, resources
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from astropy import units as u

from ..cannon.model import storage
from ..cannon.model.core import SpectralModel
from ..cannon.model.instrument import RVS
from ..cannon.model.profile import LIGHT_SPEED
from ..cannon.model.templates import interpolate
from ..cannon.settings import FitSettings
from ..catalog.columns import label_columns, optional_column, row_ids
from ..exceptions import InputError
from ..io import GaiaSpectrum, SpectrumBatch, atomic_path, check_output, to_spectrum
from .options import checked_resolving_power

_ROWS_AT_ONCE = 2000


class CannonModel:
    """A generative model of RVS spectra: in each pixel, a polynomial in the labels.

    Get one from `read` or `train`. The bundled model, ``CannonModel.read()``, was trained on
    synthetic spectra and corrected on real ones, most of which are not from RVS.

    Attributes
    ----------
    core
        The model's plain arrays.

    Examples
    --------
    >>> from gaiaspec_specutils import CannonModel
    >>> model = CannonModel.read()
    >>> model(teff=5772, logg=4.44, fe_h=0, alpha_fe=0, vbroad=4).shape
    (2401,)

    References
    ----------
    Ness et al. (2015) introduced The Cannon, and Angelo et al. (2024) applied it to RVS.
    """

    def __init__(self, core: SpectralModel) -> None:
        self.core = core

    @classmethod
    def read(cls, path: str | PathLike[str] | None = None) -> "CannonModel":
        """Read a model file.

        Parameters
        ----------
        path : str or path, optional
            The default is the bundled model.

        Returns
        -------
        `CannonModel`
        """
        if path is None:
            return _bundled()
        with Path(path).expanduser().open("rb") as file:
            return cls(storage.load(file, str(path)))

    def write(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write the model, with its settings, thresholds and provenance, as one ``.npz`` file.

        Parameters
        ----------
        path : str or path
        overwrite : bool
            Replace a file that exists.
        """
        check_output(path, overwrite)
        with atomic_path(path) as temporary, temporary.open("wb") as file:
            storage.save(self.core, file)

    @classmethod
    def train(cls, spectra: Any, labels: Any, degree: int = 2, **options: Any) -> "CannonModel":
        """Train on rest-frame spectra and a table of their labels.

        Parameters
        ----------
        spectra : `~specutils.Spectrum` or list of them
        labels : table or mapping
        degree : int
            Of the polynomial.
        **options
            Those of `~gaiaspec_specutils.training.train.train_model`.

        Returns
        -------
        `CannonModel`
        """
        training = import_module("..training.train", __package__)
        return training.train_model(spectra, labels, degree, **options)

    def with_settings(self, **changes: Any) -> "CannonModel":
        """A copy that is fitted in another way.

        Parameters
        ----------
        **changes
            Fields of `~gaiaspec_specutils.cannon.settings.FitSettings`.

        Returns
        -------
        `CannonModel`
        """
        names = [field.name for field in fields(FitSettings)]
        for name in changes.keys() - names:
            raise InputError(f"{name!r} is not a setting; they are {', '.join(names)}")
        return CannonModel(replace(self.core, settings=replace(self.settings, **changes)))

    @property
    def label_names(self) -> tuple[str, ...]:
        """The labels, in the order used by arrays and covariances."""
        return self.core.scaling.names

    @property
    def degree(self) -> int:
        """The degree of the polynomials."""
        return self.core.surface.degree

    @property
    def settings(self) -> FitSettings:
        """How the model is fitted."""
        return self.core.settings

    @property
    def thresholds(self) -> Mapping[str, float]:
        """The limits behind the flags, where the model has its own."""
        return dict(self.core.thresholds)

    @property
    def provenance(self) -> Mapping[str, Any]:
        """How the model was made."""
        return dict(self.core.provenance)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the whole model, which result tables record."""
        return storage.fingerprint(self.core)

    @property
    def name(self) -> str:
        """What the model is, and its fingerprint."""
        return f"{self.core.provenance.get('name', 'Cannon model')} ({self.fingerprint})"

    def __repr__(self) -> str:
        return f"<CannonModel {self.name}: degree {self.degree} in {', '.join(self.label_names)}>"

    def log_density(self, labels: Any = None, **named: Any) -> np.ndarray:
        """The base-10 logarithm of the density of training labels.

        Parameters
        ----------
        labels : table, row, mapping or array
            One value of each label, or a column of them; they may also be given as keywords.

        Returns
        -------
        `~numpy.ndarray`
            One value for each star.
        """
        values, _ = label_columns(named or labels, self.label_names)
        return self.core.domain.density(self.core.scaling.coordinates(values))[0]

    def __call__(
        self,
        labels: Any = None,
        *,
        wavelength: u.Quantity | None = None,
        resolving_power: float | None = None,
        **named: Any,
    ) -> GaiaSpectrum:
        """The normalised spectra of stars with these labels.

        Parameters
        ----------
        labels : table, row, mapping or array
            One value of each label, or a column of them; they may also be given as keywords.
            ``velocity`` (km/s) and ``source_id`` are used if present.
        wavelength : `~astropy.units.Quantity`, optional
            In vacuum. The default is the RVS grid. Pixels that the model lacks are masked.
        resolving_power : float, optional
            Use a Gaussian profile in place of that of RVS.

        Returns
        -------
        `~gaiaspec_specutils.GaiaSpectrum`
            1-D for scalar labels, and otherwise one row per star.
        """
        batch, single = self.predict(named or labels, wavelength, resolving_power)
        spectrum = to_spectrum(batch, single=single)
        spectrum.uncertainty = None
        return spectrum

    def predict(
        self, labels: Any, wavelength: u.Quantity | None, resolving_power: float | None
    ) -> tuple[SpectrumBatch, bool]:
        """What calling the model gives, as plain arrays.

        Parameters
        ----------
        labels, wavelength, resolving_power
            As in a call of the model.

        Returns
        -------
        batch : SpectrumBatch
        single : bool
            Whether the labels were scalars.
        """
        values, single = label_columns(labels, self.label_names)
        grid = RVS.wavelength
        if wavelength is not None:
            grid = np.sort(u.Quantity(wavelength).to_value(u.nm, u.spectral()))
        velocity = optional_column(labels, "velocity", len(values))
        basis = _observed_basis(self, checked_resolving_power(resolving_power))
        flux = model_flux(self.core, basis, self._inside(values), velocity, grid)
        error = np.broadcast_to(0.0, flux.shape)
        return SpectrumBatch(grid, flux, error, row_ids(labels, len(values))), single

    def _inside(self, values: np.ndarray) -> np.ndarray:
        """The coordinates of labels, which must be within the model's bounds."""
        scaling, domain = self.core.scaling, self.core.domain
        lowest, highest = scaling.labels(np.array([domain.lower, domain.upper]))
        margin = 1e-6 * (highest - lowest)
        for row, label in np.argwhere(
            ~((values >= lowest - margin) & (values <= highest + margin))
        ):
            raise InputError(
                f"{self.label_names[label]} is {values[row, label]:g} in row {row}, but the model "
                f"covers {lowest[label]:g} to {highest[label]:g}"
            )
        return scaling.coordinates(values)


def model_flux(
    core: SpectralModel,
    basis: np.ndarray,
    coordinates: np.ndarray,
    velocity: np.ndarray,
    wavelength: np.ndarray,
) -> np.ndarray:
    """Normalised spectra at any pixels, from an observed basis. NaN where the model ends."""

    def sampled(values: np.ndarray, shift: float) -> np.ndarray:
        rest = wavelength / (1 + shift / LIGHT_SPEED)
        covered = (rest > core.wavelength[0] - 1e-6) & (rest < core.wavelength[-1] + 1e-6)
        return np.where(covered, interpolate(core.wavelength, values, rest), np.nan)

    flux = np.empty((len(coordinates), len(wavelength)))
    at_rest = sampled(basis, 0.0)
    for start in range(0, len(flux), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        weights = core.surface(coordinates[rows])[:, 0]
        flux[rows] = weights @ at_rest
        for row in np.flatnonzero(velocity[rows]):
            flux[start + row] = sampled(weights[row] @ basis, velocity[start + row])
    return flux


@lru_cache(maxsize=2)
def _observed_basis(model: CannonModel, resolving_power: float | None) -> np.ndarray:
    return model.core.observed_basis(resolving_power)


@cache
def _bundled() -> CannonModel:
    with (resources.files("gaiaspec_specutils") / "data" / "rvs_model.npz").open("rb") as file:
        return CannonModel(storage.load(file, "the bundled model"))


def as_model(model: "CannonModel | str | PathLike[str] | None") -> CannonModel:
    """A model, from itself, its file or None for the bundled one."""
    if isinstance(model, CannonModel):
        return model
    if model is None or isinstance(model, str | PathLike):
        return CannonModel.read(model)
    raise InputError(f"model must be a CannonModel or a path, not {type(model).__name__}")
