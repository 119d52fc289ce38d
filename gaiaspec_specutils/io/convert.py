"""Any of specutils' kinds of spectrum as plain arrays."""

from collections.abc import Iterable, Iterator
from typing import Any

import astropy.units as u
import numpy as np
from astropy.nddata import InverseVariance, StdDevUncertainty, VarianceUncertainty
from astropy.utils.masked import get_data_and_mask
from specutils import Spectrum, SpectrumCollection

from ..exceptions import InputError
from .batch import SpectrumBatch
from .grids import join_runs
from .spectrum import spectrum_ids

#: Kind of uncertainty: the power of it that is a standard deviation.
_POWERS = {StdDevUncertainty: 1.0, VarianceUncertainty: 0.5, InverseVariance: -0.5}


def to_batches(spectra: Any) -> list[SpectrumBatch]:
    """Spectra as batches in nm, ascending, with standard deviations. The stars keep their order.

    Parameters
    ----------
    spectra : Spectrum, SpectrumList, SpectrumCollection, SpectrumBatch, or a list of those
        Stacks may have any number of dimensions, and are flattened in C order. Neighbours in a
        list that share a grid share a batch.

    Notes
    -----
    The flux keeps its scale: F_nu and F_lambda differ only by a continuum. The arrays of an
    ordinary stack are neither copied nor scanned, so do not write to them.
    """
    return list(join_runs(each_batch(spectra)))


def each_batch(spectra: Any) -> Iterator[SpectrumBatch]:
    """One batch for each spectrum or stack, made only when it is asked for."""
    if isinstance(spectra, SpectrumBatch):
        yield spectra
    elif isinstance(spectra, Spectrum):
        yield _from_spectrum(spectra)
    elif isinstance(spectra, SpectrumCollection):
        for index in np.ndindex(spectra.shape):
            yield _from_spectrum(spectra[index[0] if len(index) == 1 else index])
    elif isinstance(spectra, Iterable) and not isinstance(spectra, str | bytes | np.ndarray):
        for item in spectra:
            yield from each_batch(item)
    else:
        raise InputError(
            f"expected a Spectrum or a list of them, not {type(spectra).__name__}. "
            "Files are opened with read_spectra, and ids with fetch_rvs"
        )


def _from_spectrum(spectrum: Spectrum) -> SpectrumBatch:
    wavelength = _nanometres(spectrum.spectral_axis)
    flux, mask = get_data_and_mask(spectrum.data)
    error, error_mask = _standard_deviation(spectrum)
    for other in (spectrum.mask, error_mask):
        if other is not None:
            other = np.broadcast_to(np.asarray(other, bool), flux.shape)
            mask = other if mask is None else mask | other
    unit = spectrum.unit
    if isinstance(unit, u.MagUnit) or unit is u.mag:
        flux, unit = 10 ** (-0.4 * flux), getattr(unit, "physical_unit", u.one)
        error = 0.4 * np.log(10) * flux * error
    descending = wavelength.size > 1 and wavelength[0] > wavelength[-1]
    order = slice(None, None, -1 if descending else 1)

    def rows(array: np.ndarray) -> np.ndarray:
        moved = np.moveaxis(array, spectrum.spectral_axis_index, -1)
        return moved.reshape(-1, wavelength.size)[:, order]

    if not wavelength.size:
        raise InputError("the spectrum has no pixels")
    return SpectrumBatch(
        np.ascontiguousarray(wavelength[order]),
        rows(as_floats(flux)),
        rows(as_floats(error)),
        spectrum_ids(spectrum).reshape(-1),
        None if mask is None else rows(mask),
        unit,
    )


def as_floats(array: np.ndarray) -> np.ndarray:
    """An array as native float32 or float64, copied only if it is neither."""
    single = array.dtype.kind == "f" and array.dtype.itemsize <= 4
    return np.asarray(array, np.float32 if single else np.float64)


def _nanometres(axis: Any) -> np.ndarray:
    try:
        if axis.unit.is_equivalent(u.nm):
            return axis.unit.to(u.nm, np.asarray(axis, np.float64))
        return np.asarray(axis.to(u.nm), np.float64)
    except ValueError as error:
        raise InputError(
            "the spectral axis must be a wavelength, frequency, energy or wavenumber, "
            f"not in '{axis.unit}'"
        ) from error


def _standard_deviation(spectrum: Spectrum) -> tuple[np.ndarray, np.ndarray | None]:
    uncertainty = spectrum.uncertainty
    power = next((p for kind, p in _POWERS.items() if isinstance(uncertainty, kind)), None)
    if power is None or uncertainty.array is None:
        found = "none" if uncertainty is None else type(uncertainty).__name__
        raise InputError(
            "the spectrum needs uncertainties, as a StdDevUncertainty, VarianceUncertainty or "
            f"InverseVariance; it has {found}"
        )
    error, mask = get_data_and_mask(uncertainty.array)
    error, unit = np.broadcast_to(error, spectrum.data.shape), uncertainty.unit
    if power != 1:
        with np.errstate(divide="ignore", invalid="ignore"):
            error = error**power
        unit = None if unit is None else unit**power
    if unit is None or unit == spectrum.unit or isinstance(spectrum.unit, u.MagUnit):
        return error, mask
    shape = [1] * error.ndim
    shape[spectrum.spectral_axis_index] = -1
    wavelength = _nanometres(spectrum.spectral_axis).reshape(shape) * u.nm
    try:
        return unit.to(spectrum.unit, error, u.spectral_density(wavelength)), mask
    except u.UnitsError as problem:
        raise InputError(
            f"the uncertainty is in '{uncertainty.unit}', which does not suit a flux in "
            f"'{spectrum.unit}'"
        ) from problem
