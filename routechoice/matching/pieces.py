"""From fixes in metres to pieces of route: the kernels, put together for a batch of traces."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from routechoice.arrays import Bools, Floats, Ints, owners
from routechoice.matching import loops, screening, viterbi
from routechoice.matching.roads import Graph, Grid, find_candidates
from routechoice.matching.search import Labels

_REACH = 3.0  # metres that a trace must reach into its first and last link


class Piece(NamedTuple):
    """An unbroken route. Fixes are numbered within the trace."""

    states: Ints
    fixes: Ints  # those matched to it
    distance: float  # their mean distance from it
    length: float  # from the first fix to the last
    detour: float  # the most that it adds to the straight line between two fixes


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
    trellis = viterbi.new_trellis(found.start[-1])
    ends = viterbi.forward(graph, labels, found, trellis, costs, fixes[used], run_start)
    winners, path, step = viterbi.backward(graph, labels, found, trellis, ends)

    near_road, hop = np.zeros(len(fixes), bool), np.zeros(len(fixes))
    near_road[used] = np.diff(found.start) > 0
    hop[used[1:]] = _hops(fixes[used])
    hop[role == screening.FIRST] = 0.0
    decoded = [Decoded(role[a:b], near_road[a:b], hop[a:b], []) for a, b in _spans(start)]

    among_used = np.searchsorted(found.start, winners, side="right") - 1
    fix, trace = used[among_used], owners(start)[used[among_used]]
    is_first = role[fix] == screening.FIRST
    is_last = np.append(role[used], screening.FIRST)[among_used + 1] == screening.FIRST
    place, distance, straight = trellis.place[winners], found.distance[winners], _hops(fixes[fix])
    begins = trellis.move[winners] == viterbi.START
    begins = loops.cut_unseen(graph, path, step, place, fixes[fix], begins, 2 * costs.error)
    for a, b in _spans(np.append(np.flatnonzero(begins), len(winners))):
        states = path[step[a] : step[b - 1] + 1]
        lengths = graph.length[states]
        driven = (lengths.cumsum() - lengths)[step[a:b] - step[a]] + place[a:b]
        piece = Piece(
            states[_driven_part(lengths, driven[0], driven[-1], is_first[a], is_last[b - 1])],
            fix[a:b] - start[trace[a]],
            distance[a:b].sum() / (b - a),
            driven[-1] - driven[0],
            (driven[1:] - driven[:-1] - straight[a : b - 1]).max(initial=0.0),
        )
        decoded[trace[a]].pieces.append(piece)
    return decoded


def _driven_part(lengths: Floats, begin: float, end: float, first: bool, last: bool) -> slice:
    """The links that a route drives from `begin` to `end`, which may be the trace's own ends.

    Where a trace is cut, the vehicle has likely left the map, so half a link must be driven.
    """
    exits = lengths.cumsum()
    middles = exits - lengths / 2
    stop = exits.searchsorted(end - _REACH) + 1 if last else middles.searchsorted(end)
    stop = min(max(stop, 1), len(lengths))
    start = exits.searchsorted(begin + _REACH) if first else middles.searchsorted(begin)
    return slice(min(start, stop - 1), stop)


def _hops(points: Floats) -> Floats:
    return np.hypot(*np.diff(points, axis=0).T)


def _spans(start: Ints) -> Iterator[tuple[int, int]]:
    return zip(start[:-1].tolist(), start[1:].tolist(), strict=True)
