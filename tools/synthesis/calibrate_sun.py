"""Adjust the line list to the observed Sun: rewrite solar_corrections.csv and WORK/sun.npz."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from atlas import CONTINUUM_TERMS, FITTED, NOISE, Match, match_atlas, read_atlas
from atmospheres import AtmosphereGrid
from build_grid import grid_arrays, save_atomically
from lines import (
    ADJUSTMENTS,
    CORRECTIONS,
    IDENTITY,
    calibrated_lines,
    is_calcium_triplet,
    published_lines,
)
from photosphere import Photosphere, build_photosphere
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks
from stars import SUN
from transfer import (
    FINE_WAVELENGTH,
    WAVELENGTH,
    line_opacity,
    line_profiles,
    normalised_flux,
    synthesize,
    to_stored_pixels,
)

ITERATIONS = 10
STAND_INS_AFTER = (3, 5, 7)
#: The depth, at the atlas's resolution, from which unexplained absorption is taken as a line.
STAND_IN_DEPTH = 0.004
#: Species, excitation, log gf of a 1% deep solar line, and van der Waals width.
NARROW_STAND_IN = ("Fe", 5.0, -1.95, -7.5)
BROAD_STAND_IN = ("Si", 6.2, -1.9, -7.1)
#: For each of `ADJUSTMENTS`: the finite difference and the largest step.
DIFFERENCE = np.array([0.02, 0.02, 0.002])
STEP_LIMIT = np.array([0.4, 0.15, 0.05])
#: No adjustment may exceed this many of its prior widths.
BOUND = 3.0
#: Sigma of R = 11,500 in stored pixels.
RVS_SIGMA = 299792.458 / 11500 / 2.3548 / 2.5


def calibrate(sun: Photosphere, lines: pd.DataFrame, atlas: CubicSpline) -> pd.DataFrame:
    """Return the lines with fitted adjustments, and with stand-ins for missing solar lines."""
    lines = lines.assign(stand_in=False)
    for iteration in range(1, ITERATIONS + 1):
        lines[ADJUSTMENTS] = _gauss_newton_step(sun, lines, atlas)
        model = synthesize(sun, lines)
        match = match_atlas(atlas, model)
        print(f"step {iteration}: rms {rms_at_rvs_resolution(match, model):.5f}", flush=True)
        stand_ins = _stand_ins(match.smooth(model) - match.observed)
        if iteration in STAND_INS_AFTER and len(stand_ins):
            lines = pd.concat([lines, stand_ins], ignore_index=True)
    return lines


def rms_at_rvs_resolution(match: Match, model: np.ndarray) -> float:
    """Return the rms of observed minus model at R = 11,500, outside the calcium cores."""
    residual = np.where(FITTED, match.observed - match.smooth(model), 0)
    kernel_variance = match.kernel @ (np.arange(match.kernel.size) - match.kernel.size // 2) ** 2
    blurred = gaussian_filter1d(residual, np.sqrt(RVS_SIGMA**2 - kernel_variance))
    return float(np.sqrt(np.mean(blurred[FITTED] ** 2)))


def _prior_widths(sun: Photosphere, lines: pd.DataFrame) -> np.ndarray:
    """Return how far each adjustment may plausibly go, as (line, 3); 0 holds it fixed."""
    published = lines.assign(**dict.fromkeys(ADJUSTMENTS, 0.0))
    strength = (line_profiles(sun, published)[:, 3] / sun.continuum_opacity[0]).max(axis=1)
    widths = np.zeros((len(lines), 3))
    # Low and molecular lines grow in cool stars, so they must not fill gaps in the Sun.
    is_high = lines.excitation > 3.5
    often_wrong = is_high & lines.species.isin(["Fe", "Si", "Mg", "S"])
    widths[:, 0] = np.select([often_wrong, is_high], [0.4, 0.2], 0.07) * (strength > 0.003)
    widths[:, 1] = np.where(lines.van_der_waals > 10, 0.03, 0.13) * (strength > 0.4)
    widths[strength > 0.05, 2] = 0.02
    widths[lines.stand_in] = 0.5, 0.13, 0.06
    widths[is_calcium_triplet(lines)] = 0.01, 0.04, 0
    return widths


def _gauss_newton_step(sun: Photosphere, lines: pd.DataFrame, atlas: CubicSpline) -> np.ndarray:
    """Return better adjustments, from one bounded and regularised linear fit."""
    model = synthesize(sun, lines)
    match = match_atlas(atlas, model)
    residual = (match.observed - match.smooth(model))[FITTED]
    widths = _prior_widths(sun, lines)
    free = widths > 0
    adjustments = lines[ADJUSTMENTS].to_numpy(copy=True)
    root_weight = 1 / (NOISE * np.sqrt(np.hypot(1, residual / (2 * NOISE))))
    design = match.smooth(_derivatives(sun, lines, free))[:, FITTED].T * root_weight[:, None]
    # The continuum is refitted along with the lines, by projecting it out.
    continuum = (CONTINUUM_TERMS.T * match.observed)[:, FITTED] * root_weight
    basis = np.linalg.qr(continuum.T).Q
    design -= basis @ (basis.T @ design)
    precision = widths[free] ** -2
    normal = design.T @ design + np.diag(precision)
    downhill = design.T @ (root_weight * residual) - precision * adjustments[free]
    # Any line may vanish, if the Sun shows that it is not there.
    highest = BOUND * widths
    lowest = -highest
    lowest[~is_calcium_triplet(lines), 0] = -np.inf
    moving = np.where(downhill > 0, (adjustments < highest)[free], (adjustments > lowest)[free])
    free_step = np.zeros(moving.size)
    free_step[moving] = np.linalg.solve(normal[np.ix_(moving, moving)], downhill[moving])
    step = np.zeros_like(adjustments)
    step[free] = free_step
    return np.clip(adjustments + 0.8 * np.clip(step, -STEP_LIMIT, STEP_LIMIT), lowest, highest)


def _derivatives(sun: Photosphere, lines: pd.DataFrame, free: np.ndarray) -> np.ndarray:
    """Return d(flux)/d(adjustment) for each free one, recomputing only the pixels near its line."""
    profiles = line_profiles(sun, lines)
    opacity = line_opacity(sun, profiles)
    flux = normalised_flux(sun, opacity)
    nudged = [
        line_profiles(sun, lines.assign(**{name: lines[name] + difference}))
        for name, difference in zip(ADJUSTMENTS, DIFFERENCE, strict=True)
    ]
    reach = np.where(is_calcium_triplet(lines), 300.0, np.where(free[:, 1], 4.0, 1.0))
    derivatives = []
    for line, kind in np.argwhere(free):
        edges = profiles[line, 0, 0] + np.array([-1, 1]) * reach[line]
        pixels = slice(*np.searchsorted(FINE_WAVELENGTH, edges))
        before, after = (line_opacity(sun, p[[line]], pixels) for p in (profiles, nudged[kind]))
        change = np.zeros_like(flux)
        change[pixels] = (
            normalised_flux(sun, opacity[pixels] + after - before, pixels) - flux[pixels]
        )
        derivatives.append(to_stored_pixels(change) / DIFFERENCE[kind])
    return np.array(derivatives)


def _stand_ins(unexplained: np.ndarray) -> pd.DataFrame:
    """Return a line for each clear dip: Si I if it is broad, as Si I lines are, else Fe I."""
    peaks, shapes = find_peaks(
        unexplained, height=STAND_IN_DEPTH, prominence=STAND_IN_DEPTH, width=4, wlen=41
    )
    rows = []
    for peak, width in zip(peaks, shapes["widths"], strict=True):
        if FITTED[max(peak - 7, 0) : peak + 8].all():
            species, excitation, log_gf, damping = BROAD_STAND_IN if width > 9 else NARROW_STAND_IN
            log_gf += np.log10(unexplained[peak] / 0.01)
            rows.append(
                (round(WAVELENGTH[peak], 3), species, excitation, round(log_gf, 3), damping)
            )
    stand_ins = pd.DataFrame(rows, columns=IDENTITY)
    return stand_ins.assign(**dict.fromkeys(ADJUSTMENTS, 0.0), stand_in=True)


def _write_corrections(lines: pd.DataFrame) -> None:
    lines = lines.round(dict.fromkeys(ADJUSTMENTS, 3))
    changed = lines[lines[ADJUSTMENTS].any(axis=1) | lines.stand_in].sort_values(IDENTITY)
    header = "# Written by calibrate_sun.py. Stand-in lines are guesses, not identifications.\n"
    CORRECTIONS.write_text(header + changed.to_csv(index=False))


def main(work: Path, data: Path) -> None:
    """Calibrate, store the corrections and the synthetic Sun, and print the gain."""
    sun = build_photosphere(AtmosphereGrid(work), SUN, FINE_WAVELENGTH)
    atlas, published = read_atlas(data), published_lines(work)
    _write_corrections(calibrate(sun, published, atlas))
    for name, lines in (("published", published), ("calibrated", calibrated_lines(work))):
        model = synthesize(sun, lines)
        match = match_atlas(atlas, model)
        rms = rms_at_rvs_resolution(match, model)
        print(f"{name} lines: rms {rms:.5f} at R = 11,500, atlas at {match.velocity:+.2f} km/s")
    save_atomically(
        work / "sun.npz",
        **grid_arrays([SUN], model[None]),
        observed=match.observed,
        smoothed=match.smooth(model),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="folder for downloads and sun.npz")
    parser.add_argument("data", type=Path, help="folder that holds sun/sao2010_840-876nm.csv")
    options = parser.parse_args()
    main(options.work, options.data)
