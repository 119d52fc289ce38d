import json
import pickle

import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from teff_samples import cluster, outputs, solved_members

import gaiaspec_specutils as gs
from gaiaspec_specutils.catalog.gaia import gaia_columns
from gaiaspec_specutils.catalog.schema import PAPER_COLUMNS
from gaiaspec_specutils.teff.classifiers import paper_matrix
from gaiaspec_specutils.teff.model import BUNDLED_PATH
from gaiaspec_specutils.teff.prediction import chance_within


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """Two files laid out like the authors', trained on the simulated cluster."""
    table, folder = solved_members(), tmp_path_factory.mktemp("published")
    matrix = paper_matrix(gaia_columns(table))[1]
    matrix[:, 10:12] = np.arange(len(matrix))[:, None] % 2
    for threshold in (125, 250):
        good = np.abs(table["teff_gspphot"] - table["teff_true"]).data < threshold
        data = lightgbm.Dataset(matrix, good, feature_name=[*PAPER_COLUMNS[:-1], "C*"])
        lightgbm.train({"verbose": -1}, data, 20).save_model(folder / f"lgb{threshold}.txt")
    return sorted(folder.iterdir())


def test_the_quick_trees_agree_with_lightgbm():
    model = gs.TeffQualityModel.read().estimator
    for part in (model.thermometer, *model.tiers.values()):
        for forest in (trees for name, trees in vars(part).items() if name.endswith("_trees")):
            booster = lightgbm.Booster(model_str=forest.text)
            codes = np.random.default_rng(0).integers(
                256, size=(booster.num_feature(), 900), dtype="u1"
            )
            expected = booster.predict(codes.T.astype(float), raw_score=True)
            assert_allclose(forest.predict(codes), expected, atol=1e-4)


def test_probabilities_are_students_t_with_a_68_percent_error():
    centre, error = np.array([0.0, 90.0, -400.0]), np.array([125.0, 60.0, 200.0])
    distribution = stats.t(4, centre, error / stats.t.ppf(stats.norm.cdf(1), 4))
    expected = distribution.cdf(125) - distribution.cdf(-125)
    assert_allclose(chance_within(centre, error, [125])[0], expected, atol=1e-4)


def test_a_model_survives_its_file_and_pickling(tmp_path):
    model, path = gs.TeffQualityModel.bundled(), tmp_path / "model.json"
    expected = outputs(gs.add_teff_quality(cluster()))
    model.write(path)
    assert path.stat().st_size < 3e6
    for copy in (gs.TeffQualityModel.read(path), pickle.loads(pickle.dumps(model))):
        assert copy.fingerprint == model.fingerprint
        assert_array_equal(outputs(gs.add_teff_quality(cluster(), model=copy)), expected)
    with pytest.raises(gs.InputError, match="exists"):
        model.write(path)


def test_a_damaged_file_is_refused_or_harmless(tmp_path):
    original, path = BUNDLED_PATH.read_bytes(), tmp_path / "model.json"
    generator, refused = np.random.default_rng(0), 0
    for attempt in range(30):
        content = bytearray(original)
        place = generator.integers(len(content) if attempt % 2 else 200)
        content[place] = generator.integers(256)
        path.write_bytes(content[: place if attempt % 5 == 0 else None])
        try:
            assert gs.TeffQualityModel.read(path).fingerprint == json.loads(original)["fingerprint"]
        except gs.InputError as error:
            refused += "model.json" in str(error)
    assert refused > 20
    path.write_text(json.dumps(json.loads(original) | {"version": 99}))
    with pytest.raises(gs.InputError, match="later gaiaspec"):
        gs.TeffQualityModel.read(path)


def test_contributions_add_up_and_name_the_cause():
    table = gs.GaiaTable(cluster()).with_teff_quality()
    why = table.explain_teff_quality()
    inside = table["teff_in_domain"]
    total = sum(why[name] for name in why.colnames if name.startswith("shift_"))
    correction = table["teff_corrected"] - table["teff_gspphot"]
    assert_allclose(total[inside], correction[inside], atol=0.05)
    accepted = table["teff_quality"].filled(0) > 0
    assert_array_equal(np.char.startswith(why["reason"], "within"), accepted)
    too_hot = (correction < -table["teff_corrected_error"]).filled(False) & (table["parallax"] > 1)
    assert too_hot.any()
    assert all("too hot" in reason for reason in why["reason"][too_hot & ~accepted])
    assert all("giant" in reason for reason in why["reason"][table["parallax"] < 1])


def test_published_files_give_lightgbms_own_scores(published, tmp_path):
    table = gs.add_teff_quality(cluster(), model=gs.TeffQualityModel.read(*published[::-1]))
    rows, matrix = paper_matrix(gaia_columns(table))
    for threshold, path in zip((125, 250), published, strict=True):
        expected = lightgbm.Booster(model_file=path).predict(matrix)
        assert_allclose(table[f"teff_prob_{threshold}"][rows], expected.clip(0, 1), atol=1e-6)
    assert table["teff_quality"].mask[table["teff_gspphot"].mask].all()
    assert table["teff_corrected"].mask.all()
    why = gs.TeffQualityModel.read(published).explain(table)
    assert_allclose(sum(why[name] for name in why.colnames[1:])[rows], expected)

    for path, levels in zip(published, ({0, 2}, {0, 1}), strict=True):
        alone = gs.add_teff_quality(table, model=path)
        assert set(alone["teff_quality"].data.compressed()) == levels
        assert sum(name.startswith("teff_prob") for name in alone.colnames) == 1
    windows = tmp_path / "renamed.txt"
    windows.write_bytes(published[0].read_bytes().replace(b"\n", b"\r\n"))
    assert gs.TeffQualityModel.read(windows, threshold=125).thresholds == (125,)
    with pytest.raises(gs.InputError, match="must hold its threshold"):
        gs.TeffQualityModel.read(windows)


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: len(text) // 2],
        lambda text: text.replace("num_leaves=", "num_leaves=1", 1),
        lambda text: text.replace("left_child=", "left_child=9", 1),
        lambda text: text.replace("split_feature=", "split_feature=99", 1),
        lambda text: text.replace("feature_names=ra ", "feature_names=age "),
    ],
)
def test_a_damaged_published_file_is_refused(published, tmp_path, damage):
    (tmp_path / "lgb125.txt").write_text(damage(published[0].read_text()))
    with pytest.raises(gs.InputError, match=r"lgb125\.txt"):
        gs.TeffQualityModel.read(tmp_path / "lgb125.txt")
