"""Running tasks on any `concurrent.futures.Executor`: a pool of processes, Dask's, or a user's."""

import hashlib
import multiprocessing
import os
import pickle
import signal
import threading
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from threadpoolctl import threadpool_limits

from ..exceptions import GaiaSpecError, InputError, import_extra
from .parts import Parts
from .tasks import Failures, Job, Task, run_task

if TYPE_CHECKING:
    from distributed import Client

Scheduler: TypeAlias = "str | Client | futures.Executor"
_TICK_SECONDS = 0.5


class WorkersLostError(GaiaSpecError):
    """A local worker died, or a cluster gave up on a task."""


class Workers(NamedTuple):
    """An executor, how many tasks it runs at once, and the errors that mean its loss."""

    executor: futures.Executor
    size: int
    lost: tuple[type[BaseException], ...] = (futures.BrokenExecutor,)


@contextmanager
def local_workers(count: int) -> Iterator[Workers]:
    """Fresh processes of one thread each. Forking is unsafe once OpenMP has run."""
    pool = futures.ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_worker)
    with pool:
        with ExitStack() as stack:
            if os.name == "posix":  # the workers inherit this, and leave Ctrl-C to this process
                before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
                stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
            for _ in range(count):
                pool.submit(os.getpid)
        yield Workers(pool, count)


def _start_worker() -> None:
    def exit_with_parent(parent: multiprocessing.process.BaseProcess) -> None:
        parent.join()  # the pool itself would leave its workers waiting for ever after a kill
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    threading.Thread(target=exit_with_parent, args=[parent], daemon=True).start()
    threadpool_limits(1)


@contextmanager
def given_workers(scheduler: Scheduler) -> Iterator[Workers]:
    """An executor, or the workers of a Dask cluster from its address or a ``Client``."""
    if isinstance(scheduler, futures.Executor):
        yield Workers(scheduler, os.cpu_count() or 1)
        return
    distributed = import_extra("distributed", "dask")
    with ExitStack() as stack:
        client: Any = scheduler
        if not isinstance(client, distributed.Client):
            try:
                client = stack.enter_context(distributed.Client(scheduler, set_as_default=False))
            except (OSError, ValueError) as error:
                raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from error
        lost = (distributed.KilledWorker, distributed.CancelledError)
        yield Workers(client.get_executor(pure=False), sum(client.nthreads().values()), lost)


def run_tasks(
    workers: Workers, job: Job[Any], parts: Parts, tasks: Sequence[Task], tick: Callable[[], None]
) -> Failures:
    """Run the tasks, calling ``tick`` now and then.

    The job, with its model, reaches each worker once, as a file beside the parts. Deleting that
    file stops the tasks that are running, which an executor cannot do.
    """
    content = pickle.dumps(job)
    path = parts.folder / f".job-{uuid.uuid4().hex}"
    work = partial(_work, path, hashlib.sha256(content).digest(), parts, os.getpid())
    failures: Failures = {}
    waiting: set[futures.Future[tuple[Failures, list[Warning]]]] = set()
    try:
        for stale in parts.folder.glob(".job-*"):  # a killed run's tasks may still be running
            stale.unlink()
        path.write_bytes(content)
        waiting.update(workers.executor.submit(work, task) for task in _shared(tasks, workers.size))
        while waiting:
            done, waiting = futures.wait(waiting, _TICK_SECONDS, futures.FIRST_EXCEPTION)
            for failed, messages in (future.result() for future in done):
                failures |= failed
                for message in messages:
                    warnings.warn(message, stacklevel=1)
            tick()
    except workers.lost as error:
        raise WorkersLostError(f"the workers were lost ({type(error).__name__})") from error
    finally:
        for future in waiting:
            future.cancel()
        path.unlink(missing_ok=True)
    return failures


def _shared(tasks: Sequence[Task], workers: int) -> Iterator[Task]:
    """Let several workers take turns at a unit's chunks, so that one huge file busies them all."""
    total = sum(task.unit.chunks for task in tasks) or 1
    for task in tasks:
        shares = max(1, min(round(workers * task.unit.chunks / total), int(task.unit.chunks)))
        yield from (task._replace(share=share, shares=shares) for share in range(shares))


def _work(
    path: Path, digest: bytes, parts: Parts, owner: int, task: Task
) -> tuple[Failures, list[Warning]]:
    """A task's failures, and the warnings that the user would not see from another process."""

    def check_wanted() -> None:
        if not path.exists():
            raise InputError(f"the workers cannot see {path.parent}, or the run was stopped")

    check_wanted()
    with ExitStack() as stack:
        caught = []
        if os.getpid() != owner:
            caught = stack.enter_context(warnings.catch_warnings(record=True))
        failures = run_task(_load_job(path, digest), parts, task, check_wanted)
    return failures, [each.category(str(each.message)) for each in caught]


@lru_cache(maxsize=1)
def _load_job(path: Path, digest: bytes) -> Job[Any]:
    content = path.read_bytes()
    if hashlib.sha256(content).digest() != digest:  # others may be able to write to that folder
        raise InputError(f"{path} changed during the run")
    return pickle.loads(content)
