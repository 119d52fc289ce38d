import argparse
import pickle

import numpy as np
import pytest
from astropy.coordinates import Angle
from astropy.table import Table, vstack
from numpy.testing import assert_allclose, assert_array_equal
from teff_samples import CORE, as_vizier, outputs, solved_members

import gaiaspec_specutils as gs
from gaiaspec_specutils.cli.models import train_teff, validate_teff
from gaiaspec_specutils.teff.training import validation
from gaiaspec_specutils.teff.training.paper import stratified_split, train_paper_model
from gaiaspec_specutils.teff.training.recipe import precision_cut, train_teff_model
from gaiaspec_specutils.teff.training.references import load_references, seen_in_training


def command(module, *words):
    parser = argparse.ArgumentParser()
    module.add_arguments(parser)
    options = parser.parse_args(list(map(str, words)))
    return options.run(options)


def labelled(columns=None):
    table = solved_members()
    table["teff_ref"] = table["teff_true"] + np.random.default_rng(0).normal(0, 40, len(table))
    return table if columns is None else table["source_id", "teff_ref", *columns]


def apogee(stars):
    columns = {"GAIAEDR3_SOURCE_ID": stars["source_id"], "TEFF": stars["teff_ref"]}
    table = Table(columns)
    table["TEFF_ERR"], table["ASPCAPFLAG"] = 20.0, 2**60 + 4
    return table


def galah(stars):
    table = Table({"dr3_source_id": stars["source_id"], "teff": stars["teff_ref"] + 100})
    table["e_teff"], table["flag_sp"], table["flag_fe_h"], table["snr_c3_iraf"] = 40.0, 0, 0, 50.0
    return table


def test_surveys_are_cut_and_averaged_by_inverse_variance(archive):
    stars = labelled()[:10]
    stars.sort("source_id")
    archive.add_sources(stars)
    first, second = vstack([apogee(stars[:8]), apogee(stars[7:8])]), galah(stars[2:])
    first["ASPCAPFLAG"][0] += 2**23
    first["GAIAEDR3_SOURCE_ID"][1] = -9999
    second["flag_sp"][0], second["flag_fe_h"][1], second["snr_c3_iraf"][2] = 1, 1, 30
    lines = []
    result = load_references([first, second], report=lines.append)
    assert_array_equal(result["source_id"], stars["source_id"][2:])
    assert_allclose(
        result["teff_ref"] - stars["teff_ref"][2:], [0, 0, 0, 20, 20, 100 / 9, 100, 100], atol=1e-6
    )
    assert_allclose(result["bp_rp"], stars["bp_rp"][2:])
    assert sum(line.endswith("removes 1") for line in lines) == 5
    assert (
        load_references([first, second], common=True)["ref_survey"].tolist()
        == ["APOGEE_DR17+GALAH_DR3"] * 3
    )


@pytest.mark.parametrize("sexagesimal", [False, True])
def test_a_catalogue_of_positions_is_matched_within_two_arcseconds(archive, sexagesimal):
    stars = labelled()[:3]
    archive.add_sources(stars)
    rows = [0, 0, 1, 2]
    ra, dec = stars["ra"][rows], stars["dec"][rows] + np.array([1, -1, 0, 4]) / 3600
    if sexagesimal:
        ra, dec = Angle(ra, "deg").to_string("hour", sep=" "), Angle(dec, "deg").to_string(sep=":")
    pastel = Table({"RAJ2000": ra, "DEJ2000": dec, "Teff": [5000, 5200, 6000, 7000]})
    with pytest.warns(gs.MissingDataWarning):
        result = load_references([pastel])
    assert dict(result["source_id", "teff_ref"].iterrows()) == pytest.approx(
        {stars["source_id"][0]: 5100, stars["source_id"][1]: 6000}
    )


def test_train_then_validate_against_the_archive(archive, tmp_path, capsys):
    stars = labelled()
    archive.add_sources(stars)
    apogee(stars[:150]).write(tmp_path / "allStar.fits")
    galah(stars[150:300]).write(tmp_path / "galah.fits")
    apogee(stars).write(tmp_path / "check.fits")
    model_path, scores_path, plot = (tmp_path / name for name in ("m.json", "s.ecsv", "p.png"))
    train = (tmp_path / "allStar.fits", tmp_path / "galah.fits", "-o", model_path)
    assert command(train_teff, *train, "--thresholds", 400, 150, 250) == 0
    assert "snr_c3_iraf > 30: removes 0" in capsys.readouterr().err
    with pytest.raises(gs.InputError, match="--overwrite"):
        command(train_teff, *train)

    model = gs.TeffQualityModel.read(model_path)
    assert model.provenance["survey_offsets"] == {
        "APOGEE_DR17": 0,
        "GALAH_DR3": pytest.approx(100, abs=35),
    }
    flagged = gs.add_teff_quality(stars[300:], model=model)
    assert flagged["teff_quality"].max() == 3
    assert abs(np.ma.median((flagged["teff_corrected"] - flagged["teff_true"]).data)) < 30
    check = (tmp_path / "check.fits", "--model", model_path, "-o", scores_path, "--plot", plot)
    assert command(validate_teff, *check) == 0
    scores = Table.read(scores_path)
    assert scores["threshold"][:3].tolist() == [150, 250, 400]
    assert scores["stars"][0] == len(stars) - 300
    assert scores["auc"][0] > 0.75
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_the_same_seed_gives_the_same_model_and_training_stars_are_recognised():
    stars = load_references([labelled(CORE)])
    first, again, other = (train_teff_model(stars, seed=seed) for seed in (1, 1, 2))
    assert first.fingerprint == again.fingerprint != other.fingerprint
    assert gs.add_teff_quality(labelled(), model=first)["teff_in_domain"].mean() > 0.9
    with pytest.warns(gs.GaiaSpecWarning, match="trained on these stars"):
        validation.unseen_stars(first, stars)


