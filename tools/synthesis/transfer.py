"""LTE opacity of metal and molecular lines, and the flux that emerges through it."""

import numpy as np
import pandas as pd
from lines import SPECIES, is_calcium_triplet
from numba import njit
from photosphere import BOLTZMANN, Photosphere
from scipy.special import gamma

LIGHT_SPEED = 2.99792458e10
ATOMIC_MASS = 1.66053907e-24
BOHR_RADIUS = 5.29177e-9
KELVIN_PER_EV = 11604.518
EV_ANGSTROM = 12398.42
#: pi e^2 / (m_e c), in cm2 Hz.
CLASSICAL_CROSS_SECTION = 0.026540
#: A line is followed until its opacity falls to this share of the continuum's.
OPACITY_FLOOR = 2e-5

#: The stored air wavelengths (Angstrom), in steps of 2.5 km/s.
WAVELENGTH = 8445.0 * np.exp(np.arange(3732) * 2.5e5 / LIGHT_SPEED)
#: Lines of cool dwarfs are narrower than a stored pixel, so each is the mean of three.
FINE_WAVELENGTH = np.outer(
    WAVELENGTH, np.exp(np.array([-1, 0, 1]) * 2.5e5 / 3 / LIGHT_SPEED)
).ravel()


def synthesize(photosphere: Photosphere, lines: pd.DataFrame) -> np.ndarray:
    """Return the continuum-normalised flux on `WAVELENGTH`."""
    opacity = line_opacity(photosphere, line_profiles(photosphere, lines))
    return to_stored_pixels(normalised_flux(photosphere, opacity))


def to_stored_pixels(fine: np.ndarray) -> np.ndarray:
    """Average from `FINE_WAVELENGTH` to `WAVELENGTH`."""
    return fine.reshape(-1, 3).mean(axis=1)


def line_profiles(photosphere: Photosphere, lines: pd.DataFrame) -> np.ndarray:
    """Return centre, Doppler width, Voigt damping and peak opacity, as (line, 4, depth)."""
    structure = photosphere.structure
    species = SPECIES.index.get_indexer(lines.species)
    centre = _column(lines.wavelength + lines.delta_wavelength)
    mass = _column(SPECIES.mass)[species]
    thermal = 2 * BOLTZMANN * structure.temperature / (mass * ATOMIC_MASS)
    speed = np.sqrt(thermal + (photosphere.microturbulence * 1e5) ** 2)
    doppler_frequency = speed / (centre * 1e-8)
    per_ev = KELVIN_PER_EV / structure.temperature
    peak = (
        CLASSICAL_CROSS_SECTION
        * 10 ** _column(lines.log_gf + lines.delta_log_gf)
        * photosphere.populations[species]
        * np.exp(-_column(lines.excitation) * per_ev)
        * -np.expm1(-EV_ANGSTROM / centre * per_ev)
        / (np.sqrt(np.pi) * doppler_frequency * structure.density)
    )
    damping = _damping_rate(photosphere, lines) / (4 * np.pi * doppler_frequency)
    return np.stack(np.broadcast_arrays(centre, centre * speed / LIGHT_SPEED, damping, peak), 1)


def line_opacity(
    photosphere: Photosphere, profiles: np.ndarray, pixels: slice = slice(None)
) -> np.ndarray:
    """Return the summed opacity of some lines on `FINE_WAVELENGTH`, as (pixel, depth)."""
    floor = OPACITY_FLOOR * photosphere.continuum_opacity[0]
    return _sum_profiles(FINE_WAVELENGTH[pixels], profiles, floor).T


def normalised_flux(
    photosphere: Photosphere, opacity: np.ndarray, pixels: slice = slice(None)
) -> np.ndarray:
    """Return the flux through a line opacity, over the flux of the true continuum."""
    structure = photosphere.structure
    photon_kelvin = EV_ANGSTROM * KELVIN_PER_EV / FINE_WAVELENGTH[pixels, None]
    planck = 1 / np.expm1(photon_kelvin / structure.temperature)
    continuum = photosphere.continuum_opacity[pixels]
    total = continuum + photosphere.hydrogen_opacity[pixels] + opacity
    return _flux(total, planck, structure.column_mass) / _flux(
        continuum, planck, structure.column_mass
    )


def _flux(opacity: np.ndarray, source: np.ndarray, column_mass: np.ndarray) -> np.ndarray:
    """Sum the steps of the source function, each dimmed by its optical depth, over the disc."""
    # Opacity is taken as a power of column mass within each layer.
    integrand = opacity * column_mass
    growth = np.diff(np.log(integrand), axis=1) + 1e-12
    layers = integrand[:, :-1] * np.expm1(growth) / growth * np.diff(np.log(column_mass))
    depth = np.cumsum(np.hstack([integrand[:, :1], layers]), axis=1)
    mid_depth = np.sqrt(depth[:, 1:] * depth[:, :-1])
    nodes, weights = np.polynomial.legendre.leggauss(3)
    cosines = (nodes + 1) / 2
    escape = sum(w * mu * np.exp(-mid_depth / mu) for mu, w in zip(cosines, weights, strict=True))
    return source[:, 0] + (np.diff(source, axis=1) * escape).sum(axis=1)


