"""Simulated spectra whose labels would be wrong, for the classifier to learn from."""

import numpy as np

from ..sampling import normalised
from .augment import G_PER_V, Augmenter, Stars

#: Rest wavelengths in nm: the Balmer lines, the lines of quasars, and those of nebulae.
_BALMER = (656.5, 486.3, 434.2, 410.3, 397.1, 389.0)
_QUASAR = (121.6, 140.0, 154.9, 190.9, 279.9, 434.2, 486.3, 500.8, 656.5)
_NEBULAR = (372.8, 486.3, 500.8, 656.5, 656.5, 953.3)
_RESOLVING_POWER = 70


def blends(augment: Augmenter, stars: Stars) -> Stars:
    """Each star with 15-50% of its light from another. The labels stay those of the first."""
    other = stars[augment.rng.permutation(len(stars))]
    share = augment.rng.uniform(0.15, 0.5, (len(stars), 1)).astype(np.float32)
    flux, error = (
        (1 - share) * own + share * added
        for own, added in ((stars.flux, other.flux), (stars.error, other.error))
    )
    return Stars(flux, error, stars.labels)


def distorted(augment: Augmenter, stars: Stars) -> Stars:
    """Stars times a power of wavelength, over their continuum, or with BP and RP out of step."""
    wavelength, rng, count = augment.grid.wavelength, augment.rng, len(stars)
    powers = np.vander(np.log(wavelength / 600), 5)
    continuum = np.log(np.maximum(stars.flux, 0.02)) @ np.linalg.pinv(powers).T @ powers.T
    step = rng.choice([-1, 1], (count, 1)) * rng.uniform(0.04, 0.4, (count, 1))
    choices = [
        rng.choice([-2, -1, 1, 2], (count, 1)) * np.log(wavelength / 600),
        -continuum,
        step * np.interp(wavelength, [635, 643], [1, 0]),
    ]
    factor = np.exp(np.choose(rng.choice(3, (count, 1), p=[0.6, 0.15, 0.25]), choices))
    samples = normalised(wavelength, stars.flux * factor, stars.error * factor)
    return Stars(samples.flux, samples.error, stars.labels)


def too_blue(augment: Augmenter, stars: Stars) -> Stars:
    """Stars that were dereddened by more than their dust."""
    own = np.nan_to_num(stars.labels[:, 4]).clip(0) / G_PER_V
    return augment.reddened(stars, -own - augment.rng.uniform(0.5, 3, len(stars)))


def other_objects(augment: Augmenter, stars: Stars) -> Stars:
    """Crude white dwarfs, quasars and emission-line objects, one for each star given."""
    wavelength, rng, count = augment.grid.wavelength, augment.rng, len(stars)

    def draw(low: float, high: float) -> np.ndarray:
        return np.exp(rng.uniform(np.log(low), np.log(high), (count, 1)))

    def lines(centres: tuple[float, ...], stretch: np.ndarray, width: np.ndarray) -> np.ndarray:
        offsets = (np.log(wavelength / (centre * stretch)).astype(np.float32) for centre in centres)
        return np.sum([draw(0.3, 1) * np.exp(-0.5 * (x / width) ** 2) for x in offsets], axis=0)

    at_rest, narrow = np.ones((count, 1)), draw(0.5, 1) / _RESOLVING_POWER
    teff = draw(3500, 50000)
    black_body = wavelength**-5 / np.expm1(1.4388e7 / (wavelength * teff))
    depth = rng.uniform(-0.3, 0.7, (count, 1)).clip(0) * (teff > 6000)
    choices = [
        black_body * np.exp(-depth * lines(_BALMER, at_rest, draw(0.007, 0.02))),
        (wavelength / 600) ** rng.uniform(-2.5, 1, (count, 1))
        * (1 + draw(0.05, 2) * lines(_QUASAR, draw(1, 5), 1.5 * narrow)),
        stars.flux + draw(0.7, 10) * lines(_NEBULAR, at_rest, narrow),
    ]
    flux = np.choose(rng.choice(3, (count, 1), p=[0.45, 0.45, 0.1]), choices)
    flux = normalised(wavelength, flux, flux).flux
    error = augment.instrument.error(flux, rng.uniform(10, 16, count))
    flux += error * augment.instrument.noise(count, rng)
    return augment.reddened(Stars(flux, error, stars.labels), draw(0.01, 1.5)[:, 0])
