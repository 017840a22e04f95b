"""The engine for a μ that differs from 1 on few states, at a cost that follows the trips.

A destination's parts share one block of G = (I - M)^-1, which takes a single wide solve.
"""

import numpy as np

from routechoice.arrays import Bools, Floats, Ints
from routechoice.compiled import kernel
from routechoice.solver.factor import ascend, clear, descend, pull_back, split
from routechoice.solver.graph import Graph
from routechoice.solver.lanes import (
    PANEL,
    WIDTH,
    add,
    exp,
    if_less,
    largest,
    load,
    log,
    maximum,
    store,
    total,
    vectors,
)
from routechoice.solver.linear import LARGEST_Z, SMALLEST_Z
from routechoice.solver.ordering import reach
from routechoice.solver.subproblems import (
    Outcome,
    Point,
    Subproblems,
    count_turns,
    score_trips,
    set_scales,
    take_scales,
)
from routechoice.solver.sweeps import System, dot, find_adjoint, find_correction
from routechoice.solver.workspace import Sparse

_COLUMNS = PANEL * WIDTH
_UNREACHABLE_Z = 1e-295  # a turn to less has no share in a z above SMALLEST_Z
_CANCELLED = 1e-4  # a z this far below the linear one has lost too many digits


@kernel
def evaluate(
    graph: Graph,
    factors: Floats,
    problems: Subproblems,
    destinations: Ints,
    point: Point,
    weights: Floats,
    work: Sparse,
    panel: Floats,
    outcome: Outcome,
    by_factors: Floats,
    solved: Bools,
) -> None:
    """Add the destinations' parts to `outcome` and `by_factors`, and mark those `solved`."""
    pattern = graph.pattern
    pivot, lower, upper = split(pattern, factors)
    for destination in destinations:
        first = np.searchsorted(problems.destination, destination)
        last = np.searchsorted(problems.destination, destination + 1)
        trips = problems.trips.start[problems.trip_start[first] : problems.trip_start[last]]
        system, left, right = _system(
            graph, factors, problems, destination, problems.trips.state[trips], point, work, panel
        )
        size, transposed = len(system.order), _transpose(system.green)
        for start in range(first, last, WIDTH):
            block = np.arange(start, min(start + WIDTH, last))
            mu, u, z, ok = _values(system, problems, block, point, work.row)
            w = vectors(len(z))
            given = point.reward, weights, transposed, mu, z
            if not (ok and _differentiate(system, problems, block, work.row, given, w, outcome)):
                continue
            solved[start : start + len(block)] = True
            for r in range(len(system.state)):
                store(work.w, system.state[r], load(w, r))
            for k in range(size):
                store(work.y, system.state[k], load(u, k))
            for s in range(problems.stop_start[destination], problems.stop_start[destination + 1]):
                add(work.y, problems.stop_state[s], 1.0)
            ascend(pattern.lower, lower, right, work.y)
            descend(pattern.upper, upper, pivot, left, work.y, work.z)
            pull_back(
                pattern, factors, left, right, (work.w, work.y, work.z, work.spare), by_factors
            )
        for state in system.state:
            work.row[state] = -1


@kernel
def correction(
    graph: Graph,
    factors: Floats,
    problems: Subproblems,
    part: int,
    point: Point,
    work: Sparse,
    panel: Floats,
) -> tuple[Ints, Floats, bool]:
    """The states S of one part, u on them, and whether it was found."""
    origins, destination = np.empty(0, np.int64), problems.destination[part]
    system, _, _ = _system(graph, factors, problems, destination, origins, point, work, panel)
    _, u, _, ok = _values(system, problems, np.arange(part, part + 1), point, work.row)
    for state in system.state:
        work.row[state] = -1
    return system.state[: len(u) - 1], u[:-1, 0], ok


