"""Builds the bundled spectral model from a synthetic grid and real spectra."""
