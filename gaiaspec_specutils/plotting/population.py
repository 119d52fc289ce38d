"""The Kiel diagram of a table of results."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..analysis.columns import describe
from ..analysis.inputs import column_names, plain_values
from ..analysis.verdicts import DOUBTING, MASKING
from ..exceptions import InputError
from . import style

#: Up to this many stars have error bars, and above that many they are counted in cells.
_FEW, _MANY = 50, 20_000


def plot_kiel(table: Any, colour: str | None = "fe_h", *, ax: Axes | None = None) -> Axes:
    """Gravity against temperature, with unreliable stars in grey and withheld ones counted.

    Parameters
    ----------
    table : table or DataFrame
        From `~gaiaspec_specutils.fit_labels` or `~gaiaspec_specutils.characterize`.
    colour : str, optional
        The column that colours the reliable stars, or None. More than 20,000 of them are drawn
        as cells that show its median, or with None their number.
    ax : `~matplotlib.axes.Axes`, optional

    Returns
    -------
    `~matplotlib.axes.Axes`
    """
    names = column_names(table)
    if missing := [n for n in ("teff", "logg", "flags", colour) if n and n not in names]:
        raise InputError(f"this figure needs columns that the table lacks: {', '.join(missing)}")
    teff, logg = (plain_values(table[name], name) for name in ("teff", "logg"))
    shades = None if colour is None else plain_values(table[colour], colour)
    placed = np.isfinite(teff + logg)
    good = placed & ~flagged(table, *MASKING, *DOUBTING)
    size = float(np.clip(250 / np.sqrt(placed.sum() + 1), 1, 40))

    ax = style.one_panel(ax, (6, 5))
    if placed.sum() <= _FEW and {"teff_error", "logg_error"} <= set(names):
        errors = [plain_values(table[n], n)[placed] for n in ("logg_error", "teff_error")]
        ax.errorbar(teff[placed], logg[placed], *errors, fmt="none", color="0.7", lw=0.8, zorder=0)
    _draw_reliable(
        ax, teff[good], logg[good], None if shades is None else shades[good], size, colour
    )
    for label, rows, marker, edge, area in (
        ("Not reliable", placed & ~good, "o", style.GREY, size),
        ("Binary candidate", placed & flagged(table, "binary_candidate"), "s", "black", 3 * size),
        ("Active", placed & flagged(table, "active"), "D", style.VERMILION, 3 * size),
    ):
        if rows.any():
            look = {"marker": marker, "mfc": "none", "mec": edge, "ms": area**0.5, "mew": 0.7}
            label = f"{label} ({rows.sum():,})"
            ax.plot(
                teff[rows],
                logg[rows],
                ls="",
                label=label,
                zorder=0.5 if marker == "o" else 2,
                rasterized=len(teff) > _MANY,
                **look,
            )  # type: ignore[arg-type]
    ax.set(xlabel=_title("teff"), ylabel=_title("logg"))
    ax.xaxis.set_inverted(True)
    ax.yaxis.set_inverted(True)
    hidden = len(teff) - placed.sum()
    style.legend_above(ax, f"Not shown: {hidden:,} without labels" if hidden else None, columns=2)
    return ax


def flagged(table: Any, *flags: str) -> np.ndarray:
    """The rows that have any of these flags. The empty name stands for every flag."""
    column = table["flags"]
    texts = np.ma.filled(column.fillna("") if hasattr(column, "fillna") else column, "")
    distinct, which = np.unique(np.asarray(texts).astype(str), return_inverse=True)
    raised = [bool(text) and not {"", *text.split(",")}.isdisjoint(flags) for text in distinct]
    return np.array(raised, dtype=bool)[which]


def _title(column: str) -> str:
    unit = style.unit_text(describe(column).unit).strip()
    return style.symbol(column) + f" ({unit})" * bool(unit)


def _draw_reliable(
    ax: Axes,
    teff: np.ndarray,
    logg: np.ndarray,
    shades: np.ndarray | None,
    size: float,
    column: str | None,
) -> None:
    ax.plot([], [], "o", ms=5, color=style.BLUE, label=f"Reliable ({len(teff):,})")
    drawn: Any
    if len(teff) > _MANY:
        scale = "log" if shades is None else None
        cells: dict[str, Any] = {"gridsize": 120, "mincnt": 1, "linewidths": 0, "cmap": "viridis"}
        drawn = ax.hexbin(teff, logg, shades, bins=scale, reduce_C_function=np.median, **cells)
    elif shades is None or not np.isfinite(shades).any():
        ax.scatter(teff, logg, size, style.BLUE, linewidths=0)
        return
    else:
        drawn = ax.scatter(teff, logg, size, shades, cmap="viridis", lw=0, plotnonfinite=True)
        drawn.set_cmap(drawn.get_cmap().with_extremes(bad=style.INK))
    ax.figure.colorbar(drawn, ax=ax, label=_title(column) if column else "Stars")
