"""How a fit is made. A model carries its own settings."""

from dataclasses import dataclass

#: Vacuum wavelengths of the calcium triplet, nm.
CALCIUM_LINES = (850.036, 854.444, 866.452)
#: The windows of Angelo et al. (2024), in which activity is measured.
CALCIUM_WINDOWS = ((849.5, 850.5), (854.0, 855.0), (866.0, 867.0))
CALCIUM_CORES = tuple((round(line - 0.25, 3), round(line + 0.25, 3)) for line in CALCIUM_LINES)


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

    band: tuple[float, float] = (846.195, 869.805)
    masked: tuple[tuple[float, float], ...] = CALCIUM_CORES
    emission_margins: tuple[float, ...] = (0.2, 0.45, 0.85)
    bin_width: float = 0.04
    continuum_degree: int | None = 4
    other_continuum_degree: int = 12
    max_velocity: float = 520.0
    noise: str = "auto"
    clip: float | None = 5.0
    penalty: str = "wall"


#: The method of Angelo et al. (2024).
PAPER_SETTINGS = FitSettings(
    masked=CALCIUM_WINDOWS,
    emission_margins=(),
    bin_width=0.0,
    continuum_degree=None,
    max_velocity=0.0,
    noise="independent",
    clip=None,
    penalty="paper",
)
