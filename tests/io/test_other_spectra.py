"""Spectra that other programs saved, and spectra in specutils' hands."""

import json
import pickle
from dataclasses import replace

import astropy.units as u
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.io import fits, votable
from astropy.nddata import StdDevUncertainty
from astropy.table import Table
from io_samples import GRID, IDS, assert_holds, noise_batch, pixel_csv, save, zipped
from specutils import Spectrum
from specutils.fitting import find_lines_derivative, fit_generic_continuum

import gaiaspec_specutils as gs
from gaiaspec_specutils import io

STAR = noise_batch(1)
XP_UNIT = u.W / u.m**2 / u.nm


def save_like_gaiaxpy(path, batch):
    """Each format has its own place for the sampling."""
    table = Table(
        {"source_id": batch.source_id.data, "flux": batch.flux, "flux_error": batch.error}
    )
    grid = batch.wavelength
    if path.suffix == ".csv":
        cells = {
            name: [str(tuple(row.astype(float))) for row in table[name]]
            for name in table.colnames[1:]
        }
        pd.DataFrame({"source_id": table["source_id"], **cells}).to_csv(path, index=False)
        save(path.with_stem(f"{path.stem}_sampling"), f'pos\n"{tuple(grid.tolist())}"\n')
    elif path.suffix == ".parquet":
        positions = {"positions": json.dumps(grid.tolist())}
        pq.write_table(io.to_arrow(table).replace_schema_metadata(positions), path)
    elif path.suffix == ".xml":
        document = votable.from_table(table)
        sampling = votable.tree.Param(
            document, name="sampling", datatype="double", arraysize="*", value=grid
        )
        document.get_first_table().params.append(sampling)
        document.to_xml(str(path))
    else:
        table.meta["sampling"] = str(tuple(grid)) if path.suffix == ".fits" else grid.tolist()
        table.write(path)
    return path


@pytest.mark.parametrize("suffix", ["csv", "ecsv", "fits", "xml", "parquet"])
@pytest.mark.parametrize("pixels", [101, 343])
def test_a_stored_sampling_is_used(tmp_path, suffix, pixels):
    batch = noise_batch(2, np.linspace(400, 900, pixels).round(6))
    path = save_like_gaiaxpy(tmp_path / f"xp.{suffix}", batch)
    assert_holds(gs.read_spectra(path, "xp"), batch)
    assert_holds(Spectrum.read(path), batch)


def test_a_csv_that_has_lost_its_sampling_is_refused(tmp_path):
    path = save_like_gaiaxpy(tmp_path / "xp.csv", noise_batch(2, np.linspace(400, 900, 343)))
    (tmp_path / "xp_sampling.csv").unlink()
    with pytest.raises(gs.InputError, match=r"_sampling\.csv"):
        gs.read_spectra(path, "xp")


@pytest.mark.filterwarnings("ignore")
def test_what_gaiaxpy_saves(tmp_path, real_data):
    gaiaxpy, grid = pytest.importorskip("gaiaxpy"), np.linspace(400, 900, 343)
    source = str(real_data / "formats" / "gaiaxpy" / "XP_CONTINUOUS_RAW.csv")
    for suffix in ("csv", "ecsv", "fits", "xml", "parquet", "avro"):
        options = {"output_path": str(tmp_path), "output_file": "xp", "output_format": suffix}
        frame, _ = gaiaxpy.calibrate(source, sampling=grid, disable_info=True, **options)
        stack = gs.read_spectra(tmp_path / f"xp.{suffix}", "xp")
        np.testing.assert_allclose(stack.spectral_axis.value, grid, rtol=1e-9)
        np.testing.assert_allclose(stack.data, np.stack(frame["flux"]), rtol=1e-6)


