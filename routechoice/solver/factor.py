"""I - M = (I - L) D (I - U) without pivoting, its triangular solves, and their derivatives.

For M >= 0 the paths of M have a finite sum exactly when every pivot is positive. L and U are
then non-negative too, so solves lose nothing to cancellation. One array holds [D | L | U].
Arrays here have an item for each state or entry, of any width that `lanes` knows.
"""

import numpy as np

from routechoice.arrays import Floats, Ints
from routechoice.compiled import kernel
from routechoice.solver.lanes import add, if_less, inlined, largest, load, store, total
from routechoice.solver.pattern import Half, Pattern

# A smaller pivot means a loop that is driven 1e12 times on average, which rounding cannot
# tell from one that is never left.
SMALLEST_PIVOT = 1e-12


def factor_size(pattern: Pattern) -> int:
    return len(pattern.parent) + len(pattern.lower.later) + len(pattern.upper.later)


@inlined
def split(pattern: Pattern, factors: Floats) -> tuple[Floats, Floats, Floats]:
    """Views of D, L and U."""
    size = len(pattern.parent)
    middle = size + len(pattern.lower.later)
    return factors[:size], factors[size:middle], factors[middle:]


@kernel(allocates=False)
def factorise(pattern: Pattern, weight: Floats, factors: Floats, work: Floats) -> bool:
    """Fill `factors` for M = `weight` (arcs,); false if a pivot fails. work: (states,)."""
    for position in range(len(factors)):
        store(factors, position, 0.0)
    for arc in range(len(pattern.slot)):
        add(factors, pattern.slot[arc], load(weight, arc))
    pivot, lower, upper = split(pattern, factors)
    for j in range(len(pivot)):
        store(work, j, load(pivot, j))
        _gather_line(pattern.lower, j, pivot, lower, upper, work)
        d = 1.0 - load(work, j)
        if largest(if_less(SMALLEST_PIVOT, d, 0.0, 1.0)) > 0:
            return False
        store(pivot, j, d)
        inverse = 1.0 / d
        _keep_line(pattern.lower, j, inverse, lower, work)
        _gather_line(pattern.upper, j, pivot, upper, lower, work)
        _keep_line(pattern.upper, j, inverse, upper, work)
    return True


@inlined
def _gather_line(
    half: Half, j: int, pivot: Floats, own: Floats, other: Floats, work: Floats
) -> None:
    """Line j of M, plus the paths through earlier states, by state in `work`."""
    start, later = half.start, half.later
    for e in range(start[j], start[j + 1]):
        store(work, load(later, e), load(own, e))
    for u in range(half.update_start[j], half.update_start[j + 1]):
        k = half.update[u, 0]
        through = load(pivot, k) * load(other, half.update[u, 1])
        for f in range(half.update[u, 2], load(start, k + 1)):
            add(work, load(later, f), load(own, f) * through)


@inlined
def _keep_line(half: Half, j: int, inverse: Floats, own: Floats, work: Floats) -> None:
    for e in range(half.start[j], half.start[j + 1]):
        store(own, e, load(work, load(half.later, e)) * inverse)


@kernel(allocates=False)
def ascend(half: Half, entries: Floats, states: Ints, y: Floats) -> None:
    """y <- (I - L)^-1 y given L, or (I - U)^-T y given U. `states`: the reach of y."""
    start, later = half.start, half.later
    for j in states:
        y_j = load(y, j)
        for e in range(load(start, j), load(start, j + 1)):
            add(y, load(later, e), load(entries, e) * y_j)


@kernel(allocates=False)
def descend(half: Half, entries: Floats, pivot: Floats, states: Ints, y: Floats, z: Floats) -> None:
    """z <- (I - U)^-1 D^-1 y given U, or (I - L)^-T D^-1 y given L, on a reach `states`."""
    start, later = half.start, half.later
    for position in range(len(states) - 1, -1, -1):
        j = load(states, position)
        z_j = load(y, j) * (1.0 / load(pivot, j))
        for e in range(load(start, j + 1) - 1, load(start, j) - 1, -1):  # the newest z comes last
            z_j += load(entries, e) * load(z, load(later, e))
        store(z, j, z_j)


