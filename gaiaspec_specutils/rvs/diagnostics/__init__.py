"""Chromospheric activity, and the verdicts on activity and binarity."""
