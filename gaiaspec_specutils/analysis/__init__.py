"""Spectra in, tables of labels and diagnostics out."""
