"""Reference temperatures from survey catalogues, one row a star, joined to Gaia's columns."""

import base64
from collections.abc import Sequence
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import Table, vstack

from ...archive import fetch_sources
from ...archive.catalogues import Catalogue, CatalogueLike, Report, keep, no_report, open_catalogue
from ...catalog.candidates import candidates
from ...catalog.columns import error_column, float_values
from ...catalog.gaia import check_release, find_columns, gaia_columns
from ...catalog.schema import VIZIER_NAMES
from ...catalog.surveys import PLAIN
from ...exceptions import InputError
from ...version import __version__
from ..features import TIERS

#: Avdeeva et al. (2024), section 2, also ask of GALAH for this S/N and a sound [Fe/H].
_GALAH_SNR = 30
_USUAL_ERROR = 100.0  # K, the weight of a reference that gives no error
#: Independent temperatures agree to the nearest kelvin for far less than this share of stars.
_MAX_EQUAL = 0.2
_OWN_TEFF = "The reference must be independent of it: give a survey's temperatures as teff_ref"


def load_references(
    catalogues: Sequence[CatalogueLike],
    *,
    common: bool = False,
    fetch_missing: bool = False,
    epoch: float = 2000.0,
    report: Report = no_report,
) -> Table:
    """Cut, average and join reference catalogues for training or validation.

    Parameters
    ----------
    catalogues : sequence of path-like, `~astropy.table.Table`, "apogee-dr17" or "galah-dr3"
        APOGEE DR17, GALAH DR3 or DR4, or any table with ``teff_ref`` or ``teff`` and either Gaia
        DR3 ids or positions. A survey's name stands for VizieR's copy. Gaia's columns are
        downloaded unless the core ones are there.
    common : bool
        Keep only the stars that are in every catalogue, as the paper does.
    fetch_missing : bool
        Download Gaia's columns even for a catalogue that has the core ones.
    epoch : float
        The Julian year of the positions, in a catalogue without ids.
    report : callable
        Given a line of text for each step, with the number of rows that it removes.

    Returns
    -------
    `~astropy.table.Table`
        ``source_id``, ``teff_ref`` (the inverse-variance mean of a star's entries),
        ``ref_survey``, ``weak_reference``, ``sky_cell`` and Gaia's columns, with NaN in gaps.
    """
    parts, names = [], []
    for number, catalogue in enumerate(catalogues):
        with open_catalogue(catalogue, None, report, f"catalogue_{number + 1}") as source:
            part = _entries(source, epoch, fetch_missing)
        part["catalogue"] = np.full(len(part), number)
        parts.append(part)
        names.append(source.name)
    stars = _average(vstack(parts), len(parts) if common else 1)
    report(f"{len(stars)} stars{' in every catalogue' * common}, with repeated entries averaged")
    _fetch_gaia(stars)
    for name, part in zip(names, parts, strict=True):
        _check_independent(name, part, stars)
    stars = keep(stars, np.isfinite(stars["teff_gspphot"]), "a teff_gspphot", report)
    if not len(stars):
        raise InputError("no star has both a usable reference temperature and a teff_gspphot")
    stars["sky_cell"] = stars["source_id"] >> 55  # HEALPix level 2
    return stars


def _usable_rows(source: Catalogue, teff: str) -> Table:
    """The rows that pass the paper's cuts, with the reference and whatever may be Gaia's."""
    survey, is_galah = source.survey, source.survey.title.startswith("GALAH")
    abundances = ["fe_h"] * is_galah
    missing = source.lacks(
        [survey.flag, *survey.abundance_flags(abundances), survey.snr * is_galah]
    )
    if survey is not PLAIN and not error_column(source.head, teff):
        missing = source.lacks(["e_teff" if is_galah else "teff_err"]) + missing
    if missing:
        raise InputError(
            f"a {survey.title} catalogue needs columns that this one lacks: {', '.join(missing)}"
        )
    gaia = candidates(tuple(source.head.colnames))
    columns = [each.name for found in gaia.values() for each in found] * ("teff_gspphot" in gaia)
    columns += filter(None, map(source.column, ("ref_survey", "weak_reference")))
    table = source.cut(source.read([teff, *columns]), abundances)
    if is_galah and (snr := source.column(survey.snr)):
        clear = float_values(table, snr) > _GALAH_SNR
        table = keep(table, clear, f"{survey.snr} > {_GALAH_SNR}", source.report)
    reference = float_values(table, teff, u.K)
    usable = (reference > 1000) & (reference < 1e5)
    return keep(table, usable, "a reference temperature", source.report)


