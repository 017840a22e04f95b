import numpy as np
import pytest

from routechoice import InputError, mdp
from tests.support.mdps import graph

WORLD = graph([[1, 2], [0, 2, 1], []])


def test_trajectories_come_back_as_given():
    states, actions = [[0, 1, 1, 2], [1], [0, 1]], [[0, 2, 1], [], [0, 1]]
    seen = mdp.Trajectories(WORLD, states, actions, weights=[1, 2, 3])
    assert [list(each) for each in seen.states] == states
    assert [list(each) for each in seen.actions] == actions
    chosen = seen.select([2, 0])
    assert [list(each) for each in chosen.actions] == [actions[2], actions[0]]
    assert list(chosen.weights) == [3, 1]


def test_the_last_outcome_does_not_change_the_likelihood():
    seen = mdp.Trajectories(WORLD, [[0, 1, 2], [0, 1]], [[0, 1], [0, 1]])
    known, unknown = mdp.Policy(WORLD, reward=[-1, -2, 0], horizon=2).log_likelihood(seen)
    assert known == unknown == pytest.approx(np.log(1 / 3 / (1 + np.exp(2) / 3)))


def test_a_split_is_a_seeded_partition():
    seen = mdp.Trajectories(WORLD, [[0]] * 200, [[]] * 200, weights=np.arange(200))
    train, test = seen.split()
    assert (len(train), len(test)) == (160, 40)
    assert sorted([*train.weights, *test.weights]) == list(range(200))
    assert (
        list(test.weights) == list(seen.split()[1].weights) != list(seen.split(seed=1)[1].weights)
    )
    with pytest.raises(InputError, match="leaves one side empty"):
        seen.split(0.001)


def test_trajectories_of_another_mdp_are_checked_again():
    seen = mdp.Trajectories(WORLD, [[0, 1, 1]], [[0, 2]])
    with pytest.raises(InputError, match="state 1 has no action 2"):
        mdp.Policy(graph([[1], [0]]), reward=[0, 0], horizon=3).evaluate(seen)


@pytest.mark.parametrize(
    ("states", "actions", "message"),
    [
        ([0, 1, 0], [0, 1], "Trajectory 1, step 1: action 1 in state 1 cannot lead to state 0"),
        ([0, 3], [0], "Trajectory 1, step 1: there is no state 3"),
        ([-1], [], "Trajectory 1, step 0: there is no state -1"),
        ([0, 1], [2], "Trajectory 1, step 0: state 0 has no action 2"),
        ([0, 1], [-1], "state 0 has no action -1"),
        ([0, 2, 2], [1, 0], "Trajectory 1, step 1: state 2 is terminal"),
        ([0, 1, 2], [0], "Trajectory 1 has 3 states and 1 actions"),
        ([], [], "Trajectory 1 has 0 states"),
        ([0, 1.5], [0], "states of trajectory 1 must be a flat list of whole numbers"),
        ([0, np.nan], [0], "whole numbers"),
        ([0, 1], ["left"], "actions of trajectory 1 must be"),
        (0, 0, "a list for each trajectory"),
    ],
)
def test_a_bad_trajectory_is_named(states, actions, message):
    with pytest.raises(InputError, match=message):
        mdp.Trajectories(WORLD, [[0, 2], states], [[1], actions])


@pytest.mark.parametrize("weights", [[-1], [np.nan], [1, 1]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(InputError, match="weight"):
        mdp.Trajectories(WORLD, [[0]], [[]], weights=weights)
