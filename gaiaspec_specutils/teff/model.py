"""The public temperature model, and its file."""

import hashlib
import importlib
import json
import os
import re
import warnings
from collections.abc import Sequence
from dataclasses import fields
from functools import cache, cached_property
from pathlib import Path
from typing import Any, get_args

from astropy.table import Table

from .. import io
from ..catalog.candidates import unrecognised
from ..catalog.gaia import Columns, check_release, gaia_columns
from ..catalog.names import column_names, list_names, near_matches
from ..catalog.results import has_fitted_extinction
from ..catalog.schema import VIZIER_NAMES
from ..exceptions import GaiaSpecWarning, InputError
from ..io.paths import PathLike
from .classifiers import Classifiers
from .error_model import ErrorModel
from .prediction import Prediction
from .version1.error_model import FirstErrorModel
from .xp_temperatures import xp_columns

FORMAT = "gaiaspec temperature flag"
FORMAT_VERSION = 2
THRESHOLDS = (125, 250)
BUNDLED_PATH = Path(__file__).parents[1] / "data" / "teff_quality.json"
MAX_FILE_BYTES = 2**29

_SURVEY_TEFF = (
    " The table's Teff looks like a survey's. If it is GSP-Phot's, rename it to teff_gspphot, "
    "and any logg and [Fe/H] to logg_gspphot and mh_gspphot"
)
AnyEstimator = ErrorModel | FirstErrorModel | Classifiers
_ESTIMATORS: dict[str, type[AnyEstimator]] = {kind.kind: kind for kind in get_args(AnyEstimator)}


def as_thresholds(thresholds: Sequence[float]) -> list[int]:
    """Thresholds as increasing whole kelvins."""
    if not len(thresholds) or not all(0 < t < 1e5 and t == int(t) for t in thresholds):
        raise InputError(f"thresholds must be positive whole numbers of K, not {list(thresholds)}")
    return sorted({int(threshold) for threshold in thresholds})


