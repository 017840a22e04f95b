"""A small network with every awkward case, and its flows found by listing paths."""

import math
from collections import Counter
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd

import routechoice as rc

# Loops, parallel links, a self-loop, a dead end, and a node that nothing leads to.
LINKS = pd.DataFrame(
    [
        ("ab", "a", "b", 1.0, 0.0),
        ("ab2", "a", "b", 1.4, 1.0),
        ("ac", "a", "c", 2.0, 0.0),
        ("bc", "b", "c", 0.6, 1.0),
        ("cb", "c", "b", 0.7, 0.0),
        ("bd", "b", "d", 2.1, 0.0),
        ("cd", "c", "d", 1.2, 1.0),
        ("cc", "c", "c", 1.5, 0.0),
        ("da", "d", "a", 1.1, 0.0),
        ("dx", "d", "x", 0.5, 0.0),
        ("ya", "y", "a", 0.3, 0.0),
    ],
    columns=["link_id", "from_node", "to_node", "travel_time", "wide"],
)
FORBIDDEN = ("ab", "bc", "cd")
DEMAND = pd.DataFrame(
    [
        ("", "a", "", "d", 10.0),
        ("", "y", "", "d", 2.5),
        ("ab", "", "", "d", 4.0),
        ("", "d", "", "c", 3.0),
        ("", "b", "cb", "", 1.0),
        ("bc", "", "bc", "", 2.0),
        ("", "c", "", "x", 0.0),
    ],
    columns=["from_link", "from_node", "to_link", "to_node", "amount"],
)


def network(links=LINKS):
    is_whole = set(FORBIDDEN) <= set(links.link_id)
    return rc.build_network(links, forbidden=[FORBIDDEN] * is_whole)


def model(roads, beta=-2.0, gamma=None, horizon=None):
    """The reward is beta × travel_time, and μ is exp(gamma × wide)."""
    scale = None if gamma is None else "wide"
    given = {"travel_time": beta} | ({} if gamma is None else {"wide": gamma})
    return rc.Model("travel_time", scale, horizon=horizon).define(roads, given)


@cache
def listed_paths(pair, beta=-2.0, gamma=None, horizon=None):
    """A pair's logsum, and each of its paths that has a probability above 1e-11."""
    links = {link.link_id: link for link in LINKS.itertuples()}

    def choices(last_two, left):
        here = links[last_two[-1]]
        gains = {None: 0.0} if here.link_id == pair.to_link or here.to_node == pair.to_node else {}
        for name, link in links.items():
            if link.from_node == here.to_node and (*last_two, name) != FORBIDDEN:
                gains[name] = beta * link.travel_time + value((here.link_id, name), left - 1)
        return gains, math.exp((gamma or 0) * here.wide)

    @cache
    def value(last_two, left):
        if left == 0:
            return -math.inf
        gains, mu = choices(last_two, left)
        return mu * np.logaddexp.reduce([-math.inf, *gains.values()] / np.float64(mu))

    def extend(path, left, p):
        if p > 1e-11:
            gains, mu = choices(path[-2:], left)
            for name, gain in gains.items():
                q = p * math.exp((gain - value(path[-2:], left)) / mu)
                yield from [(path, q)] if name is None else extend((*path, name), left - 1, q)

    steps = horizon or 60
    first = {
        name: value((name,), steps) + beta * link.travel_time * (name != pair.from_link)
        for name, link in links.items()
        if name == pair.from_link or link.from_node == pair.from_node
    }
    logsum = np.logaddexp.reduce(list(first.values()))
    paths = (extend((name,), steps, math.exp(gain - logsum)) for name, gain in first.items())
    return logsum, [path for each in paths for path in each]


def listed_flows(select, **settings):
    """Columns of links and turns as counters, and the table of pairs."""
    links, turns = ({"flow": Counter(), "selected_flow": Counter()} for _ in range(2))
    minutes, pairs = dict(zip(LINKS.link_id, LINKS.travel_time, strict=True)), []
    for pair in DEMAND.itertuples():
        logsum, paths = listed_paths(pair, **settings)
        row = Counter(logsum=logsum)
        for path, p in paths:
            is_selected = not set(select).isdisjoint(path)
            row["selected_share"] += p * is_selected
            row["travel_time"] += p * sum(minutes[link] for link in path)
            for name in ["flow"] + ["selected_flow"] * is_selected:
                for link in path:
                    links[name][link] += p * pair.amount
                for turn in pairwise(path):
                    turns[name][turn] += p * pair.amount
        pairs.append(row)
    return links, turns, pd.DataFrame(pairs)


def assert_conserved(flows):
    """At each node, what enters or starts there leaves or ends there. The ends are nodes."""
    links, pairs = flows.links, flows.pairs[flows.pairs.status == "loaded"]
    totals = pd.DataFrame(
        {
            "enters": links.groupby("to_node").flow.sum(),
            "leaves": links.groupby("from_node").flow.sum(),
            "starts": pairs.groupby("from_node").amount.sum(),
            "ends": pairs.groupby("to_node").amount.sum(),
            "turns": flows.turns.flow.groupby(
                links.to_node.to_numpy()[flows.network.turn_from]
            ).sum(),
        }
    ).fillna(0)
    assert links.flow.min() >= 0
    np.testing.assert_allclose(totals.enters, totals.turns + totals.ends, rtol=1e-10, atol=1e-10)
    np.testing.assert_allclose(totals.leaves, totals.turns + totals.starts, rtol=1e-10, atol=1e-10)
