"""Redraw the manual's stored figures: ``python -m tools.make_gallery [DATA]``.

``summary.png`` is of a simulated star. The gallery's figures of real stars need the folder of data
that the real-data tests read, which is ``GAIASPEC_DATA`` unless it is given.
"""

import io
import os
import sys
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

import gaiaspec_specutils as gs
from gaiaspec_specutils import plotting

ROOT = Path(__file__).parents[1]
#: The stars of figure 6 of Angelo et al. (2024) that are at hand, and a quiet dwarf.
STARS = {
    "Kepler-409": "quiet dwarf",
    "HD176650": "giant",
    "GaiaDR3-3174658066485297152": "active dwarf",
    "GaiaDR3-1535964555128078720": "unresolved binary",
}


def save(figure: Figure, name: str, dpi: int = 80) -> None:
    """Write a figure with a small palette, which keeps the file small."""
    figure.savefig(image := io.BytesIO(), format="png", dpi=dpi)
    small = Image.open(image).convert("RGB").quantize(96, Image.Quantize.FASTOCTREE)
    small.save(ROOT / "docs" / "_static" / name, optimize=True)


def spectra(data: Path) -> Figure:
    """Each star's fit, beside its metrics."""
    figure = Figure(figsize=(12, 12), layout="constrained")
    for part, (name, kind) in zip(figure.subfigures(len(STARS)), STARS.items(), strict=True):
        (star,) = plotting.fit_stars(gs.read_spectra(data / "rvs" / f"{name}.csv"))
        axes = part.subplot_mosaic("FM;RM", width_ratios=[4, 1], height_ratios=[2, 1])
        plotting.plot_spectrum(star, ax=[axes["F"], axes["R"]])
        plotting.plot_metrics(star, ax=axes["M"])
        title = f"{name} ({kind})\nflags: {', '.join(star.flags) or 'none'}"
        axes["F"].set_title(title, loc="right", fontsize="medium")
    return figure


def temperature_errors(data: Path) -> Figure:
    """GSP-Phot against spectroscopic temperatures."""
    table = gs.read_table(data / "teff" / "labelled.parquet")
    table = gs.add_teff_quality(table[~table["weak_reference"]])
    figure = Figure(figsize=(13, 8), layout="constrained")
    first, *others = figure.subplots(2, 3).flat
    plotting.plot_teff_comparison(table, ax=first)
    columns = "phot_g_mean_mag", "bp_rp", "logg_gspphot", "azero_gspphot", "teff_gspphot"
    for ax, column in zip(others, columns, strict=True):
        plotting.plot_teff_error(table, column, ax=ax).locator_params("x", nbins=5)
    return figure


def temperature_verdicts(data: Path) -> Figure:
    """Where the accepted temperatures are, among stars without a reference."""
    table = gs.add_teff_quality(gs.read_table(data / "teff" / "unlabelled.parquet"))
    figure = Figure(figsize=(12, 8), layout="constrained")
    plotting.plot_teff_kiel(table, ax=figure.add_subplot(221))
    plotting.plot_teff_sky(table, ax=figure.add_subplot(222))
    plotting.plot_teff_cmd(table, ax=figure.add_subplot(223))
    plotting.plot_teff_magnitudes(table, ax=figure.add_subplot(224))
    return figure


def main() -> None:
    """Write the figures that the data allow."""
    binary = gs.read_spectra(ROOT / "examples" / "simulated_stars.parquet")[3]
    page = plotting.plot_summary(binary, name="A simulated binary", figure=Figure())
    save(page, "summary.png", dpi=100)
    if data := (sys.argv[1:] or [os.environ.get("GAIASPEC_DATA")])[0]:
        for draw in (spectra, temperature_errors, temperature_verdicts):
            save(draw(Path(data)), f"gallery_{draw.__name__}.png")


if __name__ == "__main__":
    main()
