import numpy as np
import pandas as pd
import pytest

import routechoice as rc
from routechoice.demo.taxis import draw_pairs
from routechoice.demo.town import make_town
from routechoice.model.design import Design
from routechoice.model.likelihood import RoadLikelihood
from routechoice.parallel.executor import Executor
from routechoice.solver.stationary.fixed_point import FixedPoint
from routechoice.solver.stationary.general import General
from routechoice.trips.sample import Sample
from tests.support import roads
from tests.support.roads import CASES, REWARD, trips_along


def on_engine(engine, model, network, trips, threads=1):
    design = Design.of(model, network)
    return RoadLikelihood(design, Sample.of(trips), Executor(threads), engine=engine)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("case", CASES)
def test_trips_score_as_the_equations_say_and_the_gradient_is_the_slope(case, seed):
    (model, theta), network = CASES[case], roads.random_network(seed)
    trips, theta = roads.random_trips(network, seed), np.array(theta)
    likelihood = model.likelihood(network, trips, threads=1)
    expected = roads.plain_log_likelihoods(network, model, theta, roads.paths_of(trips))
    assert likelihood.per_trip(theta) == pytest.approx(expected, abs=1e-7)
    assert likelihood.evaluate(theta).per_trip == pytest.approx(expected, abs=1e-7)
    slopes = roads.slopes(lambda at: likelihood(at)[0], theta, 1e-4)
    assert likelihood(theta)[1] == pytest.approx(slopes, rel=1e-5, abs=1e-4)


@pytest.mark.parametrize("seed", range(20))
def test_every_engine_gives_the_same_answer(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    network = roads.random_network(seed, nodes=30, links=80)
    trips = roads.random_trips(network, seed, count=150, longest=15)
    model = CASES[("mce", "leave-one-out", "train", "to a link")[seed % 4]][0]
    theta = np.r_[rng.uniform(-4, -2.5), -0.5, rng.uniform(-0.2, 0.1, 2 if model.scale else 0)]
    expected = on_engine("general", model, network, trips).evaluate(theta)
    monkeypatch.delattr(General, "evaluate")  # so that nothing falls back on it
    found = on_engine("auto", model, network, trips).evaluate(theta)
    assert found.per_trip == pytest.approx(expected.per_trip, abs=1e-6)
    assert found.gradient == pytest.approx(expected.gradient, rel=1e-6, abs=1e-6)


@pytest.fixture(scope="module")
def town():
    network = make_town(2500)
    true = rc.Model("travel_time + link_constant", None)
    true = true.define(network, {"travel_time": -12, "link_constant": -2})
    return network, true.simulate(draw_pairs(network, 400, 120, kilometres=0.5), seed=1)


@pytest.mark.parametrize("scale", [None, "active_in + active_out", "main_road + centre"])
def test_the_number_of_threads_changes_no_bit(town, scale):
    model = rc.Model("travel_time + link_constant", scale)
    theta = np.array([-11, -2.2, 0.1, -0.1][: 4 if scale else 2])
    answers = []
    for threads in (1, 2, 5):
        likelihood = model.likelihood(*town, threads=threads)
        answers.append([np.r_[likelihood(theta * step)].tolist() for step in (1, 1.01, 1.02)])
    assert answers[0] == answers[1] == answers[2]


def test_working_in_regions_changes_nothing_and_is_checked(town):
    model, theta = rc.Model("travel_time + link_constant", "main_road"), np.array([-14, -3, 0.1])
    likelihood = model.likelihood(*town, threads=1)
    likelihood(theta)
    solver = likelihood._problems[0].solver
    assert isinstance(solver, FixedPoint) and solver.general.has_regions
    whole = model.likelihood(*town, threads=1)(theta * 0.95)
    assert np.r_[likelihood(theta * 0.95)] == pytest.approx(np.r_[whole], abs=1e-6)
    assert likelihood.confirm(theta * 0.95)


@pytest.mark.parametrize("scale", [None, "active_in + active_out"])
def test_a_trip_too_long_for_doubles_does_not_underflow(scale):
    """At each of 400 forks the quicker of two parallel links is taken, so z is about e^-2000."""
    forks = np.repeat(np.arange(401), 2)
    links = {"from_node": forks, "to_node": forks + 1, "time": np.tile([5.0, 6.0], 401)}
    network = rc.build_network(pd.DataFrame({"link_id": np.arange(802), **links}))
    trips = trips_along(network, [np.arange(0, 802, 2)] * 2 + [np.arange(796, 802, 2)])
    theta = np.array([-1.0, 0, 0][: 3 if scale else 1])
    value, gradient = rc.Model("time", scale).likelihood(network, trips)(theta)
    assert value == pytest.approx(-802 * np.log1p(np.exp(-1)))
    assert gradient[0] == pytest.approx(-802 / (1 + np.e))


def test_a_paying_loop_that_no_trip_can_use_spoils_nothing():
    rows = [
        (1, "a", "b", 1),
        (2, "b", "c", 1),
        (3, "b", "c", 2),
        (4, "b", "d", 1),
        (5, "d", "d", -3),
    ]
    network = rc.build_network(pd.DataFrame(rows, columns=["link_id", "from_node", "to_node", "t"]))
    value, _ = rc.Model("t", None).likelihood(network, trips_along(network, [[0, 1]]))([-1.0])
    assert value == pytest.approx(-np.log1p(np.exp(-1)))


@pytest.mark.parametrize("case", ["mce", "leave-one-out", "static"])
def test_parameters_without_finite_values_are_named_and_leave_no_trace(case):
    (model, theta), network = CASES[case], roads.random_network(0)
    likelihood = model.likelihood(network, roads.random_trips(network, 0))
    before = likelihood(theta)[0]
    with pytest.raises(rc.NoFiniteValuesError, match=r"time = -0\.05, .*more negative"):
        likelihood([-0.05, 0, *theta[2:]])
    assert likelihood(theta)[0] == pytest.approx(before, abs=1e-8)


def test_a_long_horizon_is_the_fixed_point():
    network, theta = roads.random_network(1), np.array([*roads.BETA, 0.3])
    trips = roads.random_trips(network, 1)
    fixed, finite = (
        np.r_[rc.Model(REWARD, "width", horizon=horizon).likelihood(network, trips)(theta)]
        for horizon in (None, 80)
    )
    assert finite == pytest.approx(fixed, abs=1e-7)


def test_a_trip_longer_than_the_horizon_is_named():
    network = roads.random_network(0)
    with pytest.raises(rc.InputError, match=r'"t1" makes 4 choices.*horizon of at least 4'):
        rc.Model(REWARD, None, horizon=3).likelihood(network, trips_along(network, [[0], range(4)]))
