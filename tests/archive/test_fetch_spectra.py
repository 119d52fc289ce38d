import zipfile

import numpy as np
import pytest
from archive_samples import IDS, A, B, C, level, sample_spectra
from archive_standin_data import spectrum_file
from astropy import units as u
from astropy.io import fits

from gaiaspec_specutils import ArchiveError, InputError, MissingDataWarning
from gaiaspec_specutils.archive import NoDataError, fetch_rvs, fetch_xp, iter_rvs, iter_xp
from gaiaspec_specutils.io import read_spectra


@pytest.mark.parametrize("service", ["esa", "vizier"])
def test_a_missing_star_is_named_and_keeps_its_place(archive, service):
    archive.add_spectra(sample_spectra([C, A], pixels=61))
    with pytest.warns(MissingDataWarning, match=f"no RVS spectrum for {B};"):
        spectra = fetch_rvs([A, B, C], service=service)
    expected = sample_spectra([A, C], pixels=61)
    assert spectra.source_id.tolist() == [A, B, C]
    assert spectra.mask.sum(axis=1).tolist() == [0, 61, 0]
    np.testing.assert_allclose(spectra.flux.value[::2], expected.flux, rtol=1e-6)
    np.testing.assert_allclose(spectra.uncertainty.array[::2], expected.error, rtol=1e-6)
    np.testing.assert_allclose(spectra.spectral_axis.to_value(u.nm), expected.wavelength)


@pytest.mark.parametrize("service", ["esa", "vizier"])
def test_nothing_at_all_is_an_error(archive, service):
    with pytest.raises(ArchiveError, match=f"returned no RVS spectrum for {A}$"):
        fetch_rvs(A, service=service)


@pytest.mark.parametrize(("count", "sizes"), [(50, [50]), (51, [50, 1])])
def test_batches_keep_to_the_limit_and_duplicates_are_fetched_once(archive, count, sizes):
    archive.add_spectra(sample_spectra(IDS[:count]))
    spectra = fetch_rvs(IDS[:count] * 2, cache=False)
    assert [len(form["ID"].split(",")) for _, form in archive.requests] == sizes
    assert spectra.flux.value[:, 0].tolist() == level(IDS[:count] * 2).tolist()


@pytest.mark.filterwarnings("ignore::gaiaspec_specutils.MissingDataWarning")
def test_any_list_streams_in_order_whatever_is_cached(archive):
    rng = np.random.default_rng(5)
    held = IDS[:60:2]
    archive.add_spectra(sample_spectra(held))
    for _ in range(8):
        ids = [B, B, B, *rng.choice(IDS[:60], rng.integers(40)).tolist(), A]
        size = int(rng.integers(1, 20))
        batches = list(iter_rvs(ids, chunk_size=size))
        assert {len(batch) for batch in batches[:-1]} <= {size}
        assert [i for batch in batches for i in batch.source_id.tolist()] == ids
        np.testing.assert_array_equal(
            np.concatenate([batch.flux[:, 0] for batch in batches]),
            np.where(np.isin(ids, held), level(ids), np.nan),
        )


def test_streaming_downloads_only_what_is_consumed(archive):
    archive.add_spectra(sample_spectra(IDS[:6]))
    next(iter_rvs(IDS[:6], chunk_size=2))
    assert [form["ID"] for _, form in archive.requests] == [f"{A},{B}"]


@pytest.mark.parametrize(
    "name", ["RVS-Gaia DR3 {id}.fits", f"RVS_Gaia_DR3_{C}_{{id}}.fits", "../{id}.fits"]
)
def test_member_names_give_neither_ids_nor_paths(archive, name, tmp_path, monkeypatch):
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")
    archive.member_name = name
    archive.add_spectra(sample_spectra([A, B]))
    assert fetch_rvs([A, B]).flux.value[:, 0].tolist() == [1, 2]
    assert [path.name for path in tmp_path.rglob("*")] == ["cwd"]


def test_a_bare_file_is_a_stack_of_one(archive):
    archive.bare_single_file = True
    archive.add_spectra(sample_spectra([A]))
    assert fetch_rvs(A).flux.shape == (1, 25)


