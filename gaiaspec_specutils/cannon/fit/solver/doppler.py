"""The model's basis on a spectrum's own bins, at any velocity.

The basis is averaged over a bin's pixels once, as a cubic B-spline in rest wavelength with a whole
number of knots to a bin. A star's spectrum and its derivatives are summed at the knots, and only
those few rows are then read off at its velocity. The knots are stored by their phase in a bin, so
that successive bins read successive values.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...model.core import SpectralModel
from ...model.profile import LIGHT_SPEED
from ..binning import Binning
from .kernels import VECTOR, as_vectors, f32, inner, kernel, multiply, vectors

#: The knots are close enough for the spline to err by about this, rms, in the sharpest spectra.
TOLERANCE = 1e-4
#: A bin of more pixels is averaged over this many points, with the same spread.
MAX_POINTS = 6
#: From four successive coefficients of a cubic B-spline to its powers between the middle two.
_B_SPLINE = np.array([[-1, 3, -3, 1], [3, -6, 3, 0], [-3, 0, 3, 0], [1, 4, 1, 0]]) / 6
_POLE = f32(np.sqrt(3) - 2)  # Of the filter that turns values into B-spline coefficients.


@dataclass(frozen=True)
class ObservedBasis:
    """A model's basis through an instrument's profile.

    Attributes
    ----------
    values : (components, pixels)
    by_component, by_pixel
        The same and their transpose, from `as_vectors`.
    knot_spacing
        The widest that meets `TOLERANCE`, in nm.
    """

    wavelength: np.ndarray
    values: np.ndarray
    by_component: np.ndarray
    by_pixel: np.ndarray
    knot_spacing: float


@lru_cache(maxsize=6)
def observed_basis(model: SpectralModel, resolving_power: float | None) -> ObservedBasis:
    """What all wavelength grids of one instrument share. The last few are kept."""
    values, anchors = model.observed_basis(resolving_power), model.domain.anchors
    step = float(np.median(np.diff(model.wavelength)))
    spectra = model.surface(anchors[:: -(-len(anchors) // 32)])[:, 0] @ values
    size, sums = max(1, round(model.settings.bin_width / step)), np.cumsum(spectra, axis=1)
    fourth = np.diff(sums[:, size:] - sums[:, :-size], 4).std(axis=1).max() / size
    spacing = step * max((720 * TOLERANCE / max(fourth, 1e-12)) ** 0.25, 1.0)
    wavelength = np.array(model.wavelength, float)
    return ObservedBasis(wavelength, values, as_vectors(values), as_vectors(values.T), spacing)


class DopplerTable(NamedTuple):
    """Spline coefficients of a basis, and where each bin reads them.

    At a velocity v, bin j lies at knot ``j * phases + origin[j] - rate[j] * v / (c + v)``.

    Attributes
    ----------
    coefficients : (phases, components, knots / phases) float32
    origin, rate : (bins,) float32
    max_velocity
        How far the table reaches, in km/s. A larger velocity is read as this one.
    """

    coefficients: np.ndarray
    origin: np.ndarray
    rate: np.ndarray
    max_velocity: float

    @classmethod
    def of(cls, basis: ObservedBasis, bins: Binning, max_velocity: float) -> "DopplerTable":
        """Tabulate a basis for some bins."""
        centres = bins.wavelength
        gaps = np.diff(centres)
        typical = np.sort(gaps)[len(gaps) // 2]
        width = gaps[np.abs(gaps - typical) < 0.1 * typical].mean()
        phases = int(np.ceil(width / basis.knot_spacing - 0.01))
        reach = centres[-1] * max_velocity / (LIGHT_SPEED - max_velocity)
        margin = int(reach / width) + 4
        columns = (
            round((centres[-1] - centres[0]) / width) + 2 * margin
        ) // VECTOR * VECTOR + VECTOR
        spacing = width / phases
        knots = centres[0] + (np.arange(columns * phases) - margin * phases) * spacing

        points = min(bins.size, MAX_POINTS)
        spread = np.interp(knots, centres[~bins.torn], bins.span[~bins.torn])
        if points > 1:
            spread *= np.sqrt((bins.size + 1) / (bins.size - 1) / (points**2 - 1))
        at = knots[:, None] + spread[:, None] * (np.arange(points) - (points - 1) / 2)
        at = np.clip(at, basis.wavelength[0], basis.wavelength[-1])
        values = vectors(len(knots), len(basis.values))
        coefficients = vectors(phases, len(basis.values), columns)
        _tabulate(basis.wavelength, basis.by_pixel, at, values, coefficients)
        origin = (centres - knots[0]) / spacing - phases * np.arange(len(centres))
        rate = (centres / spacing).astype(np.float32)
        return cls(coefficients, origin.astype(np.float32), rate, float(max_velocity))

    @classmethod
    def through(cls, velocity: np.ndarray, values: np.ndarray) -> "DopplerTable":
        """The cubics through any values, (4, components, bins), at four ascending velocities.

        They reach a little beyond the outer velocities, which must be opposite.
        """
        rate, bins = 0.45 * LIGHT_SPEED / velocity[-1], values.shape[2]
        offset = 0.5 - rate * velocity / (LIGHT_SPEED + velocity)
        design = np.vander(offset, 4) @ _B_SPLINE
        coefficients = as_vectors(np.tensordot(np.linalg.inv(design), values, 1))
        origin, rates = np.full(bins, 1.5, np.float32), np.full(bins, rate, np.float32)
        return cls(coefficients, origin, rates, 1.1 * float(velocity[-1]))

    def combined(self, weights: np.ndarray) -> "DopplerTable":
        """The table of another basis, whose spectra have these rows of weights."""
        return self._replace(coefficients=as_vectors(weights @ self.coefficients))

    def spectra(self, weights: np.ndarray, velocity: np.ndarray) -> np.ndarray:
        """Each row of weights as a binned spectrum at each velocity: (velocities, rows, bins)."""
        factors = np.array(weights, np.float32, order="C").reshape(-1, self.coefficients.shape[1])
        out = np.empty((len(velocity), len(weights) + 1, len(self.origin)), np.float32)
        knots = vectors(len(self.coefficients), len(factors), self.coefficients.shape[2])
        position = np.empty((2, len(self.origin)), np.float32)
        _spectra(self, factors, np.array(velocity, float), knots, position, out)
        return out[:, :-1]


@kernel
def _tabulate(
    wavelength: np.ndarray, basis: np.ndarray, at: np.ndarray, values: np.ndarray, out: np.ndarray
) -> None:
    """Average local cubics of a basis over each row of ``at``, and make a spline of the means."""
    knots, components = values.shape
    first = 0
    for knot in range(knots):
        for point in range(at.shape[1]):
            x = at[knot, point]
            while first > 0 and wavelength[first + 1] > x:
                first -= 1
            while first < len(wavelength) - 4 and wavelength[first + 2] < x:
                first += 1
            for tap in range(4):
                above, below = 6.0, float(at.shape[1])  # Six is the gain of the filter below.
                for other in range(4):
                    if other != tap:
                        above *= x - wavelength[first + other]
                        below *= wavelength[first + tap] - wavelength[first + other]
                weight, row = f32(above / below), basis[first + tap]
                for k in range(components):
                    values[knot, k] += weight * row[k]
    for k in range(components):
        values[0, k] /= 1 - _POLE
    for knot in range(1, knots):
        for k in range(components):
            values[knot, k] += _POLE * values[knot - 1, k]
    for k in range(components):
        values[knots - 1, k] *= _POLE / (_POLE - 1)
    for knot in range(knots - 2, -1, -1):
        for k in range(components):
            values[knot, k] = _POLE * (values[knot + 1, k] - values[knot, k])
    for phase in range(len(out)):
        for column in range(out.shape[2]):
            row = values[column * len(out) + phase]
            for k in range(out.shape[1]):
                out[phase, k, column] = row[k]


@inner
def _spline(a: float, b: float, c: float, d: float, t: float) -> tuple[float, float]:
    """A cubic B-spline and its slope, a share ``t`` of the way from the knot of b to that of c."""
    half, sixth = f32(1 / 2), f32(1 / 6)
    linear, square = half * (c - a), half * (a + c) - b
    cube = t * (sixth * (d - a) + half * (b - c))
    value = b + sixth * (square + square) + t * (linear + t * (square + cube))
    return value, linear + t * (square + square + f32(3) * cube)


@inner
def _locate(table: DopplerTable, velocity: float, position: np.ndarray) -> float:
    """Each bin's knot, from its own, and the share beyond it. Returns d(place)/dv over ``rate``."""
    reach = table.max_velocity
    velocity = velocity if abs(velocity) <= reach else reach if velocity > 0 else -reach
    change = f32(-velocity / (LIGHT_SPEED + velocity))
    for j in range(len(table.origin)):
        place = table.origin[j] + table.rate[j] * change
        position[0, j] = np.floor(place)
        position[1, j] = place - position[0, j]
    return -LIGHT_SPEED / (LIGHT_SPEED + velocity) ** 2


