import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.special import logsumexp

from routechoice import InputError, NoFiniteValuesError, mdp
from tests.support.mdps import graph, random_transitions

HORIZON = 8
THETA = np.array([1.0, -0.5, 0.6])


@pytest.fixture(scope="module")
def case():
    rng = np.random.default_rng(0)
    transitions = random_transitions(rng, 7, 3)
    world = mdp.MDP(transitions, terminal=[3])
    features, scale = rng.normal(size=(7, 3, 2)), rng.uniform(-1, 1, size=(7, 1))
    truth = mdp.Policy(
        world, reward=features @ THETA[:2], mu=np.exp(scale @ THETA[2:]), horizon=HORIZON
    )
    return world, transitions, features, scale, truth.sample(rng.integers(7, size=2000), seed=1)


def assert_exact_gradient(likelihood, theta):
    steps = 1e-6 * np.eye(len(theta))
    slopes = [(likelihood(theta + h)[0] - likelihood(theta - h)[0]) / 2e-6 for h in steps]
    assert likelihood(theta)[1] == pytest.approx(slopes, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize(("link", "to_mu"), [("exp", np.exp), ("linear", lambda f: 1 + f)])
def test_the_likelihood_is_that_of_algorithm_1(case, link, to_mu):
    world, transitions, features, scale, seen = case
    seen = mdp.Trajectories(world, seen.states[:40], seen.actions[:40], weights=np.arange(40) / 9)
    mu, value, log_p = to_mu(scale @ THETA[2:]), np.zeros(7), []
    for _ in range(HORIZON):
        y = (features @ THETA[:2] + transitions @ value) / mu[:, None]
        value = np.where(np.arange(7) == 3, 0, mu * logsumexp(y, axis=1))
        log_p.insert(0, y - logsumexp(y, axis=1, keepdims=True))
    each = [
        np.array(log_p)[np.arange(len(actions)), states[:-1], actions].sum()
        for states, actions in zip(seen.states, seen.actions, strict=True)
    ]
    model = mdp.Model(reward=features, scale=scale, horizon=HORIZON, scale_link=link)
    assert model.likelihood(world, seen)(THETA)[0] == pytest.approx(seen.weights @ each, rel=1e-12)
    assert_exact_gradient(model.likelihood(world, seen), THETA)


def test_a_fit_recovers_simulated_parameters(case):
    world, _, features, scale, seen = case
    fit = mdp.Model(reward=features, scale=scale, horizon=HORIZON).fit(world, seen)
    table = fit.table()
    assert fit.converged
    assert (table.standard_error < 0.05).all()
    assert (abs(table.estimate - THETA) < 3 * table.standard_error).all()
    assert fit.evaluate(seen).log_likelihood == pytest.approx(fit.log_likelihood)
    assert pickle.loads(pickle.dumps(fit)).evaluate(seen) == fit.evaluate(seen)
    mce = mdp.Model(reward=features, horizon=HORIZON).fit(world, seen)
    assert fit.likelihood_ratio(mce).p_value < 1e-6


def test_non_linear_rewards_and_scales(case):
    world, _, features, scale, seen = case
    reward = mdp.Differentiable(
        lambda w: features @ np.sinh(w),
        lambda w, g: np.tensordot(g, features) * np.cosh(w),
        [0.1, 0.1],
    )
    cubic = mdp.Differentiable(lambda w: scale @ w**3, lambda w, g: g @ scale * 3 * w**2, [0.5])
    model = mdp.Model(reward=reward, scale=cubic, horizon=HORIZON)
    assert_exact_gradient(model.likelihood(world, seen.select(slice(30))), THETA)
    linear = mdp.Model(reward=features, scale=scale, horizon=HORIZON).fit(world, seen)
    fit = model.fit(world, seen)
    assert fit.reward == pytest.approx(linear.reward, abs=1e-4)
    assert fit.mu == pytest.approx(linear.mu, abs=1e-4)


def test_features_give_one_likelihood_in_every_form(case):
    world, *_, seen = case
    by_state = np.array([[k % 2, k / 3] for k in range(7)])
    by_pair = np.repeat(by_state, 3, axis=0)
    frame = pd.DataFrame({"odd": by_state[:, 0] == 1, "third": by_state[:, 1]})
    forms = by_state.tolist(), by_pair, by_pair.reshape(7, 3, 2), sp.coo_matrix(by_pair), frame
    found = [mdp.Model(reward=form, horizon=HORIZON).likelihood(world, seen) for form in forms]
    assert found[-1].reward_terms == ("odd", "third")
    for other in found[1:]:
        assert np.r_[other([1, -1])] == pytest.approx(np.r_[found[0]([1, -1])])


def test_a_penalised_fit_balances_gradient_and_penalty():
    world = mdp.GridWorld(3)
    seen = world.demonstrations(50)
    model = mdp.Model(reward=world.one_hot, scale=world.one_hot, horizon=40)
    fit = model.fit(world, seen, penalty=2.0, fixed={"scale.0,0": 0.0}, standard_errors=False)
    theta = fit.table().estimate.to_numpy()
    imbalance = model.likelihood(world, seen)(theta)[1] - 2 * theta
    assert fit.converged
    assert fit.mu[0] == 1
    assert np.delete(imbalance, 9) == pytest.approx(0, abs=1e-3)


def test_a_weak_penalty_converges_from_the_default_start():
    """From θ = 0 with μ free at once, this search is still far off after 5,000 iterations."""
    world = mdp.GridWorld()
    seen, _ = world.demonstrations(200, seed=2).split(0.2, 2)
    model = mdp.Model(reward=world.one_hot, scale=world.one_hot, horizon=50)
    fit = model.fit(
        world,
        seen,
        penalty=0.01,
        fixed={"scale.0,0": 0.0},
        standard_errors=False,
        max_iterations=400,
    )
    assert fit.converged
    assert fit.log_likelihood > -1


def test_memory_does_not_grow_with_the_parameters():
    world = mdp.GridWorld(30)
    seen, peaks = world.demonstrations(5), []
    for features in (np.ones((900, 1)), np.ones((900, 1)), world.one_hot):  # the first compiles
        likelihood = mdp.Model(reward=features, horizon=300).likelihood(world, seen)
        tracemalloc.start()
        likelihood(np.full(len(likelihood.reward_terms), -1.0))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.05 * peaks[1]


def test_a_scale_that_is_not_positive_names_its_state(case):
    world, _, features, _, seen = case
    model = mdp.Model(reward=features, scale=np.eye(7)[:, [5]], horizon=8, scale_link="linear")
    with pytest.raises(NoFiniteValuesError, match="μ is -1 at state 5"):
        model.likelihood(world, seen)([0, 0, -2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 1}, r"Trajectory 0 has 2 actions, but the horizon is 1.*at least 2"),
        ({"horizon": 0}, "horizon is 0"),
        ({"horizon": 10**9}, "over the limit"),
        ({"reward": np.ones((7, 1))}, r"reward has the shape \(7,\)"),
        ({"scale": np.ones((5, 1))}, r"scale has the shape \(5,\)"),
        ({"reward": [[1.0], [np.nan], [0.0]]}, '"x0" is nan in row 1'),
        ({"reward": [1.0, 2.0, 3.0]}, "two axes"),
        ({"reward": "length"}, "real numbers"),
        ({"scale_link": "log"}, "no scale link"),
        ({"reward": mdp.Differentiable(lambda w: np.ones(3), lambda w, g: g, [0])}, "`vjp` ret"),
        ({"reward": mdp.Differentiable(lambda w: [0, np.inf, 0], None, [0])}, "state 1, action 0"),
    ],
)
def test_a_bad_model_is_named(options, message):
    world = graph([[1, 2], [2, 0], []])
    seen = mdp.Trajectories(world, [[0, 1, 2]], [[0, 0]])
    with pytest.raises(InputError, match=message):
        mdp.Model(**{"reward": np.ones((3, 1)), "horizon": 4} | options).fit(world, seen)


@pytest.mark.parametrize(
    ("names", "message"), [(["a"], "1 names for 2"), (["a", "a"], 'named "a"')]
)
def test_names_must_fit_the_parameters(names, message):
    with pytest.raises(InputError, match=message):
        mdp.Linear(np.eye(2), names=names)
