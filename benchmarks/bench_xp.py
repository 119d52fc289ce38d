"""XP spectra: fitting beside ``thecannon``'s RVS rate, and sampling beside GaiaXPy's."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Case
from peers import thecannon_test_step

import gaiaspec_specutils as gs
from gaiaspec_specutils.io import to_batches


def _giants(count: int) -> dict[str, np.ndarray]:
    along, fe_h, dust = np.random.default_rng(3).random((3, count))
    return {
        "source_id": 1 + np.arange(count),
        "teff": 4100 + 800 * along,
        "logg": 1.5 + 1.5 * along,
        "fe_h": 0.2 - 0.6 * fe_h,
        "alpha_fe": 0.1 * fe_h,
        "extinction_g": 2 * dust,
    }


def _coefficients(count: int) -> pd.DataFrame:
    """Continuous spectra in the archive's columns and precision."""
    rng = np.random.default_rng(4)
    frame = pd.DataFrame({"source_id": 1 + np.arange(count), "solution_id": 4545469030156206080})
    for band in ("bp", "rp"):
        frame[f"{band}_n_parameters"], frame[f"{band}_standard_deviation"] = 55, 1.0
        frame[f"{band}_coefficients"] = list(rng.normal(900 * np.eye(55)[0], 5, (count, 55)))
        frame[f"{band}_coefficient_errors"] = list(1 + rng.random((count, 55), np.float32))
        correlations = rng.normal(0, 0.03, (count, 1485)).astype(np.float32)
        frame[f"{band}_coefficient_correlations"] = list(correlations)
    return frame


def _write_csv(frame: pd.DataFrame, path: Path) -> None:
    cells = frame.filter(like="_coefficient").map(lambda cell: f"({', '.join(cell.astype(str))})")
    frame.assign(**cells).to_csv(path, index=False)


def cases(data: Path | None, scratch: Path) -> Iterator[Case]:
    model = gs.XPModel.read()
    for count in (1, 100, 30_000):
        stars, fewer = model.simulate(_giants(count), seed=3), min(count, 1000)
        peer = "thecannon test step", thecannon_test_step(fewer), fewer
        yield Case("fit_xp", count, partial(gs.fit_xp, stars), *peer)
    (batch,) = to_batches(stars)
    flux, error = batch.flux[:, ::2], batch.error[:, ::2]
    coarse = replace(batch, wavelength=batch.wavelength[::2], flux=flux, error=error)
    yield Case("fit_xp, another sampling", count, partial(gs.fit_xp, coarse), *peer)
    holed = batch[:1000]
    gaps = np.random.default_rng(5).random(holed.flux.shape) < 0.01
    holed = replace(holed, flux=np.where(gaps, np.nan, holed.flux))
    yield Case("fit_xp, other gaps in each star", 1000, partial(gs.fit_xp, holed), *peer)
    rows = pd.DataFrame({"source_id": batch.source_id, "parallax": 0.5, "phot_g_mean_mag": 12.0})
    yield Case("fit_xp, photometry", count, partial(gs.fit_xp, stars, photometry=rows), *peer)

    from gaiaxpy import calibrate

    frame = _coefficients(10_000)
    frame.to_parquet(scratch / "continuous.parquet")
    _write_csv(frame[:2000], scratch / "continuous.csv")
    _write_csv(frame[:500], scratch / "peer.csv")
    by_peer = partial(calibrate, str(scratch / "peer.csv"), save_file=False, disable_info=True)
    for suffix, count in (("csv", 2000), ("parquet", 10_000)):
        read = partial(gs.read_spectra, scratch / f"continuous.{suffix}", "xp")
        yield Case(f"Continuous XP, {suffix}", count, read, "GaiaXPy calibrate, csv", by_peer, 500)
