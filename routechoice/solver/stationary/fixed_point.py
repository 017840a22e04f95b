"""Likelihoods and values at the fixed point, each subproblem by the fastest engine that can do it.

The linear and the reduced engine work on z = exp(V) and use one factorisation. Whatever they
leave, through underflow or slow convergence, goes to the general engine, which works in logs.

Work is cut into chunks by the input alone, so no sum depends on the number of threads.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np

from routechoice._core.arrays import Bools, Floats, Ints, owners
from routechoice._core.errors import NoFiniteValuesError
from routechoice.parallel.executor import Executor
from routechoice.solver.lu.factor import unfactorise
from routechoice.solver.lu.graph import OrderedGraph, reachable
from routechoice.solver.simd import WIDTH, vectors
from routechoice.solver.stationary import linear, reduced
from routechoice.solver.stationary.general import General
from routechoice.solver.subproblems import Outcome, Point, Selection, Subproblems, stops_of

Engine = Literal["auto", "general"]
Linear = tuple[Floats, Floats]  # M = exp(r), and the factors of I - M

MOST_CHUNKS = 64  # for each engine
DERIVATIVE_BYTES = 2**31  # for the chunks in flight, which limits threads on huge networks


def _schedule(topology: OrderedGraph, problems: Subproblems) -> tuple[Ints, list[Ints], float]:
    """An order of the subproblems that makes good bundles, its chunks, and how many it is worth.

    A bundle costs what the union of its states does, for as many iterations as its slowest lane
    needs. So destinations go by their number of entries, to within a factor of 8, and then by
    place. Costs are rough counts of processor cycles, fitted to profiles of road networks.
    """
    stop = np.r_[topology.rank[problems.stop_state], 0]  # a node may have no way in
    place = stop[problems.stop_start[:-1]]
    size = np.diff(problems.entry_start)[problems.destination]
    size_class = np.ceil(np.log2(1 + size) / 3)
    order = np.lexsort((problems.destination, place[problems.destination], -size_class))
    steps = np.diff(problems.trips.start[problems.trip_start])
    trips = np.diff(problems.trip_start)
    cost = np.sqrt(topology.size) * (60 * np.sqrt(1 + trips) + 600 * np.sqrt(size)) + 5 * steps
    worth_a_chunk = 1e6 + 200.0 * len(topology.graph.head)  # each has its own derivatives
    engines = np.split(order, [np.count_nonzero(size)])
    chunks = [run for own in engines for run in _chunks(own, cost[own], worth_a_chunk)]
    return order, chunks, float(cost.sum() / worth_a_chunk)


def _chunks(items: Ints, cost: Floats, least: float) -> list[Ints]:
    """Runs of whole bundles, of about equal cost."""
    if not len(items):
        return []
    count = int(np.clip(cost.sum() // least, 1, MOST_CHUNKS))
    chunk = ((np.cumsum(cost) - cost) * count // cost.sum())[::WIDTH]
    return np.split(items, WIDTH * (1 + np.flatnonzero(np.diff(chunk))))


class FixedPoint:
    """Solves `problems` at one point after another. `closed` arcs are never taken.

    Its `work` is roughly the time of the solves, over that of the factorisation which they share.
    """

    def __init__(
        self,
        topology: OrderedGraph,
        problems: Subproblems,
        *,
        closed: Bools | None = None,
        engine: Engine = "auto",
    ) -> None:
        self._topology, self._problems, self._engine = topology, problems, engine
        self._select = partial(topology.select, problems)
        self.order, self._chunks, self.work = _schedule(topology, problems)
        self._selections: list[Selection] = []  # of the chunks, from their first use
        self.general = General(topology, problems)

        # A loop that no trip could enter and leave may gain reward without harm.
        graph, is_used = topology.graph, np.zeros(topology.size, bool)
        barred = np.zeros(len(graph.arc))
        if closed is not None:
            barred[closed[graph.arc]] = -np.inf
        is_used[problems.trips.state] = is_used[problems.entry_state] = True
        entered = reachable(topology.out_of, barred, topology.rank[is_used])
        left = reachable(topology.into, barred, topology.rank[problems.stop_state])
        self._barred = np.flatnonzero(~(entered[graph.tail] & left[graph.head] & (barred == 0)))

    def evaluate(self, point: Point, weights: Floats, executor: Executor) -> Outcome:
        point, shared = self._prepare(point)
        outcome = Outcome.zero(self._problems, point)
        solved = np.zeros(len(self.order), bool)
        if shared:
            self._evaluate_linearly(point, shared, weights, outcome, solved, executor)
        if not solved.all():
            self.general.evaluate(
                self.order[~solved[self.order]], point, weights, outcome, executor
            )
        if not all(np.isfinite(x).all() for x in outcome):
            raise NoFiniteValuesError
        return outcome._replace(
            grad_reward=outcome.grad_reward[self._topology.arc_rank],
            grad_state_log_mu=outcome.grad_state_log_mu[self._topology.rank[: len(point.state_mu)]],
        )

    def values(self, point: Point) -> Callable[[Ints], list[Floats]]:
        """A thread-safe function from a bundle to each subproblem's V, of shape (1, states)."""
        point, shared = self._prepare(point)

        def of_bundle(bundle: Ints) -> list[Floats]:
            chosen = self._select(bundle)
            given = chosen.problems, chosen.point(point)
            value = self._values_linearly(*given, shared) if shared else None
            value = self.general.values(*given) if value is None else value
            return list(value.take(self._topology.rank, axis=0).T[: len(bundle), None].copy())

        return of_bundle

    def _prepare(self, point: Point) -> tuple[Point, Linear | None]:
        """The point in the graph's order, and the linear system if it is of use."""
        graph = self._topology.graph
        reward, is_static = point.reward[graph.arc], len(point.state_mu) > 0
        if not (reward < np.inf).all():
            raise NoFiniteValuesError
        reward[self._barred] = -np.inf
        point = Point(reward, point.state_mu[graph.state[: len(point.state_mu)]], point.entry_mu)
        if is_static or self._engine == "general":
            return point, None
        with np.errstate(over="ignore"):
            weight = np.exp(reward)
        if (factors := self._topology.factors(weight)) is not None:
            return point, (weight, factors)
        if (point.entry_mu >= 1).all():  # a larger μ only raises V
            raise NoFiniteValuesError
        return point, None

    def _evaluate_linearly(
        self,
        point: Point,
        shared: Linear,
        weights: Floats,
        outcome: Outcome,
        solved: Bools,
        executor: Executor,
    ) -> None:
        graph, workspace, (weight, factors) = self._topology.graph, self._topology.workspace, shared

        def run(chunk: Selection) -> tuple[Selection, Outcome, Floats, Bools]:
            problems, own_point = chunk.problems, chunk.point(point)
            found = Outcome.zero(problems, own_point), np.zeros(len(factors))
            done = np.zeros(len(chunk.subproblem), bool)
            engine = reduced if len(chunk.entry) else linear
            given = graph, shared, problems, own_point, weights[chunk.trip], workspace.sparse
            engine.evaluate(*given, *found, done)
            return chunk, *found, done

        room = DERIVATIVE_BYTES // (3 * factors.nbytes)
        executor = executor.at_most(min(len(self._chunks), room))
        self._selections = self._selections or list(executor.map(self._select, self._chunks))
        grad_factors, grad_reward = np.zeros(len(factors)), outcome.grad_reward
        for chunk, own, grad, done in executor.map(run, self._selections):
            chunk.add(own, outcome)
            grad_factors += grad
            solved[chunk.subproblem] = done
        unfactorise(graph.pattern, factors, grad_factors, np.zeros(self._topology.size))
        grad_reward += grad_factors.take(graph.pattern.slot) * weight

    def _values_linearly(self, bundle: Subproblems, point: Point, shared: Linear) -> Floats | None:
        """V (states, WIDTH), or None if z is out of range at an origin."""
        topology, trips, work = self._topology, bundle.trips, self._topology.workspace.sparse
        if not len(bundle.entry_state):
            z = linear.values(topology.graph, shared[1], bundle, work)
        elif not reduced.values(
            topology.graph, shared, bundle, point, work, z := vectors(topology.size)
        ):
            return None
        lane = owners(bundle.trip_start)[owners(trips.start)]
        at_origin = z[trips.state, lane]
        is_lost = ~((at_origin > linear.SMALLEST_Z) & (at_origin < linear.LARGEST_Z))
        for own in np.unique(lane[is_lost]).tolist():
            arrives = reachable(topology.into, point.reward, stops_of(bundle, own))
            if arrives[trips.state[is_lost & (lane == own)]].any():
                return None
        linear.take_logarithms(z)
        return z
