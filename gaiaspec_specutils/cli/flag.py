"""``gaiaspec flag``: add the temperature flag to catalogues."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from .display import PAGE_ROWS, cells, print_columns
from .options import add_run_arguments, run_options
from .progress import finish, progress_bar

if TYPE_CHECKING:
    from astropy.table import Table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument(
        "tables",
        nargs="+",
        metavar="TABLE",
        help="Gaia DR3 rows with archive or VizieR names: a file, a folder or a quoted pattern",
    )
    add_run_arguments(parser)
    parser.add_argument(
        "--model",
        type=Path,
        action="append",
        metavar="FILE",
        help="a model in place of the bundled one; give it twice for both published files",
    )
    parser.add_argument(
        "--fetch-missing",
        action="store_true",
        help="download the input columns that are missing; then a list of ids will do",
    )
    xp = parser.add_mutually_exclusive_group()
    xp.add_argument(
        "--xp",
        nargs="+",
        action="extend",
        metavar="FILE",
        help="XP spectra, matched by id, that sharpen the verdicts: files, folders or patterns",
    )
    xp.add_argument("--fetch-xp", action="store_true", help="download those XP spectra")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    """Flag the tables, and write or print the result."""
    from ..batch.flagging import flag_files

    with progress_bar("rows") as progress:
        report = flag_files(
            options.tables,
            model=options.model,
            fetch_missing=options.fetch_missing,
            xp=options.xp,
            fetch_xp=options.fetch_xp,
            progress=progress,
            **run_options(options),
        )
    if report.table is not None:
        for start in range(0, len(report.table) or 1, PAGE_ROWS):
            _print(report.table[start : start + PAGE_ROWS], start)
    levels = sorted((level for level in report.counts if level is not None), reverse=True)
    counts = {f"of quality {level}": report.counts[level] for level in levels}
    counts["not judged"] = report.counts.get(None, 0) - report.no_temperature
    counts["without a temperature"] = report.no_temperature
    counts = {name: count for name, count in counts.items() if count}
    if options.xp or options.fetch_xp:
        counts["judged mainly by XP"] = report.from_xp
    return finish(report, "row", counts)


def _print(table: "Table", start: int) -> None:
    from ..catalog.gaia import find_columns
    from ..catalog.ids import id_column

    key = id_column(table.colnames)
    numbers = [str(start + row + 1) for row in range(len(table))]
    columns = {key: cells(table, key)} if key else {"row": numbers}
    for name in find_columns(table, ["teff_gspphot"]).values():
        columns[name] = cells(table, name, digits=0)
    scores = [name for name in table.colnames if name.startswith("teff_prob_")]
    for name in ("teff_quality", *scores, "teff_corrected", "teff_in_domain", "teff_quality_basis"):
        columns[name] = cells(table, name, digits=2)
    print_columns(columns)
