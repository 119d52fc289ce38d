"""Column names as people and cross-match tools spell them."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

#: What astropy, pandas, TOPCAT, CDS XMatch and SQL add to the names that clash in a join.
JOIN_AFFIX = re.compile(r"[1-9]|[xy]|x[a-c]|left|right|[lr]")
#: Affixes that say that a column is from Gaia DR3, whose ids and astrometry are also EDR3's.
GAIA_AFFIX = re.compile(r"gaia(source)?|(gaia|g)?e?dr3(gaiasource|source|main)?|gaia3")
#: Affixes that make a column another quantity, or one from another release.
OTHER_AFFIX = re.compile(
    r"0|e|err|sig|sigma|std|var|min|max|abs|int|intrinsic|dered|dereddened|corrected|cor|ref|true"
    r"|diff|delta|over|flag|mask|fit|mean|median|.*(error|lower|upper|corr|dr[124-9]).*"
)


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """A column name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


def column_names(table: Any) -> list[str]:
    """The names in a Table, row, DataFrame, mapping or structured array; none for plain arrays."""
    if hasattr(table, "keys"):
        return [name for name in list(table.keys()) if isinstance(name, str)]
    return list(getattr(getattr(table, "dtype", None), "names", None) or ())


def affix_of(name: str, stem: str) -> str | None:
    """The `name_key` of what a name has before or after a stem, or None if it lacks the stem."""
    if name.startswith(stem) and name[len(stem) : len(stem) + 1] in ("", "_", ".", " "):
        return name_key(name[len(stem) :])
    if name.endswith(stem) and name[-len(stem) - 1] in "_. ":
        return name_key(name[: -len(stem)])
    return None


def list_names(names: Iterable[str]) -> str:
    """The first few column names, for a message."""
    shown = [repr(str(name)[:30]) for name in names]
    return ", ".join(shown[:8]) + (", ..." if len(shown) > 8 else "")


def near_matches(table: Any, wanted: Iterable[str]) -> str:
    """A sentence naming the columns that resemble absent ones, to end a message; or nothing."""
    keys = [name_key(name) for name in wanted]
    near = [name for name in column_names(table) if any(key in name_key(name) for key in keys)]
    return f" If it is among {list_names(near)}, rename that column." if near else ""
