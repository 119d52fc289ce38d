"""One page for an RVS spectrum: its labels, its flags in words, and the evidence."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .metrics import plot_metrics
from .sheet import LEFT, RIGHT, blank_sheet, write_fit
from .spectra import plot_binary, plot_calcium, plot_spectrum
from .star import one_star

_BOXES = (
    *((LEFT, 0.615, RIGHT, 0.765), (LEFT, 0.545, RIGHT, 0.607)),
    *((LEFT + 0.197 * i, 0.32, LEFT + 0.197 * i + 0.186, 0.435) for i in range(3)),
    *((LEFT, 0.129, 0.66, 0.235), (LEFT, 0.06, 0.66, 0.122)),
    (0.765, 0.06, 0.92, 0.435),
)


def plot_summary(
    spectrum: Any, *, name: str | None = None, figure: Figure | None = None, **options: Any
) -> Figure:
    """One page: the labels, the flags in words, and the four figures of an RVS spectrum.

    Parameters
    ----------
    spectrum : `~specutils.Spectrum` or `StarFit`
        One star.
    name : str, optional
        The title, in place of the name that `fit_stars` finds.
    figure : `~matplotlib.figure.Figure`, optional
        It is emptied, and resized to A4. The default is a new pyplot figure.
    **options
        As in `fit_stars`.

    Returns
    -------
    `~matplotlib.figure.Figure`
    """
    star = one_star(spectrum, options)
    figure, axes = blank_sheet(figure, _BOXES)
    whole, lines, pair = axes[:2], axes[2:5], axes[5:7]
    write_fit(figure, star, name)
    plot_spectrum(star, ax=whole)
    plot_calcium(star, ax=lines)
    lines[1].set_xlabel("")
    plot_binary(star, ax=pair)
    for ax in pair:
        ax.locator_params("x", nbins=5)
    write_unit_once([whole[0], lines[0], pair[0]])
    plot_metrics(star, ax=axes[7])
    return figure


def write_unit_once(axes: list[Axes]) -> None:
    """The panels are too low for a flux unit at their sides, so it goes over the first."""
    if "\n" in (title := axes[0].get_ylabel()):
        axes[0].set_title(title.replace("\n", " "), loc="right", fontsize="small", y=1)
        for ax in axes:
            ax.set_ylabel("Flux", fontsize="medium")
