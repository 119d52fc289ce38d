"""The single figures show the numbers of the fit, and say so when there are none."""

from dataclasses import replace

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest
from astropy import units as u
from astropy.table import Table
from matplotlib.figure import Figure
from plot_samples import fits, line, spectra, words, xp_spectra
from star_samples import DWARF, GIANT, numbers, population, rebuilt

import gaiaspec_specutils as gs
from gaiaspec_specutils import plotting
from gaiaspec_specutils.rvs.medium import vacuum_wavelength

OF_A_STAR = [
    plotting.plot_spectrum,
    plotting.plot_calcium,
    plotting.plot_binary,
    plotting.plot_metrics,
]


def new_axes(*shape):
    return Figure().subplots(*shape)


@pytest.fixture(scope="module")
def results():
    return gs.characterize(gs.simulate_rvs(population(60), snr=120, seed=2))


def test_fitted_stars_have_the_results_of_characterize():
    expected = gs.characterize(list(spectra().values()))
    for name in expected.colnames[1:-1]:
        values = [star.value(name) for star in fits().values()]
        np.testing.assert_allclose(values, numbers(expected[name]), rtol=1e-6, err_msg=name)
    assert [",".join(star.flags) for star in fits().values()] == list(expected["flags"])
    assert [star.source_id for star in fits().values()] == [1, 2, 3, 4, None, None]


@pytest.mark.parametrize("plot", OF_A_STAR)
def test_given_axes_leave_global_state_alone(plot):
    settings, open_figures = dict(mpl.rcParams), plt.get_fignums()
    ax = new_axes()
    result = plot(spectra()["dwarf"], ax=ax)
    ax.figure.draw_without_rendering()
    assert all(panel.figure is ax.figure and panel.has_data() for panel in np.ravel(result))
    assert plt.get_fignums() == open_figures
    assert dict(mpl.rcParams) == settings


@pytest.mark.parametrize("plot", OF_A_STAR)
def test_without_axes_a_figure_is_made(plot):
    figure = np.ravel(plot(fits()["active"]))[0].figure
    try:
        figure.draw_without_rendering()
        assert plt.fignum_exists(figure.number)
    finally:
        plt.close(figure)


def test_spectrum_shows_data_model_and_residual():
    spectrum = spectra()["dwarf"]
    given = new_axes(2)
    top, bottom = plotting.plot_spectrum(spectrum, ax=given)
    assert [top, bottom] == list(given)
    flux, model = line(top, "Data")[1], line(top, "Model")[1]
    np.testing.assert_array_equal(flux, spectrum.data)
    expected = gs.RVSFitter()(spectrum).model_spectra().data
    np.testing.assert_allclose(model[30:-30], expected[30:-30], rtol=1e-6)
    np.testing.assert_allclose(bottom.lines[0].get_ydata(), flux - model, atol=1e-7)


def test_bad_pixels_are_gaps_and_a_spike_does_not_set_the_scale():
    flux, mask = spectra()["dwarf"].data.copy(), np.zeros(2401, bool)
    flux[100], flux[1200], mask[1500:1510] = np.inf, 1e4, True
    star = rebuilt(spectra()["dwarf"], flux=flux, mask=mask)
    top, _ = plotting.plot_spectrum(star, ax=new_axes())
    assert list(np.flatnonzero(np.isnan(line(top, "Data")[1]))) == [100, *range(1500, 1510)]
    assert top.get_ylim()[1] < 5


def test_flux_keeps_its_unit():
    dwarf = spectra()["dwarf"]
    scaled = {"flux": dwarf.data * 3e-15, "error": dwarf.uncertainty.array * 3e-15}
    top, bottom = plotting.plot_spectrum(rebuilt(dwarf, **scaled, unit=u.Jy), ax=new_axes())
    assert np.nanmedian(line(top, "Model")[1]) / 3e-15 == pytest.approx(1, abs=0.05)
    assert "10^{-15}" in top.get_ylabel() and "Jy" in top.get_ylabel()
    assert [ax.yaxis.get_major_formatter()(2.5e-15) for ax in (top, bottom)] == ["2.5", "2.5"]


