"""characterize_targets and gaiaspec star, on local files and on the stand-in archive."""

from pathlib import Path

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import Table, join
from gaia_samples import gaia_rows, model_stars
from numpy.testing import assert_allclose
from star_samples import numbers

import gaiaspec_specutils as gs
from gaiaspec_specutils.cli.main import main

HOSTS = Path(__file__).parents[2] / "examples" / "simulated_hosts"
FILES = {"photometry": HOSTS / "gaia.csv", "rvs": HOSTS / "rvs.parquet", "xp": HOSTS / "xp.parquet"}
OPTIONS = [word for name, path in FILES.items() for word in (f"--{name}", str(path))]
TEFF, RADIUS = [5650, 4800, 3650, 5100, 6050], [0.98, 4.6, 0.49, 0.78, 1.25]


@pytest.fixture(scope="module")
def hosts():
    return gs.characterize_targets(**FILES)


def assert_same(table, expected):
    for name in ("teff", "logg_error", "radius", "teff_xp", "activity_score", "teff_corrected"):
        assert_allclose(numbers(table[name]), numbers(expected[name]), rtol=2e-3, atol=2e-3)
    assert list(table["flags"]) == list(expected["flags"])


def test_each_star_gets_the_best_that_it_has(hosts):
    assert list(hosts["name"]) == [f"Sim-{n}" for n in range(1, 6)]
    assert list(hosts["labels_basis"]) == ["rvs,xp", "rvs,xp", "xp", "rvs,xp", "photometry"]
    flags = ["", "evolved", "no_abundances", "binary_candidate", "no_spectrum"]
    assert list(hosts["flags"]) == flags
    assert list(hosts["reliable"]) == [True, True, True, False, False]
    assert hosts["binary_evidence"][3] == "ruwe"
    for name, truth in (("teff", TEFF), ("radius", RADIUS)):
        assert np.all(np.abs(numbers(hosts[name]) - truth) < 2.5 * numbers(hosts[f"{name}_error"]))
    assert np.all(hosts["teff_error"][:2] < hosts["teff_rvs_error"][:2])


def test_the_archive_gives_what_local_files_do(archive, hosts):
    rows = Table.read(FILES["photometry"])
    rows["has_rvs"], rows["has_xp_sampled"] = np.isin(rows["source_id"], [21, 22, 24]), True
    rows["has_xp_continuous"], rows["teff_gspspec"] = False, 5555.0
    rows.remove_column("name")
    archive.add_sources(rows)
    archive.add_spectra(gs.read_spectra(FILES["rvs"]))
    archive.add_xp(gs.read_spectra(FILES["xp"], "xp"))
    archive.add_name("Sim-3", 23)
    targets = ["Sim-3", 21, "nowhere", "Gaia DR3 25", SkyCoord(291, 45, unit="deg"), 21]
    with pytest.warns(gs.MissingDataWarning, match="nowhere"):
        table = gs.characterize_targets(targets)
    assert_same(table[[0, 1, 3, 4, 5]], hosts[[2, 0, 4, 1, 0]])
    assert list(table["name"][:3]) == ["Sim-3", "Gaia DR3 21", "nowhere"]
    assert table["flags"][2] == "not_found" and not table["reliable"][2]
    assert table["teff"].mask[2] and table["source_id"].mask[2]
    assert numbers(table["teff_gspspec"])[0] == 5555


def test_targets_in_any_form_are_found_in_a_local_table(hosts, tmp_path):
    (tmp_path / "names.txt").write_text("sim-4\n\nSim-1\n")
    (tmp_path / "ids.txt").write_text("24\n21\n")
    for targets in (
        ["Sim-4", 21],
        ["293.0 +45.0", "19:20:00.0 +45:00:00"],
        SkyCoord([293, 290], [45, 45], unit="deg"),
        Table({"Name": ["Sim-4", "Sim-1"]}),
        Table({"source_id": [24, 21]}).to_pandas(),
        tmp_path / "names.txt",
        str(tmp_path / "ids.txt"),
    ):
        assert_same(gs.characterize_targets(targets, **FILES), hosts[[3, 0]])
    assert_same(gs.characterize_targets(FILES["photometry"], rvs=HOSTS, xp=HOSTS), hosts)


def test_spectra_of_two_stars_under_one_id_are_not_averaged():
    giant = gs.read_spectra(FILES["xp"], "xp")[1]
    giant.meta["source_id"] = 21
    row = gs.characterize_targets(21, **FILES | {"xp": giant})[0]
    assert "rvs_xp_conflict" in row["flags"] and not row["reliable"]
    assert row["labels_basis"] == "rvs" and abs(row["teff"].value - TEFF[0]) < 150


def test_a_colour_that_contradicts_the_spectra_is_flagged():
    rows = Table.read(FILES["photometry"])
    rows["bp_rp"] -= 0.25
    for spectra in ({"rvs": FILES["rvs"]}, {"xp": FILES["xp"]}):
        row = gs.characterize_targets(21, photometry=rows, **spectra)[0]
        assert "conflict" in row["flags"] and not row["reliable"]


