"""``gaiaspec validate``: the choice between the two kinds of model."""

import argparse

from . import validate_cannon, validate_teff
from .cannon_options import add_kinds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare both kinds."""
    cannon = "a spectral model, against a catalogue of labels or by leave-one-out"
    teff = "a temperature flag, against catalogues of reference temperatures"
    add_kinds(parser, cannon=(validate_cannon, cannon), teff=(validate_teff, teff))
