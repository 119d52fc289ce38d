"""What SME supplies for one star: chemical equilibrium, continuum and hydrogen-line opacity."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from atmospheres import AtmosphereGrid, Structure
from lines import SPECIES
from pysme.atmosphere.atmosphere import Atmosphere
from pysme.linelist.linelist import LineList
from pysme.sme_synth import SME_DLL
from scipy.interpolate import PchipInterpolator
from stars import Star

BOLTZMANN = 1.380649e-16
#: Air wavelength and log gf of the Paschen lines, by upper level.
PASCHEN = {
    11: (8862.783, -1.046), 12: (8750.473, -1.175), 13: (8665.019, -1.292),
    14: (8598.392, -1.398), 15: (8545.383, -1.495), 16: (8502.483, -1.586),
    17: (8467.254, -1.670), 18: (8437.956, -1.749), 19: (8413.318, -1.823),
    20: (8392.397, -1.892),
}  # fmt: skip


@dataclass(frozen=True)
class Photosphere:
    """Depth-dependent state of one star; opacities are in cm2/g, with shape (pixel, depth)."""

    structure: Structure
    microturbulence: float
    electron_density: np.ndarray
    #: Number density of H I, with He I and H2 counted by their broadening power.
    perturber_density: np.ndarray
    #: Number density over partition function, with one row for each of `SPECIES`.
    populations: np.ndarray
    continuum_opacity: np.ndarray
    hydrogen_opacity: np.ndarray


def build_photosphere(grid: AtmosphereGrid, star: Star, wavelength: np.ndarray) -> Photosphere:
    """Solve the equation of state, and tabulate the broad opacities on air wavelengths."""
    structure = grid.interpolate(star.teff, star.logg, star.atmosphere_metallicity)
    particles_per_pressure = 1 / (BOLTZMANN * structure.temperature)
    electrons = structure.electron_pressure * particles_per_pressure
    atmosphere = Atmosphere(
        depth="RHOX",
        geom="PP",
        rhox=structure.column_mass,
        temp=structure.temperature,
        rho=structure.density,
        xne=electrons,
        xna=structure.gas_pressure * particles_per_pressure - electrons,
    )
    sme = SME_DLL()
    sme.SetContinuumOpacityGrid("adaptive")
    sme.InputLineList(_sme_lines())
    sme.InputModel(star.teff, star.logg, star.microturbulence, atmosphere)
    sme.InputAbund(star.abundances)
    sme.Ionization(0)
    continuum, hydrogen = _broad_opacities(sme, wavelength)
    hydrogen_atoms, helium, hydrogen_molecules = _per_species(sme, ["H", "He", "H2"], mode=0)
    return Photosphere(
        structure=structure,
        microturbulence=star.microturbulence,
        electron_density=electrons,
        perturber_density=hydrogen_atoms + 0.42 * helium + 0.85 * hydrogen_molecules,
        populations=_per_species(sme, list(SPECIES.index), mode=2),
        continuum_opacity=continuum,
        hydrogen_opacity=hydrogen,
    )


def _per_species(sme: SME_DLL, names: list[str], mode: int) -> np.ndarray:
    # SME matches by prefix: without the padding, sulphur would get silicon's density.
    return np.array([sme.GetFraction(name.ljust(8), mode) for name in names], dtype=float)


def _broad_opacities(sme: SME_DLL, wavelength: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Interpolate between a few nodes, since hydrogen profiles are most of SME's cost."""
    centres = np.array([PASCHEN[upper][0] for upper in range(13, 18)])
    offsets = np.array([0.15, 0.3, 0.5, 0.75, 1.1, 1.7, 2.6, 4, 6, 9, 13])
    near_lines = np.add.outer(centres, np.r_[-offsets, 0, offsets]).ravel()
    between_lines = [8440, 8444, 8449, 8485, 8524, 8564, 8572, 8579, 8617, 8624, 8632, 8639, 8646]
    nodes = np.sort(np.r_[near_lines, between_lines, 8684:8717:8])
    sme.InputWaveRange(nodes[0] - 2, nodes[-1] + 2)
    sme.Opacity()
    n_lines = len(PASCHEN) + len(SPECIES)
    is_hydrogen = np.arange(n_lines) < len(PASCHEN)
    sme.InputLinePrecomputedInfo(np.full(n_lines, 7e3), np.full(n_lines, 1e4), is_hydrogen)
    sme.SetLineInfoMode(2)
    sme.Transf(np.ones(1), nodes[:2])  # Prepares the line data that GetLineOpacity reads.
    hydrogen, continuum = np.array([sme.GetLineOpacity(node)[:2] for node in nodes]).swapaxes(0, 1)
    log_hydrogen = np.log(np.maximum(hydrogen, 1e-12 * continuum))
    return (
        PchipInterpolator(nodes, continuum)(wavelength),
        np.exp(PchipInterpolator(nodes, log_hydrogen)(wavelength)),
    )


def _sme_lines() -> LineList:
    """Return the Paschen lines, and a blank line per species so that SME solves for each."""
    # SME takes a hydrogen line's two levels in the Stark and van der Waals fields.
    rows = [("H 1", 1, air, 12.0875, gf, 3, upper) for upper, (air, gf) in PASCHEN.items()]
    for name in SPECIES.index:
        stage = 1 + name.count("+")
        rows.append((f"{name.rstrip('+')} {stage}", stage, 9000.0, 1.0, -30.0, 0, 0))
    columns = ["species", "ionization", "wlcent", "excit", "gflog", "gamqst", "gamvw"]
    table = pd.DataFrame(rows, columns=columns).assign(atom_number=1, gamrad=0.0)
    return LineList(table.sort_values("wlcent"), lineformat="short", medium="air")
