"""Known answers on the Borlänge trips, worked out by scripts/baseline.py or published."""

import numpy as np
import pytest

import routechoice as rc

NESTED = "nrl_time + nrl_flow + nrl_exits"
THETA = [-3.1, -1.1, -0.5, -6.0, 0.03, 0.45]
POINTS = {
    "mce": (
        rc.Model(scale=None),
        [-2.494, -0.933, -0.411, -4.459],
        -6302.929652,
        [-0.38796, -0.48972, -3.05743, -0.02136],
    ),
    "train": (
        rc.Model(degrees="train"),
        THETA,
        -5295.591052,
        [-73.73115, -171.52589, -362.02437, -14.46002, 633.43153, 707.6942],
    ),
    "leave-one-out": (
        rc.Model(),
        THETA,
        -5827.892694,
        [60.24132, 55.02101, 446.27427, 2.93743, 394.38957, 359.93998],
    ),
    "nested": (
        rc.Model(scale=NESTED),
        [-2.139, -0.748, -0.224, -3.301, 0.341, -0.581, -0.092],
        -6236.951817,
        [232.41704, 348.61004, 622.2112, 14.76359, 41.46851, 21.22791, 3531.96105],
    ),
}
# The log-likelihoods of the training and the test trips, and the three metrics.
FITS = {
    "mce": (-4894.83, -1409.1151, 0.7453, 0.5027, 0.4415),
    "leave-one-out": (-4555.26, -1300.61, 0.7632, 0.5273, 0.4008),
    "train": (-3847.72, -1630.6759, 0.7591, 0.5109, 0.5109),
    "pooled": (-3848.05, -1074.7812, 0.771, 0.5301, 0.4197),
}


@pytest.fixture(scope="module")
def network(data):
    return rc.read_network(data / "borlange/csv")


@pytest.fixture(scope="module")
def trips(data, network):
    names = "trips", "train", "test"
    return {name: rc.read_trips(data / f"borlange/csv/{name}.csv", network) for name in names}


@pytest.mark.parametrize("name", POINTS)
def test_log_likelihood_and_gradient(network, trips, name):
    model, theta, value, gradient = POINTS[name]
    likelihood = model.likelihood(network, trips["trips"])
    for _ in ("cold", "from a point nearby"):
        found = likelihood(np.array(theta))
        assert found[0] == pytest.approx(value, abs=1e-4)
        assert found[1] == pytest.approx(gradient, abs=1e-3)
        likelihood(1.02 * np.array(theta))


@pytest.mark.parametrize("degrees", ["leave-one-out", "train", "pooled"])
def test_fits_from_the_default_start(network, trips, degrees):
    comparison = rc.compare(network, trips["train"], trips["test"], degrees=degrees)
    for column, name in (("mce", "mce"), ("gmce", degrees)):
        found = comparison.to_dict()[column]
        metrics = [found[m] for m in ("avg_matching", "matching_90", "best_path_probability")]
        assert comparison.fits[column].converged
        assert found["train_log_likelihood"] == pytest.approx(FITS[name][0], abs=0.1)
        assert found["log_likelihood"] == pytest.approx(FITS[name][1], abs=0.1)
        assert metrics == pytest.approx(FITS[name][2:], abs=0.005)
    assert ("leak" in comparison.summary()) == (degrees == "pooled")


def test_robust_standard_errors(network, trips):
    """The known ones are from central differences of the baseline, at its optimum."""
    errors = rc.Model(scale=None).fit(network, trips["trips"]).standard_errors["reward"]
    assert [*errors.values()] == pytest.approx([0.097973, 0.02972, 0.012703, 0.114004], abs=5e-6)


def test_the_original_files_give_the_same_likelihood(data):
    network = rc.read_network(data / "borlange/original")
    observed = rc.read_trips(data / "borlange/original/observationsForEstimBAI.txt", network)
    model, theta, value, _ = POINTS["leave-one-out"]
    assert model.likelihood(network, observed)(theta)[0] == pytest.approx(value, abs=1e-4)


def test_nested_recursive_logit_reaches_its_optimum(network, trips):
    fit = rc.Model(scale=NESTED).fit(network, trips["trips"])
    assert fit.converged and fit.log_likelihood == pytest.approx(-6187.92, abs=0.01)


def test_link_size(network, trips):
    given = {"travel_time": -2.5, "left_turn": -1, "link_constant": -0.4, "u_turn": -20}
    model = rc.Model(" + ".join([*given, "link_size"]), None, link_size=given)
    value, _ = model.likelihood(network, trips["trips"])([-3.060, -1.057, -0.353, -4.431, -0.227])
    assert value == pytest.approx(-6045.00, abs=0.01)


def test_effects_predict_the_test_trips(network, trips):
    fit = rc.Model(effects=True).fit(network, trips["train"])
    scores = fit.evaluate(trips["test"])
    assert fit.converged and scores.log_likelihood > -660
    assert scores.avg_matching > 0.845 and scores.matching_90 > 0.68


def test_weak_costs_with_large_scales_have_no_finite_values(network, trips):
    likelihood = rc.Model(degrees="train").likelihood(network, trips["trips"])
    with pytest.raises(rc.NoFiniteValuesError, match="scale coefficients smaller"):
        likelihood([-2.494, -0.933, -0.411, -4.459, 0.03, 0.45])


def test_a_coefficient_that_runs_off_gets_no_standard_error(data):
    """The simulated trips make a U-turn only where there is no other way."""
    network = rc.read_network(data / "borlange/original")
    simulated = rc.read_trips(data / "borlange/original/SyntheticObservations.txt", network)
    with pytest.warns(rc.RouteChoiceWarning, match="u_turn"):
        fit = rc.Model(scale=None).fit(network, simulated)
    assert fit.standard_errors["reward"]["u_turn"] is None
    assert fit.standard_errors["reward"]["travel_time"] > 0
