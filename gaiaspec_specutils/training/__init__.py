"""Training, refining and validating a Cannon."""
