"""The thresholds behind ``active`` and ``binary_candidate``, and the ranges of ordinary stars."""

from ...cannon.model.core import SpectralModel
from ..model import CannonModel
from ..verdicts import thresholds

#: Used where a model has no threshold of its own.
DEFAULT_LIMITS = {
    # Flag `active` if the emission in the cores exceeds the sum in quadrature of this many nm
    "active_floor": 0.012,
    # and this many times its error,
    "active_sigmas": 3.0,
    # in the kinds of star for which real quiet spectra agree with the model.
    "active_min_teff": 4400.0,
    "active_max_teff": 6700.0,
    "active_min_logg": 3.5,
    "active_min_fe_h": -1.0,
    # Flag `binary_candidate` if delta_chi2 exceeds the sum of a plain number,
    "binary_delta_chi2": 0.0,
    # this times the inflation of variances by correlated noise,
    "binary_noise": 12.0,
    # and this times the chi-square per bin that is the model's fault.
    "binary_misfit": 200.0,
    # Flag `large_delta_velocity` from this many km/s, one resolution element.
    "max_delta_velocity": 26.0,
}
#: The guidance of Angelo et al. (2024): the defaults of fits that take pixels as independent.
PAPER_LIMITS = {
    "active_floor": 0.01,
    "binary_delta_chi2": 1000.0,
    "binary_noise": 0.0,
    "binary_misfit": 0.0,
}
#: The metrics that have a typical range, and the percentiles that mark it.
METRICS = ("reduced_chi2", "log_density", "chi2_ca", "ew_850", "ew_854", "ew_866", "delta_chi2")
PERCENTILES = (5, 50, 95)


def limits(model: SpectralModel) -> dict[str, float]:
    """The model's thresholds, completed by the defaults that suit its settings."""
    paper = PAPER_LIMITS if model.settings.noise == "independent" else {}
    return DEFAULT_LIMITS | paper | thresholds(model)


def typical_name(metric: str, percentile: int) -> str:
    """The name under which a model's thresholds hold one percentile of a metric."""
    return f"typical_{metric}_{percentile}"


def typical_ranges(model: CannonModel) -> dict[str, tuple[float, ...]]:
    """The 5th, 50th and 95th percentile of each metric among ordinary single dwarfs.

    The keys are columns of `characterize`, and ``reduced_chi2`` for ``chi2 / dof``. A model has
    them once `calibrate_diagnostics` has set its thresholds; until then the result is empty.
    """
    stored = model.thresholds
    names = {metric: [typical_name(metric, p) for p in PERCENTILES] for metric in METRICS}
    return {m: tuple(stored[n] for n in each) for m, each in names.items() if each[0] in stored}