def test_releases_and_products_are_kept_apart(archive):
    archive.add_spectra(sample_spectra([A], pixels=25))
    archive.add_spectra(sample_spectra([A], pixels=961), "MEAN_SPECTRUM_RVS")
    archive.add_spectra(sample_spectra([A], pixels=343, span=(336, 1020)), "XP_SAMPLED")
    assert fetch_rvs(A).flux.shape == (1, 25)
    later = fetch_rvs(f"Gaia DR4 {A}", release="dr4")
    assert (later.flux.shape, later.meta["release"]) == ((1, 961), "DR4")
    xp = fetch_xp(A)
    assert (xp.flux.shape, xp.unit) == ((1, 343), u.Unit("W m-2 nm-1"))
    assert xp.meta["release"] == next(iter_xp(A)).release == "DR3"
    with pytest.raises(NoDataError, match=r"in DR4, .* no RVS spectrum"):
        fetch_rvs(B, release="DR4")


def test_the_xp_product_of_dr4_is_the_continuous_one(archive):
    pytest.importorskip("gaiaxpy")
    for continuous in (False, True):
        with pytest.raises(NoDataError, match="no continuous XP"):
            fetch_xp(A, release="DR4", continuous=continuous)
    assert {form["RETRIEVAL_TYPE"] for _, form in archive.requests} == {"MEAN_SPECTRUM_XP"}


def test_different_grids_are_never_stacked(archive):
    archive.add_spectra(sample_spectra([A]))
    archive.add_spectra(sample_spectra([B], span=(851, 851.6)))
    fetch_rvs(A)
    with pytest.raises(ArchiveError, match="different wavelength grids"):
        fetch_rvs([A, B])


@pytest.mark.parametrize(
    "options", [{"release": "DR2"}, {"service": "cds"}, {"service": "vizier", "release": "DR4"}]
)
def test_bad_options_are_refused(archive, options):
    with pytest.raises(InputError, match=list(options.values())[-1]):
        fetch_rvs(A, **options)


def test_the_progress_bar_counts_every_star(archive, capsys):
    archive.add_spectra(sample_spectra([A, B]))
    fetch_rvs(A)
    assert capsys.readouterr() == ("", "")
    fetch_rvs([A, B, B], progress=True)
    assert "3/3" in capsys.readouterr().err


def test_real_archive_files_arrive_unchanged(archive, real_data):
    paths = sorted((real_data / "rvs").glob("RVS-*.fits"))
    ids = [int(path.stem.split()[-1]) for path in paths]
    for source_id, path in zip(ids, paths, strict=True):
        archive.add_file(source_id, path.read_bytes())
    for spectra in (fetch_rvs(ids), fetch_rvs(ids)):
        assert_same(spectra, read_spectra(paths))


@pytest.mark.parametrize("odd_one", [None, 0, 2])
@pytest.mark.parametrize("card", [("TSCAL2", 2.0), ("TTYPE2", "flux_error", "TTYPE3", "flux")])
def test_a_zip_gives_what_its_members_give_as_files(archive, tmp_path, odd_one, card):
    rng = np.random.default_rng(2)
    paths = [tmp_path / f"{row}.fits" for row in range(3)]
    for row, path in enumerate(paths):
        values = rng.choice(np.float32([1, 0.5, 0.25, 0, -1, np.nan]), (2, 25))
        content = spectrum_file(IDS[row], (np.linspace(850, 850.6, 25), *values), "fits")
        path.write_bytes(content)
        if row == odd_one:
            header = fits.getheader(path, 1)
            header.update(zip(card[::2], card[1::2], strict=True))
            path.write_bytes(content[:2880] + header.tostring().encode() + content[5760:])
        archive.add_file(IDS[row], path.read_bytes())
    assert_same(fetch_rvs([A, B, C]), read_spectra(paths))


def assert_same(spectra, expected):
    np.testing.assert_array_equal(spectra.spectral_axis.value, expected.spectral_axis.value)
    np.testing.assert_array_equal(spectra.flux.value, expected.flux.value)
    np.testing.assert_array_equal(spectra.uncertainty.array, expected.uncertainty.array)
    np.testing.assert_array_equal(spectra.mask, expected.mask)


def test_real_continuous_xp_agrees_with_the_sampled_form(archive, real_data):
    pytest.importorskip("gaiaxpy")
    source_id = 5937083312263887616
    with zipfile.ZipFile(next(real_data.glob("formats/astroquery/*_fits.zip"))) as reply:
        for name in reply.namelist():
            archive.add_file(source_id, reply.read(name), name.partition("-")[0])
    sampled, continuous = fetch_xp(source_id), fetch_xp(source_id, continuous=True)
    assert sampled.flux.shape == (1, 343)
    assert u.allclose(continuous.flux, sampled.flux, atol=1e-4 * sampled.flux.max())
