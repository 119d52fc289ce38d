"""Damped Gauss-Newton within bounds, from one start or from several that race each other."""

from typing import NamedTuple

import numpy as np

from .forward import Data, Forward, Workspace, evaluate
from .kernels import factorise, inner, substitute

#: Curvature that outweighs the rounding errors of a float32 Gram matrix, relative to its diagonal.
ROUNDING = 1e-6
#: See `Box.reach`: for a coordinate, and for a velocity in km/s.
LABEL_REACH, VELOCITY_REACH = 0.3, 6.0
#: A start is given up once it trails the best, even after this many times its predicted gain, by
#: more than this chi-square plus this share of what the best has gained on the baseline.
OPTIMISM, MARGIN, MARGIN_SHARE = 1.5, 1.2, 0.06
_PIN = 1e8  # Curvature that holds a parameter on a bound, relative to its own.
_FIRST_DAMPING = 4.0
_LONGEST = 2.0  # The longest step, in units of the reach.


class Box(NamedTuple):
    """The parameters' bounds and scales.

    Attributes
    ----------
    lower, upper : (parameters,)
    reach : (parameters,)
        The distance over which the model stops being linear in each parameter. Parameters in
        which it is linear have infinite reach.
    """

    lower: np.ndarray
    upper: np.ndarray
    reach: np.ndarray

    @classmethod
    def of_star(cls, lower: np.ndarray, upper: np.ndarray, max_velocity: float) -> "Box":
        """For one star's coordinates, which have these bounds, and its velocity."""
        reach = np.append(np.full(len(lower), LABEL_REACH), VELOCITY_REACH)
        return cls(np.append(lower, -max_velocity), np.append(upper, max_velocity), reach)

    def with_continuum(self, terms: int) -> "Box":
        """With so many unbounded, linear parameters in front."""
        free = np.full(terms, np.inf)
        return Box(*map(np.concatenate, zip((-free, free, free), self, strict=True)))


class Minima(NamedTuple):
    """Where each start of each spectrum ended. All fields begin with (spectra, starts).

    Attributes
    ----------
    point, objective
        The best parameters that were evaluated, and their chi-square with its penalty. The
        objective is infinite for a start that was not tried.
    last_step, last_gain
        A step from there that was too small to be worth evaluating, and what it should gain.
    """

    point: np.ndarray
    objective: np.ndarray
    last_step: np.ndarray
    last_gain: np.ndarray
    converged: np.ndarray

    @property
    def parameters(self) -> np.ndarray:
        """The best parameters, with the last step."""
        return self.point + self.last_step


class Descent(NamedTuple):
    """How to descend, and room to do it in.

    Attributes
    ----------
    tolerance
        The descent ends when less chi-square than this is left to gain.
    """

    box: Box
    tolerance: float
    max_steps: int
    grams: np.ndarray
    damping: np.ndarray
    active: np.ndarray
    factors: np.ndarray
    scratch: np.ndarray

    @classmethod
    def of(cls, box: Box, starts: int, tolerance: float, max_steps: int) -> "Descent":
        """For so many starts of each spectrum."""
        size = len(box.lower)
        grams, factors = np.empty((starts + 1, size + 1, size + 1)), np.empty((size, size))
        state = np.empty(starts), np.empty(starts, bool)
        return cls(box, float(tolerance), max_steps, grams, *state, factors, np.empty((4, size)))