def test_cores_and_panels_follow_the_star():
    star = gs.simulate_rvs(DWARF | {"velocity": 200.0}, seed=3)
    middle = plotting.plot_calcium(star, ax=new_axes())[1]
    wavelength, flux = line(middle, "Data")
    deepest = wavelength[np.argmin(flux)]
    assert deepest > 854.9
    assert np.mean(middle.get_xlim()) == pytest.approx(deepest, abs=0.04)
    mask = middle.collections[0].get_paths()[1].vertices[:2, 0]
    assert mask.mean() == pytest.approx(deepest, abs=0.04)


def test_air_wavelengths_are_drawn_in_vacuum():
    dwarf = spectra()["dwarf"]
    vacuum = dwarf.spectral_axis.value
    air = rebuilt(dwarf, axis=vacuum**2 / vacuum_wavelength(vacuum) * u.nm)
    top, _ = plotting.plot_spectrum(air, medium="air", ax=new_axes())
    np.testing.assert_allclose(line(top, "Data")[0], vacuum, atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "calcium", "binary"),
    [
        ("dwarf", "No activity detected", "No companion detected"),
        ("active", "Active (", "companion"),
        ("binary", "activity", "Binary candidate"),
        ("giant", "No activity detected", "only dwarfs are tested"),
        ("nonsense", "No verdict on activity: poor_fit", "No verdict on a companion: poor_fit"),
        ("blank", "No verdict on activity: no_data", "No verdict on a companion: no_data"),
    ],
)
def test_verdicts_are_written(kind, calcium, binary):
    assert calcium in words(plotting.plot_calcium(fits()[kind], ax=new_axes())[0])
    top, _ = plotting.plot_binary(fits()[kind], ax=new_axes())
    assert binary in words(top)
    assert ("Pair" in words(top)) == (kind in ("dwarf", "active", "binary"))


def test_widths_are_written_in_picometres():
    star = fits()["active"]
    panel = plotting.plot_calcium(star, ax=new_axes())[2]
    assert f"EW \N{MINUS SIGN}{-1000 * star.value('ew_866'):.1f} ±" in words(panel)


def test_the_pair_drawn_fits_a_binary_better():
    top, _ = plotting.plot_binary(fits()["binary"], ax=new_axes())
    flux, single, pair = (line(top, name)[1] for name in ("Data", "Single star", "Pair"))
    assert np.nanstd(flux - pair) < 0.8 * np.nanstd(flux - single)
    assert np.ptp(top.get_xlim()) == pytest.approx(4)


def test_a_rejected_model_is_named_so():
    top, _ = plotting.plot_spectrum(fits()["nonsense"], ax=new_axes())
    assert "Model (rejected)" in words(top) and "No labels: poor_fit" in words(top)


def test_mistakes_are_named():
    with pytest.raises(gs.InputError, match="one star, but the spectrum holds 6"):
        plotting.plot_spectrum(list(spectra().values()))
    with pytest.raises(gs.InputError, match="give medium to fit_stars"):
        plotting.plot_spectrum(fits()["dwarf"], medium="air")
    with pytest.raises(gs.InputError, match="ax must be one Axes or 3"):
        plotting.plot_calcium(fits()["dwarf"], ax=new_axes(2))
    with pytest.raises(gs.InputError, match="table lacks: logg, fe_h"):
        plotting.plot_kiel(Table({"teff": [5000.0]}))


