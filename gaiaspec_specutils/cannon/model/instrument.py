"""What is particular to one spectrograph: its band, sampling, resolution, noise and masks."""

from dataclasses import dataclass

import numpy as np

#: Intervals of vacuum wavelength, nm.
Windows = tuple[tuple[float, float], ...]

_DRAWS_PER_KNOT = 2


@dataclass(frozen=True)
class Instrument:
    """A spectrograph whose spectra are interpolated from coarser pixels.

    Their noise is then like white noise smoothed with a triangle, and its correlation is a cubic
    B-spline. Wavelengths are in vacuum, in nm.

    Attributes
    ----------
    first, pixel, pixels
        The published sampling: where it starts, its step and its length.
    band
        The wavelengths between which every spectrum has data.
    resolving_power
        The nominal one. A model carries the `~.profile.Profile` that was measured.
    knot_spacing
        Of the B-spline.
    lines
        The strong lines, whose cores form in the chromosphere.
    core_width
        How far to each side of those lines a fit leaves the spectrum out.
    windows
        Where activity is measured.
    """

    first: float
    pixel: float
    pixels: int
    band: tuple[float, float]
    resolving_power: float
    knot_spacing: float
    lines: tuple[float, ...]
    core_width: float
    windows: Windows

    @property
    def wavelength(self) -> np.ndarray:
        """The published sampling."""
        return np.round(self.first + self.pixel * np.arange(self.pixels), 6)

    @property
    def cores(self) -> Windows:
        """The intervals that a fit leaves out."""
        half = self.core_width
        return tuple((round(line - half, 3), round(line + half, 3)) for line in self.lines)

    @property
    def noise_length(self) -> float:
        """The area under the correlation: noise averages as if independent over this many nm."""
        return 1.5 * self.knot_spacing

    def correlation(self, separation: np.ndarray) -> np.ndarray:
        """The correlation of the noise between pixels this many nm apart."""
        distance = np.abs(separation) / self.knot_spacing
        return np.maximum(2 - distance, 0) ** 3 / 4 - np.maximum(1 - distance, 0) ** 3

    def draw_noise(
        self, wavelength: np.ndarray, count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Correlated noise of unit variance in every pixel, (count, pixels)."""
        reach = _DRAWS_PER_KNOT
        position = (wavelength - wavelength.min()) * reach / self.knot_spacing + reach
        cells = position.astype(int) + np.arange(1 - reach, reach + 1)[:, None]
        weights = reach - np.abs(position - cells)
        weights /= np.linalg.norm(weights, axis=0)
        white = rng.standard_normal((count, cells.max() + 1))
        noise = np.zeros((count, len(wavelength)))
        for cell, weight in zip(cells, weights, strict=True):
            noise += np.take(white, cell, axis=1) * weight
        return noise


#: Gaia's Radial Velocity Spectrometer, as in DR3's mean spectra. Real residuals correlate at 0.79,
#: 0.38, 0.10 and 0.01 between pixels one to four apart, which sets the knots. The lines are the
#: calcium triplet, and the windows those of Angelo et al. (2024).
RVS = Instrument(
    first=846.0,
    pixel=0.01,
    pixels=2401,
    band=(846.195, 869.805),
    resolving_power=11_500.0,
    knot_spacing=0.0235,
    lines=(850.036, 854.444, 866.452),
    core_width=0.25,
    windows=((849.5, 850.5), (854.0, 855.0), (866.0, 867.0)),
)