@kernel
def _system(
    graph: Graph,
    factors: Floats,
    problems: Subproblems,
    destination: int,
    origins: Ints,
    point: Point,
    work: Sparse,
    panel: Floats,
) -> tuple[System, Ints, Ints]:
    """A destination's system, and the reaches of its rows and columns. Sets `work.row`."""
    entry_start, stop_start = problems.entry_start, problems.stop_start
    scaled = problems.entry_state[entry_start[destination] : entry_start[destination + 1]]
    stops = problems.stop_state[stop_start[destination] : stop_start[destination + 1]]
    size, parent = len(scaled), graph.pattern.parent
    state = _rows(graph, scaled, origins, work.row)
    left = reach(parent, state, len(state), work.mark)
    right = reach(parent, np.concatenate((scaled, stops)), size + len(stops), work.mark)
    green = _green(graph, factors, (state, left), scaled, stops, work.mark, panel)

    turns = 0
    for k in scaled:
        turns += graph.start[k + 1] - graph.start[k]
    start, stop = np.zeros(size + 1, np.int64), np.zeros(size)
    arc, head = np.empty(turns, np.int64), np.empty(turns, np.int64)
    reward, weight, t = np.empty(turns), np.empty(turns), 0
    for k in range(size):
        for a in range(graph.start[scaled[k]], graph.start[scaled[k] + 1]):
            arc[t], head[t], reward[t] = a, work.row[graph.head[a]], point.reward[a]
            weight[t] = np.exp(reward[t])
            t += green[head[t], size] > _UNREACHABLE_Z and reward[t] > -np.inf
        start[k + 1] = t
    for k in stops:
        if 0 <= work.row[k] < size:
            stop[work.row[k]] = 1.0
    order = _outwards(green)
    return System(state, green, order, stop, start, arc, head, reward, weight), left, right


@kernel
def _rows(graph: Graph, scaled: Ints, origins: Ints, row: Ints) -> Ints:
    """S, its successors and the origins, each once. Numbers them in `row`."""
    wanted = list(scaled)
    for k in scaled:
        for a in range(graph.start[k], graph.start[k + 1]):
            wanted.append(graph.head[a])
    for k in origins:
        wanted.append(k)
    state, count = np.empty(len(wanted), np.int64), 0
    for k in wanted:
        if row[k] < 0:
            state[count], row[k], count = k, count, count + 1
    return state[:count]


@kernel
def _green(
    graph: Graph,
    factors: Floats,
    rows: tuple[Ints, Ints],
    scaled: Ints,
    stops: Ints,
    mark: Ints,
    panel: Floats,
) -> Floats:
    """G's columns `scaled` and then G b, at `rows` (states and their reach), a panel at a time."""
    (state, left), pattern, size = rows, graph.pattern, len(scaled)
    pivot, lower, upper = split(pattern, factors)
    green, flat = np.empty((len(state), size + 1)), panel.reshape(len(panel), _COLUMNS)
    for first in range(0, size + 1, _COLUMNS):
        seeds, width = scaled[first : first + _COLUMNS], min(_COLUMNS, size + 1 - first)
        for column in range(len(seeds)):
            flat[seeds[column], column] = 1.0
        if len(seeds) < width:
            for k in stops:
                flat[k, width - 1] = 1.0
            seeds = np.concatenate((seeds, stops))
        right = reach(pattern.parent, seeds, len(seeds), mark)
        ascend(pattern.lower, lower, right, panel)
        descend(pattern.upper, upper, pivot, left, panel, panel)
        for r in range(len(state)):
            source, target = flat[state[r]], green[r, first:]
            for column in range(width):
                target[column] = source[column]
        clear(left, panel)
        clear(right, panel)
    return green


@kernel
def _outwards(green: Floats) -> Ints:
    """S by falling z, which puts most states after those that they lead to."""
    size = green.shape[1] - 1
    order = np.empty(size, np.int64)
    for k in range(size):
        place = k
        while place and green[order[place - 1], size] < green[k, size]:
            order[place], place = order[place - 1], place - 1
        order[place] = k
    return order


