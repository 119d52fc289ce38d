"""Thresholds for ``active`` and ``binary_candidate``, set so that few single stars pass them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..catalog.columns import label_columns
from ..catalog.results import Findings
from ..exceptions import InputError
from ..io import SpectrumBatch
from ..rvs.binaries.pair import MIN_LOGG
from ..rvs.chunk import ChunkFit
from ..rvs.diagnostics.combined import Examination
from ..rvs.diagnostics.limits import METRICS, PERCENTILES, typical_name
from ..rvs.fitter import RVSFitter
from ..rvs.model import CannonModel
from ..rvs.thresholds import Thresholds
from .mismatch import CORE_SPREAD, imperfect, observed

#: The share of single, quiet stars that each threshold is set to let through.
FALSE_ALARM = 0.004
#: The Gaussian deviate that is exceeded so rarely.
SIGMAS = 2.65
LOWEST_SNR, HIGHEST_SNR = 20.0, 500.0
#: With fewer usable stars than this, a verdict keeps its default thresholds.
MIN_STARS = 50
#: The typical ranges are those of stars above this S/N, as in Angelo et al. (2024).
TYPICAL_SNR = 50.0
_STARS_AT_ONCE = 1000


def calibrate_diagnostics(
    model: CannonModel,
    spectra: Any = None,
    *,
    labels: Any = None,
    core_spread: float = CORE_SPREAD,
    seed: int = 0,
) -> dict[str, float]:
    """Set the thresholds of the verdicts, and the typical range of each metric, from single stars.

    Parameters
    ----------
    model : `CannonModel`
    spectra : `~specutils.Spectrum`, optional
        Real single dwarfs, such as the model's training stars. A few per cent of active stars and
        unrecognised binaries do no harm. The default is to simulate stars of S/N 20-500, with
        correlated noise and the model errors of `~gaiaspec_specutils.training.mismatch`.
    labels : table, optional
        Of the stars to simulate. The default is 3,000 dwarfs from across the model's domain.
    core_spread : float
        Of the simulated stars' calcium cores about the model, in nm of equivalent width.
    seed : int

    Returns
    -------
    dict
        Entries for the model's ``thresholds``. What the stars cannot set is left out.
    """
    real, rng = spectra is not None, np.random.default_rng(seed)
    sets = [spectra] if real else _simulated(model, labels, core_spread, rng)
    return thresholds_from(model, measure(model, sets), real)


def measure(model: CannonModel, sets: Iterable[Any]) -> Findings:
    """The metrics of activity and binarity for sets of spectra, and the flag ``failed``."""
    fitter = RVSFitter(model)
    return Findings.join([part for each in sets for part in fitter.map(_metrics, each)])


def thresholds_from(model: CannonModel, measured: Findings, real: bool) -> dict[str, float]:
    """`calibrate_diagnostics`, for real or simulated stars that `measure` has seen."""
    stars = {name: values[~measured.flags["failed"]] for name, values in measured.values.items()}
    defaults = Thresholds.of(replace(model.core, thresholds={}))
    result = _activity_limits(stars, defaults)
    quiet = ~(stars["activity_score"] > 1)
    stars = {name: values[quiet] for name, values in stars.items()}
    return result | _binary_limits(stars, defaults, real) | _typical_ranges(stars)


def _simulated(
    model: CannonModel, labels: Any, core_spread: float, rng: np.random.Generator
) -> Iterator[SpectrumBatch]:
    values = _dwarfs(model, rng) if labels is None else label_columns(labels, model.label_names)[0]
    for part in np.array_split(values, -(-len(values) // _STARS_AT_ONCE)):
        snr = LOWEST_SNR * (HIGHEST_SNR / LOWEST_SNR) ** rng.random(len(part))
        yield observed(imperfect(model, part, rng.normal(0, core_spread, len(part)), rng), snr, rng)


def _dwarfs(model: CannonModel, rng: np.random.Generator) -> np.ndarray:
    domain, scaling = model.core.domain, model.core.scaling
    anchors = scaling.labels(np.clip(domain.anchors, domain.lower, domain.upper))
    for name, (lowest, highest) in ({"logg": (MIN_LOGG, np.inf)} | model.core.trusted).items():
        if name in scaling.names:
            values = anchors[:, scaling.names.index(name)]
            anchors = anchors[(values >= lowest) & (values <= highest)]
    if not len(anchors):
        raise InputError(f"{model.name} covers no dwarfs to simulate: give labels or spectra")
    return rng.choice(anchors, 3000)


def _metrics(chunk: ChunkFit) -> Findings:
    examination, summary = Examination(chunk), chunk.summary.values
    inflation, misfit = np.full((2, len(chunk.batch)), np.nan)
    if (pairs := examination.pairs) is not None:
        inflation[pairs.rows], misfit[pairs.rows] = pairs.inflation, pairs.misfit
    values = summary | examination.activity().values | examination.binarity().values
    values |= {"inflation": inflation, "misfit": misfit}
    values["reduced_chi2"] = summary["chi2"] / summary["dof"]
    return Findings(values, flags={"failed": examination.failed})


def _activity_limits(stars: dict[str, np.ndarray], defaults: Thresholds) -> dict[str, float]:
    """The floor from the spread on the side of absorption, which active stars do not reach."""
    judged = np.isfinite(stars["activity_score"])
    if judged.sum() < MIN_STARS:
        return {}
    width, error = stars["ew_core"][judged], stars["ew_core_error"][judged]
    clear = error <= np.median(error)
    middle, one_sigma = np.percentile(width[clear], [50, 84.13])
    spread = np.sqrt(max((one_sigma - middle) ** 2 - np.median(error[clear]) ** 2, 0))
    # A training set can be quieter than the quiet stars that the model will meet.
    floor = SIGMAS * max(spread, CORE_SPREAD) + max(-middle, 0)
    return {"active_floor": round(float(floor), 4), "active_sigmas": defaults.active_sigmas}


def _binary_limits(
    stars: dict[str, np.ndarray], defaults: Thresholds, real: bool
) -> dict[str, float]:
    """Noisy stars set the term for noise, and clear ones that for misfit.

    Real stars are too few, and too alike in S/N, to set both, and set only the second.
    """
    tested = np.isfinite(stars["delta_chi2"])
    if tested.sum() < MIN_STARS:
        return {}
    gain, inflation, misfit = (
        stars[name][tested] for name in ("delta_chi2", "inflation", "misfit")
    )
    plain, noise = defaults.binary_delta_chi2, defaults.binary_noise

    def rarely_exceeded(values: np.ndarray) -> float:
        if real:  # Far outliers are binaries.
            middle, high = np.percentile(values, [50, 90])
            values = values[values <= high + 5 * (high - middle)]
        return max(float(np.quantile(values, 1 - FALSE_ALARM)), 0.0)

    if real:
        slope = rarely_exceeded((gain - plain - noise * inflation) / np.maximum(misfit, 0.05))
        slope = max(slope, defaults.binary_misfit / 2)
    else:
        snr = stars["snr"][tested]
        noisy, clear = snr <= np.quantile(snr, 1 / 3), snr >= np.quantile(snr, 1 / 2)
        plain = slope = 0.0
        for _ in range(5):
            slope = rarely_exceeded(((gain - noise * inflation) / np.maximum(misfit, 0.05))[clear])
            noise = rarely_exceeded(((gain - slope * misfit) / inflation)[noisy])
    return {
        "binary_delta_chi2": plain,
        "binary_noise": round(noise, 1),
        "binary_misfit": round(slope, 1),
    }


def _typical_ranges(stars: dict[str, np.ndarray]) -> dict[str, float]:
    ranges = {}
    for metric in METRICS:
        values = stars[metric][(stars["snr"] >= TYPICAL_SNR) & np.isfinite(stars[metric])]
        if len(values) >= MIN_STARS:
            for percentile in PERCENTILES:
                value = float(f"{np.percentile(values, percentile):.3g}")
                ranges[typical_name(metric, percentile)] = value
    return ranges
