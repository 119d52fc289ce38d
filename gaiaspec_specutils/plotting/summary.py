"""One page for a star: its labels, its flags in words, and the evidence."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..version import __version__
from . import style
from .metrics import plot_metrics
from .spectra import plot_binary, plot_calcium, plot_spectrum
from .star import FittedStar, one_star

#: A4, in inches.
PAGE = (11.69, 8.27)
_LEFT, _RIGHT = 0.08, 0.975
_LONGEST_NAME = 60
_PAIR = {
    "teff_1": "primary {} K",
    "teff_2": "secondary {} K",
    "flux_ratio": "flux ratio {}",
    "mass_ratio": "mass ratio {}",
    "delta_velocity": "velocity difference {} km/s",
}
_FLAGS = {
    "no_data": "too few usable pixels",
    "poor_fit": "no single star fits",
    "outside_model": "beyond the model's range",
    "low_snr": "too noisy to trust",
    "evolved": "off the main sequence",
    "active": "emission in the calcium cores",
    "binary_candidate": "two stars fit better than one",
    "large_delta_velocity": "their lines are resolved",
    "incomplete": "part of the spectrum is missing",
    "blend": "the light of two stars",
    "hot_star": "too hot for labels",
    "errors_too_small": "they may be variances",
    "partial_spectrum": "fitted from part of the range",
    "no_abundances": "the survey has none for such stars",
    "no_photometry": "no parallax or colour was used",
    "prior_conflict": "the spectrum contradicts a prior",
}


def plot_summary(
    spectrum: Any, *, name: str | None = None, figure: Figure | None = None, **options: Any
) -> Figure:
    """One page: the labels, the flags in words, and the four figures of a star.

    Parameters
    ----------
    spectrum, **options
        As in `plot_spectrum`.
    name : str, optional
        Written in the heading, beside the source id.
    figure : `~matplotlib.figure.Figure`, optional
        An empty figure, which is resized to A4. The default is a new pyplot figure.

    Returns
    -------
    `~matplotlib.figure.Figure`
    """
    star = one_star(spectrum, options)
    figure = start_page(figure, star, name)

    def grid(rows: int, columns: int, **room: Any) -> Any:
        room |= {"left": _LEFT, "hspace": 0.08, "wspace": 0.06}
        return figure.subplots(rows, columns, gridspec_kw=room)

    whole = grid(2, 1, top=0.765, bottom=0.545, right=_RIGHT, height_ratios=[2.4, 1])
    plot_spectrum(star, ax=whole)
    lines = plot_calcium(star, ax=grid(1, 3, top=0.435, bottom=0.32, right=0.66))
    lines[1].set_xlabel("")
    pair = grid(2, 1, top=0.235, bottom=0.06, right=0.66, height_ratios=[1.7, 1])
    plot_binary(star, ax=pair)
    _write_unit_once([whole[0], lines[0], pair[0]])
    figure.align_ylabels([*whole, *pair])
    plot_metrics(star, ax=figure.add_axes((0.765, 0.06, 0.155, 0.375)))
    return figure


def start_page(figure: Figure | None, star: FittedStar, name: str | None) -> Figure:
    """An A4 page, headed by the star's identity, verdict and labels."""
    if figure is None:
        import matplotlib.pyplot as plt

        figure = plt.figure()
    figure.set(size_inches=PAGE, layout_engine="none")
    parts = [] if star.source_id is None else [f"Source {star.source_id}"]
    parts += [_printable(str(name), _LONGEST_NAME)] if name else []
    heading = "  ·  ".join(parts) or "Star without an id"
    figure.text(_LEFT, 0.945, heading, fontsize=13, weight="bold", **style.VERBATIM)
    credit = f"gaiaspec-specutils {__version__}; {star.model.name}"
    small: dict[str, Any] = {"fontsize": 6, "color": style.GREY, **style.VERBATIM}
    figure.text(_RIGHT, 0.985, _printable(credit, 170), ha="right", va="top", **small)
    _write_verdict(figure, star)
    _write_labels(figure, star)
    return figure


def _printable(text: str, longest: int) -> str:
    """Text for one line, which keeps its end if it is too long."""
    text = "".join(letter if letter.isprintable() else "?" for letter in text)
    return text if len(text) <= longest else "…" + text[1 - longest :]


def _write_unit_once(axes: list[Axes]) -> None:
    """The panels are too low for a flux unit at their sides, so it goes over the first."""
    if "\n" in (title := axes[0].get_ylabel()):
        axes[0].set_title(title.replace("\n", " "), loc="right", fontsize="small")
        for ax in axes:
            ax.set_ylabel("Flux", fontsize="medium")


def _write_verdict(figure: Figure, star: FittedStar) -> None:
    reliable = bool(star.row["reliable"])
    verdict = "Reliable" if reliable else "No labels" if star.rejected else "Not reliable"
    colour = style.BLUE if reliable else style.VERMILION
    figure.text(_LEFT, 0.915, verdict, fontsize=11, weight="bold", color=colour)
    words = [f"{flag} ({_FLAGS[flag]})" if flag in _FLAGS else flag for flag in star.flags]
    text = "; ".join(words) or "no flags"
    size = min(10, 1400 / len(text))
    figure.text(_LEFT + 0.105, 0.915, text, fontsize=size, **style.VERBATIM)


def _write_labels(figure: Figure, star: FittedStar) -> None:
    cells = {}
    if not star.rejected:
        cells = {style.title(name): _stated(star, name) for name in star.model.label_names}
    if np.isfinite(star.value("velocity")):
        cells[style.title("velocity")] = _stated(star, "velocity", "_error_stat")
    if np.isfinite(snr := star.value("snr")):
        cells["S/N"] = style.minus_signs(f"{snr:.0f}")
    colour = style.INK if star.row["reliable"] else style.GREY
    room = max(len(cells), 7)
    for place, (title, text) in enumerate(cells.items()):
        x, size = _LEFT + (_RIGHT - _LEFT) * place / (room - 0.5), min(11, 84 / room)
        figure.text(x, 0.885, title, fontsize=0.85 * size, color=style.GREY)
        figure.text(x, 0.861, text, fontsize=size, color=colour)
    if "binary_candidate" in star.flags:
        pair = ",  ".join(text.format(_stated(star, name)) for name, text in _PAIR.items())
        figure.text(_LEFT, 0.83, f"As a pair:  {pair}", fontsize=9, color=style.INK)


def _stated(star: FittedStar, column: str, error: str = "_error") -> str:
    return style.with_error(star.value(column), star.value(column + error))
