"""The real services. Run with ``pytest --remote-data``."""

import numpy as np
import pytest

from gaiaspec_specutils.archive import fetch_rvs, fetch_sources, fetch_xp, match_positions

pytestmark = pytest.mark.remote_data

KEPLER_409 = 2128215909315876352


@pytest.mark.parametrize("service", ["esa", "vizier"])
def test_rvs_spectra_have_their_calcium_line(service):
    spectra = fetch_rvs([KEPLER_409, 1496482535683660800], service=service)
    deepest = spectra.spectral_axis.to_value("nm")[np.nanargmin(spectra.flux.value[0])]
    assert min(abs(deepest - line) for line in (854.44, 866.45)) < 0.05


def test_xp():
    assert fetch_xp(5937083312263887616).flux.shape == (1, 343)


def test_a_name_gives_a_catalogue_row():
    (row,) = fetch_sources("Kepler-409", gspspec=True)
    assert (row["source_id"], row["has_rvs"]) == (KEPLER_409, True)


@pytest.mark.parametrize(("epoch", "radius"), [(None, 1), (2000, 10)])
def test_a_position_gives_a_catalogue_row(epoch, radius):
    table = match_positions(293.679207, 46.852733, radius, epoch=epoch)
    assert table["source_id"].tolist() == [KEPLER_409]
