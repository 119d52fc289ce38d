"""Spectra as plain arrays, which readers produce and workers are sent, and how to join them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import astropy.units as u
import numpy as np

from ..exceptions import InputError

#: Wavelengths this close, relatively, are one pixel: the rounding of a float32, or 20 m/s.
_TOLERANCE = 7e-8


@dataclass(frozen=True)
class SpectrumBatch:
    """Stars on one wavelength grid. Unlike a ``Spectrum``, it is cheap to build.

    Attributes
    ----------
    wavelength : (pixels,) float64
        In nm, ascending.
    flux, error : (stars, pixels) float32 or float64
        The error is a standard deviation. NaN in either marks a bad pixel.
    source_id : (stars,) masked int64
    unit : `~astropy.units.Unit`, optional
        Of the flux and its error.
    release : str, optional
        Gaia's data release, such as "DR3", if it is known.
    """

    wavelength: np.ndarray
    flux: np.ndarray
    error: np.ndarray
    source_id: np.ma.MaskedArray
    unit: u.UnitBase = u.dimensionless_unscaled
    release: str | None = None

    def __len__(self) -> int:
        return len(self.flux)

    def __getitem__(self, rows: slice | np.ndarray) -> "SpectrumBatch":
        flux, error = self.flux[rows], self.error[rows]
        return replace(self, flux=flux, error=error, source_id=self.source_id[rows])


def same_grid(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two wavelength grids are equal but for rounding."""
    return first is second or (
        first.shape == second.shape and bool((abs(first - second) <= _TOLERANCE * first).all())
    )


def _concatenate(batches: Sequence[SpectrumBatch]) -> SpectrumBatch:
    if len(batches) == 1:
        return batches[0]
    first, releases = batches[0], {batch.release for batch in batches} - {None}
    return SpectrumBatch(
        first.wavelength,
        np.concatenate([batch.flux for batch in batches]),
        np.concatenate([batch.error for batch in batches]),
        np.ma.concatenate([batch.source_id for batch in batches]),
        first.unit if all(batch.unit == first.unit for batch in batches) else u.one,
        ", ".join(sorted(map(str, releases))) or None,
    )


def join_runs(batches: Iterable[SpectrumBatch], size: int | None = None) -> Iterator[SpectrumBatch]:
    """Join neighbouring batches that share a grid, into batches of at most ``size`` stars."""
    run: list[SpectrumBatch] = []
    count = 0
    for batch in batches:
        if run and not same_grid(run[0].wavelength, batch.wavelength):
            yield _concatenate(run)
            run, count = [], 0
        while size and count + len(batch) >= size:
            yield _concatenate([*run, batch[: size - count]])
            batch, run, count = batch[size - count :], [], 0
        if len(batch) or not size:
            run.append(batch)
            count += len(batch)
    if run:
        yield _concatenate(run)


def stack_batches(
    batches: Sequence[SpectrumBatch], names: Sequence[str] | None = None
) -> SpectrumBatch:
    """One batch of all these stars. Grids that are parts of one grid are padded with NaN.

    ``names`` says where each batch came from, for the error about grids that differ.
    """
    if not batches:
        raise InputError("there are no spectra")
    longest = max(range(len(batches)), key=lambda index: batches[index].wavelength.size)
    grid = batches[longest].wavelength
    for index, batch in enumerate(batches):
        merged = _merge(grid, batch.wavelength)
        if merged is None:
            first, second = (
                f"{names[i] if names else 'one'} has {describe_grid(batches[i].wavelength)}"
                for i in (longest, index)
            )
            raise InputError(
                f"spectra on different wavelength grids cannot be stacked: {first}, and "
                f"{second}. Read them one by one and pass a list"
            )
        grid = merged
    return _concatenate([_pad(batch, grid) for batch in batches])


def scatter_errors(flux: np.ndarray) -> np.ndarray:
    """One error a star, from differences between pixels (DER_SNR; Stoehr et al. 2008)."""
    curvature = np.ma.masked_invalid(abs(2 * flux[:, 2:-2] - flux[:, :-4] - flux[:, 4:]))
    noise = 0.6052697 * np.ma.median(curvature, axis=1, keepdims=True).filled(np.nan)
    return np.broadcast_to(noise, flux.shape)


def describe_grid(wavelength: np.ndarray) -> str:
    """A grid in words, for a message."""
    return f"{wavelength.size} pixels from {wavelength[0]:.7g} to {wavelength[-1]:.7g} nm"


def _positions(grid: np.ndarray, wavelength: np.ndarray) -> np.ndarray:
    return np.searchsorted(grid, wavelength * (1 - _TOLERANCE)).clip(max=grid.size - 1)


def _merge(grid: np.ndarray, other: np.ndarray) -> np.ndarray | None:
    """The grid of which both are parts, or None if there is none."""
    if same_grid(grid, other):
        return grid
    new = abs(grid[_positions(grid, other)] - other) > _TOLERANCE * other
    merged = np.sort(np.concatenate([grid, other[new]]))
    for part in (grid, other):  # a part may have gaps, but it keeps the step of the whole
        steps = np.diff(_positions(merged, part))
        if steps.size and np.mean(steps == 1) < 0.75:
            return None
    if new.all():  # with no pixel in common, only an even step shows that they belong together
        multiples = np.diff(merged) / np.median(np.diff(merged))
        if abs(multiples - np.maximum(multiples.round(), 1)).max() > 0.02:
            return None
    return merged


def _pad(batch: SpectrumBatch, grid: np.ndarray) -> SpectrumBatch:
    if batch.wavelength.size == grid.size:
        return batch if batch.wavelength is grid else replace(batch, wavelength=grid)
    pixels = _positions(grid, batch.wavelength)
    flux, error = np.full((2, len(batch), grid.size), np.nan, batch.flux.dtype)
    flux[:, pixels], error[:, pixels] = batch.flux, batch.error
    return replace(batch, wavelength=grid, flux=flux, error=error)
