"""The short cut for clean CSV files gives what the general reader gives."""

import numpy as np
import pytest
from star_samples import population

import gaiaspec_specutils as gs
from gaiaspec_specutils.io import write_spectra


@pytest.fixture(scope="module")
def stack():
    stars = gs.simulate_rvs(population(80), seed=0)
    stars.data[:, :7] = np.nan
    return stars


def test_many_files_match_their_gzipped_copies(stack, tmp_path):
    plain = [tmp_path / f"{i}.csv" for i in range(80)]
    zipped = [tmp_path / f"{i}.csv.gz" for i in range(0, 80, 9)]
    for path in plain + zipped:
        write_spectra(stack[int(path.name.split(".")[0])], path)
    quick, general = gs.read_spectra(plain + zipped[:1]), gs.read_spectra(zipped)
    assert list(quick.source_id) == [*stack.source_id, stack.source_id[0]]
    np.testing.assert_array_equal(quick.data[:80:9], general.data)
    np.testing.assert_array_equal(quick.mask[:80:9], general.mask)
    np.testing.assert_array_equal(quick.uncertainty.array[:80:9], general.uncertainty.array)


def test_a_second_id_is_not_overlooked(stack, tmp_path):
    write_spectra(stack[0], tmp_path / "star.csv")
    lines = (tmp_path / "star.csv").read_text().splitlines(keepends=True)
    first, second = map(str, stack.source_id[:2])
    lines[1200:] = [line.replace(first, second) for line in lines[1200:]]
    (tmp_path / "star.csv").write_text("".join(lines))
    assert list(gs.read_spectra(tmp_path / "star.csv").source_id) == list(stack.source_id[:2])
