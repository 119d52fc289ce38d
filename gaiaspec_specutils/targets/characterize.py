"""`characterize_targets`: the labels, properties and verdicts of each star, beside Gaia's own."""

from os import PathLike
from typing import Any

import numpy as np
from astropy import units as u
from astropy.table import QTable, Table

from ..archive.targets import Stars
from ..catalog.flags import DOUBTING, EVOLVED_LOGG, MASKING, any_of, reliable
from ..catalog.join import row_index
from ..catalog.labels import STANDARD_LABELS
from ..catalog.results import Description, build_table, flag_text, has_any, result_meta
from ..constraints.companions import named_signs
from ..constraints.photometry import read_stars
from ..constraints.properties import COLUMNS as PROPERTIES
from ..constraints.properties import add_stellar_properties
from ..rvs import model as rvs_model
from ..teff.table import add_teff_quality
from ..xp import model as xp_models
from .gather import Targets, gather
from .labels import Aligned, Spectra

_LABELS = (*STANDARD_LABELS, "extinction_g")
_DESCRIPTIONS = {
    "name": Description("The target as it was given, or else its Gaia designation"),
    "labels_basis": Description("What the labels come from: rvs, xp, both, photometry or none"),
    "constraints": Description("What else the labels rest on, separated by commas"),
    "isochrone_prior": Description("Whether the labels already lean on where real stars lie"),
    "binary_evidence": Description("The signs of a companion, separated by commas"),
    "activity_score": Description("Core emission over its threshold; masked without a verdict"),
    "binary_score": Description("The spectral binary test over its threshold; masked if not made"),
    "rvs_snr": Description("Mean of flux over error in the RVS spectrum"),
    "rvs_flags": Description("The flags of the RVS fit, or no_data"),
    "xp_flags": Description("The flags of the XP fit, or no_data"),
    "teff_rvs": Description("Effective temperature from the RVS spectrum alone", u.K),
    "teff_rvs_error": Description("Error of teff_rvs", u.K),
    "teff_xp": Description("Effective temperature from the XP spectrum alone", u.K),
    "teff_xp_error": Description("Error of teff_xp", u.K),
    "teff_quality": Description("Quality of teff_gspphot. 2: within 125 K, 1: 250 K, 0: neither"),
    "teff_corrected": Description("teff_gspphot less its predicted error", u.K),
    "teff_corrected_error": Description("68% error of teff_corrected", u.K),
} | PROPERTIES
_GAIA_UNITS = {
    **dict.fromkeys(("ra", "dec"), u.deg),
    **dict.fromkeys(("parallax", "parallax_error"), u.mas),
    **dict.fromkeys(("phot_g_mean_mag", "bp_rp"), u.mag),
    "ruwe": None,
    **{"teff_gspphot": u.K, "logg_gspphot": u.dex, "mh_gspphot": u.dex},
    **{"teff_gspspec": u.K, "logg_gspspec": u.dex, "mh_gspspec": u.dex, "alphafe_gspspec": u.dex},
}
_DESCRIPTIONS |= {n: Description(f"{n}, as in Gaia DR3", unit) for n, unit in _GAIA_UNITS.items()}


def characterize_targets(
    targets: Stars | None = None,
    *,
    photometry: Any = None,
    rvs: Any = None,
    xp: Any = None,
    model: rvs_model.CannonModel | str | PathLike[str] | None = None,
    xp_model: xp_models.XPModel | str | PathLike[str] | None = None,
    isochrone_prior: bool = True,
    cache: bool = True,
    progress: bool | None = None,
) -> QTable:
    """Say what each star is, from all that Gaia DR3 has on it.

    The catalogue row and the RVS and XP spectra are fetched, and whichever exist are combined.

    Parameters
    ----------
    targets : str, int, `~astropy.coordinates.SkyCoord`, sequence, table or path-like, optional
        Names, source ids or positions, or a table or file of them. By default, every star in
        ``photometry``.
    photometry : table or path-like, optional
        Gaia rows, in place of the archive. No spectrum is then downloaded, and only names and
        positions that this table lacks are looked up. With ``rvs`` or ``xp``, a table of
        ``targets`` that has Gaia's parallax and G serves as this.
    rvs, xp : `~specutils.Spectrum`, path-like or list of them, optional
        Spectra, files or folders in place of the archive's, matched by source id.
    model, xp_model : `CannonModel`, `XPModel` or path-like, optional
        In place of the bundled models.
    isochrone_prior : bool
        As for `fit_labels`.
    cache, progress
        As for `fetch_rvs`.

    Returns
    -------
    `~astropy.table.QTable`
        One row for each target, in the order given: ``name`` and ``source_id``; the best labels,
        with ``labels_basis``; the columns of `add_stellar_properties`; ``activity_score``,
        ``binary_evidence``, ``reliable`` and ``flags``; and Gaia's own values, with
        ``teff_quality``. See :doc:`/targets`.

    Examples
    --------
    >>> import gaiaspec_specutils as gs
    >>> gs.characterize_targets(["Kepler-409", 2131314401800665344])  # doctest: +SKIP
    """
    models = rvs_model.as_model(model), xp_models.as_model(xp_model)
    found = gather(targets, photometry, rvs, xp, cache, progress)
    return combined_table(Spectra(found, *models, isochrone_prior))


