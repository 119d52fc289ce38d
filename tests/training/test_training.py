"""CannonModel.train: what it learns, what it refuses, and whether its errors are honest."""

import tracemalloc
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from astropy import units as u
from astropy.nddata import StdDevUncertainty
from astropy.table import QTable, Table, vstack
from specutils import Spectrum
from star_samples import DWARF, LABELS, label_array, numbers, population, shift_in_errors
from survey_samples import dwarfs, measured, observe

import gaiaspec_specutils as gs
from gaiaspec_specutils.io import to_spectrum
from gaiaspec_specutils.training import regression as training

train = partial(gs.CannonModel.train, remove_binaries=False)


@pytest.fixture(scope="module")
def labels():
    return dwarfs(300, seed=1)


@pytest.fixture(scope="module")
def batch(labels):
    return observe(labels, seed=1)


@pytest.fixture(scope="module")
def model(batch, labels):
    return train(to_spectrum(batch), labels)


@pytest.fixture(scope="module")
def others():
    return observe(dwarfs(60, seed=2), seed=2)


def typical_shift(model, reference, spectra):
    """The median difference between two models' labels, in errors; the largest of the five."""
    first, second = (gs.fit_labels(spectra, model=each) for each in (model, reference))
    shift = abs(label_array(first) - label_array(second)) / label_array(second, "_error")
    return np.nanmedian(shift, axis=0).max()


@pytest.mark.parametrize("snr", [40, 140, 500])
@pytest.mark.parametrize("noisy_labels", [False, True])
def test_errors_cover_the_truth_of_other_stars(batch, labels, snr, noisy_labels):
    model = train(batch, measured(labels) if noisy_labels else labels)
    truth = dwarfs(300, seed=3)
    fits = gs.fit_labels(observe(truth, snr, seed=3), model=model)
    kept = np.array(fits["reliable"])
    within = (abs(label_array(fits) - label_array(truth)) < label_array(fits, "_error"))[kept]
    assert kept.mean() > 0.9
    assert 0.6 < within.mean() < 0.8
    assert within.mean(axis=0).min() > 0.5


@pytest.mark.parametrize("method", ["default", "paper"])
@pytest.mark.parametrize("snr", [60, 140])
def test_giants_get_no_labels_from_a_model_of_dwarfs(batch, labels, method, snr):
    model = train(batch, measured(labels), method=method)
    fits = gs.fit_labels(observe(population(80)[1::2], snr), model=model)
    assert not fits["reliable"].any()
    assert np.isnan(label_array(fits)).all()


@pytest.mark.parametrize("change", [{"teff": 7400, "logg": 4.1}, {"fe_h": -1.8, "alpha_fe": 0.4}])
def test_stars_beyond_the_training_set_are_masked(model, change):
    row = gs.fit_labels(gs.simulate_rvs(DWARF | change, 140, seed=0), model=model)[0]
    assert not row["reliable"]
    assert row["teff"].mask


def test_the_model_is_normalised_as_its_spectra_were(model):
    spectrum = model(DWARF)
    difference = (spectrum.data - gs.CannonModel.read()(DWARF).data)[~spectrum.mask]
    assert len(difference) == 2360
    assert np.sqrt(np.nanmean(difference**2)) < 0.003


def test_a_polynomial_of_any_degree_and_labels_is_recovered():
    rng, wavelength = np.random.default_rng(0), np.linspace(846, 870, 2401)
    lines = np.exp(-(((wavelength - rng.uniform(847, 869, (4, 15, 1))) / 0.05) ** 2)).sum(axis=1)

    def spectra(a, b):
        return 1 - 0.1 * np.column_stack([2 + a, 2 + b, 1 + a * b, 1 + a**3]) @ lines

    a, b = rng.uniform(-1, 1, (2, 120))
    flux = spectra(a, b) + rng.normal(0, 1e-4, (120, 2401))
    batch = replace(observe(dwarfs(120)), flux=flux, error=np.full_like(flux, 1e-4))
    point = np.array([[0.8], [-0.3]])
    miss = {}
    for degree in (2, 3):
        model = train(batch, {"a": a, "b": b, "b_error": 0 * b}, degree)
        miss[degree] = np.nanmax(abs(model(a=0.8, b=-0.3).data - spectra(*point)[0]))
    assert model.label_names == ("a", "b")
    assert miss[3] < 5e-4 < 5e-3 < miss[2]


def test_scaled_and_tilted_spectra_give_the_same_labels(batch, labels, model, others):
    rng, position = np.random.default_rng(0), np.linspace(-1, 1, 2401)
    factor = 1 + rng.normal(0, 0.02, (300, 3)) @ np.array([position**0, position, position**2])
    factor[::4] *= 10 ** rng.uniform(-15, 5, (75, 1))
    spoiled = train(replace(batch, flux=batch.flux * factor, error=batch.error * factor), labels)
    assert typical_shift(spoiled, model, others) < 0.15
    assert np.nanmax(abs(spoiled(DWARF).data - model(DWARF).data)) < 0.02


