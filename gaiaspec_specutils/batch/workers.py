"""Local processes or a Dask cluster, behind one interface."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from concurrent.futures import ProcessPoolExecutor as ProcessPool
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from multiprocessing.connection import wait as wait_for_pipes
from typing import Any

from threadpoolctl import threadpool_limits

from ..exceptions import GaiaSpecError, InputError, import_extra
from .parts import Parts
from .tasks import Job, Outcome, Task, run_task

#: The jobs that this process is a worker for.
JOBS: dict[Parts, Job] = {}
_TASKS_PER_WORKER = 3
_TICK_SECONDS = 0.5


class WorkersLostError(GaiaSpecError):
    """A local worker died, or a cluster gave up on a task."""


@dataclass(frozen=True)
class Workers:
    """Workers that hold a job. ``count`` may change, and ``lost`` are the errors of their loss."""

    executor: Executor
    parts: Parts
    count: Callable[[], int]
    lost: tuple[type[BaseException], ...]

    def run(
        self, tasks: Iterable[Task], tick: Callable[[], None]
    ) -> Iterator[tuple[Task, Outcome]]:
        """Yield each task as it ends. Only a few are ever waiting."""
        waiting = iter(tasks)
        running: dict[Future[Outcome], Task] = {}
        try:
            while True:
                room = max(0, _TASKS_PER_WORKER * self.count() - len(running))
                for task in islice(waiting, room):
                    running[self.executor.submit(_work, self.parts, task)] = task
                if not running:
                    return
                for future in wait(running, _TICK_SECONDS, FIRST_COMPLETED).done:
                    yield running.pop(future), future.result()
                tick()
        except self.lost as error:
            raise WorkersLostError(f"the workers were lost ({type(error).__name__})") from error


def _work(parts: Parts, task: Task) -> Outcome:
    if not parts.folder.is_dir():
        raise InputError(f"the workers cannot see {parts.folder}; they need the same file system")
    return run_task(JOBS[parts], parts, task)


@contextmanager
def local_workers(job: Job, parts: Parts, count: int) -> Iterator[Workers]:
    """Fresh processes of one thread each, which end with this block or with this process."""
    context = multiprocessing.get_context("spawn")  # forking is unsafe once OpenMP has run
    lifeline, held = context.Pipe(duplex=False)
    mailbox = context.Queue()  # as an argument, a large job would make the workers start in turn
    mailbox.cancel_join_thread()
    for _ in range(count):
        mailbox.put(job)
    pool = ProcessPool(count, context, _start_worker, (mailbox, parts, lifeline))
    try:
        yield Workers(pool, parts, lambda: count, (BrokenExecutor,))
    finally:
        held.close()
        pool.shutdown(cancel_futures=True)
        lifeline.close()
        mailbox.close()


def _start_worker(mailbox: Any, parts: Parts, lifeline: Any) -> None:
    def exit_when_cut() -> None:
        wait_for_pipes([lifeline])
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_when_cut, daemon=True).start()
    JOBS[parts] = mailbox.get()
    threadpool_limits(1)


@contextmanager
def cluster_workers(job: Job, parts: Parts, scheduler: Any) -> Iterator[Workers]:
    """The workers of a Dask cluster, given its address or a ``Client``."""
    distributed = import_extra("distributed", "dask")
    from .dask_plugin import JobPlugin

    with ExitStack() as stack:
        client = scheduler
        if not isinstance(client, distributed.Client):
            try:
                client = stack.enter_context(distributed.Client(scheduler, set_as_default=False))
            except (OSError, ValueError) as error:
                raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from error
        plugin = JobPlugin(job, parts)
        client.register_plugin(plugin)
        executor = client.get_executor(pure=False)

        @stack.callback
        def leave() -> None:
            executor.shutdown(wait=False)
            if client.status == "running":
                client.unregister_worker_plugin(plugin.name)

        lost = (distributed.KilledWorker, distributed.CancelledError)
        yield Workers(executor, parts, lambda: max(1, sum(client.nthreads().values())), lost)
