"""``gaiaspec train cannon``: train a spectral model, or refine the bundled one."""

import argparse
from pathlib import Path
from typing import Any

from . import cannon_options as shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    shared.add_star_arguments(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, help="model file to write")
    parser.add_argument(
        "--refine",
        action="store_true",
        help="correct the bundled model with these stars, of which tens are enough",
    )
    parser.add_argument(
        "--seed", type=int, help="has no effect: the same stars always give the same model"
    )
    shared.add_recipe_arguments(parser, "without --refine")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    """Train and write the model, and print its leave-one-out scores."""
    from ...io import check_output
    from ...training.validation import compare_labels, score_labels

    check_output(options.output, options.overwrite)
    model, stars, fits = _refine(options) if options.refine else _train(options)
    model.write(options.output, overwrite=options.overwrite)
    for title, table in fits.items():
        shared.print_overall(score_labels(compare_labels(table, stars.table)), title)
    print(f"{options.output}: {model.name}, from {model.provenance['stars']} stars")
    return 0


def _train(options: argparse.Namespace) -> tuple[Any, Any, dict[str, Any]]:
    trained = shared.train(options, options.output.stem)
    return trained.model, trained.stars, {"Leave-one-out:": trained.cross_validate()}


def _refine(options: argparse.Namespace) -> tuple[Any, Any, dict[str, Any]]:
    from ...training.refinement import refine_model

    shared.refuse_recipe(options, "does not go with --refine")
    stars = shared.load(options, training=False)
    refined = refine_model(stars.spectra, stars.table, name=options.output.stem)
    fits = {"The bundled model:": refined.before, "Refined, leave-one-out:": refined.after}
    return refined.model, stars, fits
