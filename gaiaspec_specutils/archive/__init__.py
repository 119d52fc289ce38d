"""Spectra and catalogue rows from the Gaia archive and VizieR, with a cache."""

from .cache import cache_path, clear_cache
from .client import login, logout
from .config import Conf, conf
from .positions import match_positions
from .sources import GSPSPEC_COLUMNS, SOURCE_COLUMNS, fetch_sources
from .spectra import fetch_rvs, fetch_xp, iter_rvs

__all__ = [
    "GSPSPEC_COLUMNS",
    "SOURCE_COLUMNS",
    "Conf",
    "cache_path",
    "clear_cache",
    "conf",
    "fetch_rvs",
    "fetch_sources",
    "fetch_xp",
    "iter_rvs",
    "login",
    "logout",
    "match_positions",
]
