"""Files in every format version ever released still open whole. All hold simulated stars."""

import lzma
from pathlib import Path

import pytest
from astropy.table import Table
from star_samples import numbers

import gaiaspec_specutils as gs

STORED = Path(__file__).parent / "stored"
SOURCE_ID = 5937083312263887616


def test_spectra_version_1():
    stars = gs.read_spectra(STORED / "spectra_1.parquet")
    assert list(stars.source_id) == [SOURCE_ID]
    assert stars.data.mean() == pytest.approx(0.9504233)


def test_spectral_model_version_1():
    model = gs.CannonModel.read(STORED / "cannon_1.npz")
    assert model.provenance["name"] == "format 1 sample"
    assert model(teff=5700, fe_h=0).data[800] == pytest.approx(0.8755436)
    table = gs.fit_labels(gs.read_spectra(STORED / "spectra_1.parquet"), model=model)
    assert numbers(table["teff"])[0] == pytest.approx(5702.6, abs=5)


def test_result_table_version_1():
    table = gs.read_table(STORED / "labels_1.ecsv")
    assert table.meta["layout"] == 1
    assert table["source_id"][0] == SOURCE_ID
    assert numbers(table["teff"])[0] == pytest.approx(5702.557)


def test_temperature_model_version_1(tmp_path):
    path = tmp_path / "teff.json"
    path.write_bytes(lzma.decompress((STORED / "teff_1.json.xz").read_bytes()))
    star = {"parallax": 1.6242, "phot_g_mean_mag": 15.9864, "bp_rp": 1.7571, "teff_gspphot": 3999.4}
    flagged = gs.add_teff_quality(Table([star]), model=path)
    assert flagged["teff_prob_250"][0] == pytest.approx(0.99904, abs=1e-5)
    assert flagged["teff_corrected"][0] == pytest.approx(4144.6, abs=0.1)
