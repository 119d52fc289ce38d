"""Mass and age, by a weighted sum over the bundled population."""

from dataclasses import dataclass
from functools import cache

import numba
import numpy as np

from . import relations
from .isochrones import population

#: The axes of every mean and covariance here.
LN_TEFF, FE_H, LOG_LUMINOSITY, LOG_MASS = range(4)
#: A star is off the grid if no model star comes within this chi-square, or if its [Fe/H] lies
#: beyond the grid's by more than its error.
MAX_CHI2 = 14.0
MASS_RANGE = (0.08, 20.0)
#: Model stars beyond this chi-square are left out of the sums.
_CUT = 20.0
_AGE_EDGES = np.linspace(7.0, 10.16, 80)
#: The least error of the grid's log L, which also bridges the gaps between its points.
_LUMINOSITY_ERROR = 0.02


@dataclass
class Match:
    """The posterior of some stars, NaN for those off the grid.

    Attributes
    ----------
    mean : (stars, 4)
    covariance : (stars, 4, 4)
    log_age : (stars, 3)
        The 16th, 50th and 84th percentiles.
    """

    mean: np.ndarray
    covariance: np.ndarray
    log_age: np.ndarray

    def take(self, rows: np.ndarray, other: "Match", chosen: np.ndarray) -> None:
        """Give some stars the chosen posteriors of another match."""
        self.mean[rows], self.covariance[rows] = other.mean[chosen], other.covariance[chosen]
        self.log_age[rows] = other.log_age[chosen]

    def blank_impossible(self) -> None:
        """Take stars off the grid whose mass has come to lie well outside its range."""
        outside = np.digitize(self.mean[:, LOG_MASS], np.log10(MASS_RANGE)) != 1
        self.mean[outside] = self.covariance[outside] = self.log_age[outside] = np.nan


@cache
def _tables() -> tuple[np.ndarray, ...]:
    """The [Fe/H] nodes and where each starts; and each point's values, ln weight and age bin."""
    stars = population()
    nodes, starts, counts = np.unique(stars.fe_h, return_index=True, return_counts=True)
    points = np.array([stars.ln_teff, stars.fe_h, stars.log_luminosity, stars.log_mass])
    ln_weight = np.log(stars.weight * np.repeat(np.gradient(nodes), counts))
    age_bin = np.digitize(stars.log_age, _AGE_EDGES[1:-1])
    return nodes, np.append(starts, len(age_bin)), points, ln_weight, age_bin


def prior_age_width(fe_h: np.ndarray) -> np.ndarray:
    """The length in years of the 68% interval of age, for a star of which only [Fe/H] is known."""
    return np.interp(fe_h, _tables()[0], _prior_age_widths())


@cache
def _prior_age_widths() -> np.ndarray:
    _, starts, _, ln_weight, age_bin = _tables()
    parts = zip(np.split(age_bin, starts[1:-1]), np.split(ln_weight, starts[1:-1]), strict=True)
    ages = np.array([np.bincount(bins, np.exp(w), len(_AGE_EDGES) - 1) for bins, w in parts])
    return np.ptp(10 ** _percentiles(ages, np.zeros(len(ages))), axis=1)


def match(mean: np.ndarray, covariance: np.ndarray, tilt: np.ndarray) -> Match:
    """Multiply Gaussian likelihoods by the population, allowing for the errors of the models.

    An axis that was not measured takes a large variance. The population's weights are multiplied
    by the luminosity to the power ``tilt``.
    """
    teff, log_luminosity = np.exp(mean[:, LN_TEFF]), mean[:, LOG_LUMINOSITY]
    mass_error, age_error = relations.model_errors(teff, log_luminosity)
    errors = np.broadcast_arrays(
        relations.model_teff_error(teff, log_luminosity),
        np.interp(mean[:, FE_H], (-1.1, -0.8), (0.13, 0.06)),
        np.interp(log_luminosity, (2.0, 2.5), (_LUMINOSITY_ERROR, 2 * _LUMINOSITY_ERROR)),
        mass_error,
    )
    model = np.transpose(errors)[:, :, None] ** 2 * np.eye(4)
    total = covariance + model
    whiten = np.linalg.inv(np.linalg.cholesky(total))
    sums, ages, least = _sums(np.ascontiguousarray(mean), whiten, tilt * np.log(10), *_tables())
    nodes, fe_h = _tables()[0], mean[:, FE_H]
    beyond = np.abs(fe_h - np.clip(fe_h, nodes[0], nodes[-1]))
    on_grid = (least < MAX_CHI2) & (beyond**2 <= covariance[:, FE_H, FE_H] + 1e-9)
    sums /= np.where(on_grid, sums[:, 4, 4], np.nan)[:, None, None]
    sums += np.tril(sums, -1).swapaxes(1, 2)
    offset = sums[:, 4, :4]
    spread = sums[:, :4, :4] - offset[:, :, None] * offset[:, None, :]

    # A real star lies between its measurement and the model star, as their errors decide.
    gain = covariance @ np.linalg.inv(total)
    return Match(
        mean + np.einsum("nij,nj->ni", gain, offset),
        gain @ spread @ gain.swapaxes(1, 2) + gain @ model,
        _percentiles(np.where(on_grid[:, None], ages, np.nan), age_error),
    )


