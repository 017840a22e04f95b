"""What trips to nearby destinations did, blended into the choices towards a destination.

Effects are the same for every destination, but habits are not. With c(k, a) the training trips
that turned from k to a, and P the probabilities that the rewards give,

    P'(a | k) = (c(k, a) + α P(a | k)) / (Σ_a c(k, a) + α).

That is the posterior mean under a Dirichlet prior centred on P, worth α trips. A trip to another
destination counts exp(-gap / (REACH · way)), where `gap` lies between the two destinations and
`way` between k and ours: from afar, neighbours are one place. Links where a trip may stop keep P.

P' is handed on as a change of rewards, r + μ log(P' / P), which leaves the values V as they are.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from routechoice._core.arrays import Floats, Ints, owners, starts, sums
from routechoice._core.compiled import kernel
from routechoice.model.features.attributes import node_distances
from routechoice.model.places import Places
from routechoice.network.network import Network
from routechoice.solver.lu.graph import Neighbours, best_path_values
from routechoice.solver.policy import SolvedPolicy
from routechoice.solver.simd import exp
from routechoice.trips.trips import Trips

LARGEST_VALUE = 1e9  # a probability is a difference of values, which past this keeps few digits
REACH = 0.1
NEIGHBOURS = 64  # the nearest destinations that count, which bounds the work on large data
_NEGLIGIBLE = 1e-9  # of a trip
_TINY = np.finfo(float).smallest_subnormal


class Choices(NamedTuple):
    """The arcs, ascending, that lead towards the destination out of states with any count."""

    arc: Ints
    log_p: Floats  # by the rewards alone
    trips: Floats  # c
    total: Floats  # of the counts out of the same state

    @classmethod
    def of(cls, policy: SolvedPolicy, counts: Floats) -> "Choices":
        return cls(*_choices(policy, counts))

    def select(self, which: Ints) -> "Choices":
        return Choices(self.arc[which], self.log_p[which], self.trips[which], self.total[which])

    def log_gain(self, alpha: float | Floats) -> Floats:
        """log(P' / P)"""
        counted = np.log(np.maximum(self.trips + alpha * np.exp(self.log_p), _TINY)) - self.log_p
        return np.where(self.trips > 0, counted, np.log(alpha)) - np.log(self.total + alpha)


@dataclass(frozen=True, eq=False)
class Nearby:
    """Trips to `node[i]` took the turns `turn[start[i]:start[i + 1]]`, `count` times each."""

    network: Network
    node: Ints
    start: Ints
    turn: Ints
    count: Floats
    alpha: float = 1.0

    @classmethod
    def of(cls, trips: Trips, weights: Floats) -> "Nearby":
        network, trip = trips.network, owners(trips.start)
        step = np.flatnonzero((trips.arc >= 0) & (weights[trip] > 0))
        node = network.to_node[trips.link[trips.start[1:] - 1]][trip[step]]
        return cls.counted(network, node, network.states.turn[trips.arc[step]], weights[trip[step]])

    @classmethod
    def counted(cls, network: Network, node: Ints, turn: Ints, count: Floats) -> "Nearby":
        """From a list of destinations, turns and counts, in any order and with repeats."""
        turns = max(len(network.turns), 1)
        keys, place = np.unique(node * turns + turn, return_inverse=True)
        nodes, sizes = np.unique(keys // turns, return_counts=True)
        return cls(network, nodes, starts(sizes), keys % turns, sums(place, count))

    def blend(self, policy: SolvedPolicy, counts: Floats) -> SolvedPolicy:
        """`policy`, which has no horizon, with P' in place of P, by its destination's `counts`."""
        choices, reward = Choices.of(policy, counts), policy.reward.copy()
        reward[choices.arc] += policy.mu[self._tail[choices.arc]] * choices.log_gain(self.alpha)
        return policy._replace(reward=reward)

    def counts(self, destination: Ints) -> Floats:
        """(arcs,) c."""
        node = Places(self.network).end_node(destination)
        way = -best_path_values(*self._roads, np.array([node]))
        gap = way[self.node]
        # A threshold, not a number, so that ties do not depend on the order of rows.
        farthest = np.sort(gap)[:NEIGHBOURS].max(initial=0.0) * (1 + 1e-9)
        near = np.flatnonzero((gap <= farthest) & np.isfinite(gap))
        decay = (1 / np.maximum(REACH * way, 1e-100))[self._turning_node]
        of_turns = _discounted(self.start, self.turn, self.count, near, gap, decay)
        return of_turns[self.network.states.turn]

    @cached_property
    def _turning_node(self) -> Ints:
        return self.network.to_node[self.network.turn_from]

    @cached_property
    def _tail(self) -> Ints:
        return self.network.states.tail

    @cached_property
    def _roads(self) -> tuple[Neighbours, Floats]:
        """With minus their lengths, for a search that lets other threads run."""
        roads = node_distances(self.network)
        start, other = roads.indptr.astype(np.int64), roads.indices.astype(np.int64)
        return Neighbours(start, np.arange(len(other)), other), -roads.data


@kernel
def _discounted(
    start: Ints, turn: Ints, count: Floats, near: Ints, gap: Floats, decay: Floats
) -> Floats:
    """(turns,) Σ count · exp(-gap · decay) over the `near` destinations."""
    total, share = np.zeros(len(decay)), np.empty(len(decay))
    for i in near:
        turns, counts = turn[start[i] : start[i + 1]], count[start[i] : start[i + 1]]
        for k in range(len(turns)):
            share[k] = -gap[i] * decay[turns[k]]
        for k in range(len(turns)):  # a loop of its own, so that it runs on vectors
            share[k] = exp(share[k]) * counts[k]
        for k in range(len(turns)):
            total[turns[k]] += share[k]
    return total


@kernel
def _choices(policy: SolvedPolicy, count: Floats) -> tuple[Ints, Floats, Floats, Floats]:
    """The columns of `Choices`, from the `count` of each arc."""
    start, head, value = policy.process.action_start, policy.process.outcome_state, policy.value[0]
    arcs, log_p, total = np.empty(len(head), np.int64), np.empty(len(head)), np.empty(len(head))
    size = 0
    for k in range(len(value)):
        if policy.stops[k] or not np.isfinite(value[k]):
            continue
        first, is_counted, trips = size, False, 0.0
        for arc in range(start[k], start[k + 1]):
            gain = policy.reward[arc] + value[head[arc]]
            is_counted |= count[arc] > _NEGLIGIBLE
            if abs(gain) < LARGEST_VALUE:
                arcs[size], log_p[size] = arc, (gain - value[k]) / policy.mu[k]
                size, trips = size + 1, trips + count[arc]
        for at in range(first, size):
            total[at] = trips
        size = size if is_counted else first
    return arcs[:size], log_p[:size], count[arcs[:size]], total[:size]
