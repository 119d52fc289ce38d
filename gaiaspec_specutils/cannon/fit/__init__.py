"""Fitting spectra with a Cannon, on plain arrays."""
