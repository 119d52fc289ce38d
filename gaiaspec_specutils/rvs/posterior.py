"""From what the spectra say to the labels that are reported: priors, then the model's bounds."""

from typing import Any

import numpy as np

from ..cannon.fit.coverage import is_broadening
from ..cannon.fit.estimates import standard_errors
from ..cannon.model.core import SpectralModel
from ..catalog.flags import MASKING, any_of
from ..catalog.results import Description, Findings, has_any
from .chunk import Labels
from .thresholds import Thresholds
from .verdicts import beyond_trusted

#: A label this close to a bound, as a share of its range, lies on it.
_ON_BOUND = 1e-4
#: Priors must move it this many errors away to clear it.
_NEAR = 1.5
_DESCRIPTIONS = {"isochrone_prior": Description("Whether the isochrone prior was applied")}


def posterior(
    core: SpectralModel,
    spectral: Labels,
    findings: Findings,
    source_ids: np.ma.MaskedArray,
    *,
    priors: Any,
    photometry: Any,
    isochrone_prior: bool,
) -> tuple[Labels, Findings]:
    """The final labels, and the findings with the columns and flags that come of them."""
    lower, upper = core.domain.lower, core.domain.upper
    masked = any_of(findings.flags, MASKING)
    # Lines that are sharper than the profile are unresolved, and not beyond the model.
    unresolved = np.where(is_broadening(core.scaling), lower, -np.inf)
    fitted = np.maximum(spectral.coordinates, unresolved)
    labels = Labels(fitted, spectral.covariance, spectral.covariance_stat)

    if priors is not None or photometry is not None:
        from ..constraints.combine import Posterior, constrain

        found, more = constrain(
            core.scaling,
            Posterior(labels.coordinates, labels.covariance, labels.covariance_stat),
            source_ids,
            priors,
            photometry,
            bounds=(lower, upper),
            masked=masked,
            paired=findings.flags.get("binary_candidate"),
        )
        labels = Labels(found.mean, found.covariance, found.noise)
        findings |= more
    if core.population is not None:
        from ..constraints.isochrone_prior import with_prior

        wanted = ~masked & isochrone_prior
        if "constraints" in findings.values:  # Gravity from a parallax already rests on evolution.
            wanted &= ~has_any(findings.values["constraints"], "parallax")
        *arrays, unusual = with_prior(
            core.population, labels.coordinates, labels.covariance, labels.covariance_stat, wanted
        )
        labels = Labels(*arrays)
        findings |= Findings(
            {"isochrone_prior": wanted}, _DESCRIPTIONS, {"off_isochrones": unusual}
        )

    beyond = beyond_trusted(core, labels.coordinates)
    flags = {
        "outside_model": findings.flags["outside_model"] | beyond,
        "at_bound": ~masked & ~beyond & _at_bound(core, fitted, labels),
    }
    inside = np.clip(labels.coordinates, lower, upper)
    return Labels(inside, labels.covariance, labels.covariance_stat), findings | Findings(
        flags=flags
    )


def _at_bound(core: SpectralModel, fitted: np.ndarray, final: Labels) -> np.ndarray:
    """The stars with a label on a bound, or fitted there and still near it.

    Also those whose errors reach beyond the trusted ranges, if the model asks for that.
    """
    upper, speed = core.domain.upper, is_broadening(core.scaling)
    lower = np.where(speed, -np.inf, core.domain.lower)
    touch, sigma = _ON_BOUND * (upper - core.domain.lower), standard_errors(final.covariance)
    before, after = (np.minimum(x - lower, upper - x) for x in (fitted, final.coordinates))
    near = np.any((after < touch) | ((before < touch) & (after < _NEAR * sigma)), axis=1)
    margin = Thresholds.of(core).trusted_margin * sigma * ~speed
    ends = (final.coordinates - margin, final.coordinates + margin)
    return near | beyond_trusted(core, ends[0]) | beyond_trusted(core, ends[1])
