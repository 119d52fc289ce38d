"""The synthetic model, anchored to the libraries: its correction as a layer of polynomials."""

from dataclasses import replace

import numpy as np
from scipy import fft, linalg
from scipy.ndimage import gaussian_filter1d
from scipy.stats import chi2

from gaiaspec_specutils.cannon.model.core import SpectralModel
from gaiaspec_specutils.cannon.model.profile import Profile, frequencies

from .correction import MAX_NOISE, TEFF_RANGE, Correction, Fits, calcium_cores, residuals
from .libraries import Library
from .synthetic.emulator import SCALING, fit_surface
from .synthetic.grid import rotation

COMPONENTS, DEGREE = 24, 3
#: The patterns and the error of each pixel come from the better library's less noisy stars.
PATTERNS, CLEAR_NOISE = 16, 0.012
#: The layer is fitted to each anchor once in each of these ranges of broadening, km/s,
_SPEEDS = ((0, 14), (8, 45), (35, 155))
#: on this many cosine modes, as they are seen through this profile.
_MODES, _PROFILE = 900, Profile(11_000.0)


def anchored(synthetic: SpectralModel, libraries: list[Library]) -> SpectralModel:
    """The model with a correction, patterns and a scatter that are learned from these stars."""
    libraries = [library[library.within(*TEFF_RANGE)] for library in libraries]
    core = replace(synthetic, patterns=np.zeros((0, len(synthetic.wavelength)), np.float32))
    fits = Fits.of(core, libraries)
    clear = fits.noise < MAX_NOISE
    libraries = [each[clear[fits.library == i]] for i, each in enumerate(libraries)]
    fits = fits[clear]

    correction = Correction(synthetic, fits.reference)
    best, look_alikes = correction.update_shift(fits)
    correction.update_residual(fits, best, residuals(synthetic, libraries, fits, look_alikes))
    core = _with_layer(core, correction)
    chosen = (fits.library == 0) & (fits.noise < CLEAR_NOISE)
    left = residuals(core, libraries, fits, best)[chosen] * (1 - calcium_cores(core.wavelength))
    strengths = correction.strengths(best[chosen])[0]
    error = correction.strengths(core.surface.centre)[0] * _pixel_error(left, strengths)
    scatter = np.hypot(core.scatter, error).astype(np.float32)
    core = replace(core, patterns=_patterns(left), scatter=scatter)

    correction.update_shift(Fits.of(core, libraries))
    return _with_layer(core, correction)


def _pixel_error(residual: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """By how much each pixel scatters beyond the stars' noise, for lines of unit strength."""
    narrow = residual - gaussian_filter1d(residual, 60)
    noise = np.median(narrow**2, axis=1, keepdims=True) / chi2.median(1)
    weights = (strengths**2 / noise) ** 2
    excess = np.minimum(narrow**2 - noise, 25 * noise) / strengths**2
    variance = gaussian_filter1d(np.sum(weights * excess, axis=0), 4)
    return np.sqrt(np.maximum(variance / np.sum(weights), 0))


def _patterns(residual: np.ndarray) -> np.ndarray:
    """The principal components of the residuals, each at its typical size."""
    _, sizes, shapes = np.linalg.svd(residual, full_matrices=False)
    return (shapes * sizes[:, None] / np.sqrt(len(residual)))[:PATTERNS].astype(np.float32)


def _with_layer(core: SpectralModel, correction: Correction) -> SpectralModel:
    """The model with this correction, broadened and reduced to a few components."""
    assert core.population is not None
    rng, anchors = np.random.default_rng(0), core.domain.anchors
    labels = SCALING.labels(anchors + rng.normal(0, 0.05, (len(_SPEEDS), *anchors.shape)))
    labels[..., 4] = rng.uniform(*np.transpose(_SPEEDS), (len(anchors), len(_SPEEDS))).T
    labels = labels.reshape(-1, 5)
    points, frequency = SCALING.coordinates(labels), frequencies(core.wavelength)[:_MODES]

    weights, spectra = correction(points)
    modes = weights.astype(np.float32) @ fft.dct(spectra, norm="ortho")[:, :_MODES].astype(
        np.float32
    )
    modes *= rotation(labels[:, 4], frequency)
    seen = modes * _PROFILE.transfer(frequency).astype(np.float32)

    # Common, slow stars matter most, and a small correction matters as well as a large one.
    rarity = np.clip(core.population(points[:, :4])[0] + 1, -3, 0)
    importance = (10 ** (0.15 * rarity) * np.where(labels[:, 4] > 30, 0.4, 1))[:, None]
    evened = seen * (importance / (np.sum(seen**2, axis=1, keepdims=True) + 0.01) ** 0.25).astype(
        np.float32
    )
    leading = (_MODES - COMPONENTS, _MODES - 1)
    scores = seen @ linalg.eigh(evened.T @ evened, subset_by_index=leading)[1][:, ::-1]
    basis = (np.linalg.pinv(scores * importance) * importance.T).astype(np.float32) @ modes
    surface = fit_surface(points, scores, DEGREE, core.surface.centre)
    basis = fft.idct(basis, n=len(core.wavelength), norm="ortho")
    return core.without_correction().with_correction(surface.coefficients, basis)
