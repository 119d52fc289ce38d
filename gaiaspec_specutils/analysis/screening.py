"""A second opinion on stars that a model trained on one kind of star cannot know to refuse.

A model of dwarfs fits many giants with an innocent chi-square, at labels well inside its domain.
The bundled model knows both kinds, so it is asked whether the star lies beyond the trusted labels.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from ..cannon.fit import GridFitter
from .chunk import ChunkFit, fit_chunk
from .columns import Findings
from .model import CannonModel
from .verdicts import MASKING, any_of

#: A model is screened if it has this threshold: by how many errors a star may lie beyond it.
SCREEN = "screen_errors"
#: A star may always lie this far beyond, since the two models' scales may differ.
_ALLOWANCE = {"teff": 400.0, "logg": 0.25}


def screened(chunk: ChunkFit, resolving_power: float | None = None) -> ChunkFit:
    """The chunk, with ``outside_model`` raised where the bundled model sees another kind."""
    model, flags = chunk.grid.model, chunk.summary.flags
    ranges = {n.lower(): each for n, each in model.trusted.items() if n.lower() in _ALLOWANCE}
    if SCREEN not in model.thresholds or not ranges:
        return chunk
    rows = np.flatnonzero(~any_of(flags, MASKING))
    if not len(rows):
        return chunk
    wavelength = np.asarray(chunk.batch.wavelength, dtype=float).tobytes()
    power = resolving_power or model.provenance.get("resolving_power")
    other = fit_chunk(_bundled_grid(wavelength, power), chunk.batch[rows])

    scaling, coordinates = other.grid.model.scaling, other.labels.coordinates
    errors = scaling.errors(coordinates, np.sqrt(np.einsum("nii->ni", other.labels.covariance)))
    beyond = np.zeros(len(rows), bool)
    for name, (lowest, highest) in ranges.items():
        column = scaling.names.index(name)
        label = scaling.labels(coordinates)[:, column]
        room = np.maximum(model.thresholds[SCREEN] * errors[:, column], _ALLOWANCE[name])
        beyond |= (label < lowest - room) | (label > highest + room)
    closer = other.found.chi2 / other.found.dof < (chunk.found.chi2 / chunk.found.dof)[rows]
    outside = flags["outside_model"].copy()
    outside[rows] = beyond & (closer | ~any_of(other.summary.flags, MASKING))
    return replace(chunk, summary=chunk.summary | Findings(flags={"outside_model": outside}))


@lru_cache(maxsize=2)
def _bundled_grid(wavelength: bytes, resolving_power: float | None) -> GridFitter:
    return GridFitter(CannonModel.read().core, np.frombuffer(wavelength), resolving_power)
