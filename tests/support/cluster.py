"""A real dask cluster, started as the manual says, on the loopback address with no dashboard."""

import json
import os
import subprocess
import sys
import time

from distributed import Client

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder):
        self._folder, self._processes, self.workers = folder, [], {}
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", str(file))
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)

    def add_worker(self, threads=1, **environment):
        """Its address, once it has joined. With no nanny, its process is the one started here."""
        options = "--no-nanny", "--nthreads", str(threads), "--local-directory", str(self._folder)
        process = self._start("worker", self.address, *options, **environment)
        (address,) = wait_until(lambda: self.client.nthreads().keys() - self.workers)
        self.workers[address] = process
        return address

    def close(self):
        self.client.close()
        for process in self._processes:
            process.kill()
            process.wait()

    def _start(self, *command, **environment):
        with (self._folder / "dask.log").open("a") as log:
            line = [sys.executable, "-m", "dask", *command, *_LOOPBACK]
            process = subprocess.Popen(line, stdout=log, stderr=log, env=os.environ | environment)
        self._processes.append(process)
        return process


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found
