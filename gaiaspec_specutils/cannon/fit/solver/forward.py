"""One or two stars times a continuum: the model of a spectrum, its Jacobian and its chi-square.

The parameters are the continuum's coefficients, then the stars' coordinates and velocities. A
*Gram matrix* holds the weighted products of the Jacobian's rows and the residual (data minus
model): its last column is the gradient, and its last element the sum of squares.
"""

from functools import lru_cache
from threading import get_ident
from typing import NamedTuple

import numpy as np

from .doppler import DopplerTable, shift
from .kernels import as_vectors, f32, inner, multiply, products, vectors
from .tables import DensityTable, SurfaceTable, basis_weights, density_deficit

#: Chi-square added at one dex below the density limit by the "wall" penalty.
WALL = 10.0
#: The kink of the paper's penalty is rounded over this many dex, where a solver would stall.
KINK = 0.02


class Brightness(NamedTuple):
    """The logarithm of a star's flux, at even steps in one of its coordinates."""

    label: int = 0
    first: float = 0.0
    step: float = 1.0
    log_flux: np.ndarray = np.zeros(2)


class Forward(NamedTuple):
    """A model of spectra on one grid of bins.

    Attributes
    ----------
    continuum : (terms, bins) float32
        With no terms, the continuum is one.
    paper_penalty
        Whether the penalty below the density limit is the paper's; see `FitSettings`.
    places : (stars, labels + 1) int
        Where each star's coordinates and velocity stand among the parameters after the continuum's.
    brightness
        How two stars share the light.
    """

    surface: SurfaceTable
    density: DensityTable
    basis: DopplerTable
    continuum: np.ndarray
    paper_penalty: bool
    places: np.ndarray
    brightness: Brightness = Brightness()


class LeftOut(NamedTuple):
    """What a model loses without each spectrum's star. Empty arrays mean that it is whole.

    Attributes
    ----------
    downdates : (spectra, components, bins) float32, padded as by `vectors`
        What the basis loses. It is noise for the most part, and is not shifted.
    kernel : (spectra,) int
        The star's own kernel in the density, or -1.
    """

    downdates: np.ndarray = np.zeros((0, 0, 0), np.float32)
    kernel: np.ndarray = np.zeros(0, np.intp)

    @classmethod
    def of(cls, downdates: np.ndarray, kernel: np.ndarray) -> "LeftOut":
        """From arrays of any layout."""
        return cls(as_vectors(downdates), np.array(kernel, np.intp))


class Data(NamedTuple):
    """Spectra to fit.

    Attributes
    ----------
    flux, variance, scatter : (spectra, bins) float32
        The weight of a bin is one over the sum of the noise's variance and the model's.
    frame : (spectra,)
        The velocity, in km/s, from which the parameters' velocities are counted.
    """

    flux: np.ndarray
    variance: np.ndarray
    scatter: np.ndarray
    frame: np.ndarray
    left_out: LeftOut = LeftOut()


class Workspace(NamedTuple):
    """Room for one evaluation. The first five fields are its results.

    Attributes
    ----------
    weight, spectrum, level : (bins,)
        The bins' weights, the normalised model, and the continuum that multiplies it.
    rows : (parameters + 1, bins)
        The Jacobian, then the residual.
    gram : (parameters + 1, parameters + 1)
        Without the penalty.
    """

    weight: np.ndarray
    spectrum: np.ndarray
    level: np.ndarray
    rows: np.ndarray
    gram: np.ndarray
    point: np.ndarray
    terms: np.ndarray
    seams: np.ndarray
    weights: np.ndarray
    knots: np.ndarray
    position: np.ndarray
    stars: np.ndarray
    lost: np.ndarray
    shares: np.ndarray
    slope: np.ndarray
    penalty: np.ndarray

    @staticmethod
    def of(forward: Forward, parameters: int) -> "Workspace":
        """Room for a forward model with so many parameters. Each thread reuses its own."""
        surface, kernels = forward.surface, forward.density.quadratics.shape[1]
        sizes = (
            *forward.places.shape,
            parameters,
            len(forward.basis.origin),
            len(surface.axis),
            kernels,
        )
        shapes = surface.coefficients.shape, forward.basis.coefficients.shape
        return _workspace(get_ident(), sizes, *shapes)


@lru_cache(maxsize=32)
def _workspace(
    thread: int, sizes: tuple[int, ...], surface: tuple[int, ...], basis: tuple[int, ...]
) -> Workspace:
    stars, each, parameters, bins, seams, kernels = sizes
    return Workspace(
        weight=vectors(bins),
        spectrum=vectors(bins),
        level=vectors(bins),
        rows=vectors(parameters + 1, bins),
        gram=np.empty((parameters + 1, parameters + 1)),
        point=np.ones(each),
        terms=vectors(each, surface[1]),
        seams=np.empty((seams, 3, 2)),
        weights=vectors(each, surface[2]),
        knots=vectors(basis[0], each, basis[2]),
        position=np.empty((2, bins), np.float32),
        stars=vectors(stars, each + 1, bins),
        lost=vectors(each, bins),
        shares=np.empty(kernels),
        slope=np.empty(each),
        penalty=np.empty(parameters + 1),
    )


