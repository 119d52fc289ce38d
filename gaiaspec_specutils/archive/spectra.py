"""RVS and XP spectra by source id."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from astropy import units as u
from tqdm import tqdm

from ..exceptions import ArchiveError, InputError, import_extra
from ..io import GaiaSpectrum, SpectrumBatch, check_chunk_size, parse_spectra, to_spectrum
from ..io.batch import describe_grid, same_grid
from ..io.layouts import XP_UNIT
from . import cds, client
from .batching import download_batches, name_some, progress_bar, warn_missing
from .cache import SpectrumCache, StarSpectrum
from .config import Release, conf, get_release
from .targets import Stars, Targets, resolve_targets
from .transport import NoDataError, TemporaryError, with_retries


@dataclass(frozen=True)
class _Product:
    """A kind of spectrum at one service. ``key`` is its name in the cache."""

    key: str
    title: str
    release: Release
    service: str
    server: str
    batch_size: int
    download: Callable[[list[int]], list[SpectrumBatch]]


def fetch_rvs(
    ids: Stars,
    *,
    release: str = "DR3",
    service: str = "esa",
    cache: bool = True,
    progress: bool | None = None,
) -> GaiaSpectrum:
    """Download mean RVS spectra as one stack, in the order asked.

    Parameters
    ----------
    ids : int, str, path-like, `~astropy.coordinates.SkyCoord`, sequence or table
        Source ids, "Gaia DR3 ..." designations, object names, positions or files of ids; or a
        table with ids, positions or names. Floats are refused, because they have lost digits.
    release : {"DR3", "DR4"}
        The release that the ids belong to.
    service : {"esa", "vizier"}
        The Gaia archive, or VizieR's copy of DR3.
    cache : bool
        Whether to read and write the download cache.
    progress : bool, optional
        Whether to show a progress bar. By default, only on a terminal.

    Returns
    -------
    `~gaiaspec_specutils.GaiaSpectrum`
        Of shape (stars, pixels). A star without a spectrum is a fully masked row, and is named
        in a `~gaiaspec_specutils.MissingDataWarning`. ``meta["release"]`` is the release.

    Raises
    ------
    `~gaiaspec_specutils.ArchiveError`
        If the service fails, or returns nothing for any of the stars.

    References
    ----------
    Gaia Collaboration 2023, A&A 674, A1

    Examples
    --------
    >>> fetch_rvs([2128215909315876352, "HD 176650"]).flux.shape  # doctest: +REMOTE_DATA
    (2, 2401)
    """
    (batch,) = _iter_spectra(_rvs(release, service), ids, sys.maxsize, cache, progress)
    return to_spectrum(batch)


def iter_rvs(
    ids: Stars,
    *,
    chunk_size: int = 1000,
    release: str = "DR3",
    service: str = "esa",
    cache: bool = True,
    progress: bool | None = None,
) -> Iterator[SpectrumBatch]:
    """Download mean RVS spectra a chunk at a time, so that any list fits in memory.

    Parameters
    ----------
    ids, release, service, cache, progress
        As for `fetch_rvs`.
    chunk_size : int
        The stars in each chunk.

    Yields
    ------
    `~gaiaspec_specutils.io.SpectrumBatch`
        A star without a spectrum is a row of NaN. The warning that names them comes at the end.
    """
    check_chunk_size(chunk_size)
    return _iter_spectra(_rvs(release, service), ids, chunk_size, cache, progress)


def fetch_xp(
    ids: Stars,
    *,
    continuous: bool = False,
    release: str = "DR3",
    cache: bool = True,
    progress: bool | None = None,
) -> GaiaSpectrum:
    """Download mean XP spectra as one stack in W / (m2 nm), in the order asked.

    Parameters
    ----------
    ids, release, cache, progress
        As for `fetch_rvs`, whose treatment of missing stars also holds here.
    continuous : bool
        Download the continuous form, which more stars have, and sample it with GaiaXPy (the
        ``xp`` extra). DR4 has no other form.

    Returns
    -------
    `~gaiaspec_specutils.GaiaSpectrum`
        Of shape (stars, samples), with the release in ``meta["release"]``.

    Examples
    --------
    >>> fetch_xp(5937083312263887616).flux.shape  # doctest: +REMOTE_DATA
    (1, 343)
    """
    (batch,) = _iter_spectra(_xp(release, continuous), ids, sys.maxsize, cache, progress)
    return to_spectrum(batch)


def iter_xp(
    ids: Stars,
    *,
    chunk_size: int = 1000,
    continuous: bool = False,
    release: str = "DR3",
    cache: bool = True,
    progress: bool | None = None,
) -> Iterator[SpectrumBatch]:
    """Download mean XP spectra a chunk at a time, so that any list fits in memory.

    Parameters
    ----------
    ids, continuous, release, cache, progress
        As for `fetch_xp`.
    chunk_size : int
        The stars in each chunk.

    Yields
    ------
    `~gaiaspec_specutils.io.SpectrumBatch`
        As `iter_rvs` does.
    """
    check_chunk_size(chunk_size)
    return _iter_spectra(_xp(release, continuous), ids, chunk_size, cache, progress)


def _xp(release_name: str, continuous: bool) -> _Product:
    release = get_release(release_name)
    if not continuous and "xp" in release.retrieval_types:
        return _datalink_product("xp", "XP", release)
    import_extra("gaiaxpy", "xp")
    return _datalink_product("xp-continuous", "continuous XP", release)


def _rvs(release_name: str, service: str) -> _Product:
    release = get_release(release_name)
    if service == "esa":
        return _datalink_product("rvs", "RVS", release)
    if service != "vizier":
        raise InputError(f"service must be 'esa' or 'vizier', not {service!r}")
    if release.name != "DR3":
        raise InputError(f"VizieR's RVS spectra are those of DR3, not {release.name}")
    source = "VizieR", conf.vizier_server, cds.VIZIER_BATCH_SIZE
    return _Product("rvs-vizier", "RVS", release, *source, cds.vizier_spectra)


def _datalink_product(key: str, title: str, release: Release) -> _Product:
    def download(ids: list[int]) -> list[SpectrumBatch]:
        reply = client.load_data(ids, release.retrieval_types[key], release)
        return parse_spectra(reply, "the reply", key.partition("-")[0]) if reply else []

    source = client.SERVICE, conf.server, client.datalink_batch_size()
    return _Product(key, title, release, *source, download)


def _iter_spectra(
    product: _Product, ids: Stars, chunk_size: int, cache: bool, progress: bool | None
) -> Iterator[SpectrumBatch]:
    targets = resolve_targets(ids, product.release, cache)
    if not targets.ids.count():
        raise InputError("there are no source ids to fetch")
    return _chunks(product, targets, chunk_size, cache, progress)


def _chunks(
    product: _Product, targets: Targets, chunk_size: int, cache: bool, progress: bool | None
) -> Iterator[SpectrumBatch]:
    store = SpectrumCache(product.server, product.release, product.key, cache)
    wavelength, waiting, missing = None, [], []
    with progress_bar(len(targets.ids), product.title, progress) as bar:
        for start in range(0, len(targets.ids), chunk_size):
            ids = targets.ids[start : start + chunk_size]
            found = _collect(product, ids, store, bar)
            missing += [i for i in ids.compressed().tolist() if i not in found]
            if wavelength is None and found:
                wavelength = next(iter(found.values())).wavelength
            waiting.append((ids, found))
            if wavelength is not None:  # Until a star has data, there is no grid for blank rows.
                yield from (_stack(product, wavelength, *chunk) for chunk in waiting)
                waiting.clear()
    nothing = f"in {product.release.name}, {product.service} returned no {product.title} spectrum"
    if wavelength is None:
        raise NoDataError(f"{nothing} for {name_some(targets.describe(missing))}")
    warn_missing(nothing, targets.describe(missing))


def _collect(
    product: _Product, ids: np.ma.MaskedArray, store: SpectrumCache, bar: tqdm
) -> dict[int, StarSpectrum]:
    """The spectra that exist for ``ids``, from the cache or else the service."""
    distinct = dict.fromkeys(ids.compressed().tolist())
    found = {i: spectrum for i in distinct if (spectrum := store.load(i))}
    needed = [i for i in distinct if i not in found]
    bar.update(len(ids) - len(needed))

    def download_and_keep(batch: list[int]) -> list[int]:
        ask = partial(with_retries, product.service, partial(_download, product, batch))
        spectra = ask() or ask()  # An empty reply means "no data", but is also a passing fault.
        for source_id, spectrum in spectra.items():
            store.store(source_id, spectrum)
        found.update(spectra)
        return list(spectra)

    try:
        unsettled = download_batches(needed, download_and_keep, product.batch_size, store, bar)
    except TemporaryError as error:
        if (product.key, product.release.name) == ("rvs", "DR3"):
            raise TemporaryError(f"{error}. service='vizier' asks VizieR") from error.__cause__
        raise
    for source_id in unsettled if found else ():
        store.note_absence(source_id, expired=True)
    return found


def _download(product: _Product, ids: list[int]) -> dict[int, StarSpectrum]:
    asked, spectra = set(ids), {}
    for batch in product.download(ids):
        rows = zip(batch.source_id.tolist(), batch.flux, batch.error, strict=True)
        for source_id, *values in rows:
            if source_id not in asked:
                raise ArchiveError(
                    f"{product.service} sent a spectrum that was not asked for (id {source_id})"
                )
            spectra[source_id] = StarSpectrum(batch.wavelength, *values)
    return spectra


def _stack(
    product: _Product,
    wavelength: np.ndarray,
    ids: np.ma.MaskedArray,
    found: dict[int, StarSpectrum],
) -> SpectrumBatch:
    flux, error = np.full((2, len(ids), len(wavelength)), np.nan, np.float32)
    for row, source_id in enumerate(ids.tolist()):
        if spectrum := found.get(source_id):
            if not same_grid(wavelength, spectrum.wavelength):
                raise ArchiveError(
                    "the spectra received are on different wavelength grids, of "
                    f"{describe_grid(wavelength)} and {describe_grid(spectrum.wavelength)}"
                )
            flux[row], error[row] = spectrum.flux, spectrum.error
    unit = u.dimensionless_unscaled if product.title == "RVS" else XP_UNIT
    return SpectrumBatch(wavelength.copy(), flux, error, ids, unit, product.release.name)
