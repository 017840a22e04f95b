"""From fixes in metres to pieces of route: the kernels, put together for a batch of traces."""

from typing import NamedTuple

import numpy as np

from routechoice.arrays import Bools, Floats, Ints, owners
from routechoice.matching import screening, viterbi
from routechoice.matching.roads import Graph, Grid, find_candidates
from routechoice.matching.search import Labels

# A route that reaches less far than this into its first or last link does not include it.
_OVERHANG = 3.0


class Piece(NamedTuple):
    """An unbroken route. Fixes are numbered within the trace."""

    states: Ints
    fixes: Ints  # those matched to it
    distance: Floats  # [fixes] to the route
    length: float  # from the first fix to the last


class Decoded(NamedTuple):
    """What became of one trace."""

    role: Ints  # [fixes] from screening
    near_road: Bools  # [fixes] used, and within the search radius of a link
    hop: Floats  # [fixes] metres from the last fix used; 0 for the first, and for those unused
    pieces: list[Piece]


def decode(
    graph: Graph,
    grid: Grid,
    labels: Labels,
    screen: screening.Screen,
    costs: viterbi.Costs,
    start: Ints,
    fixes: Floats,
    time: Floats,
) -> list[Decoded]:
    """Match the traces that `start` marks in `fixes[n, 2]`. None affects another's result."""
    fixes = screening.settle(start, fixes, time, screen)
    role = screening.screen_fixes(start, fixes, time, screen)
    used = np.flatnonzero(role < screening.STILL)
    run_start = np.append(np.flatnonzero(role[used] != screening.USED), len(used))
    found = find_candidates(grid, fixes[used])
    size = found.start[-1]
    trellis = viterbi.Trellis(
        np.empty(size), np.empty(size), np.empty(size, np.int64), np.empty(size, np.int64)
    )
    ends = viterbi.forward(graph, labels, found, trellis, costs, fixes[used], run_start)
    winners, path, steps = viterbi.backward(graph, labels, found, trellis, ends)

    near_road = np.zeros(len(fixes), bool)
    near_road[used] = np.diff(found.start) > 0
    hop = np.zeros(len(fixes))
    hop[used[1:]] = np.hypot(*np.diff(fixes[used], axis=0).T)
    hop[role == screening.FIRST] = 0.0
    spans = zip(start[:-1].tolist(), start[1:].tolist(), strict=True)
    decoded = [Decoded(role[a:b], near_road[a:b], hop[a:b], []) for a, b in spans]
    fix = used[np.searchsorted(found.start, winners, side="right") - 1]
    trace = owners(start)[fix]
    fix, place, distance = fix - start[trace], trellis.place[winners], found.distance[winners]
    first = np.append(np.flatnonzero(trellis.move[winners] == viterbi.START), len(winners))
    for a, b in zip(first[:-1].tolist(), first[1:].tolist(), strict=True):
        states = path[steps[a] : steps[b - 1] + 1]
        states, length = _trim(states, graph.length[states], place[a], place[b - 1])
        decoded[trace[a]].pieces.append(Piece(states, fix[a:b], distance[a:b], length))
    return decoded


def _trim(states: Ints, lengths: Floats, begin: float, end: float) -> tuple[Ints, float]:
    """The states really driven from offset `begin` of the first to `end` of the last; how far."""
    reached = np.cumsum(lengths)
    end += reached[-1] - lengths[-1]
    last = min(reached.searchsorted(end - _OVERHANG), len(states) - 1)
    first = min(reached.searchsorted(begin + _OVERHANG), last)
    return states[first : last + 1], end - begin
