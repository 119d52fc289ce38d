"""Small models that imitate a classifier of ``teff_gspphot`` from the flag's physical features."""

import numpy as np
from astropy.table import Table
from scipy.special import logit

from ...catalog.gaia import gaia_columns
from .. import TeffQualityModel
from ..features import TIERS, compute_features, encode, tier_of
from ..forest import MAX_LEAVES, Forest
from .recipe import boost

#: The teacher's scores are not probabilities. Differences beyond this range did not help to rank.
_SCORE_RANGE = (0.3, 0.998)
_TREE_COUNT = 300
_TREES = {"learning_rate": 0.25, "num_leaves": MAX_LEAVES, "extra_trees": True, "max_bin": 63}


def distil(teacher: TeffQualityModel, stars: Table, seed: int = 0) -> dict[str, Forest]:
    """A student for each set of columns, of the log-odds at the teacher's widest threshold.

    Parameters
    ----------
    teacher : `~gaiaspec_specutils.TeffQualityModel`
        The model to imitate.
    stars : `~astropy.table.Table`
        Gaia rows with all 27 columns. They need no reference temperature, and should not include
        stars that will be scored.
    seed : int
        The same stars and seed give the same students.
    """
    score, columns = teacher.predict(stars).probability[-1], gaia_columns(stars)
    rows = np.isfinite(score) & (tier_of(columns) == len(TIERS) - 1)
    columns = {name: values[rows] for name, values in columns.items()}
    target = logit(score[rows].clip(*_SCORE_RANGE))
    students = {}
    for tier in TIERS:
        codes = encode(compute_features(columns, tier)).T
        students[tier] = Forest.from_booster(boost(codes, target, None, _TREES, _TREE_COUNT, seed))
    return students
