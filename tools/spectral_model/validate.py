"""Score the bundled model, and write the tables of the manual's accuracy page."""

import argparse
import csv
from pathlib import Path

import gaiaspec_specutils as gs

from . import validate_real as real
from .build import read_grid, uncalibrated
from .real_stars import read_stars
from .validate_simulated import hot_rows, simulated_rows

TABLES = Path(__file__).parents[2] / "docs" / "tables"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="folder with the synthesis's grid.npz and sun.npz")
    parser.add_argument("data", type=Path, help="folder of reference data")
    options = parser.parse_args()
    model, stars = gs.CannonModel.read(), read_stars(options.data)
    results = real.leave_one_out(model.core, uncalibrated(options.work, options.data), stars)
    training, left_out = read_grid(options.work)
    tables = {
        "real_stars": real.star_rows(stars, results),
        "real_summary": real.summary_rows(stars, results),
        "noisy_m_dwarfs": real.noisy_rows(model.core, stars),
        "error_floor": real.calibration_rows(model.core),
        "simulated_stars": simulated_rows(model, left_out),
        "hot_stars": hot_rows(model, training),
    }
    for name, rows in tables.items():
        with (TABLES / f"{name}.csv").open("w", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)
        print((TABLES / f"{name}.csv").read_text(encoding="utf-8"))


if __name__ == "__main__":
    main()
