"""Set the bundled model's thresholds for activity and binarity, and measure how they perform.

``python -m tools.spectral_model.diagnostics DATA`` writes the tables of the manual's page on
diagnostics. Its simulated stars are not those that set the thresholds.
"""

import argparse
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np
from astropy.table import QTable, Table

import gaiaspec_specutils as gs
from gaiaspec_specutils.catalog.columns import plain_values
from gaiaspec_specutils.rvs.thresholds import Thresholds
from gaiaspec_specutils.training.mismatch import imperfect, observed
from gaiaspec_specutils.training.thresholds import calibrate_diagnostics

from .pairs import companion_teff, dwarfs, imperfect_pairs
from .real_stars import read_stars
from .validation.tables import save

CALIBRATION_STARS, TEST_STARS, STARS_PER_CELL = 12_000, 2000, 100
SNRS = (20, 50, 100, 200, 500)

Rows = Iterator[list[object]]


def core_spread(data: Path) -> float:
    """The spread of the mean residual width in real single dwarfs whose noise hardly matters."""
    table = Table.read(data / "tables" / "elbadry2018_singles_metrics.csv")
    table = table[table["rvs_spec_sig_to_noise"] > 150]
    widths = np.mean([table[name] for name in table.colnames if name.startswith("eq_width")], 0)
    return float(np.ptp(np.percentile(widths, [15.87, 84.13])) / 2)


def diagnostic_thresholds(model: gs.CannonModel, data: Path) -> dict[str, float]:
    """The model's thresholds, with those of the diagnostics set from simulated single dwarfs."""
    labels = dwarfs(CALIBRATION_STARS, np.random.default_rng(0))
    found = calibrate_diagnostics(model, labels=labels, core_spread=core_spread(data), seed=1)
    return dict(model.thresholds) | found


def _flagged(table: QTable, flag: str) -> np.ndarray:
    return np.char.find(np.asarray(table["flags"]), flag) >= 0


def _percent(raised: np.ndarray, digits: int = 0) -> str:
    return f"{100 * np.mean(raised):.{digits}f}"


def _snrs(count: int, rng: np.random.Generator) -> np.ndarray:
    return SNRS[0] * (SNRS[-1] / SNRS[0]) ** rng.random(count)


def threshold_rows(model: gs.CannonModel) -> Rows:
    yield ["Threshold", "Bundled model"]
    for name, value in asdict(Thresholds.of(model.core)).items():
        if name.startswith(("active", "binary", "max_delta")):
            yield [f"``{name}``", f"{value:g}"]


def false_alarm_rows(model: gs.CannonModel, spread: float, rng: np.random.Generator) -> Rows:
    yield ["S/N", "Binary, %", "Binary among vbroad > 25 km/s, %", "Active, %"]
    for snr in SNRS:
        labels = dwarfs(TEST_STARS, rng)
        spectra = imperfect(model, labels, rng.normal(0, spread, len(labels)), rng)
        table = gs.characterize(observed(spectra, snr, rng), model=model)
        binary = _flagged(table, "binary_candidate")
        judged = np.isfinite(plain_values(table["activity_score"], "activity_score"))
        shares = binary, binary[labels[:, 4] > 25], _flagged(table, "active")[judged]
        yield [snr, *(_percent(each, 2) for each in shares)]


def emission_rows(model: gs.CannonModel, spread: float, rng: np.random.Generator) -> Rows:
    yield ["Emission, nm", *(f"S/N {snr}" for snr in SNRS), "Called binary, %"]
    for emission in (0.005, 0.01, 0.015, 0.02, 0.04):
        row, binary = [], []
        for snr in SNRS:
            labels = dwarfs(STARS_PER_CELL, rng, teff=(4700, 6400))
            spectra = imperfect(model, labels, rng.normal(emission, spread, len(labels)), rng)
            table = gs.characterize(observed(spectra, snr, rng), model=model)
            row.append(_percent(_flagged(table, "active")))
            binary.append(_flagged(table, "binary_candidate"))
        yield [emission, *row, _percent(np.array(binary), 1)]


