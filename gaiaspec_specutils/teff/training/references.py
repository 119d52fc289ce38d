"""Reference temperatures from survey catalogues, one row a star, joined to Gaia's columns."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import astropy.units as u
import numpy as np
from astropy.coordinates import Angle
from astropy.table import Table, vstack

from ... import io
from ...catalog.columns import float_values
from ...catalog.gaia import find_columns, gaia_columns
from ...catalog.ids import id_column, stored_source_ids
from ...catalog.schema import VIZIER_NAMES
from ...exceptions import InputError
from ...version import __version__
from ..features import TIERS

Report = Callable[[str], None]


@dataclass(frozen=True)
class Survey:
    """A survey's columns, in lower case, and its quality cuts as (wording, test) by column."""

    name: str
    id_column: str
    error_column: str
    cuts: dict[str, tuple[str, Callable[[np.ndarray], np.ndarray]]] = field(default_factory=dict)


_ZERO = ("= 0", lambda values: values == 0)
_SNR = ("> 30", lambda values: values > 30)
_NOT_STAR_BAD = ("without STAR_BAD", lambda flags: np.floor(flags / 2**23) % 2 == 0)

#: The cuts are those of Avdeeva et al. (2024), section 2.
SURVEYS = (
    Survey("APOGEE_DR17", "gaiaedr3_source_id", "teff_err", {"aspcapflag": _NOT_STAR_BAD}),
    Survey(
        "GALAH_DR4",
        "gaiadr3_source_id",
        "e_teff",
        {"flag_sp": _ZERO, "flag_fe_h": _ZERO, "snr_px_ccd3": _SNR},
    ),
    Survey(
        "GALAH_DR3",
        "dr3_source_id",
        "e_teff",
        {"flag_sp": _ZERO, "flag_fe_h": _ZERO, "snr_c3_iraf": _SNR},
    ),
)
_SURVEY_MARKS = {"aspcapflag", "apogee_id", "flag_sp", "sobject_id"}
_ERROR_NAMES = {
    "teff_ref": ("teff_ref_err", "teff_ref_error"),
    "teff": ("e_teff", "teff_err", "teff_error"),
}
_POSITION_NAMES = (
    *(("ra", "dec"), ("radeg", "dedeg"), ("_ra", "_de"), ("_raj2000", "_dej2000")),
    *(("raj2000", "dej2000"), ("ra_icrs", "de_icrs")),
)
_USUAL_ERROR = 100.0  # K, the weight of a reference that gives no error
_MATCH_RADIUS = 2.0  # arcsec
#: Independent temperatures agree to the nearest kelvin for far less than this share of stars.
_MAX_EQUAL = 0.2
_OWN_TEFF = "The reference must be independent of it: give a survey's temperatures as teff_ref"


