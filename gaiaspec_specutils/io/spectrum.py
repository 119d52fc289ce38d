"""A `~specutils.Spectrum` whose source ids stay with its stars, to and from plain arrays."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import astropy.units as u
import numpy as np
from astropy.io.registry import UnifiedReadWriteMethod
from astropy.nddata import InverseVariance, StdDevUncertainty, VarianceUncertainty
from astropy.nddata.mixins.ndio import NDDataWrite
from astropy.utils.masked import get_data_and_mask
from specutils import Spectrum, SpectrumCollection

from ..catalog.ids import unknown_ids
from ..exceptions import InputError
from .batch import SpectrumBatch, join_runs, scatter_errors
from .layouts import as_floats, star_ids

_Errors = Callable[[np.ndarray], np.ndarray] | None
#: Kind of uncertainty: the power of it that is a standard deviation.
_POWERS = {StdDevUncertainty: 1.0, VarianceUncertainty: 0.5, InverseVariance: -0.5}
#: Marks a ``meta`` as a GaiaSpectrum's. On a plain Spectrum, it shows the ids to be second-hand.
_TRACKED = "source_id_tracked"


def spectrum_ids(spectrum: Spectrum) -> np.ma.MaskedArray:
    """One id for each star of any spectrum, in the shape of the flux without its spectral axis.

    specutils does not slice ``meta``. So the ids of a plain stack count only if they were given
    to that very stack: it was not sliced, and its ``meta`` was not taken from a GaiaSpectrum.
    """
    shape = list(spectrum.data.shape)
    del shape[spectrum.spectral_axis_index]
    meta = spectrum.meta
    if meta.get("source_id") is None:
        return unknown_ids(tuple(shape))
    ids = star_ids(meta["source_id"])
    second_hand = not isinstance(spectrum, GaiaSpectrum) and (
        _TRACKED in meta or "original_wcs" in meta
    )
    if ids.size != np.prod(shape) or (second_hand and ids.size > 1):
        return unknown_ids(tuple(shape))
    return ids.reshape(shape)


def _with_ids(meta: Any, ids: Any) -> dict[str, Any]:
    if np.ndim(ids) == 0:
        ids = None if np.ma.is_masked(ids) else int(ids)
    return {**meta, "source_id": ids, _TRACKED: True}


def _keeping_ids(operation: Callable[..., Spectrum]) -> Callable[..., Spectrum]:
    """Wrap one of Spectrum's operators, which return plain spectra."""

    def method(self: "GaiaSpectrum", other: Any) -> Spectrum:
        result = operation(self, other)
        if not isinstance(result, Spectrum) or result.data.shape != self.data.shape:
            return result
        ids = spectrum_ids(self)
        if isinstance(other, Spectrum):  # the sum of two stars is neither of them
            theirs = spectrum_ids(other)
            differ = (ids.data != theirs.data) & ~np.ma.getmaskarray(theirs)
            ids = np.ma.MaskedArray(ids.data, np.ma.getmaskarray(ids) | differ)
        return GaiaSpectrum(
            flux=result.flux,
            spectral_axis=self.spectral_axis,
            spectral_axis_index=self.spectral_axis_index,
            uncertainty=result.uncertainty,
            mask=result.mask,
            meta=_with_ids(self.meta, ids),
        )

    return method


class _GaiaWrite(NDDataWrite):
    """Write to a file, by default in the Gaia layout, which keeps the ids."""

    def __call__(self, *args: Any, format: str | None = None, **kwargs: Any) -> None:
        super().__call__(*args, format=format or "Gaia RVS", **kwargs)


