"""The synthetic layer of the model: from a grid of spectra to polynomials."""