@inner
def _sum_knots(
    table: DopplerTable, weights: np.ndarray, knots: np.ndarray, start: int, stop: int
) -> None:
    for phase in range(len(knots)):
        multiply(weights, table.coefficients[phase], knots[phase], start, stop, False)


@inner
def _read(
    table: DopplerTable, knots: np.ndarray, position: np.ndarray, scale: float, out: np.ndarray
) -> None:
    """Read rows of splines at the bins, followed by the first's derivative by velocity."""
    phases, bins, start = len(knots), len(table.origin), 0
    while start < bins:  # Bins that are in step with the knots make one run.
        stop = start + 1
        while stop < bins and position[0, stop] == position[0, start]:
            stop += 1
        k = start * phases + int(position[0, start]) - 1
        share, rate = position[1, start:stop], table.rate[start:stop]
        for row in range(len(out) - 1):
            a = knots[k % phases, row, k // phases :]
            b = knots[(k + 1) % phases, row, (k + 1) // phases :]
            c = knots[(k + 2) % phases, row, (k + 2) // phases :]
            d = knots[(k + 3) % phases, row, (k + 3) // phases :]
            values = out[row, start:stop]
            for j in range(len(share)):
                values[j] = _spline(a[j], b[j], c[j], d[j], share[j])[0]
            if row == 0:
                values, factor = out[-1, start:stop], f32(scale)
                for j in range(len(share)):
                    values[j] = _spline(a[j], b[j], c[j], d[j], share[j])[1] * rate[j] * factor
        start = stop


@inner
def shift(
    table: DopplerTable,
    weights: np.ndarray,
    velocity: float,
    knots: np.ndarray,
    position: np.ndarray,
    out: np.ndarray,
) -> None:
    """Turn rows of weights into binned spectra, followed by the first's derivative by velocity.

    ``knots``, (phases, rows, knots / phases), and ``position``, (2, bins), are room to work in.
    """
    scale, phases = _locate(table, velocity, position), len(knots)
    first = (int(position[0, 0]) - 1) // phases
    last = len(table.origin) - 1 + (int(position[0, -1]) + 2) // phases
    _sum_knots(table, weights, knots, first // VECTOR * VECTOR, (last // VECTOR + 1) * VECTOR)
    _read(table, knots, position, scale, out)


@kernel
def _spectra(
    table: DopplerTable,
    weights: np.ndarray,
    velocity: np.ndarray,
    knots: np.ndarray,
    position: np.ndarray,
    out: np.ndarray,
) -> None:
    _sum_knots(table, weights, knots, 0, knots.shape[2])
    for i in range(len(velocity)):
        _read(table, knots, position, _locate(table, velocity[i], position), out[i])
