"""Polynomials of any degree in any number of variables."""

from functools import cache
from itertools import combinations_with_replacement

import numpy as np


class Polynomial:
    """Every product of up to ``degree`` variables, lowest degree first.

    ``terms`` lists the variables in each product: ``()``, ``(0,)``, ..., ``(0, 0)``, ``(0, 1)``.
    """

    def __init__(self, variables: int, degree: int) -> None:
        self.variables = variables
        self.terms: list[tuple[int, ...]] = [()]
        self._levels = []
        for order in range(1, degree + 1):
            level = list(combinations_with_replacement(range(variables), order))
            position = {term: i for i, term in enumerate(self.terms)}
            parents = np.array([position[term[:-1]] for term in level])
            factors = np.array([term[-1] for term in level])
            self._levels.append((len(self.terms), parents, factors))
            self.terms += level

    def __len__(self) -> int:
        return len(self.terms)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """The terms at each point: (points, variables) to (points, terms), in the same dtype."""
        columns = np.ascontiguousarray(points.T)
        values = np.ones((len(self), len(points)), dtype=points.dtype)
        for start, parents, factors in self._levels:
            np.multiply(values[parents], columns[factors], out=values[start : start + len(parents)])
        return values.T

    def derivatives(self, coefficients: np.ndarray) -> np.ndarray:
        """Coefficients of each partial derivative: (terms, ...) to (terms, variables, ...)."""
        position = {term: i for i, term in enumerate(self.terms)}
        shape = (len(self), self.variables, *coefficients.shape[1:])
        result = np.zeros(shape, dtype=coefficients.dtype)
        for term, coefficient in zip(self.terms, coefficients, strict=True):
            for variable in set(term):
                at = term.index(variable)
                lower = position[term[:at] + term[at + 1 :]]
                result[lower, variable] = term.count(variable) * coefficient
        return result


@cache
def polynomial(variables: int, degree: int) -> Polynomial:
    """The shared `Polynomial` of this size."""
    return Polynomial(variables, degree)
