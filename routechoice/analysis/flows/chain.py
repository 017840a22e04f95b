"""The Markov chain that a policy makes of the roads, and its two linear systems.

    visits       x[t + 1, a] = entering[t + 1, a] + Σ_k x[t, k] P[t, k→a]
    sums ahead   y[t, k]     = gain[t, k] + Σ_a P[t, k→a] y[t + 1, a]

With a horizon of T choices, arrays have T rows and each system is one sweep. At the fixed point
time stands still: there is one row, and one factorisation of I - P solves both.
"""

from functools import cached_property

import numpy as np

from routechoice.arrays import Bools, Floats, Ints
from routechoice.errors import NoFiniteValuesError
from routechoice.solver.factor import solve
from routechoice.solver.policy import Policy
from routechoice.solver.topology import Topology


class Chain:
    """`probability` (rows, arcs) of taking each arc, which leads from `tail` to `head`."""

    def __init__(self, topology: Topology, tail: Ints, probability: Floats) -> None:
        self.topology, self.probability = topology, probability
        self.tail, self.head = tail, topology.process.outcome_state
        self.shape = len(probability), topology.size

    def ending_at(self, states: Bools) -> "Chain":
        """The same chain, except that a trip ends once it is in one of `states`."""
        return type(self)(self.topology, self.tail, self.probability * ~states[self.tail])

    def turns(self, visits: Floats, share: Floats | None = None) -> Floats:
        """(arcs,) what `visits` send along each arc, times the `share` of the state entered."""
        sent = visits[:, self.tail] * self.probability
        if share is not None:
            sent *= np.roll(share, -1, axis=0)[:, self.head]  # no arc is taken in the last row
        return sent.sum(axis=0)

    def visits(self, entering: Floats) -> Floats:
        x = entering.copy()
        for t in range(len(x) - 1):
            x[t + 1] += np.bincount(self.head, x[t, self.tail] * self.probability[t], x.shape[1])
        return x

    def sums_ahead(self, gain: Floats) -> Floats:
        """`gain` (states,) is had at every visit, the present one included."""
        y = np.broadcast_to(gain, self.shape).astype(float, order="C")
        for t in range(len(y) - 2, -1, -1):
            y[t] += np.bincount(self.tail, self.probability[t] * y[t + 1, self.head], y.shape[1])
        return y


class _Stationary(Chain):
    def visits(self, entering: Floats) -> Floats:
        return self._solve(entering[0], transposed=True)

    def sums_ahead(self, gain: Floats) -> Floats:
        return self._solve(gain.astype(float), transposed=False)

    def _solve(self, b: Floats, *, transposed: bool) -> Floats:
        graph = self.topology.graph
        x = b[graph.state]
        solve(graph.pattern, self._factors, x, transposed=transposed)
        return x[None, self.topology.rank]

    @cached_property
    def _factors(self) -> Floats:
        factors = self.topology.factors(self.probability[0, self.topology.graph.arc])
        if factors is None:
            raise NoFiniteValuesError
        return factors


def chain_of(policy: Policy, topology: Topology, tail: Ints) -> Chain:
    value = policy.value
    if len(value) == 1:
        return _Stationary(topology, tail, _turn_probabilities(policy, tail, *value, *value)[None])
    probability = np.empty((len(value) - 1, len(tail)))
    for t, row in enumerate(probability):
        row[:] = _turn_probabilities(policy, tail, value[t], value[t + 1])
    return Chain(topology, tail, probability)


def _turn_probabilities(policy: Policy, tail: Ints, now: Floats, later: Floats) -> Floats:
    """exp((r + V(a) - V(k)) / μ(k)), scaled so that a state's choices add up to 1 exactly.

    Values are only as exact as the solver's tolerance, and a long trip would leak that much at
    every link.
    """
    now = np.where(np.isneginf(now), np.inf, now)  # nothing leaves a state that cannot arrive
    gain = policy.reward + later[policy.process.outcome_state] - now[tail]
    probability = np.exp(np.minimum(gain / policy.mu[tail], 0.0))
    total = np.bincount(tail, probability, len(now))
    total[policy.stops] += np.exp(np.minimum(-now[policy.stops] / policy.mu[policy.stops], 0.0))
    return probability / np.where(total > 0, total, 1.0)[tail]
