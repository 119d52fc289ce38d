"""The XP model: reading, writing, training, and the spectra that it expects."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from functools import cache, cached_property
from importlib import import_module, resources
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from astropy.table import Row, Table
from specutils import Spectrum, SpectrumCollection

from ..catalog.columns import label_columns, row_ids
from ..exceptions import InputError
from ..io import GaiaSpectrum, SpectrumBatch, to_spectrum
from ..io.layouts import XP_UNIT
from ..io.paths import atomic_path, check_output
from ..model_files import digest
from . import storage
from .estimator import LABELS, expected_components, to_coordinates
from .sampling import Grid

if TYPE_CHECKING:
    from pandas import DataFrame

_Stack: TypeAlias = Spectrum | SpectrumCollection | SpectrumBatch
Spectra: TypeAlias = _Stack | Iterable[_Stack]


class XPModel:
    """Neural networks that give the labels of XP spectra, their errors, and a test of the fit.

    Get one from `read` or `train`. The bundled model, ``XPModel.read()``, learned from real DR3
    spectra with APOGEE's labels.

    Parameters
    ----------
    parts
        The model's arrays.
    provenance : dict
        How it was made.

    Examples
    --------
    >>> from gaiaspec_specutils import XPModel
    >>> model = XPModel.read()
    >>> model.release, model.label_names
    ('DR3', ('teff', 'logg', 'fe_h', 'alpha_fe', 'extinction_g'))
    """

    #: The labels, in the order of the result's columns.
    label_names = LABELS

    def __init__(self, parts: storage.Parts, provenance: dict[str, Any]) -> None:
        self.parts, self._provenance = parts, provenance

    @classmethod
    def read(cls, path: str | PathLike[str] | None = None) -> "XPModel":
        """Read a model.

        Parameters
        ----------
        path : path-like, optional
            A file from `write`. The default is the bundled model.

        Returns
        -------
        XPModel
        """
        if path is None:
            return _bundled()
        with Path(path).expanduser().open("rb") as file:
            return cls(*storage.load(file, str(path)))

    def write(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write the model and its provenance as one ``.npz`` file of plain arrays.

        Parameters
        ----------
        path : path-like
        overwrite : bool, optional
            Replace a file that exists.
        """
        check_output(path, overwrite)
        contents: dict[str, Any] = storage.contents(self.parts, self._provenance)
        with atomic_path(path) as temporary, temporary.open("wb") as file:
            np.savez_compressed(file, **contents)

    @classmethod
    def train(
        cls,
        spectra: Spectra,
        labels: "Table | DataFrame",
        *,
        name: str = "XP model",
        holdout: float = 0.11,
        epochs: int = 100,
        seed: int = 0,
    ) -> "XPModel":
        """Train on XP spectra and a survey's labels for them.

        Parameters
        ----------
        spectra : `~specutils.Spectrum` or list of them
            Of one release, neither dereddened nor normalised. At least 300 must be complete and
            labelled; the bundled model's accuracy takes tens of thousands.
        labels : table
            ``teff``, ``logg``, ``fe_h`` and ``alpha_fe``, matched by ``source_id`` or else by row.
            The abundances may have gaps. The extinction is taken from ``extinction_g``, or else
            derived from ``ks_m`` and G, or else estimated by the bundled model. Rows with a true
            ``weak_reference`` teach the networks, but neither set the errors nor are scored.
        name : str, optional
            Recorded in result tables.
        holdout : float, optional
            The share of sky cells that is left out altogether, for `validate`.
        epochs : int, optional
            Passes through the stars.
        seed : int, optional

        Returns
        -------
        XPModel
        """
        train = import_module(".training.recipe", __package__).train_model
        return train(spectra, labels, name=name, holdout=holdout, epochs=epochs, seed=seed)

    def validate(self, spectra: Spectra, labels: "Table | DataFrame") -> Table:
        """Score the model on the stars of sky cells that it has not seen.

        Parameters
        ----------
        spectra, labels
            As for `train`. An ``ak_targ`` column, of A_K, defines the reddened giants.

        Returns
        -------
        `~astropy.table.Table`
            A row for each class of star and label: the number of ``stars``, the share that were
            ``labelled``, the median ``offset``, the robust ``scatter``, the median ``error``, and
            the share of misses that the errors hold (``coverage``).
        """
        validation = import_module(".training.validation", __package__)
        return validation.validate_model(self, spectra, labels)

    def simulate(
        self,
        labels: "Table | Row | DataFrame | Mapping[str, Any]",
        *,
        magnitude: float | np.ndarray = 12.0,
        seed: int | np.random.Generator | None = None,
    ) -> GaiaSpectrum:
        """Simulate XP spectra, with the correlated noise of real ones.

        Parameters
        ----------
        labels : table, row or mapping
            One value of each of `label_names`, or a column of them, and optionally ``source_id``.
            Only combinations that real stars have give true spectra.
        magnitude : float or array, optional
            In G. It sets the flux and the noise.
        seed : int or `~numpy.random.Generator`, optional

        Returns
        -------
        GaiaSpectrum
            One star or a stack.

        Examples
        --------
        >>> from gaiaspec_specutils import XPModel
        >>> sun = dict(teff=5772, logg=4.44, fe_h=0, alpha_fe=0, extinction_g=0)
        >>> XPModel.read().simulate(sun, magnitude=14, seed=1).shape
        (343,)
        """
        values, single = label_columns(labels, LABELS)
        if not (np.isfinite(values).all() and (values[:, 0] > 0).all()):
            raise InputError("every label must be a finite number, and teff a positive one")
        estimator, instrument = self.parts.estimator, self.parts.instrument
        magnitudes = np.broadcast_to(np.asarray(magnitude, float), len(values))
        components = expected_components(estimator.decoder, to_coordinates(values))
        flux = self.grid.smoothed(estimator.encoder.flux(components))
        error, scale = instrument.error(flux, magnitudes), instrument.scale(flux, magnitudes)
        flux = flux + error * instrument.noise(len(flux), np.random.default_rng(seed))
        flux, error = flux * scale[:, None], error * scale[:, None]
        ids = row_ids(labels, len(values))
        batch = SpectrumBatch(self.grid.wavelength, flux, error, ids, unit=XP_UNIT)
        return to_spectrum(batch, single=single)

    @property
    def grid(self) -> Grid:
        """The model's own sampling.

        :meta private:
        """
        return self.parts.estimator.encoder.grid

    @property
    def release(self) -> str:
        """The Gaia release whose spectra the model learned from, and the only one that it fits."""
        return self._provenance["release"]

    @property
    def provenance(self) -> Mapping[str, Any]:
        """How the model was made, and from which sky cells."""
        return deepcopy(self._provenance)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the whole model, which result tables record."""
        return digest(storage.contents(self.parts, self._provenance))

    @property
    def name(self) -> str:
        """What the model is, and its fingerprint."""
        return f"{self._provenance['name']} ({self.fingerprint})"

    def __repr__(self) -> str:
        return f"<XPModel {self.name}>"


@cache
def _bundled() -> XPModel:
    with (resources.files("gaiaspec_specutils") / "data" / "xp_model.npz").open("rb") as file:
        return XPModel(*storage.load(file, "the bundled XP model"))


ModelLike = XPModel | str | PathLike[str] | None


def as_model(model: ModelLike) -> XPModel:
    """A model, from itself, its file or None for the bundled one."""
    if isinstance(model, XPModel):
        return model
    if model is None or isinstance(model, str | PathLike):
        return XPModel.read(model)
    raise InputError(f"model must be an XPModel or a path, not {type(model).__name__}")
