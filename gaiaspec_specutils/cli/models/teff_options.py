"""What ``gaiaspec train teff`` and ``gaiaspec validate teff`` share: their reference catalogues."""

import argparse
from typing import TYPE_CHECKING

from .cannon_options import refuse_overwriting, report

if TYPE_CHECKING:
    from astropy.table import Table


def add_catalogue_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the catalogues, and how they are joined to Gaia."""
    parser.add_argument(
        "catalogues",
        nargs="+",
        metavar="CATALOGUE",
        help="a file of APOGEE DR17, GALAH DR3 or DR4, or teff with Gaia DR3 ids or positions; "
        "or 'apogee-dr17' or 'galah-dr3', to fetch that survey from VizieR",
    )
    parser.add_argument(
        "--common", action="store_true", help="keep only the stars that are in every catalogue"
    )
    parser.add_argument(
        "--fetch-missing",
        action="store_true",
        help="download Gaia's columns even for a catalogue that has the core ones",
    )
    parser.add_argument(
        "--epoch",
        type=float,
        default=2000.0,
        help="epoch of the positions, in a catalogue without ids (default: %(default)g)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace existing outputs")


def load_stars(options: argparse.Namespace) -> "Table":
    """The reference stars, with each cut's count printed to standard error."""
    from ...teff.training.references import load_references

    refuse_overwriting(options, options.catalogues)
    return load_references(
        options.catalogues,
        common=options.common,
        fetch_missing=options.fetch_missing,
        epoch=options.epoch,
        report=report,
    )
