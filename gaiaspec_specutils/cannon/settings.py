"""How a fit is made. A model carries its own settings."""

from dataclasses import dataclass
from math import inf
from numbers import Integral, Real

from ..exceptions import InputError
from .model.instrument import RVS, Windows

_CHOICES = {"noise": ("auto", "rvs", "measured", "independent"), "penalty": ("wall", "paper")}
#: The least value of each number. The first two may also be None.
_LEAST = {
    "continuum_degree": 0,
    "clip": 1.0,
    "other_continuum_degree": 0,
    "bin_width": 0.0,
    "max_velocity": 0.0,
}


@dataclass(frozen=True)
class FitSettings:
    """The choices that make one solver into one method.

    Attributes
    ----------
    band
        The vacuum wavelengths, in nm, between which pixels are fitted.
    masked
        Rest-frame intervals that are left out.
    emission_margins
        While a star's emission spills out of the intervals, they grow by these nm to each side.
    bin_width
        Pixels are averaged into bins of about this many nm. 0 keeps every pixel.
    continuum_degree
        Of the Legendre polynomial that multiplies the model. None trusts the normalisation.
    other_continuum_degree
        The least degree for spectra from other instruments, whose orders, chips and earlier
        normalisation leave ripples of a per cent or more.
    max_velocity
        The largest shift searched for, in km/s. 0 takes the spectrum as at rest.
    noise : {"auto", "rvs", "measured", "independent"}
        "rvs" takes the errors as given, with the correlation of RVS mean spectra. "measured"
        takes the size and correlation of the noise from the residuals. "auto" is "rvs" on the
        archive's own sampling, and "measured" for resampled spectra and other instruments.
    clip
        Up to 2% of the bins are dropped as spikes if they miss by this many errors. None: never.
    penalty : {"wall", "paper"}
        Below the model's density limit, "wall" adds a smooth quadratic to chi-square, and
        "paper" multiplies it as in equation 7 of Angelo et al. (2024).
    """

    band: tuple[float, float] = RVS.band
    masked: Windows = RVS.cores
    emission_margins: tuple[float, ...] = (0.2, 0.45, 0.85)
    bin_width: float = 0.04
    continuum_degree: int | None = 4
    other_continuum_degree: int = 12
    max_velocity: float = 520.0
    noise: str = "auto"
    clip: float | None = 5.0
    penalty: str = "wall"

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}; not {value!r}")
        for name, least in _LEAST.items():
            value, whole = getattr(self, name), isinstance(least, int)
            if value is None and name in ("continuum_degree", "clip"):
                continue
            if not (isinstance(value, Integral if whole else Real) and least <= float(value) < inf):
                kind = "a whole number" if whole else "a number"
                raise InputError(f"{name} must be {kind} of {least:g} or more, not {value!r}")
        for name, intervals in (("band", [self.band]), ("masked", self.masked)):
            if not all(map(_is_interval, intervals)):
                raise InputError(
                    f"{name} takes wavelengths in nm as plain (lower, upper), "
                    f"not {getattr(self, name)!r}"
                )


def _is_interval(ends: object) -> bool:
    if not isinstance(ends, tuple | list) or len(ends) != 2:
        return False
    return all(isinstance(end, Real) for end in ends) and ends[0] < ends[1]


#: The method of Angelo et al. (2024).
PAPER_SETTINGS = FitSettings(
    masked=RVS.windows,
    emission_margins=(),
    bin_width=0.0,
    continuum_degree=None,
    max_velocity=0.0,
    noise="independent",
    clip=None,
    penalty="paper",
)
