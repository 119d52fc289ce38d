"""Figures. Each returns matplotlib objects, and leaves pyplot alone if it is given axes."""

from .hr import plot_hr
from .metrics import plot_metrics
from .model import plot_model
from .pages import write_summaries
from .population import plot_kiel
from .spectra import plot_binary, plot_calcium, plot_spectrum
from .star import StarFit, fit_stars
from .summary import plot_summary
from .target import TargetFit, fit_targets, plot_target
from .teff import (
    plot_teff_cmd,
    plot_teff_comparison,
    plot_teff_error,
    plot_teff_kiel,
    plot_teff_magnitudes,
    plot_teff_reliability,
    plot_teff_sky,
    plot_teff_validation,
)
from .validation import plot_label_validation, plot_one_to_one
from .xp import plot_xp, plot_xp_fit, plot_xp_summary

__all__ = [
    "StarFit",
    "TargetFit",
    "fit_stars",
    "fit_targets",
    "plot_binary",
    "plot_calcium",
    "plot_hr",
    "plot_kiel",
    "plot_label_validation",
    "plot_metrics",
    "plot_model",
    "plot_one_to_one",
    "plot_spectrum",
    "plot_summary",
    "plot_target",
    "plot_teff_cmd",
    "plot_teff_comparison",
    "plot_teff_error",
    "plot_teff_kiel",
    "plot_teff_magnitudes",
    "plot_teff_reliability",
    "plot_teff_sky",
    "plot_teff_validation",
    "plot_xp",
    "plot_xp_fit",
    "plot_xp_summary",
    "write_summaries",
]
