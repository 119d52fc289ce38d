"""Print docs/tables/damaged_spectra.csv: the wrong, reliable labels of altered spectra.

Usage: python tools/validate_guards.py DATA
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

import gaiaspec_specutils as gs

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from damage_samples import GUARDS, altered, clipped_spline, filled, running_median, upper_envelope
from gaia_samples import model_stars
from pair_samples import flagged
from star_samples import numbers

CHANGES = {
    "None": np.asarray,
    **{
        f"Running median, {n / 100:g} nm": partial(running_median, width=n + 1)
        for n in (50, 100, 300)
    },
    "Clipped spline, knots 1.5 nm apart": clipped_spline,
    "Upper envelope, 0.8 nm": upper_envelope,
    "Cores set to 0": filled(0.0, 0.3),
    "Cores set to 1": filled(1.0, 0.3),
    "Lines interpolated over 2 nm": filled("linear", 1.0),
    **{f"Flux offset {n:+.0%}": lambda flux, n=n: (flux + n) / (1 + n) for n in (-0.1, 0.2, 0.5)},
    **{f"Gaussian smoothing, {n} pixels": partial(gaussian_filter1d, sigma=n) for n in (1.5, 3)},
}
#: A label is wrong if it moves by more than this, and by more than 2.5 of its errors.
HARMLESS = {"teff": 100, "logg": 0.2, "fe_h": 0.1, "vbroad": 4}


def counts(spectra: gs.GaiaSpectrum) -> list[list[str]]:
    """For each change: the stars that a test flags, and those that are wrong yet reliable."""
    sound, rows = gs.fit_labels(spectra), []
    for change in CHANGES.values():
        table = gs.fit_labels(altered(spectra, change))
        wrong = np.zeros(len(table), bool)
        for name, harmless in HARMLESS.items():
            move = np.abs(numbers(table[name]) - numbers(sound[name]))
            wrong |= move > np.maximum(harmless, 2.5 * numbers(table[f"{name}_error"]))
        named = np.any([flagged(table, flag) for flag in GUARDS], axis=0)
        rows.append([str(named.sum()), str((wrong & table["reliable"]).sum())])
    return rows


def main() -> None:
    truth = model_stars(200, (4200, 6600), (2, 5), seed=11)
    simulated = gs.simulate_rvs(truth, snr=np.geomspace(30, 300, len(truth)), seed=11)
    files = sorted(p for p in (Path(sys.argv[1]) / "rvs").iterdir() if p.suffix != ".fit")
    real = gs.read_spectra([path for path in files if path.name != "labels.csv"])
    print("Change,Simulated: flagged,Simulated: wrong,Real: flagged,Real: wrong")
    for name, first, second in zip(CHANGES, counts(simulated), counts(real), strict=True):
        print(f'"{name}"', *first, *second, sep=",")


if __name__ == "__main__":
    main()
