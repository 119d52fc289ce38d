"""What a spectral model has learned."""

from typing import Any

import numpy as np
from astropy import units as u
from matplotlib.axes import Axes

from ..catalog.columns import label_columns
from ..catalog.results import describe
from ..exceptions import InputError
from ..rvs.functions import ModelLike
from ..rvs.model import CannonModel, as_model
from . import style
from .style import Panels

_SUN = {"teff": 5772.0, "logg": 4.44, "fe_h": 0.0, "alpha_fe": 0.0, "vbroad": 4.0}
#: The step of a label that its panel shows, by unit. Other labels take a step of one.
_STEPS = {u.K: 100.0, u.dex: 0.1}


def plot_model(model: ModelLike = None, labels: Any = None, *, ax: Panels = None) -> list[Axes]:
    """A model's spectrum, its response to each label and its scatter, at one reference star.

    The responses are the first-order coefficients of the polynomial about that star.

    Parameters
    ----------
    model : `~gaiaspec_specutils.CannonModel` or path, optional
        The default is the bundled model.
    labels : mapping or table row, optional
        The reference star. The default is the centre of a single polynomial, and the Sun for a
        model with several regimes, such as the bundled one.
    ax : `~matplotlib.axes.Axes` or a sequence of them, optional
        One to be divided, or two more than the model has labels.

    Returns
    -------
    list of `~matplotlib.axes.Axes`
        The spectrum, each label's response, and the scatter.
    """
    model = as_model(model)
    core, names = model.core, model.label_names
    values = _reference(model, labels)
    flux = model.predict(values, core.wavelength * u.nm, None)[0].flux[0]
    coordinates = core.scaling.coordinates(values)
    stretch = (core.scaling.coordinates(values + 1e-6) - coordinates)[0] / 1e-6
    slopes = stretch[:, None] * (core.surface(coordinates)[0, 1:] @ core.observed_basis())
    steps = [_STEPS.get(describe(name).unit, 1.0) for name in names]
    curves = [("Flux", flux, style.INK)]
    for name, step, slope in zip(names, steps, slopes, strict=True):
        title = f"{style.symbol(name)}\n+{step:g}{style.unit_text(name)}\n(%)"
        curves.append((title, 100 * step * slope, style.BLUE))
    curves.append(("Scatter\n(%)", 100 * core.blend(core.scatter, coordinates)[0], style.VERMILION))

    axes = style.panels(ax, [1] * len(curves), (9, 0.7 + 1.05 * len(curves)))
    first, last = model.settings.band
    shown = (core.wavelength >= first) & (core.wavelength <= last)
    for panel, (title, curve, colour) in zip(axes, curves, strict=True):
        panel.plot(core.wavelength[shown], curve[shown], color=colour, lw=0.7)
        panel.set_ylabel(title)
    style.stack(axes, list(core.wavelength[shown][[0, -1]]))
    stated = (
        f"{style.symbol(name)} = {style.minus_signs(f'{value:z.4g}')}{style.unit_text(name)}"
        for name, value in zip(names, values[0].round(2), strict=True)
    )
    axes[0].set_title(",  ".join(stated), fontsize="medium", loc="left")
    return axes


def _reference(model: CannonModel, labels: Any) -> np.ndarray:
    surface = model.core.surface
    if labels is None and len(surface.regimes) == 1:
        return model.core.scaling.labels(surface.centre)
    values, _ = label_columns(_SUN if labels is None else labels, model.label_names)
    if len(values) != 1:
        raise InputError(f"labels must be those of one star, not of {len(values)}")
    return values