@inner
def descend(
    forward: Forward,
    data: Data,
    row: int,
    baseline: float,
    how: Descent,
    work: Workspace,
    found: Minima,
) -> bool:
    """Move one spectrum's points to their minima, but for those whose objective is infinite.

    Returns whether the last point that was evaluated, which the workspace holds, was kept.
    """
    box, grams, damping, active = how.box, how.grams, how.damping, how.active
    points, objective = found.point[row], found.objective[row]
    step, trial, fresh = how.scratch[0], how.scratch[1], grams[-1]
    kept, best, left = True, np.inf, 0
    for start in range(len(points)):
        active[start], damping[start] = objective[start] < np.inf, 0.0
        objective[start] = np.inf
        left += active[start]

    for steps in range(how.max_steps + 2):
        for start in range(len(points)):
            if not active[start]:
                continue
            point, gain, length = points[start], np.inf, 0.0
            if steps:
                gain = _step(grams[start], damping[start], point, how, step)
            for i in range(len(point)):
                trial[i] = point[i] + step[i] if steps else point[i]
                trial[i] = min(max(trial[i], box.lower[i]), box.upper[i])
                length += ((trial[i] - point[i]) / box.reach[i]) ** 2
            if steps:
                # What a Gauss-Newton step leaves behind grows with its share of the reach.
                linear = length * (1 + gain / 4) < how.tolerance and damping[start] == 0
                done = gain < how.tolerance or linear
                if done:
                    found.converged[row, start], found.last_gain[row, start] = True, gain
                    for i in range(len(point)):
                        found.last_step[row, start, i] = trial[i] - point[i]
                    best = min(best, objective[start] - gain)
                allowed = best + MARGIN + MARGIN_SHARE * max(baseline - best, 0.0)
                hopeful = gain < np.inf and objective[start] - OPTIMISM * gain <= allowed
                if done or not hopeful or steps > how.max_steps:
                    active[start] = False
                    left -= 1
                    continue

            evaluate(forward, data, row, trial, work, fresh)
            achieved = objective[start] - fresh[-1, -1]
            kept = achieved > 0 or not steps
            if kept:
                objective[start], best = fresh[-1, -1], min(best, fresh[-1, -1])
                for i in range(len(point)):
                    point[i] = trial[i]
                for i in range(len(fresh)):
                    for j in range(len(fresh)):
                        grams[start, i, j] = fresh[i, j]
            if steps:
                damping[start] = _next_damping(damping[start], achieved / gain)
        if not left:
            break
    return kept


@inner
def predicted_gain(gram: np.ndarray, step: np.ndarray) -> float:
    """By how much a step would lower the sum of squares, if the model were linear."""
    gain = 0.0
    for i in range(len(step)):
        slope = 2 * gram[-1, i]
        for j in range(len(step)):
            slope -= gram[i, j] * step[j]
        gain += slope * step[i]
    return gain


@inner
def _step(
    gram: np.ndarray, damping: float, here: np.ndarray, how: Descent, step: np.ndarray
) -> float:
    """Find the damped step that stays within the bounds. Returns the gain that it predicts."""
    box, size = how.box, len(here)
    diagonal, gradient = how.scratch[2], how.scratch[3]
    for i in range(size):
        held = _PIN if box.lower[i] == box.upper[i] else ROUNDING
        diagonal[i] = (damping + 1e-3) / box.reach[i] ** 2 + gram[i, i] * held
        gradient[i] = gram[-1, i]
    for _ in range(4):
        factorise(gram, diagonal, how.factors)
        for i in range(size):
            step[i] = gradient[i]
        substitute(how.factors, step)
        crossed, length = False, 0.0
        for i in range(size):
            allowed = min(max(step[i], box.lower[i] - here[i]), box.upper[i] - here[i])
            if abs(step[i] - allowed) > 1e-5:
                pin, crossed = (gram[i, i] + diagonal[i]) * _PIN, True
                diagonal[i] += pin
                gradient[i] += pin * allowed
            step[i] = allowed
            length += (allowed / box.reach[i]) ** 2
        if not crossed:
            break
    for i in range(size):
        step[i] /= max(np.sqrt(length) / _LONGEST, 1.0)
    gain = predicted_gain(gram, step)
    if not gain < 0:
        return gain

    # Pinning can choose the wrong bounds. A short step down the gradient never does.
    for i in range(size):
        downhill = gram[-1, i] / (size * gram[i, i] + 1e-9)
        step[i] = min(max(downhill, box.lower[i] - here[i]), box.upper[i] - here[i])
    return predicted_gain(gram, step)


@inner
def _next_damping(damping: float, success: float) -> float:
    """Damp more where a step gained much less than predicted, and less where it did not."""
    if success > 0.6:
        return damping / 3 if damping > _FIRST_DAMPING / 8 else 0.0
    return damping if success > 0.25 else max(damping * 4, _FIRST_DAMPING)
