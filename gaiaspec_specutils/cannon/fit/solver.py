"""Damped Gauss-Newton within bounds, for many small problems at once.

A problem is given by its *Gram matrix*: with the weighted Jacobian and the weighted residual
(data minus model) as the rows of ``A``, it is ``A @ A.T``. Its last column holds the gradient, and
its last element the sum of squares.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

#: From parameters (problems, parameters) and the problems' indices to a list of arrays with one
#: entry per problem: first the Gram matrices, then anything to be kept from the best evaluation.
Evaluate = Callable[[np.ndarray, np.ndarray], list[np.ndarray]]

#: Stiffness that outweighs the rounding errors of a float32 Gram matrix, relative to its diagonal.
ROUNDING = 1e-6
_PIN = 1e8  # Stiffness that holds a parameter on a bound, relative to its own curvature.
_FIRST_DAMPING = 4.0
_LONGEST = 2.0  # The longest step, in units of the reach.


@dataclass(frozen=True)
class Box:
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


@dataclass
class Minimum:
    """Where each problem ended.

    ``parameters`` and ``objective`` include a ``last_step`` too small to be worth evaluating;
    ``state`` is the evaluation from just before it.
    """

    parameters: np.ndarray
    objective: np.ndarray
    converged: np.ndarray
    last_step: np.ndarray
    state: list[np.ndarray]


def minimise(
    evaluate: Evaluate,
    start: np.ndarray,
    box: Box,
    *,
    tolerance: float = 0.04,
    max_steps: int = 60,
    promising: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray] | None = None,
) -> Minimum:
    """Minimise every problem until less than ``tolerance`` is left to gain.

    Given every problem's objective, the active problems and their predicted gains, ``promising``
    says which of those are worth another step.
    """
    parameters = np.clip(start, box.lower, box.upper)
    active = np.arange(len(start))
    state = evaluate(parameters, active)
    objective = state[0][:, -1, -1].astype(float)
    damping = np.zeros(len(start))
    converged = np.zeros(len(start), bool)
    last_step = np.zeros_like(parameters)
    for steps_left in range(max_steps, -1, -1):
        here = parameters[active]
        step, gain = _step(state[0][active], damping[active], here, box)
        trial = np.clip(here + step, box.lower, box.upper)
        # What a Gauss-Newton step leaves behind grows with its share of the reach.
        left = np.sum((step / box.reach) ** 2, axis=1) * (1 + gain / 4)
        done = (gain < tolerance) | ((left < tolerance) & (damping[active] == 0))
        finished = active[done]
        parameters[finished], converged[finished] = trial[done], True
        objective[finished] -= gain[done]
        last_step[finished] = step[done]
        going = ~done & np.isfinite(gain)
        if promising is not None:
            going &= promising(objective, active, gain)
        active, trial, gain = active[going], trial[going], gain[going]
        if not (len(active) and steps_left):
            break

        fresh = evaluate(trial, active)
        achieved = objective[active] - fresh[0][:, -1, -1]
        better = achieved > 0
        moved = active[better]
        parameters[moved], objective[moved] = trial[better], fresh[0][better, -1, -1]
        for kept, new in zip(state, fresh, strict=True):
            kept[moved] = new[better]
        damping[active] = _next_damping(damping[active], achieved / gain)
    return Minimum(parameters, objective, converged, last_step, state)


def sweep(gram: np.ndarray) -> np.ndarray:
    """Eliminate every parameter from Gram matrices laid out as (rows, rows, problems), in place.

    Afterwards the last column holds the Gauss-Newton step, the last element the sum of squares
    after that step, and the rest minus the inverse of the curvature.
    """
    update = np.empty_like(gram)
    with np.errstate(all="ignore"):
        for k in range(len(gram) - 1):
            inverse = 1 / gram[k, k]
            column = gram[k] * inverse
            gram -= np.multiply(gram[k, :, None], column, out=update)
            gram[k] = gram[:, k] = column
            gram[k, k] = -inverse
    return gram


def stiffened(gram: np.ndarray, stiffness: np.ndarray) -> np.ndarray:
    """A copy laid out for `sweep`, with (problems, parameters) added along the diagonal."""
    result = np.array(gram.transpose(1, 2, 0), dtype=float, order="C")
    diagonal = np.arange(len(result) - 1)
    result[diagonal, diagonal] += stiffness.T
    return result


def _step(
    gram: np.ndarray, damping: np.ndarray, here: np.ndarray, box: Box
) -> tuple[np.ndarray, np.ndarray]:
    """The damped step that stays within the bounds, and the gain that it predicts."""
    curvature = np.einsum("nii->ni", gram)[:, :-1]
    fixed = box.lower == box.upper
    stiffness = (damping[:, None] + 1e-3) / box.reach**2 + curvature * (ROUNDING + _PIN * fixed)
    step = sweep(stiffened(gram, stiffness))[:-1, -1].T.copy()

    room_below, room_above = box.lower - here, box.upper - here
    pull = np.zeros_like(step)
    for _ in range(3):
        allowed = np.clip(step, room_below, room_above)
        crossing = np.abs(step - allowed) > 1e-5
        rows = np.flatnonzero(crossing.any(axis=1))
        if not len(rows):
            break
        pin = crossing[rows] * (curvature[rows] + stiffness[rows]) * _PIN
        stiffness[rows] += pin
        pull[rows] += pin * allowed[rows]
        pinned = stiffened(gram[rows], stiffness[rows])
        pinned[:-1, -1] += pull[rows].T
        pinned[-1, :-1] += pull[rows].T
        step[rows] = sweep(pinned)[:-1, -1].T
    step = np.clip(step, room_below, room_above)
    step /= np.maximum(np.linalg.norm(step / box.reach, axis=1, keepdims=True) / _LONGEST, 1.0)
    gain = predicted_gain(gram, step)

    # Pinning can choose the wrong bounds. A short step down the gradient never does.
    lost = np.flatnonzero(gain < 0)
    if len(lost):
        downhill = gram[lost, :-1, -1] / (step.shape[1] * curvature[lost] + 1e-9)
        step[lost] = np.clip(downhill, room_below[lost], room_above[lost])
        gain[lost] = predicted_gain(gram[lost], step[lost])
    return step, gain


def predicted_gain(gram: np.ndarray, step: np.ndarray) -> np.ndarray:
    """By how much a step would lower the sum of squares, if the model were linear."""
    slope = 2 * gram[:, :-1, -1] - np.einsum("nij,nj->ni", gram[:, :-1, :-1], step)
    return np.einsum("ni,ni->n", slope, step)


def _next_damping(damping: np.ndarray, success: np.ndarray) -> np.ndarray:
    """Damp more where a step gained much less than predicted, and less where it did not."""
    eased = np.where(damping > _FIRST_DAMPING / 8, damping / 3, 0.0)
    raised = np.maximum(damping * 4, _FIRST_DAMPING)
    return np.where(success > 0.6, eased, np.where(success > 0.25, damping, raised))
