"""Starting points for pairs of similar stars whose lines blend, which no bank can foresee."""

import numpy as np

from .pair import PairModel

#: The velocity difference that the narrowest lines can hide, km/s.
HIDDEN_SPLIT = 13.0
#: Ways to split a star: the flux ratio, the velocity difference in units of the lines' width, and
#: the differences of log g and of broadening as shares of their ranges.
SPLITS = np.array(
    [
        (1.0, 0.8, 0.0, 0.0),
        (0.6, 0.0, 0.55, 0.0),
        (0.5, 0.0, 0.0, -0.2),
        (0.55, 0.85, 0.0, 0.0),
        (0.55, -0.85, 0.0, 0.0),
        (0.6, 0.0, -0.55, 0.0),
        (0.5, 0.0, 0.0, 0.2),
    ]
)
#: So many of them are tried on every star.
FIRST_SPLITS = 3
IN_VELOCITY = SPLITS[:, 1] != 0
#: The variance of a rotational profile over the square of its width.
_ROTATION_VARIANCE = 0.225


def splits(pairs: PairModel, parameters: np.ndarray) -> np.ndarray:
    """Pairs that average to single stars, (stars, splits, parameters).

    To second order, a split in velocity is the same as broadening, so it narrows both stars.
    """
    (ratio, velocity, gravity, broadening), box = SPLITS.T, pairs.star_box
    star, share = parameters[:, pairs.terms :], ratio / (1 + ratio)
    vbroad = pairs.speed(star)[:, None]
    teff = star[:, [pairs.teff]].clip(box.lower[pairs.teff] + 0.01, box.upper[pairs.teff])
    flux_slope = (pairs.log_flux(teff) - pairs.log_flux(teff - 0.01)) / 0.01
    difference = np.zeros((len(star), len(SPLITS), star.shape[1]))
    difference[..., pairs.teff] = np.log(ratio) / flux_slope
    difference[..., pairs.logg] = gravity * (box.upper - box.lower)[pairs.logg]
    difference[..., -1] = np.hypot(HIDDEN_SPLIT, vbroad) * velocity

    mean = np.repeat(star[:, None], len(SPLITS), axis=1)
    mean[..., -1] = 0
    left = vbroad**2 - share * (1 - share) * difference[..., -1] ** 2 / _ROTATION_VARIANCE
    for index in pairs.broadening:
        narrower = pairs.coordinate(index, np.sqrt(np.abs(left)))
        sharpest = np.minimum(pairs.coordinate(index, np.zeros(1)) - 0.1, star[:, [index]])
        mean[..., index] = np.where(left > 0, narrower, sharpest)
        difference[..., index] = broadening * (box.upper - box.lower)[index]
    first = mean - share[:, None] * difference
    continuum = np.repeat(parameters[:, None, : pairs.terms], len(SPLITS), axis=1)
    return np.concatenate([continuum, pairs.join(first, first + difference)], axis=2)


def other_gravity(pairs: PairModel, parameters: np.ndarray) -> np.ndarray:
    """Pairs with the secondary's log g near its other bound, which is often a second minimum."""
    result = parameters.copy()
    inner = result[:, pairs.terms :]
    first, second = pairs.places[:, pairs.logg]
    lowest, span = pairs.box.lower[second], pairs.box.upper[second] - pairs.box.lower[second]
    other = lowest + span * np.where(inner[:, second] > lowest + span / 2, 0.15, 0.95)
    shares = pairs.shares(inner)
    inner[:, first] -= (other - inner[:, second]) * shares[:, 1] / shares[:, 0]
    inner[:, second] = other
    return result
