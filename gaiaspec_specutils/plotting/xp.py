"""Gaia's low-resolution XP spectra."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..exceptions import InputError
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
    if not (count := sum(map(len, batches))):
        raise InputError("there are no spectra to draw")
    ax = style.one_panel(ax, (8, 4))
    unit, lines = batches[0].unit, []
    for batch in batches:
        fluxes, errors = (batch.unit.to(unit, array) for array in good_pixels(batch))
        if count > len(_COLOURS):
            lines += ax.plot(batch.wavelength, fluxes.T, color=style.BLUE, lw=0.5, alpha=0.5)
            continue
        for source_id, flux, error in zip(batch.source_id.tolist(), fluxes, errors, strict=True):
            colour = _COLOURS[len(lines)]
            label = f"Star {len(lines) + 1}" if source_id is None else f"Source {source_id}"
            label += "" if np.isfinite(flux).any() else " (no data)"
            lines += ax.plot(batch.wavelength, flux, color=colour, lw=1, label=label)
            ax.fill_between(batch.wavelength, flux - error, flux + error, fc=colour, alpha=0.3)
    ax.margins(x=0)
    ax.set_xlabel("Wavelength (nm)")
    drawn = np.concatenate([np.asarray(line.get_ydata()) for line in lines])
    style.flux_axis(ax, "Flux", unit, drawn)
    if not np.isfinite(drawn).any():
        style.say(ax, "no usable pixels")
    if count <= len(_COLOURS):
        style.legend_above(ax, columns=2)
    return ax
