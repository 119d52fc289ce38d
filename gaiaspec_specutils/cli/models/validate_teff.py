"""``gaiaspec validate teff``: score a temperature flag against reference catalogues."""

import argparse
import sys
from pathlib import Path
from typing import Any

from ..figure_files import add_plot_argument, check_figure, write_figure
from .teff_options import add_catalogue_arguments, load_stars


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add_catalogue_arguments(parser)
    subject = parser.add_mutually_exclusive_group()
    subject.add_argument(
        "--model",
        type=Path,
        action="append",
        help="a model file in place of the bundled one; give it twice for both published files",
    )
    subject.add_argument(
        "--cross-validate",
        choices=("sky", "survey"),
        help="score the default recipe, retrained with each part of the sky or survey held out",
    )
    parser.add_argument(
        "--compare",
        type=Path,
        action="append",
        metavar="MODEL",
        help="another model to score on the same stars; may be repeated",
    )
    parser.add_argument("-o", "--output", type=Path, help="table of scores; by default, print")
    add_plot_argument(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    """Score the model, and write or print the table."""
    from ... import io
    from ...teff.model import as_model
    from ...teff.training import validation

    if options.output:
        io.output_format(options.output)
        io.check_output(options.output, options.overwrite)
    if options.plot:
        check_figure(options.plot, options.overwrite)
    model = as_model(options.model)
    others = {path.name: as_model(path) for path in options.compare or ()}
    stars = load_stars(options)
    if options.cross_validate:
        name = "cross-validated"
        verdicts = validation.CrossValidation(stars, options.cross_validate).verdicts(stars)
    else:
        count, stars = len(stars), validation.unseen_stars(model, stars)
        print(f"  not in the model's training set: removes {count - len(stars)}", file=sys.stderr)
        name, verdicts = model.provenance["name"], validation.apply_model(model, stars)
    compared = {key: validation.apply_model(other, stars) for key, other in others.items()}
    scores = validation.score_table(stars, {name: verdicts} | compared)
    if options.output:
        io.write_table(scores, options.output, overwrite=options.overwrite)
    else:
        scores.pprint_all()
    if options.plot:
        _write_figure(stars, verdicts, options.plot)
    return 0


def _write_figure(stars: Any, verdicts: Any, path: Path) -> None:
    from matplotlib.figure import Figure

    from ...plotting.teff import plot_teff_validation
    from ...teff.table import flag_columns

    for column in flag_columns(verdicts.model, verdicts.prediction, verdicts.model.inputs(stars)):
        stars[column.name] = column
    figure = plot_teff_validation(stars, figure=Figure(figsize=(15, 7.5), layout="constrained"))
    write_figure(figure, path)
