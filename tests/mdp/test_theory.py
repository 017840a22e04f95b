"""The paper's examples and theorems."""

import numpy as np
import pytest
from scipy.optimize import brentq, minimize
from scipy.special import softmax

from routechoice import mdp
from tests.support.mdps import graph, occupancy, random_transitions, table

FIGURE_1A = [[1, 2, 3], [4], [4], [4], []]
FIGURE_1B = [[1, 2], [3, 4], [5], [5], [5], []]


def path_probabilities(successors, reward, mu=1.0):
    paths, p = mdp.Policy(graph(successors), reward=reward, mu=mu, horizon=5).likeliest(0, top=9)
    return {tuple(states): each for states, each in zip(paths.states, p, strict=True)}


def figure_1b(mu_1, reward_4=-1.0):
    return path_probabilities(FIGURE_1B, [0, -4, -5, -1, reward_4, 0], [1, mu_1, 1, 1, 1, 1])


def test_figure_1a_gives_each_path_a_third():
    thirds = {(0, middle, 4): 1 / 3 for middle in (1, 2, 3)}
    assert path_probabilities(FIGURE_1A, [0, -5, -5, -5, 0]) == pytest.approx(thirds)


@pytest.mark.parametrize("mu", [1e-9, 0.1, 0.5, 1, 2, 10])
def test_figure_1b_depends_on_the_scale_where_paths_part(mu):
    alone = 1 / (1 + 2**mu)
    shared = (1 - alone) / 2
    expected = {(0, 2, 5): alone, (0, 1, 3, 5): shared, (0, 1, 4, 5): shared}
    assert figure_1b(mu) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("reward", [-4, -2.5, -1, 0])
def test_an_irrelevant_alternative_moves_the_ratio_only_in_gmce(reward):
    gmce, mce = figure_1b(0.5, reward), figure_1b(1.0, reward)
    assert gmce[0, 1, 3, 5] / gmce[0, 2, 5] == pytest.approx((1 + np.exp(2 * reward + 2)) ** -0.5)
    assert mce[0, 1, 3, 5] / mce[0, 2, 5] == pytest.approx(1)


def log_loss(transitions, truth, guess, mu):
    """E[-Σ log G(guess)] under the policy `truth`; at guess = truth, its generalized entropy."""
    return -np.sum(occupancy(transitions, truth) * mu[:, None] * np.log(guess))


@pytest.mark.parametrize("seed", range(20))
def test_theorem_1_no_other_policy_has_more_reward_plus_entropy(seed):
    rng = np.random.default_rng(seed)
    states, actions, horizon = rng.integers(2, 6, 3)
    transitions = random_transitions(rng, states, actions)
    reward, mu = rng.normal(size=(states, actions)), rng.uniform(0.2, 3, states)
    policy = mdp.Policy(mdp.MDP(transitions), reward=reward, mu=mu, horizon=horizon)

    def worth(p):
        return np.sum(occupancy(transitions, p) * reward) + log_loss(transitions, p, p, mu)

    best = table(policy, horizon)
    assert worth(best) == pytest.approx(policy.values[0, 0], abs=1e-11)
    for size in np.repeat([1e-3, 0.1, 3], 20):
        other = softmax(np.log(best) + size * rng.normal(size=best.shape), axis=2)
        assert worth(other) < worth(best)


def test_theorem_2_no_other_prediction_has_a_lower_worst_log_loss():
    rng = np.random.default_rng(0)
    transitions, shape = random_transitions(rng, 3, 2), (3, 3, 2)
    reward, mu = rng.normal(size=(3, 2)), np.array([0.5, 1.0, 2.0])
    gmce = table(mdp.Policy(mdp.MDP(transitions), reward=reward, mu=mu, horizon=3), 3)

    def policy(logits):
        return softmax(logits.reshape(shape), axis=2)

    def surplus(logits):
        """The opponent may use any policy whose expected reward is that of GMCE."""
        chances = occupancy(transitions, policy(logits)) - occupancy(transitions, gmce)
        return np.sum(chances * reward)

    def worst(guess):
        found = minimize(
            lambda logits: -log_loss(transitions, policy(logits), guess, mu),
            np.log(gmce).ravel(),
            constraints={"type": "eq", "fun": surplus},
            options={"ftol": 1e-9, "maxiter": 300},
        )
        assert abs(surplus(found.x)) < 1e-6
        return -found.fun

    entropy = log_loss(transitions, gmce, gmce, mu)
    for _ in range(20):  # GMCE loses the same against every opponent, so that is its worst
        noise, tilt = rng.normal(size=shape), np.log(gmce) - np.log(gmce[..., ::-1])
        lean = brentq(lambda k, a, b: surplus(a + k * b), -50, 50, (noise, tilt), xtol=1e-14)
        assert log_loss(transitions, policy(noise + lean * tilt), gmce, mu) == pytest.approx(
            entropy
        )
    assert worst(gmce) == pytest.approx(entropy, abs=1e-5)
    mce = table(mdp.Policy(mdp.MDP(transitions), reward=reward, horizon=3), 3)
    for guess in (mce, *(policy(np.log(gmce) + 0.2 * rng.normal(size=shape)) for _ in range(3))):
        assert worst(guess) > entropy + 0.01
