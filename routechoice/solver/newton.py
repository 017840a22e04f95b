"""Newton's method on V itself, for any μ and any range: eight value functions at once.

Each step solves (I - P) ΔV = residual, which is soft policy iteration. V is -inf, and stays
so, where no stop can be reached. Arrays have an item of `WIDTH` lanes for each state or arc.
"""

from typing import NamedTuple

import numpy as np

from routechoice.arrays import Floats
from routechoice.compiled import kernel
from routechoice.solver.factor import factorise, solve
from routechoice.solver.graph import Graph
from routechoice.solver.lanes import (
    add,
    exp,
    if_less,
    largest,
    load,
    log,
    magnitude,
    maximum,
    spread,
    store,
    total,
)

TOLERANCE = 1e-9  # of the largest residual
MOST_STEPS = 60


class Bellman(NamedTuple):
    graph: Graph
    reward: Floats  # (arcs,) one number for all lanes
    mu: Floats  # (states + 1,)
    stop: Floats  # (states + 1,) the reward of stopping: 0 or -inf
    value: Floats  # (states + 1,)
    probability: Floats  # (arcs,)
    factors: Floats  # of I - P


def converge(bellman: Bellman, step: Floats, work: Floats) -> bool:
    """Bring `value` to the fixed point, with P and its factors; false if there is none."""
    pattern = bellman.graph.pattern
    for _ in range(MOST_STEPS):
        residual = _improve(bellman, step)
        if residual == np.inf or not factorise(pattern, bellman.probability, bellman.factors, work):
            return False
        solve(pattern, bellman.factors, step)
        bellman.value[:-1] += step
        if residual < TOLERANCE:
            return True
    return False


@kernel(allocates=False)
def _improve(bellman: Bellman, residual: Floats) -> float:
    """P = softmax((r + V(a)) / μ), and residual = μ log Σ exp(...) - V. Returns the largest."""
    graph, reward, mu, stop, value, probability, _ = bellman
    worst = spread(value, 0.0)
    for k in range(len(residual)):
        first, last = load(graph.start, k), load(graph.start, k + 1)
        peak, inverse = load(stop, k), 1.0 / load(mu, k)
        for t in range(first, last):
            peak = maximum(peak, load(reward, t) + load(value, load(graph.head, t)))
        odds = spread(value, 0.0)
        if largest(load(stop, k)) == 0.0:
            odds = exp((load(stop, k) - peak) * inverse)
        for t in range(first, last):
            gain = load(reward, t) + load(value, load(graph.head, t))
            store(probability, t, exp((gain - peak) * inverse))
            odds += load(probability, t)
        odds = maximum(odds, 1.0)
        share = 1.0 / odds
        for t in range(first, last):
            store(probability, t, load(probability, t) * share)
        gap = if_less(-np.inf, peak, peak + load(mu, k) * log(odds) - load(value, k), 0.0)
        store(residual, k, gap)
        rounding = if_less(-np.inf, peak, 1e-5 * magnitude(peak), 0.0)
        worst = maximum(worst, magnitude(gap / (1.0 + rounding)))
    return largest(worst)


@kernel(allocates=False)
def pull_back(bellman: Bellman, adjoint: Floats, by_reward: Floats, by_log_mu: Floats) -> None:
    """Add λ(k) times ∂V(k)/∂r = P and ∂V(k)/∂log μ = -μ Σ P log P, where λ = (I - P)^-T ∂ℓ/∂V."""
    graph, reward, _, _, value, probability, _ = bellman
    for k in range(len(adjoint)):
        entropy = load(value, k)
        for t in range(load(graph.start, k), load(graph.start, k + 1)):
            gain = maximum(load(reward, t) + load(value, load(graph.head, t)), -1e300)
            entropy -= load(probability, t) * gain
            add(by_reward, t, total(load(adjoint, k) * load(probability, t)))
        add(by_log_mu, k, if_less(-np.inf, entropy, load(adjoint, k) * entropy, 0.0))
