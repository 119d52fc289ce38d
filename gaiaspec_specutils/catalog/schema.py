"""The columns of ``gaia_source`` that the package reads, and the user's extinction beside them."""

from typing import NamedTuple

import astropy.units as u

from .labels import KM_S
from .units import LOGG, MAX_LOGG


class Quantity(NamedTuple):
    """A column's unit, and the range outside which a value is a placeholder such as -999."""

    unit: u.UnitBase | None
    low: float
    high: float


_LONGITUDE, _LATITUDE = Quantity(u.deg, -360, 360), Quantity(u.deg, -90, 90)
_MOTION, _PERCENT = Quantity(u.mas / u.yr, -9000, 11000), Quantity(None, 0, 100)
_MAGNITUDE, _COLOUR = Quantity(None, 0.1, 30), Quantity(None, -9, 15)
_TEFF, _LOGG, _MH = Quantity(u.K, 1000, 60000), Quantity(LOGG, -2, MAX_LOGG), Quantity(None, -6, 2)
_DUST, _POSITIVE = Quantity(None, 0, 20), Quantity(None, 0, 900)
_LARGE, _SPEED = Quantity(None, 0, 1e7), Quantity(KM_S, 0, 5000)

#: Archive name: what it holds, then its spellings in VizieR's I/355/gaiadr3, where case and
#: punctuation matter.
_COLUMNS: dict[str, tuple[Quantity, tuple[str, ...]]] = {
    "ra": (_LONGITUDE, ("RA_ICRS", "RAdeg")),
    "dec": (_LATITUDE, ("DE_ICRS", "DEdeg")),
    "l": (_LONGITUDE, ("GLON",)),
    "b": (_LATITUDE, ("GLAT",)),
    "parallax": (Quantity(u.mas, -90, 900), ("Plx",)),
    "parallax_error": (Quantity(u.mas, 0, 90), ("e_Plx",)),
    "pm": (_MOTION, ("PM",)),
    "pmra": (_MOTION, ("pmRA",)),
    "pmdec": (_MOTION, ("pmDE",)),
    "ruwe": (_POSITIVE, ("RUWE",)),
    "ipd_frac_multi_peak": (_PERCENT, ("IPDfmp",)),
    "ipd_frac_odd_win": (_PERCENT, ("IPDfow",)),
    "phot_g_mean_mag": (_MAGNITUDE, ("Gmag",)),
    "bp_rp": (_COLOUR, ("BP-RP",)),
    "bp_g": (_COLOUR, ("BP-G",)),
    "g_rp": (_COLOUR, ("G-RP",)),
    "teff_gspphot": (_TEFF, ("Teff",)),
    "teff_gspphot_lower": (_TEFF, ("b_Teff",)),
    "teff_gspphot_upper": (_TEFF, ("B_Teff",)),
    "logg_gspphot": (_LOGG, ("logg",)),
    "logg_gspphot_lower": (_LOGG, ("b_logg",)),
    "logg_gspphot_upper": (_LOGG, ("B_logg",)),
    "mh_gspphot": (_MH, ("[Fe/H]", "__Fe_H_")),
    "mh_gspphot_lower": (_MH, ("b_[Fe/H]", "b__Fe_H_")),
    "mh_gspphot_upper": (_MH, ("B_[Fe/H]", "B__Fe_H_")),
    "azero_gspphot": (_DUST, ("A0",)),
    "c_star": (Quantity(None, -9, 900), ()),
    "phot_bp_rp_excess_factor": (_POSITIVE, ("E(BP/RP)", "E_BP_RP_")),
    "phot_bp_mean_mag": (_MAGNITUDE, ("BPmag",)),
    "phot_rp_mean_mag": (_MAGNITUDE, ("RPmag",)),
    "ag_gspphot": (_DUST, ("AG",)),
    "ebpminrp_gspphot": (_DUST, ("E(BP-RP)", "E_BP-RP_")),
    "phot_bp_mean_flux_over_error": (_LARGE, ("RFBP",)),
    "phot_rp_mean_flux_over_error": (_LARGE, ("RFRP",)),
    "non_single_star": (Quantity(None, 0, 7), ("NSS",)),
    "ipd_gof_harmonic_amplitude": (_POSITIVE, ("IPDgofha",)),
    "radial_velocity_error": (_SPEED, ("e_RV",)),
    "rv_amplitude_robust": (_SPEED, ("RVamp",)),
    "rv_chisq_pvalue": (Quantity(None, 0, 1), ("RVchi2",)),
    "rv_renormalised_gof": (Quantity(None, -900, 1e5), ("RVgof",)),
    "rv_nb_transits": (_POSITIVE, ("o_RV",)),
    "rv_template_teff": (_TEFF, ("RVtempTeff",)),
    "extinction_g": (Quantity(u.mag, -1, 30), ()),
    "extinction_g_error": (Quantity(u.mag, 0, 30), ()),
    "ref_epoch": (Quantity(None, 1900, 2100), ()),
}
QUANTITIES = {name: quantity for name, (quantity, _) in _COLUMNS.items()}
VIZIER_NAMES = {name: spellings for name, (_, spellings) in _COLUMNS.items()}

#: What catalogues call RA and Dec, in lower case, best first.
POSITION_NAMES = (
    *(("ra", "dec"), ("radeg", "dedeg"), ("_ra", "_de"), ("_raj2000", "_dej2000")),
    *(("raj2000", "dej2000"), ("ra_icrs", "de_icrs"), ("ra_j2000", "dec_j2000")),
    *(("raj2000", "decj2000"), ("_ra.icrs", "_de.icrs"), ("ra", "de")),
)

#: The inputs of Avdeeva et al. (2024), in their order.
PAPER_COLUMNS = tuple(_COLUMNS)[:27]

#: Surveys use VizieR's spellings of these too. They count as Gaia's only in a table from VizieR.
SHARED_NAMES = {name for name in _COLUMNS if "_gspphot" in name or name.startswith("pm")}
