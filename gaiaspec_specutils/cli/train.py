"""``gaiaspec train``: the choice between the two kinds of model."""

import argparse

from . import train_cannon, train_teff
from .cannon_options import add_kinds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare both kinds."""
    cannon = "a spectral model, on RVS spectra and a catalogue of labels"
    teff = "a temperature flag, on catalogues of reference temperatures"
    add_kinds(parser, cannon=(train_cannon, cannon), teff=(train_teff, teff))
