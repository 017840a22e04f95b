import numpy as np
import pytest

from routechoice import InputError, mdp
from scripts.benchmarks.grid import SciPyLikelihood


def test_moves_go_as_intended_four_times_in_five():
    world = mdp.GridWorld()
    p = world.transitions.toarray().reshape(25, 5, 25)
    up = world.action_names.index("up")
    assert p[12, up, [17, 7, 11, 13, 12]] == pytest.approx([0.8, 0.05, 0.05, 0.05, 0.05])
    assert p[0, up, [5, 1, 0]] == pytest.approx([0.8, 0.05, 0.15])
    assert list(world.reward) == [-10] * 24 + [0]
    assert world.one_hot.names[7] == "2,1"


def test_no_change_of_action_improves_on_the_expert():
    world = mdp.GridWorld()
    p = world.transitions.toarray().reshape(25, 5, 25)[:24, :, :24]
    steps = np.linalg.solve(np.eye(24) - p[np.arange(24), world.expert[:24]], np.ones(24))
    assert (1 + p @ steps).min(axis=1) == pytest.approx(steps)

    seen = world.demonstrations(2000)
    assert abs(seen.lengths.mean() - steps[0]) < 4 * seen.lengths.std() / np.sqrt(2000)
    for states, actions in zip(seen.states, seen.actions, strict=True):
        assert (states[0], states[-1]) == (0, 24)
        assert list(actions) == list(world.expert[states[:-1]])


@pytest.mark.parametrize("size", [2, 5, 19])
def test_the_likelihood_agrees_with_plain_scipy(size):
    """A grid of several blocks takes the solver's path for lattices, which random MDPs do not."""
    world = mdp.GridWorld(size)
    seen, theta = world.demonstrations(10), np.random.default_rng(0).normal(size=2 * size**2) - 1
    model = mdp.Model(reward=world.one_hot, scale=world.one_hot, horizon=90)
    value, gradient = model.likelihood(world, seen)(theta)
    expected_value, expected_gradient = SciPyLikelihood(world, seen, 90)(theta)
    assert value == pytest.approx(expected_value, rel=1e-10)
    assert gradient == pytest.approx(expected_gradient, rel=1e-8, abs=1e-8)


@pytest.mark.parametrize("size", [1, 2.5, 10**6])
def test_unusable_sizes_are_refused(size):
    with pytest.raises(InputError, match=r"size|cells a side"):
        mdp.GridWorld(size)
