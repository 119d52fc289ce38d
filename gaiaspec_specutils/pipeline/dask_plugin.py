"""Gives a job to every worker of a Dask cluster, including those that join or restart later."""

from distributed import Worker, WorkerPlugin

from .parts import Parts
from .tasks import Job
from .workers import JOBS


class JobPlugin(WorkerPlugin):
    """Holds one run's job. A resumed run replaces the plugin that a killed one left."""

    def __init__(self, job: Job, parts: Parts) -> None:
        self.job, self.parts = job, parts
        self.name = f"gaiaspec {parts.folder}"

    def setup(self, worker: Worker) -> None:
        JOBS[self.parts] = self.job

    def teardown(self, worker: Worker) -> None:
        if worker.status.name not in ("closing", "closed"):  # others may share its process
            JOBS.pop(self.parts, None)
