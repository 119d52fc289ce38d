"""Records whose every field is an array with one entry per star."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np


@dataclass
class Rows:
    """Base of dataclasses that are indexed, assigned and joined by star."""

    def _arrays(self) -> list[np.ndarray]:
        return [getattr(self, item.name) for item in fields(self)]

    def __len__(self) -> int:
        return len(self._arrays()[0])

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(array[rows] for array in self._arrays()))

    def __setitem__(self, rows: np.ndarray | slice, other: Self) -> None:
        for array, values in zip(self._arrays(), other._arrays(), strict=True):
            array[rows] = values

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The stars of all parts, in order."""
        return cls(*map(np.concatenate, zip(*(part._arrays() for part in parts), strict=True)))

    def scattered(self, present: np.ndarray) -> Self:
        """These stars at the true places of ``present``, with NaN or false at the others."""
        blanks = [
            np.full((len(present), *a.shape[1:]), np.nan if a.dtype.kind == "f" else 0, a.dtype)
            for a in self._arrays()
        ]
        result = type(self)(*blanks)
        result[present] = self
        return result
