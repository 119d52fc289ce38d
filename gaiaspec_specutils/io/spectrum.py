"""A `~specutils.Spectrum` whose source ids stay with its stars."""

from collections.abc import Callable
from typing import Any

import astropy.units as u
import numpy as np
from astropy.nddata import StdDevUncertainty
from specutils import Spectrum

from ..catalog.ids import as_source_ids, unknown_ids
from ..exceptions import InputError
from .batch import SpectrumBatch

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
    ids = as_source_ids(meta["source_id"])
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


class GaiaSpectrum(Spectrum):
    """A `~specutils.Spectrum` whose ``meta["source_id"]`` follows indexing and arithmetic.

    A stack takes integers, slices, index arrays and boolean masks for its stars.
    """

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

        uncertainty = self.uncertainty
        if uncertainty is not None:
            uncertainty = type(uncertainty)(
                pick(uncertainty.array), unit=uncertainty.unit, copy=False
            )
        return type(self)(
            flux=pick(self.flux),
            spectral_axis=self.spectral_axis[pixels],
            spectral_axis_index=-1,
            uncertainty=uncertainty,
            mask=pick(self.mask),
            meta=_with_ids(self.meta, spectrum_ids(self)[stars]),
        )

    def write(self, *args: Any, format: str | None = None, **kwargs: Any) -> None:
        """Write to a file, by default in the Gaia layout, which keeps the ids."""
        super().write(*args, format=format or "Gaia RVS", **kwargs)

    __add__ = __radd__ = _keeping_ids(Spectrum.__add__)
    __sub__ = _keeping_ids(Spectrum.__sub__)
    __mul__ = __rmul__ = _keeping_ids(Spectrum.__mul__)
    __truediv__ = _keeping_ids(Spectrum.__truediv__)
    __pow__ = _keeping_ids(Spectrum.__pow__)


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


def to_spectrum(
    batch: SpectrumBatch, *, unit: u.UnitBase | None = None, single: bool = False
) -> GaiaSpectrum:
    """A batch as a spectrum that shares its arrays, with the bad pixels masked.

    Parameters
    ----------
    batch : SpectrumBatch
    unit : `~astropy.units.Unit`, optional
        Of the flux and its error. By default, the batch's.
    single : bool, optional
        Make a 1-D spectrum from a batch of one, rather than a stack.
    """
    if single and len(batch) != 1:
        raise InputError(f"a 1-D spectrum needs a batch of one star, not {len(batch)}")
    mask = np.isfinite(batch.flux)
    mask &= np.isfinite(batch.error)
    np.logical_not(mask, out=mask)
    if batch.mask is not None:
        mask |= batch.mask
    unit = batch.unit if unit is None else unit
    stars = 0 if single else slice(None)
    return GaiaSpectrum(
        flux=batch.flux[stars] << unit,
        spectral_axis=batch.wavelength * u.nm,
        spectral_axis_index=-1,
        uncertainty=StdDevUncertainty(batch.error[stars], unit=unit, copy=False),
        mask=mask[stars],
        meta=_with_ids({}, np.ma.asarray(batch.source_id)[stars]),
    )
