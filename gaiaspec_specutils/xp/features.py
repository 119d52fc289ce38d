"""The numbers that the networks see of a spectrum: its shape, its noise and its gaps."""

from dataclasses import dataclass

import numpy as np

from .sampling import BANDS, Grid, Samples

COMPONENTS = 80
FEATURES = COMPONENTS + 2 * BANDS
#: The shape is arcsinh(flux / this): a logarithm, in which reddening adds, that allows for zero.
_SOFTENING = 0.15
_TYPICAL_LOG_ERROR = 0.3
#: Errors this many e-folds below the typical ones are as good as none.
_QUIETEST = -2.0


@dataclass(frozen=True)
class Encoder:
    """Principal components of the spectra's shape.

    Attributes
    ----------
    grid : Grid
    mean : (pixels,)
    projection, inverse : (pixels, COMPONENTS) and (COMPONENTS, pixels)
    """

    grid: Grid
    mean: np.ndarray
    projection: np.ndarray
    inverse: np.ndarray

    @classmethod
    def of(cls, grid: Grid, samples: Samples) -> "Encoder":
        """Learn from complete spectra.

        Pixels and components are both whitened by half, in the logarithm: whitening them fully
        drowns the strong components in the noise of the weak.
        """
        shape = np.arcsinh(samples.flux / _SOFTENING)
        weight = np.median(samples.error / np.hypot(samples.flux, _SOFTENING), axis=0) ** -0.5
        variance, vectors = np.linalg.eigh(np.cov((shape * weight).T))
        rms = np.sqrt(np.maximum(variance[::-1][:COMPONENTS], 1e-9 * variance[-1]))
        vectors = vectors[:, ::-1][:, :COMPONENTS]
        gain = np.minimum((rms * np.median(rms)) ** -0.5, 3 / rms)
        projection, inverse = weight[:, None] * vectors * gain, (vectors / gain).T / weight
        return cls(grid, *(a.astype(np.float32) for a in (shape.mean(axis=0), projection, inverse)))

    def __call__(self, samples: Samples) -> np.ndarray:
        """The components, then the log errors by band, then ``unknown``; a row for each star."""
        shape = np.arcsinh(samples.flux * (1 / _SOFTENING))
        shape -= self.mean
        bands = self.grid.bands
        noise = (samples.error @ bands) / (self.grid.typical_error @ bands).astype(np.float32)
        noise = np.log(np.maximum(noise, np.float32(np.exp(_QUIETEST)))) - _TYPICAL_LOG_ERROR
        return np.hstack([shape @ self.projection, 0.6 * noise, 2 * samples.unknown])

    def flux(self, components: np.ndarray) -> np.ndarray:
        """The normalised spectra that have these components."""
        return _SOFTENING * np.sinh(components @ self.inverse + self.mean)


def quality(features: np.ndarray) -> np.ndarray:
    """The features that tell of noise and gaps."""
    return features[:, -2 * BANDS :]
