"""Options that several commands share."""

import argparse
from pathlib import Path
from typing import Any


def add_spectra_arguments(parser: argparse.ArgumentParser) -> None:
    """``inputs`` and ``ids``, for `~gaiaspec_specutils.batch.inputs.find_spectra`."""
    parser.add_argument(
        "inputs",
        nargs="*",
        metavar="INPUT",
        help="a file or zip of spectra, a folder, a quoted pattern, or a Gaia DR3 id to fetch",
    )
    parser.add_argument(
        "--ids", type=Path, metavar="FILE", help="also fetch the stars in this list or table"
    )


def add_fit_arguments(parser: argparse.ArgumentParser) -> None:
    """The options that `fit_options` collects."""
    parser.add_argument(
        "--model", type=Path, metavar="FILE", help="a model in place of the bundled one"
    )
    parser.add_argument(
        "--resolving-power",
        type=float,
        metavar="R",
        help="for another instrument: a Gaussian profile in place of that of RVS",
    )
    parser.add_argument(
        "--medium",
        choices=("vacuum", "air"),
        default="vacuum",
        help="of the wavelengths (default: vacuum)",
    )


def add_prior_argument(parser: argparse.ArgumentParser) -> None:
    """``isochrone_prior``."""
    parser.add_argument(
        "--no-isochrone-prior",
        dest="isochrone_prior",
        action="store_false",
        help="give the labels of the RVS spectrum alone, wherever real stars lie",
    )


def fit_options(options: argparse.Namespace) -> dict[str, Any]:
    """Keyword arguments for `~gaiaspec_specutils.RVSFitter`, and the functions built on it."""
    return {name: getattr(options, name) for name in ("model", "resolving_power", "medium")}


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    """The options that `run_options` collects."""
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        help="the table to write, as .ecsv, .fits, .parquet, .vot or .csv, or for a paper as "
        ".tex or .mrt; without this, print. If a run is interrupted, the same command resumes it",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output")
    engine = parser.add_mutually_exclusive_group()
    engine.add_argument(
        "-j", "--jobs", type=int, metavar="N", help="use N processes of one thread each"
    )
    engine.add_argument("--scheduler", metavar="ADDRESS", help="use this Dask cluster")


def run_options(options: argparse.Namespace) -> dict[str, Any]:
    """Keyword arguments for the functions of `gaiaspec_specutils.pipeline`."""
    return {name: getattr(options, name) for name in ("output", "overwrite", "jobs", "scheduler")}
