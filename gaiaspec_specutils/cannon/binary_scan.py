"""Where to start a binary fit: a linear scan of companions against the single star's residual."""

from dataclasses import dataclass

import numpy as np

from . import main_sequence
from .binary import MAX_OFFSET, PairModel
from .binary_shifts import NODE_STEP
from .linearised import Linearised
from .problem import Problem

#: The companions' temperatures, K.
TEMPERATURES = np.array([3000, 3250, 3550, 3900, 4300, 4700, 5100, 5500, 6000, 6600, 7300.0])
#: Their broadenings in km/s, each with the nodes between its velocities.
BROADENINGS = ((0.0, 3), (25.0, 4), (60.0, 8), (140.0, 14))
#: Stars share a bank of companions if they round alike in chemistry (coordinates) and velocity.
CHEMISTRY_STEP, FRAME_STEP = 0.3, 48.0
#: Companions closer than this, in km/s, blend with the primary's lines.
NEAR = 20.0
_STARS_AT_ONCE = 32


@dataclass(frozen=True)
class Bank:
    """Trial companions: their coordinates and velocity, broadening in km/s, and spectra."""

    stars: np.ndarray
    width: np.ndarray
    spectra: np.ndarray


def _bank(pairs: PairModel, typical: np.ndarray, frame: float) -> Bank:
    """Main-sequence companions with the chemistry of a typical star, around a velocity."""
    lower, upper = (bound[pairs.places[0, :-1]] for bound in (pairs.box.lower, pairs.box.upper))
    coordinates = np.tile(typical, (len(TEMPERATURES), 1))
    coordinates[:, pairs.teff] = pairs.coordinate(pairs.teff, TEMPERATURES)
    coordinates[:, pairs.logg] = pairs.coordinate(pairs.logg, main_sequence.gravity(TEMPERATURES))
    stars, widths, spectra = [], [], []
    for width, stride in BROADENINGS if pairs.broadening else BROADENINGS[:1]:
        for index in pairs.broadening:
            coordinates[:, index] = pairs.coordinate(index, np.array(width))
        inside = np.clip(coordinates, lower, upper)
        reach = int((MAX_OFFSET + abs(np.sign(frame)) * FRAME_STEP / 2) / (NODE_STEP * stride))
        nodes = round(frame / NODE_STEP) + stride * np.arange(-reach, reach + 1)
        spectra += list(pairs.shifted.at_nodes(pairs.model.surface(inside)[:, 0], nodes))
        velocity = np.repeat(nodes * NODE_STEP, len(inside))
        stars.append(np.column_stack([np.tile(inside, (len(nodes), 1)), velocity]))
        widths.append(np.full(len(velocity), width))
    return Bank(np.concatenate(stars), np.concatenate(widths), np.concatenate(spectra) - 1)


def scan(pairs: PairModel, single: Problem, parameters: np.ndarray) -> np.ndarray:
    """Starting points for each star, (stars, starts, parameters), given its single-star fit."""
    terms = len(single.continuum)
    cells = np.rint(parameters[:, terms:] / CHEMISTRY_STEP) * CHEMISTRY_STEP
    cells[:, pairs.own] = 0
    cells[:, -1] = np.rint(parameters[:, -1] / FRAME_STEP) * FRAME_STEP
    distinct, which = np.unique(cells, axis=0, return_inverse=True)
    order, starts = [], []
    for index, cell in enumerate(distinct):
        bank = _bank(pairs, cell[:-1], cell[-1])
        members = np.flatnonzero(which.ravel() == index)
        for rows in np.array_split(members, -(-len(members) // _STARS_AT_ONCE)):
            order.append(rows)
            starts.append(_starts(pairs, bank, single, parameters[rows], rows))
    return np.concatenate(starts)[np.argsort(np.concatenate(order))]


def _starts(pairs, bank, single, parameters, rows):
    terms = len(single.continuum)
    reach = np.r_[np.full(terms, np.inf), pairs.box.reach[pairs.places[0]]]
    linear = Linearised.at(single, parameters, rows, reach)
    basis, whiten, spectra = linear.directions, linear.steps, linear.spectra
    level = linear.level * single.root_weight[rows]
    residual = single.flux[rows] * single.root_weight[rows] - spectra * level
    residual = residual - ((basis @ residual[..., None]).mT @ basis)[:, 0]
    own = (spectra - 1) * level
    probes = np.concatenate([basis, residual[:, None], own[:, None]], axis=1)
    products = (probes * level[:, None]).reshape(-1, level.shape[1]) @ bank.spectra.T
    products = products.reshape(len(rows), probes.shape[1], -1)
    own_products = probes @ own[..., None]
    norm = level**2 @ (bank.spectra**2).T - 2 * products[:, -1] + own_products[:, -1]
    products -= own_products
    along, match = products[:, :-2], products[:, -2]
    norm = np.maximum(norm - np.einsum("nkc,nkc->nc", along, along), 0)

    teff = np.clip(
        pairs.label(pairs.teff, parameters[:, terms + pairs.teff]), *main_sequence.TEFF_RANGE
    )
    trial = pairs.label(pairs.teff, bank.stars[:, pairs.teff])
    ratio = np.exp(main_sequence.log_flux(trial) - main_sequence.log_flux(teff)[:, None])
    offset = bank.stars[:, -1] - parameters[:, -1:]
    allowed = (ratio < 1.5) | (trial == trial.min())
    ratio = np.minimum(ratio, 1.0)
    gain = np.where(allowed, 2 * ratio * match - ratio**2 * norm, -1e30)

    near, sharp, cool = np.abs(offset) < NEAR, bank.width < 40, ratio < 0.08
    families = [
        near & sharp & ~cool & (offset < 0),
        near & sharp & ~cool & (offset >= 0),
        near & sharp & cool,
        ~near & sharp,
        ~sharp & cool,
        ~sharp & ~cool,
    ]
    picks = np.column_stack([np.where(f, gain, -np.inf).argmax(axis=1) for f in families])
    star = np.arange(len(rows))[:, None]
    step = -(along[star, :, picks] @ whiten) * ratio[star, picks][..., None]
    step[..., :terms] /= 1 + ratio[star, picks][..., None]
    step /= np.maximum(np.linalg.norm(step / reach, axis=2, keepdims=True) / 2, 1.0)
    first = parameters[:, None] + step
    first[..., -1] = step[..., -1]
    second = bank.stars[picks]
    second[..., -1] = offset[star, picks]
    return np.concatenate([first, second[..., pairs.own]], axis=-1)
