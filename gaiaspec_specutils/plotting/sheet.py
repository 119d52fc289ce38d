"""What every page has: an A4 sheet of panels, under the star's name, verdict and numbers."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import AutoLocator, ScalarFormatter

from ..cannon.fit.coverage import BROADENING_LABELS
from ..version import __version__
from . import style
from .flags import in_words, signs_in_words
from .star import FittedStar, Result

#: The left, bottom, right and top of a panel, as shares of the page.
Box = tuple[float, float, float, float]
LEFT, RIGHT = 0.08, 0.975
_A4 = (11.69, 8.27)
_LONGEST_NAME = 50
#: The letters of a line of flags, times their size in points.
_LINE = 1250
_PAIR = {
    "teff_1": "primary {} K",
    "teff_2": "secondary {} K",
    "flux_ratio": "flux ratio {}",
    "mass_ratio": "mass ratio {}",
    "delta_velocity": "velocity difference {} km/s",
}


def blank_sheet(figure: Figure | None, boxes: Sequence[Box]) -> tuple[Figure, list[Axes]]:
    """A page with an empty panel in each box.

    The panels of an earlier page of this kind are kept, since they and their ticks take longer to
    make than to draw.
    """
    if figure is None:
        import matplotlib.pyplot as plt

        figure = plt.figure()
    figure.set(size_inches=_A4, layout_engine="none", gid=style.PAGE)
    if [ax.get_gid() for ax in figure.axes] == list(map(str, boxes)):
        figure.texts.clear()
        for ax in figure.axes:
            _wipe(ax)
        return figure, figure.axes
    figure.clear()
    for box in boxes:
        left, bottom, right, top = box
        ax = figure.add_axes((left, bottom, right - left, top - bottom), gid=str(box))
        # Labels at fixed places line up, and spare matplotlib the measuring of every tick.
        ax.xaxis.set_label_coords(0.5, -0.033 / (top - bottom))
        ax.yaxis.set_label_coords(-0.058 / (right - left), 0.5)
        ax.set_title("", y=1)
    return figure, figure.axes


def _wipe(ax: Axes) -> None:
    for artist in (*ax.lines, *ax.collections, *ax.patches, *ax.texts, ax.get_legend()):
        if artist is not None:
            artist.remove()
    ax.containers.clear()
    if ax.get_yscale() != "linear":
        ax.set_yscale("linear")
    ax.set_title("", loc="right", y=1)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set(major_locator=AutoLocator(), major_formatter=ScalarFormatter())
        axis.set_label_text("", fontsize="medium")
    ax.relim()
    ax.set_xlim(0, 1, auto=True)
    ax.set_ylim(0, 1, auto=True)


def write_heading(figure: Figure, star: Result, name: str | None, models: str) -> None:
    """The star's identity, the verdict with its flags, and what made the page."""
    name = _printable(str(name or star.name or ""), _LONGEST_NAME)
    parts = [name] if name else []
    if star.source_id is not None and str(star.source_id) not in re.findall(r"\d{6,}", name):
        parts.append(f"Source {star.source_id}")
    heading = "  ·  ".join(parts) or "Star without an id"
    figure.text(LEFT, 0.95, heading, fontsize=13, weight="bold", **style.VERBATIM)
    credit = _printable(f"gaiaspec-specutils {__version__}; {models}", 220)
    small: dict[str, Any] = {"fontsize": 6, "color": style.GREY, **style.VERBATIM}
    figure.text(RIGHT, 0.98, credit, ha="right", **small)

    verdict = "Reliable" if star.reliable else "No labels" if star.rejected else "Not reliable"
    colour = style.BLUE if star.reliable else style.VERMILION
    figure.text(LEFT, 0.92, verdict, fontsize=11, weight="bold", color=colour, va="center")
    write_note(figure, LEFT + 0.105, 0.92, in_words(star.flags) or "no flags")


def write_note(figure: Figure, x: float, y: float, text: str) -> None:
    """Text of any length, in two lines at most."""
    size = min(9, 1.8 * _LINE / len(text))
    lines = textwrap.fill(text, int(_LINE / size))
    figure.text(x, y, lines, fontsize=size, va="center", color=style.INK, **style.VERBATIM)


def write_cells(figure: Figure, y: float, cells: Mapping[str, str], trusted: bool) -> None:
    """A row of numbers under their titles, in grey unless they are trusted."""
    room = max(len(cells), 7)
    for place, (title, text) in enumerate(cells.items()):
        x, size = LEFT + (RIGHT - LEFT) * place / room, min(11, 84 / room)
        figure.text(x, y + 0.024, title, fontsize=0.85 * size, color=style.GREY)
        figure.text(x, y, text, fontsize=size, color=style.INK if trusted else style.GREY)


def write_fit(figure: Figure, star: FittedStar, name: str | None) -> None:
    """The top of the page of one spectrum."""
    write_heading(figure, star, name, star.model.name)
    cells = {}
    if not star.rejected:
        cells = {style.title(label): stated(star, label) for label in star.model.label_names}
    if np.isfinite(snr := star.value("snr")):
        cells["S/N"] = style.minus_signs(f"{snr:.0f}")
    if np.isfinite(star.value("velocity")):
        cells["Residual velocity (km/s)"] = stated(star, "velocity", "_error_stat")
    write_cells(figure, 0.855, cells, star.reliable)
    notes = remarks(star)
    if np.isfinite(star.value("teff_2")):
        pair = ",  ".join(text.format(stated(star, column)) for column, text in _PAIR.items())
        notes.append(f"As a pair:  {pair}.")
    if notes:
        write_note(figure, LEFT, 0.822, "  ".join(notes))


def remarks(star: Result) -> list[str]:
    """What the labels rest on besides spectra, and the signs of a companion."""
    notes = []
    used = [each.replace("_", " ") for each in star.words("constraints")]
    if star.value("isochrone_prior") == 1:
        used.append("the isochrone prior")
    if used and not star.rejected:
        notes.append(f"The labels also use: {', '.join(used)}.")
    if signs := star.words("binary_evidence"):
        notes.append(f"Signs of a companion: {signs_in_words(signs)}.")
    return notes


def stated(star: Result, column: str, error: str = "_error") -> str:
    """A value with its error. Broadening whose error reaches zero is an upper limit."""
    value, width = star.value(column), star.value(column + error)
    if column in BROADENING_LABELS and width > 0.999 * value:
        return f"< {value + width:.1f}"
    return style.with_error(value, width)


def _printable(text: str, longest: int) -> str:
    """Text for one line, which keeps its end if it is too long."""
    text = "".join(letter if letter.isprintable() else "?" for letter in text)
    return text if len(text) <= longest else "…" + text[1 - longest :]
