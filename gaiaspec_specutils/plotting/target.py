"""One page for a star, with the numbers of `characterize_targets` and all that they come from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.table import QTable
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..archive.targets import Stars
from ..catalog.labels import STANDARD_LABELS
from ..exceptions import InputError
from ..rvs import model as rvs_models
from ..rvs.functions import ModelLike
from ..targets.characterize import combined_table
from ..targets.gather import gather
from ..targets.labels import Spectra
from ..xp import model as xp_models
from . import style
from .flags import in_words
from .hr import draw_star
from .sheet import LEFT, RIGHT, blank_sheet, remarks, stated, write_cells, write_heading, write_note
from .spectra import plot_spectrum
from .star import FittedStar, Result, StarFit, fit_stars
from .summary import write_unit_once
from .xp import fit_xp_stars, plot_xp_fit

_MIDDLE, _TABLE = 0.625, 0.665
_BOXES = (
    *((LEFT, 0.475, _MIDDLE, 0.645), (LEFT, 0.405, _MIDDLE, 0.468)),
    *((LEFT, 0.13, _MIDDLE, 0.3), (LEFT, 0.06, _MIDDLE, 0.123)),
    (0.705, 0.335, RIGHT, 0.645),
)
_PROPERTIES = {
    "radius": "Radius (solar)",
    "luminosity": "Luminosity (solar)",
    "mass": "Mass (solar)",
    "density": "Density (g/cm³)",
    "logg_isochrone": "Isochrone log g",
    "distance": "Distance (pc)",
}
_BASES = {"rvs": "the RVS spectrum", "xp": "the XP spectrum", "photometry": "GSP-Phot, corrected"}
_QUALITY = {2: "within 125 K", 1: "within 250 K", 0: "not to be trusted"}
_GAP = "\N{EN DASH}"


@dataclass(frozen=True, eq=False)
class TargetFit(Result):
    """One star of `fit_targets`, for `plot_target`.

    Attributes
    ----------
    row : `~astropy.table.Row`
        Of the table of `~gaiaspec_specutils.characterize_targets`.
    rvs, xp
        Each spectrum with its best model, or None if the star has no such spectrum.
    """

    rvs: StarFit | None
    xp: FittedStar | None

    @property
    def rejected(self) -> list[str]:
        """The flags for which there are no labels."""
        return self.flags if np.isnan(self.value("teff")) else []


def fit_targets(
    targets: Stars | None = None,
    *,
    photometry: Any = None,
    rvs: Any = None,
    xp: Any = None,
    model: ModelLike = None,
    xp_model: xp_models.ModelLike = None,
    isochrone_prior: bool = True,
    cache: bool = True,
    progress: bool | None = None,
) -> list[TargetFit]:
    """Characterise some stars once, and keep their spectra and models for `plot_target`.

    Parameters
    ----------
    targets, photometry, rvs, xp, model, xp_model, isochrone_prior, cache, progress
        As in `~gaiaspec_specutils.characterize_targets`.

    Returns
    -------
    list of `TargetFit`
        In the order given.
    """
    models = rvs_models.as_model(model), xp_models.as_model(xp_model)
    found = gather(targets, photometry, rvs, xp, cache, progress)
    spectra = Spectra(found, *models, isochrone_prior)
    return with_spectra(combined_table(spectra), spectra)


def with_spectra(table: QTable, spectra: Spectra) -> list[TargetFit]:
    """Each row of the table that was made from these spectra, with its own."""
    found = spectra.targets
    rvs = fit_stars(found.rvs, model=spectra.model) if found.rvs else []
    xp = fit_xp_stars(found.xp, model=spectra.xp_model) if found.xp else []
    rvs_of, xp_of = {fit.source_id: fit for fit in rvs}, {fit.source_id: fit for fit in xp}
    return [
        TargetFit(row, rvs_of.get(each), xp_of.get(each), name=str(row["name"]))
        for row, each in zip(table, table["source_id"].tolist(), strict=True)
    ]


def plot_target(
    target: Stars | TargetFit | None = None, *, figure: Figure | None = None, **options: Any
) -> Figure:
    """One page for a star: its row of `~gaiaspec_specutils.characterize_targets`, and the evidence.

    That is its RVS and XP spectra with their models, its place in the Hertzsprung-Russell diagram,
    and Gaia's own values.

    Parameters
    ----------
    target : str, int, `~astropy.coordinates.SkyCoord` or `TargetFit`
        One star, by its name, source id or position, or already fitted.
    figure : `~matplotlib.figure.Figure`, optional
        It is emptied, and resized to A4. The default is a new pyplot figure.
    **options
        As in `fit_targets`.

    Returns
    -------
    `~matplotlib.figure.Figure`

    Examples
    --------
    >>> from gaiaspec_specutils import plotting
    >>> plotting.plot_target("Kepler-409").savefig("Kepler-409.pdf")  # doctest: +SKIP
    """
    star = _one_target(target, options)
    figure, axes = blank_sheet(figure, _BOXES)
    meta = star.row.meta
    write_heading(figure, star, None, f"RVS: {meta['model']}; XP: {meta['xp_model']}")
    _write_numbers(figure, star)
    _draw_spectra(axes[:2], axes[2:4], star)
    draw_star(axes[4], star)
    _write_comparison(figure, star)
    return figure


def _one_target(target: Stars | TargetFit | None, options: dict[str, Any]) -> TargetFit:
    if isinstance(target, TargetFit):
        if options:
            raise InputError(
                f"this star is already fitted: give {', '.join(options)} to fit_targets"
            )
        return target
    if len(stars := fit_targets(target, **options)) != 1:
        raise InputError(
            f"this figure shows one star, not {len(stars)}. Draw each of those of fit_targets"
        )
    return stars[0]


def _write_numbers(figure: Figure, star: TargetFit) -> None:
    if not star.rejected:
        labels = {style.title(n): stated(star, n) for n in (*STANDARD_LABELS, "extinction_g")}
        write_cells(figure, 0.855, labels, star.reliable)
        properties = {title: stated(star, name) for name, title in _PROPERTIES.items()}
        write_cells(figure, 0.795, properties | {"Age (Gyr)": _age(star)}, star.reliable)
    notes = remarks(star)
    if bases := [_BASES.get(each, each) for each in star.words("labels_basis")]:
        notes.insert(0, f"From {' and '.join(bases)}.")
    if notes:
        write_note(figure, LEFT, 0.762, "  ".join(notes))
    limits = [flag for flag in star.words("properties_flags") if flag not in star.flags]
    if limits and not star.rejected:
        write_note(figure, LEFT, 0.727, f"Radius, mass and age: {in_words(limits)}.")


def _age(star: TargetFit) -> str:
    age, lower, upper = (star.value(name) for name in ("age", "age_lower", "age_upper"))
    if np.isnan(age):
        return style.NOT_GIVEN
    if "age_unconstrained" in star.words("properties_flags"):
        return "unconstrained"
    digits = 1 if lower >= 1 else 2
    return f"{age:.{digits}f} ({lower:.{digits}f}\N{EN DASH}{upper:.{digits}f})"


def _draw_spectra(rvs: list[Axes], xp: list[Axes], star: TargetFit) -> None:
    if star.rvs is not None:
        plot_spectrum(star.rvs, ax=rvs)
        scores = [f"S/N {star.value('rvs_snr'):.0f}"]
        for test in ("activity", "binary"):
            if np.isfinite(score := star.value(f"{test}_score")):
                scores.append(style.minus_signs(f"{test} score {score:z.2f}"))
        heading = ", ".join(scores) + " (threshold 1)" * (len(scores) > 1)
        _head(rvs[0], f"RVS: {heading}", star.words("rvs_flags"))
    if star.xp is not None:
        plot_xp_fit(star.xp, ax=xp)
        _head(xp[0], f"XP: S/N {star.xp.value('snr'):.0f}", star.words("xp_flags"))
    for name, fit, axes in (("RVS", star.rvs, rvs), ("XP", star.xp, xp)):
        for ax in axes:
            ax.axison = fit is not None
        if fit is None:
            style.say(axes[0], f"no {name} spectrum")


def _head(ax: Axes, heading: str, flags: list[str]) -> None:
    """Head a spectrum with the flags of its own fit, which may not be those of the star."""
    write_unit_once([ax])
    text = "; ".join([heading, ", ".join(flags)] if flags else [heading])
    style.legend_above(ax, text, title_size=min(10, 850 / len(text)))


def _write_comparison(figure: Figure, star: TargetFit) -> None:
    """The temperature by each method, and Gaia's row."""

    def plain(column: str, digits: int) -> str:
        value = star.value(column)
        return _GAP if np.isnan(value) else style.minus_signs(f"{value:z.{digits}f}")

    def gaia(module: str) -> list[str]:
        return [plain(f"teff_{module}", 0), plain(f"logg_{module}", 2), plain(f"mh_{module}", 2)]

    def measured(column: str) -> str:
        return stated(star, column).replace(style.NOT_GIVEN, _GAP)

    quality = star.value("teff_quality")
    verdict = _GAP if np.isnan(quality) else f"{quality:.0f} ({_QUALITY[int(quality)]})"
    rows = [
        ["", "Teff (K)", "log g", "[M/H]"],
        ["RVS alone", measured("teff_rvs")],
        ["XP alone", measured("teff_xp")],
        ["GSP-Spec", *gaia("gspspec")],
        ["GSP-Phot", *gaia("gspphot")],
        ["   corrected", measured("teff_corrected")],
        ["   teff_quality", verdict],
        ["Parallax (mas)", measured("parallax")],
        ["G, BP\N{MINUS SIGN}RP", f"{plain('phot_g_mean_mag', 2)}, {plain('bp_rp', 3)}"],
        ["RUWE", plain("ruwe", 2)],
    ]
    for line, row in enumerate(rows):
        y = 0.25 - 0.0235 * line - 0.01 * (line > 6)
        for x, text in zip((_TABLE, 0.77, 0.875, 0.93), row, strict=False):
            colour = style.INK if line and x > _TABLE else style.GREY
            figure.text(x, y, text, fontsize=9.5, color=colour)