class TeffQualityModel:
    """A trained judge of ``teff_gspphot``.

    Get one from `read` or `train`, and apply it with `~gaiaspec_specutils.add_teff_quality`.

    Attributes
    ----------
    provenance : dict
        The model's name, and how and on what it was trained.

    Examples
    --------
    >>> TeffQualityModel.read().thresholds
    (125, 250)
    """

    def __init__(self, estimator: AnyEstimator, provenance: dict[str, Any]) -> None:
        self.estimator = estimator
        self.provenance = provenance

    def __repr__(self) -> str:
        return f"<TeffQualityModel {self.name}, thresholds {self.thresholds} K>"

    @property
    def thresholds(self) -> tuple[int, ...]:
        """The accuracies that the model flags, in K, tightest first."""
        return tuple(self.estimator.thresholds)

    @property
    def name(self) -> str:
        """What the model is, and the start of its fingerprint, as recorded in flagged tables."""
        return f"{self.provenance['name']} {self.fingerprint[:12]}"

    label = name

    @cached_property
    def fingerprint(self) -> str:
        """A SHA-256 hash of all that decides the results. It survives writing and reading."""
        content = json.dumps(self.estimator, default=_fields, sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()

    @classmethod
    def bundled(cls) -> "TeffQualityModel":
        """The model that comes with the package, as from `read` with no path.

        Returns
        -------
        `TeffQualityModel`
        """
        return _bundled()

    @classmethod
    def train(
        cls,
        stars: Table,
        *,
        thresholds: Sequence[float] = THRESHOLDS,
        seed: int = 0,
        name: str = "custom",
    ) -> "TeffQualityModel":
        """Train a model by the bundled one's recipe. This needs the ``train`` extra.

        Parameters
        ----------
        stars : `~astropy.table.Table`
            From `~gaiaspec_specutils.pipeline.load_references`.
        thresholds, seed, name
            As for `~gaiaspec_specutils.pipeline.train_teff_model`, which this calls.

        Returns
        -------
        `TeffQualityModel`
        """
        recipe = importlib.import_module(".training.recipe", __package__)
        return recipe.train_teff_model(stars, thresholds=thresholds, seed=seed, name=name)

    @classmethod
    def read(
        cls,
        path: PathLike | Sequence[PathLike] | None = None,
        *more: PathLike,
        threshold: int | None = None,
    ) -> "TeffQualityModel":
        """Open a model written by this package, or the LightGBM files of Avdeeva et al. (2024).

        Parameters
        ----------
        path, *more : path-like, optional
            One model file, or one or both of the authors' text files. By default, the bundled one.
        threshold : int, optional
            The threshold, in K, of one text file whose name holds neither 125 nor 250.

        Returns
        -------
        `TeffQualityModel`
        """
        if path is None:
            return _bundled()
        first = [path] if isinstance(path, str | os.PathLike) else path
        paths = [Path(each).expanduser() for each in (*first, *more)]
        texts = [_read_text(each) for each in paths]
        try:
            if texts and all(text.startswith("tree\n") for text in texts):
                keys = as_thresholds([threshold]) if threshold else list(map(_threshold_of, paths))
                if len(set(keys)) != len(paths):
                    raise InputError("each LightGBM file must be for a different threshold")
                estimator = Classifiers.from_published(dict(zip(keys, texts, strict=True)))
                return cls(estimator, {"name": "Avdeeva et al. 2024"})
            if len(texts) != 1:
                raise InputError("only the published LightGBM text files can be combined")
            return cls._from_content(json.loads(texts[0]))
        except InputError as error:
            raise InputError(f"{', '.join(map(str, paths))}: {error}") from error
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"{paths[0]} is not a temperature model, or is damaged") from error

    @classmethod
    def _from_content(cls, content: dict[str, Any]) -> "TeffQualityModel":
        if content["format"] != FORMAT:
            raise InputError(f"expected a {FORMAT}, not a {content['format']}")
        if content["version"] > FORMAT_VERSION:
            raise InputError(f"model format {content['version']} needs a later gaiaspec-specutils")
        estimator = _ESTIMATORS[content["kind"]].from_dict(content["estimator"])
        model = cls(estimator, {"name": "unnamed"} | content["provenance"])
        if model.fingerprint != content["fingerprint"]:
            raise InputError("the model is damaged: it does not match its fingerprint")
        return model

    def write(self, path: PathLike, overwrite: bool = False) -> None:
        """Save the model as JSON.

        Parameters
        ----------
        path : path-like
            The file to write.
        overwrite : bool
            Replace a file that exists.
        """
        io.check_output(path, overwrite)
        content = {
            "format": FORMAT,
            "version": FORMAT_VERSION,
            "fingerprint": self.fingerprint,
            "kind": self.estimator.kind,
            "provenance": self.provenance,
            "estimator": self.estimator,
        }
        with io.atomic_path(path) as temporary:
            temporary.write_text(json.dumps(content, default=_fields) + "\n", encoding="utf-8")

    def inputs(self, table: Any, xp: Any = None) -> Columns:
        """The model's inputs from a table, or an error that lists the missing columns.

        Parameters
        ----------
        table, xp
            As for `~gaiaspec_specutils.add_teff_quality`.

        Returns
        -------
        dict of ndarray
            Under the archive's names, with NaN in the gaps.
        """
        check_release(table)
        columns = gaia_columns(table, self.estimator.columns)
        if absent := [name for name in self.estimator.required if name not in columns]:
            missing = map(_spell, absent)
            unused = "teff_gspphot" not in columns and "Teff" in column_names(table)
            raise InputError(
                f"the temperature flag needs columns that the table lacks: {', '.join(missing)}. "
                "With Gaia DR3 source ids, fetch_missing=True or --fetch-missing downloads them."
                + (_SURVEY_TEFF if unused else near_matches(table, absent))
            )
        absent = [name for name in self.estimator.columns if name not in columns]
        if near := unrecognised(tuple(column_names(table)), absent):
            message = (
                f"the flag does not use {list_names(near)}, and its verdicts are the weaker. Give "
                "the archive's name to any of these that is Gaia DR3's"
            )
            warnings.warn(message, GaiaSpecWarning, stacklevel=3)
        if xp is None:
            return columns
        self.check_takes_xp()
        if has_fitted_extinction(table):  # the same evidence as the XP temperature
            columns = {
                name: v for name, v in columns.items() if not name.startswith("extinction_g")
            }
        return columns | xp_columns(table, xp)

    def check_takes_xp(self) -> None:
        """Refuse XP spectra if this model has no way to use them."""
        if not isinstance(self.estimator, ErrorModel):
            raise InputError(
                f"the model {self.name!r} cannot use XP spectra: only the bundled model can, and "
                "those that this version trains by the default recipe"
            )

    def predict(self, table: Any, *, xp: Any = None) -> Prediction:
        """The flag as plain arrays, with nothing masked.

        Parameters
        ----------
        table, xp
            As for `~gaiaspec_specutils.add_teff_quality`.

        Returns
        -------
        Prediction
            With the arrays ``probability``, ``passed``, ``corrected``, ``error`` and ``in_domain``.
        """
        return self.estimator.predict(self.inputs(table, xp))

    def explain(self, table: Any, *, xp: Any = None) -> Table:
        """Say why each row got its flag.

        Parameters
        ----------
        table, xp
            As for `~gaiaspec_specutils.add_teff_quality`.

        Returns
        -------
        `~astropy.table.Table`
            A row for each input row: ``reason`` in words, and the contributions behind it. For a
            calibrated model, ``shift_<cause>`` (K) add up to ``teff_corrected`` less
            ``teff_gspphot``, and ``widening_<cause>`` are factors on its error. For LightGBM
            classifiers, ``score_<column>`` add up to the raw score at the widest threshold.
        """
        return self.estimator.explain(self.inputs(table, xp))


def as_model(model: TeffQualityModel | PathLike | Sequence[PathLike] | None) -> TeffQualityModel:
    """The model itself, the one in a file, or for None the bundled one."""
    if isinstance(model, TeffQualityModel):
        return model
    if not isinstance(model, str | os.PathLike | list | tuple | None):
        raise InputError(f"model must be a TeffQualityModel or a path, not {type(model).__name__}")
    return TeffQualityModel.read(model)


@cache
def _bundled() -> TeffQualityModel:
    return TeffQualityModel.read(BUNDLED_PATH)


def _fields(part: Any) -> dict[str, Any]:
    return {field.name: getattr(part, field.name) for field in fields(part)}


def _read_text(path: Path) -> str:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MB for a model")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not a temperature model, which is a text file") from error


def _threshold_of(path: Path) -> int:
    named = {int(number) for number in re.findall(r"\d+", path.name)} & set(THRESHOLDS)
    if len(named) != 1:
        raise InputError("the file's name must hold its threshold, 125 or 250, or pass threshold=")
    return named.pop()


def _spell(name: str) -> str:
    name = "phot_bp_rp_excess_factor" if name == "c_star" else name
    return f"{name} ({VIZIER_NAMES[name][0]} in VizieR)"
