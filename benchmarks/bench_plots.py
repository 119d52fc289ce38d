"""Each figure, drawn and saved, beside the plainest matplotlib figure of the same data."""

import io
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import Case
from matplotlib.figure import Figure
from samples import simulated_stars
from specutils import Spectrum

import gaiaspec_specutils as gs
from gaiaspec_specutils import plotting
from gaiaspec_specutils.cli.main import main
from gaiaspec_specutils.io import SpectrumBatch, to_spectrum, write_spectra


def _saved(draw: Callable[..., object], *arguments: Any) -> None:
    figure = Figure(figsize=(9, 5))
    draw(*arguments, ax=figure.subplots())
    figure.savefig(io.BytesIO(), format="png")


def _plain_line(spectrum: Spectrum, ax: Any) -> None:
    ax.plot(spectrum.spectral_axis.value, spectrum.data.T)


def _plain_scatter(table: Any, ax: Any) -> None:
    teff, logg, fe_h = (table[name].unmasked.value for name in ("teff", "logg", "fe_h"))
    ax.figure.colorbar(ax.scatter(teff, logg, 4, fe_h))


def _plain_page(spectrum: Spectrum) -> None:
    """As many panels as a summary has, with one curve in each and no fit."""
    figure = Figure(figsize=(11.69, 8.27))
    for ax in figure.subplots(4, 2).flat:
        _plain_line(spectrum, ax)
    figure.savefig(io.BytesIO(), format="pdf")


def _summary(spectrum: Spectrum) -> None:
    plotting.plot_summary(spectrum, figure=Figure()).savefig(io.BytesIO(), format="pdf")


def _command(*arguments: Path | str) -> None:
    with redirect_stderr(io.StringIO()) as errors:
        if main([*map(str, arguments), "--overwrite"]):
            raise RuntimeError(errors.getvalue())


def _xp(count: int) -> Spectrum:
    flux = np.random.default_rng(0).normal(1, 0.02, (count, 343)).cumprod(axis=1)
    ids = np.ma.arange(1, count + 1)
    return to_spectrum(SpectrumBatch(np.linspace(336, 1020, 343), flux, flux / 50, ids))


def cases(data: Path | None, scratch: Path) -> Iterator[Case]:
    stars = simulated_stars(100, giants=0)
    star = stars[0]
    line = "one plain curve", partial(_saved, _plain_line, star)
    for name in ("plot_spectrum", "plot_calcium", "plot_binary", "plot_metrics"):
        yield Case(name, 1, partial(_saved, getattr(plotting, name), star), *line)
    yield Case("plot_model", 1, partial(_saved, plotting.plot_model), *line)
    for count in (1, 100):
        xp = _xp(count)
        curves = "plain curves", partial(_saved, _plain_line, xp)
        yield Case("plot_xp", count, partial(_saved, plotting.plot_xp, xp), *curves)
    fit = "characterize", partial(gs.characterize, stars)
    yield Case("fit_stars", 100, partial(plotting.fit_stars, stars), *fit)

    results = gs.characterize(stars)
    for count in (1, 100, 100_000):
        table = results[np.arange(count) % len(results)]
        points = "plain scatter", partial(_saved, _plain_scatter, table)
        yield Case("plot_kiel", count, partial(_saved, plotting.plot_kiel, table), *points)

    page = "eight plain panels", partial(_plain_page, star), 1
    yield Case("plot_summary", 1, partial(_summary, star), *page)
    write = partial(plotting.write_summaries, stars[:10], scratch / "pages", overwrite=True)
    yield Case("write_summaries, PNG", 10, write, *page)
    for count in (1, 100):
        path = scratch / f"to_plot_{count}.parquet"
        write_spectra(stars[:count], path, overwrite=True)
        run = partial(_command, "plot", path, "-o", scratch / "pages.pdf")
        yield Case("gaiaspec plot, PDF", count, run, *page)

    hosts = Path(__file__).parents[1] / "examples" / "simulated_hosts"
    files = f"--photometry={hosts / 'gaia.csv'}", f"--rvs={hosts}", f"--xp={hosts}"
    run = partial(_command, "star", *files, "-o", scratch / "a.ecsv", "--plot", scratch / "a.pdf")
    yield Case("gaiaspec star --plot, PDF", 5, run, *page)