def test_cross_validation_holds_out_whole_sky_cells():
    stars = load_references([labelled(CORE)])
    stars["teff_ref"] = stars["teff_gspphot"] + np.random.default_rng(0).normal(0, 200, len(stars))
    folds = validation.CrossValidation(stars, folds=3)
    for fold, model in enumerate(folds.models):
        seen = seen_in_training(stars, model.provenance)
        assert_array_equal(seen, folds.fold != fold)
        assert set(stars["sky_cell"][seen]).isdisjoint(stars["sky_cell"][~seen])
    scores = validation.score_table(stars, {"noise": folds.verdicts(stars)})
    assert scores["auc"][0] == pytest.approx(0.5, abs=0.1)
    assert scores["coverage"][0] == pytest.approx(0.68, abs=0.08)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table[:50], "at least 200 stars"),
        (lambda table: table["teff_ref"].fill(5000), "constant"),
        (lambda table: table["teff_ref"].fill(np.nan), "no star has"),
        (lambda table: table["source_id"].fill(2**60), "there are 1"),
        (lambda table: table.remove_column("teff_ref"), "lacks: teff"),
        (lambda table: table.remove_column("source_id"), "source_id column, or positions"),
        (
            lambda table: galah(table)["dr3_source_id", "teff", "flag_sp"],
            "e_teff, flag_fe_h, snr_c3",
        ),
    ],
)
def test_unusable_catalogues_get_a_message(change, message):
    table = labelled(CORE)
    with pytest.raises(gs.InputError, match=message):
        train_teff_model(load_references([change(table) or table]))


def test_scores_and_cuts_by_hand():
    good, score = np.array([1, 1, 0, 1, 0], bool), np.array([0.95, 0.75, 0.75, 0.35, 0.15])
    assert validation.area_under_curve(good, score) == pytest.approx(4.5 / 6)
    assert validation.calibration_error(good, score) == pytest.approx(
        (0.05 + 0.5 + 0.65 + 0.15) / 5
    )
    assert precision_cut(score, good, 0.75, np.ones(5)) == 0.35


def test_the_papers_split_is_stratified():
    strata = np.repeat([0, 1], [50, 200])
    part = stratified_split(strata, 0)
    assert [np.bincount(part[strata == n]).tolist() for n in (0, 1)] == [
        [30, 10, 10],
        [120, 40, 40],
    ]


@pytest.mark.parametrize("engine", ["lightgbm", "xgboost", "catboost"])
def test_the_papers_recipe(engine, tmp_path):
    for module in ("optuna", "imblearn", engine):
        pytest.importorskip(module)
    stars = load_references([labelled()])
    model, again = (train_paper_model(stars, engine=engine, trials=2, trees=12) for _ in range(2))
    assert model.fingerprint == again.fingerprint
    test = validation.unseen_stars(model, stars)
    assert len(test) == pytest.approx(0.2 * len(stars), abs=2)
    assert (
        validation.score_table(test, {engine: validation.apply_model(model, test)})["auc"][1] > 0.65
    )
    expected = outputs(gs.add_teff_quality(test, model=model))
    pickle.loads(pickle.dumps(model)).write(tmp_path / "model.json")
    assert_array_equal(outputs(gs.add_teff_quality(test, model=tmp_path / "model.json")), expected)


def test_real_catalogues(real_data, tmp_path):
    catalogue, folder = real_data / "teff" / "labelled.parquet", real_data / "teff"
    more = gs.read_table(folder / "labelled_more.parquet")
    gs.write_table(more[~more["in_labelled"]], tmp_path / "more.parquet")
    assert (
        command(train_teff, catalogue, tmp_path / "more.parquet", "-o", tmp_path / "model.json")
        == 0
    )
    stars = gs.read_table(folder / "unlabelled.parquet")[::100]
    rebuilt = gs.add_teff_quality(stars, model=tmp_path / "model.json")
    difference = rebuilt["teff_corrected"] - gs.add_teff_quality(stars)["teff_corrected"]
    assert np.ma.median(np.abs(difference.data)) < 25
    models = [word for n in (125, 250) for word in ("--model", folder / f"published_lgb{n}.txt")]
    assert command(validate_teff, catalogue, *models, "-o", tmp_path / "scores.ecsv") == 0
    assert_allclose(Table.read(tmp_path / "scores.ecsv")["auc"][:2], [0.666, 0.766], atol=0.003)
    with pytest.raises(gs.InputError, match="lacks: snr_c3_iraf"):
        load_references([real_data / "tables" / "galah_dr3_m67.csv"])


def test_gaias_own_temperature_is_no_reference(archive):
    gaia = solved_members()
    archive.add_sources(gaia)
    vizier = as_vizier(gaia)
    with pytest.raises(gs.InputError, match="Teff is Gaia's teff_gspphot"):
        load_references([vizier])
    assert archive.requests == []
    copied = labelled()
    copied["teff_ref"] = copied["teff_gspphot"].round()
    for catalogues in ([vizier["Source", "Teff"]], [copied], [labelled(), copied]):
        with pytest.raises(gs.InputError, match=f"catalogue_{len(catalogues)}.* equals teff_gsp"):
            load_references(catalogues)