def test_masks_gaps_and_spikes_do_no_harm(batch, labels, model, others):
    rng, flux = np.random.default_rng(0), batch.flux.copy()
    mask = rng.random(flux.shape) < 0.01
    mask[::10, 700:1000] = True
    flux[::7, :60] = np.nan
    flux[np.arange(300), rng.integers(0, 2401, 300)] += 10 ** rng.uniform(-0.5, 3, 300)
    first, second = (
        train(
            Spectrum(
                np.where(mask, hidden, flux) * u.one,
                batch.wavelength * u.nm,
                uncertainty=StdDevUncertainty(batch.error),
                mask=mask,
            ),
            labels,
        )
        for hidden in (0.0, 1e6)
    )
    assert first.fingerprint == second.fingerprint
    assert typical_shift(first, model, others) < 0.2


def test_pixels_that_most_stars_lack_are_not_fitted(batch, labels, others):
    flux, spoiled = batch.flux.copy(), others.flux.copy()
    flux[5:, :200] = flux[5:, 1300:1400] = np.nan
    spoiled[:, 1300:1400] -= 0.03
    model = train(replace(batch, flux=flux), labels)
    fits = gs.fit_labels(others, model=model)
    assert model(DWARF).mask[:200].all()
    assert fits["reliable"].mean() > 0.9
    again = gs.fit_labels(replace(others, flux=spoiled), model=model)
    assert shift_in_errors(again[fits["reliable"]], fits[fits["reliable"]]) < 0.25


def test_labels_match_by_id_or_else_by_position(batch, labels, model):
    shuffled = vstack([labels, dwarfs(5, seed=9)])[np.random.default_rng(0).permutation(305)]
    indexed = shuffled.to_pandas().set_index("source_id")
    frames = labels.to_pandas(), indexed, indexed.rename_axis(None)
    for same in (shuffled, labels[list(LABELS)], label_array(labels), *frames):
        assert train(batch, same).fingerprint == model.fingerprint


def test_units_are_converted(batch, labels, model):
    table = QTable(labels)
    table["vbroad"] = labels["vbroad"] * 1000 * u.m / u.s
    np.testing.assert_allclose(train(batch, table).core.scaling.pivot, model.core.scaling.pivot)


def test_which_columns_are_labels(batch, labels):
    table = labels.copy()
    for name in ("mg_fe", "e_mg_fe", "teff_error", "ra", "snr", "flag_sp", "velocity"):
        table[name] = np.random.default_rng(len(name)).random(300)
    table["name"] = "star"
    assert train(batch, table).label_names == (*LABELS, "mg_fe")
    table["distance"] = table["ra"]
    with pytest.warns(gs.GaiaSpecWarning, match="without distance"):
        train(batch, table)
    assert train(batch, table, 1, label_names=["fe_h", "teff"]).label_names == ("fe_h", "teff")


def test_spectra_without_labels_or_data_are_left_out(batch, labels):
    flux = batch.flux.copy()
    flux[0] = np.nan
    with pytest.warns(gs.MissingDataWarning) as caught:
        model = train(replace(batch, flux=flux), labels[:-2])
    assert [str(each.message)[:8] for each in caught] == ["2 of 300", "1 of 298"]
    np.testing.assert_allclose(model.core.basis, train(batch[1:-2], labels).core.basis, atol=1e-5)


def changed(labels, **columns):
    return Table(dict(labels.columns) | columns)


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda t: changed(t, logg=np.full(300, 4.4)), {}, "logg is constant"),
        (lambda t: changed(t, logg=4 + np.arange(300) % 2), {}, "logg has 2 values"),
        (lambda t: changed(t, alpha_fe=-0.3 * t["fe_h"]), {}, "fe_h, alpha_fe.* independently"),
        (lambda t: changed(t, fe_h=np.r_[0, np.nan, t["fe_h"][2:]]), {}, "fe_h is NaN.* row 1"),
        (lambda t: changed(t, teff=np.ma.masked_less(t["teff"], 5000)), {}, "teff is NaN"),
        (lambda t: vstack([t, t[:1]]), {}, "labels have duplicate source ids"),
        (lambda t: changed(t, source_id=t["source_id"] + 1), {}, "no source id is in both"),
        (lambda t: changed(t, source_id=1.0 * t["source_id"]), {}, "float"),
        (lambda t: t[list(LABELS)][:-1], {}, "300 spectra and 299 rows"),
        (lambda t: t[["source_id"]], {}, "no labels"),
        (lambda t: t, {"degree": 0}, "degree must be"),
        (lambda t: t, {"degree": 9}, "limit is 300"),
        (lambda t: t, {"method": "fast"}, "method must be"),
        (lambda t: t, {"method": "paper", "degree": 3}, "quadratic in five"),
        (lambda t: t, {"label_names": ["teff", "age"]}, "lack age"),
        (lambda t: t, {"label_names": ["source_id"]}, "cannot name a label"),
    ],
)
def test_bad_labels_and_options_are_named(batch, labels, spoil, options, message):
    with pytest.raises(gs.InputError, match=message):
        train(batch, spoil(labels), **options)


