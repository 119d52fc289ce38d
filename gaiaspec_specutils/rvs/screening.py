"""A second opinion on stars that a model trained on one kind of star cannot know to refuse.

A model of dwarfs fits many giants with an innocent chi-square, at labels well inside its domain.
The bundled model knows both kinds, so it is asked whether the star lies beyond the range in which
it found the training stars. That holds whatever the model's own labels and their scales are.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..cannon.fit.coverage import BROADENING_LABELS, spread_rows
from ..cannon.fit.estimates import standard_errors
from ..catalog.flags import MASKING, any_of
from ..catalog.names import name_key
from ..catalog.results import Findings
from ..io import SpectrumBatch
from .chunk import ChunkFit, fit_chunk, grid_for
from .model import CannonModel

#: A model is screened if its provenance has this entry, which `bundled_ranges` gives.
SCREEN = "bundled_ranges"
#: How far beyond a range a star may lie: this much and so many errors, added in quadrature.
_ROOM = {"teff": (400.0, 1.0), "logg": (0.25, 1.4), "fe_h": (0.15, 1.0), "vbroad": (8.0, 1.0)}
#: The labels whose extremes mark those of the bundled model's, as `name_key` spells them.
_TRACERS = {"teff": "teff", "logg": "logg", "feh": "fe_h", "mh": "fe_h"}
_TRACERS |= dict.fromkeys(BROADENING_LABELS, "vbroad")
#: Stars fitted at each end of such a label, and from the whole set if one has no tracer.
_END_STARS, _SPREAD_STARS = 4, 256
#: With no tracer to vouch for them, this share at each end is left out, as it may be strays.
_STRAY_SHARE = 0.01


def bundled_ranges(
    batch: SpectrumBatch,
    rows: np.ndarray,
    labels: Mapping[str, np.ndarray],
    resolving_power: float | None,
) -> dict[str, list[float]]:
    """The lowest and highest labels that the bundled model finds for some rows of a batch.

    Only the few stars that show the range are fitted, going by the batch's own ``labels``.
    """
    traced = {_TRACERS.get(name_key(name)): values[rows] for name, values in labels.items()}
    orders = [np.argsort(traced[name], kind="stable") for name in _ROOM if name in traced]
    chosen = [end for order in orders for end in (order[:_END_STARS], order[-_END_STARS:])]
    if len(orders) < len(_ROOM):
        chosen.append(spread_rows(len(rows), _SPREAD_STARS))
    fit = _second_opinion(batch[rows[np.unique(np.concatenate(chosen))]], resolving_power)
    ranges = {}
    for name, (label, _) in _labels(fit).items():
        share = 0.0 if name in traced else _STRAY_SHARE
        if len(found := label[np.isfinite(label)]):
            ranges[name] = np.quantile(found, [share, 1 - share]).round(3).tolist()
    return ranges


def screened(chunk: ChunkFit, resolving_power: float | None = None) -> ChunkFit:
    """The chunk, with ``outside_model`` raised where the bundled model sees another kind."""
    provenance, flags = chunk.grid.model.provenance, chunk.summary.flags
    if not provenance.get(SCREEN):
        return chunk
    rows = np.flatnonzero(~any_of(flags, MASKING))
    if not len(rows):
        return chunk
    other = _second_opinion(chunk.batch[rows], resolving_power or provenance.get("resolving_power"))
    labels, beyond = _labels(other), np.zeros(len(rows), bool)
    for name, (lowest, highest) in provenance[SCREEN].items():
        label, error = labels[name]
        room = np.hypot(_ROOM[name][0], _ROOM[name][1] * error)
        beyond |= (label < lowest - room) | (label > highest + room)
    closer = other.found.chi2 / other.found.dof < (chunk.found.chi2 / chunk.found.dof)[rows]
    outside = flags["outside_model"].copy()
    outside[rows] = beyond & (closer | ~any_of(other.summary.flags, MASKING))
    return replace(chunk, summary=chunk.summary | Findings(flags={"outside_model": outside}))


def _second_opinion(batch: SpectrumBatch, resolving_power: float | None) -> ChunkFit:
    return fit_chunk(grid_for(CannonModel.read(), batch, resolving_power), batch)


def _labels(fit: ChunkFit) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The values and errors of the labels that are screened, masked or not."""
    scaling, coordinates = fit.grid.model.scaling, fit.labels.coordinates
    errors = scaling.errors(coordinates, standard_errors(fit.labels.covariance))
    columns = zip(scaling.names, scaling.labels(coordinates).T, errors.T, strict=True)
    return {name: (label, error) for name, label, error in columns if name in _ROOM}
