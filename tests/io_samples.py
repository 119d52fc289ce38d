"""Simulated spectra and the files that the archive would make of them."""

import io
import zipfile

import numpy as np

from gaiaspec_specutils.io import SpectrumBatch

GRID = np.linspace(846, 870, 2401).round(2)
IDS = [5937083312263887616 + 128 * index for index in range(200)]


def noise_batch(stars=4, grid=GRID):
    rng = np.random.default_rng(0)
    flux = rng.normal(1, 0.4, (stars, grid.size)).astype(np.float32)
    error = rng.uniform(0.01, 0.02, flux.shape).astype(np.float32)
    flux[:, 1:3] = error[:, 1:3] = np.nan
    return SpectrumBatch(grid, flux, error, np.ma.array(IDS[:stars]))


def pixel_csv(batch):
    """One row a pixel."""
    lines = ["source_id,solution_id,wavelength,flux,flux_error"]
    for source_id, *arrays in zip(batch.source_id, batch.flux, batch.error, strict=True):
        rows = zip(batch.wavelength, *(array.astype(str) for array in arrays), strict=True)
        lines += [f"{source_id},7,{w},{f},{e}".replace("nan", "") for w, f, e in rows]
    return "\n".join(lines) + "\n"


def bulk_text(batch, ecsv=True):
    """One row a star: the bulk ECSV, or the CSV with round brackets."""
    header = """# %ECSV 1.0
# ---
# delimiter: ','
# datatype:
# - {name: source_id, datatype: int64}
# - {name: flux, datatype: string, subtype: 'float32[null]'}
# - {name: flux_error, datatype: string, subtype: 'float32[null]'}
"""
    cell, comma, gap = ('"[{}]"', ",", "null") if ecsv else ('"({})"', ", ", "NaN")
    lines = ["source_id,flux,flux_error"]
    for source_id, *arrays in zip(batch.source_id, batch.flux, batch.error, strict=True):
        cells = [cell.format(comma.join(array.astype(str))).replace("nan", gap) for array in arrays]
        lines.append(",".join([str(source_id), *cells]))
    return header * ecsv + "\n".join(lines) + "\n"


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def save(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def assert_holds(spectrum, batch):
    """The spectrum has the batch's grid, values, gaps and ids."""
    flux, error = np.atleast_2d(spectrum.data, spectrum.uncertainty.array)
    np.testing.assert_allclose(spectrum.spectral_axis.to_value("nm"), batch.wavelength, rtol=1e-12)
    flux = np.where(spectrum.mask, np.nan, flux)
    np.testing.assert_array_equal(flux.astype(np.float32), batch.flux)
    np.testing.assert_array_equal(error.astype(np.float32), batch.error)
    np.testing.assert_array_equal(np.atleast_2d(spectrum.mask), np.isnan(batch.flux))
    assert np.ma.atleast_1d(spectrum.source_id).tolist() == batch.source_id.tolist()
