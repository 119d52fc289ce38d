"""The two ways to train and fit: the default, and that of Angelo et al. (2024)."""

from dataclasses import dataclass

from ..cannon.fit.binning import BinnedSpectra
from ..cannon.settings import PAPER_SETTINGS, FitSettings
from ..exceptions import InputError
from .preparation import envelope


@dataclass(frozen=True)
class Method:
    """What differs between the ways to train and fit.

    Attributes
    ----------
    margin
        How far the bounds lie beyond the labels, as a share of their range.
    density_limit
        None takes it from the training stars.
    """

    settings: FitSettings
    margin: float
    density_limit: float | None
    thresholds: dict[str, float]


#: Noise in the coefficients bends the model, which makes a noisy star's formal errors a fifth too
#: small; taking RVS pixels as independent makes them 1.9 times too small. The paper has no bounds,
#: penalises fits below a density of -7, and warns against labels within one dex of that.
METHODS = {
    "default": Method(FitSettings(), 0.25, None, {"error_scale": 1.2}),
    "paper": Method(PAPER_SETTINGS, 1.0, -7.0, {"error_scale": 1.9, "max_density_deficit": -1.0}),
}


def check_method(method: str, degree: int, names: tuple[str, ...]) -> None:
    """Refuse a method that is unknown, or cannot train this model."""
    if method not in METHODS:
        raise InputError(f"method must be 'default' or 'paper', not {method!r}")
    if method == "paper" and (degree != 2 or len(names) != 5):
        raise InputError(
            "the paper's method is quadratic in five labels, which set its density limit; "
            f"here the degree is {degree} and the labels are {', '.join(names)}"
        )


def check_normalised(binned: BinnedSpectra) -> None:
    """Refuse spectra that a method without a continuum cannot use."""
    level = envelope(binned)
    if len(off := level[(level < 0.5) | (level > 2)]):
        raise InputError(
            f"the paper's method needs normalised spectra, but {len(off)} have a continuum far "
            f"from one, such as {off[0]:.3g}; the default method normalises them itself"
        )
