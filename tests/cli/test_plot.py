"""``gaiaspec plot``."""

import re

import pytest
import xp_samples
from archive_samples import A, B
from plot_samples import EXAMPLES, spectra, words, xp_spectra
from star_samples import GIANT, rebuilt

from gaiaspec_specutils import simulate_rvs
from gaiaspec_specutils.cli.main import main
from gaiaspec_specutils.io import write_spectra
from gaiaspec_specutils.plotting import pages

DWARF, STARS = EXAMPLES / "simulated_dwarf.csv", EXAMPLES / "simulated_stars.parquet"


def plot(*arguments):
    return main(["plot", *map(str, arguments)])


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture
def drawn(monkeypatch):
    """The text of each page, which is saved in place of its slow rendering."""
    texts = []

    def save(figure, path, **options):
        texts.append(words(figure))
        path.write_text(texts[-1], encoding="utf-8")

    monkeypatch.setattr(pages.Figure, "savefig", save)
    return texts


def test_a_pdf_has_a_page_for_each_star(tmp_path, capsys):
    assert plot(STARS, "-o", tmp_path / "stars.PDF") == 0
    assert len(re.findall(rb"/Type /Page\b", (tmp_path / "stars.PDF").read_bytes())) == 4
    assert capsys.readouterr().err == f"4 pages written to {tmp_path / 'stars.PDF'}\n"


def test_one_star_gets_the_png_that_was_named(tmp_path):
    assert plot(DWARF, "-o", tmp_path / "star.png") == 0
    assert names(tmp_path) == ["star.png"]
    assert (tmp_path / "star.png").read_bytes().startswith(b"\x89PNG")


def test_files_are_named_safely_and_apart(tmp_path, drawn):
    inputs = [tmp_path / name for name in ("a $b^$.csv", "A;B.csv")]
    for path in inputs:
        write_spectra(rebuilt(spectra()["giant"]), path)
    assert plot(DWARF, DWARF, *inputs, "-o", tmp_path / "out") == 0
    assert names(tmp_path / "out") == ["1.png", "1_2.png", "A_B_2.png", "a_b.png"]
    assert "A;B" in (tmp_path / "out" / "A_B_2.png").read_text(encoding="utf-8")


def test_nothing_is_replaced_or_begun_unasked(tmp_path, capsys, drawn):
    kept = tmp_path / "star_4.png"
    kept.write_text("mine")
    assert plot(STARS, "-o", tmp_path / "star.png") == 1
    assert "star_4.png exists" in capsys.readouterr().err
    assert not drawn and names(tmp_path) == ["star_4.png"] and kept.read_text() == "mine"
    assert plot(STARS, "-o", tmp_path / "star.png", "--overwrite") == 0
    assert "Source 4" in kept.read_text(encoding="utf-8")


def test_unusable_inputs_are_named_and_the_rest_drawn(tmp_path, capsys, drawn):
    (tmp_path / "empty.csv").touch()
    write_spectra(spectra()["dwarf"][:200], tmp_path / "short.csv")
    bad = [tmp_path / name for name in ("empty.csv", "absent.fits", "short.csv")]
    bad.append(EXAMPLES / "simulated_cluster.csv")
    assert plot(*bad, DWARF, "-o", tmp_path / "out.png") == 1
    errors = capsys.readouterr().err
    assert all(errors.count(f"error: {path}: ") == 1 for path in bad)
    assert len(drawn) == 1 and (tmp_path / "out_1.png").exists()


def test_no_file_is_written_if_no_star_can_be_read(tmp_path):
    assert plot(tmp_path / "absent.csv", "-o", tmp_path / "out.pdf") == 1
    assert not names(tmp_path)


def test_xp_files_get_xp_plots(tmp_path, drawn):
    write_spectra(xp_spectra(2), tmp_path / "xp.ecsv")
    assert plot(tmp_path / "xp.ecsv", "-o", f"{tmp_path}/run.1/") == 0
    assert names(tmp_path / "run.1") == ["11_xp.png", "12_xp.png"]
    assert "Source 12" in drawn[1] and "No labels" in drawn[1] and "Residual" in drawn[1]


def test_xp_spectra_are_fetched_for_ids_and_fitted(tmp_path, drawn, archive, capsys):
    archive.add_xp(xp_samples.simulated(xp_samples.GIANT | {"source_id": A}))
    assert plot(A, "--product", "xp", "-o", tmp_path / "star.png") == 0
    assert f"Source {A}" in drawn[0] and "Reliable" in drawn[0] and "$A_G$" in drawn[0]
    assert plot(DWARF, "--product", "xp", "-o", tmp_path / "rvs.png") == 1
    assert "not an XP spectrum" in capsys.readouterr().err


def test_photometry_constrains_and_names_the_stars(tmp_path, drawn):
    hosts = EXAMPLES / "simulated_hosts"
    options = "--photometry", hosts / "gaia.csv", "--no-isochrone-prior"
    assert plot(hosts / "rvs.parquet", *options, "-o", tmp_path / "out") == 0
    assert "Sim-1  ·  Source 21" in drawn[0]
    assert "parallax" in drawn[0] and "isochrone prior" not in drawn[0]


def test_one_star_is_titled_by_its_file_or_as_asked(tmp_path, drawn, capsys):
    assert plot(DWARF, "-o", tmp_path / "a.png") == 0
    assert plot(DWARF, "--name", "18 Sco", "-o", tmp_path / "b.png") == 0
    assert "simulated_dwarf  ·  Source 1" in drawn[0] and "18 Sco  ·  Source 1" in drawn[1]
    assert plot(STARS, "--name", "18 Sco", "-o", tmp_path / "c.png") == 1
    assert "--name is for one star" in capsys.readouterr().err


def test_fit_options_reach_the_fit(tmp_path, drawn):
    assert plot(DWARF, "--medium", "air", "-o", tmp_path / "air.png") == 0
    assert re.search(r"^8[123]\.\d+ ±", drawn[0], re.MULTILINE)


def test_the_limit_counts_the_stars_of_all_inputs(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(pages, "MAX_PAGES", 4)
    assert plot(STARS, DWARF, "-o", tmp_path / "out") == 1
    assert "limit of 4 pages" in capsys.readouterr().err
    assert not names(tmp_path)


@pytest.mark.parametrize(
    ("output", "message"),
    [("a.jpg", "must be a .pdf"), ("no/a.png", "does not exist"), ("old.pdf", "exists")],
)
def test_the_output_is_checked_first(tmp_path, capsys, output, message):
    (tmp_path / "old.pdf").touch()
    assert plot(tmp_path / "absent.csv", "-o", tmp_path / output) == 1
    errors = capsys.readouterr().err
    assert message in errors and "absent" not in errors


@pytest.mark.filterwarnings("always::gaiaspec_specutils.MissingDataWarning")
def test_ids_are_fetched_and_a_missing_star_gets_an_empty_page(archive, tmp_path, capsys, drawn):
    archive.add_spectra(simulate_rvs(GIANT | {"source_id": A}, seed=1))
    assert plot(B, A, "-o", tmp_path / "out") == 0
    assert names(tmp_path / "out") == [f"{A}.png", f"{B}.png"]
    assert "no_data" in drawn[0] and "evolved" in drawn[1]
    assert f"no RVS spectrum for {B}" in capsys.readouterr().err
