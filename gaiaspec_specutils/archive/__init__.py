"""Spectra and catalogue rows from the Gaia archive and VizieR, with a cache."""

from .cache import cache_path, clear_cache
from .client import login, logout
from .config import Conf, conf
from .sources import GSPSPEC_COLUMNS, SOURCE_COLUMNS, fetch_sources, match_positions
from .spectra import fetch_rvs, fetch_xp, iter_rvs, iter_xp
from .transport import NoDataError

__all__ = [
    "GSPSPEC_COLUMNS",
    "SOURCE_COLUMNS",
    "Conf",
    "NoDataError",
    "cache_path",
    "clear_cache",
    "conf",
    "fetch_rvs",
    "fetch_sources",
    "fetch_xp",
    "iter_rvs",
    "iter_xp",
    "login",
    "logout",
    "match_positions",
]
