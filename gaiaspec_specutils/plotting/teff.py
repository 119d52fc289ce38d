"""Figures of the temperature flag. Each takes a flagged Table or DataFrame."""

import re
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

from ..catalog.columns import float_values
from ..catalog.gaia import gaia_columns
from ..catalog.names import column_names
from ..exceptions import InputError

_LABELS = {
    "phot_g_mean_mag": "$G$ (mag)",
    "bp_rp": "BP $-$ RP (mag)",
    "logg_gspphot": r"GSP-Phot $\log g$",
    "b": "Galactic latitude (deg)",
    "azero_gspphot": "GSP-Phot $A_0$ (mag)",
    "teff_gspphot": r"GSP-Phot $T_\mathrm{eff}$ (K)",
}
_STARS_PER_CELL = 10
_PASS_COLOURS = ("#56B4E9", "#00407A", "#009E73")


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]


def _own(table: Any, name: str) -> np.ndarray:
    if name not in column_names(table):
        hint = "; add_teff_quality adds it" * (name in ("teff_quality", "teff_corrected"))
        raise InputError(f"the table has no column {name!r}{hint}")
    return float_values(table, name)


def _gaia(table: Any, *names: str) -> list[np.ndarray]:
    columns = gaia_columns(table, names)
    if missing := [name for name in names if name not in columns]:
        raise InputError(f"this figure needs columns that the table lacks: {', '.join(missing)}")
    return [columns[name] for name in names]


def _thresholds(table: Any) -> list[int]:
    matches = (re.fullmatch(r"teff_prob_(\d+)", name) for name in column_names(table))
    return sorted((int(match[1]) for match in matches if match), reverse=True)


def _classes(table: Any) -> list[tuple[str, str, np.ndarray]]:
    """Each verdict's label, colour and rows, worst first."""
    quality, thresholds = _own(table, "teff_quality"), _thresholds(table) or [250, 125]
    classes = [("not judged", "0.7", np.isnan(quality)), ("rejected", "#E66100", quality == 0)]
    for index, threshold in enumerate(thresholds):
        rows = quality > index if threshold == thresholds[-1] else quality == index + 1
        classes.append((f"within {threshold} K", _PASS_COLOURS[index % 3], rows))
    return classes


def _scatter(ax: Axes, table: Any, x: np.ndarray, y: np.ndarray) -> None:
    shown = np.isfinite(x) & np.isfinite(y)
    size = float(np.clip(300 / np.sqrt(shown.sum() + 1), 1, 20))
    for label, colour, rows in _classes(table):
        rows = rows & shown
        style: dict[str, Any] = {"linewidths": 0, "alpha": 0.8, "rasterized": True}
        ax.scatter(x[rows], y[rows], size, colour, label=f"{label} ({rows.sum():,})", **style)


def _legend(ax: Axes, place: str) -> None:
    legend = ax.legend(loc=place, fontsize="small", reverse=True)  # type: ignore[call-overload]
    for handle in legend.legend_handles:
        handle.set_sizes([25])


def _temperature_axis(axis: Any) -> None:
    axis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 4, 5, 7)))
    axis.set_major_formatter(ScalarFormatter())
    axis.set_minor_formatter(NullFormatter())
    axis.set_tick_params(labelsize="small")


def plot_teff_sky(table: Any, *, ax: Axes | None = None) -> Axes:
    """The share of the judged stars that is accepted, in cells of Galactic coordinates.

    Parameters
    ----------
    table : `~astropy.table.Table` or `pandas.DataFrame`
        From `~gaiaspec_specutils.add_teff_quality`.
    ax : `~matplotlib.axes.Axes`, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    `~matplotlib.axes.Axes`
    """
    longitude, latitude = _gaia(table, "l", "b")
    quality = _own(table, "teff_quality")
    shown = np.isfinite(longitude + latitude + quality)
    longitude, latitude, accepted = longitude[shown], latitude[shown], quality[shown] > 0
    if np.any(np.abs(longitude - 180) > 170):  # keep a field around l = 0 in one piece
        longitude = (longitude + 180) % 360 - 180
    bins = int(np.clip(np.sqrt(shown.sum() / _STARS_PER_CELL), 1, 120))
    stars, *edges = np.histogram2d(longitude, latitude, bins)
    passed = np.histogram2d(longitude[accepted], latitude[accepted], edges)[0]
    ax = _axes(ax)
    mesh = ax.pcolormesh(*edges, (passed / np.ma.masked_equal(stars, 0)).T, vmin=0, vmax=1)
    ax.figure.colorbar(mesh, ax=ax, label=f"Share accepted, of {shown.sum():,} judged")
    ax.set(xlabel="Galactic longitude (deg)", ylabel=_LABELS["b"])
    ax.xaxis.set_inverted(True)
    return ax


