"""Ids that follow their stars, and every kind of Spectrum as arrays."""

import copy

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.nddata import InverseVariance, StdDevUncertainty, VarianceUncertainty
from io_samples import GRID, IDS, noise_batch
from specutils import SpectralRegion, Spectrum, SpectrumCollection, SpectrumList
from specutils.manipulation import LinearInterpolatedResampler, extract_region, gaussian_smooth

from gaiaspec_specutils.catalog.ids import as_source_ids
from gaiaspec_specutils.exceptions import InputError
from gaiaspec_specutils.io import to_batches, to_spectrum

BATCH = noise_batch()
FLUX, ERROR = BATCH.flux.astype(float), BATCH.error.astype(float)
REGION = SpectralRegion(850 * u.nm, 860 * u.nm)


@pytest.fixture
def stack():
    return to_spectrum(noise_batch())


def ids_of(spectra):
    return [i for batch in to_batches(spectra) for i in batch.source_id.tolist()]


@pytest.mark.parametrize(
    "rows",
    [slice(None, None, -1), slice(1, None), 3, -1, np.int64(2), [2, 0, 0], np.arange(4) % 2 == 1],
)
def test_ids_follow_their_rows(stack, rows):
    for picked in (stack[rows], stack[rows, 5:50], stack[rows, ...], stack[..., 5:][rows]):
        assert ids_of(picked) == np.atleast_1d(np.array(IDS[:4])[rows]).tolist()
    np.testing.assert_array_equal(stack[rows, 5:50].data, BATCH.flux[rows, 5:50])
    np.testing.assert_array_equal(stack[rows].uncertainty.array, BATCH.error[rows])


@pytest.mark.parametrize(
    "change",
    [
        lambda s: s * 1000,
        lambda s: 2 * s / 3 + 1 - 0.5,
        lambda s: s + s,
        lambda s: s[850 * u.nm : 860 * u.nm],
        lambda s: s[..., 10:],
        lambda s: extract_region(s, REGION),
        lambda s: s.with_spectral_axis_unit("Hz"),
        lambda s: (s * u.Quantity(1, "Jy")).with_flux_unit("mJy"),
        copy.deepcopy,
    ],
)
def test_ids_survive_specutils(stack, change):
    assert ids_of(change(stack[::-1])) == IDS[3::-1]
    assert ids_of(change(stack)[::-1]) == IDS[3::-1]
    assert change(stack[2]).meta["source_id"] == IDS[2]
    assert ids_of(change(stack[2])) == [IDS[2]]


def test_smoothed_and_resampled_spectra_convert(stack):
    star = stack[1][10:]
    assert ids_of(gaussian_smooth(star, 1)) == [IDS[1]]
    (batch,) = to_batches(LinearInterpolatedResampler()(star, GRID[20::2] * u.nm))
    np.testing.assert_allclose(batch.flux[0], FLUX[1, 20::2], atol=1e-6)
    np.testing.assert_allclose(batch.error[0], ERROR[1, 20::2], rtol=1e-4)


def test_ids_that_may_be_stale_are_masked(stack):
    def plain(meta):
        error = StdDevUncertainty(ERROR)
        return Spectrum(FLUX * u.one, GRID * u.nm, uncertainty=error, meta=meta)

    assert ids_of(plain({"source_id": IDS[:4]})) == IDS[:4]
    assert ids_of(plain({"source_id": IDS[:4]})[::-1]) == [None] * 4
    assert ids_of(plain({"source_id": IDS[:4]})[1]) == [None]
    assert ids_of(plain(stack.meta)) == [None] * 4
    assert ids_of(stack + stack[[0, 2, 1, 3]]) == [IDS[0], None, None, IDS[3]]


def test_a_masked_condition_selects_only_what_is_known(stack):
    assert ids_of(stack[np.ma.array([True] * 4, mask=[0, 1, 0, 1])]) == [IDS[0], IDS[2]]


def test_a_deep_copy_shares_nothing(stack):
    other = copy.deepcopy(stack)
    other.data[:], other.uncertainty.array[:], other.mask[:] = 0, 0, True
    np.testing.assert_array_equal(to_batches(stack)[0].flux, BATCH.flux)
    np.testing.assert_array_equal(stack.uncertainty.array, BATCH.error)


