"""Flags, in words."""

from collections.abc import Iterable

_MEANINGS = {
    # Why labels are withheld
    "no_data": "too few usable pixels",
    "incomplete": "part of the spectrum is missing",
    "poor_fit": "no single star fits",
    "blend": "the light of two stars",
    "outside_model": "beyond the model's range",
    "hot_star": "too hot for labels",
    "not_found": "no Gaia source matches",
    "no_spectrum": "no spectrum gave labels",
    # Why they are in doubt
    "low_snr": "too noisy to trust",
    "at_bound": "a label is at the edge of the model",
    "maybe_hotter": "a hotter star could look the same",
    "prior_conflict": "the spectrum contradicts a prior or the photometry",
    "binary_candidate": "there are signs of a companion",
    "renormalised": "the continuum was fitted through the lines",
    "filled_lines": "the calcium lines were overwritten",
    "flux_offset": "a constant was added to the flux, or taken off",
    "smoothed": "the spectrum was smoothed",
    "errors_too_small": "the flux errors are understated, or are variances",
    "rvs_xp_conflict": "the RVS and XP spectra disagree",
    "colour_conflict": "the colour contradicts the temperature",
    # Descriptions
    "evolved": "off the main sequence",
    "off_isochrones": "few real stars have such labels",
    "active": "emission in the calcium cores",
    "weak_emission": "slight emission in the calcium cores",
    "no_activity_verdict": "activity could not be judged",
    "no_binary_verdict": "the lines could not be tested for a companion",
    "large_delta_velocity": "the two stars' lines are resolved",
    "partial_spectrum": "fitted from part of the range",
    "no_abundances": "the survey has none for such stars",
    "no_prior": "none was given for this star",
    "no_photometry": "no parallax or colour was used",
    # Limits of the radius, mass and age
    "no_teff": "there is no temperature",
    "no_parallax": "no usable parallax",
    "off_grid": "beyond the isochrones",
    "age_unconstrained": "the data say little about the age",
    "logg_conflict": "log g contradicts the luminosity",
    "overluminous": "too bright for one dwarf",
    "unreliable_labels": "they rest on doubtful labels",
    "assumed_inputs": "a missing label or error was assumed",
}
#: The signs that ``binary_evidence`` can name.
_SIGNS = {
    "spectrum": "two stars fit the spectrum better than one",
    "ruwe": "a high RUWE",
    "non_single_star": "Gaia lists it as not single",
    "multiple_peaks": "a double image",
    "velocity_scatter": "a varying radial velocity",
    "luminosity": "too bright for one dwarf",
}


def in_words(flags: Iterable[str]) -> str:
    """Each flag with its meaning. One that has none here is still named."""
    return "; ".join(f"{flag} ({_MEANINGS[flag]})" if flag in _MEANINGS else flag for flag in flags)


def signs_in_words(signs: Iterable[str]) -> str:
    """The signs of a companion."""
    return "; ".join(_SIGNS.get(sign, sign) for sign in signs)
