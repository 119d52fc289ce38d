"""What the figures of spectra share: colours, names, numbers as text, and their panels."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from astropy import units as u
from matplotlib.axes import Axes

from ..catalog.labels import label_of
from ..catalog.results import describe
from ..exceptions import InputError
from ..rounding import plus_minus

#: One Axes, which a figure of several panels divides among them, or an Axes for each panel.
Panels = Axes | Sequence[Axes] | np.ndarray | None

# From the palette of Okabe and Ito, which colour-blind readers can tell apart.
BLUE, VERMILION, GREEN, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#56B4E9"
INK, GREY, SHADE = "0.15", "0.45", "0.91"
NOT_GIVEN = "not given"
#: The ``gid`` of a figure that is one of the pages of a star.
PAGE = "page"
WAVELENGTH = "Vacuum wavelength (nm)"
#: For text that comes from a user, in which no character is markup.
VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}

_GAP = 0.04


def symbol(label: str) -> str:
    """A label's name in a figure."""
    return label_of(label).symbol or label.replace("$", r"\$")


def unit_text(column: str) -> str:
    """A column's unit, to follow a number. Nothing for dex."""
    unit = describe(column).unit
    return "" if unit in (None, u.dex) else " " + str(unit).replace(" ", "")


def flux_axis(ax: Axes, name: str, unit: u.UnitBase, flux: np.ndarray) -> None:
    """Title an axis that is in the unit of some flux. A large power of ten goes in the title."""
    sizes = np.abs(flux[np.isfinite(flux) & (flux != 0)])
    power = math.floor(math.log10(np.median(sizes))) if sizes.size else 0
    power *= abs(power) > 2
    parts = [f"$10^{{{power}}}$"] * bool(power) + [f"{unit:latex_inline}"] * (unit != u.one)
    if parts:
        ax.set_ylabel(f"{name}\n({' '.join(parts)})", fontsize="small")
    else:
        ax.set_ylabel(name)
    if power:
        ax.yaxis.set_major_formatter(lambda tick, _: minus_signs(f"{tick / 10.0**power:zg}"))


def title(column: str) -> str:
    """A column's name with its unit, for an axis or a heading."""
    unit = unit_text(column).strip()
    return symbol(column) + f" ({unit})" * bool(unit)


def with_error(value: float, error: float, scale: float = 1.0) -> str:
    """A value with its error, to two figures of that."""
    if not (math.isfinite(value) and 0 < error < math.inf):
        return NOT_GIVEN
    return minus_signs(plus_minus(value * scale, error * scale, " "))


def minus_signs(number: str) -> str:
    """A number with the minus sign that the axes use."""
    return number.replace("-", "\N{MINUS SIGN}")


def one_panel(ax: Axes | None, size: tuple[float, float]) -> Axes:
    """The given Axes, or else that of a new pyplot figure."""
    return panels(ax, [1], size)[0]


def panels(
    ax: Panels, shares: Sequence[float], size: tuple[float, float], across: bool = False
) -> list[Axes]:
    """An Axes for each share of the room, from top to bottom or else ``across``."""
    if ax is None:
        import matplotlib.pyplot as plt

        figure = plt.figure(figsize=size, layout="constrained")
        if across:
            return list(figure.subplots(1, len(shares), width_ratios=shares, sharey=True))
        made = figure.subplots(len(shares), height_ratios=shares, sharex=True, squeeze=False)
        figure.align_ylabels()
        return list(made.flat)
    given = list(np.ravel(np.array(ax, dtype=object)))
    if len(given) not in (1, len(shares)) or not all(isinstance(a, Axes) for a in given):
        wanted = f"one Axes or {len(shares)}" if len(shares) > 1 else "one Axes"
        raise InputError(f"ax must be {wanted}, not {ax!r}")
    return given if len(given) == len(shares) else _divided(given[0], shares, across)


def _divided(ax: Axes, shares: Sequence[float], across: bool) -> list[Axes]:
    ax.set_axis_off()
    edges = np.cumsum([0, *shares]) / sum(shares) * (1 + _GAP)
    spans = zip(edges[:-1], np.diff(edges) - _GAP, strict=True)
    boxes = [(at, 0, size, 1) if across else (0, 1 - at - size, 1, size) for at, size in spans]
    return [ax.inset_axes(box) for box in boxes]


def stack(axes: Sequence[Axes], limits: Sequence[float]) -> None:
    """Give panels one wavelength axis, which is written under the last."""
    for ax in axes:
        ax.set_xlim(*limits)
        ax.tick_params(labelbottom=ax is axes[-1])
    axes[-1].set_xlabel(WAVELENGTH)


def fit_height(ax: Axes, *curves: np.ndarray) -> None:
    """Show the whole of some curves, but for a spike that would flatten the rest."""
    values = np.concatenate(curves)
    values = values[np.isfinite(values)]
    if not values.size:
        ax.set_yticks([])
    elif np.ptp(values) > 0:
        least, low, high, most = np.percentile(values, [0, 1, 99, 100])
        reach = 4 * (high - low) or np.inf
        least, most = max(least, low - reach), min(most, high + reach)
        ax.set_ylim(least - 0.06 * (most - least), most + 0.06 * (most - least))


def legend_above(
    ax: Axes, heading: str | None = None, columns: int = 5, title_size: float | str = "medium"
) -> None:
    """A legend over the panel, where it hides no data. A page explains each curve only once."""
    others = ax.figure.axes if ax.figure.get_gid() == PAGE else []
    legends = filter(None, (other.get_legend() for other in others if other is not ax))
    explained = {text.get_text() for legend in legends for text in legend.texts}
    handles = [
        each for each in ax.get_legend_handles_labels()[0] if each.get_label() not in explained
    ]
    ax.legend(
        handles=handles,
        title=heading,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        alignment="left",
        frameon=False,
        fontsize="small",
        title_fontsize=title_size,
        borderpad=0,
        borderaxespad=0.3,
        labelspacing=0.3,
        columnspacing=1.2,
        handlelength=1.5,
        handletextpad=0.5,
    )


def say(ax: Axes, message: str) -> None:
    """Write why a panel is empty."""
    ax.text(0.5, 0.5, message, ha="center", va="center", color=GREY, transform=ax.transAxes)
    ax.set_yticks([])
