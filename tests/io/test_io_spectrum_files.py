"""Files of spectra, in every layout."""

import gzip
import io
import re
import zipfile
from dataclasses import replace

import astropy.units as u
import numpy as np
import pyarrow.parquet as pq
import pytest
from astropy.io import fits, registry
from astropy.table import Table
from io_samples import GRID, IDS, assert_holds, bulk_text, noise_batch, pixel_csv, save, zipped
from specutils import Spectrum

from gaiaspec_specutils.exceptions import GaiaSpecWarning, InputError
from gaiaspec_specutils.io import (
    iter_spectra,
    parse_spectra,
    read_spectra,
    stack_batches,
    to_spectrum,
    write_spectra,
)

STAR, STARS = noise_batch(1), noise_batch(3)
CSV = pixel_csv(STAR)
XP = noise_batch(1, np.linspace(336, 1020, 343))


def in_angstrom(text):
    return re.sub(r",7,([\d.]+)", lambda match: f",7,{float(match[1]) * 10:.1f}", text)


SAVED_AS = {
    "clean": lambda t: t,
    "semicolons and decimal commas": lambda t: t.replace(",", ";").replace(".", ","),
    "tabs": lambda t: t.replace(",", "\t"),
    "windows": lambda t: "\ufeff" + t.replace("\n", "\r\n"),
    "case and spaces": lambda t: t.upper().replace(",", " , "),
    "title and notes": lambda t: "Star 1, from Gaia\n\n" + t.replace("\n", "\n# a\n,,,,\n \n", 9),
    "units row": lambda t: in_angstrom(t).replace("\n", "\n,,Angstrom,,\n", 1),
    "no last line end": str.rstrip,
    "angstrom": in_angstrom,
    "unit in the name": lambda t: in_angstrom(t).replace("wavelength", "Wavelength [AA]"),
    "pandas index": lambda t: "".join(f"{i or ''},{x}\n" for i, x in enumerate(t.splitlines())),
    "reordered": lambda t: "".join(",".join(x.split(",")[::-1]) + "\n" for x in t.splitlines()),
    "descending": lambda t: "\n".join([t.split()[0], *t.split()[:0:-1], ""]),
    "topcat ascii": lambda t: "# " + t.replace(",,\n", ',"",""\n').replace(",", "   "),
    "gzip": lambda t: gzip.compress(t.encode()),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_csv_as_people_save_it(tmp_path, form):
    spectrum = Spectrum.read(save(tmp_path / "star.csv", SAVED_AS[form](CSV)))
    assert spectrum.meta["source_id"] == IDS[0]
    assert_holds(spectrum, STAR)


@pytest.mark.parametrize("suffix", ["csv", "ecsv.gz", "fits", "vot", "parquet"])
def test_round_trip(tmp_path, suffix):
    batch = replace(noise_batch(4, GRID[:300]), source_id=np.ma.masked_equal([9, 9, 0, IDS[1]], 0))
    path = tmp_path / f"out.{suffix}"
    to_spectrum(batch).write(path)
    assert_holds(Spectrum.read(path), batch)
    with pytest.raises(InputError, match="exists"):
        write_spectra(batch, path)
    to_spectrum(replace(batch, unit=u.Jy))[2].write(path, format="Gaia RVS", overwrite=True)
    star = Spectrum.read(path)
    assert (star.shape, star.source_id) == ((300,), None)
    assert star.unit == (u.one if suffix == "csv" else u.Jy)
    star.data[0] = 0


@pytest.mark.parametrize("text", [bulk_text, lambda b: bulk_text(b, ecsv=False), pixel_csv])
@pytest.mark.parametrize("pixels", [2401, 961])
def test_many_stars_in_chunks(tmp_path, text, pixels):
    batch = noise_batch(7, np.linspace(846, 870, pixels).round(3))
    path = save(tmp_path / "bulk.csv.gz", gzip.compress(text(batch).encode(), 1))
    chunks = list(iter_spectra(path, chunk_size=3))
    assert [len(chunk) for chunk in chunks] == [3, 3, 1]
    assert_holds(to_spectrum(stack_batches(chunks)), batch)


def test_array_cells_in_every_spelling_of_a_number():
    words = ["-1.5", "null", "2E-3", "-0.25", "7", "NaN", "-3e+2", "0.5"] + ["1"] * 953
    rng = np.random.default_rng(1)
    for odd in ("1", "", ".5", "+2", " 3"):
        cells = [rng.permutation([odd, *words[1:]]), words, words[1:] + words[:1]]
        text = "".join('1,"[{0}]","[{0}]"\n'.format(",".join(cell)) for cell in cells)
        (batch,) = parse_spectra(f"source_id,flux,flux_error\n{text}".encode(), "x")
        expected = [[float(word.replace("null", "") or "nan") for word in c] for c in cells]
        np.testing.assert_array_equal(batch.flux, np.float32(expected))


def test_a_bulk_row_without_arrays_keeps_its_place():
    (batch,) = parse_spectra((bulk_text(STAR) + "5,null,null\n").encode(), "x")
    assert batch.source_id.tolist() == [IDS[0], 5]
    assert np.isnan(batch.flux).all(axis=1).tolist() == [False, True]


@pytest.mark.parametrize("mixed", [False, True])
def test_vizier_export_of_several_stars(tmp_path, mixed):
    columns = [np.repeat(IDS[:3], 2401), np.tile(GRID, 3).astype("f4") * u.nm]
    columns += [STARS.flux.ravel(), STARS.error.ravel()]
    table = Table(columns, names=["Source", "lambda", "Flux", "e_Flux"])
    if mixed:
        table.sort(["lambda", "Source"])
    table.write(tmp_path / "asu.fit", format="fits")
    assert_holds(Spectrum.read(tmp_path / "asu.fit"), STARS)


@pytest.mark.parametrize(("name", "power"), [("flux_error", 1), ("variance", 2), ("ivar", -2)])
def test_errors_of_each_kind_with_a_mask_and_a_wavelength_array(tmp_path, name, power):
    table = Table({"source_id": IDS[:3], "wavelength": np.tile(GRID, (3, 1)) * 10 * u.AA})
    table["flux"] = STARS.flux * u.Jy
    table[name] = (STARS.error * u.Jy).to(u.mJy) ** power
    table["mask"] = np.tile(GRID > 869, (3, 1))
    table.write(tmp_path / "stars.fits")
    stack = read_spectra(tmp_path / "stars.fits")
    np.testing.assert_allclose(stack.uncertainty.array, STARS.error, rtol=1e-5)
    np.testing.assert_array_equal(stack.data, np.where(GRID > 869, np.nan, STARS.flux))


def test_xp_in_janskys_comes_in_the_archives_unit(tmp_path):
    unit = u.W / u.m**2 / u.nm
    scale = unit.to(u.Jy, 1, u.spectral_density(XP.wavelength * u.nm))
    janskys = replace(XP, flux=XP.flux * scale, error=XP.error * scale, unit=u.Jy)
    write_spectra(janskys, tmp_path / "xp.fits")
    assert u.allclose(read_spectra(tmp_path / "xp.fits", "xp").flux, XP.flux * unit, equal_nan=True)


def test_a_table_for_each_star(tmp_path):
    hdus = fits.HDUList([fits.PrimaryHDU(), fits.table_to_hdu(Table({"note": [1]}))])
    for source_id, flux, error in zip(IDS, STARS.flux, STARS.error, strict=False):
        table = Table({"wavelength": GRID, "flux": flux, "flux_error": error})
        table.meta["SOURCEID"] = str(source_id)
        hdus.append(fits.table_to_hdu(table))
    hdus.writeto(path := tmp_path / "combined.fits")
    assert_holds(Spectrum.read(path), STARS)
    with pytest.raises(InputError, match="cut off"):
        read_spectra(save(path, path.read_bytes()[: path.read_bytes().rindex(b"XTENSION") + 99]))


def test_a_zip_gives_the_product_asked_for_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    members = {"../RVS 1.csv": CSV, "xp.csv": pixel_csv(XP), "mcmc.csv": "source_id,teff\n1,2\n"}
    assert_holds(to_spectrum(*parse_spectra(zipped(members), "reply")), STAR)
    (xp,) = parse_spectra(zipped(members), "reply", "xp")
    assert (xp.flux.shape, xp.unit) == ((1, 343), u.W / u.m**2 / u.nm)
    assert not list(tmp_path.iterdir())
    with pytest.raises(InputError, match=r"reply: member 'b\.csv': .*cut off"):
        parse_spectra(zipped({"a.csv": CSV, "b.csv": CSV[:5000]}), "reply")


def test_folders_globs_and_parts_of_one_grid(tmp_path):
    write_spectra(to_spectrum(STARS)[0][100:], tmp_path / "a[1].csv")
    write_spectra(to_spectrum(STARS)[1:, :2000], tmp_path / "b.fits")
    stack = read_spectra(tmp_path / "*")
    assert stack.source_id.tolist() == IDS[:3]
    assert stack.mask.sum(axis=1).tolist() == [100, 403, 403]
    np.testing.assert_array_equal(stack.data[2, :2000], STARS.flux[2, :2000])
    assert read_spectra(tmp_path / "a[1].csv").shape == (1, 2301)
    save(tmp_path / "labels.csv", "source_id,teff\n1,5000\n")
    with pytest.warns(GaiaSpecWarning, match="labels.csv"):
        assert read_spectra(tmp_path).shape == (3, 2401)
    with pytest.raises(InputError, match="no data files"):
        read_spectra(tmp_path / "*.vot")


@pytest.mark.parametrize("grid", [GRID + 0.003, GRID[::2], np.linspace(846, 870, 961)])
def test_different_grids_are_not_stacked(tmp_path, grid):
    write_spectra(STAR, tmp_path / "a.fits")
    write_spectra(noise_batch(1, grid), tmp_path / "b.fits")
    with pytest.raises(InputError, match=r"different wavelength grids.*a\.fits.*b\.fits"):
        read_spectra(tmp_path)


TWO_PIXELS = "source_id,wavelength,flux,error\n128,850,1,1\n128,850.1,1,1\n"
BAD = {
    "no column of errors": (re.sub(r",[^,\n]*\n", "\n", CSV), "no uncertainties"),
    "blank errors": (re.sub(r",[\d.]*\n", ",\n", CSV), "no uncertainties"),
    "wrong band": (pixel_csv(noise_batch(1, GRID - 300)), "miss the RVS band"),
    "xp": (pixel_csv(XP), "XP spectrum"),
    "xp arrays": (bulk_text(XP), "XP spectrum"),
    "unknown grid": (bulk_text(noise_batch(1, GRID[:500])), "500 pixels and no wavelength"),
    "catalogue": ("source_id,teff\n1,5000\n", "not a spectrum"),
    "photometry": ("source_id,flux,flux_error\n1,2.0,0.1\n", "not a spectrum"),
    "cut at a line end": (CSV[: CSV.index("\n", 70_000) + 1], "cut off"),
    "cut in a number": (CSV[: CSV.index("\n", len(CSV) - 500) - 3], "cut off"),
    "cut in a line": (CSV[: CSV.index("\n", 70_000) + 9], "cut off"),
    "cut in an array": (bulk_text(STAR)[:-30], "cut off"),
    "cut gzip": (gzip.compress(CSV.encode())[:-900], "cut off"),
    "header only": (CSV.split()[0], "no spectra"),
    "header and line end": (CSV.split()[0] + "\n", "no spectra"),
    "a lone pixel": (f"{TWO_PIXELS}Mean,850,2,2\n", "row 3, of source 'Mean'.*only pixel"),
    "empty": ("", "empty"),
    "web page": ("<html>Busy</html>", "web page"),
    "two stars without ids": (CSV + CSV.split("\n", 1)[1], "twice"),
    "spreadsheet id": (CSV.replace(str(IDS[0]), "5.93708E+18"), "lost digits"),
    "rounded id": (CSV.replace(str(IDS[0]), "5937083312263890000"), "rounded"),
    "spreadsheet error": (
        "wavelength,flux,error\n850,1,1\n#REF!,1,1\n851,1,1\n",
        "row 2.* missing",
    ),
    "blank wavelength": ("wavelength,flux,error\n850,1,1\n851,1,1\n,1,1\n", "row 3.* missing"),
    "totals": (f"{TWO_PIXELS}Total,1701,2,2\n", "'Total', is of totals"),
    "totals with a gap": (f"{TWO_PIXELS}Total,,2,2\n", "'Total', is of totals"),
    "a word in a later row": (f"{TWO_PIXELS}128,852,low,1\n", "'low' as in data row 3"),
    "a word for a number": (CSV.replace(",,", ",bad,", 1), "must hold numbers.*'bad'"),
}


@pytest.mark.parametrize("case", BAD)
def test_bad_files_are_named_with_the_cause(tmp_path, case):
    content, cause = BAD[case]
    with pytest.raises(InputError, match=rf"^\S*odd\.csv: .*{cause}"):
        read_spectra(save(tmp_path / "odd.csv", content))


@pytest.mark.parametrize("case", ["no column of errors", "wrong band", "cut in a line"])
def test_plain_read_gives_the_same_errors(tmp_path, case):
    content, cause = BAD[case]
    with pytest.raises(InputError, match=cause):
        Spectrum.read(save(tmp_path / "odd.csv", content))


def test_other_peoples_files_are_left_to_specutils(tmp_path):
    for name, grid in (("blue.fits", GRID - 400), ("red.ecsv", GRID)):
        table = Table({"wavelength": grid * u.nm, "flux": np.ones(grid.size) * u.Jy})
        table.write(tmp_path / name)
        assert type(Spectrum.read(tmp_path / name)) is Spectrum
    fits.setval(tmp_path / "blue.fits", "SOURCEID", value=1, ext=1)
    save(tmp_path / "blue.csv", "wavelength,flux,flux_error\n4000,1,1\n4001,1,1\n")
    for name in ("blue.fits", "blue.csv"):
        path = str(tmp_path / name)
        found = registry.identify_format("read", Spectrum, path, None, [path], {})
        assert not {"Gaia RVS", "Gaia XP"} & set(found)


def test_an_open_file_is_read():
    assert_holds(Spectrum.read(io.BytesIO(CSV.encode()), format="Gaia RVS"), STAR)


def test_compact_files_stream_and_carry_a_version(tmp_path):
    path = tmp_path / "stars.parquet"
    write_spectra((STARS[i : i + 1] for i in range(3)), path)
    assert [len(batch) for batch in iter_spectra(path, 2)] == [2, 1]
    table = pq.read_table(path)
    newer = {
        k: v.replace(b'"version": 1', b'"version": 9') for k, v in table.schema.metadata.items()
    }
    pq.write_table(table.replace_schema_metadata(newer), path)
    with pytest.raises(InputError, match="version 9"):
        read_spectra(path)


def test_real_rvs_files(real_data):
    for row in Table.read(real_data / "rvs" / "labels.csv"):
        spectrum = Spectrum.read(real_data / "rvs" / row["file"])
        assert spectrum.meta["source_id"] == row["source_id"]
        np.testing.assert_array_equal(spectrum.spectral_axis.value, GRID)
        assert 0.5 < np.median(spectrum.data[~spectrum.mask]) < 1.1
    others = sorted((real_data / "other-instruments").glob("*_*.csv"))
    assert [Spectrum.read(path).shape for path in others] == [(2401,)] * 11


@pytest.mark.parametrize("pattern", ["astroquery/*.zip", "gaiaxpy/XP_SAMPLED*"])
def test_real_xp_layouts_agree(real_data, pattern):
    first, *others = map(Spectrum.read, sorted((real_data / "formats").glob(pattern)))
    for spectrum in others:
        assert u.allclose(spectrum.flux, first.flux, rtol=1e-6)
        assert spectrum.unit == u.W / u.m**2 / u.nm
        assert np.all(spectrum.source_id == first.source_id)


def test_real_continuous_xp_matches_the_sampled(real_data):
    pytest.importorskip("gaiaxpy")
    path = next((real_data / "formats").glob("astroquery/*csv.zip"))
    with zipfile.ZipFile(path) as archive:
        content = archive.read(next(name for name in archive.namelist() if "CONTINUOUS" in name))
    (batch,) = parse_spectra(zipped({"continuous.csv": content}), "reply", "xp")
    np.testing.assert_allclose(batch.flux, read_spectra(path, "xp").data, rtol=1e-3)
    with pytest.raises(InputError, match="continuous XP"):
        parse_spectra(content, "reply")
