"""A star's RVS spectrum against its fits: the whole band, the calcium lines, and the best pair."""

from typing import Any

import numpy as np
from astropy import units as u
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MultipleLocator

from ..cannon.model.instrument import RVS
from ..catalog.flags import MASKING
from ..rvs.verdicts import SPOILT_LINES
from . import style
from .star import StarFit, one_star
from .style import Panels

#: The width in nm of a calcium panel, and of the stretch that compares one star with two.
_LINE_WIDTH, _PAIR_WIDTH = 1.7, 4.0
_NO_DATA = "too few usable pixels to fit"


def plot_spectrum(spectrum: Any, *, ax: Panels = None, **options: Any) -> list[Axes]:
    """The spectrum with its best single star, over the residuals and their noise.

    Parameters
    ----------
    spectrum : `~specutils.Spectrum` or `StarFit`
        One star.
    ax : `~matplotlib.axes.Axes` or a sequence of them, optional
        One for each panel, or one to be divided. The default is a new pyplot figure.
    **options
        As in `fit_stars`.

    Returns
    -------
    list of `~matplotlib.axes.Axes`
        The flux and the residuals.
    """
    star = one_star(spectrum, options)
    top, bottom = axes = style.panels(ax, [2.6, 1], (10, 4))
    _draw_fit(top, star)
    _draw_noise(bottom, star)
    bottom.plot(star.wavelength, star.flux - star.single, color=style.INK, lw=0.5)
    _finish_residuals(axes, star, star.wavelength[[0, -1]], [star.single])
    style.legend_above(top, _rejection(star))
    return axes


def plot_calcium(spectrum: Any, *, ax: Panels = None, **options: Any) -> list[Axes]:
    """The three calcium lines against the best quiet star, with their residual equivalent widths.

    Flux above the model is filled in the windows that the widths sum, and makes a width negative.

    Parameters
    ----------
    spectrum, ax, **options
        As in `plot_spectrum`.

    Returns
    -------
    list of `~matplotlib.axes.Axes`
        One for each line.
    """
    star = one_star(spectrum, options)
    axes = style.panels(ax, [1, 1, 1], (9, 3.4), across=True)
    centres, windows = star.observed(RVS.lines), star.observed(RVS.windows)
    near = np.abs(star.wavelength - centres[:, None]) < _LINE_WIDTH / 2
    for panel, line, centre, (low, high), shown in zip(
        axes, RVS.lines, centres, windows, near, strict=True
    ):
        _draw_fit(panel, star, shown)
        if not star.rejected:
            inside = (star.wavelength > low) & (star.wavelength < high)
            x, flux, model = star.wavelength[inside], star.flux[inside], star.single[inside]
            fill: dict[str, Any] = {"color": style.ORANGE, "lw": 0, "label": "Excess"}
            panel.fill_between(x, np.maximum(flux, model), model, **fill)
        panel.set_xlim(centre - _LINE_WIDTH / 2, centre + _LINE_WIDTH / 2)
        panel.xaxis.set_major_locator(MultipleLocator(0.5))
        panel.tick_params(labelleft=panel is axes[0])
        style.flux_axis(panel, "Flux", star.unit, star.flux)
        panel.yaxis.label.set_visible(panel is axes[0])
        _write_width(panel, star, f"ew_{int(line)}", near.any(axis=0))
    axes[1].set_xlabel(style.WAVELENGTH)
    style.legend_above(axes[0], _activity(star))
    if axes[0].figure.get_constrained_layout():  # keep room for a legend wider than its panel
        axes[0].get_legend().set_in_layout(False)  # type: ignore[union-attr]
        axes[0].set_title(" \n ", fontsize="medium")
    return axes


def plot_binary(spectrum: Any, *, ax: Panels = None, **options: Any) -> list[Axes]:
    """The best single star and the best pair, in the 4 nm where they differ most.

    The whole band is drawn, so other limits may be set afterwards.

    Parameters
    ----------
    spectrum, ax, **options
        As in `plot_spectrum`.

    Returns
    -------
    list of `~matplotlib.axes.Axes`
        The flux and the residuals.
    """
    star = one_star(spectrum, options)
    top, bottom = axes = style.panels(ax, [2, 1], (8, 4.2))
    _draw_fit(top, star, label="Single star")
    _draw_noise(bottom, star)
    bottom.plot(star.wavelength, star.flux - star.single, color=style.VERMILION, lw=0.7)
    if np.isfinite(star.pair).any():
        top.plot(star.wavelength, star.pair, color=style.BLUE, lw=1, label="Pair")
        bottom.plot(star.wavelength, star.flux - star.pair, color=style.BLUE, lw=0.7)
    _finish_residuals(axes, star, _most_telling(star), [star.single, star.pair])
    style.legend_above(top, _binarity(star))
    return axes