def solve(pattern: Pattern, factors: Floats, b: Floats, *, transposed: bool = False) -> None:
    """b <- (I - M)^-1 b, or (I - M)^-T b, on every state."""
    pivot, lower, upper = split(pattern, factors)
    halves = (pattern.lower, lower), (pattern.upper, upper)
    states = np.arange(len(pivot))
    ascend(*halves[transposed], states, b)
    descend(*halves[not transposed], pivot, states, b, b)


@inlined
def clear(states: Ints, y: Floats) -> None:
    for j in states:
        store(y, j, 0.0)


@kernel(allocates=False)
def pull_back(
    pattern: Pattern,
    factors: Floats,
    left: Ints,
    right: Ints,
    vectors: tuple[Floats, Floats, Floats, Floats],
    slope: Floats,
) -> None:
    """Add to `slope` the derivative of w'(I - M)^-1 v by [D | L | U], summed over lanes.

    `vectors` is (w, y, z, spare), with y = ascend(L, v) on the reach `right` and z = descend(U, y)
    on `left`, the reach of w. It leaves w and y zero.
    """
    x, y, z, adjoint = vectors
    pivot, lower, upper = split(pattern, factors)
    by_pivot, by_lower, by_upper = split(pattern, slope)
    ascend(pattern.upper, upper, left, x)
    descend(pattern.lower, lower, pivot, right, x, adjoint)
    _add_products(pattern.upper, left, x, z, by_upper)
    _add_products(pattern.lower, right, y, adjoint, by_lower)
    for j in right:
        by_pivot[j] -= total(load(x, j) * load(y, j)) / (pivot[j] * pivot[j])
    clear(left, x)
    clear(right, y)


@inlined
def _add_products(half: Half, states: Ints, a: Floats, b: Floats, out: Floats) -> None:
    for j in states:
        a_j = load(a, j)
        for e in range(load(half.start, j), load(half.start, j + 1)):
            add(out, e, total(a_j * load(b, load(half.later, e))))


@kernel(allocates=False)
def unfactorise(pattern: Pattern, factors: Floats, slope: Floats, work: Floats) -> None:
    """`factorise` backwards: turn a derivative by [D | L | U] into one by M, at `pattern.slot`."""
    pivot, lower, upper = split(pattern, factors)
    by_pivot, by_lower, by_upper = split(pattern, slope)
    for j in range(len(pivot) - 1, -1, -1):
        work[j] = 0.0  # the diagonal was gathered with L's line alone
        by_loop = _unkeep_line(pattern.upper, j, pivot[j], upper, by_upper, work)
        _ungather_line(
            pattern.upper, j, (pivot, upper, lower), (by_pivot, by_upper, by_lower), work
        )
        by_loop += _unkeep_line(pattern.lower, j, pivot[j], lower, by_lower, work)
        work[j] = by_pivot[j] = by_loop - by_pivot[j]
        _ungather_line(
            pattern.lower, j, (pivot, lower, upper), (by_pivot, by_lower, by_upper), work
        )


@inlined
def _unkeep_line(half: Half, j: int, d: float, own: Floats, by_own: Floats, work: Floats) -> float:
    by_loop, inverse = 0.0, 1.0 / d
    for e in range(half.start[j], half.start[j + 1]):
        work[half.later[e]] = by_own[e] = by_own[e] * inverse
        by_loop += by_own[e] * own[e]
    return by_loop


@inlined
def _ungather_line(
    half: Half, j: int, factors: tuple[Floats, ...], slopes: tuple[Floats, ...], work: Floats
) -> None:
    (pivot, own, other), (by_pivot, by_own, by_other) = factors, slopes
    for u in range(half.update_start[j], half.update_start[j + 1]):
        k, e = half.update[u, 0], half.update[u, 1]
        through, by_through = pivot[k] * other[e], 0.0
        for f in range(half.update[u, 2], load(half.start, k + 1)):
            by_entry = load(work, load(half.later, f))
            by_through += by_entry * load(own, f)
            add(by_own, f, by_entry * through)
        by_other[e] += by_through * pivot[k]
        by_pivot[k] += by_through * other[e]
