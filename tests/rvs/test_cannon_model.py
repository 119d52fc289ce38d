"""The model, its file, and simulation."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from astropy import units as u
from astropy.table import QTable, Table
from star_samples import DWARF, GIANT, population

import gaiaspec_specutils as gs


@pytest.fixture(scope="module")
def model():
    return gs.CannonModel.read()


def test_labels_in_any_form_give_the_same_spectrum(model):
    expected = model(**DWARF).data
    with_units = DWARF | {"teff": 5.6 * u.kK, "vbroad": 9000 * u.m / u.s}
    for labels in (DWARF, list(DWARF.values()), Table([DWARF])[0], with_units):
        np.testing.assert_allclose(model(labels).data, expected, atol=1e-6)
    for labels in (QTable([DWARF, GIANT]), Table([DWARF, GIANT]).to_pandas()):
        np.testing.assert_allclose(model(labels).data[0], expected, atol=1e-5)


def test_calcium_lines_lie_at_their_vacuum_wavelengths(model):
    spectrum = model(DWARF)
    deepest = spectrum.spectral_axis[np.argmin(spectrum.data)]
    assert deepest.to_value(u.nm) == pytest.approx(854.44, abs=0.011)


@pytest.mark.parametrize(
    ("name", "start", "end"),
    [("teff", 3500, 7500), ("logg", 2.5, 4.6), ("fe_h", -2.0, 0.4), ("vbroad", 0, 150)],
)
def test_spectra_have_no_jump_between_regimes(model, name, start, end):
    star = DWARF | {"teff": 5000, "logg": 4.5, "fe_h": -0.3, "alpha_fe": 0.15}
    flux = model(star | {name: np.linspace(start, end, 600)}).data
    assert np.abs(np.diff(flux, n=2, axis=0)).max() < 3e-4


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"teff": 5000}, "lack logg"),
        (DWARF | {"teff": 20_000}, "teff is 20000"),
        (DWARF | {"fe_h": np.nan}, "fe_h is nan"),
        (DWARF | {"vbroad": -3}, "vbroad is -3"),
        (DWARF | {"teff": 5 * u.m}, "teff. must hold numbers in K"),
        (DWARF | {"teff": [5000, 5100], "logg": [4, 4.1, 4.2]}, "differ in length"),
        (DWARF | {"source_id": [128, 256]}, "2 source ids for 1"),
    ],
)
def test_bad_labels_are_named(model, labels, message):
    with pytest.raises(gs.InputError, match=message):
        model(labels)


def test_density_is_low_where_no_stars_are(model):
    assert model.log_density(DWARF) > model.log_density(DWARF | {"teff": 3600, "logg": 3.0}) + 2


def test_file_round_trip_keeps_everything(model, tmp_path):
    changed = model.with_settings(continuum_degree=2)
    changed.write(tmp_path / "my.model")
    again = gs.CannonModel.read(tmp_path / "my.model")
    assert again.fingerprint == changed.fingerprint != model.fingerprint
    assert again.settings == changed.settings
    np.testing.assert_array_equal(again(GIANT).data, model(GIANT).data)
    with pytest.raises((gs.InputError, FileExistsError), match="overwrite"):
        model.write(tmp_path / "my.model")


def test_a_newer_format_is_refused(model, tmp_path):
    model.write(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as file:
        arrays = dict(file)
    arrays["header"] = json.dumps(json.loads(arrays["header"].item()) | {"version": 99})
    np.savez(tmp_path / "newer.npz", **arrays)
    with pytest.raises(gs.InputError, match="format 99 is newer"):
        gs.CannonModel.read(tmp_path / "newer.npz")


def test_a_damaged_file_gives_an_error_or_the_same_model(model, tmp_path):
    model.write(tmp_path / "model.npz")
    content = (tmp_path / "model.npz").read_bytes()
    rng = np.random.default_rng(0)
    refused = 0
    for trial in range(40):
        damaged = bytearray(content)
        place = rng.choice([rng.integers(200), rng.integers(len(content)), -rng.integers(1, 1200)])
        damaged[place] ^= rng.integers(1, 256)
        (tmp_path / "damaged.npz").write_bytes(damaged[:place] if trial % 4 == 0 else damaged)
        try:
            assert gs.CannonModel.read(tmp_path / "damaged.npz").fingerprint == model.fingerprint
        except gs.InputError as error:
            assert "damaged.npz" in str(error)
            refused += 1
    assert refused > 20


def test_simulated_noise_is_correlated_like_that_of_rvs(model):
    labels = population(60)
    stars = gs.simulate_rvs(labels, snr=50, seed=0)
    noise = (stars.data - model(labels).data) / stars.uncertainty.array
    lags = [np.mean(noise * np.roll(noise, lag, axis=1)) for lag in range(5)]
    np.testing.assert_allclose(lags, [1, 0.79, 0.38, 0.10, 0.01], atol=0.025)
    np.testing.assert_array_equal(stars.data, gs.simulate_rvs(labels, snr=50, seed=0).data)


@pytest.mark.parametrize("snr", [0, -1, np.nan, [10, 20, 30]])
def test_bad_snr_is_refused(snr):
    with pytest.raises(gs.InputError, match="snr"):
        gs.simulate_rvs(population(2), snr=snr)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"noise": "indepedent"}, "one of auto, rvs, measured, independent"),
        ({"penalty": "Wall"}, "one of wall, paper"),
        ({"continuum_degree": 2.5}, "a whole number"),
        ({"clip": -1}, "1 or more"),
        ({"masked": (850.0, 851.0)}, r"\(lower, upper\)"),
        ({"continum_degree": 3}, "not a setting; they are band"),
    ],
)
def test_a_mistaken_setting_is_refused(model, change, message):
    with pytest.raises(gs.InputError, match=message):
        model.with_settings(**change)


def test_a_path_may_start_at_home(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    small = gs.CannonModel.read(Path(__file__).parents[1] / "stored" / "cannon_1.npz")
    small.write("~/m.npz")
    assert gs.CannonModel.read("~/m.npz").fingerprint == small.fingerprint


def test_a_model_spectrum_can_be_written(model, tmp_path):
    spectrum = model(DWARF)
    spectrum.write(tmp_path / "model.fits")
    np.testing.assert_allclose(
        gs.read_spectra(tmp_path / "model.fits").data[0], spectrum.data, 1e-6
    )


def test_best_fits_keep_their_ids_also_through_a_pickle():
    truth = population(3)
    stack = gs.simulate_rvs(truth, seed=0)
    result = gs.RVSFitter()(stack)
    copy = pickle.loads(pickle.dumps(result))
    assert copy.model_spectra().source_id.tolist() == truth["source_id"].tolist()
    np.testing.assert_array_equal(copy.model_spectra().data, result.model_spectra().data)
    assert all(copy.table["teff"] == result.table["teff"])
    assert gs.RVSFitter()(stack[1]).model_spectra().source_id == truth["source_id"][1]


def test_the_correction_is_a_layer_that_comes_off(model):
    bare = gs.CannonModel(model.core.without_correction())
    assert 0.002 < np.std(model(GIANT).data - bare(GIANT).data) < 0.02
    first, end = model.core.correction
    layer = model.core.surface.coefficients[..., first:end], model.core.basis[first:end]
    assert gs.CannonModel(bare.core.with_correction(*layer)).fingerprint == model.fingerprint
