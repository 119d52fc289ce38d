"""Radius, luminosity, mass and age, added to a table of labels."""

from dataclasses import replace
from typing import Any

import numpy as np
from astropy import units as u
from astropy.table import Column, MaskedColumn

from ..catalog.gaia import check_table, find_columns
from ..catalog.names import column_names
from ..catalog.results import Description, flag_text, with_columns
from ..exceptions import InputError
from ..stellar import evolution, relations
from ..stellar.evolution import LOG_LUMINOSITY, LOG_MASS
from ..stellar.isochrones import SOLAR_LOGG, SOLAR_TEFF, gravity
from ..version import __version__
from .companions import luminosity_excess, overluminous
from .gaussian_update import projected
from .labels_input import GivenLabels, read_labels
from .luminosity import Luminosity, luminosity
from .photometry import Stars, read_stars

#: Temperatures in K, and the relative error of the spectroscopic scale at each.
TEFF_SCALE_ERROR = (3700, 4300), (0.02, 0.008)
#: An age is unconstrained if its interval is more than this share of the prior's.
UNCONSTRAINED_AGE = 0.75
#: A given log g conflicts with the rest beyond this many errors.
MAX_LOGG_SIGMAS = 3.0
_STARS_AT_ONCE = 20_000
_SOLAR_DENSITY, _LN10 = 1.410, np.log(10)
#: Logarithms of properties as sums of ln(Teff / Sun's), [Fe/H], log L and log M.
_SUN = np.array([np.log(SOLAR_TEFF), 0, 0, 0])
_LUMINOSITY, _MASS = np.eye(4)[[LOG_LUMINOSITY, LOG_MASS]]
_RADIUS = np.array([-2 / _LN10, 0, 0.5, 0])
_GRAVITY, _DENSITY = _MASS - 2 * _RADIUS, _MASS - 3 * _RADIUS

_WITH_ERRORS = {
    "radius": Description("Radius", u.solRad),
    "luminosity": Description("Bolometric luminosity", u.solLum),
    "mass": Description("Present mass, from isochrones", u.solMass),
    "density": Description("Mean density, from mass and radius", u.g / u.cm**3),
    "logg_isochrone": Description("Logarithm of the gravity in cm/s2, from mass and radius", u.dex),
    "distance": Description("Distance", u.pc),
}
COLUMNS = {
    name + suffix: Description(f"Error of {name}", own.unit) if suffix else own
    for name, own in _WITH_ERRORS.items()
    for suffix in ("", "_error")
} | {
    "age": Description("Median age, from isochrones", u.Gyr),
    "age_lower": Description("Lower end of the 68% interval of age", u.Gyr),
    "age_upper": Description("Upper end of the 68% interval of age", u.Gyr),
    "properties_flags": Description("What limits the properties, separated by commas"),
}


def add_stellar_properties(table: Any) -> Any:
    """Find each star's radius, luminosity, mass, density, gravity, distance and age.

    Radius and luminosity follow from the temperature, parallax and photometry. Mass and age come
    from MIST's isochrones [1]_, with errors that allow for their difference from PARSEC's [2]_.

    Parameters
    ----------
    table : `~astropy.table.Table`, `~astropy.table.QTable` or `pandas.DataFrame`
        With ``teff``, ``fe_h`` and optionally ``logg``, each with its ``_error``, and Gaia DR3's
        ``parallax``, ``parallax_error``, ``phot_g_mean_mag`` and ``bp_rp``. A position or source
        id, or ``extinction_g``, sharpens the extinction.

    Returns
    -------
    same type as ``table``
        A copy, with ``radius``, ``luminosity``, ``mass`` (solar), ``density`` (g/cm3),
        ``logg_isochrone`` and ``distance`` (pc), each with its ``_error``; ``age`` with the bounds
        ``age_lower`` and ``age_upper`` (Gyr); and ``properties_flags``. Those of an earlier call
        are replaced; any other table must not use these names.

    References
    ----------
    .. [1] Choi et al. 2016, ApJ 823, 102; Dotter 2016, ApJS 222, 8.
    .. [2] Bressan et al. 2012, MNRAS 427, 127.

    Examples
    --------
    The Sun, seen from 10 pc:

    >>> from astropy.table import Table
    >>> import gaiaspec_specutils as gs
    >>> labels = dict(teff=5772, teff_error=50, fe_h=0.0, fe_h_error=0.05)
    >>> gaia = dict(parallax=100, parallax_error=0.02, phot_g_mean_mag=4.67, bp_rp=0.82)
    >>> sun = gs.add_stellar_properties(Table([labels | gaia]))[0]
    >>> print(f"{sun['radius']:.2f} {sun['mass']:.1f}")
    1.00 1.0
    """
    _check_columns(table)
    labels, stars = read_labels(table), read_stars(table)
    chunks = [slice(i, i + _STARS_AT_ONCE) for i in range(0, len(table) or 1, _STARS_AT_ONCE)]
    parts = [_properties(labels[rows], stars[rows]) for rows in chunks]
    columns = []
    for name, (text, unit) in COLUMNS.items():
        data = np.concatenate([part[name] for part in parts])
        columns.append(
            Column(data, name, description=text)
            if unit is None
            else MaskedColumn(data, name, np.isnan(data), np.nan, unit=unit, description=text)
        )
    return with_columns(table, columns, {"GAIASPEC": __version__})


