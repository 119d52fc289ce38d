"""The ground-based libraries of real stars, with their literature labels."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.table import QTable, Table, vstack

import gaiaspec_specutils as gs
from gaiaspec_specutils.cannon.model.core import SpectralModel
from gaiaspec_specutils.io import SpectrumBatch
from gaiaspec_specutils.rvs.diagnostics.combined import activity
from gaiaspec_specutils.rvs.medium import vacuum_wavelength

from ..synthesis.domain import alpha_trend
from .synthetic.emulator import SCALING

#: Each library's file, title and nominal resolving power. Each star's own width is fitted.
LIBRARIES = {"indo_us": ("Indo-US", 8400.0), "cenarro_cat": ("Cenarro", 4700.0)}
FOLDS = 5
#: The spectra have no errors. They are given this signal-to-noise ratio, and the fit measures it.
NOMINAL_SNR = 100.0
#: The assumed errors of the references, in ln Teff, log g and [Fe/H], and the scatter of [alpha/Fe]
#: about the Galactic trend, which stands in for its reference.
PRECISE_ERRORS, OTHER_ERRORS = (0.009, 0.07, 0.04, 0.09), (0.014, 0.18, 0.07, 0.09)
#: Below [Fe/H] -1 they are this many times larger.
METAL_POOR_FACTORS = (1.4, 1.3, 1.6, 1.3)


@dataclass(frozen=True)
class Library:
    """Spectra from one instrument, on vacuum wavelengths.

    Attributes
    ----------
    labels : (stars, 3)
        Teff, log g and [Fe/H]; NaN if unknown.
    precise
        Whether those are from the Gaia benchmark stars or Brewer et al. (2016).
    """

    title: str
    resolving_power: float
    spectra: SpectrumBatch
    names: np.ndarray
    labels: np.ndarray
    precise: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Library":
        parts = (self.spectra[rows], self.names[rows], self.labels[rows], self.precise[rows])
        return Library(self.title, self.resolving_power, *parts)

    def within(self, coolest: float, hottest: float) -> np.ndarray:
        """The stars of these temperatures that have all three labels."""
        teff = self.labels[:, 0]
        return (teff >= coolest) & (teff <= hottest) & np.isfinite(self.labels).all(axis=1)

    @property
    def fold(self) -> np.ndarray:
        """Each star's fold, which goes by its name, and so is the same in every library."""
        return np.array([fold_of(name) for name in self.names])

    @property
    def reference(self) -> np.ndarray:
        """The first four coordinates of the literature's labels."""
        alpha = alpha_trend(self.labels[:, 2])
        return SCALING.coordinates(np.column_stack([self.labels, alpha, 0 * alpha]))[:, :4]

    @property
    def reference_error(self) -> np.ndarray:
        """The errors of `reference`."""
        errors = np.where(self.precise[:, None], PRECISE_ERRORS, OTHER_ERRORS)
        return (
            errors * np.where(self.labels[:, [2]] < -1, METAL_POOR_FACTORS, 1) / SCALING.scale[:4]
        )

    def fitter(self, core: SpectralModel, off_by: float = 1.0, **options: bool) -> gs.RVSFitter:
        """A fitter for these spectra, whose resolving power is declared ``off_by`` times over."""
        power = self.resolving_power * off_by
        return gs.RVSFitter(gs.CannonModel(core), resolving_power=power, threads=1, **options)


def fold_of(name: str) -> int:
    """The fold of a star."""
    return zlib.crc32(name.encode()) % FOLDS


def left_out_results(
    folds: list[SpectralModel], library: Library, off_by: float = 1.0, **options: bool
) -> QTable:
    """The table of `calcium_activity` for each star, from the model that never saw it."""
    rows = [np.flatnonzero(library.fold == fold) for fold in range(FOLDS)]
    tables = [
        library.fitter(core, off_by, **options)(library.spectra[some], diagnostics=[activity]).table
        for core, some in zip(folds, rows, strict=True)
    ]
    return vstack(tables, metadata_conflicts="silent")[np.argsort(np.concatenate(rows))]


def read_libraries(data: Path) -> list[Library]:
    """The libraries in the folder of reference data."""
    table, libraries = Table.read(data / "libraries" / "labels.csv"), []
    for name, (title, resolving_power) in LIBRARIES.items():
        rows = table[table["library"] == name]
        with np.load(data / "libraries" / f"{name}.npz") as arrays:
            wavelength, flux = vacuum_wavelength(arrays["wavelength_nm"]), arrays["flux"]
        error = np.broadcast_to(np.nanmedian(flux, axis=1)[:, None] / NOMINAL_SNR, flux.shape)
        spectra = SpectrumBatch(wavelength, flux, error, np.ma.masked_all(len(flux), np.int64))
        labels = np.column_stack([rows[label].filled(np.nan) for label in SCALING.names[:3]])
        sources = rows["label_source"].filled("")
        precise = np.array([source.startswith(("Gaia benchmark", "Brewer")) for source in sources])
        names = np.array(rows["name"])
        libraries.append(Library(title, resolving_power, spectra, names, labels, precise))
    return libraries
