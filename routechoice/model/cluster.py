"""The log-likelihood on a dask.distributed cluster.

The trips are cut into chunks of destinations, whatever the workers. Each worker thread keeps a
*share* of the chunks, so an evaluation sends only theta, and the chunks' gradients are summed
here, in their own order.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from routechoice.arrays import Floats
from routechoice.errors import NoFiniteValuesError
from routechoice.estimation.likelihood import Evaluation
from routechoice.model.chunks import chunks
from routechoice.model.design import Design
from routechoice.model.likelihood import RoadLikelihood
from routechoice.model.queries import Queries
from routechoice.model.shares import Recipe, Share
from routechoice.model.workers import Workers, connected
from routechoice.network.network import Network
from routechoice.trips.trips import Trips

if TYPE_CHECKING:
    from distributed import Client


@contextmanager
def likelihoods(
    network: Network, scheduler: str | Client | None, threads: int | None
) -> Iterator[Callable[..., RoadLikelihood]]:
    """What makes a fit's likelihoods, of `RoadLikelihood`'s arguments: here, or on a cluster."""
    if scheduler is None:
        yield partial(RoadLikelihood, threads=threads)
    else:
        with connected(scheduler, network) as workers:
            yield partial(ClusterLikelihood, workers)


class ClusterLikelihood(RoadLikelihood):
    """Checks, starts and typical sizes are worked out here, from all trips, as in a local fit."""

    def __init__(self, workers: Workers, design: Design, trips: Trips, **keywords: Any) -> None:
        super().__init__(design, trips, **keywords)
        queries = Queries.of(trips, design.network, design.specification.destination)
        self._workers, self._chunks = workers, chunks(queries.destination)
        count = min(sum(workers.threads.values()), len(self._chunks))
        pieces = [trips.select(chunk) for chunk in self._chunks]
        recipes = [Recipe.of(design, keywords, pieces[at::count]) for at in range(count)]
        self._shares = workers.place(recipes)

    def evaluate(self, theta: Floats) -> Evaluation:
        answers = self._workers.call(Share.evaluate, self._shares, theta)
        for answer in answers:
            if isinstance(answer, NoFiniteValuesError):
                raise answer
        per_trip, gradient = np.empty(len(self.weights)), np.zeros(len(theta))
        for at, chunk in enumerate(self._chunks):
            result = answers[at % len(answers)][at // len(answers)]
            per_trip[chunk] = result.per_trip
            gradient += result.gradient
        return Evaluation(per_trip, gradient)

    def confirm(self, theta: Floats) -> bool:
        return all(map(all, self._workers.call(Share.confirm, self._shares, theta)))