def _damping_rate(photosphere: Photosphere, lines: pd.DataFrame) -> np.ndarray:
    """Return the sum of radiative, Stark and van der Waals widths, in rad/s."""
    radiative = np.where(is_calcium_triplet(lines), 10**8.2, 2.22e15 / lines.wavelength**2)
    stage = 1 + lines.species.str.endswith("+").to_numpy()
    binding = SPECIES.ionisation[lines.species].to_numpy() - lines.excitation.to_numpy()
    # Squared effective quantum numbers of the two levels, capped near the ionisation limit.
    lower, upper = (
        13.595 * stage**2 / np.maximum(energy, 0.3)
        for energy in (binding, binding - EV_ANGSTROM / lines.wavelength.to_numpy())
    )
    stark = np.where(stage == 1, 2.26e-7, 5.42e-7 / 9) * upper**2
    unsold = 4.5e-9 * (2.5 * np.maximum(upper**2 - lower**2, 10) / stage**2) ** 0.4
    per_perturber = _van_der_waals(lines, unsold, photosphere.structure.temperature)
    collisional = (
        _column(stark) * photosphere.electron_density
        + per_perturber * photosphere.perturber_density
    )
    return _column(radiative) + 10 ** _column(lines.delta_log_damping) * collisional


def _van_der_waals(lines: pd.DataFrame, unsold: np.ndarray, temperature: np.ndarray) -> np.ndarray:
    """Decode VALD's field: log width at 10,000 K, or cross-section.exponent of the ABO theory."""
    code = lines.van_der_waals.to_numpy()
    is_abo = code > 10
    cross_section, velocity_exponent = np.divmod(np.where(is_abo, code, 0), 1)
    reduced_mass = ATOMIC_MASS / (1 / 1.008 + 1 / SPECIES.mass[lines.species].to_numpy())
    speed = np.sqrt(8 * BOLTZMANN * 1e4 / (np.pi * reduced_mass))
    abo = (
        2e6
        * (4 / np.pi) ** (velocity_exponent / 2)
        * gamma(2 - velocity_exponent / 2)
        * cross_section
        * BOHR_RADIUS**2
        * (speed / 1e6) ** (1 - velocity_exponent)
    )
    width = np.select([is_abo, code < 0], [abo, 10 ** np.minimum(code, 0)], unsold)
    exponent = np.where(is_abo, (1 - velocity_exponent) / 2, 0.3)
    return _column(width) * (temperature / 1e4) ** _column(exponent)


def _column(values: pd.Series | np.ndarray) -> np.ndarray:
    return np.asarray(values)[:, None]


@njit(fastmath=True)
def _sum_profiles(wavelength: np.ndarray, profiles: np.ndarray, floor: np.ndarray) -> np.ndarray:
    opacity = np.zeros((floor.size, wavelength.size))
    for depth in range(floor.size):
        for line in range(len(profiles)):
            centre, width, damping, peak = profiles[line, :, depth]
            if peak < floor[depth]:
                continue
            reach = width * max(4.0, np.sqrt(peak * damping / (np.sqrt(np.pi) * floor[depth])))
            first = np.searchsorted(wavelength, centre - reach)
            for pixel in range(first, np.searchsorted(wavelength, centre + reach)):
                opacity[depth, pixel] += peak * _voigt(
                    damping, (wavelength[pixel] - centre) / width
                )
    return opacity


@njit(fastmath=True)
def _voigt(damping: float, offset: float) -> float:
    """Return H(a, v) to 1e-4, by the four rational approximations of Humlicek (1982)."""
    t = complex(damping, -offset)
    u = t * t
    distance = abs(offset) + damping
    if distance >= 15:
        return (t * 0.5641896 / (0.5 + u)).real
    if distance >= 5.5:
        return (t * (1.410474 + u * 0.5641896) / (0.75 + u * (3 + u))).real
    if damping >= 0.195 * abs(offset) - 0.176:
        top = _horner(t, (0.5642236, 3.778987, 11.96482, 20.20933, 16.4955))
        return (top / _horner(t, (1.0, 6.699398, 21.69274, 39.27121, 38.82363, 16.4955))).real
    top = _horner(-u, (0.56419, 1.320522, 35.76683, 219.0313, 1540.787, 3321.9905, 36183.31))
    bottom = _horner(-u, (1.0, 1.841439, 61.57037, 364.2191, 2186.181, 9022.228, 24322.84, 32066.6))
    return (np.exp(u) - t * top / bottom).real


@njit(fastmath=True)
def _horner(x: complex, coefficients: tuple[float, ...]) -> complex:
    total = 0j
    for coefficient in coefficients:
        total = total * x + coefficient
    return total