def test_bad_spectra_are_named(batch, labels):
    with pytest.raises(gs.InputError, match=r"too few stars.* at least 26.* there are 20"):
        train(batch[:20], labels)
    with pytest.raises(gs.InputError, match="spectra have duplicate source ids"):
        train(batch[np.r_[0, :300]], labels)
    with pytest.raises(gs.InputError, match="needs normalised spectra"):
        train(replace(batch, flux=batch.flux * 50), labels, method="paper")


def test_a_model_survives_its_file(model, others, tmp_path):
    model.write(tmp_path / "model.npz")
    assert gs.CannonModel.read(tmp_path / "model.npz").fingerprint == model.fingerprint
    fits = gs.fit_labels(others, model=tmp_path / "model.npz")
    np.testing.assert_array_equal(
        label_array(fits), label_array(gs.fit_labels(others, model=model))
    )


@pytest.mark.parametrize("method", ["default", "paper"])
def test_bright_stars_show_scatter_that_the_training_stars_hide(batch, labels, method):
    bright = observe(dwarfs(90, seed=5), snr=1500, seed=5)
    ripple = np.random.default_rng(0).normal(0, 0.003, (90, 601)).repeat(4, axis=1)[:, :2401]
    bright = replace(bright, flux=bright.flux + ripple)

    def reduced_chi2(**options):
        fits = gs.fit_labels(bright[60:], model=train(batch, labels, method=method, **options))
        return np.median(numbers(fits["chi2"]) / numbers(fits["dof"]))

    assert reduced_chi2() > 2
    assert 0.7 < reduced_chi2(scatter_spectra=bright[:60]) < 1.2


def test_chunks_bound_the_memory_and_barely_change_the_model(monkeypatch, others):
    labels = dwarfs(1600, seed=4)
    batch, peaks = observe(labels, seed=4), []
    whole = train(batch, labels)
    monkeypatch.setattr(training, "CHUNK_STARS", 400)
    for count in (800, 1600):
        tracemalloc.start()
        chunked = train(batch[:count], labels)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.25 * peaks[0]
    assert typical_shift(chunked, whole, others) < 0.25


@pytest.mark.parametrize("names", [LABELS, ("teff", "logg", "m_h", "alpha_m", "vsini")])
def test_metal_poor_dwarfs_get_no_labels_from_a_model_of_the_disc(batch, labels, names):
    disc = np.array(labels["fe_h"] > -0.6)
    model = train(batch[disc], dict(zip(names, label_array(measured(labels))[disc].T, strict=True)))
    poor = dwarfs(60, seed=6)
    poor["fe_h"], poor["alpha_fe"] = np.linspace(-2, -1.1, 60), 0.3
    assert gs.fit_labels(observe(poor, 60), model=model)["reliable"].sum() <= 1


def test_labels_that_a_model_lacks_are_screened_too(batch, labels, others):
    model = train(batch, labels["source_id", "teff", "fe_h"])
    assert not gs.fit_labels(observe(population(80)[1::2], 60), model=model)["reliable"].any()
    assert gs.fit_labels(others, model=model)["reliable"].mean() > 0.95


def test_labels_on_another_scale_mask_no_ordinary_star(batch, labels, model, others):
    shifted = changed(labels, teff=labels["teff"] + 900, fe_h=labels["fe_h"] + 0.8)
    kept = [gs.fit_labels(others, model=m)["reliable"] for m in (train(batch, shifted), model)]
    assert kept[0].tolist() == kept[1].tolist()


@pytest.mark.parametrize("count", [60, 300])
def test_a_model_that_learned_nothing_is_refused(batch, labels, count):
    with pytest.raises(gs.InputError, match=r"learned nothing.* order of the spectra"):
        train(batch[:count], label_array(labels)[:count][::-1])


@pytest.mark.parametrize(
    ("name", "value"),
    [("fe_h", -9.99), ("fe_h", -9999), ("teff", 0), ("teff", 99999), ("alpha_fe", -5)],
)
@pytest.mark.parametrize("rows", [slice(3, 4), slice(3, 90)])
def test_placeholders_are_refused_as_gaps_are(batch, labels, name, value, rows):
    spoiled = labels.copy()
    spoiled[name][rows] = value
    with pytest.raises(gs.InputError, match=rf"{name} is NaN.* row 3 \({value}\)"):
        train(batch, spoiled)
