import numpy as np
import pytest
from astropy.table import Table
from matplotlib.figure import Figure
from teff_samples import CORE, as_vizier, cluster

import gaiaspec_specutils as gs
from gaiaspec_specutils.plotting import teff


@pytest.mark.parametrize("plot", [teff.plot_teff_cmd, teff.plot_teff_kiel])
@pytest.mark.parametrize("convert", [as_vizier, lambda table: table.to_pandas()])
def test_each_verdict_is_drawn_with_its_stars(plot, convert):
    quality = gs.add_teff_quality(cluster())["teff_quality"]
    ax = Figure().subplots()
    assert plot(gs.add_teff_quality(convert(cluster())), ax=ax) is ax
    drawn = [len(points.get_offsets()) for points in ax.collections[1:]]
    assert drawn == np.bincount(quality.data.compressed()).tolist()


def test_the_sky_shows_the_share_accepted():
    generator = np.random.default_rng(0)
    table = Table({"l": generator.uniform(-5, 5, 4000) % 360, "b": generator.uniform(-5, 5, 4000)})
    table["teff_quality"] = 2 * (generator.random(4000) < np.where(table["b"] > 0, 0.9, 0.1))
    ax = teff.plot_teff_sky(table, ax=Figure().subplots())
    shares = ax.collections[0].get_array()
    assert (shares[:8].mean(), shares[-8:].mean()) == pytest.approx((0.1, 0.9), abs=0.03)
    assert ax.get_xlim() == pytest.approx((5, -5), abs=0.1)


def test_the_histogram_counts_every_star():
    ax = teff.plot_teff_magnitudes(gs.add_teff_quality(cluster()), ax=Figure().subplots())
    assert sum(bar.get_height() for bar in ax.patches) == len(cluster())


def test_the_validation_page_leaves_out_empty_panels():
    for names, panels in ((cluster().colnames, 8), ([*CORE, "teff_true"], 5)):
        table = gs.add_teff_quality(cluster()[names])
        assert len(teff.plot_teff_validation(table, "teff_true", figure=Figure()).axes) == panels


def test_an_unflagged_table_gets_a_message():
    with pytest.raises(gs.InputError, match="add_teff_quality"):
        teff.plot_teff_cmd(cluster(), ax=Figure().subplots())
