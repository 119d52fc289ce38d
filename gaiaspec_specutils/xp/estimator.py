"""From a spectrum's features to its labels, their covariance, and how well they explain it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from ..cannon.model.scaling import Scaling
from ..cannon.rows import Rows
from .features import COMPONENTS, FEATURES, Encoder, quality
from .network import Network
from .sampling import BANDS

LABELS = ("teff", "logg", "fe_h", "alpha_fe", "extinction_g")
#: What the classifier tells apart. ``other`` is anything that is no ordinary star's spectrum.
CLASSES = ("cool", "hot", "blend", "other")
#: Stars above this temperature, in K, have no sound reference labels, and are masked.
HOT_TEFF = 7500.0
#: The networks work in coordinates of order 1: ln Teff and the other labels, shifted and scaled.
SCALING = Scaling(
    LABELS,
    ("log", *["linear"] * 4),
    pivot=np.array([np.log(5000), 2.7, -0.3, 0.08, 1]),
    scale=np.array([0.15, 1, 0.5, 0.2, 1]),
)
_DWARF_LOGG = 3.5
#: Kinds of star with their own correlations between the labels' errors; see `kinds`.
KINDS = 4


def to_coordinates(labels: np.ndarray) -> np.ndarray:
    """The networks' coordinates for rows of `LABELS`."""
    return SCALING.coordinates(labels).astype(np.float32)


def to_labels(coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labels at coordinates, and their derivatives by those coordinates."""
    labels = SCALING.labels(coordinates.clip(-20, 20))
    slope = np.tile(SCALING.scale, (len(labels), 1))
    slope[:, 0] *= labels[:, 0]
    return labels, slope


@dataclass
class Consensus(Rows):
    """What an ensemble says, in coordinates: its mean, its mean width, and its disagreement."""

    mean: np.ndarray
    width: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, ensemble: list[Network], features: np.ndarray) -> "Consensus":
        """Ask each network."""
        centres, log_widths = np.split(np.array([net(features) for net in ensemble]), 2, axis=2)
        width = np.exp(log_widths.mean(axis=0).clip(-8, 3))
        return cls(centres.mean(axis=0), width, centres.std(axis=0))


@dataclass
class Estimates(Rows):
    """Each star's labels before any verdict.

    Attributes
    ----------
    labels, covariance : (stars, 5) and (stars, 5, 5)
        In the order of `LABELS` and the units of result tables.
    chi2 : (stars,)
        Of the components, against those expected for the labels.
    chances : (stars, 4)
        Of the `CLASSES`.
    components : (stars, COMPONENTS)
        Those expected for the labels.
    """

    labels: np.ndarray
    covariance: np.ndarray
    chi2: np.ndarray
    chances: np.ndarray
    components: np.ndarray


def expected(
    decoder: Network, coordinates: np.ndarray, features: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The components expected for some labels, and the residuals over their expected scatter."""
    centre, log_width = np.split(decoder(np.hstack([coordinates, quality(features)])), 2, axis=1)
    return centre, (features[:, :COMPONENTS] - centre) * np.exp(-log_width.clip(-8, 3))


def expected_components(decoder: Network, coordinates: np.ndarray) -> np.ndarray:
    """The components of complete spectra with these labels and with ordinary noise."""
    return expected(decoder, coordinates, np.zeros((len(coordinates), FEATURES), np.float32))[0]


def evidence(found: Consensus, residuals: np.ndarray, features: np.ndarray) -> np.ndarray:
    """What the classifier sees: the spectrum, its labels and what they leave unexplained."""
    size = np.log(np.mean(residuals**2, axis=1, keepdims=True) + 0.1)
    parts = [features, found.mean, np.log(found.width) + 2, np.arcsinh(residuals), size]
    return np.hstack(parts).clip(-10, 10)


def error_terms(found: Consensus, features: np.ndarray) -> np.ndarray:
    """The terms of each label's correction to its log width, (stars, labels, terms)."""
    teff, logg, fe_h = to_labels(found.mean)[0].T[:3]
    dwarf, poor = expit((logg - _DWARF_LOGG) / 0.15), expit(-(fe_h + 1) / 0.15)
    cool = expit((4000 - teff) / 50)
    noise, unknown = (part.mean(axis=1) for part in np.split(quality(features), [BANDS], axis=1))
    shared = [np.ones(len(teff)), dwarf, poor, cool * dwarf, cool, noise, noise * dwarf, unknown]
    own = [np.log(found.width) + 2, np.log1p((found.spread / found.width) ** 2)]
    return np.stack(np.broadcast_arrays(*(term[:, None] for term in shared), *own), axis=2)


def kinds(found: Consensus, features: np.ndarray) -> np.ndarray:
    """0 for giants and 1 for dwarfs, plus 2 if the spectrum is noisy."""
    noisy = quality(features)[:, :BANDS].mean(axis=1) > 0.4
    return (to_labels(found.mean)[0][:, 1] > _DWARF_LOGG) + 2 * noisy


@dataclass(frozen=True)
class Estimator:
    """The networks, and the calibration of their errors on stars that they never saw.

    Attributes
    ----------
    encoder
    ensemble
        Networks from features to labels and their widths.
    decoder
        From labels, noise and gaps to the expected components and their scatter.
    classifier
        From `evidence` to `CLASSES`.
    error_coefficients : (labels, terms)
        Of `error_terms`.
    correlations : (KINDS, labels, labels)
    chi2_scale : ()
        Makes the median chi-square equal to its degrees of freedom.
    """

    encoder: Encoder
    ensemble: list[Network]
    decoder: Network
    classifier: Network
    error_coefficients: np.ndarray
    correlations: np.ndarray
    chi2_scale: np.ndarray

    def __call__(self, features: np.ndarray) -> Estimates:
        """The estimates for rows of finite features."""
        found = Consensus.of(self.ensemble, features)
        components, residuals = expected(self.decoder, found.mean, features)
        labels, slope = to_labels(found.mean)
        correction = np.einsum("nlt,lt->nl", error_terms(found, features), self.error_coefficients)
        sigma = slope * found.width * np.exp(correction.clip(-3, 3))
        return Estimates(
            labels,
            self.correlations[kinds(found, features)] * sigma[:, :, None] * sigma[:, None, :],
            self.chi2_scale * np.einsum("nk,nk->n", residuals, residuals, dtype=float),
            softmax(self.classifier(evidence(found, residuals, features)), axis=1),
            components,
        )
