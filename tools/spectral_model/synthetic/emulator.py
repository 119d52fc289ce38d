"""Overlapping polynomials, on a low-rank basis, that reproduce the synthetic grid."""

from itertools import pairwise, product

import numpy as np
from scipy import fft, linalg

from gaiaspec_specutils.cannon.model.polynomial import polynomial
from gaiaspec_specutils.cannon.model.profile import Profile, frequencies
from gaiaspec_specutils.cannon.model.regimes import Regimes
from gaiaspec_specutils.cannon.model.scaling import Scaling
from gaiaspec_specutils.cannon.model.surface import Surface

from .grid import LABELS, Grid

SCALING = Scaling(
    LABELS,
    ("log", "linear", "linear", "linear", "broadening"),
    pivot=np.array([np.log(5200.0), 3.5, -0.5, 0.15, 0.5]),
    scale=np.array([0.25, 1.5, 1.0, 0.5, 1.2]),
)
SUN = np.array([5772.0, 4.438, 0.0, 0.0, 3.5])
MAX_VBROAD = 150.0
DEGREE = 4
COMPONENTS = 80

#: Each seam's label, and where the overlap starts and ends.
SEAMS = {
    "cool": ("teff", 3700, 4000),
    "mild": ("teff", 4450, 4700),
    "warm": ("teff", 5250, 5550),
    "hot": ("teff", 6300, 6700),
    "dwarf": ("logg", 3.0, 3.6),
    "rich": ("fe_h", -1.3, -0.8),
    "fast": ("vbroad", 20, 30),
    "faster": ("vbroad", 55, 75),
}
#: Every regime is one kind of atmosphere at one kind of speed; +1 is above a seam, -1 below.
ATMOSPHERES = [
    *({"cool": -1, "dwarf": dwarf} for dwarf in (-1, +1)),
    *(
        {cooler: +1, hotter: -1, "dwarf": dwarf, "rich": rich}
        for cooler, hotter in pairwise(("cool", "mild", "warm", "hot"))
        for dwarf, rich in product((-1, +1), repeat=2)
    ),
    *({"hot": +1, "rich": rich} for rich in (-1, +1)),
]
SPEEDS = [{"fast": -1}, {"fast": +1, "faster": -1}, {"faster": +1}]

#: The basis is chosen to serve spectra of about this resolution.
BASIS_PROFILE = Profile(13_000.0)
#: Spectra this far outside a regime, in coordinates, still steady its polynomial a little.
MARGIN, MARGIN_WEIGHT = 0.15, 0.003
RIDGE = 1e-8


def regimes() -> Regimes:
    """The seams and regimes above, in coordinates."""
    axis = np.array([LABELS.index(label) for label, *_ in SEAMS.values()])
    ends = np.array([ends for _, *ends in SEAMS.values()], dtype=float)
    labels = np.tile(SUN, (len(axis), 2, 1))
    labels[np.arange(len(axis)), :, axis] = ends
    overlap = SCALING.coordinates(labels)[np.arange(len(axis)), :, axis]
    sides = [kind | speed for kind, speed in product(ATMOSPHERES, SPEEDS)]
    return Regimes(axis, overlap, np.array([[s.get(name, 0) for name in SEAMS] for s in sides]))


def fit_emulator(grid: Grid, rng: np.random.Generator) -> tuple[Surface, np.ndarray]:
    """The surface, and the basis before the instrument's profile."""
    labels, flux = grid.at_many_speeds(rng)
    scores, basis = _principal_components(grid.wavelength, flux, _importance(labels))
    return fit_surface(SCALING.coordinates(labels), scores), basis


def _importance(labels: np.ndarray) -> np.ndarray:
    """How closely each spectrum must be matched: most for the FGK stars that RVS mostly holds."""
    teff, _, _, _, vbroad = labels.T
    return np.where(teff < 3800, 0.15, 1.0) * np.where(vbroad > 30, 0.35, 1.0)


def _principal_components(
    wavelength: np.ndarray, flux: np.ndarray, importance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Scores that best describe the spectra as observed, and the unsmoothed basis for them."""
    transfer = BASIS_PROFILE.transfer(frequencies(wavelength)).astype(np.float32)
    seen = transfer > 0.003
    observed = (fft.dct(flux, norm="ortho")[:, seen] * transfer[seen]).astype(float)
    weighted = observed * importance[:, None]
    top = (seen.sum() - COMPONENTS, seen.sum() - 1)
    directions = linalg.eigh(weighted.T @ weighted, subset_by_index=top)[1][:, ::-1]
    scores = observed @ directions
    projector = np.linalg.pinv(scores * importance[:, None]) * importance
    return scores, (projector @ flux).astype(np.float32)


def fit_surface(
    coordinates: np.ndarray,
    scores: np.ndarray,
    degree: int = DEGREE,
    given_centres: np.ndarray | None = None,
) -> Surface:
    """Each regime's polynomial, by default about the centre of its points."""
    layout, terms = regimes(), polynomial(len(LABELS), degree)
    roughness = np.diag([len(term) ** 4 for term in terms.terms])
    centres, coefficients = [], []
    for share, side in zip(layout.weights(coordinates).T, layout.side, strict=True):
        edge = np.where(side > 0, *layout.overlap.T)
        beyond = np.maximum(side * (edge - coordinates[:, layout.axis]), 0.0)
        weight = share + MARGIN_WEIGHT * np.exp(-np.sum((beyond / MARGIN) ** 2, axis=1))
        own = np.average(coordinates, axis=0, weights=weight)
        centres.append(own if given_centres is None else given_centres[len(centres)])
        near = weight > 1e-7
        design = terms(coordinates[near] - centres[-1])
        weighted = design.T * weight[near]
        normal = weighted @ design + RIDGE * weight.sum() * roughness
        coefficients.append(np.linalg.solve(normal, weighted @ scores[near]))
    return Surface(degree, layout, np.array(centres), np.array(coefficients, dtype=np.float32))
