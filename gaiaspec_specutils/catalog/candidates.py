"""Which of a table's columns could be each of Gaia's, judged by their names alone."""

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from .names import GAIA_AFFIX, JOIN_AFFIX, OTHER_AFFIX, affix_of
from .schema import SHARED_NAMES, VIZIER_NAMES


class Candidate(NamedTuple):
    """A table's column, and what a join added to its name."""

    name: str
    affix: str


Candidates = dict[str, list[Candidate]]

#: Any affix on these shows the side of a join: nobody derives columns from them.
_UNDERIVED = ("source_id", "ruwe", "pmra", "pmdec", "ipd_frac_multi_peak", "logg_gspphot")
#: So short that, with an affix, they usually mean something else.
_NEVER_AFFIXED = ("l", "b", "pm", "PM", "AG")
#: What VizieR lists beside GSP-Phot's Teff, which has bounds and no e_Teff.
_GSPPHOT_COMPANIONS = {"azero_gspphot"} | {
    n for n in VIZIER_NAMES if n.endswith(("lower", "upper"))
}
_ARCHIVE_STEMS = {name: name for name in ("source_id", *VIZIER_NAMES)}
_VIZIER_STEMS = {each: name for name, spellings in VIZIER_NAMES.items() for each in spellings}


@lru_cache(maxsize=16)
def candidates(names: tuple[str, ...]) -> Candidates:
    """Archive name: the columns that could be it, in the archive's spelling or VizieR's."""
    plain = {name.strip() for name in names}
    lone = set() if {"L", "B"} <= plain else {"L", "B"}  # a luminosity and a magnitude
    archive = _spelled(
        {n: n.strip().lower() for n in names if n.strip() not in lone}, _ARCHIVE_STEMS
    )
    vizier = _spelled({name: name.strip() for name in names}, _VIZIER_STEMS)
    sides = _sides(archive)
    archive = _on_sides(archive, sides)
    vizier = _on_sides(vizier, sides | _sides(vizier))

    has_gaia = {"phot_g_mean_mag", "parallax"} & vizier.keys()
    from_vizier = bool(has_gaia) and "teff_gspphot" not in archive
    from_survey = "e_teff" in map(str.lower, plain) and _GSPPHOT_COMPANIONS.isdisjoint(vizier)
    vizier_first = "phot_g_mean_mag" in vizier and "phot_g_mean_mag" not in archive
    found = {}
    for name in VIZIER_NAMES:
        own, other = archive.get(name, []), vizier.get(name, [])
        if name in SHARED_NAMES and not (from_vizier and not (from_survey and "gspphot" in name)):
            other = []
        if chosen := (other or own) if vizier_first and "gspphot" not in name else (own or other):
            found[name] = _without_case_twins(name, chosen)
    return found


def _spelled(spellings: dict[str, str], stems: dict[str, str]) -> Candidates:
    """The columns that are a stem with or without an affix. Each goes to its longest stem."""
    found = defaultdict(list)
    for name, spelling in spellings.items():
        for stem in sorted((stem for stem in stems if stem in spelling), key=len, reverse=True):
            affix = affix_of(spelling, stem)
            if affix is not None and not (affix and stem in _NEVER_AFFIXED):
                found[stems[stem]].append(Candidate(name, affix))
                break
    return dict(found)


def _sides(found: Candidates) -> set[str]:
    """The table's own affixes that mark a side of a join, such as the name of a catalogue."""
    affixes = {name: {each.affix for each in columns} for name, columns in found.items()}
    sides = set().union(*(affixes.get(name, ()) for name in _UNDERIVED))
    sides |= affixes.get("ra", set()) & affixes.get("dec", set())
    return {affix for affix in sides if not OTHER_AFFIX.fullmatch(affix)}


def _on_sides(found: Candidates, sides: set[str]) -> Candidates:
    """For each quantity, the columns with the most telling kind of affix."""
    kept = {}
    for name, columns in found.items():
        if chosen := (
            [each for each in columns if GAIA_AFFIX.fullmatch(each.affix)]
            or [each for each in columns if not each.affix or JOIN_AFFIX.fullmatch(each.affix)]
            or [each for each in columns if each.affix in sides]
        ):
            kept[name] = chosen
    return kept


def _without_case_twins(name: str, columns: list[Candidate]) -> list[Candidate]:
    """Beside the archive's very name, the same in capitals is another catalogue's."""
    if name not in (each.name for each in columns):
        return columns
    return [each for each in columns if each.affix or each.name == name]
