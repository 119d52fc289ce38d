"""Users' Gaussian priors on labels: checked, matched to stars, and posed as measurements."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
from astropy import units as u

from ..cannon.model.scaling import WARPS, Scaling
from ..catalog.columns import column_values, error_column, label_column, plain_values
from ..catalog.ids import id_column
from ..catalog.join import RowsById, own_ids, wanted_rows
from ..catalog.labels import label_of
from ..catalog.names import column_names, list_names
from ..exceptions import InputError
from ..io import read_table
from .gaussian_update import Linearised

_FORMS = "{label: (value, error)}, or a table with <label> and <label>_error columns"


@dataclass(frozen=True)
class Prior:
    """A Gaussian prior on one label, for each star; NaN for stars without one."""

    label: str
    value: np.ndarray
    error: np.ndarray

    def measure(self, scaling: Scaling, points: np.ndarray) -> Linearised:
        """The prior as a measurement of its label's coordinate.

        The error is converted along the chord from the prior to the point, so that their distance
        in errors is exact. The chord is at least one error long: broadening has no slope at zero.
        """
        axis = scaling.names.index(self.label)
        warp, inverse = WARPS[scaling.warps[axis]]
        pivot, scale = scaling.pivot[axis], scaling.scale[axis]
        value, error = self.value, np.where(np.isinf(self.error), np.nan, self.error)
        chord = inverse(points[:, axis] * scale + pivot) - value
        downwards = (scaling.warps[axis] == "broadening") & (value > 2 * error)
        chord = np.where(np.abs(chord) > error, chord, np.where(downwards, -error, error))
        variance = (error * (warp(value + chord) - warp(value)) / (chord * scale)) ** 2
        slope = np.zeros_like(points)
        slope[:, axis] = 1
        residual = (warp(value) - pivot) / scale - points[:, axis]
        return Linearised(residual, slope, variance, variance)


def matched_priors(priors: Any, scaling: Scaling, source_ids: np.ma.MaskedArray) -> list[Prior]:
    """The priors of each star: by id if they have ids, and else one for all or one each."""
    if isinstance(priors, str | PathLike):
        priors = read_table(priors)
    if isinstance(priors, Mapping) and not priors:
        return []
    pairs = _pairs(priors, scaling.names, len(source_ids))
    ids, count = own_ids(priors, source_ids), len(source_ids)
    length = count if ids is None else len(ids)
    values = np.hstack([_numbers(*pair, label, length) for label, pair in pairs.items()])
    if ids is not None and (rows := wanted_rows(ids, source_ids, "priors")) is not None:
        values = RowsById.build(ids[rows], values[rows], "priors").rows(source_ids)
    found = list(map(Prior, pairs, values.T[::2], values.T[1::2]))
    for prior in found:
        _check(prior, scaling.warps[scaling.names.index(prior.label)])
    return found


def _pairs(priors: Any, labels: tuple[str, ...], stars: int) -> dict[str, tuple[Any, Any]]:
    """The value and error of each label that has a prior. A table may hold other columns too."""
    names = column_names(priors)
    if not names:
        raise InputError(f"priors must be {_FORMS}, not {type(priors).__name__}")
    pairs, taken = {}, {id_column(names)}
    for label in labels:
        if (own := label_column(priors, label)) is None:
            continue
        given, error = priors[own], error_column(priors, label)
        if error is not None:
            pairs[label] = given, priors[error]
        elif isinstance(priors, Mapping) and _is_pair(given, stars):
            pairs[label] = given[0], given[1]
        else:
            raise InputError(f"the prior on {label} has no error: priors must be {_FORMS}")
        taken |= {own, error}
    others = [name for name in names if name not in taken]
    if not pairs or (others and isinstance(priors, Mapping)):
        raise InputError(
            f"priors must be on the model's labels ({', '.join(labels)}), "
            f"not on {list_names(others)}"
        )
    return pairs


def _is_pair(given: Any, stars: int) -> bool:
    """Whether this is (value, error). A list of two could be two stars' values, or their pairs."""
    if not isinstance(given, tuple | list) or len(given) != 2:
        return False
    return isinstance(given, tuple) or stars != 2 or getattr(given[0], "ndim", 0) > 0


def value_and_error(value: Any, error: Any, label: str) -> tuple[np.ndarray, np.ndarray]:
    """A label and its error in the label's unit. An error that may be in another is refused."""
    values, errors = plain_values(value, label), plain_values(error, f"{label}_error")
    if getattr(value, "unit", None) is not None and getattr(error, "unit", None) is None:
        converted = not np.allclose(values, column_values(value, label), equal_nan=True)
        both_in_dex = isinstance(value.unit, u.DexUnit) and label_of(label).unit == u.dex
        if converted and not both_in_dex:
            raise InputError(
                f"{label} is in {value.unit}, and its error has no unit: "
                f"give both in {label_of(label).unit}"
            )
    return values, errors


def _numbers(value: Any, error: Any, label: str, length: int) -> np.ndarray:
    """As (length, 2)."""
    parts = value_and_error(value, error, label)
    for part in parts:
        if part.shape not in ((), (length,)):
            raise InputError(
                f"the prior on {label} must be one number or {length} of them, "
                f"not shape {part.shape}"
            )
    return np.column_stack([np.broadcast_to(part, length) for part in parts])


def _check(prior: Prior, warp: str) -> None:
    value, error = prior.value, prior.error
    lowest, highest = label_of(prior.label).limits
    impossible = (value <= lowest) | (value >= highest) | (value <= 0) & (warp == "log")
    impossible |= (value < 0) & (warp == "broadening")
    if impossible.any():
        raise InputError(
            f"the prior on {prior.label} cannot be {value[impossible][0]:g}; use NaN for no prior"
        )
    exact = (error <= 0) & ~np.isnan(value)
    if exact.any():
        raise InputError(
            f"the error of the prior on {prior.label} must be positive, not {error[exact][0]:g}"
        )
