"""Runs of any size, from files to a file: chunks, resuming and Dask. Also the training recipes."""

import importlib
from typing import Any

_HOME = {
    "Failure": "batch.inputs",
    "Report": "batch.output",
    "fit_files": "batch.fitting",
    "fit_partition": "batch.partitions",
    "flag_files": "batch.flagging",
    "Cuts": "training.surveys",
    "load_stars": "training.stars",
    "train_survey_model": "training.recipe",
    "compare_labels": "training.validation",
    "score_labels": "training.validation",
    "load_references": "teff.training.references",
    "train_teff_model": "teff.training.recipe",
    "train_paper_model": "teff.training.paper",
    "apply_model": "teff.training.validation",
    "score_table": "teff.training.validation",
}
__all__ = sorted(_HOME)


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOME[name]}", __package__), name)


def __dir__() -> list[str]:
    return __all__