def _entries(source: Catalogue, epoch: float, fetch_missing: bool) -> Table:
    """One catalogue's usable rows, under this module's column names."""
    teff = source.column("teff_ref") or source.label_column("teff")
    if teff is None:
        raise InputError("a catalogue without teff_ref needs columns that this one lacks: teff")
    table = _usable_rows(source, teff)
    found = find_columns(table, ["teff_gspphot", "teff_gspphot_lower"])
    if found.get("teff_gspphot") == teff and "teff_gspphot_lower" in found:
        raise InputError(f"its {teff} is Gaia's teff_gspphot, by VizieR's name. {_OWN_TEFF}")
    gaia = gaia_columns(table) if found.get("teff_gspphot", teff) != teff else {}
    gaia = gaia if gaia.keys() >= set(TIERS["core"]) and not fetch_missing else {}
    if gaia:
        check_release(table)
    entries = Table({name: gaia.get(name, np.full(len(table), np.nan)) for name in VIZIER_NAMES})
    entries["source_id"] = source.identify(table, epoch)
    entries["teff_ref"] = float_values(table, teff, u.K)
    error_name = error_column(table, teff)
    error = float_values(table, error_name, u.K) if error_name else np.zeros(len(table))
    entries["weight"] = np.where((error > 0) & (error < 1e4), error, _USUAL_ERROR) ** -2
    entries["has_gaia"] = np.full(len(table), bool(gaia))

    def text(name: str, default: str) -> np.ndarray:
        own = source.column(name)
        return np.array(table[own], str) if own else np.full(len(table), default)

    stem, title = source.name.partition(".")[0], source.survey.title.replace(" ", "_")
    entries["ref_survey"] = text("ref_survey", stem if source.survey is PLAIN else title)
    entries["weak_reference"] = np.isin(np.char.lower(text("weak_reference", "")), ("true", "1"))
    return keep(entries, entries["source_id"].data > 0, "a Gaia DR3 source", source.report)


def _check_independent(name: str, entries: Table, stars: Table) -> None:
    """Refuse a catalogue whose temperatures are copies of those that they are to judge."""
    ids = entries["source_id"].data, stars["source_id"].data
    _, entry, star = np.intersect1d(*ids, return_indices=True)
    miss = abs(entries["teff_ref"].data[entry] - stars["teff_gspphot"].data[star])
    equal, count = np.sum(miss < 0.6), np.isfinite(miss).sum()
    if equal > _MAX_EQUAL * count:
        raise InputError(
            f"{name}: its temperature equals teff_gspphot for {equal} of {count} stars. {_OWN_TEFF}"
        )


def _average(entries: Table, fewest_catalogues: int) -> Table:
    """One row for each star, with the inverse-variance mean of its references."""
    entries = entries[np.argsort(~entries["has_gaia"], kind="stable")]
    _, first, star = np.unique(entries["source_id"].data, return_index=True, return_inverse=True)
    stars = entries[first]
    weight = np.asarray(entries["weight"])
    total = np.bincount(star, weight * entries["teff_ref"].data, len(stars))
    stars["teff_ref"] = total / np.bincount(star, weight, len(stars))
    stars["weak_reference"] = np.bincount(star, ~entries["weak_reference"].data, len(stars)) == 0
    surveys: list[set[str]] = [set() for _ in range(len(stars))]
    for index, survey in zip(star.tolist(), entries["ref_survey"].tolist(), strict=True):
        surveys[index].add(survey)
    stars["ref_survey"] = np.array(["+".join(sorted(names)) for names in surveys], str)
    pairs = np.unique(np.column_stack([star, entries["catalogue"]]), axis=0)
    stars.remove_columns(["weight", "catalogue"])
    return stars[np.bincount(pairs[:, 0], minlength=len(stars)) >= fewest_catalogues]


def _fetch_gaia(stars: Table) -> None:
    lacking = ~stars["has_gaia"].data
    stars.remove_column("has_gaia")
    if lacking.any():
        rows = fetch_sources(stars["source_id"].data[lacking])
        for name, values in gaia_columns(rows).items():
            stars[name][lacking] = values


def _hashes(stars: Table) -> np.ndarray:
    mixed = np.asarray(stars["source_id"]).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed >> np.uint64(32)).astype("<u4")


def describe_references(stars: Table) -> dict[str, Any]:
    """A model's record of its training stars, with hashes by which to know them again."""
    surveys, counts = np.unique(np.asarray(stars["ref_survey"], str), return_counts=True)
    return {
        "package_version": __version__,
        "stars": len(stars),
        "surveys": dict(zip(surveys.tolist(), counts.tolist(), strict=True)),
        "star_hashes": base64.b64encode(np.unique(_hashes(stars)).tobytes()).decode(),
    }


def seen_in_training(stars: Table, provenance: dict[str, Any]) -> np.ndarray:
    """Which stars a model's record says that it was trained on."""
    known = np.frombuffer(base64.b64decode(provenance.get("star_hashes", "")), "<u4")
    return np.isin(_hashes(stars), known)