@pytest.mark.filterwarnings("ignore")
def test_continuous_xp_in_any_container(tmp_path):
    pytest.importorskip("gaiaxpy")
    row = {"source_id": IDS[0], "solution_id": 4545469030156206080}
    for band in ("bp", "rp"):
        row |= {f"{band}_n_parameters": 55, f"{band}_standard_deviation": 1.0}
        row[f"{band}_basis_function_id"] = 56 + (band == "rp")
        row[f"{band}_coefficients"] = (3000.0, -200.0, *[0.0] * 53)
        row[f"{band}_coefficient_errors"] = (1.0,) * 55
        row[f"{band}_coefficient_correlations"] = (0.0,) * 1485
    frame = pd.DataFrame([row])
    frame.to_csv(tmp_path / "plain.csv", index=False)
    frame.to_csv(tmp_path / "tabs.tsv", index=False, sep="\t")
    frame.rename(columns=str.upper).to_csv(tmp_path / "upper.csv", index=False)
    frame.to_parquet(tmp_path / "lists.parquet")
    io.write_table(frame, tmp_path / "lists.fits")
    stack = gs.read_spectra(tmp_path, "xp")
    assert stack.source_id.tolist() == [IDS[0]] * 5 and np.ptp(stack.data[0]) > 0
    np.testing.assert_allclose(stack.data, stack.data[[0] * 5], rtol=1e-6)


@pytest.mark.parametrize(
    "cell",
    [
        lambda words: "{" + ",".join(words) + "}",
        lambda words: "(" + ", ".join(f"np.float64({word})" for word in words) + ")",
        lambda words: "[ " + "  ".join(words) + " ]",
    ],
    ids=["braces", "numpy", "spaces"],
)
def test_arrays_as_other_programs_print_them(tmp_path, cell):
    flux, error = (cell(array[0].astype(str)) for array in (STAR.flux, STAR.error))
    text = f'source_id,flux,flux_error\n{IDS[0]},"{flux}","{error}"\n'
    assert_holds(gs.read_spectra(save(tmp_path / "star.csv", text)), STAR)


def test_ispec_text_and_image_spectra(tmp_path):
    arrays = {"waveobs": GRID, "flux": STAR.flux[0], "err": STAR.error[0]}
    Table(arrays).write(tmp_path / "ispec.txt", format="ascii.tab")
    cards = {"CRVAL1": 8460.0, "CDELT1": 0.1, "CRPIX1": 1, "CTYPE1": "WAVE", "CUNIT1": "Angstrom"}
    image = fits.PrimaryHDU(STAR.flux[0], fits.Header(cards))
    fits.HDUList([image, fits.ImageHDU(STAR.error[0], name="UNCERT")]).writeto(
        tmp_path / "image.fits"
    )
    Table({"source_id": IDS[:3], "ra": [1, 2, 3] * u.deg}).write(tmp_path / "catalogue.fits")
    with pytest.warns(gs.GaiaSpecWarning, match=r"catalogue\.fits.*not a spectrum"):
        stack = gs.read_spectra(tmp_path)
    for star in range(2):
        assert_holds(stack[[star]], replace(STAR, source_id=np.ma.masked_all(1, int)))
    image.writeto(tmp_path / "image.fits", overwrite=True)
    with pytest.raises(gs.InputError, match=r"image\.fits: .*needs uncertainties"):
        gs.read_spectra(tmp_path / "image.fits")


@pytest.mark.parametrize("suffix", ["ecsv", "fits"])
@pytest.mark.parametrize("unit", [u.Jy, XP_UNIT])
@pytest.mark.parametrize("in_header", [False, True])
def test_a_named_star_from_another_instrument_is_left_to_specutils(
    tmp_path, suffix, unit, in_header
):
    ones = np.ones(301) * unit
    table = Table(
        {"wavelength": np.linspace(400, 700, 301) * u.nm, "flux": ones, "flux_error": ones}
    )
    (table.meta if in_header else table)["SOURCEID" if in_header else "source_id"] = "HD 10700"
    table.write(tmp_path / f"star.{suffix}")
    assert type(Spectrum.read(tmp_path / f"star.{suffix}")) is Spectrum


def test_a_name_for_an_id_is_masked(tmp_path):
    star = io.to_spectrum(STAR, single=True)
    star.meta["source_id"] = "HD 10700"
    assert io.to_batches(star)[0].source_id.tolist() == [None]
    path = save(tmp_path / "star.csv", pixel_csv(STAR).replace(str(IDS[0]), "tau Cet"))
    assert Spectrum.read(path).source_id is None
    for damaged in ("2.12822E+18", "Gaia DR2 123"):
        star.meta["source_id"] = damaged
        with pytest.raises(gs.InputError):
            io.to_batches(star)


