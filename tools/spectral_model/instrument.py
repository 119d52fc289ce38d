"""The RVS profile, its ripple and the model's per-pixel error, fitted to real spectra."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import least_squares, minimize

from gaiaspec_specutils.cannon.model.core import SpectralModel
from gaiaspec_specutils.cannon.model.instrument import RVS
from gaiaspec_specutils.cannon.model.profile import Profile
from gaiaspec_specutils.rvs.chunk import ChunkFit

from .real_stars import RealStar, fit_stars
from .synthetic.emulator import SCALING, SUN

#: Where the fit of the core's resolving power and the wings' width starts, and a weak prior.
PROFILE_START, PROFILE_PRIOR = np.array([16_000.0, 3.0]), np.array([4000.0, 2.0])
STARTING_PROFILE = Profile(*PROFILE_START.tolist())
#: The core trades against broadening, so giants are assumed to be broadened by 6 +- 1.5 km/s.
GIANT_VBROAD = 6.0, 1.5
#: The ripple is smoothed over this many nm. It is about this large, and so is each star's own.
RIPPLE_SMOOTHING, RIPPLE_SIZE, OWN_RIPPLE = 0.25, 0.003, 0.002
#: Where the fit of the model error's three amplitudes starts, and a prior of a factor of two.
ERROR_START = np.array([0.0015, 0.1, 0.025])
ERROR_NAMES = ("flat", "lines", "calcium")


def calibrate_instrument(core: SpectralModel, stars: list[RealStar]) -> SpectralModel:
    """The model with its profile, and the amplitudes of `error_shapes`, fitted to these stars."""
    shapes = error_shapes(core)
    fewer = replace(core.domain, anchors=core.domain.anchors[:256])
    quick = replace(core, profile=STARTING_PROFILE, domain=fewer, patterns=None)
    quiet = [star for star in stars if "active" not in star.kind]  # Emission would pass for wings.
    for _ in range(2):
        quick = replace(quick, profile=_with_ripple(quick, stars))
        quick = replace(quick, profile=_fit_profile(quick, quiet))
        quick = with_error(quick, _fit_error(quick, fit_stars(quick, stars), shapes), shapes)
    return replace(quick, domain=core.domain, patterns=core.patterns)


def error_amplitudes(core: SpectralModel) -> np.ndarray:
    """Those of `error_shapes` in the model's scatter."""
    return np.array([core.provenance["model_error"][name] for name in ERROR_NAMES])


def with_error(core: SpectralModel, amplitudes: np.ndarray, shapes: np.ndarray) -> SpectralModel:
    """The model with other amplitudes of `error_shapes`. The rest of its scatter is kept."""
    amplitudes = amplitudes.round(5)
    change = np.tensordot(amplitudes**2 - error_amplitudes(core) ** 2, shapes, 1)
    named = dict(zip(ERROR_NAMES, amplitudes.tolist(), strict=True))
    scatter = np.sqrt(core.scatter**2 + change).astype(np.float32)
    return replace(core, scatter=scatter, provenance=core.provenance | {"model_error": named})


def near_calcium(wavelength: np.ndarray, width: float) -> np.ndarray:
    """One at the centres of the calcium lines, falling to zero over about ``width`` nm."""
    distance = np.abs(np.subtract.outer(wavelength, RVS.lines)).min(axis=1)
    return np.exp(-((distance / width) ** 2))


def error_shapes(core: SpectralModel) -> np.ndarray:
    """The squares of three patterns that model error follows, (3, regimes, pixels).

    They are a constant; how much the narrow lines differ from those of the Sun, on which the
    line strengths were set, half in place and half spread out for lines that the list lacks; and
    the depth of the calcium lines, whose inner wings leave LTE.
    """
    core = core.without_correction()
    points = np.vstack([SCALING.coordinates(SUN), core.domain.anchors])
    flux = core.surface(points)[:, 0] @ STARTING_PROFILE(core.wavelength, core.basis)
    calcium = near_calcium(core.wavelength, 0.5)
    change = flux[1:] - flux[0]
    lines = (change - gaussian_filter1d(change, 25.0)) * (1 - calcium)
    shares = core.surface.regimes.weights(core.domain.anchors) + 1e-6
    shares /= shares.sum(axis=0)
    anywhere = (lines**2 + np.mean(lines**2, axis=1, keepdims=True)) / 2
    patterns = np.ones_like(lines), anywhere, ((1 - flux[1:]) * calcium) ** 2
    return np.array([gaussian_filter1d(shares.T @ pattern, 3.0) for pattern in patterns])


