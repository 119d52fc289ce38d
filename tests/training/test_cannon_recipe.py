"""Survey presets, their cuts, the removal of binaries, and the scores."""

import matplotlib.figure
import numpy as np
import pytest
from astropy.table import Table, vstack
from star_samples import LABELS, numbers
from survey_samples import dwarfs, galah_dr3, measured, observe

import gaiaspec_specutils as gs
from gaiaspec_specutils.plotting.validation import plot_label_validation, plot_one_to_one
from gaiaspec_specutils.training.recipe import train_survey_model
from gaiaspec_specutils.training.stars import load_stars
from gaiaspec_specutils.training.surveys import NO_CUTS, Cuts, load_catalogue
from gaiaspec_specutils.training.validation import compare_labels, score_labels


@pytest.fixture
def labels():
    table = dwarfs(30)
    table["logg"] = 4.4
    return table


def test_each_galah_cut_removes_its_star_and_says_so(labels):
    table, lines = galah_dr3(labels), []
    faults = {
        "snr_c3_iraf": 99,
        "flag_sp": 1,
        "flag_fe_h": 2,
        "flag_alpha_fe": 1,
        "vbroad": np.nan,
        "e_teff": 151,
        "logg": 3.9,
        "ruwe_dr2": 1.5,
        "dr3_source_id": -1,
    }
    for row, (name, value) in enumerate(faults.items()):
        table[name][row] = value
    cuts = Cuts(binaries=labels["source_id"][9:10])
    stars = load_catalogue(table, cuts=cuts, report=lines.append)
    assert stars["source_id"].tolist() == labels["source_id"][10:].tolist()
    assert stars.meta["labels"] == list(LABELS)
    assert "GALAH DR3" in lines[0]
    assert sum(line.endswith("removes 1") for line in lines) == 10


def test_galah_dr4(labels):
    table = galah_dr3(labels)
    old = ["dr3_source_id", "alpha_fe", "flag_alpha_fe", "vbroad", "snr_c3_iraf"]
    table.rename_columns(old, ["gaiadr3_source_id", "mg_fe", "flag_mg_fe", "vsini", "snr_px_ccd3"])
    table["flag_mg_fe"][0] = 1
    stars = load_catalogue(table)
    assert len(stars) == 29
    assert stars.meta["labels"] == ["teff", "logg", "fe_h", "mg_fe", "vsini"]


def test_apogee_keeps_the_best_of_a_stars_rows(labels):
    names = ["GAIAEDR3_SOURCE_ID", "TEFF", "LOGG", "FE_H", "ALPHA_M", "VSINI"]
    table = Table(labels, names=names)
    table["SNR"], table["TEFF_ERR"], table["ASPCAPFLAG"] = 150.0, 20.0, np.int64(2**60 + 2**7)
    table["ASPCAPFLAG"][0] += 2**23
    table["VSINI"][1] = -9999.99
    table = vstack([table, table[2:3]])
    table["SNR"][-1], table["TEFF"][-1] = 300, 5001
    stars = load_catalogue(table)
    assert sorted(stars["source_id"]) == labels["source_id"][2:].tolist()
    assert (stars["teff"][-1], stars["teff_error"][-1]) == (5001, 20)


def test_a_plain_table_is_read_in_any_spelling(labels):
    table = Table(labels[labels.colnames[:4]], names=["Source", "Teff", "logg", "[Fe/H]"])
    table["e_[Fe/H]"] = 0.05
    stars = load_catalogue(table)
    assert stars.colnames == ["source_id", "teff", "logg", "fe_h", "fe_h_error"]
    np.testing.assert_array_equal(stars["fe_h"], labels["fe_h"])
    with pytest.raises(gs.InputError, match="duplicate source ids"):
        load_catalogue(vstack([table, table[:1]]))
    with pytest.raises(gs.InputError, match="none passes the cuts"):
        load_catalogue(table, cuts=Cuts(min_logg=5))


def test_the_real_galah_extract_is_told_what_it_lacks(real_data):
    lacking = "alpha_fe, vbroad, flag_alpha_fe, snr_c3_iraf"
    with pytest.raises(gs.InputError, match=f"galah_dr3_m67.csv: .*GALAH DR3.* {lacking}"):
        load_catalogue(real_data / "tables" / "galah_dr3_m67.csv")


