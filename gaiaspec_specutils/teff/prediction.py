"""What any temperature model says about a set of stars."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

#: What a verdict can mainly rest on.
BASES = ("catalogue", "colour", "xp")
_T_68 = 1.1416  # half-width of the central 68.27% of Student's t, with four degrees of freedom


def chance_within(centre: np.ndarray, error: np.ndarray, thresholds: Sequence[float]) -> np.ndarray:
    """The chance that Student's t with this centre and 68% error is within each threshold."""

    def cumulative(step: np.ndarray) -> np.ndarray:
        x = (step - centre) * (_T_68 / error)
        sine = x / np.sqrt(x * x + 4)
        return sine * (0.75 - 0.25 * sine * sine)

    steps = np.array(thresholds, centre.dtype)[:, None]
    return np.clip(cumulative(steps) - cumulative(-steps), 0, 1)


def nested(passed: np.ndarray) -> np.ndarray:
    """Keep a pass, of shape (thresholds, stars), only where every wider threshold passes too."""
    passed = passed.copy()
    for index in range(len(passed) - 1, 0, -1):
        passed[index - 1] &= passed[index]
    return passed


@dataclass
class Prediction:
    """Plain arrays, one entry a star, before anything outside the domain is masked.

    Attributes
    ----------
    probability, passed : ndarray
        Of shape (thresholds, stars), tightest threshold first: the chance that ``teff_gspphot``
        is within the threshold, and whether that reaches the model's cut.
    corrected, error : ndarray
        The corrected temperature and its 68% error, in K.
    in_domain : ndarray
        Whether there is a verdict.
    basis : ndarray
        The index in `BASES` of what it mainly rests on.
    """

    probability: np.ndarray
    passed: np.ndarray
    corrected: np.ndarray
    error: np.ndarray
    in_domain: np.ndarray
    basis: np.ndarray

    @classmethod
    def blank(cls, thresholds: int, stars: int) -> "Prediction":
        """No answer for any star."""
        return cls(
            np.full((thresholds, stars), np.nan, np.float32),
            np.zeros((thresholds, stars), bool),
            np.full(stars, np.nan, np.float32),
            np.full(stars, np.nan, np.float32),
            np.zeros(stars, bool),
            np.zeros(stars, np.int8),
        )

    def insert(self, rows: np.ndarray, part: "Prediction") -> None:
        """Fill in the answers for some of the stars."""
        for name, values in vars(part).items():
            getattr(self, name)[..., rows] = values


class Estimator(Protocol):
    """What every kind of temperature model has."""

    required: ClassVar[tuple[str, ...]]

    @property
    def thresholds(self) -> list[int]:
        """The accuracies that it flags, in K, tightest first."""
