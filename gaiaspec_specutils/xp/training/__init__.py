"""Training and validating XP models."""
