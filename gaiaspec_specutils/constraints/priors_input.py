"""The forms in which users give priors, checked and matched to stars."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np

from ..cannon.model.scaling import Scaling
from ..catalog.columns import plain_values
from ..catalog.ids import id_column
from ..catalog.join import RowsById, own_ids, wanted_rows
from ..catalog.names import column_names, list_names, name_key
from ..exceptions import InputError
from ..io import read_table

_FORMS = "{label: (value, error)}, or a table with <label> and <label>_error columns"


@dataclass(frozen=True)
class Prior:
    """A Gaussian prior on one label, for each star; NaN for stars without one."""

    label: str
    value: np.ndarray
    error: np.ndarray


def matched_priors(priors: Any, scaling: Scaling, source_ids: np.ma.MaskedArray) -> list[Prior]:
    """The priors of each star: by id if they have ids, and else one for all or one each."""
    if isinstance(priors, str | PathLike):
        priors = read_table(priors)
    if isinstance(priors, Mapping) and not priors:
        return []
    pairs = _pairs(priors, scaling.names, len(source_ids))
    ids, count = own_ids(priors, source_ids), len(source_ids)
    length = count if ids is None else len(ids)
    values = np.column_stack(
        [_numbers(part, label, length) for label, pair in pairs.items() for part in pair]
    )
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
    own = {name_key(str(name)): name for name in reversed(names)}
    pairs, taken = {}, {id_column(names)}
    for label in labels:
        key = name_key(label)
        if key not in own:
            continue
        given = priors[own[key]]
        error = next((own[k] for k in (key + "error", key + "err", "e" + key) if k in own), None)
        if error is not None:
            pairs[label] = given, priors[error]
        elif isinstance(priors, Mapping) and _is_pair(given, stars):
            pairs[label] = given[0], given[1]
        else:
            raise InputError(f"the prior on {label} has no error: priors must be {_FORMS}")
        taken |= {own[key], error}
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


def _numbers(given: Any, label: str, length: int) -> np.ndarray:
    values = plain_values(given, label)
    if values.shape not in ((), (length,)):
        raise InputError(
            f"the prior on {label} must be one number or {length} of them, not shape {values.shape}"
        )
    return np.broadcast_to(values, length)


def _check(prior: Prior, warp: str) -> None:
    value, error = prior.value, prior.error
    impossible = np.isinf(value) | (value <= 0) & (warp == "log")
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
