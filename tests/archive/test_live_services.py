"""The real services. Run with ``pytest --remote-data``."""

import numpy as np
import pytest
from astropy.coordinates import SkyCoord

from gaiaspec_specutils import ArchiveError
from gaiaspec_specutils.archive import conf, fetch_rvs, fetch_sources, fetch_xp, match_positions
from gaiaspec_specutils.archive.catalogues import open_catalogue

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


@pytest.mark.parametrize("service", ["ari", "aip", "vizier"])
def test_a_mirror_has_the_archives_row(service):
    (expected,) = fetch_sources(KEPLER_409, gspspec=True)
    with conf.set_temp("catalogue_service", service):
        (row,) = fetch_sources(KEPLER_409, gspspec=True)
    for name in ("parallax", "teff_gspphot", "teff_gspphot_upper", "teff_gspspec", "has_rvs"):
        assert row[name] == pytest.approx(expected[name], rel=1e-3)


@pytest.mark.parametrize("service", ["esa", "ari", "aip"])
def test_barnards_star_is_found_at_its_j2000_position(service):
    with conf.set_temp("catalogue_service", service):
        (row,) = match_positions(SkyCoord("17h57m48.50s +04d41m36.1s", obstime="J2000"))
    assert row["pm"] > 10_000


def test_the_reason_for_a_refusal_is_passed_on():
    with pytest.raises(ArchiveError, match=r"(?i)column.*no_such_thing"):
        fetch_sources(KEPLER_409, columns="no_such_thing")


@pytest.mark.parametrize("name", ["galah-dr3", "apogee-dr17"])
def test_vizier_has_every_column_of_a_survey(name):
    with open_catalogue(name) as source:
        survey = source.survey
        flags = [survey.flag, *survey.abundance_flags(survey.labels)]
        wanted = [survey.id_column, *survey.labels, survey.snr, survey.ks, *flags]
        assert [each for each in wanted if not source.column(each)] == []


@pytest.mark.filterwarnings("ignore:.*tables lack the columns")
def test_a_name_gives_a_dr4_row():
    (row,) = fetch_sources("Kepler-409", release="DR4")
    assert row["parallax"] == pytest.approx(fetch_sources(KEPLER_409)["parallax"][0], rel=0.05)
