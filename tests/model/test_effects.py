"""Penalised link and turn effects."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import routechoice as rc
from routechoice.model.effects import prior
from routechoice.model.effects.prior import CORRELATION
from routechoice.trips.sample import Sample
from tests.support import roads
from tests.support.habits import MCE, REWARD, habitual, simulated, streets

EFFECTS = rc.Model(REWARD, None, effects=True, runs=False, classes=1, nearby=False)


@pytest.fixture(scope="module")
def charmed():
    return simulated(500, charm=1.0)


@pytest.fixture(scope="module")
def fit(charmed):
    return EFFECTS.fit(streets(), charmed, threads=1)


@pytest.mark.parametrize("case", ["mce", "leave-one-out", "static", "horizon"])
def test_the_gradient_by_effects_is_the_slope(case):
    model, named = roads.CASES[case]
    network = roads.random_network(0)
    likelihood = replace(model, effects=True).likelihood(network, roads.random_trips(network, 0))
    count = len(network.links) + len(network.turns)
    theta = np.r_[named, np.random.default_rng(0).normal(0, 0.2, count)]
    assert_allclose(
        likelihood(theta)[1], roads.slopes(lambda x: likelihood(x)[0], theta), atol=1e-4
    )


def test_an_effect_acts_as_a_term_that_marks_its_link_or_turn(charmed):
    network = streets()
    links, turns = len(network.links), len(network.turns)
    marked = rc.build_network(
        network.links.assign(this=np.arange(links) == 7),
        turns=network.turns.assign(that=np.arange(turns) == 30),
    )
    trips = rc.read_trips(charmed.to_frame(), marked)
    effects = np.zeros(links + turns)
    effects[[7, links + 30]] = 0.4, -0.7
    value, slope = EFFECTS.likelihood(network, charmed)(np.r_[-1.5, -1.2, effects])
    terms = rc.Model(f"{REWARD} + this + that", None).likelihood(marked, trips)
    assert_allclose(
        np.r_[value, slope[[0, 1, 2 + 7, 2 + links + 30]]], np.r_[terms([-1.5, -1.2, 0.4, -0.7])]
    )


def test_the_fit_is_the_penalised_optimum(fit, charmed):
    value, slope = EFFECTS.likelihood(streets(), charmed)(fit.estimates.theta)
    assert fit.converged and fit.log_likelihood == pytest.approx(value)
    links, turns = fit.effects().links, fit.effects().turns
    opposite = {name: f"{int(name) ^ 1:03}" for name in links["link_id"]}
    effect = dict(zip(links["link_id"], links["effect"], strict=True))
    effect |= {(left, entered): value for left, entered, value in turns.to_numpy()}
    opposite |= {(a, b): (opposite[b], opposite[a]) for a, b, _ in turns.to_numpy()}
    pull = [
        a
        if opposite[key] == key
        else (a - CORRELATION * effect[opposite[key]]) / (1 - CORRELATION**2)
        for key, a in effect.items()
    ]
    assert_allclose(slope, np.r_[0, 0, fit.specification.penalty * np.array(pull)], atol=0.01)
    assert fit.aic is None and "with effects" in fit.summary()


@pytest.mark.parametrize(("penalty", "factorises"), [(0.5, True), (500, False)])
def test_the_hessian_is_approximated_only_under_a_light_penalty(
    charmed, monkeypatch, penalty, factorises
):
    model, made, make = replace(EFFECTS, penalty=penalty), [], prior.effect_curvature
    monkeypatch.setattr(prior, "effect_curvature", lambda *given: made.append(1) or make(*given))
    found = model.fit(streets(), charmed).estimates
    assert bool(made) == factorises
    monkeypatch.setattr(prior, "_BUSY", np.inf if factorises else 0)
    other = model.fit(streets(), charmed).estimates
    assert found.converged and other.converged
    assert_allclose(found.theta, other.theta, atol=0.01)


def test_parallel_links_and_loops_get_the_same_effects_in_any_order_of_rows():
    network = roads.random_network(3, nodes=5, links=20)
    trips, model = (
        roads.random_trips(network, 0, count=60),
        replace(EFFECTS, reward="time", penalty=1),
    )
    assert network.links.duplicated(["from_node", "to_node"]).any()
    turned = rc.build_network(network.links[::-1])
    one = model.fit(network, trips).effects().links
    other = model.fit(turned, rc.read_trips(trips.to_frame(), turned)).effects().links
    assert_allclose(one["effect"], other["effect"][::-1], atol=1e-3)


def test_effects_find_what_the_terms_leave_out(fit, charmed):
    links = fit.effects().links
    assert links["link_id"].tolist() == streets().link_ids.tolist()
    assert np.corrcoef(links["effect"], streets().links["charm"])[0, 1] > 0.6
    test, plain = simulated(300, seed=1, charm=1.0), MCE.fit(streets(), charmed)
    assert fit.evaluate(test).log_likelihood > plain.evaluate(test).log_likelihood + 100


def test_the_penalty_beats_its_neighbours_on_the_folds(fit, charmed):
    def held_out(factor):
        model = replace(EFFECTS, penalty=factor * fit.specification.penalty)
        return rc.cross_validate(streets(), charmed, model=model).scores.log_likelihood

    assert held_out(1) > max(held_out(0.5), held_out(2)) - 1


def test_trips_that_the_terms_explain_get_a_hard_penalty_and_no_nearby_trips(fit):
    plain = replace(EFFECTS, nearby=True).fit(streets(), simulated(500), threads=1)
    assert plain.specification.penalty >= 8 * fit.specification.penalty
    assert np.abs(plain.estimates.effects).max() < 0.2
    assert "nearby" not in plain.title


def test_the_unit_of_the_weights_changes_nothing():
    trips = simulated(
        150, charm=1.0, one=1 + np.arange(150) % 3, many=100 * (1 + np.arange(150) % 3)
    )
    one, many = (EFFECTS.fit(streets(), trips, weights=name) for name in ("one", "many"))
    assert many.specification.penalty == pytest.approx(100 * one.specification.penalty)
    assert_allclose(many.estimates.theta, one.estimates.theta, atol=1e-3)


def test_gmce_has_the_effects_of_mce_and_terms_from_held_out_folds(charmed):
    mce, network = replace(EFFECTS, penalty=2.0), streets()
    gmce = replace(mce, scale="width")
    fit = gmce.fit(network, charmed)
    assert_allclose(fit.estimates.effects, mce.fit(network, charmed).estimates.effects, atol=0.01)
    assert fit.log_likelihood == pytest.approx(
        gmce.likelihood(network, charmed)(fit.estimates.theta)[0]
    )

    def slope(theta):
        return sum(held_out(np.r_[theta, effects])[1][:3] for held_out, effects in folds)

    folds = [
        (
            gmce.likelihood(network, charmed.select(own)),
            mce.fit(network, charmed.select(~own)).estimates.effects,
        )
        for own in Sample.of(charmed).folds(5) > 0
    ]
    theta = fit.estimates.theta[:3]
    hessian = np.array([(slope(theta - step) - slope(theta)) / 1e-3 for step in np.eye(3) * 1e-3])
    covariance = np.linalg.inv(hessian)
    assert (np.abs(covariance @ slope(theta)) < 0.5 * np.sqrt(np.diag(covariance))).all()


@pytest.mark.parametrize("scale", [None, "active_in + active_out"])
def test_constraints_hold_and_threads_change_nothing(scale):
    model, trips = rc.Model(REWARD, scale, effects=True, runs=False, classes=1), habitual(200)
    fixed = {"time": -2.0} | ({"active_in": 0.1} if scale else {})
    one, two = (
        model.fit(streets(), trips, fixed=fixed, bounds={"link_constant": (None, -4)}, threads=n)
        for n in (1, 2)
    )
    table = one.table().set_index("term")
    assert table["estimate"][table["status"] == "fixed"].to_dict() == fixed
    assert table["estimate"]["link_constant"] <= -4  # far below the truth
    assert one.title == two.title and (one.estimates.theta == two.estimates.theta).all()


@pytest.mark.parametrize("scale", [None, "width"])
def test_running_out_of_iterations_is_told(charmed, scale):
    with pytest.warns(rc.RouteChoiceWarning, match="limit of 6 iterations"):
        fit = replace(EFFECTS, scale=scale, penalty=0.1).fit(streets(), charmed, max_iterations=6)
    assert not fit.converged


def test_from_a_node_the_first_link_earns_its_effect(fit):
    pair = pd.DataFrame({"trip_id": ["p"], "from_node": ["n00"], "to_node": ["n11"]})
    paths = fit.predict(rc.read_pairs(pair, streets()), top=2).to_frame()
    effects, (time, constant) = fit.effects(), fit.estimates.reward
    of_link = effects.links.set_index("link_id")["effect"] + constant
    of_link += time * streets().links.set_index("link_id")["time"]
    of_turn = effects.turns.set_index(["from_link", "to_link"])["effect"]
    first, second = (of_link[path].sum() + of_turn[tuple(path)] for path in paths["path"])
    assert np.log(paths["probability"][0] / paths["probability"][1]) == pytest.approx(
        first - second
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rc.Model(penalty=1), "Add --effects"),
        (lambda: rc.Model(effects=True, penalty=0), "Give a positive one"),
        (lambda: rc.Model(effects=True, penalty=float("nan")), "finite number"),
        (lambda: rc.Model(effects="yes"), "True or False"),
        (lambda: EFFECTS.fit(streets(), simulated(4)), "only 4"),
        (
            lambda: EFFECTS.define(streets(), {"time": -1, "link_constant": -2}),
            "learned from trips",
        ),
        (lambda: MCE.fit(streets(), simulated(50)).effects(), "no effects"),
    ],
)
def test_messages(call, message):
    with pytest.raises(rc.InputError, match=message):
        call()
