"""``gaiaspec validate``: the choice between the kinds of model."""

import argparse

from .models import validate_cannon, validate_teff, validate_xp
from .models.cannon_options import add_kinds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare each kind."""
    cannon = "a spectral model, against a catalogue of labels or by leave-one-out"
    teff = "a temperature flag, against catalogues of reference temperatures"
    xp = "an XP model, against a catalogue of labels"
    add_kinds(
        parser, xp=(validate_xp, xp), cannon=(validate_cannon, cannon), teff=(validate_teff, teff)
    )
