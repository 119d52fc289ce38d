"""``gaiaspec fit``: labels from RVS or XP spectra, and activity and binarity from RVS."""

import argparse
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from .display import PAGE_ROWS, cells, print_columns
from .options import (
    add_fit_arguments,
    add_prior_argument,
    add_run_arguments,
    add_spectra_arguments,
    fit_options,
    run_options,
)
from .progress import finish, progress_bar

if TYPE_CHECKING:
    from astropy.table import Table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add_spectra_arguments(parser)
    add_run_arguments(parser)
    parser.add_argument(
        "--product",
        choices=("rvs", "xp"),
        help="the spectra to fit (default: those that the files hold, and RVS for ids)",
    )
    parser.add_argument(
        "--labels-only", action="store_true", help="leave out activity and binarity, for speed"
    )
    parser.add_argument(
        "--photometry",
        type=Path,
        metavar="TABLE",
        help="Gaia rows, matched by id, whose parallax and colour constrain the labels",
    )
    add_fit_arguments(parser)
    add_prior_argument(parser)
    parser.set_defaults(run=run, usage_error=parser.error)


def run(options: argparse.Namespace) -> int:
    """Fit the inputs, and write or print the result."""
    if not options.inputs and options.ids is None:
        options.usage_error("give at least one INPUT, or --ids")
    from ..batch.fitting import fit_files

    with progress_bar("stars") as progress:
        report = fit_files(
            options.inputs,
            ids=options.ids,
            product=options.product,
            labels_only=options.labels_only,
            photometry=options.photometry,
            isochrone_prior=options.isochrone_prior,
            progress=progress,
            **fit_options(options),
            **run_options(options),
        )
    if report.table is not None:
        for start in range(0, len(report.table), PAGE_ROWS):
            _print(report.table[start : start + PAGE_ROWS])
    flags = Counter[str]()
    for text, count in report.counts.items():
        flags.update(dict.fromkeys(str(text).split(",") if text else ["without flags"], count))
    return finish(report, "star", dict(flags.most_common()))


def _print(table: "Table") -> None:
    names = table.colnames
    labels = [name for name in names if f"{name}_error" in names and not name.startswith("ew_")]
    shown = ["source_id", *labels, "snr", "reliable", "flags", "file"]
    if None in table["source_id"].tolist():  # then the file tells the stars apart
        shown.insert(0, shown.pop())
    print_columns({name: cells(table, name, digits=0) for name in shown})
