"""Gives a job to every worker of a Dask cluster, including those that join or restart later."""

import ctypes
import platform

from distributed import Worker, WorkerPlugin

from .parts import Parts
from .tasks import Job
from .workers import JOBS

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # As in glibc's malloc.h.


class JobPlugin(WorkerPlugin):
    """Holds one run's job. A resumed run replaces the plugin that a killed one left."""

    def __init__(self, job: Job, parts: Parts) -> None:
        self.job, self.parts = job, parts
        self.name = f"gaiaspec {parts.folder}"

    def setup(self, worker: Worker) -> None:
        JOBS[self.parts] = self.job
        _reuse_memory()

    def teardown(self, worker: Worker) -> None:
        if worker.status.name not in ("closing", "closed"):  # others may share its process
            JOBS.pop(self.parts, None)


def _reuse_memory() -> None:
    """Let glibc keep some freed memory.

    Dask starts workers with ``MALLOC_TRIM_THRESHOLD_`` at 64 kB. Every temporary array then comes
    fresh from the kernel, which makes a fit two to three times slower.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(_M_TRIM_THRESHOLD, 128 * 2**20)
