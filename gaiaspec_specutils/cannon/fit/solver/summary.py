"""The errors, the misfit and the model flux of a single star at its minimum."""

from typing import NamedTuple

import numpy as np

from .descent import ROUNDING, Descent, predicted_gain
from .forward import Data, Workspace
from .kernels import f32, factorise, inner, multiply, products, substitute, vectors


class Summary(NamedTuple):
    """The fields of `Estimates` that `summarise` fills, what it needs, and room to work in.

    Attributes
    ----------
    correlation : (stars,)
        Of the noise in neighbouring bins.
    """

    correlation: np.ndarray
    covariance: np.ndarray
    covariance_stat: np.ndarray
    chi2: np.ndarray
    dof: np.ndarray
    gain_outside: np.ndarray
    model: np.ndarray
    worst: np.ndarray
    inverse: np.ndarray
    response: np.ndarray
    noise: np.ndarray

    @classmethod
    def of(cls, correlation: np.ndarray, each: int, parameters: int, bins: int) -> "Summary":
        """For stars that have ``each`` coordinates and velocity among so many parameters."""
        stars = len(correlation)
        covariance, covariance_stat = np.empty((2, stars, each, each))
        chi2, dof, gain_outside, worst = np.empty((4, stars))
        model, binned = np.empty((stars, bins), np.float32), vectors(each + 1, bins)
        results = covariance, covariance_stat, chi2, dof, gain_outside, model, worst
        room = vectors(each, parameters), binned[:-1], binned[-1]
        return cls(np.array(correlation, float), *results, *room)


@inner
def summarise(
    data: Data, row: int, step: np.ndarray, how: Descent, work: Workspace, out: Summary
) -> None:
    """Describe a single star's minimum, which lies one small step from the workspace's point."""
    gram, box, size, model = work.gram, how.box, len(step), out.model[row]
    flux, residual, squares, dof = data.flux[row], work.rows[size], out.noise, 0
    for i in range(size):
        for j in range(len(residual)):
            residual[j] -= f32(step[i]) * work.rows[i, j]
    for j in range(len(model)):
        model[j], squares[j] = flux[j] - residual[j], residual[j] ** 2 * work.weight[j]
        dof += work.weight[j] > 0
    worst = f32(0)
    for j in range(len(model)):
        if squares[j] > worst:
            worst = squares[j]

    # The width of the box keeps finite the error of a label that the data do not constrain.
    diagonal, column = how.scratch[2], how.scratch[3]
    for i in range(size):
        diagonal[i] = max(box.upper[i] - box.lower[i], 1e-6) ** -2 + ROUNDING * gram[i, i]
        column[i] = gram[-1, i]
        dof -= box.upper[i] > box.lower[i]
    factorise(gram, diagonal, how.factors)
    substitute(how.factors, column)
    unbounded = gram[-1, -1]
    for i in range(size):
        unbounded -= column[i] * gram[-1, i]
    chi2 = max(gram[-1, -1] - predicted_gain(gram, step), 0.0)
    out.chi2[row], out.dof[row], out.worst[row] = chi2, dof, np.sqrt(worst)
    out.gain_outside[row] = max(chi2 - unbounded, 0.0)
    _covariances(data, row, how, work, out)


@inner
def _covariances(data: Data, row: int, how: Descent, work: Workspace, out: Summary) -> None:
    """The total covariance and the noise's, from the factorised curvature."""
    total, noise, column = out.covariance[row], out.covariance_stat[row], how.scratch[3]
    size, each, response, variance = len(column), len(total), out.response, data.variance[row]
    for a in range(each):
        for i in range(size):
            column[i] = i == size - each + a
        substitute(how.factors, column)
        for i in range(size):
            out.inverse[a, i] = column[i]
        for b in range(each):
            total[a, b] = column[size - each + b]

    # How each parameter responds to a change of one error in each bin.
    multiply(out.inverse, work.rows[:size], response, 0, len(work.weight), False)
    for j in range(len(variance)):
        out.noise[j] = np.sqrt(work.weight[j])
    for a in range(each):
        for j in range(len(work.weight)):
            response[a, j] *= out.noise[j]
    for j in range(len(variance)):
        out.noise[j] = variance[j] * work.weight[j] if work.weight[j] > 0 else f32(0)
    products(response, out.noise, noise)

    # Correlated noise matters as far as neighbouring bins pull a parameter the same way.
    for a in range(each):
        alike, power, following = f32(0), f32(1e-37), response[a, 1:]
        for j in range(len(following)):
            alike += response[a, j] * following[j]
            power += response[a, j] * response[a, j]
        column[a] = np.sqrt(max(1 + 2 * out.correlation[row] * alike / power, 0.5))
    for a in range(each):
        for b in range(each):
            total[a, b] *= column[a] * column[b]
            noise[a, b] *= column[a] * column[b]
