"""Objects that stay on a dask cluster's workers, and calls to them that outlive a lost worker.

Tasks are tied to workers, as dask would otherwise move them away from the objects. A task tied
to a lost worker waits for ever, so a thread of ours cancels it, and the object is made elsewhere.
"""

from __future__ import annotations

import threading
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib import metadata
from typing import TYPE_CHECKING, Any

from routechoice import progress
from routechoice.errors import InputError, RouteChoiceError, RouteChoiceWarning
from routechoice.model.shares import Recipe, Share, prepared
from routechoice.network.network import Network

if TYPE_CHECKING:
    from distributed import Client, Future

WAIT_SECONDS = 600.0  # for a cluster without workers to get one
WATCH_SECONDS = 0.5
LOSSES = 5  # in one call: past this, it is the work that kills the workers


@dataclass
class Placed:
    """A share, and where it is."""

    recipe: Recipe
    worker: str
    share: Future


class Workers:
    def __init__(self, client: Client, network: Network) -> None:
        self._client = client
        self._networks: dict[str, Future] = {}  # by worker
        self._calls: list[tuple[str, Future]] = []
        self.threads = self._living()
        _require_same_version(client)
        # A task, not `scatter`, whose data is gone for good with the workers that hold it.
        self._network = self._submit(None, replace, replace(network, geometry=None, nodes=None))

    def place(self, recipes: Sequence[Recipe]) -> list[Placed]:
        load = Counter[str]()
        return [self._placed(recipe, load) for recipe in recipes]

    def call(
        self, method: Callable[[Share, Any], Any], shares: list[Placed], argument: Any
    ) -> list:
        """`method(share, argument)` of each share, in order."""
        calls = [
            (one.worker, self._submit(one.worker, method, one.share, argument)) for one in shares
        ]
        try:
            for _ in range(LOSSES):
                self._calls = calls
                with suppress(CancelledError):
                    return self._client.gather([future for _, future in calls])
                self._calls = []
                for at in self._move(shares):
                    one = shares[at]
                    calls[at] = one.worker, self._submit(one.worker, method, one.share, argument)
        finally:
            self._calls = []
        raise RouteChoiceError(
            f"Workers were lost {LOSSES} times in one evaluation. See their logs: they may need "
            "more memory, or fewer threads each."
        )

    def watch(self, ended: threading.Event) -> None:
        """Cancel the calls to lost workers, until `ended`."""
        while not ended.wait(WATCH_SECONDS):
            if calls := list(self._calls):
                with suppress(Exception):  # a lost scheduler cancels every call by itself
                    living = self._client.nthreads()
                    if lost := [future for worker, future in calls if worker not in living]:
                        self._client.cancel(lost)
                del calls

    def _move(self, shares: list[Placed]) -> list[int]:
        """Make the shares of lost workers anew on others. Returns their positions."""
        self.threads = self._living()
        self._networks = {w: held for w, held in self._networks.items() if w in self.threads}
        lost = [at for at, one in enumerate(shares) if one.worker not in self.threads]
        for worker in sorted({shares[at].worker for at in lost}):
            message = f"The worker {worker} was lost. The others take over its destinations."
            warnings.warn(message, RouteChoiceWarning, stacklevel=2)
        load = Counter(one.worker for one in shares)
        for at in lost:
            shares[at] = self._placed(shares[at].recipe, load)
        return lost

    def _placed(self, recipe: Recipe, load: Counter[str]) -> Placed:
        worker = min(sorted(self.threads), key=lambda one: load[one] / self.threads[one])
        load[worker] += 1
        if worker not in self._networks:
            self._networks[worker] = self._submit(worker, prepared, self._network)
        return Placed(recipe, worker, self._submit(worker, Share, self._networks[worker], recipe))

    def _submit(self, worker: str | None, function: Callable[..., Any], *given: Any) -> Future:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # once, and on purpose
            return self._client.submit(function, *given, workers=worker, pure=False)

    def _living(self) -> dict[str, int]:
        """The threads of each worker, once there is one."""
        if self._client.status != "running":
            raise ConnectionError("it has closed the connection")
        with progress.task("Waiting for a worker"):
            while not (threads := self._client.nthreads()):
                try:
                    self._client.wait_for_workers(1, timeout=WAIT_SECONDS)
                except TimeoutError:
                    raise RouteChoiceError(
                        f"The scheduler has had no worker for {WAIT_SECONDS:g} s. Start some with "
                        "`dask worker ADDRESS`."
                    ) from None
        return threads


@contextmanager
def connected(scheduler: str | Client, network: Network) -> Iterator[Workers]:
    """The workers of a scheduler. A client that is given stays open."""
    with _client(scheduler) as client:
        workers, ended = Workers(client, network), threading.Event()
        threading.Thread(target=workers.watch, args=[ended], daemon=True).start()
        try:
            yield workers
        finally:
            ended.set()


@contextmanager
def _client(scheduler: str | Client) -> Iterator[Client]:
    try:
        import distributed
    except ImportError:
        raise InputError(
            "A scheduler needs dask.distributed, which is not installed. Run "
            '`pip install "routechoice[dask]"`, here and wherever the cluster runs.'
        ) from None
    remedy = "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786."
    if isinstance(scheduler, distributed.Client):
        client = scheduler
    elif not isinstance(scheduler, str) or not scheduler.strip():
        raise InputError(f"The scheduler is {scheduler!r}. {remedy}")
    else:
        try:
            with progress.task(f"Connecting to {scheduler}"):
                client = distributed.Client(scheduler, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No scheduler answers at {scheduler}: {error}. {remedy}") from None
    try:
        yield client
    except (ConnectionError, distributed.comm.CommClosedError, distributed.KilledWorker) as error:
        raise RouteChoiceError(
            f"The cluster has failed: {error}. Start it again; a fit with a checkpoint resumes."
        ) from None
    finally:
        if client is not scheduler:
            client.close()


def _require_same_version(client: Client) -> None:
    ours = metadata.version("routechoice")
    found = client.run(metadata.version, "routechoice", on_error="return")
    try:
        found["the scheduler"] = client.run_on_scheduler(metadata.version, "routechoice")
    except ImportError as error:
        found["the scheduler"] = error
    for place, theirs in found.items():
        if theirs != ours and not isinstance(theirs, OSError):  # that is a worker just lost
            has = f"routechoice {theirs}" if isinstance(theirs, str) else "no routechoice"
            raise RouteChoiceError(
                f"There is {has} at {place}, and {ours} here. Install the same on every machine."
            )
