"""Which of a table's columns could be each of Gaia's, judged by their names alone."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from .names import GAIA_AFFIX, JOIN_AFFIX, OTHER_AFFIX, affix_of, name_key
from .schema import POSITION_NAMES, SHARED_NAMES, VIZIER_NAMES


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
#: Gaia's own unit at the end of a name, as in "Parallax (mas)".
_UNIT = re.compile(r"(?<=\w\w)(\s*[(\[](mas|mas/yr|deg|mag|K|dex)[)\]]|_(mas|deg))$")
#: Other common spellings, in lower case, which count where the usual ones are absent.
_SHORT_NAMES = {"plx": "parallax", "e_plx": "parallax_error", "plx_err": "parallax_error"}
_SHORT_NAMES |= {"parallax_err": "parallax_error"}
_VIZIER_STEMS = {each: name for name, spellings in VIZIER_NAMES.items() for each in spellings}


@lru_cache(maxsize=16)
def candidates(names: tuple[str, ...]) -> Candidates:
    """Archive name: the columns that could be it, in the archive's spelling or VizieR's."""
    plain = {name.strip() for name in names}
    lone = set() if {"L", "B"} <= plain else {"L", "B"}  # a luminosity and a magnitude
    folded = {name: _without_unit(name).lower() for name in names if name.strip() not in lone}
    archive = _spelled(folded, _ARCHIVE_STEMS)
    vizier = _spelled({name: _without_unit(name) for name in names}, _VIZIER_STEMS)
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
        if name in ("ra", "dec"):  # either may be the user's own, so both are weighed
            own = other = own + other
        if chosen := (other or own) if vizier_first and "gspphot" not in name else (own or other):
            found[name] = _without_case_twins(name, chosen)
    by_lower = {spelling: name for name, spelling in folded.items()}
    for short in by_lower.keys() & _SHORT_NAMES.keys():
        found.setdefault(_SHORT_NAMES[short], [Candidate(by_lower[short], "")])
    for pair in POSITION_NAMES:
        if not found.keys() >= {"ra", "dec"} and by_lower.keys() >= set(pair):
            found["ra"], found["dec"] = ([Candidate(by_lower[each], "")] for each in pair)
    return found


def unrecognised(names: tuple[str, ...], absent: Iterable[str]) -> list[str]:
    """The columns that are named like an absent quantity, and not as a derived one would be."""
    taken = {each.name for columns in candidates(names).values() for each in columns}
    stems = {name_key(name) for name in absent if len(name) > 3}
    stems |= {"plx"} if "parallax" in stems else set()
    keys = {name: name_key(name) for name in names if name not in taken}
    rests = {n: key.replace(stem, "") for n, key in keys.items() for stem in stems if stem in key}
    return [name for name, rest in rests.items() if not OTHER_AFFIX.fullmatch(rest)]


def _without_unit(name: str) -> str:
    return _UNIT.sub("", name.strip())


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
    return [each for each in columns if each.name == name or each.name.lower() != name]
