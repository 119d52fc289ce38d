"""A quality flag and a correction for Gaia DR3's ``teff_gspphot``: table in, table out."""

from .model import TeffQualityModel
from .table import GaiaTable, TeffQualityMixin, add_teff_quality

__all__ = ["GaiaTable", "TeffQualityMixin", "TeffQualityModel", "add_teff_quality"]
