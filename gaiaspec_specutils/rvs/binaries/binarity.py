"""The best pair of dwarfs for the stars of a chunk: its statistics, labels and spectrum."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from ...cannon.fit.coverage import BROADENING_LABELS
from ...cannon.fit.estimates import standard_errors
from ...cannon.fit.solver.descent import ROUNDING
from ...catalog.flags import MASKING, any_of
from ...catalog.labels import KM_S
from ...catalog.results import Description, Findings, describe
from ...stellar import main_sequence
from ..chunk import ChunkFit
from ..model import model_flux
from ..verdicts import chi2_limit
from .pair import MAX_OFFSET, MIN_LOGG, PairModel
from .search import PairSearch

#: Few red giants are hotter than this, in K, or broader than this, in km/s.
WARM_GIANT, BROAD_GIANT = 5200.0, 25.0
#: The model's errors pull on a pair's parameters this many times harder than noise of their size.
ALIGNED_MISFIT = 6.0

_pair_model = lru_cache(maxsize=2)(PairModel)
_DERIVED = {
    "flux_ratio": Description("Secondary's flux over the primary's, in Cousins I"),
    "mass_ratio": Description("Secondary's mass over the primary's, on the main sequence"),
    "delta_velocity": Description("Secondary's velocity minus the primary's", KM_S),
}


def single_labels(chunk: ChunkFit) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The single-star labels and their errors from noise, by name: unmasked, before any prior."""
    scaling, found = chunk.grid.model.scaling, chunk.found
    sigma = standard_errors(found.covariance_stat)[:, :-1]
    values, errors = scaling.labels(found.coordinates).T, scaling.errors(found.coordinates, sigma).T
    return dict(zip(scaling.names, zip(values, errors, strict=True), strict=True))


def dwarfs(chunk: ChunkFit) -> np.ndarray:
    """The stars that the single fit finds to be dwarfs or subgiants."""
    logg = single_labels(chunk).get("logg", [np.nan])[0]
    return (logg >= MIN_LOGG) & ~any_of(chunk.summary.flags, MASKING)


def worth_testing(chunk: ChunkFit) -> np.ndarray:
    """Dwarfs, and what a double-lined pair of dwarfs can pass for.

    That is a failed fit, or a giant that is doubtful, warm, broad-lined or none too well fitted.
    """
    labels, found, flags = single_labels(chunk), chunk.found, chunk.summary.flags
    if not {"teff", "logg"} <= set(labels):
        return np.zeros(len(chunk.batch), bool)
    logg, error = labels["logg"]
    suspect = [logg + 2 * error >= MIN_LOGG, labels["teff"][0] > WARM_GIANT, any_of(flags, MASKING)]
    suspect += [labels[name][0] > BROAD_GIANT for name in BROADENING_LABELS if name in labels]
    suspect.append(found.chi2 > found.chi2_ceiling)
    # One star beyond the search would pass for the companion of nothing.
    reach = chunk.grid.settings.max_velocity
    beyond = (np.abs(found.velocity) > reach - 1) & (reach > 0)
    return np.any(suspect, axis=0) & ~flags["no_data"] & ~beyond


def shows_split_lines(chunk: ChunkFit, rows: np.ndarray) -> np.ndarray:
    """Whether each of some stars may be two, at a tenth of the cost of `Pairs`."""
    search = PairSearch(_pair_model(chunk.grid), chunk.seen[rows], chunk.found[rows])
    return search.shows_split_lines()


