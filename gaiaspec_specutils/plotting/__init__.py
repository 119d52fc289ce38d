"""Figures. Each returns matplotlib objects, and leaves pyplot alone if it is given axes."""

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

__all__ = [
    "plot_label_validation",
    "plot_one_to_one",
    "plot_teff_cmd",
    "plot_teff_comparison",
    "plot_teff_error",
    "plot_teff_kiel",
    "plot_teff_magnitudes",
    "plot_teff_reliability",
    "plot_teff_sky",
    "plot_teff_validation",
]
