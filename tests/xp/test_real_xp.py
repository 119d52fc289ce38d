"""The bundled XP model on real stars of the sky cells that it never saw."""

import numpy as np
import pandas as pd
import pytest

import gaiaspec_specutils as gs
from gaiaspec_specutils.io import SpectrumBatch

TARGETS = {
    "all": {"teff": 55, "logg": 0.14, "fe_h": 0.085, "alpha_fe": 0.035},
    "dwarfs": {"teff": 85, "logg": 0.13, "fe_h": 0.085},
    "reddened giants": {"teff": 55, "logg": 0.18, "fe_h": 0.11},
}
CASES = [(kind, label) for kind, targets in TARGETS.items() for label in targets]
MISSED = {("dwarfs", "teff"), ("dwarfs", "fe_h")}


@pytest.fixture(scope="module")
def scores(real_data):
    names = {"teff_ref": "teff", "logg_ref": "logg", "feh_ref": "fe_h", "alpha_m_ref": "alpha_fe"}
    table = pd.read_parquet(real_data / "xp" / "labels.parquet").rename(columns=names)
    files = [np.load(path) for path in sorted((real_data / "xp").glob("flux_*.npz"))]
    flux, error = (
        np.concatenate([file[name] for file in files], dtype=np.float32)
        for name in ("flux", "flux_error")
    )
    batch = SpectrumBatch(files[0]["wavelength_nm"], flux, error, np.ma.array(table["source_id"]))
    return gs.XPModel.read().validate(batch, table).to_pandas().set_index(["class", "label"])


@pytest.mark.parametrize(("kind", "label"), CASES)
def test_scatter(scores, request, kind, label):
    if (kind, label) in MISSED:
        request.applymarker(pytest.mark.xfail(reason="not met in these cells", strict=True))
    assert scores.loc[kind, label]["scatter"] < TARGETS[kind][label]


@pytest.mark.parametrize("kind", [*TARGETS, "metal-poor"])
def test_errors_hold_two_thirds_of_the_misses(scores, kind):
    assert scores.loc[kind]["coverage"][:4].between(0.6, 0.76).all()


def test_nearly_all_cool_stars_are_labelled_and_few_hot_ones(scores):
    assert scores.loc["all", "teff"]["labelled"] > 0.95
    assert scores.loc["above 9000 K", "teff"]["labelled"] < 0.03
