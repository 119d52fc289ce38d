"""A real cluster of two worker processes on loopback, and ``map_partitions``."""

import logging
import os
import signal
import socket
from dataclasses import replace

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.table import Table
from run_samples import assert_same_stars, compact_file, labels, names_in, stars
from teff_samples import EXAMPLE, cluster, outputs

import gaiaspec_specutils as gs
from gaiaspec_specutils.cli.main import main
from gaiaspec_specutils.pipeline import fit_files, fit_partition, flag_files

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        "local_directory": tmp_path_factory.mktemp("dask"),
        "silence_logs": logging.CRITICAL,
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


def test_the_commands_give_the_serial_result(tmp_path, monkeypatch, client):
    monkeypatch.chdir(tmp_path)  # which the workers know nothing of
    compact_file(tmp_path / "stack.parquet")
    scheduler = ["--scheduler", client.scheduler.address]
    assert main(["fit", "stack.parquet", "--labels-only", "-o", "labels.ecsv", *scheduler]) == 0
    assert_same_stars(gs.read_table("labels.ecsv"), labels())
    assert main(["flag", str(EXAMPLE), "-o", "flags.fits", *scheduler]) == 0
    np.testing.assert_allclose(
        outputs(gs.read_table("flags.fits")), outputs(gs.add_teff_quality(cluster())), rtol=1e-6
    )
    assert names_in(tmp_path) == ["flags.fits", "labels.ecsv", "stack.parquet"]


def test_a_scheduler_that_does_not_answer_is_named(tmp_path):
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(gs.InputError, match=f"no Dask scheduler answers at {address}"):
            flag_files(EXAMPLE, tmp_path / "out.csv", scheduler=address)
    assert names_in(tmp_path) == []


def test_spectra_under_map_partitions(tmp_path, client):
    frame = dd.read_parquet(compact_file(tmp_path / "stack.parquet"), split_row_groups=2)
    assert frame.npartitions == 3
    meta = fit_partition(frame.head(0, compute=False).compute(scheduler="sync"), labels_only=True)
    result = frame.map_partitions(fit_partition, labels_only=True, meta=meta)
    result = result.compute(scheduler=client)
    assert result.dtypes.equals(meta.dtypes)
    assert_same_stars(Table.from_pandas(result), labels())


def test_the_flag_under_map_partitions(client):
    table = cluster()
    frame = dd.from_pandas(table.to_pandas(), npartitions=3)
    model = gs.TeffQualityModel.bundled()
    result = frame.map_partitions(gs.add_teff_quality, model=model).compute(scheduler=client)
    np.testing.assert_allclose(outputs(result), outputs(gs.add_teff_quality(table)), rtol=1e-6)


@pytest.mark.skipif(os.name != "posix", reason="uses SIGKILL")
def test_a_run_survives_the_loss_of_a_worker(tmp_path, client):
    victims = list(client.run(os.getpid).values())[:1]
    killed_at = []

    def kill(done, total):
        if done and victims:
            os.kill(victims.pop(), signal.SIGKILL)
            killed_at.append(done)

    inputs = [compact_file(tmp_path / "stack.parquet")] * 4
    out = tmp_path / "out.parquet"
    fit_files(inputs, out, labels_only=True, chunk_size=1, scheduler=client, progress=kill)
    assert killed_at[0] < 240
    assert_same_stars(gs.read_table(out), labels()[np.arange(240) % 60])
    client.wait_for_workers(2)


def test_a_partition_keeps_its_index_and_its_blank_rows():
    batch = stars()[:3]
    frame = pd.DataFrame(
        {"flux": [batch.flux[0], None, batch.flux[2]], "flux_error": list(batch.error)},
        index=[7, 7, 3],
    )
    result = fit_partition(frame)
    assert result.columns.tolist() == gs.characterize(batch[:1]).colnames
    assert result.index.tolist() == [7, 7, 3]
    assert result["source_id"].isna().all()
    assert result["flags"].iloc[1] == "no_data"
    assert fit_partition(frame.iloc[[1]])["flags"].tolist() == ["no_data"]


def test_a_partition_on_another_grid_needs_its_wavelengths():
    cut = {name: getattr(stars()[:2], name)[..., 100:] for name in ("wavelength", "flux", "error")}
    batch = replace(stars()[:2], **cut)
    frame = pd.DataFrame(
        {"source_id": batch.source_id, "flux": list(batch.flux), "flux_error": list(batch.error)}
    )
    with pytest.raises(gs.InputError, match="needs its wavelengths"):
        fit_partition(frame)
    result = fit_partition(frame, wavelength=10 * batch.wavelength * u.AA, labels_only=True)
    assert_same_stars(Table.from_pandas(result), gs.fit_labels(batch))
    with pytest.raises(gs.InputError, match="array in each row"):
        fit_partition(frame.assign(flux=1.0))
