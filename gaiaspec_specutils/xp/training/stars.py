"""Spectra joined to their reference labels, and divided by sky cell."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy import units as u

from ...cannon.rows import Rows
from ...catalog.columns import float_values, label_column, label_columns
from ...catalog.join import match_rows
from ...catalog.labels import possible_values
from ...io import SpectrumBatch
from ...io.layouts import XP_UNIT
from ..estimator import LABELS
from ..instrument import Instrument
from .extinction import extinction_from_colour

#: Sky cells are HEALPix pixels of this level, 7 degrees wide, or smaller if that gives too few.
_LEVEL, _MIN_CELLS = 3, 30
_GOLDEN_RATIO = 0.6180339887498949


@dataclass
class References(Rows):
    """What the catalogue says of each spectrum's star, NaN where it says nothing.

    Attributes
    ----------
    labels : (stars, 5)
    weak : (stars,) bool
        The labels are too poor to judge by.
    a_k : (stars,)
        The survey's own extinction in K.
    """

    labels: np.ndarray
    weak: np.ndarray
    a_k: np.ndarray


def references(
    batch: SpectrumBatch, table: Any, instrument: Instrument
) -> tuple[References, str | None]:
    """Each spectrum's row of a catalogue, and where the extinctions came from, if anywhere."""
    values = label_columns(table, LABELS[:4])[0]
    rows = match_rows(batch.source_id, table, len(values))

    def matched(column: np.ndarray) -> np.ndarray:
        return np.append(column, np.nan)[rows]

    def optional(name: str, unit: u.UnitBase | None = u.mag) -> np.ndarray:
        own = label_column(table, name)
        column = np.full(len(values), np.nan) if own is None else float_values(table, own, unit)
        return matched(np.where(np.abs(column) < 30, column, np.nan))

    columns = [matched(possible_values(*pair)) for pair in zip(LABELS, values.T, strict=False)]
    labels = np.column_stack([*columns, optional("extinction_g")])
    origin = "the catalogue"
    if np.isnan(labels[:, 4]).all():
        magnitude = optional("phot_g_mean_mag")
        if batch.unit.is_equivalent(XP_UNIT):
            own = instrument.on(batch.wavelength).magnitude(batch.unit.to(XP_UNIT, batch.flux))
            magnitude = np.where(np.isnan(magnitude), own, magnitude)
        colour = magnitude - optional("ks_m")
        labels[:, 4] = extinction_from_colour(labels, colour, instrument.intrinsic_colour)
        origin = "the labels and G - Ks"
    labels[:, 4] = possible_values("extinction_g", labels[:, 4])
    found = References(labels, optional("weak_reference", None) == 1, optional("ak_targ"))
    return found, origin if np.isfinite(labels[:, 4]).any() else None


def sky_cells(ids: np.ma.MaskedArray, level: int) -> np.ndarray:
    """The HEALPix pixels that source ids begin with; -1 for stars without an id."""
    return np.ma.filled(ids >> (59 - 2 * level), -1)


def divided(ids: np.ma.MaskedArray) -> tuple[np.ndarray, int | None]:
    """A number in [0, 1) for each star, shared within a sky cell, and the level of those cells.

    The numbers are spread evenly over the cells, and neighbouring cells get unlike ones. Where the
    ids tell no positions, each star is a cell of its own and the level is None.
    """
    levels = (n for n in range(_LEVEL, 13) if len(np.unique(sky_cells(ids, n))) >= _MIN_CELLS)
    level = next(levels, None)
    cell = np.arange(len(ids)) if level is None else sky_cells(ids, level)
    distinct, rank = np.unique(cell * _GOLDEN_RATIO % 1, return_inverse=True)
    return rank / len(distinct), level
