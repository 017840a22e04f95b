"""The log-likelihood of trips on a road network and its exact gradient, here or on a cluster."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from routechoice._core.arrays import Floats, Ints, sums
from routechoice._core.errors import InputError, NoFiniteValuesError
from routechoice.estimation.likelihood import Evaluation, Likelihood
from routechoice.formula.formula import Levels
from routechoice.model.design import Design
from routechoice.model.effects.runs import Runs
from routechoice.model.features.degrees import KnownDegrees, LeftOut, left_out_degrees
from routechoice.model.places import ODPairs
from routechoice.model.problem import Problem, explained
from routechoice.model.specification import Specification
from routechoice.network.network import Network
from routechoice.parallel.cluster import Cluster, Kept
from routechoice.parallel.executor import Executor, chunks
from routechoice.solver.process import Walks
from routechoice.solver.stationary.fixed_point import Engine, FixedPoint
from routechoice.trips.sample import Sample, digests
from routechoice.trips.trips import Trips

AGREEMENT = 1e-6  # between the log-likelihood in regions and on the whole network
FEATURE_BYTES = 2**28  # past this, each cohort's features are worked out anew each time
WORK_OF_A_CHUNK = 4.0  # the least, in factorisations
_STREAMED_STEPS = 1_000_000
_SOME_ARCS = 50_000


class RoadLikelihood(Likelihood):
    """Call it with theta, the reward terms and then the scale terms, for value and gradient.

    The trips are scored with the degrees `known`, less any `left_out`; or else with their own, by
    the specification's protocol.
    """

    groups: Ints

    def __init__(
        self,
        design: Design,
        sample: Sample,
        executor: Executor,
        known: KnownDegrees | None = None,
        left_out: LeftOut | None = None,
        engine: Engine = "auto",
    ) -> None:
        stated, trips = design.specification, sample.scored.on(design.network)
        self.design, self._sample, self._executor = design, sample, executor
        self.reward_terms, self.scale_terms = design.rewards.terms, design.scales.terms
        self.effects = len(design.effects or ())
        self.lags = bool(self.scale_terms) and stated.horizon is None
        self.weights, self.counts = sample.totals, sample.counts
        self.is_slow = bool(self.scale_terms) or stated.horizon is not None
        ends = design.ends(trips)
        self.groups = ends.places.end_node(ends.destination)
        require_trips_within(stated.horizon, trips, ends)
        if known is None or not design.scales.uses_degrees:
            known, left_out = _own_degrees(design, sample)
        self._known, self._left_out = known, left_out

        cohorts = design.rewards.cohorts(ends)
        room = FEATURE_BYTES // (8 * len(self.reward_terms) * len(design.network.states.head) + 1)
        self._features = list(map(design.rewards.features, cohorts[: max(room, 1)]))
        given = Walks(trips.start, trips.state, trips.arc), ends.destination, known, left_out
        kept = iter(self._features)
        self._problems = [
            Problem(design, cohort, cohort.members, *given, next(kept, None), engine)
            for cohort in cohorts
        ]

    @cached_property
    def fingerprint(self) -> str:  # type: ignore[override]
        stated = self.design.specification
        drawn = ["drawn"] * bool(self._sample.drawn)
        rules = self.design.network.fingerprint, stated.destination, stated.horizon, *drawn
        return hashlib.sha256(repr((rules, digests(self._sample.trips))).encode()).hexdigest()

    def evaluate(self, theta: Floats) -> Evaluation:
        # Threads go over destinations, unless there are cohorts enough to keep them busy.
        outer, inner = Executor(1), self._executor
        if len(self._problems) >= 4 * inner.threads:
            outer, inner = inner, outer

        def solve(problem: Problem) -> Evaluation:
            point, pull_back = problem.at(theta)
            outcome = problem.solver.evaluate(point, self.weights[problem.order], inner)
            return Evaluation(outcome.per_trip, pull_back(outcome))

        try:
            found = outer.map(solve, self._problems)
            return Evaluation.joined(found, [problem.order for problem in self._problems])
        except NoFiniteValuesError as error:
            raise explained(error, self.design, theta) from None

    def select(self, rows: Ints) -> "RoadLikelihood":
        left_out = self._left_out and self._left_out.select(rows)
        sample = _on(self._sample.scored.network, self._sample).select(rows)
        return type(self)(self.design, sample, self._executor, self._known, left_out)

    def observed_flows(self) -> Floats:
        """(arcs,) the weight of the trips that took each."""
        network = self.design.network
        trips, arcs = self._sample.scored.on(network), len(network.states.head)
        return sums(trips.arc + 1, np.repeat(self.weights, np.diff(trips.start)), arcs + 1)[1:]

    def cohorts(self) -> list[tuple[float, Floats]]:
        """Some of the cohorts, each as its share of their weight and its features."""
        weights = np.array(
            [self.weights[p.order].sum() for p in self._problems[: len(self._features)]]
        )
        return list(zip(weights / (weights.sum() or 1), self._features, strict=True))

    def typical_sizes(self) -> Floats:
        of_scale = [self.design.scales.static, *map(Problem.some_entry_features, self._problems)]
        return np.r_[_sizes(self._features), _sizes(of_scale), np.ones(self.effects)]

    def some_features(self) -> Floats:
        every = 1 + sum(features.shape[1] for features in self._features) // _SOME_ARCS
        return np.hstack([x[:, at % every :: every] for at, x in enumerate(self._features)]).T

    def starts(self) -> Iterator[Floats]:
        """Every term a cost, ever more so. A feature that is mostly negative is turned round."""
        totals = sum(features.sum(axis=1) for features in self._features)
        for theta in super().starts():
            theta[: len(self.reward_terms)] *= np.where(totals < 0, -1, 1)
            yield theta

    def confirm(self, theta: Floats) -> bool:
        solvers = (problem.solver for problem in self._problems)
        engines = [solver.general for solver in solvers if isinstance(solver, FixedPoint)]
        if not any(engine.has_regions for engine in engines):
            return True
        in_regions = self.total(self.evaluate(theta).per_trip)
        for engine in engines:
            engine.use_regions = False
        try:
            error = abs(self.total(self.evaluate(theta).per_trip) - in_regions)
        except NoFiniteValuesError:
            return False
        agrees = bool(error <= AGREEMENT * self.weights.mean())
        for engine in engines:
            engine.use_regions = agrees
        return agrees


class StreamedLikelihood(Likelihood):
    """For one evaluation or two on many trips: each chunk of them is built, used and dropped."""

    def __init__(self, design: Design, sample: Sample, executor: Executor) -> None:
        self._design, self._sample, self._executor = design, sample, executor
        self.reward_terms, self.scale_terms = design.rewards.terms, design.scales.terms
        self.effects = len(design.effects or ())
        self.weights, self.counts = sample.totals, sample.counts
        self._known, self._left_out = _own_degrees(design, sample)
        order = np.argsort(design.ends(sample.trips).destination, kind="stable")
        self._chunks = np.array_split(order, 1 + len(sample.trips.link) // _STREAMED_STEPS)

    def evaluate(self, theta: Floats) -> Evaluation:
        def of_chunk(rows: Ints) -> Evaluation:
            degrees = self._known, self._left_out and self._left_out.select(rows)
            own = RoadLikelihood(self._design, self._sample.select(rows), self._executor, *degrees)
            return own.weighted(self.weights[rows]).evaluate(theta)

        return Evaluation.joined(map(of_chunk, self._chunks), self._chunks)

    def typical_sizes(self) -> Floats:
        raise NotImplementedError


def _own_degrees(design: Design, sample: Sample) -> tuple[KnownDegrees, LeftOut | None]:
    stated = design.specification
    if design.scales.uses_degrees and stated.degrees == "leave-one-out":
        return left_out_degrees(sample, stated.destination)
    return design.degrees(sample.trips), None


def likelihood_on(
    executor: Executor, design: Design, sample: Sample, known: KnownDegrees | None = None
) -> RoadLikelihood:
    """The likelihood that runs on `executor`, which if it is a cluster shares the network."""
    if isinstance(executor, Cluster):
        return ClusterLikelihood(design, sample, executor, known)
    return RoadLikelihood(design, sample, executor, known)


class ClusterLikelihood(RoadLikelihood):
    """The trips are cut into chunks of neighbouring destinations, whose likelihoods workers keep.

    An evaluation sends theta and the weights, and sums the chunks' gradients in their own order.
    Checks, starts and typical sizes are worked out here from all trips, as in a local fit.
    """

    def __init__(
        self,
        design: Design,
        sample: Sample,
        cluster: Cluster,
        known: KnownDegrees | None,
        left_out: LeftOut | None = None,
    ) -> None:
        super().__init__(design, sample, cluster, known, left_out)
        ends = ODPairs.of(sample.trips, design.network, design.specification.destination)
        start, state = design.graph.states_at(ends.destination)
        self._cluster = cluster
        self._chunks = self._merged(chunks(design.graph.topology.rank[state[start[:-1]]]))
        bare = [(_on(None, sample.select(chunk), design.network), chunk) for chunk in self._chunks]
        recipe = _Recipe(
            design.specification, design.levels, design.network.runs, self._known, self._left_out
        )
        self._kept = Kept(recipe, bare)

    def _merged(self, small: list[Ints]) -> list[Ints]:
        """Under MCE, only as many chunks as are worth the factorisations that each repeats.

        They are a power of two, and take the `small` ones in turn, so that workers get like shares.
        """
        if self.is_slow:
            return small
        work = sum(1 + cast(FixedPoint, problem.solver).work for problem in self._problems)
        repeated = sum(len(problem.subproblems.destination) > 1 for problem in self._problems)
        worth = int(work / (WORK_OF_A_CHUNK * max(repeated, 1)))
        count = min(len(small), 2 ** max(worth.bit_length() - 1, 0))
        return [np.sort(np.concatenate(small[at::count])) for at in range(count)]

    def evaluate(self, theta: Floats) -> Evaluation:
        given = [(theta, self.weights[chunk]) for chunk in self._chunks]
        found = self._cluster.call(self._kept, _evaluation_or_error, given)
        for error in found:
            if isinstance(error, NoFiniteValuesError):
                raise error
        return Evaluation.joined(found, self._chunks)

    def confirm(self, theta: Floats) -> bool:
        given = [theta] * len(self._chunks)
        return all(self._cluster.call(self._kept, RoadLikelihood.confirm, given))


@dataclass(frozen=True)
class _Recipe:
    """How a worker, which has the network already, makes the likelihoods of its chunks."""

    specification: Specification
    levels: tuple[Levels, Levels, Levels]
    runs: Runs
    known: KnownDegrees
    left_out: LeftOut | None

    def __call__(self, network: Network, chunks: list[tuple[Sample, Ints]]) -> list[RoadLikelihood]:
        design = Design.of(self.specification, network, levels=self.levels, runs=self.runs)
        return [
            RoadLikelihood(
                design,
                _on(design.network, sample),
                Executor(1),
                self.known,
                self.left_out and self.left_out.select(rows),
            )
            for sample, rows in chunks
        ]


def _on(network: Any, sample: Sample, states_of: Network | None = None) -> Sample:
    """The trips that are scored, without their steps, on the network of whoever holds them."""
    trips = sample.scored.on(states_of) if states_of else sample.scored
    return replace(sample, trips=replace(trips, network=network, steps=pd.DataFrame()), drawn=None)


def _evaluation_or_error(likelihood: RoadLikelihood, given: tuple[Floats, Floats]) -> Any:
    """An error is returned, since a search meets many and dask logs all that is raised."""
    theta, weights = given
    try:
        return likelihood.weighted(weights).evaluate(theta)
    except NoFiniteValuesError as error:
        return error


def require_trips_within(horizon: int | None, trips: Trips, ends: ODPairs) -> None:
    if not len(trips):
        raise InputError(f"{trips.name} holds no trips. Give at least one.")
    choices = np.diff(trips.start)
    if horizon is not None and (long := choices > horizon).any():
        first = int(long.argmax())
        raise InputError(
            f"{ends.where(first)} makes {choices[first]:,} choices, its stop included, but the "
            f"horizon is {horizon:,}. {long.sum():,} of {len(trips):,} trips are too long. Use a "
            f"horizon of at least {choices.max():,}."
        )


def _sizes(matrices: list[Floats]) -> Floats:
    """Each term's root mean square where it is not zero."""
    squares = sum(np.square(matrix).sum(axis=1) for matrix in matrices)
    counts = sum(np.count_nonzero(matrix, axis=1) for matrix in matrices)
    return np.sqrt(squares / np.maximum(counts, 1))
