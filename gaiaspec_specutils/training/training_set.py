"""Spectra and a user's table of labels, checked and matched star by star."""

import base64
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..catalog.columns import error_column, label_columns, plain_values
from ..catalog.join import match_rows
from ..catalog.labels import STANDARD_LABELS, find_label, label_of, trainable_values
from ..catalog.names import column_names
from ..exceptions import GaiaSpecWarning, InputError, MissingDataWarning
from ..io import SpectrumBatch, stack_batches, to_batches

#: Columns that every fit has, which no label may be named after.
_RESERVED = ("source_id", "velocity", "snr", "chi2", "dof", "log_density", "reliable", "flags")
_NOT_LABEL = re.compile(
    r"(e|err|flag|snr|chi2|ew|phot|parallax|pm|ruwe|delta)(_.*)?|.*_(error|err|stat|flag|id)"
    r"|id|ra|dec|pmra|pmdec|bp_rp|rv|radial_velocity|rvs_.*|" + "|".join(_RESERVED)
)


@dataclass(frozen=True)
class TrainingSet:
    """Spectra on one grid, with a row of labels for each.

    Attributes
    ----------
    values, errors : (stars, labels)
        ``values`` is NaN for a spectrum that the table lacks. Errors not given are zero.
    """

    batch: SpectrumBatch
    names: tuple[str, ...]
    values: np.ndarray
    errors: np.ndarray

    @classmethod
    def of(
        cls,
        spectra: Any,
        labels: Any,
        names: Sequence[str] | None = None,
        usable: Callable[[str, np.ndarray], np.ndarray] = trainable_values,
    ) -> "TrainingSet":
        """Match by source id if both sides have ids, and otherwise by position.

        Labels that ``usable`` turns into NaN are refused.
        """
        batch = stack_batches(to_batches(spectra))
        chosen = choose_labels(labels, names)
        values, _ = label_columns(labels, chosen)
        row = match_rows(batch.source_id, labels, len(values))
        found = row >= 0
        for name, column in zip(chosen, values.T, strict=True):
            _check_present(name, column, row[found][np.isnan(usable(name, column[row[found]]))])
        if not found.all():
            message = (
                f"{np.sum(~found)} of {len(row)} spectra have no labels, and are not trained on"
            )
            warnings.warn(message, MissingDataWarning, stacklevel=4)
        errors = label_errors(labels, chosen, len(values))
        return cls(batch, chosen, np.where(found[:, None], values[row], np.nan), errors[row])


def choose_labels(table: Any, names: Sequence[str] | None = None) -> tuple[str, ...]:
    """The names asked for, or else the columns that are named as stellar labels are.

    In a table without any such name, every column of floats counts, but for errors and the like.
    """
    if names is not None:
        return _checked_names((names,) if isinstance(names, str) else tuple(names))
    columns = {name: str(name).strip().lower() for name in column_names(table)}
    if not columns:
        return STANDARD_LABELS
    possible = [name for name, key in columns.items() if not _NOT_LABEL.fullmatch(key)]
    known = [name for name in possible if find_label(name)]
    others = [n for n in possible if n not in known and np.asarray(table[n]).dtype.kind == "f"]
    if known and others:
        warnings.warn(
            f"the labels are taken to be {', '.join(known)}, without {', '.join(others[:8])}"
            f"{', ...' * (len(others) > 8)}; name the labels to choose otherwise",
            GaiaSpecWarning,
            stacklevel=5,
        )
    return _checked_names(tuple(known or others))


def _checked_names(names: tuple[str, ...]) -> tuple[str, ...]:
    if not names:
        raise InputError("there are no labels: the table needs columns such as teff and logg")
    names = tuple(label_of(name).name if isinstance(name, str) else name for name in names)
    for name in names:
        if not isinstance(name, str) or name in _RESERVED or name.endswith(("_error", "_stat")):
            raise InputError(f"{name!r} cannot name a label: fits have a column of that kind")
        if names.count(name) > 1:
            raise InputError(f"the label {name} is named twice")
    return tuple(map(str, names))


def label_errors(table: Any, names: Sequence[str], count: int) -> np.ndarray:
    """The labels' errors as (rows, labels), and zero where the table gives none."""
    errors = np.zeros((count, len(names)))
    for i, name in enumerate(names):
        if column := error_column(table, name):
            errors[:, i] = plain_values(table[column], f"{name}_error")
    return np.where((errors > 0) & (errors < np.inf), errors, 0.0)


def pack_ids(ids: np.ma.MaskedArray, provenance: Mapping[str, Any]) -> str:
    """These ids and those of an earlier provenance, as text for a new one's ``star_ids``."""
    known = np.union1d(ids.compressed(), _unpack_ids(provenance))
    return base64.b64encode(known.astype("<i8").tobytes()).decode()


def trained_on(provenance: Mapping[str, Any], ids: np.ndarray) -> np.ndarray:
    """Which of these stars a model's provenance says that it has seen."""
    return np.isin(ids, _unpack_ids(provenance))


def _unpack_ids(provenance: Mapping[str, Any]) -> np.ndarray:
    return np.frombuffer(base64.b64decode(provenance.get("star_ids", "")), "<i8")


def _check_present(name: str, column: np.ndarray, bad: np.ndarray) -> None:
    if len(bad):
        raise InputError(
            f"the label {name} is NaN, masked, impossible or a gross outlier for {len(bad)} of the "
            f"stars, first in row {bad.min()} ({column[bad.min()]:g}); drop those stars, or that "
            "label"
        )
