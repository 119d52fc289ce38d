"""The one-page summary, and the files that it is written to."""

import matplotlib.pyplot as plt
import pytest
from astropy import units as u
from matplotlib.figure import Figure
from matplotlib.text import Text
from plot_samples import fits, spectra, words
from star_samples import rebuilt

import gaiaspec_specutils as gs
from gaiaspec_specutils import plotting
from gaiaspec_specutils.rvs.diagnostics.combined import Examination


def page(kind, **options):
    return plotting.plot_summary(fits()[kind], figure=Figure(), **options)


def heading(figure):
    return [text.get_text() for text in figure.texts]


def test_labels_are_given_with_their_total_errors():
    star, texts = fits()["giant"], heading(page("giant"))
    assert texts[:3] == ["Source 2", "Reliable", "evolved (off the main sequence)"]
    assert f"{star.value('teff'):.0f} ± {star.value('teff_error'):.0f}" in texts


def test_a_binary_is_not_reliable_and_gets_both_stars():
    texts = heading(page("binary"))
    assert texts[1] == "Not reliable"
    assert f"secondary {fits()['binary'].value('teff_2'):.0f} ±" in "".join(texts)


@pytest.mark.parametrize("kind", ["nonsense", "blank"])
def test_withheld_labels_appear_nowhere(kind):
    figure = page(kind)
    figure.draw_without_rendering()
    assert heading(figure)[:2] == ["Star without an id", "No labels"]
    assert "±" not in words(figure) and "nan" not in words(figure)


def test_a_flux_unit_is_written_once():
    figure = plotting.plot_summary(rebuilt(spectra()["dwarf"], unit=u.Jy), figure=Figure())
    shown = [text.get_text() for text in figure.findobj(Text) if text.get_visible()]
    assert sum("Jy" in text for text in shown) == 1


def test_a_star_is_fitted_once_for_its_page(monkeypatch):
    calls, examine = [], Examination.__post_init__
    monkeypatch.setattr(Examination, "__post_init__", lambda self: calls.append(examine(self)))
    plotting.plot_summary(spectra()["dwarf"], figure=Figure())
    assert len(calls) == 1


def test_a_name_is_never_markup_and_stays_on_the_page():
    figure = page("binary", name="folder/" * 30 + "a $\\nonsense^$\nb.csv")
    figure.draw_without_rendering()
    assert heading(figure)[0].endswith("a $\\nonsense^$?b.csv")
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
