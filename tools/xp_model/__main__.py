"""Rebuild the bundled XP model, its example file and its tables of scores.

Run ``python -m tools.xp_model DATA`` from the repository's root. DATA holds ``xp/`` and
``isochrones/``. It takes about four minutes, and needs the ``xp`` extra.
"""

import argparse
from pathlib import Path

from gaiaspec_specutils.io.continuous import design_matrix
from gaiaspec_specutils.xp import XPModel
from gaiaspec_specutils.xp.training.recipe import CALIBRATION_SHARE, train_model
from gaiaspec_specutils.xp.training.stars import divided

from . import data, instrument, report
from .report import HOLDOUT

ROOT = Path(__file__).parents[2]
MODEL = ROOT / "gaiaspec_specutils" / "data" / "xp_model.npz"
EPOCHS = 100
#: A spectrum whose own BP - RP is this far from the catalogue's is not trained on.
MAX_COLOUR_RESIDUAL = 0.15


def build(folder: Path) -> XPModel:
    """Measure the instrument on the training cells, and train."""
    batch, table = data.labelled_stars(folder)
    place = divided(batch.source_id)[0]
    training = place >= HOLDOUT + CALIBRATION_SHARE
    contradicted = training & (table["xp_colour_resid"].abs() > MAX_COLOUR_RESIDUAL).to_numpy()
    training &= ~contradicted
    measured = instrument.measure(folder, design_matrix()[1], batch[training], table[training])
    return train_model(
        batch,
        table[~contradicted],
        name="XP model of APOGEE stars",
        holdout=HOLDOUT,
        epochs=EPOCHS,
        seed=0,
        instrument=measured,
    )


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--scores-only", action="store_true", help="keep the present model")
    options = parser.parse_args()
    if not options.scores_only:
        build(options.data).write(MODEL, overwrite=True)
    report.write_all(XPModel.read(MODEL), options.data, ROOT)


if __name__ == "__main__":
    main()