def combined_table(spectra: Spectra) -> QTable:
    """The table of `characterize_targets`."""
    targets, rvs, xp = spectra.targets, spectra.rvs, spectra.xp
    options = {"xp": spectra.xp_alone.table} if targets.xp else {}
    gaia = Aligned(add_teff_quality(targets.rows, **options), spectra.ids)
    values, flags = _best_labels(spectra, gaia)

    given = {name: values[name] for name in values if not name.startswith(("extinction", "labels"))}
    given["reliable"] = reliable(flags)
    given["flags"] = flag_text(flags)
    properties = Aligned(add_stellar_properties(Table(dict(targets.rows) | given)), spectra.ids)
    limits = properties.text("properties_flags")
    values |= {name: properties[name] for name in PROPERTIES if name != "properties_flags"}

    signs = {"spectrum": rvs["binary_score"] > 1} | named_signs(read_stars(targets.rows).signs)
    signs["luminosity"] = has_any(limits, "overluminous")
    flags["binary_candidate"] = any_of(signs, signs)
    flags["colour_conflict"] = has_any(limits, "colour_conflict")
    flags["evolved"] = values["logg"] + values["logg_error"] < EVOLVED_LOGG
    flags["active"] = rvs.has("active")
    values |= {
        "reliable": reliable(flags),
        "flags": flag_text(flags),
        "properties_flags": limits,
        "activity_score": rvs["activity_score"],
        "binary_score": rvs["binary_score"],
        "binary_evidence": flag_text(signs | {"none": ~flags["binary_candidate"]}),
    }
    for name, alone in (("teff_rvs", spectra.rvs_alone), ("teff_xp", spectra.xp_alone)):
        values |= {name: alone["teff"], f"{name}_error": alone["teff_error"]}
    values["rvs_snr"] = rvs["snr"]
    values |= {"rvs_flags": rvs.text("flags", "no_data"), "xp_flags": xp.text("flags", "no_data")}
    values |= {name: np.asarray(targets.rows[name]) for name in _GAIA_UNITS}
    quality = gaia["teff_quality"]
    values["teff_quality"] = np.ma.masked_array(np.nan_to_num(quality), np.isnan(quality), np.int16)
    values |= {name: gaia[name] for name in ("teff_corrected", "teff_corrected_error")}
    meta = result_meta(spectra.model.name)
    meta |= {"xp_model": spectra.xp_model.name, "teff_model": gaia.table.meta["TEFFMOD"]}
    return build_table(_by_target(targets, values), _DESCRIPTIONS, meta)


def _best_labels(
    spectra: Spectra, gaia: Aligned
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Each star's labels, with what they rest on; and the flags of the fit that gave them."""
    rvs, xp, (joint, conflict) = spectra.rvs, spectra.xp, spectra.joint()
    sound_rvs, sound_xp = spectra.usable()
    use_rvs = ~joint.fitted & np.isfinite(rvs["teff"]) & (sound_rvs | ~sound_xp)
    use_xp = ~joint.fitted & ~use_rvs & np.isfinite(xp["teff"])
    chosen, fits = [joint.fitted, use_rvs, use_xp], (joint, rvs, xp)
    no_spectrum = ~np.any(chosen, axis=0)
    photometric = no_spectrum & np.isfinite(gaia["teff_corrected"])

    values = {}
    for name in (label + suffix for label in _LABELS for suffix in ("", "_error")):
        values[name] = np.select(chosen, [fit[name] for fit in fits], np.nan)
        if name.startswith("vbroad"):
            values[name] = np.where(joint.fitted, rvs[name], values[name])
        if name.startswith("teff"):
            values[name][photometric] = gaia[name.replace("teff", "teff_corrected")][photometric]
    bases = ["rvs,xp", "rvs", "xp", "photometry"]
    values["labels_basis"] = np.select([*chosen, photometric], bases, "none")
    values["constraints"] = np.select(chosen, [fit.text("constraints") for fit in fits], "none")
    values["isochrone_prior"] = np.where(use_rvs, rvs["isochrone_prior"] == 1, ~no_spectrum)

    flags = {
        flag: np.select(chosen, [fit.has(flag) for fit in fits], False)
        for flag in (*DOUBTING, "no_photometry", "off_isochrones")
    }
    flags["no_abundances"] = use_xp & xp.has("no_abundances")
    unknown = np.isnan(gaia["phot_g_mean_mag"]) & np.isnan(gaia["parallax"])
    flags["not_found"] = unknown & ~rvs.fitted & ~xp.fitted
    flags |= {"no_spectrum": no_spectrum, "rvs_xp_conflict": conflict}
    flags["binary_candidate"] = rvs["binary_score"] > 1
    flags |= {flag: no_spectrum & (rvs.has(flag) | xp.has(flag)) for flag in MASKING[1:]}
    return values, flags


def _by_target(targets: Targets, values: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The stars' columns in the order of the targets, blank for those that were not found."""
    row = row_index(np.asarray(targets.rows["source_id"]), targets.ids)
    blank_text = {"flags": "not_found", "rvs_flags": "no_data", "xp_flags": "no_data"}
    blank_text |= {"properties_flags": "no_teff,no_parallax"}
    result = {"name": targets.names, "source_id": targets.ids}
    for name, column in values.items():
        if np.ma.isMaskedArray(column):
            result[name] = np.ma.masked_where(row < 0, column[row])
        else:
            blank: dict[str, Any] = {"f": np.nan, "b": False, "U": blank_text.get(name, "none")}
            result[name] = np.append(column, blank[column.dtype.kind])[row]
    return result
