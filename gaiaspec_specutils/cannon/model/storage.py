"""The model file: a NumPy ``.npz`` of plain arrays, with a JSON header that has a version."""

import json
from dataclasses import asdict
from typing import IO, Any

import numpy as np

from ...model_files import digest, read_model_file
from ..settings import FitSettings
from .core import Domain, SpectralModel
from .density import Density
from .profile import Profile
from .regimes import Regimes
from .scaling import WARPS, Scaling
from .surface import Surface

FORMAT = "gaiaspec-specutils Cannon model"
#: Version 2 added the empirical correction, its patterns and the isochrone prior. A model without
#: them is written as version 1, and so keeps its fingerprint.
VERSION = 2
_DENSITY_PARTS = ("weights", "means", "covariances")


def _contents(model: SpectralModel) -> dict[str, np.ndarray]:
    surface, domain = model.surface, model.domain
    header = {
        "format": FORMAT,
        "version": 1,
        "labels": model.scaling.names,
        "warps": model.scaling.warps,
        "degree": surface.degree,
        "density_limit": domain.density_limit,
        "profile": None if model.profile is None else asdict(model.profile),
        "settings": asdict(model.settings),
        "thresholds": model.thresholds,
        "trusted": model.trusted,
        "provenance": model.provenance,
    }
    if model.correction or model.population or model.patterns is not None:
        header |= {"version": VERSION, "correction": model.correction}
    return {
        "header": np.array(json.dumps(header, sort_keys=True)),
        "pivot": model.scaling.pivot,
        "scale": model.scaling.scale,
        "seam_axis": surface.regimes.axis,
        "seam_overlap": surface.regimes.overlap,
        "regime_side": surface.regimes.side,
        "regime_centre": surface.centre,
        "coefficients": surface.coefficients,
        "wavelength": model.wavelength,
        "basis": model.basis,
        "scatter": model.scatter,
        "floor": model.floor,
        "lower": domain.lower,
        "upper": domain.upper,
        "anchors": domain.anchors,
        **_density_arrays("kernel", domain.density),
        **(_density_arrays("population", model.population) if model.population else {}),
        **({} if model.patterns is None else {"patterns": model.patterns}),
    }


def _density_arrays(name: str, density: Density) -> dict[str, np.ndarray]:
    return {f"{name}_{part}": getattr(density, part) for part in _DENSITY_PARTS}


def _density(name: str, arrays: dict[str, np.ndarray]) -> Density:
    return Density(*(arrays[f"{name}_{part}"] for part in _DENSITY_PARTS))


def fingerprint(model: SpectralModel) -> str:
    """A short hash of everything that the model's file would hold."""
    return digest(_contents(model))


def save(model: SpectralModel, file: IO[bytes]) -> None:
    """Write a model to an open binary file."""
    contents: dict[str, Any] = _contents(model)
    np.savez_compressed(file, **contents)


def load(file: IO[bytes], name: str) -> SpectralModel:
    """Read a model from an open binary file. ``name`` is for messages."""
    return read_model_file(file, name, FORMAT, VERSION, lambda *parts: _checked(_assemble(*parts)))


def _tuples(value: Any) -> Any:
    """JSON's lists back to the tuples that were written."""
    if isinstance(value, dict):
        return {key: _tuples(item) for key, item in value.items()}
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def _assemble(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> SpectralModel:
    fixed = _tuples(header)
    regimes = Regimes(arrays["seam_axis"], arrays["seam_overlap"], arrays["regime_side"])
    density = _density("kernel", arrays)
    return SpectralModel(
        scaling=Scaling(fixed["labels"], fixed["warps"], arrays["pivot"], arrays["scale"]),
        surface=Surface(fixed["degree"], regimes, arrays["regime_centre"], arrays["coefficients"]),
        wavelength=arrays["wavelength"],
        basis=arrays["basis"],
        scatter=arrays["scatter"],
        domain=Domain(
            arrays["lower"], arrays["upper"], density, fixed["density_limit"], arrays["anchors"]
        ),
        floor=arrays["floor"],
        profile=fixed["profile"] and Profile(**fixed["profile"]),
        settings=FitSettings(**fixed["settings"]),
        thresholds=fixed["thresholds"],
        trusted=fixed["trusted"],
        provenance=header["provenance"],
        correction=fixed.get("correction"),
        population=_density("population", arrays) if "population_means" in arrays else None,
        patterns=arrays.get("patterns"),
    )


def _checked(model: SpectralModel) -> SpectralModel:
    labels, regimes = len(model.scaling.names), len(model.surface.regimes)
    components, pixels = model.basis.shape
    shapes = [
        (model.wavelength, (pixels,)),
        (model.scatter, (regimes, pixels)),
        (model.floor, (regimes, labels)),
        (model.surface.centre, (regimes, labels)),
        (model.surface.coefficients, (regimes, len(model.surface.polynomial), components)),
        (model.domain.anchors, (len(model.domain.anchors), labels)),
    ]
    if model.patterns is not None:
        shapes.append((model.patterns, (len(model.patterns), pixels)))
    if (prior := model.population) is not None:
        kernels, size = len(prior.weights), min(prior.means.shape[1], labels)
        shapes += [(prior.means, (kernels, size)), (prior.covariances, (kernels, size, size))]
    if any(array.shape != shape for array, shape in shapes):
        raise ValueError("its arrays do not match in size")
    if not set(model.scaling.warps) <= set(WARPS):
        raise ValueError(f"unknown warps {model.scaling.warps}")
    return model
