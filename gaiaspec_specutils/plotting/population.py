"""The stars of a table of results, as in the Kiel diagram."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..catalog.columns import plain_values
from ..catalog.flags import DOUBTING, MASKING
from ..catalog.names import column_names
from ..catalog.results import has_any
from ..exceptions import InputError
from . import style

#: Up to this many stars have error bars, and above that many they are counted in cells.
_FEW, _MANY = 50, 20_000
_MARKS = {
    "binary_candidate": ("Binary candidate", "s", "black"),
    "active": ("Active", "D", style.VERMILION),
}


def plot_kiel(table: Any, colour: str | None = "fe_h", *, ax: Axes | None = None) -> Axes:
    """Gravity against temperature, with unreliable stars in grey and withheld ones counted.

    Parameters
    ----------
    table : table or DataFrame
        From `~gaiaspec_specutils.fit_labels` or `~gaiaspec_specutils.characterize`, or any with
        ``teff`` and ``logg``.
    colour : str, optional
        The column that colours the reliable stars, or None. More than 20,000 of them are drawn
        as cells that show its median, or with None their number.
    ax : `~matplotlib.axes.Axes`, optional

    Returns
    -------
    `~matplotlib.axes.Axes`
    """
    ax = draw_stars(table, "logg", colour, ax)[0]
    ax.set(xlabel=style.title("teff"), ylabel=style.title("logg"))
    ax.xaxis.set_inverted(True)
    ax.yaxis.set_inverted(True)
    return ax


def draw_stars(
    table: Any, height: str, colour: str | None, ax: Axes | None, log: bool = False
) -> tuple[Axes, np.ndarray, np.ndarray]:
    """Draw the column ``height`` against temperature. Return the Axes, and the x and y drawn."""
    names = column_names(table)
    if missing := [n for n in ("teff", height, colour) if n and n not in names]:
        raise InputError(f"this figure needs columns that the table lacks: {', '.join(missing)}")
    x, y = (plain_values(table[name], name) for name in ("teff", height))
    shades = None if colour is None else plain_values(table[colour], colour)
    flags = table["flags"] if "flags" in names else np.full(len(x), "")
    placed = np.isfinite(x + y) & ((y > 0) | (not log))
    good = placed & ~has_any(flags, *MASKING, *DOUBTING)
    if "reliable" in names:
        good &= plain_values(table["reliable"], "reliable") == 1
    size = float(np.clip(250 / np.sqrt(placed.sum() + 1), 1, 40))

    ax = style.one_panel(ax, (6, 5))
    ax.set_yscale("log" if log else "linear")
    if placed.sum() <= _FEW and {"teff_error", f"{height}_error"} <= set(names):
        dx, dy = (plain_values(table[n], n)[placed] for n in ("teff_error", f"{height}_error"))
        ax.errorbar(x[placed], y[placed], dy, dx, "none", color="0.7", lw=0.8, zorder=0)
    title = "Reliable" if {"flags", "reliable"} & set(names) else "Stars"
    ax.plot([], [], "o", ms=5, color=style.INK, label=f"{title} ({good.sum():,})")
    _draw_reliable(ax, x[good], y[good], None if shades is None else shades[good], size, colour)
    rows = placed & ~good
    _ring(ax, "Not reliable", x[rows], y[rows], "o", mec=style.GREY, ms=size**0.5, zorder=0.5)
    for flag, (label, marker, edge) in _MARKS.items():
        rows = placed & has_any(flags, flag)
        _ring(ax, label, x[rows], y[rows], marker, mec=edge, ms=1.5 * size**0.5)
    hidden, lacked = len(x) - placed.sum(), "a luminosity" if log else "labels"
    style.legend_above(ax, f"Not shown: {hidden:,} without {lacked}" if hidden else None, columns=2)
    return ax, x[placed], y[placed]


def _ring(ax: Axes, label: str, x: np.ndarray, y: np.ndarray, marker: str, **look: Any) -> None:
    if len(x):
        look |= {"mfc": "none", "mew": 0.7, "rasterized": len(x) > _MANY}
        ax.plot(x, y, marker, label=f"{label} ({len(x):,})", **look)


def _draw_reliable(
    ax: Axes,
    teff: np.ndarray,
    height: np.ndarray,
    shades: np.ndarray | None,
    size: float,
    column: str | None,
) -> None:
    drawn: Any
    if len(teff) > _MANY:
        scale: Any = "log" if shades is None else None
        cells: dict[str, Any] = {"gridsize": 120, "mincnt": 1, "linewidths": 0, "cmap": "viridis"}
        cells["yscale"] = ax.get_yscale()
        drawn = ax.hexbin(teff, height, shades, bins=scale, reduce_C_function=np.median, **cells)
    elif shades is None or not np.isfinite(shades).any():
        ax.scatter(teff, height, size, style.INK, linewidths=0)
        return
    else:
        edge: dict[str, Any] = {"edgecolors": style.INK, "lw": 0.6 * (len(teff) <= _FEW)}
        drawn = ax.scatter(teff, height, size, shades, cmap="viridis", plotnonfinite=True, **edge)
        drawn.set_cmap(drawn.get_cmap().with_extremes(bad=style.INK))
    ax.figure.colorbar(drawn, ax=ax, label=style.title(column) if column else "Stars")
