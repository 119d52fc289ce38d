"""Gaia's low-resolution XP spectra."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..io import to_batches
from . import style
from .star import good_pixels

_COLOURS = (style.BLUE, style.VERMILION, style.GREEN, style.ORANGE, style.SKY, style.INK)


def plot_xp(spectrum: Any, *, ax: Axes | None = None) -> Axes:
    """XP spectra in their own flux unit. Up to six stars get their error bands and ids.

    Parameters
    ----------
    spectrum : `~specutils.Spectrum`
        One star or a stack, as from `~gaiaspec_specutils.fetch_xp`.
    ax : `~matplotlib.axes.Axes`, optional

    Returns
    -------
    `~matplotlib.axes.Axes`
    """
    batches = to_batches(spectrum)
    ax, count = style.one_panel(ax, (8, 4)), sum(map(len, batches))
    unit, number, drawn = batches[0].unit, 0, False
    for batch in batches:
        fluxes, errors = (batch.unit.to(unit, array) for array in good_pixels(batch))
        drawn |= bool(np.isfinite(fluxes).any())
        if count > len(_COLOURS):
            ax.plot(batch.wavelength, fluxes.T, color=style.BLUE, lw=0.5, alpha=0.5)
            continue
        for source_id, flux, error in zip(batch.source_id.tolist(), fluxes, errors, strict=True):
            colour, number = _COLOURS[number], number + 1
            label = f"Star {number}" if source_id is None else f"Source {source_id}"
            label += "" if np.isfinite(flux).any() else " (no data)"
            ax.plot(batch.wavelength, flux, color=colour, lw=1, label=label)
            ax.fill_between(batch.wavelength, flux - error, flux + error, fc=colour, alpha=0.3)
    ax.margins(x=0)
    ax.set(xlabel="Wavelength (nm)", ylabel=style.flux_title("Flux", unit))
    if not drawn:
        style.say(ax, "no usable pixels")
    if number:
        ax.legend(
            loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, fontsize="small"
        )
    return ax