def test_given_spectra_are_matched_by_id_and_cut_on_their_own_noise(labels):
    spectra, lines = observe(labels, snr=np.r_[50, np.full(29, 140)])[:-1], []
    spectra.flux[1] = np.nan
    stars = load_stars(labels[::-1], spectra, report=lines.append)
    assert stars.table["source_id"].tolist() == stars.spectra.source_id.tolist()
    np.testing.assert_array_equal(stars.table["teff"], labels["teff"][2:-1])
    assert any("ruwe < 1.4: not applied" in line for line in lines)


def test_cleaning_removes_detectable_binaries_and_few_single_stars():
    truth = dwarfs(220, seed=1)
    spectra = observe(truth, seed=1, companions=20)
    detectable = numbers(gs.fit_binary(spectra[200:])["binary_score"]) > 1
    trained = train_survey_model(load_stars(measured(truth), spectra, cuts=NO_CUTS))
    removed = ~np.isin(truth["source_id"], trained.stars.table["source_id"])
    assert detectable.sum() >= 3
    assert removed[200:][detectable].all()
    assert removed[:200].mean() < 0.02
    assert {"binary_misfit", "active_floor"} <= trained.model.thresholds.keys()
    assert len(trained.cross_validate()) == len(trained.stars.table)

    upper = measured(truth)
    upper.rename_columns(upper.colnames, [name.upper() for name in upper.colnames])
    model = gs.CannonModel.train(spectra, upper)
    assert model.provenance["removed_by_fit"] == removed.sum()
    fits = [gs.characterize(spectra[195:205], model=each) for each in (model, trained.model)]
    for name in ("teff", "logg_error", "binary_score"):
        assert fits[0][name].unit == fits[1][name].unit
        np.testing.assert_allclose(numbers(fits[0][name]), numbers(fits[1][name]))


@pytest.fixture(scope="module")
def compared():
    """Fits that are 30 K too hot and otherwise exact, one of them masked."""
    reference = dwarfs(40)
    spectra = observe(reference, snr=np.repeat([40, 150], 20))
    spectra.flux[0] = np.nan
    fits = gs.fit_labels(spectra)
    fits["teff"][1:] = (reference["teff"][1:] + 30) * fits["teff"].unit
    fits["teff_error"][1:] = np.repeat([10, 29], [19, 20]) * fits["teff"].unit
    reference["e_teff"], reference["teff_gspphot"] = 10.0, reference["teff"] - 100
    return compare_labels(fits, reference[::-1])


def test_scores_by_source_and_signal_to_noise(compared):
    scores = score_labels(compared)
    rows = {(row["source"], row["snr"]): row for row in scores[scores["label"] == "teff"]}
    overall = rows["Cannon", "all"]
    assert (overall["stars"], overall["unlabelled"], overall["unit"]) == (39, 1, "K")
    assert (overall["bias"], overall["rms"]) == pytest.approx((30, 30))
    assert rows["Cannon", "25 to 50"]["coverage"] == 0
    assert rows["Cannon", "100 to 200"]["coverage"] == 1
    assert (rows["GSP-Phot", "all"]["stars"], rows["GSP-Phot", "all"]["bias"]) == (39, -100)
    assert rows["GSP-Phot", "all"]["coverage"] is np.ma.masked


def test_figures_show_the_stars_and_their_scores(compared):
    figure = plot_label_validation(compared, figure=matplotlib.figure.Figure())
    assert len(figure.axes) == 6
    assert [len(points.get_offsets()) for points in figure.axes[0].collections] == [19, 20]
    assert (
        "bias \N{MINUS SIGN}100, rms 100" in figure.axes[-1].get_legend().get_texts()[0].get_text()
    )
    with pytest.raises(gs.InputError, match="no logg from GSP-Spec"):
        plot_one_to_one(compared, "logg", "GSP-Spec", ax=figure.axes[0])


def test_placeholders_and_gross_outliers_are_cut():
    truth, lines = dwarfs(120), []
    table = truth.copy()
    table["fe_h"][0], table["teff"][1], table["teff"][2] = -9.99, 0, 99999
    stars = load_stars(table, observe(truth), cuts=NO_CUTS, report=lines.append)
    trained = train_survey_model(stars, remove_binaries=False, report=lines.append)
    assert trained.stars.table["source_id"].tolist() == truth["source_id"][3:].tolist()
    assert sum(line.endswith("removes 1") for line in lines) == 3
