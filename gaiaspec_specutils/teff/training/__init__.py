"""Training and validating a temperature flag."""
