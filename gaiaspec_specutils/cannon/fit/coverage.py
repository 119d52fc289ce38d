"""What a set of training labels covers: its coordinates, its domain, and whether it is enough."""

from math import comb

import numpy as np

from ...exceptions import InputError
from ..model.core import Domain
from ..model.density import MAX_KERNELS, Density
from ..model.polynomial import polynomial
from ..model.scaling import Scaling
from .leave_one_out import density_without

#: The names under which a model may have its broadening.
BROADENING_LABELS = ("vbroad", "vsini")
MAX_TERMS = 300
MAX_ANCHORS = 1000
#: Stars needed beyond one for each term, so that each can be left out.
SPARE_STARS = 5
#: The density limit leaves out this share of the training stars, each judged without itself,
RARE_SHARE = 0.005
#: but lies within these many dex below the median.
DEPTHS = (3.0, 6.0)


def spread_rows(count: int, most: int) -> np.ndarray:
    """At most so many rows, evenly spread."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def checked_scaling(names: tuple[str, ...], values: np.ndarray, degree: int) -> Scaling:
    """Coordinates for labels (stars, labels) that can determine a polynomial of this degree."""
    if isinstance(degree, bool) or not isinstance(degree, int | np.integer) or degree < 1:
        raise InputError(f"degree must be a whole number of 1 or more, not {degree!r}")
    terms = comb(len(names) + degree, degree)
    model = f"a model of degree {degree} in {len(names)} labels has {terms} terms"
    if terms > MAX_TERMS:
        raise InputError(
            f"{model}, and the limit is {MAX_TERMS}: use fewer labels or a lower degree"
        )
    if len(values) < terms + SPARE_STARS:
        raise InputError(
            f"too few stars: {model}, so it needs at least {terms + SPARE_STARS} stars with labels "
            f"and usable spectra (and about {10 * terms} to do well), but there are {len(values)}"
        )
    for name, column in zip(names, values.T, strict=True):
        distinct = len(np.unique(column))
        if np.ptp(column) <= 1e-9 * abs(column[0]):
            raise InputError(f"the label {name} is constant ({column[0]:g}): leave it out")
        if distinct <= degree:
            raise InputError(f"the label {name} has {distinct} values, too few for degree {degree}")
    scaling = Scaling(names, ("linear",) * len(names), values.mean(axis=0), values.std(axis=0))
    _check_independent(names, scaling.coordinates(values), degree)
    return scaling


def _check_independent(names: tuple[str, ...], coordinates: np.ndarray, degree: int) -> None:
    terms = polynomial(len(names), degree)
    design = terms(coordinates)
    gram = design.T @ design
    norm = np.sqrt(np.diag(gram))
    strengths, directions = np.linalg.eigh(gram / np.outer(norm, norm))
    if strengths[0] < 1e-11:
        tied = {i for t in np.flatnonzero(abs(directions[:, 0]) > 0.02) for i in terms.terms[t]}
        raise InputError(
            f"the labels {', '.join(names[i] for i in sorted(tied))} do not vary independently "
            f"enough for degree {degree}: leave one out, or lower the degree"
        )


def kernel_index(count: int) -> np.ndarray:
    """Each training star's kernel in the density of `training_domain`, or -1."""
    rows = spread_rows(count, MAX_KERNELS)
    index = np.full(count, -1)
    index[rows] = np.arange(len(rows))
    return index


def training_domain(
    scaling: Scaling, coordinates: np.ndarray, margin: float, limit: float | None
) -> Domain:
    """The stars' domain, with bounds a ``margin`` of their range beyond them.

    With no ``limit`` given, the density's is set by the stars' leave-one-out densities.
    """
    kernels = coordinates[spread_rows(len(coordinates), MAX_KERNELS)]
    density = Density.from_points(kernels, volume=float(np.prod(scaling.scale)))
    if limit is None:
        own = density_without(density, kernels, np.arange(len(kernels)))[0]
        rare, median = np.quantile(own, [RARE_SHARE, 0.5])
        limit = float(np.clip(rare, median - DEPTHS[1], median - DEPTHS[0]))
    lowest, highest = coordinates.min(axis=0), coordinates.max(axis=0)
    room = margin * (highest - lowest)
    zero = np.minimum(scaling.coordinates(np.zeros(len(room))), lowest)
    lower = np.where(is_broadening(scaling), np.maximum(lowest - room, zero), lowest - room)
    anchors = coordinates[spread_rows(len(coordinates), MAX_ANCHORS)]
    return Domain(lower, highest + room, density, limit, anchors)


def is_broadening(scaling: Scaling) -> np.ndarray:
    """Which labels cannot be negative, and cannot be told from zero when they are small."""
    return np.isin([name.lower() for name in scaling.names], BROADENING_LABELS)
