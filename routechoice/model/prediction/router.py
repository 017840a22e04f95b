"""A fitted model at work: the policy towards each destination, a few in memory at a time.

Whatever is asked of a model, be it likeliest paths, random trips or flows, is a function of a
`PolicyBundle`, which `Router.map` runs until every pair has been in one.
"""

import hashlib
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from routechoice._core import progress
from routechoice._core.arrays import Floats, Ints, owners, take
from routechoice._core.errors import InputError, NoFiniteValuesError, RouteChoiceWarning, listed
from routechoice.model.effects.nearby import LARGEST_VALUE
from routechoice.model.features.rewards import Cohort
from routechoice.model.fitted import Fitted
from routechoice.model.places import ODPairs
from routechoice.model.prediction.bundle import Origins, PairWalks, PolicyBundle
from routechoice.model.prediction.chain import ChainMaker
from routechoice.model.prediction.mixed import Bundle, MixedBundle
from routechoice.model.problem import Problem, explained
from routechoice.network.network import Network
from routechoice.parallel.executor import Answer, Executor
from routechoice.solver.policy import SolvedPolicy
from routechoice.solver.process import CUT, Walks
from routechoice.solver.simd import WIDTH
from routechoice.solver.subproblems import scales_of, stops_of

Unreachable = Literal["error", "skip"]


class Routes(NamedTuple):
    """A ragged list of links, in the order of the pairs, and for one pair the best first."""

    pair: Ints
    start: Ints
    link: Ints
    log_probability: Floats

    @classmethod
    def of(
        cls, network: Network, ends: ODPairs, answers: Iterable[tuple[Ints, PairWalks]]
    ) -> "Routes":
        """From the members of bundles, each with the walks of its own pairs."""
        parts = [found._replace(pair=members[found.pair]) for members, found in answers]
        walks, pair, log_p = PairWalks.joined(parts)
        order = np.argsort(pair, kind="stable")
        order = order[(np.diff(walks.start)[order] > 0) & ~ends.goes_nowhere[pair[order]]]
        start, steps = take(walks.start, order)
        return cls(pair[order], start, network.states.link[walks.state[steps]], log_p[order])


