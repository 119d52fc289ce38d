"""``gaiaspec validate cannon``: score a spectral model against a catalogue, or leave-one-out."""

import argparse
from pathlib import Path
from typing import Any

from ...exceptions import InputError
from ..figure_files import add_plot_argument, check_figure, write_figure
from . import cannon_options as shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    shared.add_star_arguments(parser)
    subject = parser.add_mutually_exclusive_group()
    subject.add_argument("--model", type=Path, help="a model file in place of the bundled one")
    subject.add_argument(
        "--cross-validate",
        action="store_true",
        help="train on the catalogue as 'gaiaspec train cannon' does, and leave out each star",
    )
    parser.add_argument("-o", "--output", type=Path, help="table of scores; by default, print")
    parser.add_argument("--stars", type=Path, metavar="TABLE", help="also write each star's labels")
    add_plot_argument(parser)
    shared.add_recipe_arguments(parser, "with --cross-validate")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    """Score the model, and write or print the table."""
    from ... import io
    from ...training.validation import compare_labels, score_labels

    _check_outputs(options)
    if options.cross_validate:
        trained = shared.train(options, "Leave-one-out Cannon models")
        fits, stars = trained.cross_validate(), trained.stars
    else:
        fits, stars = _fit_unseen(options)
    compared = compare_labels(fits, stars.table)
    scores = score_labels(compared)
    if options.output:
        io.write_table(scores, options.output, overwrite=options.overwrite)
    else:
        scores.pprint_all()
    if options.stars:
        io.write_table(compared, options.stars, overwrite=options.overwrite)
    if options.plot:
        _write_figure(compared, options.plot)
    return 0


def _check_outputs(options: argparse.Namespace) -> None:
    from ... import io

    tables = [path for path in (options.output, options.stars) if path]
    if len({path.resolve() for path in tables}) < len(tables):
        raise InputError("--output and --stars must be different files")
    for path in tables:
        io.output_format(path)
        io.check_output(path, options.overwrite)
    if options.plot:
        check_figure(options.plot, options.overwrite)


def _fit_unseen(options: argparse.Namespace) -> tuple[Any, Any]:
    from ...rvs.functions import fit_labels
    from ...rvs.model import as_model
    from ...training.training_set import trained_on

    shared.refuse_recipe(options, "needs --cross-validate")
    model = as_model(options.model)
    names = options.labels or model.label_names
    stars = shared.load(options, training=False, label_names=names, complete=False)
    unseen = ~trained_on(model.provenance, stars.table["source_id"].data)
    stars = stars.keep(unseen, "not in the model's training set", shared.report)
    if not unseen.any():
        raise InputError("the model was trained on all of these stars: use --cross-validate")
    return fit_labels(stars.spectra, model=model), stars


def _write_figure(compared: Any, path: Path) -> None:
    from matplotlib.figure import Figure

    from ...plotting.validation import plot_label_validation

    write_figure(plot_label_validation(compared, figure=Figure()), path)
