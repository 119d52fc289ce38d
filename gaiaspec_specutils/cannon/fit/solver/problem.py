"""The least-squares problem of fitting spectra: what Python asks of the compiled solver."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..estimates import Estimates
from .descent import Box, Descent, Minima, descend
from .forward import Data, Forward, LeftOut, Workspace, evaluate, weigh
from .kernels import kernel
from .summary import Summary, summarise

#: A fit ends when less chi-square than this is left to gain.
TOLERANCE = 0.04


class Evaluation(NamedTuple):
    """A `Problem` at one point for each of some spectra.

    Attributes
    ----------
    spectra, level : (points, bins) float32
        The normalised model, and the continuum that multiplies it.
    jacobian : (points, parameters, bins) float32
        Of their product, unweighted. Empty unless it was asked for.
    gram : (points, parameters + 1, parameters + 1)
        Without the penalty.
    objective : (points,)
        Chi-square with the penalty.
    """

    spectra: np.ndarray
    level: np.ndarray
    jacobian: np.ndarray
    gram: np.ndarray
    objective: np.ndarray

    @property
    def model(self) -> np.ndarray:
        """The model of the data, continuum included."""
        return self.spectra * self.level


@dataclass(frozen=True)
class Problem:
    """Data, a model of them, and the bounds of all its parameters."""

    forward: Forward
    data: Data
    box: Box

    def __post_init__(self) -> None:
        shape = len(self.data.frame), len(self.forward.basis.origin)
        if any(values.shape != shape for values in self.data[:3]):
            raise ValueError(f"the data must have the shape {shape}")

    def __getitem__(self, rows: np.ndarray) -> "Problem":
        """The problem of some of the spectra."""
        flux, variance, scatter, frame, left_out = self.data
        left_out = LeftOut(*(each[rows] if len(each) else each for each in left_out))
        data = Data(flux[rows], variance[rows], scatter[rows], frame[rows], left_out)
        return Problem(self.forward, data, self.box)

    def __call__(
        self, parameters: np.ndarray, rows: np.ndarray | None = None, *, jacobian: bool = False
    ) -> Evaluation:
        """Evaluate (points, parameters) against given rows of the data, by default one each."""
        every, size = np.arange(len(self.data.flux)), len(self.box.lower)
        rows, bins = every if rows is None else every[rows], self.data.flux.shape[1]
        spectra, level = np.empty((2, len(rows), bins), np.float32)
        slopes = np.empty((len(rows), size * jacobian, bins), np.float32)
        gram = np.empty((len(rows), size + 1, size + 1))
        out = Evaluation(spectra, level, slopes, gram, np.empty(len(rows)))
        points = np.array(parameters, float, order="C").reshape(len(rows), size)
        _evaluate(self.forward, self.data, rows, points, Workspace.of(self.forward, size), out)
        return out

    def minimise(
        self,
        starts: np.ndarray,
        tried: np.ndarray | bool = True,
        baseline: np.ndarray | float = 0.0,
        *,
        tolerance: float = TOLERANCE,
        max_steps: int = 60,
    ) -> Minima:
        """Descend from (spectra, starts, parameters), or from those of them that are ``tried``.

        Starts that cannot catch up with a spectrum's best are given up. They may trail it further,
        the more it has gained on the ``baseline``.
        """
        return self._run(starts, tried, baseline, tolerance, max_steps, np.zeros(0))[0]

    def estimates(
        self,
        start: np.ndarray,
        correlation: np.ndarray,
        max_steps: int,
        tolerance: float = TOLERANCE,
    ) -> Estimates:
        """Fit single stars from one start each, given the correlation of their noise."""
        correlation = correlation + np.zeros(len(start))
        found, summary = self._run(start[:, None], True, 0.0, tolerance, max_steps, correlation)
        best, terms = found.parameters[:, 0], len(self.forward.continuum)
        return Estimates(
            continuum=best[:, :terms],
            coordinates=best[:, terms:-1],
            velocity=best[:, -1],
            covariance=summary.covariance,
            covariance_stat=summary.covariance_stat,
            chi2=summary.chi2,
            dof=summary.dof,
            gain_outside=summary.gain_outside,
            converged=found.converged[:, 0],
            model=summary.model,
            worst=summary.worst,
        )

    def _run(
        self,
        starts: np.ndarray,
        tried: np.ndarray | bool,
        baseline: np.ndarray | float,
        tolerance: float,
        max_steps: int,
        correlation: np.ndarray,
    ) -> tuple[Minima, Summary]:
        (count, bins), size = self.data.flux.shape, len(self.box.lower)
        shape = count, starts.shape[1]
        points = np.array(starts, float, order="C").reshape(*shape, size)
        objective = np.where(tried, np.zeros(shape), np.inf)
        found = Minima(
            points, objective, np.zeros_like(points), np.zeros(shape), np.zeros(shape, bool)
        )
        how, work = (
            Descent.of(self.box, shape[1], tolerance, max_steps),
            Workspace.of(self.forward, size),
        )
        summary = Summary.of(correlation, self.forward.places.shape[1], size, bins)
        _minimise(self.forward, self.data, np.zeros(count) + baseline, how, work, found, summary)
        return found, summary


@kernel
def _minimise(
    forward: Forward,
    data: Data,
    baseline: np.ndarray,
    how: Descent,
    work: Workspace,
    found: Minima,
    summary: Summary,
) -> None:
    for row in range(len(data.flux)):
        weigh(data, row, work)
        current = descend(forward, data, row, baseline[row], how, work, found)
        if len(summary.chi2):
            if not current:
                evaluate(forward, data, row, found.point[row, 0], work, how.grams[0])
            summarise(data, row, found.last_step[row, 0], how, work, summary)


@kernel
def _evaluate(
    forward: Forward,
    data: Data,
    rows: np.ndarray,
    points: np.ndarray,
    work: Workspace,
    out: Evaluation,
) -> None:
    for n in range(len(rows)):
        weigh(data, rows[n], work)
        gram = out.gram[n]
        evaluate(forward, data, rows[n], points[n], work, gram)
        out.objective[n] = gram[-1, -1]
        for i in range(len(gram)):
            for j in range(len(gram)):
                gram[i, j] = work.gram[i, j]
        for j in range(out.spectra.shape[1]):
            out.spectra[n, j], out.level[n, j] = work.spectrum[j], work.level[j]
        for i in range(out.jacobian.shape[1]):
            for j in range(out.spectra.shape[1]):
                out.jacobian[n, i, j] = work.rows[i, j]