@pytest.mark.parametrize("name", ["Gaia RVS", None])
def test_an_open_fits_file_is_read(tmp_path, name):
    io.write_spectra(STAR, tmp_path / "star.fits")
    with fits.open(tmp_path / "star.fits") as hdus:
        assert_holds(Spectrum.read(hdus, format=name), STAR)


def test_spectra_can_be_pickled():
    stack = io.to_spectrum(replace(noise_batch(3), release="DR3"))
    for spectrum in (stack, stack[1], stack[1][10:].with_spectral_axis_unit("Angstrom")):
        copy = pickle.loads(pickle.dumps(spectrum))
        assert_holds(copy, *io.to_batches(spectrum))
        assert (copy.spectral_axis.unit, copy.meta["release"]) == (
            spectrum.spectral_axis.unit,
            "DR3",
        )


def test_the_writer_lists_its_formats(capsys):
    io.to_spectrum(STAR).write.list_formats()
    assert "Gaia RVS" in capsys.readouterr().out


@pytest.mark.parametrize("suffix", ["csv", "fits", "parquet"])
def test_a_spectrum_without_uncertainties_is_written(tmp_path, suffix):
    gs.GaiaSpectrum(np.ones(GRID.size) * u.one, GRID * u.nm).write(tmp_path / f"model.{suffix}")
    star = Spectrum.read(tmp_path / f"model.{suffix}")
    assert (star.data == 1).all() and not star.uncertainty.array.any()


def test_errors_can_be_estimated_from_the_scatter():
    (batch,) = io.to_batches(Spectrum(STAR.flux[0] * u.one, GRID * u.nm), estimate_errors=True)
    np.testing.assert_allclose(batch.error, 0.4, rtol=0.1)


@pytest.mark.filterwarnings("ignore:Model is linear", "ignore:Spectrum is not below")
@pytest.mark.parametrize("read", [Spectrum.read, lambda path: gs.read_spectra(path)[0]])
def test_specutils_finds_the_continuum_and_lines_despite_blank_edges(tmp_path, read):
    flux = 1 - 0.5 * np.exp(-0.5 * ((GRID[None] - 854.44) / 0.05) ** 2)
    flux += 1e-3 * np.sin(GRID)
    flux[:, :7] = flux[:, -30:] = np.nan
    io.write_spectra(replace(STAR, flux=flux, error=np.full_like(flux, 0.01)), tmp_path / "a.fits")
    star = read(tmp_path / "a.fits")
    assert fit_generic_continuum(star)(860 * u.nm).value == pytest.approx(1, abs=0.01)
    assert find_lines_derivative(star - 1, 0.1)["line_center"].value == pytest.approx(
        [854.44], abs=0.015
    )
    blank = np.isnan(flux[0])
    assert (star.mask == blank).all() and (np.isnan(star.uncertainty.array) == blank).all()
    np.testing.assert_array_equal(io.to_batches(star)[0].flux, flux)


def test_a_mask_becomes_nan_and_leaves_the_spectrum_alone():
    flux, mask = np.ones(GRID.size), GRID > 860
    star = Spectrum(flux * u.one, GRID * u.nm, uncertainty=StdDevUncertainty(flux), mask=mask)
    assert (np.isnan(io.to_batches(star)[0].flux) == mask).all() and (star.data == 1).all()


@pytest.mark.parametrize("suffix", ["ecsv", "fits", "vot", "parquet"])
def test_the_release_is_kept(tmp_path, suffix):
    path = save(tmp_path / "reply.zip", zipped({"RVS_Gaia_DR4_1.csv": pixel_csv(STAR)}))
    gs.read_spectra(path)[0].write(tmp_path / f"star.{suffix}")
    assert Spectrum.read(tmp_path / f"star.{suffix}").meta["release"] == "DR4"


@pytest.mark.parametrize("mixed", [False, True])
def test_stars_that_span_the_chunks_of_a_long_file(tmp_path, mixed):
    batch = noise_batch(120)
    columns = {
        "source_id": batch.source_id.data.repeat(GRID.size),
        "wavelength": np.tile(GRID, 120),
    }
    table = pa.table(columns | {"flux": batch.flux.ravel(), "flux_error": batch.error.ravel()})
    pq.write_table(table.sort_by("wavelength") if mixed else table, tmp_path / "long.parquet")
    assert_holds(gs.read_spectra(tmp_path / "long.parquet"), batch)
