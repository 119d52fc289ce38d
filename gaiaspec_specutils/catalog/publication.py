"""Tables for papers, in LaTeX and in the journals' machine-readable form."""

import io
import re
import unicodedata
from dataclasses import dataclass

import astropy.units as u
import numpy as np
from astropy.table import Column, MaskedColumn, Table

from .ids import id_columns
from .labels import find_label

#: A table of more quantities than this keeps only the main ones.
MAX_QUANTITIES = 12

_NAMES = ("name", "target", "star", "star_name", "hostname", "main_id", "koi", "toi")
_VERDICTS = ("teff_quality", "reliable", "flags", "properties_flags")
#: The main quantities besides the stellar labels, and their symbols.
_SYMBOLS = {
    "teff_gspphot": r"$T_\mathrm{eff}$ (GSP-Phot)",
    "teff_corrected": r"$T_\mathrm{eff}$ (corrected)",
    "radius": "$R$",
    "mass": "$M$",
    "luminosity": "$L$",
    "density": r"$\rho$",
    "logg_isochrone": r"$\log g$ (isochrones)",
    "distance": "$d$",
    "age": "Age",
}
#: Of those, the ones that a very wide table does without.
_LESSER = (
    *("vbroad", "alpha_fe", "extinction_g", "logg_isochrone"),
    *("teff_gspphot", "teff_corrected", "teff_quality"),
)
_PUNCTUATION = str.maketrans(
    "\u2212\u2010\u2013\u2014\u2018\u2019\u2032\u201c\u201d", "----'''\"\""
)
_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # which \\ would take as its options
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
    **{"\u2212": "$-$", "\u2032": "$'$", "\u2033": "$''$", "\u2264": r"$\le$", "\u2265": r"$\ge$"},
    "\N{GREEK SMALL LETTER OMICRON}": "o",
}
#: The Greek letters that do not look like Latin capitals.
_GREEK = re.compile(
    "[\u03b1-\u03c9\u03d1\u03d5\u03f5\u0393\u0394\u0398\u039b\u039e\u03a0\u03a3\u03a6\u03a8\u03a9]"
)


@dataclass
class _Quantity:
    """A column with no error, one error, or its lower and upper errors."""

    column: Column
    errors: list[np.ndarray]

    def cells(self) -> list[list[str]]:
        """For each row, the value and then its errors, as text. A gap has none."""
        gaps = np.ma.getmaskarray(self.column)
        rows = zip(np.asarray(self.column), gaps, *self.errors, strict=True)
        return [[] if gap else _rounded(value, errors) for value, gap, *errors in rows]


def format_table(table: Table, kind: str) -> str:
    """The text of a ``.tex`` or ``.mrt`` file, as ``kind`` says."""
    quantities = _quantities(table)
    main = [quantity for quantity in quantities if _is_main(quantity.column.name, table)]
    if len(quantities) > MAX_QUANTITIES and any(quantity.errors for quantity in main):
        quantities = main
        if len(main) > MAX_QUANTITIES + 2:
            quantities = [quantity for quantity in main if quantity.column.name not in _LESSER]
    for quantity in quantities:
        if quantity.column.ndim > 1:
            raise ValueError(f"column {quantity.column.name!r} holds arrays")
    return _latex(quantities) if kind == "tex" else _machine_readable(quantities)


def _quantities(table: Table) -> list[_Quantity]:
    """The columns, with ``x_error``, or ``x_lower`` and ``x_upper``, folded into ``x``."""
    errors, folded = {}, set()
    for name, column in table.columns.items():
        if column.dtype.kind not in "fiu":
            continue
        bounds = [f"{name}_lower", f"{name}_upper"]
        if f"{name}_error" in table.columns:
            errors[name] = [_floats(table[f"{name}_error"], column.unit)]
            folded |= {f"{name}_error", f"{name}_error_stat"}
        elif all(bound in table.columns for bound in bounds):
            lower, value, upper = (
                _floats(table[n], column.unit) for n in (bounds[0], name, bounds[1])
            )
            errors[name] = [value - lower, upper - value]
            folded |= set(bounds)
    return [_Quantity(table[n], errors.get(n, [])) for n in table.colnames if n not in folded]


def _floats(column: Column, unit: u.UnitBase | None) -> np.ndarray:
    values = np.where(np.ma.getmaskarray(column), np.nan, np.asarray(column, float))
    return values if unit is None or column.unit in (None, unit) else column.unit.to(unit, values)


