"""Files to and from spectra and tables."""