@dataclass(frozen=True, eq=False)
class Router:
    """A fitted model on an executor."""

    model: Fitted
    executor: Executor

    def likeliest(self, ends: ODPairs, top: int) -> Routes:
        found = self.map(ends, lambda bundle: bundle.likeliest(top), "Finding the likeliest paths")
        return Routes.of(self.model.network, ends, found)

    def sample(self, ends: ODPairs, seed: int) -> Routes:
        """A route's randomness comes from `seed` and its id, whatever else is simulated with it."""
        digests = (hashlib.blake2b(f"{seed} {name}".encode(), digest_size=7) for name in ends.ids)
        seeds = np.array([int(digest.hexdigest(), 16) for digest in digests], np.int64)

        def draw(bundle: Bundle) -> PairWalks:
            pair = np.arange(len(bundle.members))
            return PairWalks(bundle.sample(pair, seeds[bundle.members]), pair, np.zeros(len(pair)))

        return Routes.of(self.model.network, ends, self.map(ends, draw, "Simulating trips"))

    def account_for(
        self, ends: ODPairs, routes: Routes, unreachable: Unreachable = "error"
    ) -> tuple[str, ...]:
        """The ids of the pairs without a route, which are refused or else named in a warning."""
        if unreachable not in ("error", "skip"):
            raise InputError(f'unreachable is "{unreachable}". Use "error" or "skip".')
        lost = np.setdiff1d(np.arange(len(ends)), routes.pair)
        if not len(lost):
            return ()
        origin, end = ends.names(lost[0])
        fault = f"cannot reach {end} from {origin}"
        if ends.goes_nowhere[lost[0]]:
            fault = f"starts and ends at {origin}"
        elif (horizon := self.model.specification.horizon) is not None:
            fault += f" within the horizon of {horizon:,}"
        message = f"{ends.where(lost[0])} {fault}. {len(lost):,} of {len(ends):,} have no path"
        if unreachable == "error":
            raise InputError(
                f"{message}. Check one-way streets and turn bans there, or leave them out with "
                '--bad-trips skip (in Python, unreachable="skip").'
            )
        ids = tuple(ends.ids[lost])
        message += f" and were skipped: {listed(ids, most=100)}."
        warnings.warn(message, RouteChoiceWarning, stacklevel=3)
        return ids

    def map(
        self, ends: ODPairs, use: Callable[[Bundle], Answer], doing: str
    ) -> Iterator[tuple[Ints, Answer]]:
        """The members of each bundle, with `use(bundle)`, in an order that no thread changes."""

        def answer(makers: tuple[Callable[[], PolicyBundle], ...]) -> tuple[Ints, Answer]:
            bundles = self._blended([make() for make in makers], ends)
            members = bundles[0].members
            mixed = MixedBundle(bundles, log_share[members]) if bundles[1:] else bundles[0]
            return members, use(mixed)

        design, log_share = self.model.design, self.model.log_shares(ends)
        classes = [Router(one, self.executor) for one in self.model.by_class]
        makers = (
            together
            for cohort in design.rewards.cohorts(ends)
            for together in zip(*(one._bundles(ends, cohort) for one in classes), strict=True)
        )
        with progress.task(doing, len(ends)) as advance:
            try:
                for members, found in self.executor.map(answer, makers):
                    advance(len(members))
                    yield members, found
            except NoFiniteValuesError as error:
                raise explained(error, design, self.model.estimates.theta) from None

    def _blended(self, classes: list[PolicyBundle], ends: ODPairs) -> list[PolicyBundle]:
        """With the choices of any nearby trips, which are counted once for all classes."""
        nearby, first = self.model.nearby, classes[0]
        if nearby is None:
            return classes
        counts = [
            nearby.counts(ends.destination[first.members[own[0]]]) for own, _ in first.lanes()
        ]
        return [
            replace(bundle, policies=list(map(nearby.blend, bundle.policies, counts)))
            for bundle in classes
        ]

    def _bundles(self, ends: ODPairs, cohort: Cohort) -> Iterator[Callable[[], PolicyBundle]]:
        """A function that solves each bundle of a cohort, for any thread to call."""
        model, design, topology = self.model, self.model.design, self.model.design.graph.topology
        origins, destination = self._origins(ends, cohort), ends.destination[cohort.members]
        # Each pair stands in the subproblems as a list of its first states, with no choices.
        walks = Walks(origins.start, origins.state, np.full(len(origins.state), CUT))
        everyone = np.arange(len(destination))
        problem = Problem(design, cohort, everyone, walks, destination, model.known)
        point, _ = problem.at(model.estimates.theta)
        values, problems = problem.solver.values(point), problem.subproblems
        chains = ChainMaker(topology, point.reward)

        def policy_of(subproblem: int, value: Floats) -> SolvedPolicy:
            own = problem.order[slice(*problems.trip_start[subproblem : subproblem + 2])]
            stops = np.zeros(topology.size, bool)
            stops[stops_of(problems, subproblem)] = True
            mu = scales_of(problems, subproblem, point, len(stops))
            _require_digits(ends, cohort.members[own], origins.select(own), value[0], mu)
            return SolvedPolicy(topology.process, point.reward, mu, stops, value)

        def bundle_of(subproblems: Ints) -> PolicyBundle:
            start, walk = take(problems.trip_start, subproblems)
            own, policies = problem.order[walk], map(policy_of, subproblems, values(subproblems))
            pairs = cohort.members[own], owners(start), origins.select(own)
            return PolicyBundle(
                design.network.in_period(cohort.period), *pairs, list(policies), chains
            )

        order, size = problem.solver.order, WIDTH if design.specification.horizon is None else 1
        return (partial(bundle_of, order[at : at + size]) for at in range(0, len(order), size))

    def _origins(self, ends: ODPairs, cohort: Cohort) -> Origins:
        design, theta = self.model.design, self.model.estimates.theta
        origin = ends.origin[cohort.members]
        start, state = design.graph.first_states(origin)
        reward = np.zeros(len(state))
        if (from_node := ~ends.places.is_link(origin)[owners(start)]).any():
            for where, each in design.rewards_of(cohort, None):
                reward[from_node] += each.from_nodes(theta[where])[state[from_node]]
        if design.closed is not None:
            reward[design.closed[state]] = -np.inf
        return Origins(start, state, reward)


def _require_digits(
    ends: ODPairs, members: Ints, origins: Origins, value: Floats, mu: Floats
) -> None:
    """log P = (Q - V) / μ, so a large μ shrinks the rounding of V with it."""
    best, scale = np.full(len(members), -np.inf), np.ones(len(members))
    np.maximum.at(scale, owners(origins.start), mu[origins.state])
    np.maximum.at(best, owners(origins.start), origins.reward + value[origins.state])
    for at in np.flatnonzero(np.isfinite(best) & (np.abs(best) / scale > LARGEST_VALUE))[:1]:
        raise InputError(
            f"{ends.where(members[at])} has a value of {best[at]:.3g}, at which rounding swamps "
            "the probabilities. Use smaller coefficients or attributes. To close a link, remove "
            "it, or use flows --close."
        )
