"""Where in label space the grid has spectra, and how densely. Needs only NumPy."""

import numpy as np

#: Bounds of Teff (K), log g, [Fe/H], and [alpha/Fe] minus `alpha_trend`.
LOWER = np.array([3000.0, 0.5, -3.0, -0.27])
UPPER = np.array([8000.0, 5.2, 0.6, 0.33])


def alpha_trend(fe_h: np.ndarray) -> np.ndarray:
    """Return the typical [alpha/Fe] of Galactic stars."""
    return np.interp(fe_h, [-1.0, 0.0], [0.3, 0.0])


def in_domain(
    teff: np.ndarray, logg: np.ndarray, fe_h: np.ndarray, alpha_fe: np.ndarray
) -> np.ndarray:
    """Return whether each star lies in the sampled part of label space."""
    # Metal-poor stars also come with little alpha enhancement, if they were accreted.
    alpha_low = LOWER[3] + 0.22 * alpha_trend(fe_h) / 0.3
    alpha_high = UPPER[3] + alpha_trend(fe_h)
    dwarf = logg >= np.interp(teff, [3000, 4000, 4500, 4900], [4.3, 4.0, 3.7, 3.2])
    giant = logg <= _giant_branch(teff, fe_h) + 0.9
    return (
        (teff >= LOWER[0])
        & (teff <= UPPER[0])
        & (logg >= np.interp(teff, [5500, 6500, 7000, 8000], [LOWER[1], 1.2, 1.7, 2.5]))
        & (logg <= np.interp(teff, [5000, 6500, 8000], [UPPER[1], 5.0, 4.7]))
        & (fe_h >= np.interp(teff, [3000, 3600, 4100], [-1.0, -1.8, LOWER[2]]))
        & (fe_h <= UPPER[2])
        & (alpha_fe >= alpha_low)
        & (alpha_fe <= alpha_high)
        & (dwarf | giant)
    )


def sampling_density(teff: np.ndarray, logg: np.ndarray, fe_h: np.ndarray) -> np.ndarray:
    """Return the relative density of grid points, at most 1, which follows the RVS sample."""
    by_temperature = np.interp(
        teff, [3600, 3900, 5300, 6000, 6900, 7300], [0.6, 1, 1, 0.7, 0.6, 0.4]
    )
    by_metallicity = np.interp(fe_h, [-1.6, -1.0], [0.18, 1.0])
    common_above = np.minimum(
        _giant_branch(teff, fe_h) - 1.2, np.interp(teff, [5300, 6000], [2, 3.3])
    )
    by_gravity = np.interp(logg - common_above, [-0.5, 0.0], [0.25, 1.0])
    favour_giants = np.interp(logg, [3.4, 4.0], [1.0, 0.8])
    return by_temperature * by_metallicity * by_gravity * favour_giants


def _giant_branch(teff: np.ndarray, fe_h: np.ndarray) -> np.ndarray:
    """Return the gravity of the red giant branch, which is hotter at low metallicity."""
    solar_teff = teff + np.interp(fe_h, [-2.0, -1.0, 0.6], [-550, -380, 230])
    return np.interp(solar_teff, [3000, 3500, 4000, 4500, 5000, 5400], [0, 0.5, 1.4, 2.3, 3.4, 4.5])
