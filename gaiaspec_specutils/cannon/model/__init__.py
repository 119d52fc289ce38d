"""What a trained Cannon holds: its polynomials, basis spectra, domain and file."""
