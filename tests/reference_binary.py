"""An exhaustive search for the best pair with SciPy, against which the fast search is checked.

It shares the forward model, the bounds and the bins' weights. It starts from a grid of companions
and from random pairs, and follows every start to its end with ``least_squares``.
"""

from functools import lru_cache
from itertools import product

import numpy as np
from scipy.optimize import least_squares

import gaiaspec_specutils as gs
from gaiaspec_specutils.cannon.fit.solver.forward import WALL
from gaiaspec_specutils.rvs.binaries.binarity import Pairs, worth_testing
from gaiaspec_specutils.rvs.binaries.pair import MAX_OFFSET
from gaiaspec_specutils.stellar import main_sequence


def starts(pairs, star, rng, random):
    """Near twins, cool companions at every velocity, and random pairs."""
    teff, vbroad = pairs.label(0, star[0]), pairs.label(4, star[4])
    split = np.hypot(8, 0.7 * vbroad)
    trials = [(t * teff, v * split, 0.6 * vbroad, 0) for t, v in product((0.98, 0.85), (-1, 0, 1))]
    trials += [(3500, v, 5, 0) for v in np.arange(-180, 181, 30)]
    for _ in range(random):
        velocity = rng.normal(0, split) if rng.random() < 0.5 else rng.uniform(-1, 1) * MAX_OFFSET
        trials.append(
            (rng.uniform(3000, teff), velocity, 150 * rng.random() ** 2, rng.normal(0, 0.5))
        )
    for cooler, velocity, broadening, above in trials:
        ratio = np.exp(main_sequence.log_flux(cooler) - main_sequence.log_flux(teff))
        first, second = star.copy(), star.copy()
        first[-1] = -ratio * velocity / 2 if abs(velocity) < 2 * split else 0
        labels = {0: cooler, 1: main_sequence.gravity(cooler) + above, 4: broadening}
        second[[*labels, -1]] = [*(pairs.coordinate(*item) for item in labels.items()), velocity]
        yield pairs.join(first, second)


def lowest_chi2(search, row, rng, random):
    """The lowest chi-square, with its penalty, that any start reaches for one star."""
    problem, pairs, rows = search.problem, search.pairs, np.array([row])
    data, box, terms, domain = problem.data, problem.box, pairs.terms, pairs.model.domain
    weight = (data.variance[row] + data.scatter[row]) ** -0.5

    @lru_cache(maxsize=1)
    def evaluate(point):
        there = problem(np.array([point]), rows, jacobian=True)
        residuals = [(there.model[0] - data.flux[row]) * weight]
        jacobian = [(there.jacobian[0] * weight).T]
        for places in terms + pairs.places[:, :-1]:
            log_density, gradient = domain.density(np.array([point])[:, places])
            excess, slope = domain.density_limit - log_density, np.zeros((1, len(point)))
            slope[:, places] = -gradient
            residuals.append(np.sqrt(WALL) * np.maximum(excess, 0))
            jacobian.append(np.sqrt(WALL) * (excess > 0) * slope)
        return np.concatenate(residuals), np.vstack(jacobian)

    single, costs = search.found.parameters[row], []
    for start in starts(search.pairs, single[terms:], rng, random):
        found = least_squares(
            lambda point: evaluate(tuple(point))[0],
            np.clip(np.r_[single[:terms], start], box.lower + 1e-3, box.upper - 1e-3),
            lambda point: evaluate(tuple(point))[1],
            bounds=(box.lower, box.upper),
            x_scale=np.minimum(box.reach, 0.1 + 99 * np.isfinite(box.reach)),
            ftol=2e-5,
            max_nfev=80,
        )
        costs.append(2 * found.cost)
    return min(costs)


def search_shortfalls(model, spectra, rng, random=21):
    """By how much each tested star's delta_chi2 falls short of that of the exhaustive search."""
    shortfalls = []
    for chunk in gs.RVSFitter(model).map(lambda chunk: chunk, spectra):
        pairs = Pairs(chunk, np.flatnonzero(worth_testing(chunk)))
        lowest = [lowest_chi2(pairs.search, row, rng, random) for row in range(len(pairs.rows))]
        shortfalls += list(pairs.search.single_objective - lowest - pairs.best.gain)
    return np.array(shortfalls)
