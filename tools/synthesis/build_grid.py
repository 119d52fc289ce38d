"""Synthesise the training grid into WORK/grid.npz. Run it again to resume or to extend it."""

import argparse
import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
from atmospheres import AtmosphereGrid
from domain import LOWER, UPPER, alpha_trend, in_domain, sampling_density
from lines import CORRECTIONS, calibrated_lines
from photosphere import build_photosphere
from scipy.stats import qmc
from stars import Star
from transfer import FINE_WAVELENGTH, WAVELENGTH, synthesize

SEED = 2024
STARS_PER_PART = 100
#: What decides the spectra. Parts are reused only while these files stay the same.
RECIPE = ["atmospheres", "domain", "lines", "photosphere", "stars", "transfer"]


def sample_stars(count: int) -> list[Star]:
    """Return the first stars of a Sobol sequence, thinned to the density of the domain."""
    sequence = qmc.Sobol(5, rng=SEED)
    lower, upper = LOWER.copy(), UPPER + np.array([0, 0, 0, alpha_trend(LOWER[2])])
    lower[0], upper[0] = np.log(lower[0]), np.log(upper[0])
    stars: list[Star] = []
    while len(stars) < count:
        draws = sequence.random(2**14)
        labels = qmc.scale(draws[:, :4], lower, upper)
        labels[:, 0] = np.exp(labels[:, 0])
        keep = in_domain(*labels.T) & (draws[:, 4] < sampling_density(*labels.T[:3]))
        stars += [Star(*row) for row in labels[keep].tolist()]
    return stars[:count]


def grid_arrays(stars: list[Star], flux: np.ndarray) -> dict[str, np.ndarray]:
    """Return the arrays of a grid file."""
    return {
        **dict(zip(Star._fields, np.array(stars).T, strict=True)),
        "vmic": np.array([star.microturbulence for star in stars]),
        "wavelength_air_angstrom": WAVELENGTH,
        "flux": flux.astype(np.float32),
    }


def save_atomically(path: Path, **arrays: np.ndarray) -> None:
    """Write an npz file that a reader never sees half written."""
    temporary = path.with_suffix(".partial.npz")
    np.savez(temporary, allow_pickle=False, **arrays)
    temporary.replace(path)


def build_grid(work: Path, count: int) -> None:
    """Synthesise the parts that are missing, and rewrite the grid after each."""
    atmospheres, lines = AtmosphereGrid(work), calibrated_lines(work)
    stars = sample_stars(count)
    folder = work / f"parts-{_recipe_digest()}"
    folder.mkdir(exist_ok=True)
    flux = np.empty((count, WAVELENGTH.size), np.float32)
    reasons: list[str] = []
    for start in range(0, count, STARS_PER_PART):
        stop = min(start + STARS_PER_PART, count)
        path = folder / f"{start:05d}-{stop:05d}.npz"
        if not path.exists():
            results = [_attempt(atmospheres, lines, star) for star in stars[start:stop]]
            spectra, failures = zip(*results, strict=True)
            save_atomically(path, flux=np.array(spectra, np.float32), reason=np.array(failures))
        with np.load(path) as part:
            flux[start:stop] = part["flux"]
            reasons += part["reason"].tolist()
        _publish(work, stars[:stop], flux[:stop], reasons)


def _attempt(
    atmospheres: AtmosphereGrid, lines: pd.DataFrame, star: Star
) -> tuple[np.ndarray, str]:
    """Return a spectrum, and why it is unusable (empty if it is fine)."""
    try:
        flux = synthesize(build_photosphere(atmospheres, star, FINE_WAVELENGTH), lines)
    except (RuntimeError, ValueError) as error:
        return np.full(WAVELENGTH.size, np.nan), f"{type(error).__name__}: {error}"
    is_physical = np.all((flux > 0) & (flux < 1.01))
    return flux, "" if is_physical else f"flux runs from {flux.min():.3f} to {flux.max():.3f}"


def _publish(work: Path, stars: list[Star], flux: np.ndarray, reasons: list[str]) -> None:
    good = [index for index, reason in enumerate(reasons) if not reason]
    failures = [
        {**star._asdict(), "reason": reason}
        for star, reason in zip(stars, reasons, strict=True)
        if reason
    ]
    save_atomically(work / "grid.npz", **grid_arrays([stars[i] for i in good], flux[good]))
    (work / "failures.json").write_text(json.dumps(failures, indent=1))
    print(f"{len(good)} spectra, {len(failures)} failed", flush=True)


def _recipe_digest() -> str:
    files = [CORRECTIONS, *(Path(__file__).with_name(f"{name}.py") for name in RECIPE)]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="folder for downloads, parts and the grid")
    parser.add_argument("--count", type=int, default=4000, help="stars to synthesise")
    options = parser.parse_args()
    build_grid(options.work, options.count)