def _check_columns(table: Any) -> None:
    check_table(table)
    needed = ("parallax", "phot_g_mean_mag")
    if missing := [name for name in needed if name not in find_columns(table, needed)]:
        raise InputError(
            f"the table lacks Gaia's {' and '.join(missing)}: join it with the stars' rows, "
            "such as those of fetch_sources"
        )
    taken = [name for name in column_names(table) if name in COLUMNS]
    if taken and "properties_flags" not in taken:
        raise InputError(
            f"the properties would overwrite the table's own {', '.join(taken)}: "
            "rename or remove them"
        )


def _properties(labels: GivenLabels, stars: Stars) -> dict[str, np.ndarray]:
    """`COLUMNS`, for any stars."""
    placed = np.isfinite(stars.g + stars.modulus)
    covered = (labels.teff >= relations.TEFF_RANGE[0]) & (labels.teff <= relations.TEFF_RANGE[1])
    solved = covered & (placed | np.isfinite(labels.logg))
    values = {name: np.full(len(labels), np.nan) for name in COLUMNS}
    flags = {
        "no_teff": np.isnan(labels.teff),
        "no_parallax": ~placed,
        "off_grid": np.isfinite(labels.teff) & ~covered,
    }
    found, raised = _solve(labels[solved], stars[solved], placed[solved])
    for name, column in found.items():
        values[name][solved] = column
    for name, column in raised.items():
        flags.setdefault(name, np.zeros(len(labels), bool))[solved] = column

    measured = np.isfinite(stars.modulus)
    distance = _with_error("distance", 1 + stars.modulus / 5, (stars.modulus_error / 5) ** 2)
    values |= {name: np.where(measured, column, values[name]) for name, column in distance.items()}
    flags["binary_candidate"] = labels.paired | (stars.signs > 0)
    flags["unreliable_labels"] = solved & labels.unreliable
    flags["assumed_inputs"] = solved & labels.assumed
    return values | {"properties_flags": flag_text(flags)}


