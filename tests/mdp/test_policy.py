from itertools import product

import numpy as np
import pytest

from routechoice import InputError, mdp
from tests.support.mdps import graph, random_transitions, table


def test_a_path_probability_counts_transitions_and_the_likelihood_does_not():
    rng = np.random.default_rng(3)
    transitions = random_transitions(rng, 3, 2)
    policy = mdp.Policy(mdp.MDP(transitions), reward=rng.normal(size=6), mu=[1, 2, 0.5], horizon=2)
    p = table(policy, 2)
    every = {
        (a, s, b, end): p[0, 0, a] * transitions[0, a, s] * p[1, s, b] * transitions[s, b, end]
        for a, s, b, end in product(range(2), range(3), repeat=2)
    }
    a, s, b, end = max(every, key=every.get)
    best, probability = policy.likeliest([0])
    assert (list(best.states[0]), list(best.actions[0])) == ([0, s, end], [a, b])
    assert probability == pytest.approx([every[a, s, b, end]])
    assert policy.log_likelihood(best) == pytest.approx([np.log(p[0, 0, a] * p[1, s, b])])


def test_scores_compare_states_with_the_likeliest_trajectory():
    world = graph([[1, 2], [3], [3], []])
    policy = mdp.Policy(world, reward=[0, np.log(3), 0, 0], horizon=2)
    seen = mdp.Trajectories(world, [[2, 3], [0, 2, 3], [0, 1, 3]], [[0], [1, 0], [0, 0]])
    scores = policy.evaluate(seen)
    assert list(scores.per_trip.matching) == pytest.approx([1, 2 / 3, 1])
    assert list(scores.per_trip.best_path_probability) == pytest.approx([1, 0.75, 0.75])
    assert scores.log_likelihood == pytest.approx(np.log(0.25 * 0.75))


def test_must_finish_gives_all_probability_to_trajectories_that_arrive():
    world = graph([[0, 1], [], [2]])
    policy = mdp.Policy(world, reward=[0, 0, 0], horizon=3, must_finish=True)
    paths, probability = policy.likeliest([0], top=10)
    assert sorted(map(list, paths.states)) == [[0, 0, 0, 1], [0, 0, 1], [0, 1]]
    assert probability == pytest.approx([1 / 3] * 3)
    assert list(policy.probabilities(2)) == [0, 1, 0, 0]
    with pytest.raises(InputError, match="From state 2 no policy"):
        policy.sample([0, 2])
    for states in ([0, 0, 0, 0], [2, 2, 2, 2]):
        with pytest.raises(InputError, match="Trajectory 0 takes an action"):
            policy.evaluate(mdp.Trajectories(world, [states], [[0, 0, 0]]))


@pytest.mark.parametrize("mu", [1e-100, 1e-12, 1e12, 1e100])
def test_extreme_scales_give_numbers(mu):
    world = mdp.GridWorld(3)
    policy = mdp.Policy(world, reward=world.reward * np.linspace(1, 2, 9), mu=mu, horizon=9)
    assert np.isfinite(policy.values).all()
    assert policy.probabilities().reshape(9, 5).sum(axis=1)[:8] == pytest.approx(1)
    assert np.isfinite(policy.evaluate(policy.sample([0] * 5)).log_likelihood)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mu": [1, 0, 1]}, "μ is 0 at state 1"),
        ({"mu": [1, 1, -2]}, "μ is -2 at state 2"),
        ({"mu": np.nan}, "μ is nan at state 0"),
        ({"mu": [1, 1]}, "one for each of the 3 states"),
        ({"reward": [0, 0, 0, np.nan, 0]}, "reward of state 1, action 1 is nan"),
        ({"reward": np.zeros((3, 2))}, r"shape \(3, 2\)"),
        ({"horizon": 2.0}, "horizon is 2.0"),
    ],
)
def test_a_bad_policy_is_named(options, message):
    with pytest.raises(InputError, match=message):
        mdp.Policy(graph([[1, 2], [2, 0], []]), **{"reward": [0, 0, 0], "horizon": 4} | options)


def test_bad_queries_are_named():
    policy = mdp.Policy(graph([[1], []]), reward=[0, 0], horizon=4)
    for query in (policy.sample, policy.likeliest):
        with pytest.raises(InputError, match="include state 2"):
            query([0, 2])
    with pytest.raises(InputError, match="last action is at t = 3"):
        policy.probabilities(4)
    with pytest.raises(InputError, match="seed is -1"):
        policy.sample([0], seed=-1)
