"""Runs of any size, from files to a file: chunks, resuming and Dask. Also the training recipes."""

import importlib
from typing import Any

_HOME = {
    "Failure": "inputs",
    "Report": "run",
    "fit_files": "fitting",
    "fit_partition": "partitions",
    "flag_files": "flagging",
    "Cuts": "cannon_surveys",
    "load_stars": "cannon_stars",
    "train_survey_model": "cannon_training",
    "compare_labels": "cannon_validation",
    "score_labels": "cannon_validation",
    "load_references": "teff_references",
    "train_teff_model": "teff_training",
    "train_paper_model": "teff_paper",
    "apply_model": "teff_validation",
    "score_table": "teff_validation",
}
__all__ = sorted(_HOME)


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOME[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