@kernel
def _transpose(green: Floats) -> Floats:
    rows, size = len(green), green.shape[1] - 1
    transposed = np.empty((size, rows))
    for first in range(0, rows, WIDTH):
        for k in range(size):
            for r in range(first, min(first + WIDTH, rows)):
                transposed[k, r] = green[r, k]
    return transposed


@kernel
def _values(
    system: System, problems: Subproblems, block: Ints, point: Point, row: Ints
) -> tuple[Floats, Floats, Floats, bool]:
    """μ (rows + 1,), u and z (rows + 1,) for a block, and whether they can be trusted."""
    size, rows = len(system.order), len(system.state)
    mu, u, z = vectors(rows + 1), vectors(size + 1), vectors(rows + 1)
    mu[:], z[:] = 1.0, 1.0
    set_scales(problems, block, row, point.entry_mu, mu)
    for k in range(size):
        if not SMALLEST_Z < system.green[k, size] < LARGEST_Z:
            return mu, u, z, False
    history = vectors(3 * size).reshape(3, size, WIDTH)
    ok = find_correction(system, mu, u, vectors(len(system.arc)), history)
    for r in range(rows):
        linear = system.green[r, size]
        if linear > _UNREACHABLE_Z:
            store(z, r, dot(system.green[r], u))
            ok &= largest(if_less(_CANCELLED * linear, load(z, r), load(z, r), np.inf)) < LARGEST_Z
    return mu, u, z, ok


@kernel
def _differentiate(
    system: System,
    problems: Subproblems,
    block: Ints,
    row: Ints,
    given: tuple[Floats, Floats, Floats, Floats, Floats],
    w: Floats,
    outcome: Outcome,
) -> bool:
    """Score a block, and add to `outcome` all but the derivative through M, whose seed is w."""
    reward, weights, transposed, mu, z = given
    size, rows = len(system.order), len(system.state)
    for trip in range(problems.trip_start[block[0]], problems.trip_start[block[-1] + 1]):
        if system.green[row[problems.trips.state[problems.trips.start[trip]]], size] < SMALLEST_Z:
            return False
    value, by_log_mu = vectors(rows + 1), vectors(rows + 1)
    for r in range(rows):
        store(value, r, log(load(z, r)))
    score_trips(
        problems, block, row, weights, (reward, value, mu), (outcome.per_trip, w, by_log_mu)
    )
    for r in range(rows):
        store(w, r, load(w, r) / load(z, r))

    excess, entropy, adjoint = vectors(len(system.arc)), vectors(size), vectors(size)
    _linearise(system, mu, z, value, excess, entropy)
    history = vectors(3 * size).reshape(3, size, WIDTH)
    if not find_adjoint(system, z, excess, w, adjoint, (transposed, history, vectors(size))):
        return False
    for k in range(size):
        add(by_log_mu, k, load(adjoint, k) * load(z, k) * load(entropy, k))
        for t in range(system.start[k], system.start[k + 1]):
            flow = load(adjoint, k) * (load(excess, t) * load(z, system.head[t]))
            outcome.by_reward[system.arc[t]] += total(flow)
    count_turns(problems, block, row, weights, mu, outcome.by_reward)
    take_scales(problems, block, row, by_log_mu, outcome.by_entry_log_mu)
    return True


@kernel(allocates=False)
def _linearise(
    system: System, mu: Floats, z: Floats, value: Floats, excess: Floats, entropy: Floats
) -> None:
    """excess = P(a|k) z(k) / z(a) - M(k, a), and entropy = ∂V(k)/∂log μ(k) = -μ Σ P log P."""
    for k in range(len(system.order)):
        inverse = 1.0 / load(mu, k)
        if system.stop[k]:
            store(entropy, k, exp((0.0 - load(value, k)) * inverse) * load(value, k))
        for t in range(system.start[k], system.start[k + 1]):
            loss = maximum(load(value, k) - system.reward[t] - load(value, system.head[t]), 0.0)
            p = exp((0.0 - loss) * inverse)
            add(entropy, k, p * loss)
            store(excess, t, p * (load(z, k) / load(z, system.head[t])) - system.weight[t])
