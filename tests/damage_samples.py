"""What people do to spectra before they fit them."""

import numpy as np
from pair_samples import LINES
from scipy.interpolate import CubicSpline, LSQUnivariateSpline
from scipy.ndimage import maximum_filter1d, median_filter, uniform_filter1d
from star_samples import rebuilt

GUARDS = ("renormalised", "filled_lines", "flux_offset", "smoothed", "errors_too_small")
WAVELENGTH = 846 + 0.01 * np.arange(2401)


def running_median(flux, width=101):
    return flux / median_filter(flux, width, mode="reflect")


def clipped_spline(flux):
    weight = np.ones_like(flux)
    for _ in range(5):
        fit = LSQUnivariateSpline(WAVELENGTH, flux, WAVELENGTH[150:-100:150], weight)(WAVELENGTH)
        weight = np.where(flux - fit > -2 * np.std((flux - fit)[weight == 1]), 1, 1e-3)
    return flux / fit


def upper_envelope(flux):
    return flux / uniform_filter1d(maximum_filter1d(uniform_filter1d(flux, 5), 81), 81)


def filled(kind, reach):
    inside = np.abs(WAVELENGTH[:, None] - LINES).min(axis=1) < reach

    def fill(flux):
        kept = WAVELENGTH[~inside], flux[~inside]
        fills = {"linear": np.interp(WAVELENGTH, *kept), "cubic": CubicSpline(*kept)(WAVELENGTH)}
        return np.where(inside, fills.get(kind, kind), flux)

    return fill


def altered(spectra, change):
    """A stack on the RVS grid, with a change made to each star's flux."""
    rows = []
    for flux in spectra.data:
        known = np.isfinite(flux)
        changed = change(np.interp(WAVELENGTH, WAVELENGTH[known], flux[known]))
        rows.append(np.where(known, changed, np.nan))
    return rebuilt(spectra, flux=np.array(rows))
