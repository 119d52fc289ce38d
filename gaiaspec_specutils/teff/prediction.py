"""What any temperature model says about a set of stars."""

from dataclasses import dataclass

import numpy as np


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
        Whether the training data support the answer.
    """

    probability: np.ndarray
    passed: np.ndarray
    corrected: np.ndarray
    error: np.ndarray
    in_domain: np.ndarray

    @classmethod
    def blank(cls, thresholds: int, stars: int) -> "Prediction":
        """No answer for any star."""
        return cls(
            np.full((thresholds, stars), np.nan, np.float32),
            np.zeros((thresholds, stars), bool),
            np.full(stars, np.nan, np.float32),
            np.full(stars, np.nan, np.float32),
            np.zeros(stars, bool),
        )

    def insert(self, rows: np.ndarray, part: "Prediction") -> None:
        """Fill in the answers for some of the stars."""
        for name, values in vars(part).items():
            getattr(self, name)[..., rows] = values
