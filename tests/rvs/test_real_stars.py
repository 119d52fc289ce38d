"""The bundled model on real spectra. These run only where the reference data are present."""

import numpy as np
import pytest
from astropy.table import Table
from star_samples import label_array, numbers, rebuilt

import gaiaspec_specutils as gs


@pytest.fixture(scope="module")
def stars(real_data):
    """Each RVS star's spectrum and reference row, by its kind."""
    rows = Table.read(real_data / "rvs" / "labels.csv")
    return {row["kind"]: (gs.read_spectra(real_data / "rvs" / row["file"]), row) for row in rows}


def miss(table, reference):
    return np.abs(label_array(table)[0, :3] - [reference[n] for n in ("teff", "logg", "fe_h")])


def test_kepler_409(stars):
    spectrum, reference = stars["quiet G dwarf"]
    table = gs.fit_labels(spectrum)
    assert np.all(miss(table, reference) < [100, 0.2, 0.1])
    assert table["source_id"][0] == reference["source_id"]
    assert table["snr"][0] == pytest.approx(158.56, abs=0.05)
    assert table["chi2"][0] / table["dof"][0] < 1.2
    assert table["reliable"][0]


def test_koi_1_is_within_its_errors(stars):
    spectrum, reference = stars["noisy G dwarf"]
    table = gs.fit_labels(spectrum)
    assert np.all(miss(table, reference) < 3 * label_array(table, "_error")[0, :3])


def test_hd_176650_is_a_giant(stars):
    table = gs.fit_labels(stars["giant"][0])
    assert table["flags"][0] == "evolved"
    assert 2.4 < numbers(table["logg"])[0] < 3.4
    assert table["chi2"][0] / table["dof"][0] < 2


@pytest.mark.parametrize("kind", ["M4 dwarf (Gl 324B)", "M dwarf"])
@pytest.mark.parametrize("snr", [20, 40, 1000])
def test_m_dwarfs_are_masked_however_noisy(stars, kind, snr):
    spectrum, _ = stars[kind]
    sun = {"teff": np.full(50, 5772), "logg": 4.44, "fe_h": 0, "alpha_fe": 0, "vbroad": 4}
    noise = gs.simulate_rvs(sun, snr=snr, seed=0).data - gs.CannonModel.read()(sun).data
    error = np.hypot(spectrum.uncertainty.array, np.full(noise.shape, 1 / snr))
    table = gs.fit_labels(rebuilt(spectrum, flux=spectrum.data + noise, error=error))
    assert table["teff"].mask.all()
    assert not table["reliable"].any()


def test_the_known_binary_has_its_filled_cores_flagged(stars):
    assert gs.characterize(stars["unresolved binary"][0])["flags"][0] in ("weak_emission", "active")


def test_the_rr_lyrae_is_a_hot_metal_poor_giant_or_masked(stars):
    teff, logg, fe_h = label_array(gs.fit_labels(stars["RR Lyrae (type c)"][0]))[0, :3]
    assert np.isnan(teff) or (teff > 6500 and logg < 3.5 and fe_h < -1)


def test_no_star_from_another_instrument_is_confidently_wrong(real_data):
    rows = Table.read(real_data / "other-instruments" / "labels.csv")
    quiet = [row for row in rows if "active" not in row["remark"]]
    paths = [real_data / "other-instruments" / f"{row['name']}.csv" for row in quiet]
    table = gs.fit_labels(gs.read_spectra(paths), resolving_power=11_500)
    assert table["teff"].mask.sum() <= 1
    for i in np.flatnonzero(table["reliable"]):
        error = np.hypot(label_array(table, "_error")[i, :3], [80, 0.15, 0.08])
        assert np.all(miss(table[i : i + 1], quiet[i]) < 3 * error)


def test_masking_an_active_stars_cores_does_not_make_it_a_binary(real_data):
    star = gs.read_spectra(real_data / "rvs" / "GaiaDR3-3174658066485297152.csv")[0]
    distance = np.abs(star.wavelength.to_value("nm")[:, None] - [850.036, 854.444, 866.452])
    star.mask = star.mask | (distance.min(axis=1) < 0.2)
    assert "binary_candidate" not in gs.characterize(star)["flags"][0]
