"""Users' spectral regions, as the windows in which equivalent widths are measured."""

from typing import Any

import numpy as np
from astropy import units as u
from specutils import SpectralRegion

from ...cannon.model.instrument import RVS, Windows
from ...cannon.settings import FitSettings
from ...exceptions import InputError
from ..medium import vacuum_wavelength


def rest_windows(regions: Any, medium: str, settings: FitSettings) -> Windows:
    """Regions as intervals of vacuum wavelength in nm; the calcium windows if there are none."""
    if regions is None:
        return RVS.windows
    given = regions if isinstance(regions, list | tuple) else [regions]
    if not given or not all(isinstance(region, SpectralRegion) for region in given):
        raise InputError(f"regions must be a SpectralRegion or a list of them, not {regions!r}")
    try:
        bounds = [b.to_value(u.nm, u.spectral()) for r in given for s in r.subregions for b in s]
    except u.UnitsError as error:
        raise InputError(
            f"regions must be in a unit of wavelength or frequency: {error}"
        ) from error
    windows = np.sort(np.reshape(bounds, (-1, 2)), axis=1)
    windows = np.round(vacuum_wavelength(windows) if medium == "air" else windows, 9)
    first, last = settings.band
    for low, high in windows:
        if not first <= low < high <= last:
            raise InputError(
                f"regions must lie within the fitted band, {first:g}-{last:g} nm in vacuum, "
                f"but one is {low:g}-{high:g} nm"
            )
    return tuple(map(tuple, windows.tolist()))
