"""The page of a target, and the Hertzsprung-Russell diagram."""

import re
from functools import cache

import numpy as np
import pytest
from matplotlib.figure import Figure
from plot_samples import EXAMPLES, line, pixels, words

import gaiaspec_specutils as gs
from gaiaspec_specutils import plotting
from gaiaspec_specutils.cli.main import main

HOSTS = EXAMPLES / "simulated_hosts"
FILES = {"photometry": HOSTS / "gaia.csv", "rvs": HOSTS, "xp": HOSTS}
STAR = ["star", *(f"--{option}={path}" for option, path in FILES.items())]


@cache
def targets():
    """In another order than their spectra."""
    return plotting.fit_targets([f"Sim-{i}" for i in (4, 1, 5, 3)], **FILES)


def page(star):
    return plotting.plot_target(star, figure=Figure())


def test_the_page_has_the_numbers_of_the_table():
    row = gs.characterize_targets("Sim-1", **FILES)[0]
    figure = plotting.plot_target("Sim-1", figure=Figure(), **FILES)
    text = words(figure)
    assert "Sim-1  ·  Source 21" in text and f"{row['teff_gspphot'].value:.0f}" in text
    for name, digits in {"teff": 0, "teff_xp": 0, "radius": 3, "mass": 3}.items():
        assert f"{row[name].value:.{digits}f} ± {row[f'{name}_error'].value:.{digits}f}" in text
    point = figure.axes[-1].lines[0].get_xydata()[0]
    assert point == pytest.approx([float(row["teff"].value), float(row["luminosity"].value)])


def test_each_star_gets_its_own_spectra_or_none():
    binary, _, bare, cool = targets()
    flux = gs.read_spectra(HOSTS / "xp.parquet", product="xp")
    own = flux.data[list(flux.meta["source_id"]).index(24)]
    assert line(page(binary).axes[2], "Data")[1] == pytest.approx(own, rel=1e-5, abs=0)
    assert "a high RUWE" in words(page(binary))
    assert "no RVS spectrum" in words(page(cool)) and "no XP" not in words(page(cool))
    assert "no XP spectrum" in words(page(bare)) and "nan" not in words(page(bare))


def test_a_page_keeps_nothing_of_the_one_before():
    figure = page(targets()[0])
    for star in (targets()[2], targets()[1]):
        assert pixels(plotting.plot_target(star, figure=figure)) == pixels(page(star))


def test_a_star_with_an_empty_row_gets_a_page():
    rows = gs.read_table(FILES["photometry"])["source_id", "ra", "dec"][:1]
    figure = plotting.plot_target(photometry=rows, figure=Figure())
    figure.draw_without_rendering()
    assert "No labels" in words(figure) and "no luminosity" in words(figure)
    assert "±" not in words(figure)


def test_several_stars_are_refused():
    with pytest.raises(gs.InputError, match="one star, not 2"):
        plotting.plot_target(["Sim-3", "Sim-5"], photometry=FILES["photometry"])


def test_the_command_writes_a_page_for_each_star(tmp_path):
    assert main([*STAR, "Sim-1", "Sim-5", "--plot", str(tmp_path / "hosts.pdf")]) == 0
    assert len(re.findall(rb"/Type /Page\b", (tmp_path / "hosts.pdf").read_bytes())) == 2


def test_the_command_checks_the_figure_before_it_writes_the_table(tmp_path, capsys):
    (tmp_path / "old.pdf").write_text("mine")
    assert main([*STAR, "-o", str(tmp_path / "a.ecsv"), "--plot", str(tmp_path / "old.pdf")]) == 1
    assert "exists" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_diagram_marks_doubtful_stars_over_isochrones_that_pass_the_sun():
    table = targets()[0].row.table
    ax = plotting.plot_hr(table, ax=Figure().subplots())
    assert ax.xaxis_inverted() and ax.get_yscale() == "log"
    doubtful = line(ax, "Not reliable (2)")[1]
    assert doubtful == pytest.approx(table["luminosity"].unmasked.value[[0, 2]])
    teff, luminosity = np.concatenate([each.get_xydata() for each in ax.lines[-4:]]).T
    assert np.any((np.abs(teff - 5772) < 80) & (np.abs(luminosity - 1) < 0.15))
    with pytest.raises(gs.InputError, match="lacks: luminosity"):
        plotting.plot_hr(table["teff", "fe_h"])
