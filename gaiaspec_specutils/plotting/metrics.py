"""Where a star's metrics lie among those of ordinary stars."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from ..catalog.columns import plain_values
from ..catalog.names import column_names
from ..catalog.results import has_any
from ..exceptions import InputError
from ..rvs.diagnostics.limits import PERCENTILES, typical_ranges
from . import style
from .star import StarFit, one_star

#: Each metric's title, and the factor to the unit that the title names.
_METRICS = {
    "reduced_chi2": ("χ²/dof", 1),
    "log_density": ("log density", 1),
    "chi2_ca": ("Ca χ²", 1),
    "ew_850": ("EW 850 (pm)", 1000),
    "ew_854": ("EW 854 (pm)", 1000),
    "ew_866": ("EW 866 (pm)", 1000),
    "delta_chi2": ("Δχ²", 1),
}
#: Values further than this many half-ranges from the median are drawn as arrows at the edge.
_REACH = 3.0
_FEWEST_STARS = 20


def plot_metrics(
    spectrum: Any, reference: Any = None, *, ax: Axes | None = None, **options: Any
) -> Axes:
    """A star's metrics against the 5th, 50th and 95th percentiles of ordinary stars.

    Parameters
    ----------
    spectrum : `~specutils.Spectrum` or `StarFit`
        One star.
    reference : table, optional
        A result of `~gaiaspec_specutils.characterize`, whose stars without flags are the ordinary
        ones. The default is the ranges of single dwarfs that the model carries.
    ax : `~matplotlib.axes.Axes`, optional
        The default is that of a new pyplot figure.
    **options
        As in `fit_stars`.

    Returns
    -------
    `~matplotlib.axes.Axes`
    """
    star = one_star(spectrum, options)
    ranges = typical_ranges(star.model) if reference is None else _ranges_of(reference)
    ax = style.one_panel(ax, (5, 4.5))
    values = [_value(star, metric) * scale for metric, (_, scale) in _METRICS.items()]
    rows = np.array([row for row, metric in enumerate(_METRICS) if metric in ranges])
    if ranges:
        bars = [[(-1, y - 0.15), (1, y - 0.15), (1, y + 0.15), (-1, y + 0.15)] for y in rows]
        ax.add_collection(PolyCollection(bars, color=style.SKY, alpha=0.45, lw=0, label="5-95%"))
        ax.plot(np.zeros(len(rows)), rows, "|", color=style.BLUE, ms=9)
    for row, (metric, value) in enumerate(zip(_METRICS, values, strict=True)):
        if metric in ranges:
            _draw_range(ax, row, np.array(ranges[metric]) * _METRICS[metric][1], value)
        ax.text(_REACH + 0.55, row, _number(value), va="center", clip_on=False)
    ax.set(xlim=(-_REACH - 0.3, _REACH + 0.3), ylim=(len(values) - 0.4, -0.6), xticks=[])
    ax.set_yticks(range(len(values)), [title for title, _ in _METRICS.values()])
    if ranges:
        ax.plot([], [], "o", color=style.INK, label="This star")
        style.legend_above(ax, f"Among ordinary {'dwarfs' if reference is None else 'stars'}")
    else:
        message = "this model carries\nno typical ranges"
        ax.text(0, len(values) / 2 - 0.5, message, ha="center", va="center", color=style.GREY)
    return ax


def _value(star: StarFit, metric: str) -> float:
    return (
        star.value("chi2") / star.value("dof") if metric == "reduced_chi2" else star.value(metric)
    )


def _number(value: float) -> str:
    if np.isnan(value):
        return "none"
    digits = 2 if abs(value) < 10 else 1 if abs(value) < 100 else 0
    return style.minus_signs(f"{value:z,.{digits}f}" if abs(value) < 1e6 else f"{value:.0e}")


def _draw_range(ax: Axes, row: int, percentiles: np.ndarray, value: float) -> None:
    """Each side of the median is scaled so that its percentile falls at one."""
    low, middle, high = percentiles
    for place, end in ((-1, low), (1, high)):
        look: dict[str, Any] = {"fontsize": "x-small", "color": style.GREY}
        ax.text(place, row + 0.2, _number(end), ha="center", va="top", **look)
    if np.isfinite(value):
        place = (value - middle) / max(high - middle if value > middle else middle - low, 1e-12)
        marker = "o" if abs(place) <= _REACH else ">" if place > 0 else "<"
        colour = style.INK if abs(place) <= 1 else style.VERMILION
        ax.plot(np.clip(place, -_REACH, _REACH), row, marker, color=colour)


def _ranges_of(table: Any) -> dict[str, tuple[float, ...]]:
    names = column_names(table)
    if not {"chi2", "dof", "flags"} <= set(names):
        raise InputError(f"reference must be a table from characterize, but it has {names}")
    ordinary = ~has_any(table["flags"], "")
    if ordinary.sum() < _FEWEST_STARS:
        raise InputError(
            f"reference needs {_FEWEST_STARS} stars without flags, but it has {ordinary.sum()}"
        )
    columns = {name: plain_values(table[name], name) for name in _METRICS if name in names}
    columns["reduced_chi2"] = plain_values(table["chi2"] / table["dof"], "reduced_chi2")
    known = {name: values[ordinary & np.isfinite(values)] for name, values in columns.items()}
    return {
        name: tuple(np.percentile(values, PERCENTILES))
        for name, values in known.items()
        if len(values) >= _FEWEST_STARS
    }
