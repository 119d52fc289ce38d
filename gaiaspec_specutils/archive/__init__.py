"""Gaia and VizieR through astroquery, and the download cache."""