def _percentiles(ages: np.ndarray, model_error: np.ndarray) -> np.ndarray:
    """Of log age, from its histograms, with the models' error added in quadrature."""
    cumulative = np.pad(ages.cumsum(axis=1), ((0, 0), (1, 0))) / ages.sum(axis=1)[:, None]
    found = np.array([np.interp((0.16, 0.5, 0.84), each, _AGE_EDGES) for each in cumulative])
    lower, median, upper = found.reshape(-1, 3).T
    lower = median - np.hypot(median - lower, model_error)
    upper = np.minimum(median + np.hypot(upper - median, model_error), _AGE_EDGES[-1])
    return np.column_stack([lower, median, upper])


@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def _sums(
    mean: np.ndarray,
    whiten: np.ndarray,
    tilt: np.ndarray,
    nodes: np.ndarray,
    starts: np.ndarray,
    points: np.ndarray,
    ln_weight: np.ndarray,
    age_bin: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weigh the model stars near each star. ``whiten`` inverts a lower Cholesky factor.

    Returns the weighted sums of the products of (point - mean, 1), as lower triangles; the
    histograms of age; and the least chi-squares.
    """
    count, most = len(mean), np.max(np.diff(starts))
    sums, ages = np.zeros((count, 5, 5)), np.zeros((count, len(_AGE_EDGES) - 1))
    least, chi2, near = np.full(count, np.inf), np.empty(most), np.empty(most, np.uint32)
    for star in range(count):
        w, (teff0, fe_h0, light0, mass0) = whiten[star], mean[star]
        for node in range(len(nodes)):
            # The first two whitened axes bound the temperatures that can be within the cut.
            fe_h, first = nodes[node] - fe_h0, starts[node]
            curvature = w[0, 0] ** 2 + w[1, 0] ** 2
            left = _CUT - (w[0, 0] * w[1, 1] * fe_h) ** 2 / curvature
            if not left > 0:
                continue
            centre = teff0 - w[1, 0] * w[1, 1] * fe_h / curvature
            reach, ln_teff = np.sqrt(left / curvature), points[LN_TEFF, first : starts[node + 1]]
            start = first + np.searchsorted(ln_teff, centre - reach)
            stop = first + np.searchsorted(ln_teff, centre + reach)
            teffs, lights = points[LN_TEFF, start:stop], points[LOG_LUMINOSITY, start:stop]
            masses, priors, bins = (
                points[LOG_MASS, start:stop],
                ln_weight[start:stop],
                age_bin[start:stop],
            )

            # These two loops have no branch, which makes them several times faster.
            for i in range(len(teffs)):
                teff, light, mass = teffs[i] - teff0, lights[i] - light0, masses[i] - mass0
                chi2[i] = (
                    (w[0, 0] * teff) ** 2
                    + (w[1, 0] * teff + w[1, 1] * fe_h) ** 2
                    + (w[2, 0] * teff + w[2, 1] * fe_h + w[2, 2] * light) ** 2
                    + (w[3, 0] * teff + w[3, 1] * fe_h + w[3, 2] * light + w[3, 3] * mass) ** 2
                )
            found = 0
            for i in range(len(teffs)):
                near[found] = i
                found += chi2[i] < _CUT

            for i in near[:found]:
                offset = (teffs[i] - teff0, fe_h, lights[i] - light0, masses[i] - mass0, 1.0)
                weight = np.exp(priors[i] + tilt[star] * offset[2] - chi2[i] / 2)
                least[star] = min(least[star], chi2[i])
                ages[star, bins[i]] += weight
                for row in range(5):
                    for column in range(row + 1):
                        sums[star, row, column] += weight * offset[row] * offset[column]
    return sums, ages, least
