"""``gaiaspec train teff``: train a temperature flag on reference catalogues."""

import argparse
from pathlib import Path

from ...exceptions import InputError
from .teff_options import add_catalogue_arguments, load_stars

_PAPER_OPTIONS = ("engine", "trials", "trees")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add_catalogue_arguments(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, help="model file to write")
    parser.add_argument(
        "--thresholds",
        type=int,
        nargs="+",
        default=[125, 250],
        metavar="K",
        help="the accuracies to flag (default: 125 250)",
    )
    parser.add_argument(
        "--recipe",
        choices=("default", "paper"),
        default="default",
        help="the bundled model's recipe, or that of Avdeeva et al. (2024)",
    )
    parser.add_argument("--seed", type=int, default=0, help="the same seed gives the same model")
    paper = parser.add_argument_group("with --recipe paper")
    paper.add_argument(
        "--engine", choices=("lightgbm", "xgboost", "catboost"), help="(default: lightgbm)"
    )
    paper.add_argument("--trials", type=int, help="Optuna trials a threshold (default: 30)")
    paper.add_argument("--trees", type=int, help="trees in each classifier (default: 500)")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    """Train and write the model. The paper's recipe also prints its scores on the test part."""
    from ...io import check_output
    from ...teff.model import as_thresholds
    from ...teff.training import validation
    from ...teff.training.paper import train_paper_model
    from ...teff.training.recipe import train_teff_model

    paper = {
        name: vars(options)[name] for name in _PAPER_OPTIONS if vars(options)[name] is not None
    }
    if paper and options.recipe != "paper":
        raise InputError(f"--{next(iter(paper))} needs --recipe paper")
    if options.seed < 0:
        raise InputError(f"--seed must not be negative, and is {options.seed}")
    thresholds = as_thresholds(options.thresholds)
    check_output(options.output, options.overwrite)
    stars = load_stars(options)
    train = train_paper_model if options.recipe == "paper" else train_teff_model
    model = train(
        stars, thresholds=thresholds, seed=options.seed, name=options.output.stem, **paper
    )
    model.write(options.output, overwrite=options.overwrite)
    print(f"{options.output}: {model.name}, from {model.provenance['stars']} stars")
    if options.recipe == "paper":
        test = validation.unseen_stars(model, stars)
        scores = validation.score_table(test, {"test part": validation.apply_model(model, test)})
        names = ["model", "threshold", "stars", "auc", "precision", "recall", "f1"]
        scores[scores["sample"] == "all"][names].pprint_all()
    else:
        offsets = model.provenance["survey_offsets"]
        listed = ", ".join(f"{survey} {offset:+.0f}" for survey, offset in offsets.items())
        print(f"offsets from the scale of {model.provenance['scale']}, in K: {listed}")
    return 0
