"""A model's polynomials and its label density, laid out for kernels and evaluated at one point."""

from typing import NamedTuple

import numpy as np

from ...model.core import Domain
from ...model.polynomial import polynomial
from ...model.surface import Surface
from .kernels import as_vectors, f32, inner, kernel, multiply, vectors

#: Regimes with less weight than this are passed over.
_NO_WEIGHT = 1e-7
_LN10 = np.log(10)


class SurfaceTable(NamedTuple):
    """A `Surface`.

    Attributes
    ----------
    recursion : (terms, 2)
        Each term is an earlier term times one coordinate: the indices of those.
    derivatives : (entries, 4)
        A coordinate and a term, and their derivative as another term times a whole number.
    """

    centre: np.ndarray
    coefficients: np.ndarray
    recursion: np.ndarray
    derivatives: np.ndarray
    axis: np.ndarray
    overlap: np.ndarray
    side: np.ndarray

    @classmethod
    def of(cls, surface: Surface) -> "SurfaceTable":
        """Lay out a surface."""
        terms, regimes = surface.polynomial.terms, surface.regimes
        position = {term: i for i, term in enumerate(terms)}
        recursion = [(0, 0)] + [(position[term[:-1]], term[-1]) for term in terms[1:]]
        slopes = surface.polynomial.derivatives(np.eye(len(terms)))
        lower, label, term = np.nonzero(slopes)
        return cls(
            np.array(surface.centre, float, order="C"),
            as_vectors(surface.coefficients),
            np.array(recursion, np.uint32),
            np.column_stack([label, term, lower, slopes[lower, label, term]]).astype(np.uint32),
            np.array(regimes.axis, np.uint32),
            np.array(regimes.overlap, float, order="C"),
            np.array(regimes.side, np.int8, order="C"),
        )

    def weights(self, coordinates: np.ndarray) -> np.ndarray:
        """What the `Surface` gives for (points, labels), padded to whole vectors."""
        points = np.array(coordinates, float, order="C").reshape(-1, self.centre.shape[1])
        out = vectors(len(points), points.shape[1] + 1, self.coefficients.shape[2])
        terms = vectors(points.shape[1] + 1, len(self.recursion))
        _each_point(self, points, terms, np.empty((len(self.axis), 3, 2)), out)
        return out


class DensityTable(NamedTuple):
    """A `Domain`'s density: each kernel's natural logarithm, less that of the limit.

    Attributes
    ----------
    quadratics : (terms, kernels)
    factors : (terms, 2)
        The two coordinates whose product each term is; -1 stands for the number one.
    """

    quadratics: np.ndarray
    factors: np.ndarray

    @classmethod
    def of(cls, domain: Domain) -> "DensityTable":
        """Lay out a domain's density."""
        quadratics = np.array(domain.density.exponents, float, order="C")
        quadratics[0] -= domain.density_limit * _LN10
        terms = polynomial(len(domain.lower), 2).terms
        return cls(quadratics, np.array([(*term, -1, -1)[:2] for term in terms]))


@inner
def _seam_share(
    surface: SurfaceTable, point: np.ndarray, seam: int, side: int
) -> tuple[float, float]:
    """The share of one side of a seam, and the slope of its logarithm."""
    start, end = surface.overlap[seam, 0], surface.overlap[seam, 1]
    crossed = min(max((point[surface.axis[seam]] - start) / (end - start), 0.0), 1.0)
    inside = crossed if side > 0 else 1 - crossed
    rise = inside * (3 - 2 * inside)
    return inside * rise, side * 6 * (1 - inside) / (max(rise, 1e-30) * (end - start))


@inner
def basis_weights(
    surface: SurfaceTable, point: np.ndarray, terms: np.ndarray, seams: np.ndarray, out: np.ndarray
) -> None:
    """The weights of the basis spectra, then their derivatives by each coordinate, as rows.

    ``terms``, with the rows of ``out``, and ``seams``, (seams, 3, 2), are room to work in.
    """
    for seam in range(len(seams)):
        seams[seam, 1, 0], seams[seam, 1, 1] = 1.0, 0.0
        for side in range(-1, 2, 2):
            share, slope = _seam_share(surface, point, seam, side)
            seams[seam, side + 1, 0], seams[seam, side + 1, 1] = share, slope
    regimes = 0
    for regime in range(len(surface.side)):
        weight = 1.0
        for seam in range(len(seams)):
            weight *= seams[seam, surface.side[regime, seam] + 1, 0]
            if weight < _NO_WEIGHT:
                break
        if weight < _NO_WEIGHT:
            continue
        for i in range(len(terms)):
            for term in range(terms.shape[1]):
                terms[i, term] = 0
        terms[0, 0] = weight
        for term in range(1, len(surface.recursion)):
            earlier, label = surface.recursion[term, 0], surface.recursion[term, 1]
            offset = f32(point[label] - surface.centre[regime, label])
            terms[0, term] = terms[0, earlier] * offset
        for i in range(len(surface.derivatives)):
            entry = surface.derivatives[i]
            terms[1 + entry[0], entry[1]] = terms[0, entry[2]] * f32(entry[3])
        for seam in range(len(seams)):
            slope = f32(seams[seam, surface.side[regime, seam] + 1, 1])
            if slope:
                for term in range(terms.shape[1]):
                    terms[1 + surface.axis[seam], term] += slope * terms[0, term]
        multiply(terms, surface.coefficients[regime], out, 0, out.shape[1], regimes > 0)
        regimes += 1


@kernel
def _each_point(
    surface: SurfaceTable, points: np.ndarray, terms: np.ndarray, seams: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(points)):
        basis_weights(surface, points[i], terms, seams, out[i])


@inner
def density_deficit(
    density: DensityTable, point: np.ndarray, left_out: int, shares: np.ndarray, slope: np.ndarray
) -> float:
    """By how many dex a point lies below the density limit, or zero. ``slope`` gets its gradient.

    ``point`` ends with a one. ``left_out`` is a kernel to do without, or -1.
    """
    kernels = len(shares)
    for k in range(kernels):
        shares[k] = 0.0 if left_out < 0 else np.log(kernels / (kernels - 1))
    for term in range(len(density.factors)):
        value = point[density.factors[term, 0]] * point[density.factors[term, 1]]
        for k in range(kernels):
            shares[k] += value * density.quadratics[term, k]
    if left_out >= 0:
        shares[left_out] = -np.inf
    peak, total = -np.inf, 0.0
    for k in range(kernels):
        peak = max(peak, shares[k])
        if peak > 0:
            return 0.0
    for k in range(kernels):
        shares[k] = np.exp(shares[k] - peak) if shares[k] > peak - 20 else 0.0
        total += shares[k]
    for i in range(len(slope)):
        slope[i] = 0
    for term in range(len(density.factors)):
        mean = 0.0
        for k in range(kernels):
            mean += shares[k] * density.quadratics[term, k]
        first, second = density.factors[term, 0], density.factors[term, 1]
        slope[first] -= mean * point[second] / (total * _LN10)
        slope[second] -= mean * point[first] / (total * _LN10)
    return max(-(peak + np.log(total)) / _LN10, 0.0)
