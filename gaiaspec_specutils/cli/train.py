"""``gaiaspec train``: the choice between the kinds of model."""

import argparse

from .models import train_cannon, train_teff, train_xp
from .models.cannon_options import add_kinds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare each kind."""
    cannon = "a spectral model, on RVS spectra and a catalogue of labels"
    teff = "a temperature flag, on catalogues of reference temperatures"
    xp = "an XP model, on XP spectra and a catalogue of labels"
    add_kinds(parser, xp=(train_xp, xp), cannon=(train_cannon, cannon), teff=(train_teff, teff))
