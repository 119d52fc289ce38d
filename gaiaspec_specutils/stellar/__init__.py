"""Dust, isochrones and relations between stellar quantities, on plain arrays."""
