"""Where to start a binary fit: cheap trials of many pairs against the single star's residual."""

from dataclasses import dataclass

import numpy as np

from ...cannon.fit.linearised import Linearised
from ...cannon.fit.solver.problem import Problem
from .pair import PairModel


@dataclass(frozen=True)
class Residuals:
    """What the single-star fit leaves of some stars, and what it would absorb.

    Attributes
    ----------
    parameters : (stars, terms + labels + 1)
        Of the single-star fit.
    weight : (stars, bins)
        Turns a normalised spectrum into weighted data.
    residual : (stars, bins)
        Weighted, and orthogonal to the directions that the fit absorbs.
    """

    single: Problem
    rows: np.ndarray
    parameters: np.ndarray
    linear: Linearised
    weight: np.ndarray
    residual: np.ndarray

    @classmethod
    def of(
        cls, pairs: PairModel, single: Problem, parameters: np.ndarray, rows: np.ndarray
    ) -> "Residuals":
        """For some rows of a single-star problem, given their best parameters."""
        linear = Linearised.at(
            single, parameters, rows, pairs.star_box.with_continuum(pairs.terms).reach
        )
        weight = linear.level * linear.root_weight
        residual = single.data.flux[rows] * linear.root_weight - linear.spectra * weight
        residual -= (residual[:, None] @ linear.directions.mT @ linear.directions)[:, 0]
        return cls(single, rows, parameters, linear, weight, residual)
