"""The limits behind every flag."""

from dataclasses import dataclass, fields
from functools import lru_cache
from math import inf

from ..cannon.model.core import SpectralModel
from ..catalog.flags import EVOLVED_LOGG

#: Names that model files of version 1 may hold.
_FORMER_NAMES = {
    "max_pressure": "max_gain_outside",
    "no_metals": "metal_free_fe_h",
    "few_metals": "hot_max_fe_h",
    "hot_teff": "hot_min_teff",
    "filled_cores": "hot_core_filling",
}
#: The guidance of Angelo et al. (2024): the defaults of fits that take pixels as independent.
_PAPER = {"active_floor": 0.01, "binary_delta_chi2": 1000, "binary_noise": 0, "binary_misfit": 0}


@dataclass(frozen=True)
class Thresholds:
    """A model stores, by name, those that differ from these defaults.

    Attributes
    ----------
    min_snr
        ``low_snr`` is raised below this.
    max_noise_chi2, max_reduced_chi2
        ``poor_fit`` is raised above a chi-square per degree of freedom between these: the first
        where the variance is all noise, which is well known, and the second where it is all model
        error.
    max_gain_outside, max_density_deficit
        ``outside_model`` is raised if leaving the domain would gain more chi-square than the
        first, or if the fit lies more dex than the second below the density limit.
    metal_free_fe_h, metal_free_teff
        So it is for what may be a hotter star: if [Fe/H] may be below the first and Teff above the
        second,
    supergiant_logg, supergiant_teff
        if log g is below the first and Teff may be above the second,
    hot_max_fe_h, hot_min_teff, hot_core_filling
        or if [Fe/H] may be below the first and Teff above the second, while the calcium cores lie
        above the model's by more than the third, as a share of the continuum.
    hot_masking_errors
        There, "may be" is within this many errors. Within two, ``maybe_hotter`` is raised.
    trusted_margin
        ``at_bound`` is raised within this many errors of the ends of the trusted ranges.
    max_sharpening
        A spectrum's resolving power may be this many times the declared one.
    error_scale
        The fit's own errors count this many times in the total.
    evolved_logg
        ``evolved`` is raised if log g is below this by more than its error.
    active_floor, active_sigmas
        ``active`` is raised if the emission in the cores exceeds the sum in quadrature of this
        many nm and this many errors.
    active_min_teff, active_max_teff, active_min_logg, active_min_fe_h
        The stars whose quiet cores the model is known to get right. Others get no verdict.
    binary_delta_chi2, binary_noise, binary_misfit
        ``binary_candidate`` is raised if ``delta_chi2`` exceeds the first, plus the second times
        the inflation of variances by correlated noise, plus the third times the chi-square per bin
        that is the model's fault.
    max_delta_velocity
        ``large_delta_velocity`` is raised from this many km/s, one resolution element.
    """

    min_snr: float = 25.0
    max_noise_chi2: float = 1.7
    max_reduced_chi2: float = 4.5
    max_gain_outside: float = 16.0
    max_density_deficit: float = 1.0
    metal_free_fe_h: float = -inf
    metal_free_teff: float = 0.0
    supergiant_logg: float = -inf
    supergiant_teff: float = inf
    hot_max_fe_h: float = -inf
    hot_min_teff: float = inf
    hot_core_filling: float = inf
    hot_masking_errors: float = 2.0
    trusted_margin: float = 0.0
    max_sharpening: float = 1.0
    error_scale: float = 1.0
    evolved_logg: float = EVOLVED_LOGG
    active_floor: float = 0.012
    active_sigmas: float = 3.0
    active_min_teff: float = 4400.0
    active_max_teff: float = 6700.0
    active_min_logg: float = 3.5
    active_min_fe_h: float = -1.0
    binary_delta_chi2: float = 0.0
    binary_noise: float = 12.0
    binary_misfit: float = 200.0
    max_delta_velocity: float = 26.0

    @staticmethod
    @lru_cache(maxsize=8)
    def of(model: SpectralModel) -> "Thresholds":
        """A model's thresholds, completed by the defaults that suit its settings."""
        stored = {_FORMER_NAMES.get(name, name): value for name, value in model.thresholds.items()}
        given = (_PAPER if model.settings.noise == "independent" else {}) | stored
        return Thresholds(**{f.name: given[f.name] for f in fields(Thresholds) if f.name in given})
