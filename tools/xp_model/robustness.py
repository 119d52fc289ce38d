"""Scores on held-out stars that were made fainter, resampled, dereddened, blended or distorted."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from astropy.table import Table, vstack
from scipy.interpolate import CubicSpline

from gaiaspec_specutils.cannon.fit.estimates import standard_errors
from gaiaspec_specutils.io import SpectrumBatch
from gaiaspec_specutils.xp import XPModel
from gaiaspec_specutils.xp.spectra import fit_samples, fit_spectra
from gaiaspec_specutils.xp.training import impostors
from gaiaspec_specutils.xp.training.augment import G_PER_V, Augmenter, Stars, extinction_curve
from gaiaspec_specutils.xp.training.stars import References
from gaiaspec_specutils.xp.training.validation import classes, scores


def _stars(model: XPModel, batch: SpectrumBatch, known: References) -> tuple[Augmenter, Stars]:
    samples = model.grid.samples(batch)
    augment = Augmenter(model.grid, model.parts.instrument, np.random.default_rng(1))
    return augment, Stars(samples.flux, samples.error, known.labels)


def faint(model: XPModel, batch: SpectrumBatch, known: References) -> Table:
    """The scores with the simulated noise of fainter stars."""
    augment, stars = _stars(model, batch, known)
    tables = []
    for magnitude in (16.0, 17.0, 17.65):
        tables.append(scores(fit_samples(model, augment.faded(stars, magnitude))[0], known))
        tables[-1].add_column(magnitude, index=0, name="G")
    return vstack(tables)


def _altered(
    model: XPModel, batch: SpectrumBatch, known: References
) -> Iterator[tuple[str, SpectrumBatch]]:
    own = batch.wavelength
    augment, stars = _stars(model, batch, known)

    def times(factor: np.ndarray) -> SpectrumBatch:
        return replace(batch, flux=batch.flux * factor, error=batch.error * factor)

    yield "As observed", batch
    for name, points in {
        "Sampled at 600 points": np.geomspace(336, 1020, 600),
        "Sampled every 5 nm": np.arange(336, 1020, 5.0),
        "Sampled every 10 nm": np.arange(340, 1021, 10.0),
        "Only 400-900 nm": np.linspace(400, 900, 343),
    }.items():
        flux, error = (CubicSpline(own, part, axis=1)(points) for part in (batch.flux, batch.error))
        yield name, replace(batch, wavelength=points, flux=flux, error=error)
    a_v = np.nan_to_num(known.labels[:, 4:]).clip(0) / G_PER_V
    curve = extinction_curve(own, np.array([3.1]))
    yield "Dereddened", times(10 ** (0.4 * a_v * curve))
    yield "Dereddened by 1 mag too much", times(10 ** (0.4 * (a_v + 1) * curve))
    yield "Per frequency, with no unit", times(own**2)
    yield "In photons, with no unit", times(own)
    yield "BP 10% too bright", times(np.interp(own, [635, 643], [1.1, 1]))
    for name, make in (
        ("Blended with 15-50% of another star", impostors.blends),
        ("White dwarfs, quasars and nebulae", impostors.other_objects),
    ):
        made = make(augment, stars)
        yield name, replace(batch, flux=made.flux, error=made.error)


def altered(model: XPModel, batch: SpectrumBatch, known: References) -> Table:
    """For each change to the cool stars: how many get labels, and how those move and miss."""
    cool = classes(known)["all"]
    batch, known = batch[cool], known[cool]
    before, rows = fit_spectra(batch, model)[1].labels, []
    for name, changed in _altered(model, batch, known):
        fits = fit_spectra(changed, model)[1]
        kept = ~fits.masked
        misses = (np.abs(fits.labels - known.labels) / standard_errors(fits.covariance))[:, :3]
        shift = np.abs(fits.labels - before)[kept, 0]
        typical = (np.median(shift), np.mean(misses[kept] < 1)) if kept.sum() > 50 else [np.nan] * 2
        rows.append((name, kept.mean(), np.mean(kept & (misses > 4).any(axis=1)), *typical))
    return Table(rows=rows, names=("input", "labelled", "wrong", "teff_shift", "coverage"))
