"""Writing tables and spectra, so that a saved table selects the same rows."""
