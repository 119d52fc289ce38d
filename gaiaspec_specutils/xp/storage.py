"""The XP model's file: each array of its parts under its dotted path, beside a JSON header."""

import json
from dataclasses import dataclass, fields, is_dataclass
from itertools import count, takewhile
from typing import IO, Any, get_args

import numpy as np

from ..model_files import Arrays, read_model_file
from .estimator import Estimator
from .instrument import Instrument
from .sampling import normalised
from .verdicts import Limits, flags_of

FORMAT, VERSION = "gaiaspec-specutils XP model", 1


@dataclass(frozen=True)
class Parts:
    """Every array of a model."""

    estimator: Estimator
    limits: Limits
    instrument: Instrument


def contents(parts: Parts, provenance: dict[str, Any]) -> Arrays:
    """What the file holds."""
    header = {"format": FORMAT, "version": VERSION, "provenance": provenance}
    return {"header": np.array(json.dumps(header, sort_keys=True)), **_flattened(parts, "model")}


def load(file: IO[bytes], name: str) -> tuple[Parts, dict[str, Any]]:
    """The parts and provenance in an open binary file. ``name`` is for messages."""
    return read_model_file(file, name, FORMAT, VERSION, _assemble)


def _assemble(header: dict[str, Any], arrays: Arrays) -> tuple[Parts, dict[str, Any]]:
    parts = _nested(Parts, "model", arrays)
    encoder = parts.estimator.encoder
    flat = np.ones((1, encoder.grid.wavelength.size))
    # One trial fit raises if the arrays do not match in size.
    found = parts.estimator(encoder(normalised(encoder.grid.wavelength, flat, flat)))
    flags_of(found, np.ones(1), flat, parts.limits)
    return parts, header["provenance"]


def _flattened(value: Any, path: str) -> Arrays:
    if isinstance(value, list):
        members = {str(i): member for i, member in enumerate(value)}
    elif is_dataclass(value):
        members = {item.name: getattr(value, item.name) for item in fields(value)}
    else:
        return {path: np.asarray(value)}
    nested = (_flattened(member, f"{path}.{name}") for name, member in members.items())
    return {key: array for arrays in nested for key, array in arrays.items()}


def _nested(kind: Any, path: str, arrays: Arrays) -> Any:
    """The inverse of `_flattened`, led by the annotations of the dataclasses."""
    if kind is np.ndarray:
        return arrays[path]
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(*(_nested(item.type, f"{path}.{item.name}", arrays) for item in fields(kind)))
    paths = takewhile(
        lambda member: any(f"{key}.".startswith(f"{member}.") for key in arrays),
        (f"{path}.{i}" for i in count()),
    )
    return [_nested(get_args(kind)[0], member, arrays) for member in paths]
