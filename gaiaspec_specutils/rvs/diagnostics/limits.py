"""The range of each metric among ordinary stars."""

from ..model import CannonModel

#: The metrics that have a typical range, and the percentiles that mark it.
METRICS = ("reduced_chi2", "log_density", "chi2_ca", "ew_850", "ew_854", "ew_866", "delta_chi2")
PERCENTILES = (5, 50, 95)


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