def test_metrics_place_a_star_among_a_table(results):
    star = fits()["active"]
    ax = plotting.plot_metrics(star, results, ax=new_axes())
    points = [each for each in ax.lines if len(each.get_xdata()) == 1]
    assert [each.get_marker() for each in points[2:6]] == [">", "<", "<", "<"]
    ordinary = numbers(results["log_density"])[results["flags"] == ""]
    assert f"{-np.percentile(ordinary, 5):.2f}" in words(ax)
    with pytest.raises(gs.InputError, match="needs 20 stars without flags"):
        plotting.plot_metrics(star, results[:5])


def test_metrics_say_when_a_model_has_no_ranges():
    bare = gs.CannonModel(replace(gs.CannonModel.read().core, thresholds={}))
    ax = plotting.plot_metrics(spectra()["dwarf"], model=bare, ax=new_axes())
    assert "no typical ranges" in words(ax) and not ax.has_data()


@pytest.mark.parametrize("form", ["table", "pandas", "fits", "csv"])
def test_kiel_keeps_doubtful_stars_apart(form, tmp_path):
    table = gs.characterize(list(spectra().values()))
    teff = numbers(table["teff"])
    if form == "pandas":
        table = Table(table).to_pandas()
    elif form != "table":
        gs.write_table(table, tmp_path / f"stars.{form}")
        table = gs.read_table(tmp_path / f"stars.{form}")
    ax = plotting.plot_kiel(table, ax=new_axes())
    np.testing.assert_allclose(ax.collections[-1].get_offsets()[:, 0], teff[:3])
    np.testing.assert_allclose(line(ax, "Not reliable (1)")[0], teff[3:4])
    np.testing.assert_allclose(line(ax, "Active (1)")[0], teff[2:3])
    assert "2 without labels" in words(ax)
    assert ax.xaxis_inverted() and ax.yaxis_inverted()


@pytest.mark.parametrize("count", [0, 25_000])
def test_kiel_takes_no_stars_or_many(results, count):
    table = results[results["reliable"]][np.arange(count) % 20]
    ax = plotting.plot_kiel(table, None, ax=new_axes())
    ax.figure.draw_without_rendering()
    assert f"Reliable ({count:,})" in words(ax)
    assert not count or ax.collections[-1].get_array().sum() == count


@pytest.mark.parametrize(("row", "label", "step"), [(1, "teff", 100), (3, "fe_h", 0.1)])
def test_model_panels_are_the_models_derivatives(row, label, step):
    model = gs.CannonModel.read()
    axes = plotting.plot_model(labels=GIANT, ax=new_axes())
    wavelength, response = axes[row].lines[0].get_xydata().T
    above, below = (
        model(GIANT | {label: GIANT[label] + side * step}, wavelength=wavelength * u.nm).data
        for side in (0.05, -0.05)
    )
    assert len(axes) == 7
    np.testing.assert_allclose(response, 1000 * (above - below), atol=0.02 * np.ptp(response))


def test_a_trained_model_with_other_labels_is_drawn():
    labels = population(160, seed=4)[::2]
    stars = gs.simulate_rvs(labels, snr=200, seed=4)
    model = gs.CannonModel.train(stars, labels["source_id", "teff", "logg", "fe_h"])
    assert len(plotting.plot_model(model, ax=new_axes())) == 2 + len(model.label_names)
    page = plotting.plot_summary(stars[0], model=model, figure=Figure())
    assert "[Fe/H]" in words(page) and "broad" not in words(page)


def test_xp_spectra_are_drawn_with_ids_and_units():
    stars = xp_spectra(2)
    ax = plotting.plot_xp(stars, ax=new_axes())
    np.testing.assert_allclose(line(ax, "Source 12")[1], stars.data[1])
    assert "W" in ax.get_ylabel() and "nm^{-1}" in ax.get_ylabel()
    assert len(plotting.plot_xp(xp_spectra(9), ax=new_axes()).lines) == 9
    blank = rebuilt(stars[0], flux=np.full(343, np.nan))
    assert "no usable pixels" in words(plotting.plot_xp(blank, ax=new_axes()))
