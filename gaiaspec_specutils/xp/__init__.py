"""Stellar labels from Gaia's low-resolution XP spectra."""

from .fit import fit_xp
from .model import XPModel

__all__ = ["XPModel", "fit_xp"]
