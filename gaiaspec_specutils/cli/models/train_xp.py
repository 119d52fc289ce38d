"""``gaiaspec train xp``: train an XP model on the stars of a survey catalogue."""

import argparse
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from ...exceptions import MissingDataWarning
from .cannon_options import add_catalogue_argument, refuse_overwriting, report

if TYPE_CHECKING:
    from astropy.table import Table
    from specutils import Spectrum


def add_star_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the catalogue and its spectra, for training or validation."""
    add_catalogue_argument(parser)
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--spectra",
        action="append",
        metavar="PATH",
        help="a folder, file or quoted pattern, in place of the archive; may be repeated",
    )
    source.add_argument(
        "--continuous", action="store_true", help="fetch coefficients, which fainter stars have too"
    )
    parser.add_argument(
        "--min-snr", type=float, default=0.0, metavar="N", help="of the survey's spectra"
    )
    parser.add_argument(
        "--max-stars",
        type=int,
        default=50_000,
        metavar="N",
        help="fetch a random choice of at most this many stars (default: %(default)s)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output")


def load(options: argparse.Namespace) -> "tuple[Spectrum, Table]":
    """The spectra, and the catalogue after the survey's own quality cuts."""
    import numpy as np

    from ...archive import fetch_xp
    from ...archive.catalogues import load_labels
    from ...io import read_spectra

    refuse_overwriting(options, [options.catalogue, *(options.spectra or ())])
    choices = {"survey": options.survey, "min_snr": options.min_snr}
    table = load_labels(options.catalogue, report=report, **choices)
    if options.spectra:
        return read_spectra(options.spectra, "xp"), table
    ids = np.random.default_rng(0).permutation(np.asarray(table["source_id"]))[: options.max_stars]
    report(f"fetching the XP spectra of {len(ids):,} of {len(table):,} stars")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MissingDataWarning)  # Many stars have no spectrum.
        return fetch_xp(np.sort(ids), continuous=options.continuous), table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add_star_arguments(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, help="model file to write")
    parser.add_argument(
        "--holdout",
        type=float,
        default=0.11,
        metavar="SHARE",
        help="of the sky cells, kept apart for the scores (default: %(default)s)",
    )
    parser.add_argument(
        "--epochs", type=int, default=100, help="passes through the stars (default: %(default)s)"
    )
    parser.add_argument("--seed", type=int, default=0, help="of the networks and the added noise")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    """Train and write the model, and print its scores on the sky cells that were kept apart."""
    from ...exceptions import InputError
    from ...io import check_output
    from ...xp import XPModel

    check_output(options.output, options.overwrite)
    spectra, table = load(options)
    recipe = {name: getattr(options, name) for name in ("holdout", "epochs", "seed")}
    model = XPModel.train(spectra, table, name=options.output.stem, **recipe)
    model.write(options.output, overwrite=options.overwrite)
    try:
        model.validate(spectra, table).pprint_all()
    except InputError as error:
        report(f"no scores: {error}")
    made = model.provenance
    print(
        f"{options.output}: {model.name}, from {made['training_stars']:,} stars, with extinctions "
        f"from {made['extinction_from']}"
    )
    return 0