def test_a_star_that_rvs_masks_gets_its_xp_labels(hosts):
    spectrum = gs.read_spectra(FILES["rvs"])[0]
    spectrum.meta["source_id"] = 23
    spectrum.data[:] = spectrum.data[::-1].copy()
    row = gs.characterize_targets("Sim-3", **FILES | {"rvs": spectrum})[0]
    assert row["labels_basis"] == "xp" and row["reliable"]
    assert row["teff"].value == pytest.approx(hosts["teff"][2].value)
    assert row["rvs_flags"].startswith(("poor_fit", "outside_model"))


def test_combined_labels_are_sharper_and_within_their_errors():
    truth = model_stars(60, (4600, 6200), (3.9, 5), seed=2)
    truth["extinction_g"] = 0.03
    rvs, xp = gs.simulate_rvs(truth, snr=60, seed=2), gs.XPModel.read().simulate(truth, seed=2)
    table = gs.characterize_targets(photometry=gaia_rows(truth, 0.03), rvs=rvs, xp=xp)
    assert np.mean(table["labels_basis"] == "rvs,xp") > 0.9
    for name in ("teff", "logg", "fe_h"):
        miss = np.abs(numbers(table[name]) - truth[name])
        assert np.mean(miss < numbers(table[f"{name}_error"])) > 0.6
    miss, alone = (np.abs(numbers(table[n]) - truth["teff"]) for n in ("teff", "teff_rvs"))
    assert np.median(miss) < np.median(alone)


def test_unusable_input_is_named():
    with pytest.raises(gs.InputError, match="name the targets"):
        gs.characterize_targets()
    with pytest.raises(gs.InputError, match="RVS spectra have duplicate source ids"):
        gs.characterize_targets(**FILES | {"rvs": [gs.read_spectra(FILES["rvs"])] * 2})
    with pytest.raises(gs.InputError, match="not a position"):
        gs.characterize_targets("290.0 +95.0", **FILES)
    with pytest.warns(gs.MissingDataWarning, match="none of the targets is among the RVS"):
        gs.characterize_targets(23, **FILES)


def test_the_command_prints_and_writes(hosts, tmp_path, capsys):
    assert main(["star", "Sim-2", *OPTIONS]) == 0
    assert "Sim-2" in capsys.readouterr().out
    for name in ("hosts.fits", "hosts.csv"):
        assert main(["star", *OPTIONS, "-o", str(tmp_path / name)]) == 0
        assert_same(gs.read_table(tmp_path / name), hosts)
    assert main(["star", *OPTIONS, "-o", str(tmp_path / "hosts.tex")]) == 0
    assert "Sim-1" in (tmp_path / "hosts.tex").read_text()
    assert main(["star", *OPTIONS, "-o", str(tmp_path / "hosts.mrt")]) == 0
    written = Table.read(tmp_path / "hosts.mrt", format="ascii.mrt")
    assert_allclose(written["radius"], numbers(hosts["radius"]), rtol=0.01)
    listed = str(tmp_path / "hosts.csv")
    assert main(["star", listed, *OPTIONS, "-o", listed, "--overwrite"]) == 1


def test_a_saved_result_can_be_run_again_and_counts_nothing_twice(hosts, tmp_path):
    gs.write_table(hosts, tmp_path / "hosts.ecsv")
    again = gs.characterize_targets(tmp_path / "hosts.ecsv", rvs=HOSTS, xp=HOSTS)
    assert_same(again, hosts)
    xp = gs.read_spectra(FILES["xp"], "xp")
    rows, fits = Table.read(FILES["photometry"])[:4], gs.fit_xp(xp)
    joined = join(fits, rows, "source_id")
    for run, name in (
        (lambda table: gs.add_teff_quality(table, xp=xp), "teff_corrected_error"),
        (lambda table: gs.fit_xp(xp, photometry=table), "extinction_g_error"),
    ):
        assert_allclose(numbers(run(joined)[name]), numbers(run(rows)[name]), rtol=1e-4)
    with pytest.raises(gs.InputError, match="not XP's"):
        gs.add_teff_quality(rows, xp=hosts)


def test_a_row_without_an_id_is_found_by_position_or_name_and_a_wrong_id_is_not(hosts):
    listed = Table({"name": ["Sim-1", "b", "Sim-3", "typo"], "ra": [0, 291, np.nan, 0]})
    listed["dec"], listed["source_id"] = 45.0, np.ma.masked_equal([21, 0, 0, 999], 0)
    table = gs.characterize_targets(listed, **FILES)
    assert_same(table[:3], hosts[:3])
    assert "not_found" in table["flags"][3]
    assert gs.characterize_targets("290 +45", **FILES)["source_id"][0] == 21


def test_pasted_punctuation_survives_in_a_machine_readable_table(hosts, tmp_path):
    table = hosts[:2]
    table["name"] = ["BD\N{MINUS SIGN}10 3166", "Teegarden\N{RIGHT SINGLE QUOTATION MARK}s"]
    gs.write_table(table, tmp_path / "hosts.mrt")
    written = Table.read(tmp_path / "hosts.mrt", format="ascii.mrt")
    assert list(written["name"]) == ["BD-10 3166", "Teegarden's"]
