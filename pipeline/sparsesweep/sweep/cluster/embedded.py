"""A Dask cluster inside this process, which no other user of the host can reach."""

import logging
import secrets
import sys
from typing import Any

from distributed import LocalCluster, Scheduler, Worker
from distributed.comm.inproc import global_manager
from distributed.utils import format_dashboard_link
from tornado.routing import PathMatches, Rule, RuleRouter

LOOPBACK = "127.0.0.1"

SETTINGS = {
    # The workers only wait for their child processes, so there is nothing to profile or to
    # balance, and every periodic check would take its time from them.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.scheduler.worker-ttl": None,
    # Pages to look at: not the proxy to other ports, nor the API that retires workers.
    "distributed.scheduler.http.routes": [
        "distributed.http.scheduler.info",
        "distributed.http.scheduler.json",
        "distributed.http.statics",
    ],
}


class EmbeddedCluster(LocalCluster):
    """Its parts talk through queues in memory. Only a dashboard, if asked for, opens a port."""

    def __init__(self, workers: int, dashboard: bool, scratch: str) -> None:
        # An address in memory starts with a host, for which Dask would seek a route to the
        # internet, and warn if there is none.
        global_manager._ip = global_manager._ip or LOOPBACK
        super().__init__(  # type: ignore[no-untyped-call]
            n_workers=workers,
            threads_per_worker=1,
            processes=False,
            protocol="inproc://",
            worker_class=_Worker,
            scheduler_kwargs={"dashboard": dashboard, "local_directory": scratch},
            local_directory=scratch,
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        )
        # Dask imports from its scratch folders, whose names anyone may take once they are gone.
        sys.path[:] = [folder for folder in sys.path if not str(folder).startswith(scratch)]

    async def _start(self) -> None:
        self.scheduler_spec["cls"] = _Scheduler  # LocalCluster has no argument for it
        await super()._start()  # type: ignore[no-untyped-call]

    @property
    def dashboard_link(self) -> str:
        scheduler: Any = self.scheduler
        if "dashboard" not in scheduler.services:
            return ""
        link: str = format_dashboard_link(LOOPBACK, scheduler.http_server.port)
        return f"{link.removesuffix('/status')}/{scheduler.secret}/status"


class _Scheduler(Scheduler):
    """It answers only requests whose path starts with a secret, which the dashboard's link has."""

    def __init__(self, dashboard: bool, **options: Any) -> None:
        self.secret = secrets.token_hex(16) if dashboard else ""
        super().__init__(dashboard=dashboard, http_prefix=f"/{self.secret}", **options)

    def start_http_server(self, routes: Any, *_: Any, **__: Any) -> None:
        if self.secret:
            super().start_http_server(routes, f"{LOOPBACK}:0")  # type: ignore[no-untyped-call]
            # Dask's own answers to / and /sitemap.json would give the secret away.
            inside = Rule(PathMatches(f"/{self.secret}/.*"), self.http_application)
            self.http_server.request_callback = RuleRouter([inside])


class _Worker(Worker):
    def start_http_server(self, *_: Any, **__: Any) -> None:
        """Dask has no setting that turns a worker's server off."""
