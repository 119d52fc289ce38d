"""The temperature flag, beside the published LightGBM models of Avdeeva et al. (2024)."""

import contextlib
import io
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
from astropy.table import Table
from harness import Case

from gaiaspec_specutils import TeffQualityModel, add_teff_quality, read_table
from gaiaspec_specutils.catalog.gaia import gaia_columns
from gaiaspec_specutils.cli.main import main
from gaiaspec_specutils.teff.classifiers import paper_matrix
from gaiaspec_specutils.teff.features import TIERS
from gaiaspec_specutils.teff.model import BUNDLED_PATH

EXAMPLE = Path(__file__).parents[1] / "examples" / "simulated_cluster.csv"
PEER = "Booster.predict, both published models"


def _quietly(*words: object) -> Callable[[], None]:
    def run() -> None:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            if main([*map(str, words), "--overwrite"]):
                raise RuntimeError(f"gaiaspec {words} failed")

    return run


def _predict(boosters: list[lightgbm.Booster], matrix: np.ndarray, **options: bool) -> object:
    return [booster.predict(matrix, num_threads=1, **options) for booster in boosters]


def _repeat(table: Table, size: int) -> Table:
    return table[np.arange(size) % len(table)]


def cases(data: Path | None, scratch: Path) -> Iterator[Case]:
    """Flagging, explaining, loading, training and validating. The peer needs the real data."""
    paths = sorted((data / "teff").glob("published_lgb*.txt")) if data else []
    boosters = [lightgbm.Booster(model_file=path) for path in paths]
    stars = read_table(data / "teff" / "unlabelled.parquet" if data else EXAMPLE)
    stars = stars[[name for name in stars.colnames if stars[name].dtype.kind in "if"]]
    model = TeffQualityModel.read()

    def case(name: str, table: Table, run: Callable[[], object], **options: bool) -> Case:
        if not boosters:
            return Case(name, len(table), run)
        peer = partial(_predict, boosters, paper_matrix(gaia_columns(table))[1], **options)
        return Case(name, len(table), run, PEER + ", pred_contrib" * bool(options), peer)

    for size in (1, 10, 100, 1_000_000):
        table = _repeat(stars, size)
        yield case("add_teff_quality", table, partial(add_teff_quality, table))
    table = _repeat(stars, 200_000)
    yield case("add_teff_quality, DataFrame", table, partial(add_teff_quality, table.to_pandas()))
    yield case(
        "add_teff_quality, core columns", table, partial(add_teff_quality, table[TIERS["core"]])
    )
    table = table.copy()
    table["source_id"] = np.arange(1, len(table) + 1)
    fits = Table({"source_id": table["source_id"], "teff": table["teff_gspphot"]})
    fits["teff_error"], fits["reliable"] = 50.0, True
    yield case(
        "add_teff_quality, fit_xp's results", table, partial(add_teff_quality, table, xp=fits)
    )
    for size in (1, 100, 1000):
        table = _repeat(stars, size)
        yield case(
            "TeffQualityModel.explain", table, partial(model.explain, table), pred_contrib=True
        )

    def first_use() -> object:
        return add_teff_quality(stars[:1], model=TeffQualityModel.read(BUNDLED_PATH))

    def load_peer() -> object:
        return [lightgbm.Booster(model_file=path) for path in paths]

    peer = ("lightgbm.Booster, both published models", load_peer) if paths else ()
    yield Case("TeffQualityModel.read and first use", 1, first_use, *peer)
    if data:
        labelled = data / "teff" / "labelled.parquet"
        count = len(read_table(labelled))
        train = ("train", "teff", labelled, "-o", scratch / "teff.json")
        paper = _quietly(*train, "--recipe", "paper", "--trials", 2)
        yield Case(
            "gaiaspec train teff", count, _quietly(*train), "--recipe paper, 2 trials", paper
        )
        validate = ("validate", "teff", labelled, "-o", scratch / "scores.ecsv")
        published = _quietly(*validate, "--model", paths[0], "--model", paths[1])
        yield Case(
            "gaiaspec validate teff", count, _quietly(*validate), "the published models", published
        )
