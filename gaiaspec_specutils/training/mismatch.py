"""Simulated stars that differ from the model in the ways that real ones do."""

from dataclasses import replace

import numpy as np

from ..cannon.fit.coverage import BROADENING_LABELS
from ..cannon.model.instrument import RVS
from ..cannon.model.profile import LIGHT_SPEED, convolve, frequencies
from ..io import SpectrumBatch
from ..rvs.model import CannonModel
from ..rvs.simulate import add_noise

#: The star-to-star spread of the residual equivalent width in quiet calcium cores, nm.
CORE_SPREAD = 0.004
#: Changes of the line profile: the spread of the share of light moved, and how far in km/s.
#: The first also grows with the star's broadening, whose shape is not quite the model's.
PROFILE_CHANGES = ((0.1, 15.0), (0.02, 60.0), (0.02, 250.0))
#: Errors that many lines share, in their saturation and in the calcium wings: the spread of each,
#: as a multiple of the model's scatter.
SHARED_ERRORS = 1.0
#: The size, and the scale in km/s, of ripples that a low polynomial cannot follow.
RIPPLE = (0.001, 400.0)
#: Active stars have shallower lines throughout: by this share for each nm of core emission.
FILLING = 4.0
#: The spread of the true noise about the stated error.
ERROR_SPREAD = 0.04
# Standard deviations at the RVS resolution, km/s.
_LINE_WIDTH, _EMISSION_WIDTH, _WING_WIDTH = 12.0, 15.0, 80.0


def calcium_emission(wavelength: np.ndarray, vbroad: np.ndarray) -> np.ndarray:
    """Emission with an equivalent width of 1 nm in each calcium core: (stars, pixels)."""
    sigma = np.hypot(_EMISSION_WIDTH, vbroad[:, None] / 2) / LIGHT_SPEED * wavelength
    distance = np.abs(np.subtract.outer(wavelength, RVS.lines)).min(axis=1)
    return np.exp(-((distance / sigma) ** 2) / 2) / (np.sqrt(2 * np.pi) * sigma)


def imperfect(
    model: CannonModel, labels: np.ndarray, emission: np.ndarray, rng: np.random.Generator
) -> SpectrumBatch:
    """Noise-free spectra with wrong line strengths, line profile, continuum and calcium cores.

    The wrong line strengths alone are as large as the model's scatter, which is that of real
    residuals. ``labels`` is (stars, labels), and ``emission`` is each star's in nm per core.
    """
    core, batch = model.core, model.predict(labels, None, None)[0]
    flux, frequency = np.nan_to_num(batch.flux, nan=1.0), frequencies(batch.wavelength)
    vbroad = labels[:, np.isin(model.label_names, BROADENING_LABELS)].sum(axis=1)

    def smoothing(width: np.ndarray | float) -> np.ndarray:
        return np.exp(-((frequency * width) ** 2) / 2)

    def field(width: np.ndarray | float) -> np.ndarray:
        return convolve(rng.standard_normal(flux.shape), smoothing(width))

    def scaled(values: np.ndarray, size: np.ndarray | float) -> np.ndarray:
        return values * size / np.sqrt(np.mean(values**2, axis=1, keepdims=True))

    transfer = np.ones(flux.shape)
    for spread, width in PROFILE_CHANGES:
        share = rng.normal(0, spread, (len(flux), 1))
        transfer += share * (smoothing(np.hypot(width, vbroad[:, None] / 2)) - 1)
    flux = convolve(flux, transfer)

    depth = np.clip(flux.max(axis=1, keepdims=True) - flux, 0, 0.25)
    variance = (
        np.array([np.interp(batch.wavelength, core.wavelength, s) for s in core.scatter]) ** 2
    )
    scatter = np.sqrt(core.blend(np.median(variance, axis=1), core.scaling.coordinates(labels)))
    flux += scaled(depth * field(np.hypot(_LINE_WIDTH, vbroad[:, None] / 2)), scatter[:, None])
    wings = convolve(depth, smoothing(_WING_WIDTH))
    for shape in (depth**2, wings, (depth - wings) ** 2):
        amount = rng.normal(0, SHARED_ERRORS * scatter)[:, None]
        flux += scaled(shape - shape.mean(axis=1, keepdims=True), amount)
    flux += FILLING * np.maximum(emission, 0)[:, None] * depth
    flux += emission[:, None] * calcium_emission(batch.wavelength, vbroad)
    flux *= 1 + scaled(field(RIPPLE[1]), RIPPLE[0])
    return replace(batch, flux=np.where(np.isnan(batch.flux), np.nan, flux))


def observed(
    batch: SpectrumBatch, snr: np.ndarray | float, rng: np.random.Generator
) -> SpectrumBatch:
    """Add correlated noise, and state errors that are a little off."""
    noisy = add_noise(batch, snr, rng)
    return replace(noisy, error=noisy.error * rng.lognormal(0, ERROR_SPREAD, (len(batch), 1)))
