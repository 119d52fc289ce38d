"""Files in, one table out: order, failures and the safety of the output."""

import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table, vstack
from io_samples import bulk_text
from run_samples import (
    assert_same_stars,
    compact_file,
    labels,
    names_in,
    star_files,
    stars,
)
from threadpoolctl import threadpool_limits

import gaiaspec_specutils as gs
from gaiaspec_specutils import io
from gaiaspec_specutils.pipeline import fit_files


@pytest.fixture(params=[None, 3], ids=["one chunk", "many chunks"])
def fit(request):
    return partial(fit_files, labels_only=True, chunk_size=request.param)


def test_the_default_is_the_table_of_characterize(tmp_path):
    paths = star_files(tmp_path, 3)
    table, expected = fit_files(paths).table, gs.characterize(stars()[:3])
    assert table.colnames == [*expected.colnames, "file"]
    assert table["file"].tolist() == list(map(str, paths))
    assert dict(table.meta) == dict(expected.meta)
    for name in expected.colnames:
        assert table[name].unit == getattr(expected[name], "unit", None)
        assert table[name].description == expected[name].info.description
    assert_same_stars(table, expected)


def test_every_kind_of_input_keeps_its_place(tmp_path, fit):
    paths = star_files(tmp_path / "folder", 4)
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        archive.write(paths[3], "a.csv")
        archive.write(paths[1], "b.csv")
    (tmp_path / "bulk.ecsv").write_text(bulk_text(stars()[40:43]))
    compact = compact_file(tmp_path / "stack.parquet", slice(10, 40))
    inputs = [compact, tmp_path / "folder", tmp_path / "*.zip", tmp_path / "bulk.ecsv", paths[0]]
    before = names_in(tmp_path)
    report = fit(inputs, tmp_path / "out.fits")
    rows = [*range(10, 40), 0, 1, 2, 3, 3, 1, 40, 41, 42, 0]
    assert (report.rows, report.failures) == (len(rows), [])
    assert sum(report.counts.values()) == len(rows)
    assert_same_stars(gs.read_table(report.output), labels()[rows])
    assert names_in(tmp_path) == sorted([*before, "out.fits"])


def test_files_on_different_grids_work_together(tmp_path):
    batches = [stars()[n : n + 1] for n in range(5)]
    for n in (1, 3):
        arrays = {name: getattr(batches[n], name)[..., ::2] for name in ("wavelength", "flux")}
        batches[n] = replace(batches[n], error=batches[n].error[:, ::2], **arrays)
    for n, batch in enumerate(batches):
        io.write_spectra(batch, tmp_path / f"{n}.fits")
    table = fit_files(tmp_path, labels_only=True).table
    assert_same_stars(table, vstack([Table(gs.fit_labels(batch)) for batch in batches]))
    assert [name[-6:] for name in table["file"]] == [f"{n}.fits" for n in range(5)]


def test_bad_inputs_are_named_and_cost_the_others_nothing(tmp_path, fit, archive):
    good = star_files(tmp_path, 3)
    Table({"source_id": [5937083312263887616], "teff": [5000]}).write(tmp_path / "labels.csv")
    (tmp_path / "cut.csv").write_bytes(good[0].read_bytes()[:70_000])
    star = stars()[:1]
    narrow = io.SpectrumBatch(
        star.wavelength[:99], star.flux[:, :99], star.error[:, :99], star.source_id
    )
    io.write_spectra(narrow, tmp_path / "narrow.csv")
    causes = {
        "labels.csv": "not a spectrum",
        "cut.csv": "cut off",
        "narrow.csv": "nm",
        "Kepler-409": "No such file",
        "*.nothing": "no data files",
    }
    bad = [str(tmp_path / name) for name in causes]
    report = fit([good[0], *bad[:3], good[1], *bad[3:], good[2]])
    assert_same_stars(report.table, labels()[:3])
    messages = {failure.name: str(failure) for failure in report.failures}
    assert sorted(messages) == sorted(bad)
    for name, cause in zip(bad, causes.values(), strict=True):
        assert messages[name].count(name) == 1
        assert cause in messages[name]
    assert archive.requests == []


