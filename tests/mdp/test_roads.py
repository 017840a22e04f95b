"""A road network written as an MDP has the road engine's likelihood."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import routechoice as rc
from tests.support.mdps import graph
from tests.support.roads import BETA, REWARD, paths_of, random_network, random_trips


def as_mdp(network, paths, theta, horizon):
    """(log-likelihood, gradient). Links are states, and a stop leads to one more, terminal state.

    Where a trip may stop depends on its destination, so each destination has its own MDP.
    """
    stop, total = len(network.links), np.zeros(1 + len(theta))
    features = np.vstack([network.links[["time", "toll", "width"]].to_numpy(float), np.zeros(3)])
    for node in {network.to_node[path[-1]] for path in paths}:
        successors = [
            [*np.flatnonzero(network.from_node == head), *[stop] * int(head == node)] or [link]
            for link, head in enumerate(network.to_node)  # a dead end loops, and never finishes
        ]
        world = graph([*successors, []])
        states = [[*path, stop] for path in paths if network.to_node[path[-1]] == node]
        actions = [[successors[k].index(a) for k, a in pairwise(each)] for each in states]
        model = rc.mdp.Model(
            reward=features[np.concatenate([*successors, [stop]]), :2],
            scale=features[:, 2:] if len(theta) > 2 else None,
            horizon=horizon,
            must_finish=True,
        )
        total += np.r_[model.likelihood(world, rc.mdp.Trajectories(world, states, actions))(theta)]
    return total


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("scale", "theta"), [(None, BETA), ("width", [*BETA, 0.5])])
def test_roads_give_the_same_likelihood_and_gradient_as_an_mdp(seed, scale, theta):
    network = random_network(seed)
    trips, model = random_trips(network, seed), rc.Model(REWARD, scale)

    def on_roads(horizon):
        return np.r_[replace(model, horizon=horizon).likelihood(network, trips, threads=1)(theta)]

    short, long = (as_mdp(network, paths_of(trips), theta, horizon) for horizon in (7, 300))
    assert short == pytest.approx(on_roads(7), rel=1e-10)
    assert long == pytest.approx(on_roads(None), rel=1e-8)
    assert short != pytest.approx(long, rel=1e-6)