def _draw_fit(ax: Axes, star: StarFit, shown: Any = slice(None), label: str = "Model") -> None:
    wavelength = star.wavelength[shown]
    ax.plot(wavelength, star.flux[shown], color=style.INK, lw=0.6, label="Data")
    if "no_data" in star.flags:
        return
    dashes, label = ("--", f"{label} (rejected)") if star.rejected else ("-", label)
    ax.plot(wavelength, star.single[shown], color=style.VERMILION, lw=0.9, ls=dashes, label=label)
    _shade_masks(ax, star)


def _shade_masks(ax: Axes, star: StarFit) -> None:
    masks = star.observed(star.model.settings.masked)
    if bands := [[(low, 0), (high, 0), (high, 1), (low, 1)] for low, high in masks]:
        look: dict[str, Any] = {"color": style.SHADE, "lw": 0, "zorder": 0, "label": "Not fitted"}
        shaded = PolyCollection(bands, transform=ax.get_xaxis_transform(), **look)
        ax.add_collection(shaded, autolim=False)


def _draw_noise(ax: Axes, star: StarFit) -> None:
    if "no_data" in star.flags:
        style.say(ax, _NO_DATA)
        return
    _shade_masks(ax, star)
    ax.fill_between(star.wavelength, -star.error, star.error, color=style.SKY, alpha=0.45, lw=0)


def _finish_residuals(
    axes: list[Axes], star: StarFit, limits: np.ndarray, models: list[np.ndarray]
) -> None:
    top, bottom = axes
    if "no_data" not in star.flags:
        top.fill_between([], [], color=style.SKY, alpha=0.45, lw=0, label="Noise (1 s.d.)")
    shown = (star.wavelength >= limits[0]) & (star.wavelength <= limits[1])
    style.fit_height(top, *(curve[shown] for curve in (star.flux, *models)))
    style.fit_height(bottom, *((star.flux - model)[shown] for model in models))
    style.stack(axes, list(limits))
    style.flux_axis(top, "Flux", star.unit, star.flux)
    style.flux_axis(bottom, "Residual", u.one, star.flux)
    bottom.set_ylabel("Residual")  # in the unit of the panel above


def _write_width(ax: Axes, star: StarFit, column: str, shown: np.ndarray) -> None:
    """Scale a calcium panel as the others, and write its width in a strip above the data."""
    style.fit_height(ax, star.flux[shown], star.single[shown])
    low, high = ax.get_ylim()
    ax.set_ylim(low, high + 0.18 * (high - low))
    width = style.with_error(star.value(column), star.value(f"{column}_error"), scale=1000)
    text = f"EW {width}{' pm' * ('±' in width)}"
    ax.text(0.5, 0.97, text, ha="center", va="top", fontsize="small", transform=ax.transAxes)


def _most_telling(star: StarFit) -> np.ndarray:
    """The limits of the stretch in which the fitted pixels best tell the two models apart."""
    wavelength = star.wavelength
    difference = np.nan_to_num(((star.pair - star.single) / star.error) ** 2)
    for low, high in star.observed(star.model.settings.masked):
        difference[(wavelength > low) & (wavelength < high)] = 0
    if not difference.any():
        return wavelength[[0, -1]]
    total = np.cumsum(difference)
    start = wavelength[np.argmax(np.interp(wavelength + _PAIR_WIDTH, wavelength, total) - total)]
    return start + np.array([0, _PAIR_WIDTH]) - max(start + _PAIR_WIDTH - wavelength[-1], 0)


def _rejection(star: StarFit) -> str | None:
    return f"No labels: {', '.join(star.rejected)}" if star.rejected else None


def _spoilt(star: StarFit) -> str:
    """The flags that leave no verdict on the lines."""
    return ", ".join(flag for flag in star.flags if flag in MASKING + SPOILT_LINES)


def _activity(star: StarFit) -> str:
    score = star.value("activity_score")
    if np.isnan(score):
        reason = _spoilt(star) or "none is given for this kind of star"
        return f"No verdict on activity: {reason}"
    quiet = "Weak emission" if "weak_emission" in star.flags else "No activity detected"
    verdict = "Active" if "active" in star.flags else quiet
    return f"{verdict} (score {style.minus_signs(f'{score:z.2f}')}, threshold 1)"


def _binarity(star: StarFit) -> str:
    gain, score = star.value("delta_chi2"), star.value("binary_score")
    if np.isnan(gain):
        reason = _spoilt(star) or "only dwarfs are tested"
        return f"No verdict on a companion: {reason}"
    evidence = f"Δχ² = {gain:,.0f}"
    if np.isnan(score):
        return f"No verdict on a companion: the gain may have another cause ({evidence})"
    verdict = "Binary candidate" if score > 1 else "No companion detected in the lines"
    return f"{verdict} ({evidence}, score {score:.2f}, threshold 1)"
