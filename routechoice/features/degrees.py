"""Active degrees: the distinct turns into and out of a link among trips to one destination."""

from typing import NamedTuple

import numpy as np

from routechoice.arrays import Floats, Ints, owners, starts, take

NAMES = ("active_in", "active_out")


class Degrees(NamedTuple):
    """For each of some groups, the links with a turn in use, and their two counts."""

    start: Ints  # (groups + 1,)
    link: Ints  # ascending in each group
    counts: Floats  # (len(link), 2) in the order of NAMES

    def select(self, groups: Ints) -> "Degrees":
        """The same for `groups`, of which -1 has no links."""
        start, kept = take(np.r_[0, self.start], groups + 1)
        return Degrees(start, self.link[kept], self.counts[kept])


class Turns(NamedTuple):
    """The turns that trips took."""

    trip: Ints
    from_link: Ints
    to_link: Ints


def turns_taken(start: Ints, link: Ints) -> Turns:
    trip = owners(start)
    step = np.flatnonzero(trip[:-1] == trip[1:])
    return Turns(trip[step], link[step], link[step + 1])


def active_degrees(turns: Turns, destination: Ints, destinations: int, links: int) -> Degrees:
    """The degrees of each destination, from all `turns`. `destination` is by trip."""
    first, _ = _distinct(turns, destination[turns.trip], links)
    group = destination[turns.trip[first]]
    return _count(group, turns.from_link[first], turns.to_link[first], destinations, links)


def left_out_degrees(turns: Turns, destination: Ints, known: Degrees, links: int) -> Degrees:
    """For each trip, the links whose `known` degrees change without it, and their new counts.

    Those are the ends of the turns that no other trip to its destination took.
    """
    once, _ = _distinct(turns, turns.trip, links)
    turns = Turns(*(column[once] for column in turns))
    first, users = _distinct(turns, destination[turns.trip], links)
    trip, from_link, to_link = (column[first[users == 1]] for column in turns)
    lost = _count(trip, from_link, to_link, len(destination), links)
    wanted = destination[owners(lost.start)] * links + lost.link
    before = known.counts[np.searchsorted(owners(known.start) * links + known.link, wanted)]
    return lost._replace(counts=before - lost.counts)


def _distinct(turns: Turns, group: Ints, links: int) -> tuple[Ints, Ints]:
    """Where each group first has each turn, and how often it has it."""
    kinds, kind = np.unique(turns.from_link * links + turns.to_link, return_inverse=True)
    _, first, times = np.unique(group * len(kinds) + kind, return_index=True, return_counts=True)
    return first, times


def _count(group: Ints, from_link: Ints, to_link: Ints, groups: int, links: int) -> Degrees:
    keys, place = np.unique(
        np.tile(group, 2) * links + np.r_[to_link, from_link], return_inverse=True
    )
    counts = np.column_stack([np.bincount(end, minlength=len(keys)) for end in np.split(place, 2)])
    start = starts(np.bincount(keys // links, minlength=groups))
    return Degrees(start, keys % links, counts.astype(float))
