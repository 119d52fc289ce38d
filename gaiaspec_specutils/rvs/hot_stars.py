"""Stars too hot for the model, which it would otherwise take for metal-poor F stars.

Both kinds show hydrogen lines and little else. What tells them apart is calcium, whose cores the
fit leaves out.
"""

import numpy as np

from ..cannon.fit.estimates import Estimates, standard_errors
from ..cannon.fit.single import GridFitter, Observations

#: For a model that reaches such stars, to store among its thresholds. A star is not understood if
#: its [Fe/H] may be below ``no_metals``; or if it may be below ``few_metals`` and hotter than
#: ``hot_teff``, while its calcium cores lie more than ``filled_cores`` above the model's.
HOT_STAR_LIMITS = {
    "no_metals": -2.95,
    "few_metals": -0.7,
    "hot_teff": 6500.0,
    "filled_cores": 0.015,
}
#: "May be" is within this many errors, and "more than" is by this many.
_ERRORS = 2.0


def may_be_too_hot(grid: GridFitter, seen: Observations, found: Estimates) -> np.ndarray:
    """The stars whose metal lines are too weak to show that they are cool enough."""
    limits, scaling = grid.model.thresholds, grid.model.scaling
    if not HOT_STAR_LIMITS.keys() <= limits.keys():
        return np.zeros(len(found), bool)
    margin = _ERRORS * standard_errors(found.covariance)[:, :-1]
    poorest = scaling.labels(found.coordinates - margin)[:, scaling.names.index("fe_h")]
    hottest = scaling.labels(found.coordinates + margin)[:, scaling.names.index("teff")]
    suspect = poorest < limits["no_metals"]

    rows = np.flatnonzero((poorest < limits["few_metals"]) & (hottest > limits["hot_teff"]))
    some = seen[rows]
    weight = np.isinf(some.scatter) / some.variance
    total = weight.sum(axis=1) + 1e-6
    filling = np.sum(weight * grid.residuals(some, found[rows]), axis=1) / total
    suspect[rows] |= filling > limits["filled_cores"] + _ERRORS / np.sqrt(total)
    return suspect
