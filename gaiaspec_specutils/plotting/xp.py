"""Gaia's low-resolution XP spectra, alone and against their fits."""

from typing import Any

import numpy as np
from astropy import units as u
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..exceptions import InputError
from ..io import to_batches
from ..xp.fit import fit_xp
from ..xp.model import ModelLike, Spectra, as_model
from ..xp.spectra import best_fit_flux
from . import style
from .sheet import LEFT, RIGHT, blank_sheet, write_fit
from .star import FittedStar, good_pixels, named, only_star

_COLOURS = (style.BLUE, style.VERMILION, style.GREEN, style.ORANGE, style.SKY, style.INK)
#: Stars whose mean fluxes differ by more than this factor cannot share an axis of flux.
_UNLIKE = 4.0


def plot_xp(spectrum: Spectra, *, ax: Axes | None = None, normalise: bool | None = None) -> Axes:
    """XP spectra together. Up to six stars get their error bands and ids.

    Parameters
    ----------
    spectrum : `~specutils.Spectrum`
        One star or a stack, as from `~gaiaspec_specutils.fetch_xp`.
    ax : `~matplotlib.axes.Axes`, optional
    normalise : bool, optional
        Divide each spectrum by its mean. By default that is done if the stars differ in
        brightness by more than 1.5 mag; otherwise the flux keeps its unit.

    Returns
    -------
    `~matplotlib.axes.Axes`
    """
    batches = to_batches(spectrum)
    if not (count := sum(map(len, batches))):
        raise InputError("there are no spectra to draw")
    unit, stars = batches[0].unit, []
    for batch in batches:
        fluxes, errors = (batch.unit.to(unit, array) for array in good_pixels(batch))
        pairs = zip(batch.source_id.tolist(), fluxes, errors, strict=True)
        stars += [(batch.wavelength, *each) for each in pairs]
    sizes = np.array([np.ma.masked_invalid(np.abs(star[2])).mean() or np.nan for star in stars])
    if normalise is None:
        normalise = bool(np.fmax.reduce(sizes) > _UNLIKE * np.fmin.reduce(sizes))

    ax, drawn = style.one_panel(ax, (8, 4)), []
    for i, (wavelength, source_id, flux, error) in enumerate(stars):
        flux, error = (flux / sizes[i], error / sizes[i]) if normalise else (flux, error)
        drawn.append(flux)
        if count > len(_COLOURS):
            ax.plot(wavelength, flux, color=style.BLUE, lw=0.5, alpha=0.5)
            continue
        label = f"Star {i + 1}" if source_id is None else f"Source {source_id}"
        label += "" if np.isfinite(flux).any() else " (no data)"
        ax.plot(wavelength, flux, color=_COLOURS[i], lw=1, label=label)
        ax.fill_between(wavelength, flux - error, flux + error, fc=_COLOURS[i], alpha=0.3)
    ax.margins(x=0)
    ax.set_xlabel("Wavelength (nm)")
    name, unit = ("Flux / mean flux", u.one) if normalise else ("Flux", unit)
    style.flux_axis(ax, name, unit, np.concatenate(drawn))
    if np.isnan(sizes).all():
        style.say(ax, "no usable pixels")
    if count <= len(_COLOURS):
        style.legend_above(ax, columns=2)
    return ax


def fit_xp_stars(spectrum: Spectra, *, model: ModelLike = None, **options: Any) -> list[FittedStar]:
    """Fit each star once, for its figures. The arguments are those of `fit_xp`."""
    model, batches = as_model(model), to_batches(spectrum)
    curves = [
        (batch.unit, batch.wavelength, *each)
        for batch in batches
        for each in zip(*good_pixels(batch), best_fit_flux(model, batch), strict=True)
    ]
    table = fit_xp(batches, model=model, **options)
    stars = [FittedStar(row, model, *each) for row, each in zip(table, curves, strict=True)]
    return named(stars, spectrum, options.get("photometry"))


def _one_star(spectrum: Spectra | FittedStar, options: dict[str, Any]) -> FittedStar:
    if isinstance(spectrum, FittedStar):
        return spectrum
    return fit_xp_stars(only_star(spectrum), **options)[0]


def plot_xp_fit(
    spectrum: Spectra | FittedStar, *, ax: style.Panels = None, **options: Any
) -> list[Axes]:
    """An XP spectrum with the one expected for its labels, over the residuals and their noise.

    Parameters
    ----------
    spectrum : `~specutils.Spectrum`
        One star.
    ax : `~matplotlib.axes.Axes` or a sequence of them, optional
        One for each panel, or one to be divided. The default is a new pyplot figure.
    **options
        ``model``, ``priors`` and ``photometry``, as in `~gaiaspec_specutils.fit_xp`. The last two
        change the labels, but not the curve.

    Returns
    -------
    list of `~matplotlib.axes.Axes`
        The flux and the residuals.
    """
    star = _one_star(spectrum, options)
    top, bottom = axes = style.panels(ax, [2.6, 1], (9, 4.5))
    wavelength, residual = star.wavelength, star.flux - star.single
    top.plot(wavelength, star.flux, color=style.INK, lw=1, label="Data")
    if "no_data" in star.flags:
        style.say(bottom, "too few usable pixels to fit")
    else:
        top.plot(wavelength, star.single, color=style.VERMILION, lw=1, label="Model")
        band: dict[str, Any] = {"color": style.SKY, "alpha": 0.45, "lw": 0}
        top.fill_between([], [], label="Noise (1 s.d.)", **band)
        bottom.fill_between(wavelength, -star.error, star.error, **band)
        bottom.plot(wavelength, residual, color=style.INK, lw=0.8)
        style.flux_axis(bottom, "Residual", u.one, star.flux)
    bottom.set_ylabel("Residual")  # in the unit of the panel above
    style.flux_axis(top, "Flux", star.unit, star.flux)
    style.stack(axes, list(wavelength[[0, -1]]))
    heading = f"χ² = {star.value('chi2'):,.0f} for {star.value('dof'):.0f} degrees of freedom"
    style.legend_above(top, f"No labels: {', '.join(star.flags)}" if star.rejected else heading)
    return axes


def plot_xp_summary(
    spectrum: Spectra | FittedStar,
    *,
    name: str | None = None,
    figure: Figure | None = None,
    **options: Any,
) -> Figure:
    """One page for an XP spectrum: the labels, the flags in words, and `plot_xp_fit`.

    Parameters
    ----------
    spectrum, **options
        As in `plot_xp_fit`.
    name : str, optional
        The title, beside the source id.
    figure : `~matplotlib.figure.Figure`, optional
        It is emptied, and resized to A4. The default is a new pyplot figure.

    Returns
    -------
    `~matplotlib.figure.Figure`
    """
    star = _one_star(spectrum, options)
    figure, axes = blank_sheet(figure, [(LEFT, 0.27, RIGHT, 0.74), (LEFT, 0.07, RIGHT, 0.255)])
    write_fit(figure, star, name)
    plot_xp_fit(star, ax=axes)
    return figure
