"""Fixtures shared by the whole suite."""

import os
from pathlib import Path

import pytest

pytest_plugins = ["archive_standin", "network_guard"]

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def real_data():
    """The folder of real reference data, which is not distributed. Skips when it is absent."""
    folder = Path(os.environ.get("GAIASPEC_DATA", ROOT.parent / "shared" / "data"))
    if not (folder / "rvs").is_dir():
        pytest.skip("the real reference data are not present (set GAIASPEC_DATA)")
    return folder
