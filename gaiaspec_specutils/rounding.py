"""How a value and its error are written for people to read."""

import math


def plus_minus(value: float, error: float, space: str = "") -> str:
    """A value with its positive error, both to two figures of the error."""
    digits = max(0, 1 - math.floor(math.log10(float(f"{error:.2g}"))))
    return f"{value:z.{digits}f}{space}±{space}{error:.{digits}f}"