def _profile(values: np.ndarray, ripple: tuple[tuple[float, float], ...]) -> Profile:
    return Profile(float(values[0]), float(values[1]), ripple)


def _residuals(fit: ChunkFit) -> tuple[np.ndarray, np.ndarray]:
    """One star's residuals, and their weights."""
    return fit.grid.residuals(fit.seen, fit.found)[0], 1 / (fit.seen.variance + fit.seen.scatter)[0]


def _fit_profile(core: SpectralModel, stars: list[RealStar]) -> Profile:
    assert core.profile is not None
    ripple = core.profile.ripple
    weights = [_residuals(fit)[1] for fit in fit_stars(core, stars)]
    vbroad, spread = GIANT_VBROAD
    low, expected, high = SCALING.coordinates(
        [[*SUN[:4], speed] for speed in (vbroad - spread, vbroad, vbroad + spread)]
    )[:, 4]

    def misses(scaled: np.ndarray) -> np.ndarray:
        profile = _profile(scaled * PROFILE_PRIOR, ripple)
        parts = [scaled - PROFILE_START / PROFILE_PRIOR]
        fits = fit_stars(replace(core, profile=profile), stars)
        for star, fit, weight in zip(stars, fits, weights, strict=True):
            parts.append(_residuals(fit)[0] * np.sqrt(weight))
            if star.kind == "giant":
                parts.append((fit.found.coordinates[:, 4] - expected) * 2 / (high - low))
        return np.concatenate(parts)

    start = PROFILE_START / PROFILE_PRIOR
    best = least_squares(misses, start, bounds=(0, np.inf), diff_step=0.05, max_nfev=4)
    return _profile((best.x * PROFILE_PRIOR).round(3), ripple)


def _with_ripple(core: SpectralModel, stars: list[RealStar]) -> Profile:
    """The profile with the smoothed residual that the stars share, shrunk toward zero."""
    assert core.profile is not None
    plain = replace(core.profile, ripple=())
    nodes = np.arange(846.0, 870.01, 0.1).round(1)
    total, precision = np.zeros(len(nodes)), np.full(len(nodes), RIPPLE_SIZE**-2)
    for fit in fit_stars(replace(core, profile=plain), stars):
        residuals, weights = _residuals(fit)
        distance = np.subtract.outer(nodes, fit.grid.bins.wavelength) / RIPPLE_SMOOTHING
        kernel = np.exp(-(distance**2) / 2) * weights
        own_precision = kernel.sum(axis=1) + 1e-9
        weight = 1 / (1 / own_precision + OWN_RIPPLE**2)
        total += weight * (kernel @ residuals) / own_precision
        precision += weight
    response = (1 + total / precision).round(5)
    return replace(plain, ripple=tuple(zip(nodes.tolist(), response.tolist(), strict=True)))


def _fit_error(core: SpectralModel, fits: list[ChunkFit], shapes: np.ndarray) -> np.ndarray:
    """The amplitudes of the error's patterns that make the residuals most likely."""
    squares, noises, patterns = [], [], []
    for fit in fits:
        residuals, weights = _residuals(fit)
        used = weights > 0
        own = [core.blend(shape, fit.found.coordinates)[0] for shape in shapes]
        bins = fit.grid.bins.wavelength[used]
        patterns.append([np.interp(bins, core.wavelength, shape) for shape in own])
        squares.append(residuals[used] ** 2)
        scatter = core.blend(core.scatter**2, fit.found.coordinates)[0]
        noises.append(fit.seen.variance[0, used] + np.interp(bins, core.wavelength, scatter))
    square, noise, pattern = (np.hstack(parts) for parts in (squares, noises, patterns))
    present = error_amplitudes(core) ** 2

    def deviance(logarithms: np.ndarray) -> float:
        variance = noise + ((ERROR_START * np.exp(logarithms)) ** 2 - present) @ pattern
        prior = np.sum((logarithms / np.log(2)) ** 2)
        return np.sum(square / variance + np.log(variance)) + prior

    return ERROR_START * np.exp(minimize(deviance, np.zeros(3), method="Nelder-Mead").x)
