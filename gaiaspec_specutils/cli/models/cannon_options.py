"""What ``gaiaspec train cannon`` and ``gaiaspec validate cannon`` share."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ...exceptions import InputError

if TYPE_CHECKING:
    from astropy.table import Table

    from ...training.stars import Stars

#: The options of a training from scratch, with the values that they have when not given.
_RECIPE = {"degree": 2, "method": "default", "scatter_spectra": None, "keep_binaries": False}


def add_kinds(parser: argparse.ArgumentParser, **kinds: tuple[ModuleType, str]) -> None:
    """Mount a subcommand for each kind of model, given its module and its summary."""
    subparsers = parser.add_subparsers(title="kind of model", required=True)
    for name, (module, summary) in kinds.items():
        description = f"{parser.prog.split()[-1]} {summary}"
        module.add_arguments(subparsers.add_parser(name, help=summary, description=description))


def add_catalogue_argument(parser: argparse.ArgumentParser) -> None:
    """Declare a catalogue of labels, and how to read it."""
    parser.add_argument(
        "catalogue",
        metavar="CATALOGUE",
        help="a file of GALAH DR3 or DR4, APOGEE DR17, or labels with Gaia DR3 ids or positions; "
        "or 'galah-dr3' or 'apogee-dr17', to fetch that survey from VizieR",
    )
    parser.add_argument(
        "--survey",
        choices=("galah-dr3", "galah-dr4", "apogee-dr17", "table"),
        help="how to read the catalogue; by default, this is told from its columns",
    )


def add_star_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the catalogue, its spectra and the cuts."""
    add_catalogue_argument(parser)
    parser.add_argument(
        "--spectra",
        action="append",
        metavar="PATH",
        help="a folder, file or quoted pattern, in place of the archive; may be repeated",
    )
    parser.add_argument(
        "--labels",
        type=lambda text: [name.strip() for name in text.split(",")],
        metavar="A,B",
        help="the columns that are labels",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace existing outputs")
    cuts = parser.add_argument_group("cuts, which for training are those of Angelo et al. (2024)")
    cuts.add_argument(
        "--min-snr", type=float, metavar="N", help="of the survey and of RVS (training: 100)"
    )
    cuts.add_argument(
        "--min-logg", type=float, metavar="G", help="0 keeps the giants (training: 4)"
    )
    cuts.add_argument("--binaries", type=Path, metavar="FILE", help="ids of known binaries")
    cuts.add_argument(
        "--no-cuts", action="store_true", help="apply only the survey's flags and the cuts given"
    )


def add_recipe_arguments(parser: argparse.ArgumentParser, title: str) -> None:
    """Declare the options of a training from scratch."""
    group = parser.add_argument_group(title)
    group.add_argument("--degree", type=int, help="of the polynomial (default: 2)")
    group.add_argument(
        "--method", choices=("default", "paper"), help="'paper' is that of Angelo et al. (2024)"
    )
    group.add_argument(
        "--scatter-spectra",
        metavar="PATH",
        help="spectra of other stars, of very high S/N, from which to measure the model's scatter",
    )
    group.add_argument(
        "--keep-binaries", action="store_true", help="skip the removal of spectral binaries"
    )
    parser.set_defaults(**_RECIPE)


def refuse_recipe(options: argparse.Namespace, reason: str) -> None:
    """Raise if an option of a training from scratch was given."""
    for name, usual in _RECIPE.items():
        if getattr(options, name) != usual:
            raise InputError(f"--{name.replace('_', '-')} {reason}")


def report(line: str) -> None:
    """Print a step's count to standard error."""
    print(line, file=sys.stderr)


def refuse_overwriting(options: argparse.Namespace, inputs: list[object]) -> None:
    """Raise if one of a command's outputs is one of these inputs."""
    from ...batch.destination import refuse_input_as_output

    for name in ("output", "stars"):
        refuse_input_as_output(getattr(options, name, None), inputs)


def load(options: argparse.Namespace, *, training: bool, **changes: Any) -> "Stars":
    """The stars, after the paper's cuts if they are for ``training``."""
    from ...training.stars import load_stars
    from ...training.surveys import NO_CUTS, Cuts

    refuse_overwriting(options, [options.catalogue, options.binaries, *(options.spectra or ())])
    given = {name: getattr(options, name) for name in ("min_snr", "min_logg", "binaries")}
    cuts = Cuts() if training and not options.no_cuts else NO_CUTS
    cuts = replace(cuts, **{name: value for name, value in given.items() if value is not None})
    choices = {"survey": options.survey, "label_names": options.labels} | changes
    return load_stars(options.catalogue, options.spectra, cuts=cuts, report=report, **choices)


def train(options: argparse.Namespace, name: str) -> Any:
    """Load the stars, and run the whole recipe."""
    from ...io import read_spectra
    from ...training.recipe import train_survey_model

    bright = read_spectra(options.scatter_spectra) if options.scatter_spectra else None
    return train_survey_model(
        load(options, training=True),
        options.degree,
        method=options.method,
        scatter_spectra=bright,
        remove_binaries=not options.keep_binaries,
        name=name,
        report=report,
    )


def print_overall(scores: "Table", title: str) -> None:
    """Print the Cannon's scores over all signal-to-noise ratios."""
    print(title)
    overall = scores[(scores["snr"] == "all") & (scores["source"] == "Cannon")]
    overall.remove_columns(["source", "snr"])
    overall.pprint_all()