@dataclass
class Pairs:
    """The binary fit of some rows of a chunk. Arrays have one entry for each of those rows."""

    chunk: ChunkFit
    rows: np.ndarray

    def __post_init__(self) -> None:
        grid = self.chunk.grid
        self.model, self.terms = _pair_model(grid), len(grid.continuum)
        self.seen, self.single = self.chunk.seen[self.rows], self.chunk.found[self.rows]
        self.search = PairSearch(self.model, self.seen, self.single)
        self.best = self.search()

    @cached_property
    def stars(self) -> np.ndarray:
        """Coordinates and velocity of the primary and the secondary: (rows, 2, labels + 1)."""
        stars = self.best.parameters[:, self.terms :][:, self.model.places]
        stars[..., -1] += self.single.velocity[:, None]
        return stars

    @cached_property
    def labels(self) -> dict[str, np.ndarray]:
        """The same by name, in the labels' own units: (rows, 2)."""
        scaling = self.model.model.scaling
        values = scaling.labels(self.stars[..., :-1]).transpose(2, 0, 1)
        return dict(zip(scaling.names, values, strict=True)) | {"velocity": self.stars[..., -1]}

    @cached_property
    def trusted(self) -> np.ndarray:
        """Whether each star lies where the model's labels are trusted: (rows, 2)."""
        inside = np.ones(self.stars.shape[:2], bool)
        for name, (lowest, highest) in self.model.model.trusted.items():
            inside &= (self.labels[name] >= lowest) & (self.labels[name] <= highest)
        return inside

    @property
    def fits(self) -> np.ndarray:
        """Whether the pair would pass as a single star's fit does."""
        return (self.reduced_chi2 <= chi2_limit(self.model.model, self.single)) & self.trusted[:, 0]

    @property
    def split(self) -> np.ndarray:
        """The size of the velocity difference, km/s."""
        return np.ptp(self.labels["velocity"], axis=1)

    @property
    def broadest(self) -> np.ndarray:
        """The larger of the two broadenings, km/s; zero if the model has none."""
        widths = self.model.model.scaling.labels(self.stars[..., :-1])[..., self.model.broadening]
        return widths.max(axis=(1, 2), initial=0.0)

    @property
    def flux_ratio(self) -> np.ndarray:
        """The secondary's flux over the primary's."""
        return self._derived(self.best.parameters[:, self.terms :])[0]

    @property
    def within_range(self) -> np.ndarray:
        """Whether both velocities lie inside the searched range, not at its end."""
        offsets = self.labels["velocity"] - self.single.velocity[:, None]
        return np.abs(offsets).max(axis=1) < MAX_OFFSET - 0.5

    @property
    def reduced_chi2(self) -> np.ndarray:
        """The pair's chi-square per degree of freedom."""
        return self.best.gram[:, -1, -1] / (self.single.dof - len(self.model.own))

    @property
    def inflation(self) -> np.ndarray:
        """By how much the noise's correlation raises the variance of a smooth feature."""
        return 1 + 2 * self.seen.correlation

    @cached_property
    def misfit(self) -> np.ndarray:
        """The chi-square per bin that is the model's fault: its known scatter, and any excess."""
        weight = 1 / (self.seen.variance + self.seen.scatter)
        share = np.vecdot(np.minimum(self.seen.scatter, 1e6), weight) / np.sum(weight > 0, axis=1)
        return share + np.maximum(self.reduced_chi2 - 1, 0)

    @cached_property
    def binned(self) -> tuple[np.ndarray, np.ndarray]:
        """The single-star model and the pair's, in the bins."""
        return self.single.model, self.best.model

    def improvement_fraction(self) -> np.ndarray:
        """The share of the two models' difference that brings the pair closer to the data."""
        (single, pair), flux = self.binned, self.seen.flux
        weight = np.isfinite(self.seen.scatter) / np.sqrt(self.seen.variance)
        closer = np.vecdot(np.abs(single - flux) - np.abs(pair - flux), weight)
        return closer / np.maximum(np.vecdot(np.abs(single - pair), weight), 1e-20)

    def flux(self) -> np.ndarray:
        """The pair's spectrum at the data's pixels, in the unit of their flux."""
        grid, wavelength = self.chunk.grid, self.chunk.batch.wavelength
        stars = self.stars.reshape(-1, self.stars.shape[2])
        each = model_flux(grid.model, grid.basis, stars[:, :-1], stars[:, -1], wavelength)
        continuum, inner = np.split(self.best.parameters, [self.terms], axis=1)
        flux = np.einsum("ns,nsp->np", self.model.shares(inner), each.reshape(len(inner), 2, -1))
        if self.terms:
            flux *= self.chunk.scale[self.rows, None] * (continuum @ grid.legendre(wavelength))
        return flux

    def parameters(self) -> dict[str, np.ndarray]:
        """The columns that `blank_parameters` describes."""
        model, covariance = self.model, self._covariance()
        sigma = standard_errors(covariance)[:, model.places]
        errors = model.model.scaling.errors(self.stars[..., :-1], sigma[..., :-1])
        errors = np.concatenate([errors, sigma[..., -1:]], axis=2).transpose(2, 0, 1)
        values: dict[str, np.ndarray] = {}
        for index, (name, labels) in enumerate(self.labels.items()):
            # A companion too cool for the model shows only by how much light it adds, and where.
            lost = ~self.trusted & (index in (model.logg, *model.broadening))
            for suffix, columns in (("", labels), ("_error", errors[index])):
                shown = np.where(lost, np.nan, columns)
                values |= {f"{name}_{star + 1}{suffix}": shown[:, star] for star in (0, 1)}

        inner, step = self.best.parameters[:, self.terms :], 1e-4
        derived = self._derived(inner)
        nudged = [self._derived(inner + nudge) for nudge in step * np.eye(inner.shape[1])]
        slopes = (np.array(nudged) - derived) / step
        spread = np.sqrt(np.einsum("idn,nij,jdn->dn", slopes, covariance, slopes))
        for name, value, error in zip(_DERIVED, derived, spread, strict=True):
            values |= {name: value, f"{name}_error": error}
        return values

    def _derived(self, inner: np.ndarray) -> np.ndarray:
        teff = self.model.temperatures(inner)[0]
        flux, mass = main_sequence.log_flux(teff), main_sequence.log_mass(teff)
        differences = np.diff([flux, mass, inner[:, self.model.places[:, -1]]])[..., 0]
        return np.vstack([np.exp(differences[:2]), differences[2:]])

    def _covariance(self) -> np.ndarray:
        """Of the pair's parameters: the fit's, widened by correlation and misfit, and the floor."""
        curvature, box, core = (
            self.best.gram[:, :-1, :-1],
            self.search.problem.box,
            self.model.model,
        )
        # A label that the data do not constrain gets the spread of an even guess over its range.
        prior = 12 / (box.upper - box.lower) ** 2 + ROUNDING * np.einsum("nii->ni", curvature)
        curvature = curvature / (self.inflation + ALIGNED_MISFIT * self.misfit)[:, None, None]
        np.einsum("nii->ni", curvature)[:] += prior
        covariance = np.linalg.inv(curvature)[:, self.terms :, self.terms :]
        floors = [
            np.pad(core.blend(core.floor, self.stars[:, star, :-1]), ((0, 0), (0, 1)))
            for star in (0, 1)
        ]
        np.einsum("nii->ni", covariance)[:] += self.model.join(*floors) ** 2
        return covariance


def blank_parameters(names: tuple[str, ...], count: int) -> Findings:
    """The described columns of both stars and their ratios, with nothing in them yet."""
    described = {}
    for star, role in ((1, "primary"), (2, "secondary")):
        for name in (*names, "velocity"):
            text, unit = describe(name)
            described[f"{name}_{star}"] = Description(f"{text}: the pair's {role}", unit)
    descriptions = {}
    for name, description in (described | _DERIVED).items():
        descriptions[name] = description
        descriptions[f"{name}_error"] = Description(f"Error of {name}", description.unit)
    return Findings({name: np.full(count, np.nan) for name in descriptions}, descriptions)
