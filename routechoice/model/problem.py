"""What the solver is asked for one cohort of trips, as a function of theta.

Trips that have one destination and one set of active degrees share a value function, which is a
*subproblem*. `Problem.at` turns theta into the solver's rewards and scales,

    r(arc) = Σ rewards,        μ(state) = link(γ·F(state)),

and gives the function that takes the solver's derivatives back to theta.
"""

from collections.abc import Callable
from typing import cast

import numpy as np

from routechoice._core.arrays import Floats, Ints, owners, starts, sums, take
from routechoice._core.errors import NoFiniteValuesError
from routechoice.model.design import Design
from routechoice.model.features.attributes import entered_links
from routechoice.model.features.degrees import Degrees, KnownDegrees, LeftOut
from routechoice.model.features.rewards import Cohort, times
from routechoice.model.features.time_left import everywhere, time_left
from routechoice.model.state_graph import StateGraph
from routechoice.solver.horizon.recursion import Finite
from routechoice.solver.process import Walks
from routechoice.solver.stationary.fixed_point import Engine, FixedPoint
from routechoice.solver.subproblems import Outcome, Point, Subproblems

_SOME_ENTRIES = 1_000_000
_BLOCK_STEPS = 2**20


class Problem:
    """The subproblems of `walks[order]`, with their solver.

    Parameters
    ----------
    walks, destination
        An item for each trip, of which `order` picks those of the cohort.
    known, left_out
        The active degrees of each destination, and how they change for each trip.
    features
        The cohort's reward features, if there is room to keep them.

    Attributes
    ----------
    order : (walks,)
        The trip behind each of the subproblems' walks.
    kind_features : (scale terms, kinds)
        The entries and changes are many, but are of few kinds that have one μ each.
    """

    def __init__(
        self,
        design: Design,
        cohort: Cohort,
        order: Ints,
        walks: Walks,
        destination: Ints,
        known: KnownDegrees,
        left_out: LeftOut | None = None,
        features: Floats | None = None,
        engine: Engine = "auto",
    ) -> None:
        self._design, self._rewards = design, design.rewards_of(cohort, features)
        graph, horizon = design.graph, design.specification.horizon
        places, number = np.unique(destination[order], return_inverse=True)
        changes, variant = KnownDegrees.none().degrees, np.full(len(order), -1)
        if left_out is not None:
            changes, variant = left_out.changes, left_out.variant[order]
        _, first, subproblem = np.unique(
            number * len(changes.start) + variant + 1, return_index=True, return_inverse=True
        )
        self.order = order[np.argsort(subproblem, kind="stable")]
        own_walks = _narrow(walks, self.order)
        entries = known.degrees.select(known.positions(places, design.network))
        changed = changes.select(variant[first])
        if design.scales.uses_time_left:
            left = time_left(design.network.in_period(cohort.period), places)
            own = left[number[first][owners(changed.start)], changed.link]
            entries, changed = (
                everywhere(entries, left),
                changed._replace(counts=np.c_[changed.counts, own]),
            )
        entries, changed = _by_state(entries, graph), _by_state(changed, graph)
        self.subproblems = Subproblems(
            *graph.states_at(places),
            entries.start,
            entries.link,
            number[first],
            changed.start,
            changed.link,
            starts(np.bincount(subproblem)),
            own_walks,
        )
        counts = np.r_[entries.counts, changed.counts]
        self._kind, example = design.scales.kinds(counts)
        self._kind_link = graph.link[np.r_[entries.link, changed.link][example]]
        self.kind_features = design.scales.features(self._kind_link, counts[example])
        closed = design.closed
        self._closed = None if closed is None else closed[entered_links(design.network)]
        self.solver: FixedPoint | Finite = (
            FixedPoint(graph.topology, self.subproblems, closed=self._closed, engine=engine)
            if horizon is None
            else Finite(graph.horizon(horizon), len(graph.link), self.subproblems)
        )

    def at(self, theta: Floats) -> tuple[Point, Callable[[Outcome], Floats]]:
        """The point at which to solve, and the gradient by theta of what is found there."""
        design, scales = self._design, self._design.scales
        found = [(where, *reward.at(theta[where])) for where, reward in self._rewards]
        reward = np.sum([values for _, values, _ in found], axis=0)
        if self._closed is not None:
            reward[self._closed] = -np.inf
        state_mu = scales.mu(theta[design.gamma], scales.static, design.graph.link)
        kind_mu = scales.mu(theta[design.gamma], self.kind_features, self._kind_link)
        point = Point(reward, state_mu, kind_mu[self._kind])

        def pull_back(outcome: Outcome) -> Floats:
            _, grad_reward, grad_state, grad_entry = outcome
            gradient = np.empty(len(theta))
            for where, _, pull in found:
                gradient[where] = pull(grad_reward)
            of_states = times(scales.static, scales.link.chain(grad_state, state_mu))
            grad_kind = sums(self._kind, grad_entry, len(kind_mu))
            of_entries = times(self.kind_features, scales.link.chain(grad_kind, kind_mu))
            gradient[design.gamma] = of_states + of_entries
            return gradient

        return point, pull_back

    def some_entry_features(self) -> Floats:
        """(scale terms, some entries)"""
        return self.kind_features[:, self._kind[:: 1 + len(self._kind) // _SOME_ENTRIES]]


def explained(error: NoFiniteValuesError, design: Design, theta: Floats) -> NoFiniteValuesError:
    """The solver's wordless failure, with the parameters and a remedy."""
    if error.args:
        return error
    terms = [name for _, name in design.terms.pairs]
    values = ", ".join(f"{term} = {value:.4g}" for term, value in zip(terms, theta, strict=False))
    smaller = ", the scale coefficients smaller" if design.scales.terms else ""
    return NoFiniteValuesError(
        f"There are no finite values on {design.network.name} at {values}: the value function "
        f"diverges, so trips would never end. Make the rewards more negative{smaller}, or set a "
        "horizon."
    )


def _narrow(walks: Walks, order: Ints) -> Walks:
    """The `walks[order]` in 32 bits, as a fleet's steps are many."""
    start, steps = take(walks.start, order)
    blocks = np.array_split(steps, 1 + len(steps) // _BLOCK_STEPS)
    state, action = (
        cast(Ints, np.concatenate([each[block].astype(np.int32) for block in blocks]))
        for each in walks[1:]
    )
    return Walks(start, state, action)


def _by_state(degrees: Degrees, graph: StateGraph) -> Degrees:
    """The same with states in place of links: each copy of a link has the link's degrees."""
    if len(graph.link) == graph.link.max() + 1:  # no link has a copy
        return degrees
    start, state = graph.states_at(degrees.link)
    return Degrees(start[degrees.start], state, degrees.counts[owners(start)])
