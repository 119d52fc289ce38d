"""The path under which the manual documents `calibrate_diagnostics`."""

from ..training.thresholds import calibrate_diagnostics

__all__ = ["calibrate_diagnostics"]
