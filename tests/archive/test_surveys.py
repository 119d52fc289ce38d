"""Survey catalogues: their own files, VizieR's copies, and fetching them by name."""

import tracemalloc

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from survey_samples import dwarfs, galah_dr3

import gaiaspec_specutils as gs
from gaiaspec_specutils import ArchiveError, GaiaSpecWarning, InputError
from gaiaspec_specutils.archive.catalogues import load_labels
from gaiaspec_specutils.cli.main import main
from gaiaspec_specutils.teff.training.references import load_references
from gaiaspec_specutils.training.surveys import NO_CUTS, load_catalogue

STARS = dwarfs(12)
IDS = STARS["source_id"].tolist()
LOADERS = {
    "cannon": lambda catalogue: load_catalogue(catalogue, cuts=NO_CUTS),
    "teff": lambda catalogue: load_references([catalogue]),
    "xp": load_labels,
}
each_loader = pytest.mark.parametrize("load", LOADERS.values(), ids=LOADERS)


@pytest.fixture(autouse=True)
def stock(archive, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    archive.add_sources(Table({"source_id": IDS, "teff_gspphot": STARS["teff"] + 70}))


def vizier_copy(survey):
    """Its first star is flagged as bad, and the [Fe/H] of its second."""
    table = Table(STARS[STARS.colnames[:4]], names=["GaiaEDR3", "Teff", "logg", "[Fe/H]"])
    table["e_Teff"], table["Ksmag"], table["unneeded"] = 50.0, 9.0, 1.0
    first, second = np.eye(len(table), dtype=int)[:2]
    if survey == "galah-dr3":
        table["Flagsp"], table["q_[Fe/H]"], table["[alpha/Fe]"] = first, second, 0.1
    else:
        table["AFlag"], table["f_[Fe/H]"], table["[a/M]"] = first * 2**23 + 4, second, 0.1
    return table


@pytest.mark.parametrize("survey", ["galah-dr3", "apogee-dr17"])
@pytest.mark.parametrize("old_names", [False, True])
def test_flagged_stars_of_a_vizier_copy_are_not_trained_on(survey, old_names):
    table = vizier_copy(survey)
    for name in table.colnames if old_names else ():
        table.rename_column(name, name.replace("[", "_").replace("/", "_").replace("]", "_"))
    assert load_catalogue(table, cuts=NO_CUTS)["source_id"].tolist() == IDS[2:]
    assert load_references([table])["source_id"].tolist() == IDS[1 + (survey == "galah-dr3") :]
    labels = load_labels(table)
    assert labels["source_id"].tolist() == IDS[1:]
    assert np.isnan(labels["fe_h"]).tolist() == [True] + [False] * 10
    assert set(labels["alpha_fe", "ks_m", "teff_error"].iterrows()) == {(0.1, 9.0, 50.0)}


@each_loader
def test_a_copy_without_the_stars_flag_says_so_and_uses_that_of_iron(load):
    table = vizier_copy("apogee-dr17")
    del table["AFlag"]
    with pytest.warns(GaiaSpecWarning, match="lacks aspcapflag"):
        assert load(table)["source_id"].tolist() == IDS[:1] + IDS[2:]


@each_loader
@pytest.mark.parametrize(
    ("survey", "name"), [("galah-dr3", "J/MNRAS/506/150/stars"), ("apogee-dr17", "III/286/catalog")]
)
def test_a_named_survey_is_fetched_once_and_in_part(archive, load, survey, name):
    archive.add_catalogue(name, vizier_copy(survey))
    expected = load(vizier_copy(survey))
    for _ in range(2):
        stars = load(survey)
        for column in stars.colnames:
            np.testing.assert_array_equal(stars[column], expected[column])
        archive.fail("busy")
    assert not any("unneeded" in form.get("-out", "") for _, form in archive.requests)


def test_a_survey_that_is_cut_short_or_absent_is_refused(archive):
    archive.add_catalogue("III/286/catalog", vizier_copy("apogee-dr17"))
    archive.row_limit = 5
    with pytest.raises(ArchiveError, match="row limit"):
        load_labels("apogee-dr17")
    with pytest.raises(ArchiveError, match="not found"):
        load_labels("galah-dr3")
    with pytest.raises(InputError, match="download the survey's allstar file"):
        load_labels("galah-dr4")


@each_loader
def test_the_faulty_iron_flag_of_galah_dr4_is_ignored(load):
    table = galah_dr3(STARS)
    old = ["dr3_source_id", "alpha_fe", "flag_alpha_fe", "vbroad", "snr_c3_iraf"]
    table.rename_columns(old, ["gaiadr3_source_id", "mg_fe", "flag_mg_fe", "vsini", "snr_px_ccd3"])
    table["flag_sp"][0], table["flag_fe_h"][1:5] = 1, 1
    stars = load(table)
    assert stars["source_id"].tolist() == IDS[1:]
    assert np.isfinite(stars.columns.get("fe_h", 0)).all()


@each_loader
def test_a_survey_is_known_when_its_ids_are_renamed(load):
    table = galah_dr3(STARS)
    table.rename_column("dr3_source_id", "source_id")
    table["flag_sp"][0] = 1
    assert load(table)["source_id"].tolist() == IDS[1:]


def test_a_file_of_gigabytes_is_read_in_little_memory():
    """Its rows are wide, and all but the first are a hole in the file, which takes no disk."""
    names = ["GAIAEDR3_SOURCE_ID", "TEFF", "LOGG", "FE_H", "ALPHA_M", "VSINI"]
    table = Table(STARS, names=names)
    table["ASPCAPFLAG"], table["FPARAM_COV"] = 0, np.zeros((len(table), 100, 100))
    table.write("allStar.fits")
    with fits.open("allStar.fits") as hdus:
        header, where = hdus[1].header, hdus[1].fileinfo()
    header["NAXIS2"] = 2_200_000_000 // header["NAXIS1"]
    with open("allStar.fits", "r+b") as file:  # noqa: PTH123
        file.seek(where["hdrLoc"])
        file.write(header.tostring().encode())
        file.truncate(where["datLoc"] + header.data_size_padded)
    tracemalloc.start()
    try:
        assert load_catalogue("allStar.fits", cuts=NO_CUTS)["source_id"].tolist() == IDS
        assert tracemalloc.get_traced_memory()[1] < 300e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("command", ["train teff", "validate teff", "validate cannon"])
def test_a_catalogue_is_never_overwritten(tmp_path, capsys, command):
    galah_dr3(STARS).write("galah.csv")
    before = (tmp_path / "galah.csv").read_bytes()
    assert main([*command.split(), "galah.csv", "-o", "galah.csv", "--overwrite"]) == 1
    assert "one of the inputs" in capsys.readouterr().err
    assert (tmp_path / "galah.csv").read_bytes() == before


def test_a_name_that_is_no_survey_gets_the_list():
    with pytest.raises(gs.InputError, match=r"neither a file nor a survey: .*galah-dr3"):
        gs.pipeline.load_stars("galah")
    with pytest.raises(gs.InputError, match="no copy of GALAH DR4"):
        gs.pipeline.load_stars("GALAH_DR4")
