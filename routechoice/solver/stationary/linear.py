"""The engine for μ = 1, where z = exp(V) solves a linear system.

    (I - M) z = b,    M = exp(r) on the arcs,    b = 1 at the stops
    log P(trip) = Σ r - ln z(origin)
    ∂ℓ/∂M = λ z',    λ = (I - M)^-T w,    w = ∂ℓ/∂z, which is -weight / z at the origins

Eight destinations go through each solve, as arrays (states, WIDTH). It touches only the elimination
tree's paths above their stops and their trips' origins.
"""

import numpy as np

from routechoice._core.arrays import Bools, Floats, owners, take
from routechoice._core.compiled import kernel
from routechoice.solver.lu.factor import ascend, clear, descend, pull_back, split
from routechoice.solver.lu.graph import Sparse, Subgraph
from routechoice.solver.lu.pattern import reach
from routechoice.solver.simd import WIDTH, if_less, load, log, store, vectors
from routechoice.solver.subproblems import Outcome, Point, Subproblems

# Beyond these, products with z leave the range of doubles, and the work must be done in logs.
SMALLEST_Z = 1e-250
LARGEST_Z = 1e40


@kernel
def evaluate(
    graph: Subgraph,
    linear: tuple[Floats, Floats],
    problems: Subproblems,
    point: Point,
    weights: Floats,
    work: Sparse,
    outcome: Outcome,
    grad_factors: Floats,
    solved: Bools,
) -> None:
    """Add `problems` to `outcome` and `grad_factors`, and mark those in range `solved`.

    `linear` is M (arcs,) and the factors of I - M.
    """
    pattern, reward, factors = graph.pattern, point.reward, linear[1]
    pivot, lower, upper = split(pattern, factors)
    trips, trip_start = problems.trips, problems.trip_start
    seeds = np.zeros(WIDTH * len(problems.stop_state) + len(trips.start), np.int64)
    for first in range(0, len(solved), WIDTH):
        last, stops, origins = min(first + WIDTH, len(solved)), 0, 0
        for lane in range(last - first):
            destination = problems.destination[first + lane]
            for s in range(problems.stop_start[destination], problems.stop_start[destination + 1]):
                work.y[problems.stop_state[s], lane] = 1.0
                seeds[stops], stops = problems.stop_state[s], stops + 1
        right = reach(pattern.parent, seeds, stops, work.mark)
        for trip in range(trip_start[first], trip_start[last]):
            seeds[origins], origins = trips.state[trips.start[trip]], origins + 1
        left = reach(pattern.parent, seeds, origins, work.mark)
        ascend(pattern.lower, lower, right, work.y)
        descend(pattern.upper, upper, pivot, left, work.y, work.z)
        for lane in range(last - first):
            own = first + lane
            solved[own] = _score(problems, own, lane, reward, weights, work, outcome)
        if weights[trip_start[first] : trip_start[last]].any():
            both = work.w, work.y, work.z, work.spare
            pull_back(pattern, factors, left, right, both, grad_factors)
        else:
            clear(right, work.y)


@kernel(allocates=False)
def _score(
    problems: Subproblems,
    subproblem: int,
    lane: int,
    reward: Floats,
    weights: Floats,
    work: Sparse,
    outcome: Outcome,
) -> bool:
    """Score its trips and put the derivative by z in `work.w`; false if z is out of range."""
    trips, first, last = (
        problems.trips,
        problems.trip_start[subproblem],
        problems.trip_start[subproblem + 1],
    )
    for trip in range(first, last):
        if not SMALLEST_Z < work.z[trips.state[trips.start[trip]], lane] < LARGEST_Z:
            return False
    for trip in range(first, last):
        origin = trips.state[trips.start[trip]]
        log_p = -np.log(work.z[origin, lane])
        for step in range(trips.start[trip], trips.start[trip + 1] - 1):
            log_p += reward[trips.action[step]]
            outcome.grad_reward[trips.action[step]] += weights[trip]
        outcome.per_trip[trip] = log_p
        work.w[origin, lane] -= weights[trip] / work.z[origin, lane]
    return True


def values(graph: Subgraph, factors: Floats, bundle: Subproblems, work: Sparse) -> Floats:
    """z (states, WIDTH) for up to eight subproblems."""
    pattern, z = graph.pattern, vectors(len(graph.state))
    (pivot, lower, upper), everywhere = split(pattern, factors), np.arange(len(z))
    start, stop = take(bundle.stop_start, bundle.destination)
    stops = bundle.stop_state[stop]
    z[stops, owners(start)] = 1.0
    ascend(pattern.lower, lower, reach(pattern.parent, stops, len(stops), work.mark), z)
    descend(pattern.upper, upper, pivot, everywhere, z, z)
    return z


@kernel(allocates=False)
def take_logarithms(z: Floats) -> None:
    """z <- V, which is -inf where z has underflowed."""
    for k in range(len(z)):
        store(z, k, if_less(1e-305, load(z, k), log(load(z, k)), -np.inf))