def plot_teff_cmd(table: Any, *, ax: Axes | None = None) -> Axes:
    """Accepted and rejected stars in the colour-magnitude diagram, not dereddened.

    Parameters
    ----------
    table : `~astropy.table.Table` or `pandas.DataFrame`
        From `~gaiaspec_specutils.add_teff_quality`.
    ax : `~matplotlib.axes.Axes`, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    `~matplotlib.axes.Axes`
    """
    colour, magnitude, parallax = _gaia(table, "bp_rp", "phot_g_mean_mag", "parallax")
    ax = _axes(ax)
    _scatter(
        ax, table, colour, magnitude + 5 * np.log10(np.where(parallax > 0, parallax, np.nan)) - 10
    )
    ax.set(xlabel=_LABELS["bp_rp"], ylabel="Absolute $G$ (mag)")
    ax.yaxis.set_inverted(True)
    _legend(ax, "upper right")
    return ax


def plot_teff_kiel(table: Any, *, ax: Axes | None = None) -> Axes:
    """Accepted and rejected stars in GSP-Phot's Kiel diagram.

    Parameters
    ----------
    table : `~astropy.table.Table` or `pandas.DataFrame`
        From `~gaiaspec_specutils.add_teff_quality`.
    ax : `~matplotlib.axes.Axes`, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    `~matplotlib.axes.Axes`
    """
    teff, logg = _gaia(table, "teff_gspphot", "logg_gspphot")
    ax = _axes(ax)
    _scatter(ax, table, teff, logg)
    ax.set(xscale="log", xlabel=_LABELS["teff_gspphot"], ylabel=_LABELS["logg_gspphot"])
    _temperature_axis(ax.xaxis)
    ax.xaxis.set_inverted(True)
    ax.yaxis.set_inverted(True)
    _legend(ax, "upper left")
    return ax


def plot_teff_magnitudes(table: Any, *, ax: Axes | None = None) -> Axes:
    """The number of stars with each verdict against G, stacked.

    Parameters
    ----------
    table : `~astropy.table.Table` or `pandas.DataFrame`
        From `~gaiaspec_specutils.add_teff_quality`.
    ax : `~matplotlib.axes.Axes`, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    `~matplotlib.axes.Axes`
    """
    (magnitude,) = _gaia(table, "phot_g_mean_mag")
    known = np.isfinite(magnitude)
    labels, colours, rows = zip(*_classes(table)[::-1], strict=True)
    ax = _axes(ax)
    ax.hist(
        [magnitude[part & known] for part in rows], 30, stacked=True, color=colours, label=labels
    )
    ax.set(xlabel=_LABELS["phot_g_mean_mag"], ylabel="Stars")
    ax.legend(loc="upper left", fontsize="small")
    return ax


def plot_teff_comparison(
    table: Any, reference: str = "teff_ref", *, corrected: bool = False, ax: Axes | None = None
) -> Axes:
    """``teff_gspphot``, or else ``teff_corrected``, against the column named ``reference``.

    Parameters
    ----------
    table : `~astropy.table.Table` or `pandas.DataFrame`
        From `~gaiaspec_specutils.add_teff_quality`.
    reference : str
        The column of reference temperatures, in K.
    corrected : bool
        Show ``teff_corrected``.
    ax : `~matplotlib.axes.Axes`, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    `~matplotlib.axes.Axes`
    """
    truth = _own(table, reference)
    teff = _own(table, "teff_corrected") if corrected else _gaia(table, "teff_gspphot")[0]
    ax = _axes(ax)
    _scatter(ax, table, truth, teff)
    label = r"Corrected $T_\mathrm{eff}$ (K)" if corrected else _LABELS["teff_gspphot"]
    ax.set(xscale="log", yscale="log", xlabel=r"Reference $T_\mathrm{eff}$ (K)", ylabel=label)
    ax.plot(ax.get_xlim(), ax.get_xlim(), color="black", lw=0.7, scalex=False, scaley=False)
    _temperature_axis(ax.xaxis)
    _temperature_axis(ax.yaxis)
    _legend(ax, "lower right")
    return ax