def test_an_ordinary_stack_is_not_copied(stack):
    (batch,) = to_batches(stack)
    assert np.shares_memory(batch.flux, stack.data)
    assert np.shares_memory(batch.error, stack.uncertainty.array)


@pytest.mark.parametrize("unit", ["Angstrom", "um", "GHz", "eV", "1/cm"])
@pytest.mark.parametrize("step", [1, -1])
def test_any_spectral_unit_and_order(unit, step):
    axis = (GRID[::step] * u.nm).to(unit, u.spectral())
    error = StdDevUncertainty(ERROR[:, ::step])
    (batch,) = to_batches(Spectrum(FLUX[:, ::step] * u.Jy, axis, uncertainty=error))
    np.testing.assert_allclose(batch.wavelength, GRID, rtol=1e-12)
    np.testing.assert_array_equal(batch.flux, FLUX)
    np.testing.assert_array_equal(batch.error, ERROR)


@pytest.mark.parametrize(
    "uncertainty",
    [
        StdDevUncertainty(ERROR * 1e3, unit="mJy"),
        VarianceUncertainty(ERROR**2),
        VarianceUncertainty(ERROR**2 * 1e6, unit="mJy2"),
        InverseVariance(ERROR**-2 * 1e-6, unit="mJy-2"),
    ],
)
def test_any_uncertainty(uncertainty):
    (batch,) = to_batches(Spectrum(FLUX * u.Jy, GRID * u.nm, uncertainty=uncertainty))
    np.testing.assert_allclose(batch.error, ERROR)


def test_magnitudes_become_fluxes():
    error = StdDevUncertainty(np.full(3, 0.01))
    (batch,) = to_batches(Spectrum([0, 2.5, 5] * u.mag, GRID[:3] * u.nm, uncertainty=error))
    np.testing.assert_allclose(batch.flux[0], [1, 0.1, 0.01])
    np.testing.assert_allclose(batch.error / batch.flux, 0.00921, rtol=1e-3)


def test_a_cube_with_its_spectral_axis_first():
    flux, error = (np.moveaxis(a.reshape(2, 2, -1), -1, 0) for a in (FLUX, ERROR))
    cube = Spectrum(flux * u.one, GRID * u.nm, uncertainty=StdDevUncertainty(error))
    (batch,) = to_batches(cube)
    np.testing.assert_array_equal(batch.flux, FLUX)


def test_lists_and_collections_keep_their_order(stack):
    stars = [stack[2], stack[0], stack[1][5:], stack[3]]
    assert [len(batch) for batch in to_batches(SpectrumList(stars))] == [2, 1, 1]
    assert ids_of(stars) == [IDS[i] for i in (2, 0, 1, 3)]
    assert ids_of(SpectrumCollection.from_spectra(stars[:2])) == [IDS[2], IDS[0]]


@pytest.mark.parametrize(
    ("spectrum", "cause"),
    [
        (Spectrum(FLUX * u.one, GRID * u.nm), "needs uncertainties"),
        (Spectrum(FLUX[0] * u.one, uncertainty=StdDevUncertainty(ERROR[0])), "spectral axis"),
        ("star.csv", "read_spectra"),
    ],
)
def test_unusable_spectra_are_refused(spectrum, cause):
    with pytest.raises(InputError, match=cause):
        to_batches(spectrum)


def test_ids_in_every_spelling():
    values = [IDS[0], str(IDS[1]), f" Gaia DR3 {IDS[2]}", np.uint64(IDS[3]), None, "", b"7"]
    assert as_source_ids(values).tolist() == [*IDS[:4], None, None, 7]
    assert as_source_ids(pd.Series([IDS[0] + 1, None], dtype="Int64")).tolist() == [
        IDS[0] + 1,
        None,
    ]
    assert as_source_ids(np.ma.array([1.0], mask=True)).tolist() == [None]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (float(IDS[0]), "lost digits"),
        ([IDS[0], 5.0], "lost digits"),
        ("2.12822E+18", "lost digits"),
        ("Gaia DR2 123", "earlier Gaia release"),
        *[(value, "not a Gaia source id") for value in ("Vega", -1, 2**63, True, "1 OR 1=1")],
    ],
)
def test_what_is_not_an_id_is_refused(value, cause):
    with pytest.raises(InputError, match=cause):
        as_source_ids(value)
