from collections import Counter

import numpy as np
import pandas as pd
import pytest

import routechoice as rc
from tests.support import roads
from tests.support.roads import CASES, REWARD, Plain, paths_of, trips_along


def defined(case, seed):
    """A model with training trips, a held-out trip, and the plain answers towards its end."""
    (model, theta), network = CASES[case], roads.random_network(seed)
    train, trip = roads.random_trips(network, seed), trips_along(network, [range(5)], "new")
    terms = [*REWARD.split(" + "), *(model.scale.split(" + ") if model.scale else [])]
    fit = model.define(network, dict(zip(terms, theta, strict=True)), train)
    return fit, trip, Plain(network, model, theta, range(5), paths_of(train))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("case", CASES)
def test_enumerated_paths_have_their_probabilities_and_the_decoder_ranks_them(case, seed):
    fit, trip, plain = defined(case, seed)
    paths, expected = zip(*plain.paths_from(0, 1e-7), strict=True)
    scored = fit.evaluate(trips_along(fit.network, paths, "path")).per_trip["log_likelihood"]
    assert np.exp(scored).tolist() == pytest.approx(expected, rel=1e-6)
    assert np.exp(scored).sum() == pytest.approx(1, abs=2e-3)

    predicted = fit.predict(trip, top=3)
    assert predicted.probability.tolist() == pytest.approx(expected[:3], rel=1e-6)
    assert paths_of(predicted)[0] == paths[0]
    assert np.exp([*map(plain.log_p, paths_of(predicted))]) == pytest.approx(expected[:3])


def test_under_mce_a_path_is_as_likely_as_its_reward_says():
    fit, trip, _ = defined("mce", 4)
    predicted, links = fit.predict(trip, top=20), fit.network.links
    reward = links[["time", "toll"]].to_numpy() @ roads.BETA
    odds = np.exp([reward[list(path[1:])].sum() for path in paths_of(predicted)])
    assert predicted.probability / predicted.probability[0] == pytest.approx(odds / odds[0])


@pytest.mark.parametrize("case", ["mce", "leave-one-out", "static", "horizon"])
def test_simulated_trips_follow_the_probabilities(case):
    fit, trip, plain = defined(case, 2)
    simulated = fit.simulate(trip, repeat=4000, seed=3)
    counts = Counter(paths_of(simulated))
    for path, p in plain.paths_from(0, 0.01):
        assert abs(counts[path] - 4000 * p) < 4 * np.sqrt(4000 * p * (1 - p)) + 1
    assert simulated.attributes["simulated"].all()
    assert paths_of(fit.simulate(trip, repeat=4000, seed=3, threads=1)) == paths_of(simulated)


@pytest.fixture
def fork():
    rows = [("007", "a", "b", 1), ("7", "a", "b", 2), ("A 1", "b", "c", 1), ("x", "d", "c", 1)]
    network = rc.build_network(pd.DataFrame(rows, columns=["link_id", "from_node", "to_node", "t"]))
    return rc.Model("t", None).define(network, {"t": -1})


def test_from_a_node_the_first_link_is_chosen_and_paid_for(fork):
    pairs = rc.read_pairs(pd.DataFrame({"from_node": ["a"], "to_node": ["c"]}), fork.network)
    frame = fork.predict(pairs, top=5).to_frame()
    assert frame["path"].tolist() == [["007", "A 1"], ["7", "A 1"]]
    assert frame["probability"].tolist() == pytest.approx([np.e / (1 + np.e), 1 / (1 + np.e)])


def test_an_unreachable_destination_is_named_or_listed(fork):
    ends = pd.DataFrame({"trip_id": ["fine", "lost"], "from_node": ["a", "d"], "to_node": "b"})
    pairs = rc.read_pairs(ends, fork.network)
    with pytest.raises(rc.InputError, match=r'"lost" cannot reach node "b" from node "d".*skip'):
        fork.predict(pairs)
    with pytest.warns(rc.RouteChoiceWarning, match='skipped: "lost"'):
        paths = fork.predict(pairs, unreachable="skip")
    assert (list(paths.ids), paths.unreachable) == (["fine"], ("lost",))


def test_values_too_large_for_probabilities_are_refused():
    network = roads.random_network(0)
    fit = rc.Model("time", None).define(network, {"time": -1e17})
    with pytest.raises(rc.InputError, match="rounding swamps"):
        fit.predict(roads.random_trips(network, 0))


def test_training_trips_are_recognised():
    fit, *_ = defined("leave-one-out", 0)
    with pytest.warns(rc.RouteChoiceWarning, match="25 of the 25 trips .* are training trips"):
        fit.evaluate(roads.random_trips(fit.network, 0))


@pytest.mark.parametrize("scale", [None, "width"])
def test_a_fit_recovers_the_parameters_that_simulated_its_trips(scale):
    network, model = roads.random_network(5, nodes=20, links=60), rc.Model(REWARD, scale)
    true = {"time": -2.0, "toll": 0.5} | ({"width": 0.4} if scale else {})
    trips = model.define(network, true).simulate(roads.random_trips(network, 5, 200), repeat=20)
    fit = model.fit(network, trips)
    table = fit.table().set_index("term")
    assert fit.converged and (table["standard_error"] < 0.1).all()
    assert (abs(table["estimate"] - pd.Series(true)) < 3.5 * table["standard_error"]).all()