def test_a_file_damaged_near_its_end_gives_no_rows(tmp_path):
    damaged = compact_file(tmp_path / "damaged.parquet")
    content = bytearray(damaged.read_bytes())
    content[len(content) * 9 // 10] ^= 0xFF
    damaged.write_bytes(content)
    sound = compact_file(tmp_path / "sound.parquet", slice(20))
    report = fit_files([damaged, sound], tmp_path / "out.ecsv", labels_only=True, chunk_size=8)
    assert [failure.name for failure in report.failures] == [str(damaged)]
    assert_same_stars(gs.read_table(report.output), labels()[:20])


def test_nothing_is_written_if_nothing_can_be_read(tmp_path, fit):
    (tmp_path / "junk.csv").write_bytes(np.random.default_rng(0).bytes(100_000))
    report = fit(tmp_path / "junk.csv", tmp_path / "out.ecsv")
    assert (report.rows, report.output, len(report.failures)) == (0, None, 1)
    assert names_in(tmp_path) == ["junk.csv"]


def test_ids_are_fetched_in_their_places(tmp_path, fit, archive):
    archive.add_spectra(stars()[10:14])
    ids = stars().source_id.tolist()
    (path,) = star_files(tmp_path, 1)
    (tmp_path / "ids.txt").write_text(f"{ids[13]}\n{ids[20]}\n")
    inputs = [str(ids[11]), f"Gaia DR3 {ids[10]}", path, ids[12], "2.12822E+18", "Gaia DR2 1234"]
    with pytest.warns(gs.MissingDataWarning, match=str(ids[20])):
        report = fit(inputs, ids=tmp_path / "ids.txt")
    assert_same_stars(report.table[:5], labels()[[11, 10, 0, 12, 13]])
    assert (report.table["source_id"][5], report.table["flags"][5]) == (ids[20], "no_data")
    assert [failure.name for failure in report.failures] == inputs[-2:]


def test_an_archive_that_is_down_does_not_cost_the_files(tmp_path, archive):
    archive.fail("refusal")
    report = fit_files([stars().source_id[5], *star_files(tmp_path, 2)], labels_only=True)
    assert_same_stars(report.table, labels()[:2])
    assert "closed to this request" in str(report.failures[0])


def test_an_output_is_not_replaced_unasked_and_is_never_an_input(tmp_path):
    paths = star_files(tmp_path / "in", 2)
    (tmp_path / "link.csv").symlink_to(paths[1])
    content = paths[1].read_bytes()
    with pytest.raises(gs.InputError, match="overwrite"):
        fit_files(paths[0], paths[1])
    for output in (paths[1], tmp_path / "link.csv"):
        with pytest.raises(gs.InputError, match="one of the inputs"):
            fit_files(tmp_path / "in", output, overwrite=True)
    assert paths[1].read_bytes() == content
    assert fit_files(paths[0], paths[1], overwrite=True, labels_only=True).rows == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"jobs": 0}, "jobs must be"),
        ({"jobs": 2, "scheduler": "x"}, "not both"),
        ({"scheduler": "x"}, "needs an output"),
        ({"output": "out.docx"}, "extension"),
        ({"chunk_size": 0}, "chunk_size"),
        ({"resolving_power": 3}, "resolving_power"),
        ({}, "no inputs"),
    ],
)
def test_bad_arguments(options, cause):
    with pytest.raises(gs.InputError, match=cause):
        fit_files([], **options)


@pytest.mark.parametrize("threads", [1, 3])
def test_progress_counts_up_to_the_total(tmp_path, threads):
    calls = []
    with threadpool_limits(threads):
        path = compact_file(tmp_path / "stack.parquet")
        report = fit_files(
            path, labels_only=True, chunk_size=8, progress=lambda *call: calls.append(call)
        )
    assert calls == sorted(calls)
    assert (calls[0], calls[-1]) == ((0, 60), (60, 60))
    assert_same_stars(report.table, labels())


def test_photometry_is_matched_across_chunks(tmp_path, fit):
    rows = Table({"source_id": stars().source_id[::-2], "bp_rp": np.linspace(0.8, 1.2, 30)})
    gs.write_table(rows, tmp_path / "rows.csv")
    path = compact_file(tmp_path / "stack.parquet")
    table = fit(path, photometry=tmp_path / "rows.csv").table
    expected = gs.fit_labels(stars(), photometry=rows)
    assert_same_stars(table, expected)
    assert table["constraints"].tolist() == expected["constraints"].tolist()
    assert {"colour", "none"} <= set(table["constraints"])


def test_a_catalogue_in_a_folder_is_passed_over_with_a_warning(tmp_path, fit):
    Table({"source_id": [5937083312263887616], "teff": [5000]}).write(tmp_path / "labels.csv")
    assert "not a spectrum" in str(fit(tmp_path).failures[0])
    star_files(tmp_path, 2)
    with pytest.warns(gs.GaiaSpecWarning, match=r"passed over .*labels\.csv"):
        report = fit(tmp_path)
    assert (report.rows, report.failures) == (2, [])


def test_what_specutils_reads_is_fitted(tmp_path):
    star = stars()[:1]
    flux, error = np.nan_to_num(star.flux[0], nan=1), np.nan_to_num(star.error[0], nan=1)
    axis = {"CRVAL1": 8460.0, "CDELT1": 0.1, "CRPIX1": 1, "CUNIT1": "Angstrom", "CTYPE1": "WAVE"}
    fits.writeto(tmp_path / "image.fits", flux, fits.Header(axis | {"BUNIT": "Jy"}))
    fits.append(tmp_path / "image.fits", error, fits.Header({"EXTNAME": "STD", "BUNIT": "Jy"}))
    columns = {"waveobs": star.wavelength, "flux": flux, "err": error}
    Table(columns).write(tmp_path / "ispec.txt", format="ascii.tab")
    report = fit_files(tmp_path, labels_only=True)
    assert (report.rows, report.failures) == (2, [])
    expected = Table(labels())[0]
    assert np.all(abs(report.table["teff"] - expected["teff"]) < expected["teff_error"])


def test_any_executor_will_do(tmp_path):
    inputs = [compact_file(tmp_path / "stack.parquet"), *star_files(tmp_path, 2)]
    with ThreadPoolExecutor(2) as pool:
        fit_files(inputs, tmp_path / "out.fits", labels_only=True, chunk_size=8, scheduler=pool)
    assert_same_stars(gs.read_table(tmp_path / "out.fits"), labels()[[*range(60), 0, 1]])


@pytest.mark.parametrize("name", ["star.txt", "star.fits"])
def test_another_instruments_spectrum_needs_no_errors(tmp_path, name):
    wavelength, flux = stars().wavelength, stars().flux[0]
    if name.endswith("txt"):
        Table({"wavelength": wavelength, "flux": flux}).write(tmp_path / name, format="ascii")
    else:
        axis = {"CRVAL1": 846.0, "CDELT1": 0.01, "CRPIX1": 1, "CTYPE1": "WAVE", "CUNIT1": "nm"}
        fits.writeto(tmp_path / name, flux, fits.Header(axis))
    (failure,) = fit_files(tmp_path / name, labels_only=True).failures
    assert "uncertainties" in failure.message
    table = fit_files(tmp_path / name, labels_only=True, resolving_power=11_500).table
    assert table["teff"][0] == pytest.approx(labels()["teff"][0].value, abs=150)