class GaiaSpectrum(Spectrum):
    """A `~specutils.Spectrum` whose ``meta["source_id"]`` follows indexing and arithmetic.

    A stack takes integers, slices, index arrays and boolean masks for its stars. Blank pixels are
    masked, and their uncertainty is NaN. In a stack so is their flux. In a single spectrum it is
    interpolated, since specutils' line and continuum finders fail on NaN.
    """

    write = UnifiedReadWriteMethod(_GaiaWrite)

    @property
    def source_id(self) -> int | np.ma.MaskedArray | None:
        """One star's id, or `None` if it is unknown; for a stack, a masked int64 array."""
        return _with_ids({}, spectrum_ids(self))["source_id"]

    def __getitem__(self, item: Any) -> Spectrum:
        last = self.data.ndim - 1
        if last == 0 and isinstance(item, tuple):
            item = _split_index(item, 0)[1]
        if last == 0 or _is_spectral_range(item):
            return super().__getitem__(item)
        if self.spectral_axis_index != last:
            result = super().__getitem__(item)
            result.meta["source_id"] = None
            return result
        stars, pixels = _split_index(item, last)
        if _is_spectral_range(pixels):
            return self[stars][pixels]

        def pick(array: Any) -> Any:
            return None if array is None else array[stars][..., pixels]

        flux, mask, uncertainty = pick(self.data), pick(self.mask), self.uncertainty
        if uncertainty is not None:
            flux, error = _bridged(flux, pick(uncertainty.array), mask)
            uncertainty = type(uncertainty)(error, unit=uncertainty.unit, copy=False)
        return type(self)(
            flux=flux << self.unit,
            spectral_axis=self.spectral_axis[pixels],
            spectral_axis_index=-1,
            uncertainty=uncertainty,
            mask=mask,
            meta=_with_ids(self.meta, spectrum_ids(self)[stars]),
        )

    def __reduce__(self) -> tuple[Callable[..., Spectrum], tuple[type, dict[str, Any]]]:
        """Leave out the WCS, which cannot be pickled. The spectral axis gives it back."""
        names = ("flux", "spectral_axis", "spectral_axis_index", "mask")
        parts = {name: getattr(self, name) for name in names}
        parts["meta"] = {key: value for key, value in self.meta.items() if key != "original_wcs"}
        if (error := self.uncertainty) is not None:
            parts["uncertainty"] = type(error)(error.array, unit=error.unit, copy=False)
        return _rebuild, (type(self), parts)

    __add__ = __radd__ = _keeping_ids(Spectrum.__add__)
    __sub__ = _keeping_ids(Spectrum.__sub__)
    __mul__ = __rmul__ = _keeping_ids(Spectrum.__mul__)
    __truediv__ = _keeping_ids(Spectrum.__truediv__)
    __pow__ = _keeping_ids(Spectrum.__pow__)


def _rebuild(kind: type[Spectrum], parts: dict[str, Any]) -> Spectrum:
    return kind(**parts)


def _is_spectral_range(item: Any) -> bool:
    return isinstance(item, slice) and any(
        isinstance(end, u.Quantity) for end in (item.start, item.stop)
    )


def _split_index(item: Any, star_axes: int) -> tuple[tuple[Any, ...], Any]:
    """An index as its part for the stars and its part for the pixels."""
    parts = list(item) if isinstance(item, tuple) else [item]
    for position, part in enumerate(parts):
        if part is Ellipsis:
            parts[position : position + 1] = [slice(None)] * (star_axes + 2 - len(parts))
            break
    pixels = parts.pop() if len(parts) > star_axes else slice(None)
    if isinstance(pixels, int | np.integer):
        pixels = slice(pixels, pixels + 1 or None)
    # A masked entry of a boolean column, such as ``labels["teff"] > 5000``, selects nothing.
    stars = (
        part.filled(False) if hasattr(part, "filled") and part.dtype == bool else part
        for part in parts
    )
    return tuple(stars), pixels