@inner
def weigh(data: Data, row: int, work: Workspace) -> None:
    """Take the weights of one spectrum, before evaluating it."""
    variance, scatter = data.variance[row], data.scatter[row]
    for j in range(len(variance)):
        work.weight[j] = f32(1) / (variance[j] + scatter[j])
    for i in range(len(work.rows)):  # A NaN left in the padding would spoil every later star.
        for j in range(len(variance), len(work.weight)):
            work.rows[i, j] = 0


@inner
def evaluate(
    forward: Forward, data: Data, row: int, parameters: np.ndarray, work: Workspace, out: np.ndarray
) -> None:
    """Fill the workspace's results. ``out`` gets the Gram matrix with the density's penalty."""
    terms, stars = len(forward.continuum), len(forward.places)
    own = parameters[terms:]
    for star in range(stars):
        _take_point(forward, own, star, work)
        basis_weights(forward.surface, work.point, work.terms, work.seams, work.weights)
        velocity, rows = own[forward.places[star, -1]] + data.frame[row], work.stars[star]
        shift(forward.basis, work.weights, velocity, work.knots, work.position, rows)
        if len(data.left_out.downdates):
            multiply(
                work.weights, data.left_out.downdates[row], work.lost, 0, len(work.level), False
            )
            for i in range(len(rows) - 1):
                _add(rows[i], -1.0, work.lost[i, : data.flux.shape[1]])
    _combine(forward, data.flux[row], parameters, work)
    products(work.rows, work.weight, work.gram)

    for i in range(len(out)):
        for j in range(len(out)):
            out[i, j] = work.gram[i, j]
    left_out = data.left_out.kernel[row] if len(data.left_out.kernel) else -1
    for star in range(stars):
        _take_point(forward, own, star, work)
        deficit = density_deficit(forward.density, work.point, left_out, work.shares, work.slope)
        if deficit > 0:
            _penalise(forward, forward.places[star], deficit, work, out)


@inner
def _take_point(forward: Forward, own: np.ndarray, star: int, work: Workspace) -> None:
    for label in range(len(work.point) - 1):
        work.point[label] = own[forward.places[star, label]]


@inner
def _add(out: np.ndarray, factor: float, values: np.ndarray) -> None:
    for j in range(len(values)):
        out[j] += f32(factor) * values[j]


@inner
def _log_flux(brightness: Brightness, coordinate: float) -> tuple[float, float]:
    place = (coordinate - brightness.first) / brightness.step
    below = int(min(place, len(brightness.log_flux) - 2)) if place > 0 else 0
    rise = brightness.log_flux[below + 1] - brightness.log_flux[below]
    return brightness.log_flux[below] + (place - below) * rise, rise / brightness.step


@inner
def _combine(forward: Forward, flux: np.ndarray, parameters: np.ndarray, work: Workspace) -> None:
    """Sum the stars' spectra and their derivatives, and apply the continuum."""
    terms, places, stars = len(forward.continuum), forward.places, work.stars
    spectrum, level, slopes = work.spectrum, work.level, work.rows[terms:]
    for i in range(len(slopes) - 1):
        for j in range(len(level)):
            slopes[i, j] = 0
    for j in range(len(level)):
        spectrum[j], level[j] = 0, terms == 0
    for term in range(terms):
        _add(level, parameters[term], forward.continuum[term])

    share = 1.0
    if len(places) == 2:
        first, second = places[0, forward.brightness.label], places[1, forward.brightness.label]
        one, one_slope = _log_flux(forward.brightness, parameters[terms + first])
        other, other_slope = _log_flux(forward.brightness, parameters[terms + second])
        share = 1 / (1 + np.exp(other - one))
        for j in range(len(level)):
            contrast = (stars[1, 0, j] - stars[0, 0, j]) * level[j]
            slopes[first, j] = f32(-one_slope * share * (1 - share)) * contrast
            slopes[second, j] = f32(other_slope * share * (1 - share)) * contrast
    for star in range(len(places)):
        light = f32(1 - share if star else share)
        _add(spectrum, light, stars[star, 0])
        for i in range(places.shape[1]):
            slope, values = slopes[places[star, i]], stars[star, 1 + i]
            for j in range(len(level)):
                slope[j] += light * level[j] * values[j]

    for term in range(terms):
        for j in range(len(flux)):
            work.rows[term, j] = forward.continuum[term, j] * spectrum[j]
    for j in range(len(flux)):
        work.rows[-1, j] = flux[j] - level[j] * spectrum[j]


@inner
def _penalise(
    forward: Forward, places: np.ndarray, deficit: float, work: Workspace, out: np.ndarray
) -> None:
    """Add one residual for a star that lies below the density limit."""
    residual, slope, factor = np.sqrt(WALL) * deficit, np.sqrt(WALL), 0.0
    if forward.paper_penalty:
        rounded = min(deficit, KINK)
        factor = rounded * (deficit - rounded / 2) / KINK
        residual = np.sqrt(work.gram[-1, -1] * factor)
        slope = residual * rounded / (2 * KINK * factor)
    row = work.penalty
    for i in range(len(row)):
        row[i] = 0
    for label in range(len(places) - 1):
        row[len(forward.continuum) + places[label]] = slope * work.slope[label]
    row[-1] = -residual
    for i in range(len(row)):
        for j in range(len(row)):
            out[i, j] += row[i] * row[j] + factor * work.gram[i, j]
    out[-1, -1] -= factor * work.gram[-1, -1]