def _solve(
    labels: GivenLabels, stars: Stars, placed: np.ndarray
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The columns and flags of stars with a temperature, and a parallax (``placed``) or log g."""
    teff, fe_h = labels.teff, labels.fe_h
    errors = np.column_stack(
        [np.hypot(labels.teff_error / teff, np.interp(teff, *TEFF_SCALE_ERROR)), labels.fe_h_error]
    )
    # A star without a parallax is put at 10 pc, and moved once the grid has given its luminosity.
    modulus, error = np.nan_to_num([stars.modulus, stars.modulus_error])
    stars = replace(stars, modulus=modulus, modulus_error=error)
    light = luminosity(teff, np.where(placed, np.nan, labels.logg), fe_h, errors, stars)
    measured, covariance = _likelihood(labels, errors, light, placed)
    match, logg_conflict = _matched(labels, measured, covariance, placed)
    mass = match.mean[:, LOG_MASS]

    # With a parallax, the radius and luminosity are the measured ones, whatever the models say.
    best = np.where(placed[:, None], measured, match.mean) - _SUN
    best[:, LOG_MASS] = mass
    spread = np.where(placed[:, None, None], covariance, match.covariance)
    radius_variance = projected(spread, _RADIUS)
    forgone = np.maximum(radius_variance - projected(match.covariance, _RADIUS), 0)
    log_density = best @ _DENSITY + np.log10(_SOLAR_DENSITY)
    log_luminosity = best[:, LOG_LUMINOSITY]
    dimming = _LUMINOSITY - np.pad(light.slopes, ((0, 0), (0, 2)))
    values = (
        _with_error("radius", best[:, :LOG_MASS] @ _RADIUS[:LOG_MASS], radius_variance)
        | _with_error("luminosity", log_luminosity, projected(spread, _LUMINOSITY))
        | _with_error("mass", mass, projected(match.covariance, _MASS))
        | _with_error("density", log_density, projected(match.covariance, _DENSITY) + 9 * forgone)
        | _with_error(
            "distance",
            1 + (log_luminosity - light.value) / 2,
            (projected(match.covariance, dimming) + light.variance) / 4,
        )
    )
    values["logg_isochrone"] = SOLAR_LOGG + best @ _GRAVITY
    values["logg_isochrone_error"] = np.sqrt(projected(match.covariance, _GRAVITY) + 4 * forgone)
    lower, median, upper = 10**match.log_age.T
    values |= {"age": median / 1e9, "age_lower": lower / 1e9, "age_upper": upper / 1e9}
    return values, {
        "off_grid": np.isnan(mass),
        "age_unconstrained": upper - lower > UNCONSTRAINED_AGE * evolution.prior_age_width(fe_h),
        "colour_conflict": light.colour_conflict,
        "logg_conflict": logg_conflict,
        "overluminous": placed & _overluminous(labels, errors, light),
    }


def _with_error(name: str, logarithm: np.ndarray, variance: np.ndarray) -> dict[str, np.ndarray]:
    return {name: 10**logarithm, f"{name}_error": 10**logarithm * _LN10 * np.sqrt(variance)}


def _likelihood(
    labels: GivenLabels, errors: np.ndarray, light: Luminosity, placed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The measurements on the axes of `evolution`. Those that a star lacks are 1 dex wide."""
    teff, fe_h = labels.teff, labels.fe_h
    log_luminosity = np.zeros(len(teff))
    for _ in range(4):
        log_mass = relations.log_mass(teff, log_luminosity, fe_h)
        log_luminosity += gravity(log_mass, teff, log_luminosity) - labels.logg
    log_luminosity = np.where(placed, light.value, log_luminosity)
    log_mass = labels.logg - gravity(np.zeros(len(teff)), teff, log_luminosity)
    mean = np.column_stack([np.log(teff), fe_h, log_luminosity, log_mass])

    # Each row says how an axis responds to the errors of ln Teff, [Fe/H], log L and log g.
    response = np.tile(np.eye(4), (len(teff), 1, 1))
    response[placed, LOG_LUMINOSITY, :2] = light.slopes[placed]
    response[:, LOG_MASS] += 2 * _RADIUS @ response
    own = [np.where(placed, np.sqrt(light.variance), 1.0), labels.logg_error]
    response *= np.column_stack([errors, *own])[:, None, :]
    return mean, response @ response.swapaxes(1, 2)


def _matched(
    labels: GivenLabels, measured: np.ndarray, covariance: np.ndarray, placed: np.ndarray
) -> tuple[evolution.Match, np.ndarray]:
    """The posterior, and whether log g was dropped for contradicting the rest.

    A log g that already rests on a parallax or on the isochrone prior is not weighed again.
    """
    mean, wide = measured.copy(), covariance.copy()
    mean[placed, LOG_MASS] = 0.0
    wide[placed, LOG_MASS, LOG_MASS] += 100.0
    # Stars of unknown distance were mostly chosen by brightness, which favours luminous ones.
    match = evolution.match(mean, wide, tilt=np.where(placed, 0.0, 1.0))

    independent = placed & ~labels.evolution_used
    miss = np.abs((measured - match.mean) @ _GRAVITY)
    allowed = MAX_LOGG_SIGMAS * np.sqrt(
        labels.logg_error**2 + projected(match.covariance, _GRAVITY)
    )
    rows = np.flatnonzero(independent & (miss <= allowed))
    sharper = evolution.match(measured[rows], covariance[rows], tilt=np.zeros(len(rows)))
    conflict = independent & (miss > allowed)
    conflict[rows] = np.isnan(sharper.mean[:, 0])
    match.take(rows[~conflict[rows]], sharper, ~conflict[rows])

    rows = np.flatnonzero(~placed & labels.evolution_used & np.isfinite(match.mean[:, 0]))
    _restore_labels(match, rows, measured[rows], covariance[rows])
    match.blank_impossible()
    return match, conflict


def _restore_labels(
    match: evolution.Match, rows: np.ndarray, measured: np.ndarray, covariance: np.ndarray
) -> None:
    """Give some stars' Teff, [Fe/H] and log g their measured distribution back.

    The grid then says only what the mass is at those labels, and not which labels are likely.
    """
    axes, old = np.vstack([np.eye(4)[:2], _GRAVITY]), match.covariance[rows]
    gain = old @ axes.T @ np.linalg.pinv(axes @ old @ axes.T) @ axes
    match.mean[rows] += np.einsum("nij,nj->ni", gain, measured - match.mean[rows])
    match.covariance[rows] += gain @ (covariance - old) @ gain.swapaxes(1, 2)


def _overluminous(labels: GivenLabels, errors: np.ndarray, light: Luminosity) -> np.ndarray:
    teff, fe_h = labels.teff, labels.fe_h
    excess = luminosity_excess(teff, light.value, fe_h)
    moved = light.value[:, None] + light.slopes * errors
    warmer = luminosity_excess(teff * np.exp(errors[:, 0]), moved[:, 0], fe_h)
    richer = luminosity_excess(teff, moved[:, 1], fe_h + errors[:, 1])
    variance = light.variance + (warmer - excess) ** 2 + (richer - excess) ** 2
    return overluminous(excess, variance, teff, fe_h)