def _bridged(
    flux: np.ndarray, error: np.ndarray, mask: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """One star's arrays, with the flux interpolated and the error NaN where the flux is blank."""
    if flux.ndim > 1 or mask is None or not (blank := np.isnan(flux) & mask).any() or mask.all():
        return flux, error
    flux = flux.copy()
    flux[blank] = np.interp(np.flatnonzero(blank), np.flatnonzero(~mask), flux[~mask])
    return flux, np.where(blank, np.nan, error)


def to_spectrum(batch: SpectrumBatch, *, single: bool = False) -> GaiaSpectrum:
    """A batch as a stack that shares its arrays, or a ``single`` star as a 1-D spectrum."""
    if single and len(batch) != 1:
        raise InputError(f"a 1-D spectrum needs a batch of one star, not {len(batch)}")
    stars = 0 if single else slice(None)
    mask = np.isfinite(batch.flux[stars])
    mask &= np.isfinite(batch.error[stars])
    np.logical_not(mask, out=mask)
    flux, error = _bridged(batch.flux[stars], batch.error[stars], mask)
    meta = {"release": batch.release} if batch.release else {}
    return GaiaSpectrum(
        flux=flux << batch.unit,
        spectral_axis=batch.wavelength * u.nm,
        spectral_axis_index=-1,
        uncertainty=StdDevUncertainty(error, unit=batch.unit, copy=False),
        mask=mask,
        meta=_with_ids(meta, np.ma.asarray(batch.source_id)[stars]),
    )


def to_batches(spectra: Any, estimate_errors: bool = False) -> list[SpectrumBatch]:
    """Any spectrum, stack, collection or batch, or a list of those, as batches in the same order.

    Neighbours that share a grid share a batch. The flux keeps its scale, since F_nu and F_lambda
    differ only by a continuum. Arrays are shared where they can be, so do not write to them.
    With ``estimate_errors``, a spectrum that has no uncertainties gets them from its scatter.
    """
    return list(join_runs(each_batch(spectra, scatter_errors if estimate_errors else None)))


def each_batch(spectra: Any, missing_errors: _Errors = None) -> Iterator[SpectrumBatch]:
    """One batch for each spectrum or stack. ``missing_errors`` makes errors from the flux."""
    if isinstance(spectra, SpectrumBatch):
        yield spectra
    elif isinstance(spectra, Spectrum):
        yield _from_spectrum(spectra, missing_errors)
    elif isinstance(spectra, SpectrumCollection):
        for index in np.ndindex(spectra.shape):
            yield _from_spectrum(spectra[index[0] if len(index) == 1 else index], missing_errors)
    elif isinstance(spectra, Iterable) and not isinstance(spectra, str | bytes | np.ndarray):
        for item in spectra:
            yield from each_batch(item, missing_errors)
    else:
        raise InputError(
            f"expected a Spectrum or a list of them, not {type(spectra).__name__}. "
            "Files are opened with read_spectra, and ids with fetch_rvs"
        )


def _from_spectrum(spectrum: Spectrum, missing_errors: _Errors) -> SpectrumBatch:
    wavelength = _nanometres(spectrum.spectral_axis)
    if not wavelength.size:
        raise InputError("the spectrum has no pixels")
    order = slice(None, None, -1 if wavelength[0] > wavelength[-1] else 1)

    def rows(array: np.ndarray) -> np.ndarray:
        if (axis := spectrum.spectral_axis_index) != array.ndim - 1:
            array = np.moveaxis(array, axis, -1)
        return array.reshape(-1, wavelength.size)[:, order]

    flux, unit = rows(_blanked(spectrum.data, spectrum.mask)), spectrum.unit
    if spectrum.uncertainty is None and missing_errors:
        error = missing_errors(flux)
    else:
        error = rows(_standard_deviation(spectrum, wavelength))
    if isinstance(unit, u.MagUnit) or unit is u.mag:
        flux, unit = 10 ** (-0.4 * flux), getattr(unit, "physical_unit", u.one)
        error = 0.4 * np.log(10) * flux * error
    ids, release = spectrum_ids(spectrum).reshape(-1), spectrum.meta.get("release")
    grid = np.ascontiguousarray(wavelength[order])
    return SpectrumBatch(grid, flux, error, ids, unit, release and str(release))


def _blanked(array: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
    """Floats with NaN under their own mask and this one, copied only if something must change."""
    values, own = get_data_and_mask(array)
    values = as_floats(values)
    for hidden in (own, mask):
        if hidden is not None:
            hidden = np.asarray(hidden, bool)
            if hidden.shape != values.shape or not np.isnan(values[hidden]).all():
                values = np.where(hidden, np.nan, values)
    return values


def _nanometres(axis: u.Quantity) -> np.ndarray:
    try:
        if axis.unit.is_equivalent(u.nm):
            return axis.unit.to(u.nm, np.asarray(axis, np.float64))
        return np.asarray(axis.to(u.nm), np.float64)
    except ValueError as error:
        raise InputError(
            "the spectral axis must be a wavelength, frequency, energy or wavenumber, "
            f"not in '{axis.unit}'"
        ) from error


def _standard_deviation(spectrum: Spectrum, wavelength: np.ndarray) -> np.ndarray:
    uncertainty = spectrum.uncertainty
    power = next((p for kind, p in _POWERS.items() if isinstance(uncertainty, kind)), None)
    if power is None or uncertainty.array is None:
        found = "none" if uncertainty is None else type(uncertainty).__name__
        raise InputError(
            "the spectrum needs uncertainties, as a StdDevUncertainty, VarianceUncertainty or "
            f"InverseVariance; it has {found}"
        )
    error, unit = _blanked(uncertainty.array), uncertainty.unit
    if error.shape != spectrum.data.shape:
        error = np.broadcast_to(error, spectrum.data.shape)
    if power != 1:
        with np.errstate(divide="ignore", invalid="ignore"):
            error = error**power
        unit = None if unit is None else unit**power
    if unit is None or unit == spectrum.unit or isinstance(spectrum.unit, u.MagUnit):
        return error
    shape = [1] * error.ndim
    shape[spectrum.spectral_axis_index] = -1
    try:
        return unit.to(spectrum.unit, error, u.spectral_density(wavelength.reshape(shape) * u.nm))
    except u.UnitsError as problem:
        raise InputError(
            f"the uncertainty is in '{uncertainty.unit}', which does not suit a flux in "
            f"'{spectrum.unit}'"
        ) from problem
