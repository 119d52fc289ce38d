"""Signs of a companion, in a star's Gaia row and in its luminosity."""

from collections.abc import Mapping

import numpy as np

from ..stellar import relations

#: The signs that a row of ``gaia_source`` can show, and the columns that they need.
ROW_SIGNS = ("ruwe", "non_single_star", "multiple_peaks", "velocity_scatter")
SIGN_COLUMNS = (
    "ruwe",
    "non_single_star",
    "ipd_frac_multi_peak",
    "rv_chisq_pvalue",
    "rv_renormalised_gof",
    "rv_amplitude_robust",
    "rv_nb_transits",
    "rv_template_teff",
)
MAX_RUWE = 1.4
#: The percentage of a single star's scans that may show two peaks.
MAX_MULTIPLE_PEAKS = 2
#: A dwarf is overluminous beyond this many standard deviations.
EXCESS_SIGMAS = 2.5
#: Temperatures in K, and the assumed scatter of single dwarfs about the grid's, in dex of
#: luminosity. The sequence of M dwarfs is so steep that their temperature scale dominates it.
DWARF_SCATTER = (3300, 3900), (0.15, 0.02)
#: Where the band of dwarfs is wider than this, an excess is more often age than a companion.
MAX_WIDTH = 0.06


def row_signs(columns: Mapping[str, np.ndarray]) -> np.ndarray:
    """Each star's `ROW_SIGNS`, as the bits of one number. A missing value shows nothing."""
    # Saturation raises the RUWE of the brightest stars.
    limit = np.fmax(np.interp(columns["phot_g_mean_mag"], (3.5, 4.6), (4.0, MAX_RUWE)), MAX_RUWE)
    signs = [
        columns["ruwe"] > limit,
        columns["non_single_star"] > 0,
        columns["ipd_frac_multi_peak"] > MAX_MULTIPLE_PEAKS,
        _velocity_varies(columns),
    ]
    return 2 ** np.arange(len(signs)) @ np.array(signs)


def named_signs(bits: np.ndarray) -> dict[str, np.ndarray]:
    """The stars that show each of `ROW_SIGNS`."""
    bits = np.nan_to_num(bits).astype(int)
    return {name: bits >> place & 1 == 1 for place, name in enumerate(ROW_SIGNS)}


def _velocity_varies(columns: Mapping[str, np.ndarray]) -> np.ndarray:
    """The test of Katz et al. (2023), or a stricter one on such of its columns as there are."""
    chance, misfit = columns["rv_chisq_pvalue"], columns["rv_renormalised_gof"]
    varies = np.where(np.isnan(chance), columns["rv_amplitude_robust"] > 20, chance < 1e-4)
    varies = np.where(np.isnan(misfit), varies, (misfit > 4) & ~(chance > 0.01))
    template = columns["rv_template_teff"]
    return varies & ~((columns["rv_nb_transits"] < 10) | (template < 3900) | (template > 8000))


def luminosity_excess(teff: np.ndarray, log_luminosity: np.ndarray, fe_h: np.ndarray) -> np.ndarray:
    """How far a star lies above the median dwarf of its temperature and [Fe/H], in dex."""
    return log_luminosity - relations.dwarf_band(teff, fe_h)[0]


def overluminous(
    excess: np.ndarray, variance: np.ndarray, teff: np.ndarray, fe_h: np.ndarray
) -> np.ndarray:
    """Whether a `luminosity_excess` is too large for one dwarf, and too small for a subgiant."""
    # The band widens abruptly at the oldest turn-off, so it is read a little to the warm side.
    width = relations.dwarf_band(1.01 * teff, fe_h)[1]
    error = np.sqrt(variance + width**2 + np.interp(teff, *DWARF_SCATTER) ** 2)
    return (excess > EXCESS_SIGMAS * error) & (excess < relations.BAND_HEIGHT) & (width < MAX_WIDTH)
