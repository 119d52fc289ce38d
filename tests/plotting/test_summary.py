"""The one-page summary, and the files that it is written to."""

from dataclasses import replace

import matplotlib.pyplot as plt
import pytest
from astropy import units as u
from matplotlib.figure import Figure
from matplotlib.text import Text
from plot_samples import EXAMPLES, fits, pixels, spectra, words
from star_samples import GIANT, rebuilt

import gaiaspec_specutils as gs
from gaiaspec_specutils import plotting
from gaiaspec_specutils.catalog.flags import DOUBTING, MASKING


def page(kind, **options):
    return plotting.plot_summary(fits()[kind], figure=Figure(), **options)


def heading(figure):
    return [text.get_text() for text in figure.texts]


def test_labels_are_given_with_their_total_errors():
    star, texts = fits()["giant"], heading(page("giant"))
    assert texts[0] == "Source 2" and "Reliable" in texts
    assert any(text.startswith("evolved (off the main sequence)") for text in texts)
    assert f"{star.value('teff'):.0f} ± {star.value('teff_error'):.0f}" in texts


def test_a_binary_is_not_reliable_and_gets_both_stars():
    texts = heading(page("binary"))
    assert "Not reliable" in texts
    assert f"secondary {fits()['binary'].value('teff_2'):.0f} ±" in "".join(texts)


@pytest.mark.parametrize("kind", ["nonsense", "blank"])
def test_withheld_labels_appear_nowhere(kind):
    figure = page(kind)
    figure.draw_without_rendering()
    assert {"Star without an id", "No labels"} <= set(heading(figure))
    assert "±" not in words(figure) and "nan" not in words(figure)


def test_a_flux_unit_is_written_once():
    figure = plotting.plot_summary(rebuilt(spectra()["dwarf"], unit=u.Jy), figure=Figure())
    shown = [text.get_text() for text in figure.findobj(Text) if text.get_visible()]
    assert sum("Jy" in text for text in shown) == 1


def test_unresolved_broadening_is_a_limit_and_the_velocity_a_residual():
    slow = gs.simulate_rvs(GIANT | {"vbroad": 1}, snr=100, seed=1)
    (star,) = plotting.fit_stars(slow)
    texts = heading(plotting.plot_summary(star, figure=Figure()))
    assert f"< {star.value('vbroad') + star.value('vbroad_error'):.1f}" in texts
    assert "Residual velocity (km/s)" in texts
    assert not any(text.startswith("<") for text in heading(page("binary")))


def test_a_companion_from_the_gaia_row_is_no_fitted_pair():
    hosts = EXAMPLES / "simulated_hosts"
    rows = gs.read_table(hosts / "gaia.csv")
    stars = plotting.fit_stars(gs.read_spectra(hosts / "rvs.parquet"), photometry=rows)
    (star,) = (each for each in stars if each.name == "Sim-4")
    text = words(plotting.plot_summary(star, figure=Figure()))
    assert "Sim-4  ·  Source 24" in text and "a high RUWE" in text
    assert "No companion detected in the lines" in text and "As a pair" not in text


def test_a_star_is_named_from_its_own_meta_alone():
    star, stack = rebuilt(spectra()["giant"]), gs.read_spectra(EXAMPLES / "simulated_stars.parquet")
    star.meta["name"] = stack.meta["name"] = "Arcturus"
    assert heading(plotting.plot_summary(star, figure=Figure()))[0] == "Arcturus"
    assert [each.name for each in plotting.fit_stars(stack)] == [None] * 4


def test_every_flag_is_shown_on_the_page_and_the_known_ones_in_words():
    known = {*MASKING, *DOUBTING}
    table = fits()["dwarf"].row.table[:1].copy()
    table["flags"] = [",".join([*sorted(known), "brand_new"])]
    figure = plotting.plot_summary(replace(fits()["dwarf"], row=table[0]), figure=Figure())
    text = " ".join(heading(figure)).replace("\n", " ")
    assert "brand_new" in text and all(f"{flag} (" in text for flag in known)
    assert all(each.get_window_extent().x1 < figure.bbox.x1 for each in figure.texts)


def test_a_page_keeps_nothing_of_the_one_before():
    (in_jansky,) = plotting.fit_stars(rebuilt(spectra()["dwarf"], unit=u.Jy))
    figure = plotting.plot_summary(in_jansky, figure=Figure())
    for kind in ("blank", "binary"):
        assert pixels(plotting.plot_summary(fits()[kind], figure=figure)) == pixels(page(kind))


def test_a_name_is_never_markup_and_stays_on_the_page():
    figure = page("binary", name="folder/" * 30 + "a $\\nonsense^$\nb.csv")
    figure.draw_without_rendering()
    assert "a $\\nonsense^$?b.csv" in heading(figure)[0]
    assert all(text.get_window_extent().x1 < figure.bbox.x1 for text in figure.texts)


def test_stars_without_ids_get_a_file_each(tmp_path):
    open_figures = plt.get_fignums()
    paths = plotting.write_summaries([spectra()["blank"]] * 2, tmp_path / "out.png")
    assert [path.name for path in paths] == ["out_star.png", "out_star_2.png"]
    assert sorted(tmp_path.iterdir()) == paths
    assert plt.get_fignums() == open_figures


def test_a_failure_while_drawing_keeps_the_old_file(tmp_path, monkeypatch):
    output = tmp_path / "stars.pdf"
    output.write_text("old")

    def full_disk(*args, **kwargs):
        raise OSError("No space left on device")

    monkeypatch.setattr(Figure, "savefig", full_disk)
    with pytest.raises(OSError, match="No space"):
        plotting.write_summaries(spectra()["dwarf"], output, overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_too_many_stars_are_refused(tmp_path):
    with pytest.raises(gs.InputError, match="limit of 1,000 pages"):
        plotting.write_summaries([spectra()["dwarf"]] * 1001, tmp_path / "stars.pdf")


def test_real_stars_get_their_verdicts(real_data):
    expected = {"GaiaDR3-3174658066485297152.csv": "Active (", "KarmnJ08526+283.fit": "No labels"}
    for name, verdict in expected.items():
        star = gs.read_spectra(real_data / "rvs" / name)
        assert verdict in words(plotting.plot_summary(star, figure=Figure()))
