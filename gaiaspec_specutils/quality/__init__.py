"""The quality flag for ``teff_gspphot``: table in, table out."""
