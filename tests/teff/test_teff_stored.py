"""Temperature models of every format give the results that they gave when they were written."""

import lzma
from pathlib import Path

import pytest
from astropy.table import Table
from numpy.testing import assert_allclose
from teff_samples import OUTPUTS, outputs

import gaiaspec_specutils as gs

STORED = Path(__file__).parents[1] / "stored"


def stored_model(name, folder):
    (folder / "model.json").write_bytes(lzma.decompress((STORED / f"{name}.json.xz").read_bytes()))
    return gs.TeffQualityModel.read(folder / "model.json")


@pytest.mark.parametrize("name", ["teff_1_bundled", "teff_2"])
def test_a_stored_model_gives_its_stored_results(name, tmp_path):
    model, expected = stored_model(name, tmp_path), Table.read(STORED / f"{name}_results.ecsv")
    stars = expected[[column for column in expected.colnames if column not in OUTPUTS]]
    flagged = gs.add_teff_quality(stars, model=model)
    assert flagged.meta["TEFFMOD"] == expected.meta["TEFFMOD"]
    assert_allclose(outputs(flagged), outputs(expected), rtol=1e-4, atol=1e-5)
    why = model.explain(stars)
    assert why["reason"].tolist() == expected["reason"].tolist()
    assert_allclose(
        why["shift_reddening"].filled(0), expected["shift_reddening"].filled(0), atol=0.1
    )


def test_a_model_of_format_1_refuses_xp(tmp_path):
    stars = Table.read(STORED / "teff_1_bundled_results.ecsv")
    with pytest.raises(gs.InputError, match="cannot use XP"):
        gs.add_teff_quality(stars, model=stored_model("teff_1", tmp_path), fetch_xp=True)
