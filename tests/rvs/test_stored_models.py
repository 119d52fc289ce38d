"""The bundled model's file, as each release wrote it but with fewer components, still works."""

from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table
from star_samples import LABELS, numbers, rebuilt

import gaiaspec_specutils as gs

STORED = Path(__file__).parents[1] / "stored"
STARS = [
    (5700, 4.4, 0, 0, 10),
    (4700, 2.4, -0.3, 0.1, 6),
    (7400, 4.2, -2.9, 0.3, 20),
    (3500, 4.8, 0, 0, 3),
]


@pytest.mark.parametrize("version", [1, 2])
def test_it_gives_what_it_gave(version):
    model = gs.CannonModel.read(STORED / f"cannon_{version}_bundled.npz")
    expected = gs.read_table(STORED / f"cannon_{version}_bundled_results.ecsv")
    stars = model(Table(rows=STARS, names=LABELS))
    table = gs.fit_labels(rebuilt(stars, error=np.full(stars.shape, 0.01)), model=model)
    assert table.meta["model"] == expected.meta["model"]
    assert table["flags"].tolist() == expected["flags"].tolist()
    for name in expected.colnames[:6]:
        tolerance = 0.05 * np.nanmin(numbers(expected[name.removesuffix("_error") + "_error"]))
        np.testing.assert_allclose(numbers(table[name]), numbers(expected[name]), atol=tolerance)
