"""The tables of the manual's accuracy page."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from gaiaspec_specutils.cannon.model.core import SpectralModel

from ..libraries import Library, left_out_results
from ..real_stars import read_stars
from . import libraries as library
from . import real
from .simulated import simulated_rows, unusual_rows

TABLES = Path(__file__).parents[3] / "docs" / "tables"


def save(tables: Mapping[str, Iterable[Sequence[object]]]) -> None:
    """Write each table under its name, and show it."""
    for name, lazy in tables.items():
        rows, path = list(lazy), TABLES / f"{name}.csv"
        with path.open("w", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)
        print(path.read_text(encoding="utf-8"), flush=True)


def write_tables(
    core: SpectralModel,
    folds: list[SpectralModel],
    synthetic: SpectralModel,
    libraries: list[Library],
    data: Path,
) -> None:
    """Score a model. ``folds`` are its versions that each left some library stars out."""
    results = [left_out_results(folds, each) for each in libraries]
    stars = read_stars(data)
    table = real.independent_results(core, folds, libraries, stars)
    save(
        {
            "library_scores": library.score_rows(libraries, results),
            "library_steps": library.step_rows(libraries[0], synthetic, folds),
            "library_masks": library.mask_rows(libraries, folds),
            "library_outsiders": library.outsider_rows(libraries, results),
            "library_activity": library.activity_rows(results),
            "real_stars": real.star_rows(stars, table),
            "real_summary": real.summary_rows(stars, table),
            "noisy_m_dwarfs": real.noisy_rows(core, stars),
            "error_floor": real.calibration_rows(core),
            "simulated_stars": simulated_rows(core),
            "unusual_stars": unusual_rows(core),
        }
    )
