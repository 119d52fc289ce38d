"""The Hertzsprung-Russell diagram, with isochrones of the grid that gives masses and ages."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from ..exceptions import InputError
from ..stellar.isochrones import population
from . import style
from .population import draw_stars
from .star import Result

#: In Gyr.
_AGES = {0.3: style.SKY, 1: style.GREEN, 3: style.ORANGE, 10: "#CC79A7"}
#: The grid is a cloud of model stars. Those within this many dex of an age stand for it.
_AGE_WIDTH = 0.015
#: The view reaches beyond the stars by these factors in temperature and luminosity.
_TEFF_MARGIN, _LUMINOSITY_MARGIN = 1.25, 12.0


def plot_hr(
    table: Any, colour: str | None = "fe_h", *, fe_h: float = 0.0, ax: Axes | None = None
) -> Axes:
    """Luminosity against temperature, over isochrones of 0.3, 1, 3 and 10 Gyr.

    Stars are marked and counted as in `plot_kiel`.

    Parameters
    ----------
    table : table or DataFrame
        From `~gaiaspec_specutils.characterize_targets` or
        `~gaiaspec_specutils.add_stellar_properties`.
    colour : str, optional
        The column that colours the reliable stars, or None.
    fe_h : float
        Of the isochrones. The grid's nearest value is drawn, and stated.
    ax : `~matplotlib.axes.Axes`, optional
        The default is that of a new pyplot figure.

    Returns
    -------
    `~matplotlib.axes.Axes`
    """
    if not np.isfinite(fe_h):
        raise InputError(f"fe_h must be a number, not {fe_h!r}")
    ax, teff, luminosity = draw_stars(table, "luminosity", colour, ax, log=True)
    _draw_isochrones(ax, fe_h, teff, luminosity)
    return ax


def draw_star(ax: Axes, star: Result) -> None:
    """One star with its errors, over isochrones of its own [Fe/H]."""
    teff, luminosity = star.value("teff"), star.value("luminosity")
    ax.axison = placed = bool(np.isfinite(teff + luminosity))
    if not placed:
        style.say(ax, "no luminosity")
        return
    ax.set_yscale("log")
    errors = star.value("luminosity_error"), star.value("teff_error")
    face = style.INK if star.reliable else "white"
    ax.errorbar(teff, luminosity, *errors, "o", color=style.INK, mfc=face, ms=5, lw=1)
    _draw_isochrones(
        ax, np.nan_to_num(star.value("fe_h")), np.array([teff]), np.array([luminosity])
    )
    style.legend_above(ax, "Hertzsprung-Russell diagram")


def _draw_isochrones(ax: Axes, fe_h: float, teff: np.ndarray, luminosity: np.ndarray) -> None:
    """The isochrones, in a view that holds these stars."""
    grid = population()
    nearest = grid.fe_h[np.argmin(np.abs(grid.fe_h - fe_h))]
    rows = np.flatnonzero(grid.fe_h == nearest)
    heading = style.minus_signs(f"[Fe/H] = {nearest:z.2g}")
    key: dict[str, Any] = {"transform": ax.transAxes, "fontsize": "small"}
    ax.text(0.03, 0.03, f"Isochrones, {heading}", color=style.GREY, **key)
    for place, (age, colour) in enumerate(_AGES.items()):
        shown = rows[np.abs(grid.log_age[rows] - np.log10(1e9 * age)) < _AGE_WIDTH]
        x, y = np.exp(grid.ln_teff[shown]), 10 ** grid.log_luminosity[shown]
        ax.plot(x, y, "o", color=colour, ms=2.4, mew=0, zorder=0.2)
        ax.text(0.03, 0.255 - 0.055 * place, f"{age:g} Gyr", color=colour, weight="bold", **key)
    if not len(teff):
        teff, luminosity = np.array([4000, 7000]), np.array([0.1, 100])
    ax.set_xlim(teff.max() * _TEFF_MARGIN, teff.min() / _TEFF_MARGIN)
    ax.set_ylim(luminosity.min() / _LUMINOSITY_MARGIN, luminosity.max() * _LUMINOSITY_MARGIN)
    ax.locator_params("x", nbins=5)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_locator(NullLocator())
    ax.set(xlabel=style.title("teff"), ylabel="Luminosity (solar)")