def completeness_rows(model: gs.CannonModel, rng: np.random.Generator) -> Rows:
    snrs = (20, 50, 100, 500)
    yield ["Mass ratio", "Velocity difference, km/s", *(f"S/N {snr}" for snr in snrs)]
    for ratio in (0.55, 0.7, 0.85, 1.0):
        for split in (0, 10, 20, 30, 60, 120):
            row = []
            for snr in snrs:
                labels = dwarfs(STARS_PER_CELL, rng, teff=(5000, 6200), fast=False)
                spectra = imperfect_pairs(model, labels, ratio, split, rng)
                table = gs.characterize(observed(spectra, snr, rng), model=model)
                row.append(_percent(_flagged(table, "binary_candidate")))
            yield [ratio, split, *row]


def error_rows(model: gs.CannonModel, rng: np.random.Generator) -> Rows:
    yield ["Column", "Median error", "Within one error, %", "Within three, %"]
    labels = dwarfs(TEST_STARS // 2, rng, teff=(5000, 6200), fast=False)
    ratio, split = rng.uniform(0.55, 0.95, len(labels)), rng.laplace(0, 30, len(labels))
    spectra = observed(
        imperfect_pairs(model, labels, ratio, split, rng), _snrs(len(labels), rng), rng
    )
    table = gs.fit_binary(spectra, model=model)
    truth = {"teff_1": labels[:, 0], "teff_2": companion_teff(labels[:, 0], ratio)}
    truth |= {"fe_h_1": labels[:, 2], "mass_ratio": ratio, "delta_velocity": split}
    for name, values in truth.items():
        error = plain_values(table[f"{name}_error"], name)
        miss = (np.abs(plain_values(table[name], name) - values) / error)[np.isfinite(error)]
        yield [name, f"{np.nanmedian(error):.3g}", _percent(miss < 1), _percent(miss < 3)]


def search_rows(model: gs.CannonModel, count: int, rng: np.random.Generator) -> Rows:
    from tests.reference_binary import search_shortfalls

    yield ["Stars", "Number", "Within 1 or better", "Better by 1 or more", "Largest shortfall"]
    labels = dwarfs(count // 3, rng)
    ratio, split = rng.uniform(0.55, 1, len(labels)), rng.laplace(0, 25, len(labels))
    singles = dwarfs(count - len(labels), rng)
    samples = {
        "Single": imperfect(model, singles, rng.normal(0, 0.003, len(singles)), rng),
        "Binary": imperfect_pairs(model, labels, ratio, split, rng),
    }
    for name, spectra in samples.items():
        short = search_shortfalls(model, observed(spectra, _snrs(len(spectra), rng), rng), rng)
        yield [name, len(short), np.sum(short <= 1), np.sum(short <= -1), f"{short.max():.1f}"]


def real_rows(model: gs.CannonModel, data: Path) -> Rows:
    formats = {
        "ew_core": ".4f",
        "activity_score": ".2f",
        "delta_chi2": ".0f",
        "binary_score": ".2f",
    }
    yield ["Star", "Kind", *formats, "flags"]
    for star in read_stars(data):
        table = gs.characterize(star.spectrum, model=model, resolving_power=star.resolving_power)
        values = [(plain_values(table[name], name)[0], form) for name, form in formats.items()]
        cells = ["" if np.isnan(value) else format(value, form) for value, form in values]
        yield [star.name, star.kind, *cells, table["flags"][0].replace(",", ", ")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder of reference data")
    parser.add_argument("--model", type=Path, help="default: the bundled model")
    parser.add_argument("--only", nargs="+", metavar="TABLE", help="such as: real search")
    parser.add_argument("--search-stars", type=int, default=45, help="about 1 s each")
    options = parser.parse_args()
    model, spread = gs.CannonModel.read(options.model), core_spread(options.data)
    rng = np.random.default_rng(2024).spawn(5)
    tables = {
        "thresholds": threshold_rows(model),
        "real": real_rows(model, options.data),
        "false_alarms": false_alarm_rows(model, spread, rng[0]),
        "emission": emission_rows(model, spread, rng[1]),
        "completeness": completeness_rows(model, rng[2]),
        "errors": error_rows(model, rng[4]),
        "search": search_rows(model, options.search_stars, rng[3]),
    }
    save({f"diagnostics_{name}": tables[name] for name in options.only or tables})


if __name__ == "__main__":
    main()