def _is_main(name: str, table: Table) -> bool:
    is_text = table[name].dtype.kind in "UO"
    ids = id_columns(table.colnames)
    if name == "file":  # which is all that tells apart spectra without ids
        return all(np.ma.is_masked(table[each]) for each in ids)
    names_star = name in ids or name.lower() in _NAMES
    is_first = name == table.colnames[0] and is_text
    return names_star or is_first or name in (*_SYMBOLS, *_VERDICTS) or bool(find_label(name))


def _rounded(value: np.generic, errors: list[float]) -> list[str]:
    """A value and its errors, to the second digit of the smaller error."""
    known = [error for error in errors if error > 0]
    if not (known and np.isfinite(errors).all()):
        return [f"{value:.4g}" if errors and abs(value) < 9999.5 else str(value)]  # type: ignore[arg-type]
    decimals = 1 - int(f"{min(known):.1e}".partition("e")[2])
    numbers = (round(float(number), decimals) + 0.0 for number in (value, *errors))  # type: ignore[arg-type]
    return [f"{number:.{max(decimals, 0)}f}" for number in numbers]


def _greek_name(match: re.Match[str]) -> str:
    letter = unicodedata.normalize("NFKC", match[0])
    name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    return name.capitalize() if letter.isupper() else name


def _escaped(text: str) -> str:
    """Text that LaTeX prints as it is."""
    text = "".join(_ESCAPES.get(character, character) for character in " ".join(text.split()))
    return _GREEK.sub(lambda match: f"$\\{_greek_name(match)}$", text)


def _latex(quantities: list[_Quantity]) -> str:
    forms = ("--", "${}$", r"${} \pm {}$", "${}_{{-{}}}^{{+{}}}$")
    table, units = Table(), {}
    for quantity in quantities:
        column, label = quantity.column, find_label(quantity.column.name)
        heading = _SYMBOLS.get(column.name) or (label and label.symbol) or _escaped(column.name)
        heading = _escaped(column.name) if heading in table.columns else heading
        is_number = column.dtype.kind == "f" or quantity.errors
        cells = [
            _escaped(parts[0]) if parts and not is_number else forms[len(parts)].format(*parts)
            for parts in quantity.cells()
        ]
        if is_number:
            cells = [re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", cell) for cell in cells]
        table[heading] = np.array(cells, str)
        if isinstance(column.unit, u.UnrecognizedUnit):
            units[heading] = _escaped(str(column.unit))
        elif column.unit not in (None, u.one):
            units[heading] = column.unit.to_string("latex_inline")
    rules = dict.fromkeys(("header_start", "header_end", "data_end"), r"\hline")
    options = {"tabletype": "table*", "col_align": "l" * len(quantities), "units": units}
    text = io.StringIO()
    table.write(text, format="ascii.latex", latexdict=options | rules)
    return text.getvalue()


def _ascii(text: str) -> str:
    """Text in which every character is one byte, as fixed columns need."""
    spelt = unicodedata.normalize("NFKD", _GREEK.sub(_greek_name, " ".join(text.split())))
    plain = "".join(c for c in spelt if not unicodedata.combining(c)).translate(_PUNCTUATION)
    return plain.encode("ascii", "backslashreplace").decode()


def _machine_readable(quantities: list[_Quantity]) -> str:
    table = Table()
    for quantity in quantities:
        column, cells = quantity.column, quantity.cells()
        name, unit = _ascii(column.name).replace(" ", "_"), _cds_unit(column.unit)
        about = _ascii(column.description or column.name)
        about += f" ({_ascii(str(column.unit))})" if column.unit and not unit else ""
        roles = [("", about), ("e_", f"Error of {name}")]
        if len(quantity.errors) == 2:
            roles[1:] = [("e_", f"Lower error of {name}"), ("E_", f"Upper error of {name}")]
        for index, (prefix, description) in enumerate(roles[: 1 + len(quantity.errors)]):
            texts = [_ascii(parts[index]) if index < len(parts) else "" for parts in cells]
            gaps, values, form = [not text for text in texts], np.array(texts, str), None
            if column.dtype.kind == "f" or quantity.errors:
                values = np.array([float(text or 0) for text in texts])
                shortest = (np.format_float_positional(value).partition(".")[2] for value in values)
                form = f".{max(map(len, shortest), default=0) or 1}f"
            elif column.dtype.kind in "iu":
                values = np.asarray(column)
            details = {"unit": unit, "description": description, "format": form}
            table[prefix + name] = MaskedColumn(values, mask=gaps, **details)
    text = io.StringIO()
    table.write(text, format="ascii.mrt")
    return text.getvalue()


def _cds_unit(unit: u.UnitBase | None) -> u.UnitBase | None:
    """A unit, if the format can spell it."""
    try:
        return unit if unit is not None and unit != u.dex and unit.to_string("cds") else None
    except ValueError:
        return None