def plot_teff_error(
    table: Any, against: str, reference: str = "teff_ref", *, ax: Axes | None = None
) -> Axes:
    """The error of ``teff_gspphot`` against a Gaia column, on a scale that is linear to 500 K.

    Parameters
    ----------
    table : `~astropy.table.Table` or `pandas.DataFrame`
        From `~gaiaspec_specutils.add_teff_quality`.
    against : str
        The archive's name of the column along the horizontal axis.
    reference : str
        The column of reference temperatures, in K.
    ax : `~matplotlib.axes.Axes`, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    `~matplotlib.axes.Axes`
    """
    teff, values = _gaia(table, "teff_gspphot", against)
    ax = _axes(ax)
    ax.set_yscale("symlog", linthresh=500, linscale=1.5)
    ax.set_yticks([-5000, -2000, -500, -250, 0, 250, 500, 2000, 5000, 20000])
    ax.yaxis.set_major_formatter(ScalarFormatter())
    _scatter(ax, table, values, teff - _own(table, reference))
    ax.axhline(0, color="black", lw=0.7)
    ax.set(xlabel=_LABELS.get(against, against), ylabel="GSP-Phot less reference (K)")
    return ax


def plot_teff_reliability(
    table: Any, reference: str = "teff_ref", *, ax: Axes | None = None
) -> Axes:
    """How often stars are within each threshold, against the probability that they were given.

    Parameters
    ----------
    table : `~astropy.table.Table` or `pandas.DataFrame`
        From `~gaiaspec_specutils.add_teff_quality`.
    reference : str
        The column of reference temperatures, in K.
    ax : `~matplotlib.axes.Axes`, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    `~matplotlib.axes.Axes`
    """
    error = np.abs(_gaia(table, "teff_gspphot")[0] - _own(table, reference))
    if not _thresholds(table):
        raise InputError("the table has no teff_prob columns; add_teff_quality adds them")
    ax = _axes(ax)
    ax.plot([0, 1], [0, 1], color="black", lw=0.7)
    for index, threshold in enumerate(_thresholds(table)):
        probability = _own(table, f"teff_prob_{threshold}")
        known = np.isfinite(probability + error)
        bins = np.minimum(probability[known] * 10, 9).astype(int)
        filled = np.bincount(bins) >= 5
        counts = np.bincount(bins)[filled]
        mean, share = (
            np.bincount(bins, values[known])[filled] / counts
            for values in (probability, error < threshold)
        )
        spread, colour = np.sqrt(mean * (1 - mean) / counts), _PASS_COLOURS[index % 3]
        ax.errorbar(mean, share, spread, fmt="o-", ms=4, color=colour, label=f"{threshold} K")
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="Probability given", ylabel="Share within threshold")
    ax.legend(loc="upper left", fontsize="small")
    return ax


def plot_teff_validation(
    table: Any, reference: str = "teff_ref", *, figure: Figure | None = None
) -> Figure:
    """One page: the comparisons, the reliability curve, and the error against five columns.

    The last five are figure 2 of Avdeeva et al. (2024). Panels with no data are left out.

    Parameters
    ----------
    table : `~astropy.table.Table` or `pandas.DataFrame`
        From `~gaiaspec_specutils.add_teff_quality`.
    reference : str
        The column of reference temperatures, in K.
    figure : `~matplotlib.figure.Figure`, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    `~matplotlib.figure.Figure`
    """
    if figure is None:
        import matplotlib.pyplot as plt

        figure = plt.figure(figsize=(15, 7.5), layout="constrained")
    panels = iter(figure.subplots(2, 4).flat)
    plot_teff_comparison(table, reference, ax=next(panels))
    if np.isfinite(_own(table, "teff_corrected")).any():
        plot_teff_comparison(table, reference, corrected=True, ax=next(panels))
    plot_teff_reliability(table, reference, ax=next(panels))
    for name, values in gaia_columns(table, list(_LABELS)[:5]).items():
        if np.isfinite(values).any():
            plot_teff_error(table, name, reference, ax=next(panels))
    for unused in panels:
        unused.remove()
    return figure
