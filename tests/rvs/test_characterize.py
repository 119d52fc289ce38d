from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table
from pair_samples import binaries, copies, flagged, with_emission
from star_samples import GIANT, label_array, numbers, population, rebuilt

import gaiaspec_specutils as gs
from gaiaspec_specutils.rvs.diagnostics.limits import typical_ranges
from gaiaspec_specutils.training.mismatch import imperfect, observed
from gaiaspec_specutils.training.thresholds import calibrate_diagnostics


@pytest.fixture(scope="module")
def mixed():
    """Quiet, active, binary, giant and empty."""
    stars = [copies(), with_emission(copies(), 0.03), binaries(40), copies(GIANT), copies()]
    flux = np.vstack([star.data for star in stars])
    flux[-1] = np.nan
    return rebuilt(stars[0], flux=flux, error=np.vstack([s.uncertainty.array for s in stars]))


@pytest.fixture(scope="module")
def training():
    labels = population(600, seed=4)[::2]
    return gs.simulate_rvs(labels, snr=200, seed=4), labels


def with_thresholds(model, thresholds):
    return gs.CannonModel(replace(model.core, thresholds=dict(model.thresholds) | thresholds))


def test_each_kind_of_star_gets_its_flags(mixed):
    table = gs.characterize(mixed)
    assert list(table["flags"][[0, 1, 3, 4]]) == [
        "",
        "active",
        "evolved,no_binary_verdict",
        "no_data",
    ]
    assert list(flagged(table, "binary_candidate")) == [False, False, True, False, False]
    assert list(table["reliable"]) == [True, True, False, True, False]
    assert all(table[name].info.description for name in table.colnames)


@pytest.mark.parametrize("function", [gs.fit_labels, gs.calcium_activity, gs.fit_binary])
def test_it_agrees_with_the_separate_functions(mixed, function):
    whole, part = gs.characterize(mixed), function(mixed)
    for name in set(whole.colnames) & set(part.colnames) - {"flags", "reliable"}:
        np.testing.assert_allclose(numbers(part[name]), numbers(whole[name]), rtol=1e-4)


def test_a_star_does_not_depend_on_its_neighbours(mixed):
    together = gs.characterize(mixed)
    for row in range(5):
        alone = gs.characterize(mixed[row])
        assert alone["flags"][0] == together["flags"][row]
        for name, tolerance in (("delta_chi2", 0.3), ("ew_854", 1e-5)):
            expected = numbers(together[name])[row]
            np.testing.assert_allclose(numbers(alone[name]), expected, atol=tolerance)


@pytest.mark.parametrize("extension", ["ecsv", "fits", "parquet"])
def test_masks_survive_a_file(mixed, tmp_path, extension):
    table, path = gs.fit_binary(mixed), tmp_path / f"pairs.{extension}"
    gs.write_table(table, path)
    np.testing.assert_allclose(numbers(gs.read_table(path)["teff_2"]), numbers(table["teff_2"]))


def test_the_thresholds_are_the_models(mixed):
    strict = with_thresholds(gs.CannonModel.read(), {"active_floor": 1, "binary_delta_chi2": 1e6})
    table = gs.characterize(mixed, model=strict)
    assert not np.any(flagged(table, "active") | flagged(table, "binary_candidate"))


def test_few_imperfect_single_stars_raise_an_alarm():
    rng, labels = np.random.default_rng(8), label_array(population(1000, 8, (3, 30))[::2])
    spectra = imperfect(gs.CannonModel.read(), labels, rng.normal(0, 0.003, 500), rng)
    table = gs.characterize(observed(spectra, np.geomspace(20, 500, 500), rng))
    assert flagged(table, "binary_candidate").mean() <= 0.01
    assert flagged(table, "active").mean() <= 0.01


def test_the_papers_method_gives_the_papers_metrics(training):
    model = gs.CannonModel.train(*training, method="paper")
    spectra = [copies(snr=80), with_emission(copies(snr=80), 0.03), binaries(30, snr=300)]
    table = gs.characterize(spectra, model=model)
    assert list(flagged(table, "active")) == [False, True, False]
    assert 200 < table["chi2_ca"][0] < 450  # About one for each of its 297 pixels.
    np.testing.assert_allclose(numbers(table["binary_score"]), numbers(table["delta_chi2"]) / 1000)
    assert table["delta_chi2"][0] < 100 < table["delta_chi2"][2]


@pytest.mark.parametrize(
    ("names", "tested"), [(["teff", "logg", "fe_h"], True), (["teff", "fe_h", "vbroad"], False)]
)
def test_a_model_with_other_labels_does_what_it_can(training, names, tested):
    model = gs.CannonModel.train(*training, label_names=names)
    spectra = with_emission(training[0][:3], 0.04)
    assert flagged(gs.characterize(spectra, model=model), "active").all()
    table = gs.fit_binary(spectra, model=model, all_pairs=True)
    assert np.all(np.isfinite(numbers(table["teff_2"])) == tested)


def test_calibration_on_given_stars_ignores_a_few_impostors(training):
    model = gs.CannonModel.read()
    impostors = [binaries(40, count=5), with_emission(copies(count=5), 0.04)]
    model = with_thresholds(model, calibrate_diagnostics(model, [training[0], *impostors]))
    assert flagged(gs.characterize(binaries(20, seed=1), model=model), "binary_candidate")
    assert flagged(gs.characterize(with_emission(copies(), 0.02), model=model), "active")
    low, middle, high = typical_ranges(model)["delta_chi2"]
    assert 0 <= low < middle < high < 20


def test_calibration_on_simulated_stars_follows_their_spread(training):
    model, labels = gs.CannonModel.read(), training[1][:200]
    narrow = calibrate_diagnostics(model, labels=labels, core_spread=0.002)
    wide = calibrate_diagnostics(model, labels=labels, core_spread=0.012)
    assert wide["active_floor"] > 1.5 * narrow["active_floor"]
    assert narrow["binary_noise"] > 3
    assert calibrate_diagnostics(model, labels=labels[:10]) == {}


def test_real_rvs_stars(real_data):
    names = ["GaiaDR3-3174658066485297152", "Kepler-409", "KOI-001", "HD176650"]
    table = gs.characterize(gs.read_spectra([real_data / "rvs" / f"{n}.csv" for n in names]))
    assert list(flagged(table, "active")) == [True, False, False, False]
    assert all(table[name][0] < 0 for name in ("ew_850", "ew_854", "ew_866"))
    assert not flagged(table, "binary_candidate").any()
    assert flagged(table, "evolved")[3]


def test_real_stars_from_other_instruments(real_data):
    folder = real_data / "other-instruments"
    names = Table.read(folder / "labels.csv")["name"]
    spectra = gs.read_spectra([folder / f"{name}.csv" for name in names])
    table = gs.characterize(spectra, resolving_power=11500)
    assert list(names[flagged(table, "active")]) == ["DSTucA_HRS"]
    assert not flagged(table, "binary_candidate").any()
