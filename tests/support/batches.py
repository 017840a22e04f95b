"""A small town with a model, simulated trips and simulated traces, to run batches on."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import routechoice as rc
from routechoice.cli import main
from tests.support.streets import drive, fix_table, town

REWARD = "length + left_turn"
WAYS = ["a0 b0 c0 c1", "e2 d2 d1", "a1 b1 c1", "j3 i3 i2 h2", "f0 f1 f2 g2"]


@cache
def network():
    """With a link "far" that no other leads to."""
    return town({"far": ("y", "z", [(0, 2000), (200, 2000)])})


@cache
def pairs(count=240, destinations=20):
    random, roads = np.random.default_rng(0), network()
    nodes = roads.node_ids.difference(["y", "z"])
    table = {
        "trip_id": [f"{k:03}" for k in range(count)],
        "from_link": random.choice(roads.link_ids.difference(["far"]), count),
        "to_node": random.choice(nodes[:destinations], count),
        "weight": random.integers(1, 4, count),
    }
    return rc.read_pairs(pd.DataFrame(table), roads)


@cache
def trips(seed=0):
    truth = rc.Model(REWARD, None).define(network(), {"length": -11.0, "left_turn": -0.6})
    return truth.simulate(pairs(), seed=seed, threads=1)


@cache
def fit():
    """GMCE with the degrees of `trips(1)`, under ids of their own."""
    values = {"length": -11.0, "left_turn": -0.5, "active_in": -0.1, "active_out": 0.05}
    known = replace(trips(1), ids="known " + trips(1).ids)
    return rc.Model(REWARD).define(network(), values, known)


def gps():
    """The traces of WAYS, then one that is split at a jump and one that lies off the roads."""
    jumping = np.r_[drive("a3 b3 c3"), drive("h0 i0 j0")]
    table = fix_table(*map(drive, WAYS), jumping, drive([(0, 1200), (400, 1200)]))
    return table.assign(taxi="00" + table["trip_id"].str[1:], fare=table["trip_id"].str.len() * 2.5)


def write_inputs(folder):
    network().save(folder / "town")
    trips().save(folder / "trips.csv")
    fit().save(folder / "model.json")
    gps().to_csv(folder / "gps.csv", index=False)


def run(command, *more):
    """The exit status of a command line, run in this process."""
    with pytest.raises(SystemExit) as stop:
        main([*command.split(), *map(str, more)])
    return stop.value.code
