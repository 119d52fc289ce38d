"""The real spectra that calibrate and test the model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.table import Table

import gaiaspec_specutils as gs
from gaiaspec_specutils.cannon.model.core import SpectralModel
from gaiaspec_specutils.cannon.model.instrument import RVS
from gaiaspec_specutils.io import SpectrumBatch, to_batches
from gaiaspec_specutils.rvs.chunk import ChunkFit

#: The kinds of star in ``rvs/labels.csv`` that set the profile and the model error: the single
#: stars within the model's range that have no labels. Those with labels are kept as tests.
CALIBRATORS = ("giant", "active dwarf", "rotational", "main-sequence oscillator", "RR Lyrae")
#: The errors of the reference labels: Teff, log g, [Fe/H] and [alpha/Fe].
CKS_ERRORS = (60.0, 0.10, 0.04, np.nan)
LITERATURE_ERRORS = (80.0, 0.15, 0.08, 0.08)


@dataclass(frozen=True)
class RealStar:
    """A spectrum, and its reference labels with NaN where there is none."""

    name: str
    kind: str
    spectrum: SpectrumBatch
    resolving_power: float | None
    labels: np.ndarray
    errors: np.ndarray

    @property
    def calibrates(self) -> bool:
        """Whether the profile and the model error are fitted to it."""
        return self.kind.startswith(CALIBRATORS)

    @property
    def sets_bands(self) -> bool:
        """Whether the model's M stars take their molecular bands from it."""
        return self.kind == "M dwarf"

    @property
    def is_benchmark(self) -> bool:
        """Whether it is a quiet FGK star with reference labels."""
        return self.labels[0] > 4000 and "active" not in self.kind


def read_stars(data: Path) -> list[RealStar]:
    """The RVS stars, then those from other instruments."""
    stars = []
    for row in Table.read(data / "rvs" / "labels.csv"):
        path = data / "rvs" / row["file"]
        name = path.stem.replace("RVS-Gaia ", "").replace("GaiaDR3-", "DR3 ")
        stars.append(_star(name, row["kind"], path, None, row, CKS_ERRORS))
    for row in Table.read(data / "other-instruments" / "labels.csv"):
        path = data / "other-instruments" / f"{row['name']}.csv"
        kind = row["instrument"].split()[0] + (", active" if "active" in row["remark"] else "")
        name = row["name"].split("_")[0]
        stars.append(_star(name, kind, path, RVS.resolving_power, row, LITERATURE_ERRORS))
    return stars


def _star(
    name: str,
    kind: str,
    path: Path,
    resolving_power: float | None,
    row: Table.Row,
    errors: tuple[float, ...],
) -> RealStar:
    labels = [
        np.ma.filled(row.get(key, np.nan), np.nan) for key in ("teff", "logg", "fe_h", "alpha_fe")
    ]
    (spectrum,) = to_batches(gs.read_spectra([path]))
    return RealStar(
        name, kind, spectrum, resolving_power, np.array(labels, float), np.array(errors)
    )


def fit_stars(core: SpectralModel, stars: list[RealStar]) -> list[ChunkFit]:
    """Each star's fit."""
    model = gs.CannonModel(core)
    fitters = [gs.RVSFitter(model, resolving_power=star.resolving_power) for star in stars]
    return [f.map(lambda fit: fit, s.spectrum)[0] for f, s in zip(fitters, stars, strict=True)]
