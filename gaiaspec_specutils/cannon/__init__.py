"""The numerical core, on plain arrays: polynomials, training, noise, solver and density."""
