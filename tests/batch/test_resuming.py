"""Interrupted runs lose no finished row, repeat none, and mix in nothing foreign."""

import multiprocessing
import os
import signal
import sys

import numpy as np
import pytest
from io_samples import bulk_text
from run_samples import (
    assert_same_stars,
    compact_file,
    interrupt_at,
    labels,
    names_in,
    star_files,
    stars,
)

import gaiaspec_specutils as gs
from gaiaspec_specutils.pipeline import fit_files

needs_posix = pytest.mark.skipif(os.name != "posix", reason="uses fork and SIGKILL")
ROWS = [*range(30), 0, 1, *range(30, 60)]


@pytest.fixture
def run(tmp_path):
    """A run on a divided file, two others and a streamed one, with its output in a bare folder."""
    star_files(tmp_path / "in", 2)
    compact_file(tmp_path / "in" / "a.parquet", slice(30))
    (tmp_path / "in" / "z.ecsv").write_text(bulk_text(stars()[30:]))
    (tmp_path / "out").mkdir()

    def call(**options):
        usual = {"labels_only": True, "jobs": 1, "chunk_size": 8}
        return fit_files(tmp_path / "in", call.output, **usual | options)

    call.output = tmp_path / "out" / "labels.fits"
    call.parts = tmp_path / "out" / "labels.fits.parts"
    return call


def interrupt(run, rows):
    with pytest.raises(KeyboardInterrupt):
        run(progress=interrupt_at(rows))
    assert not run.output.exists()


def assert_complete(run):
    assert_same_stars(gs.read_table(run.output), labels()[ROWS])
    assert names_in(run.output.parent) == [run.output.name]


@pytest.mark.parametrize("rows", [5, 45, 62])
def test_no_star_is_fitted_twice(run, rows):
    interrupt(run, rows)
    finished = {path: path.stat().st_ino for path in run.parts.glob("*.arrow")}

    def check_untouched(done, total):
        assert done >= rows
        assert {path: path.stat().st_ino for path in finished} == finished

    assert run(progress=check_untouched).resumed >= rows
    assert_complete(run)


def test_workers_take_over_and_share_the_one_file_that_is_left(run):
    interrupt(run, 40)
    assert run(jobs=2).resumed == 40
    assert_complete(run)


def test_damaged_and_missing_parts_are_made_again(run):
    interrupt(run, 62)
    first, second, *_ = sorted(run.parts.glob("*.arrow"))
    first.write_bytes(bytes(first.stat().st_size))
    second.unlink()
    assert run().resumed == 62 - 16
    assert_complete(run)


def test_parts_from_other_settings_or_inputs_are_refused(run, tmp_path):
    interrupt(run, 20)
    before = names_in(run.parts)
    other = gs.CannonModel.read().with_settings(continuum_degree=2)
    changes = {"model": other, "labels_only": False, "medium": "air", "resolving_power": 9000}
    changes["isochrone_prior"] = False
    changes["photometry"] = {"source_id": [1], "bp_rp": [0.8]}
    for name, value in changes.items():
        with pytest.raises(gs.InputError, match=f"other settings: (the )?{name} was"):
            run(overwrite=True, **{name: value})
    (tmp_path / "in" / "zz.csv").write_text("new")
    with pytest.raises(gs.InputError, match="4 inputs, not 5"):
        run()
    os.utime(tmp_path / "in" / "z.ecsv", (0, 0))
    with pytest.raises(gs.InputError, match=r"z\.ecsv has changed"):
        run()
    assert names_in(run.parts) == before


def test_a_change_that_keeps_the_size_and_the_time_is_refused(run, tmp_path):
    interrupt(run, 45)
    path = tmp_path / "in" / "z.ecsv"
    before = path.stat()
    path.write_text(path.read_text().replace("0.9", "0.8", 1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(gs.InputError, match=r"z\.ecsv has changed"):
        run()


def test_a_second_run_on_one_output_is_refused(run):
    def start_another(done, total):
        with pytest.raises(gs.InputError, match="another run is writing"):
            run(overwrite=True)

    run(progress=start_another)
    assert_complete(run)


def test_an_input_that_changes_during_the_run_is_refused(run, tmp_path):
    with pytest.raises(gs.InputError, match=r"a\.parquet changed"):
        run(progress=lambda done, _: done and os.utime(tmp_path / "in" / "a.parquet", (0, 0)))
    assert not run.output.exists()


def test_a_folder_of_the_users_is_left_alone(run):
    run.parts.mkdir()
    (run.parts / "notes.txt").write_text("mine")
    with pytest.raises(gs.InputError, match="no manifest"):
        run()
    assert names_in(run.parts) == ["notes.txt"]


def test_parts_do_not_license_replacing_a_file(run):
    interrupt(run, 20)
    run.output.write_text("mine")
    with pytest.raises(gs.InputError, match="overwrite"):
        run()
    assert run.output.read_text() == "mine"
    assert run(overwrite=True).resumed >= 20


def test_parts_beside_the_inputs_are_not_taken_for_inputs(tmp_path):
    compact_file(tmp_path / "a.parquet")
    options = {"output": tmp_path / "out.csv", "labels_only": True, "chunk_size": 8}
    with pytest.raises(KeyboardInterrupt):
        fit_files(tmp_path.iterdir(), progress=interrupt_at(8), **options)
    report = fit_files(tmp_path.iterdir(), **options)
    assert (report.rows, report.failures) == (60, [])
    assert report.resumed


def in_child(function):
    """The wait status of a forked copy of this process that calls the function."""
    if (pid := os.fork()) == 0:
        try:
            function()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


@needs_posix
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_no_room_for_the_output_keeps_every_part(run):
    def limited():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        with pytest.raises(OSError, match="same command resumes"):
            run()

    assert in_child(limited) == 0
    assert not run.output.exists()
    assert run().resumed == len(ROWS)
    assert_complete(run)


@needs_posix
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("seed", range(2))
def test_kill_at_random_points(run, seed):
    """The process is killed just before a random one of its file operations, again and again."""
    rng = np.random.default_rng(seed)
    labels()

    def doomed(steps):
        left = [steps]

        def count(event, arguments):
            if event in ("open", "os.rename", "os.remove", "os.rmdir"):
                left[0] -= str(run.output.parent) in str(arguments[0])
                if left[0] < 0:
                    os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(count)
        run(overwrite=True)

    kills = 0
    while not run.output.exists() or run.parts.exists():
        code = in_child(lambda: doomed(rng.integers(2, 30 + 15 * kills)))  # noqa: B023
        assert code in (0, -signal.SIGKILL)
        kills += code != 0
    assert kills > 1
    assert_same_stars(gs.read_table(run.output), labels()[ROWS])


@needs_posix
def test_the_death_of_a_local_worker_is_reported(run):
    def kill_a_worker(done, total):
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()

    others = set(multiprocessing.active_children())
    with pytest.raises(gs.GaiaSpecError, match="workers were lost"):
        run(jobs=2, progress=kill_a_worker)
    run()
    assert_complete(run)
