"""``gaiaspec flag``: add the temperature flag to catalogues."""

import argparse
from pathlib import Path
from typing import Any

from .display import cells, print_columns
from .options import add_run_arguments, run_options
from .progress import finish, progress_bar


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
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    """Flag the tables, and write or print the result."""
    from ..batch.flagging import flag_files

    with progress_bar("rows") as progress:
        report = flag_files(
            options.tables,
            model=options.model,
            fetch_missing=options.fetch_missing,
            progress=progress,
            **run_options(options),
        )
    if report.table is not None:
        _print(report.table)
    levels = sorted(report.counts, key=lambda level: 1 if level is None else -level)
    counts = {"not judged" if n is None else f"of quality {n}": report.counts[n] for n in levels}
    return finish(report, "row", counts)


def _print(table: Any) -> None:
    from ..catalog.gaia import find_columns
    from ..catalog.ids import id_column

    key, teff = id_column(table.colnames), find_columns(table).get("teff_gspphot")
    columns = {key: cells(table, key)} if key else {"row": [str(n + 1) for n in range(len(table))]}
    if teff:
        columns[teff] = cells(table, teff, digits=0)
    scores = [name for name in table.colnames if name.startswith("teff_prob_")]
    for name in ("teff_quality", *scores, "teff_corrected", "teff_in_domain"):
        columns[name] = cells(table, name, digits=2)
    print_columns(columns)