def load_references(
    catalogues: Sequence[Any],
    *,
    common: bool = False,
    fetch_missing: bool = False,
    epoch: float = 2000.0,
    report: Report = lambda line: None,
) -> Table:
    """Cut, average and join reference catalogues for training or validation.

    Parameters
    ----------
    catalogues : sequence of path-like or `~astropy.table.Table`
        APOGEE DR17, GALAH DR3 or DR4, or any table with ``teff_ref`` or ``teff`` and either Gaia
        DR3 ids or positions. Gaia's columns are downloaded unless the core ones are there.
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
        is_table = isinstance(catalogue, Table)
        name = f"catalogue_{number + 1}" if is_table else Path(catalogue).name
        table = catalogue if is_table else io.read_table(catalogue)
        report(f"{name}: {len(table)} rows")
        try:
            part = _entries(table, name.partition(".")[0], epoch, fetch_missing, report)
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
        part["catalogue"] = np.full(len(part), number)
        parts.append(part)
        names.append(name)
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


def keep(table: Table, wanted: np.ndarray, what: str, report: Report) -> Table:
    """The rows that pass a cut, whose count is reported."""
    report(f"  {what}: removes {np.count_nonzero(~wanted)}")
    return table if wanted.all() else table[wanted]


def _entries(table: Table, name: str, epoch: float, fetch_missing: bool, report: Report) -> Table:
    """One catalogue's usable rows, under this module's column names."""
    own = {column.strip().lower(): column for column in table.colnames}
    survey = next((s for s in SURVEYS if s.id_column in own and _SURVEY_MARKS & own.keys()), None)
    teff = "teff_ref" if "teff_ref" in own else "teff"
    needed = [teff, survey.error_column, *survey.cuts] if survey else [teff]
    if missing := [column for column in needed if column not in own]:
        kind = f"a {survey.name} catalogue" if survey else "a catalogue without teff_ref"
        raise InputError(f"{kind} needs columns that this one lacks: {', '.join(missing)}")
    for column, (wording, test) in survey.cuts.items() if survey else ():
        table = keep(table, test(low_bits(table, own[column])), f"{column} {wording}", report)
    reference = float_values(table, own[teff], u.K)
    usable = (reference > 1000) & (reference < 1e5)
    table = keep(table, usable, "a reference temperature", report)

    error_name = next((own[column] for column in _ERROR_NAMES[teff] if column in own), None)
    error = float_values(table, error_name, u.K) if error_name else np.zeros(len(table))
    found = find_columns(table)
    if found.get("teff_gspphot") == own[teff] and "teff_gspphot_lower" in found:
        raise InputError(f"its {own[teff]} is Gaia's teff_gspphot, by VizieR's name. {_OWN_TEFF}")
    gaia = gaia_columns(table) if found.get("teff_gspphot", own[teff]) != own[teff] else {}
    gaia = gaia if gaia.keys() >= set(TIERS["core"]) and not fetch_missing else {}
    entries = Table({name: gaia.get(name, np.full(len(table), np.nan)) for name in VIZIER_NAMES})
    ids = identify(table, own, epoch)
    entries["source_id"] = ids
    entries["teff_ref"] = reference[usable]
    entries["weight"] = np.where((error > 0) & (error < 1e4), error, _USUAL_ERROR) ** -2
    entries["has_gaia"] = np.full(len(table), bool(gaia))
    label = np.full(len(table), survey.name if survey else name)
    entries["ref_survey"] = (
        np.array(table[own["ref_survey"]], str) if "ref_survey" in own else label
    )
    weak = np.array(table[own["weak_reference"]], str) if "weak_reference" in own else label
    entries["weak_reference"] = np.isin(np.char.lower(weak), ("true", "1"))
    return keep(entries, ids > 0, "a Gaia DR3 source", report)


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


def low_bits(table: Table, name: str) -> np.ndarray:
    """A column as floats. Bit masks lose their high bits, which floats could not hold."""
    column = table[name]
    if column.dtype.kind in "iu" and column.dtype.itemsize == 8:
        return np.ma.filled((np.ma.asarray(column) % 2**32).astype(float), np.nan)
    return float_values(table, name)


def identify(table: Table, own: dict[str, str], epoch: float) -> np.ndarray:
    """Each row's Gaia DR3 id, from its id column or else its position; 0 where it has none."""
    # Beside a column that names DR3, a plain source_id can be DR2's.
    name = next(
        (own[s.id_column] for s in SURVEYS if s.id_column in own), id_column(table.colnames)
    )
    if name:
        ids = table[name]
        if ids.dtype.kind == "i":  # surveys mark a star with no match by 0 or less
            ids = np.maximum(np.ma.filled(np.ma.asarray(ids), 0), 0)
        return stored_source_ids(ids).filled(0)
    for ra, dec in _POSITION_NAMES:
        if ra in own and dec in own:
            from ... import archive

            angles = _degrees(table, own[ra], u.hourangle), _degrees(table, own[dec], u.deg)
            matches = archive.match_positions(*angles, _MATCH_RADIUS, epoch=epoch)
            return np.ma.filled(matches["source_id"].data, 0)
    raise InputError("it needs a source_id column, or positions such as ra and dec")


def _degrees(table: Table, name: str, sexagesimal: u.UnitBase) -> np.ndarray:
    if table[name].dtype.kind in "fiu":
        return float_values(table, name, u.deg)
    text = np.char.strip(np.ma.filled(np.ma.asarray(table[name]).astype(str), ""))
    angles = np.full(len(text), np.nan)
    parted = (np.char.count(text, " ") + np.char.count(text, ":") + np.char.count(text, "m")) > 0
    try:
        angles[parted] = Angle(text[parted], sexagesimal).deg
        angles[~parted & (text != "")] = text[~parted & (text != "")].astype(float)
    except ValueError as error:
        raise InputError(f"column {name!r} must hold angles: {error}") from error
    return angles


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
        from ... import archive

        rows = archive.fetch_sources(stars["source_id"].data[lacking])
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
