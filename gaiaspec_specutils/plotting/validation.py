"""Figures of fitted labels against reference ones. Each takes a table from ``compare_labels``."""

import numpy as np
from astropy.table import Table
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..exceptions import InputError
from . import style

#: Stars below this signal-to-noise ratio are drawn in grey, as in Angelo et al. (2024).
GOOD_SNR = 50
_COLOURS = {"Cannon": style.BLUE, "GSP-Phot": style.VERMILION, "GSP-Spec": style.GREEN}


def plot_one_to_one(
    stars: Table, label: str, source: str = "Cannon", *, ax: Axes | None = None
) -> Axes:
    """One label against its reference, with the bias and rms of the stars that the Cannon labelled.

    Parameters
    ----------
    stars : `~astropy.table.Table`
        From `~gaiaspec_specutils.pipeline.compare_labels`.
    label : str
    source : {"Cannon", "GSP-Phot", "GSP-Spec"}
    ax : `~matplotlib.axes.Axes`, optional

    Returns
    -------
    `~matplotlib.axes.Axes`
    """
    column = _sources(stars).get(source, {}).get(label)
    if column is None:
        raise InputError(f"the comparison has no {label} from {source}")
    ax, title = style.one_panel(ax, (4.5, 4.5)), style.title(label)
    ax.set(xlabel=f"Reference {title}", ylabel=f"{source} {title}", box_aspect=1)
    stars = stars[np.isfinite(stars[column] + stars[label] + stars[f"{label}_reference"])]
    if not len(stars):
        style.say(ax, "no star has both values")
        return ax
    x, y, good = stars[f"{label}_reference"].data, stars[column].data, stars["snr"] >= GOOD_SNR
    size = float(np.clip(200 / np.sqrt(len(stars)), 1, 20))
    groups = {f"S/N < {GOOD_SNR}": (~good, "0.6"), f"S/N ≥ {GOOD_SNR}": (good, _COLOURS[source])}
    for name, (rows, colour) in groups.items():
        if rows.any():
            miss = (y - x)[rows]
            rms = np.sqrt(np.mean(miss**2))
            digits = max(0, 1 - int(np.floor(np.log10(rms or 1))))
            text = f"bias {miss.mean():+z.{digits}f}, rms {rms:.{digits}f}"
            text = f"{name} ({len(miss):,}): {style.minus_signs(text)}"
            ax.scatter(x[rows], y[rows], size, colour, linewidths=0, alpha=0.7, label=text)
    low, high = min(x.min(), y.min()), max(x.max(), y.max())
    room = 0.04 * (high - low) or 1.0
    ax.axline((low, low), slope=1, color="0.2", linewidth=0.8)
    ax.set(xlim=(low - room, high + room), ylim=(low - room, high + room))
    ax.locator_params(nbins=5)
    ax.legend(
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        fontsize="small",
        frameon=False,
        handletextpad=0,
        borderaxespad=0,
    )
    return ax


def plot_label_validation(stars: Table, *, figure: Figure | None = None) -> Figure:
    """Every one-to-one plot: a column for each label, and a row for each source of labels.

    With the Cannon alone, the panels wrap after three.

    Parameters
    ----------
    stars : `~astropy.table.Table`
        From `~gaiaspec_specutils.pipeline.compare_labels`.
    figure : `~matplotlib.figure.Figure`, optional
        An empty figure, which is resized to fit. The default is a new pyplot figure.

    Returns
    -------
    `~matplotlib.figure.Figure`
    """
    sources = _sources(stars)
    labels = list(sources["Cannon"])
    width = len(labels) if len(sources) > 1 else min(len(labels), 3)
    panels = {
        row * width + labels.index(label): (label, source)
        for row, (source, columns) in enumerate(sources.items())
        for label in columns
    }
    height = max(panels) // width + 1
    if figure is None:
        import matplotlib.pyplot as plt

        figure = plt.figure()
    figure.set(size_inches=(3.6 * width, 3.6 * height), layout_engine="constrained")
    for place, (label, source) in panels.items():
        plot_one_to_one(stars, label, source, ax=figure.add_subplot(height, width, place + 1))
    return figure


def _sources(stars: Table) -> dict[str, dict[str, str]]:
    if "sources" not in getattr(stars, "meta", ()):
        raise InputError("this figure needs the table that compare_labels returns")
    return stars.meta["sources"]
