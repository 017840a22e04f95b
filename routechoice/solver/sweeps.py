"""The small dense system on the states S where μ differs from 1, and its adjoint.

With G = (I - M)^-1, z = G (b + u) for a correction u that is zero outside S. On S, u(k) is
GMCE's z(k) less the linear formula's. Gauss-Seidel sweeps find it, for eight μ at once.
"""

from typing import NamedTuple

import numpy as np

from routechoice.arrays import Floats, Ints
from routechoice.compiled import kernel
from routechoice.solver.lanes import (
    add,
    exp,
    if_less,
    inlined,
    largest,
    load,
    log,
    magnitude,
    maximum,
    spread,
    store,
)

TOLERANCE = 1e-10  # of a sweep's largest relative change
MOST_SWEEPS = 200
_TINY = 1e-300


class System(NamedTuple):
    """Rows are the states of S, then the other states whose z is needed."""

    state: Ints  # (rows,)
    green: Floats  # (rows, |S| + 1) G's columns S, and last G b
    order: Ints  # (|S|,) from the destination outwards
    stop: Floats  # (|S|,) b
    start: Ints  # (|S| + 1,) the turns out of each state of S that can lead to a stop
    arc: Ints  # (turns,)
    head: Ints  # (turns,) a row
    reward: Floats  # (turns,)
    weight: Floats  # (turns,) exp(reward)


@inlined
def dot(coefficients: Floats, x: Floats) -> Floats:
    """Σ coefficients[i] x[i], in four sums that do not wait for each other."""
    a = b = c = d = spread(x, 0.0)
    whole = len(coefficients) // 4 * 4
    for i in range(0, whole, 4):
        a += load(coefficients, i) * load(x, i)
        b += load(coefficients, i + 1) * load(x, i + 1)
        c += load(coefficients, i + 2) * load(x, i + 2)
        d += load(coefficients, i + 3) * load(x, i + 3)
    for i in range(whole, len(coefficients)):
        a += load(coefficients, i) * load(x, i)
    return (a + b) + (c + d)


@kernel(allocates=False)
def find_correction(system: System, mu: Floats, u: Floats, gain: Floats, history: Floats) -> bool:
    """Fill u (|S| + 1,), whose last item is 1; false if the sweeps do not settle."""
    size = len(system.order)
    u[:], u[size] = 0.0, 1.0
    for sweep in range(MOST_SWEEPS):
        worst = spread(u, 0.0)
        for k in system.order:
            inverse, linear = 1.0 / load(mu, k), spread(u, system.stop[k])
            stop_gain = 0.0 if system.stop[k] else -np.inf
            peak = spread(u, stop_gain)
            for t in range(system.start[k], system.start[k + 1]):
                z = maximum(dot(system.green[system.head[t]], u), _TINY)
                linear += system.weight[t] * z
                store(gain, t, system.reward[t] + log(z))
                peak = maximum(peak, load(gain, t))
            odds = exp((0.0 - peak) * inverse) if system.stop[k] else spread(u, 0.0)
            for t in range(system.start[k], system.start[k + 1]):
                odds += exp((load(gain, t) - peak) * inverse)
            z = exp(peak + load(mu, k) * log(odds))
            change = (z - linear - load(u, k)) / z
            store(u, k, z - linear)
            store(history[0], k, change)
            worst = maximum(worst, magnitude(change))
        if largest(worst) < TOLERANCE:
            return True
        _extrapolate(u, history, size, sweep)
    return False


@kernel(allocates=False)
def find_adjoint(
    system: System, z: Floats, excess: Floats, w: Floats, adjoint: Floats, work: tuple[Floats, ...]
) -> bool:
    """Solve λ = G'w on S, where w, given as ∂ℓ/∂z, gains `excess`[k -> a] λ(k) at each a.

    `excess` (turns,) is GMCE's ∂z(k)/∂z(a) less M's. λ z is a flow of trips.
    """
    transposed, history, passed = work
    size = len(system.order)
    adjoint[:], passed[:] = 0.0, 0.0
    traffic = spread(w, _TINY)
    for r in range(len(system.state)):
        traffic = maximum(traffic, magnitude(load(w, r) * load(z, r)))
    for sweep in range(MOST_SWEEPS):
        worst = spread(w, 0.0)
        for k in system.order[::-1]:
            new = dot(transposed[k], w)
            change = (new - load(adjoint, k)) * load(z, k)
            store(adjoint, k, new)
            store(history[0], k, change)
            worst = maximum(worst, magnitude(change))
            _pass_on(system, k, excess, adjoint, passed, w)
        if largest(worst / traffic) < 10 * TOLERANCE:
            return True
        _extrapolate(adjoint, history, size, sweep)
        for k in range(size):
            _pass_on(system, k, excess, adjoint, passed, w)
    return False


@inlined
def _pass_on(
    system: System, k: int, excess: Floats, adjoint: Floats, passed: Floats, w: Floats
) -> None:
    more = load(adjoint, k) - load(passed, k)
    store(passed, k, load(adjoint, k))
    for t in range(system.start[k], system.start[k + 1]):
        add(w, system.head[t], load(excess, t) * more)


@kernel(allocates=False)
def _extrapolate(x: Floats, history: Floats, size: int, sweep: int) -> None:
    """Anderson's step from the last two sweeps, which removes the slowest part of the error.

    `history` (3, size) holds this sweep's changes, the last one's, and x after the last one.
    """
    change, old_change, old_x = history[0], history[1], history[2]
    along, length = spread(x, 0.0), spread(x, _TINY)
    for k in range(size):
        difference = load(change, k) - load(old_change, k)
        along += load(change, k) * difference
        length += difference * difference
    step = along / length
    step = if_less(magnitude(step), 50.0 if sweep >= 2 else 0.0, step, 0.0)
    for k in range(size):
        swept = load(x, k)
        if sweep >= 2:
            store(x, k, swept - step * (swept - load(old_x, k)))
        store(old_x, k, swept)
        store(old_change, k, load(change, k))
