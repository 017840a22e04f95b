import json

import numpy as np
import pytest
from pydantic import ValidationError

from routechoice.estimation.estimates import Estimates
from routechoice.estimation.fitting import estimate
from routechoice.estimation.record import EstimatesRecord
from tests.support.logit import Logit, sample


@pytest.fixture(scope="module")
def found():
    logit = Logit(*sample(), f=np.arange(600.0)[:, None] % 2, names="zba")
    return estimate(logit, fixed={"b": -1}, clusters=np.arange(600) % 50)


def test_round_trip_survives_sorted_keys(found):
    saved = json.loads(EstimatesRecord.of(found).model_dump_json())
    assert saved["parameters"] == found.parameters
    assert saved["standard_errors"]["reward"]["b"] is None
    assert (saved["converged"], saved["log_likelihood"]) == (True, found.log_likelihood)
    loaded = EstimatesRecord.model_validate_json(json.dumps(saved, sort_keys=True)).to_estimates()
    np.testing.assert_equal(vars(loaded), vars(found))


def test_a_subclass_adds_fields_and_supplies_the_effects():
    class File(EstimatesRecord):
        effects: list[float]

    found = estimate(Logit(*sample(), effects=2), penalty=1)
    text = File.of(found, effects=found.effects.tolist()).model_dump_json()
    file = File.model_validate_json(text)
    assert (file.to_estimates(file.effects).theta == found.theta).all()


def test_given_coefficients_round_trip():
    text = EstimatesRecord.of(Estimates.given({"a": -1}, {"u": 0.5})).model_dump_json()
    loaded = EstimatesRecord.model_validate_json(text).to_estimates()
    assert loaded.parameters == {"reward": {"a": -1}, "scale": {"u": 0.5}}
    assert loaded.aic is None


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("converged", "yes"),
        ("log_likelihood", float("nan")),
        ("parameters/reward/a", "1.5"),
        ("parameters/reward/a", None),
        ("parameters/reward/new", 1.0),
        ("parameters/scale", {}),
        ("standard_errors/reward/a", -1.0),
        ("estimation/status", ["fixed"]),
        ("estimation/reward_terms", ["z", "z", "a"]),
        ("estimation/covariances/robust", [[1.0]]),
        ("estimation/covariances/robust", (-np.eye(4)).tolist()),
        ("estimation/total_weight", 0.0),
        ("unknown", 1),
    ],
)
def test_refuses_damage(found, path, value):
    saved = part = EstimatesRecord.of(found).model_dump()
    *parents, key = path.split("/")
    for parent in parents:
        part = part[parent]
    part[key] = value
    with pytest.raises(ValidationError):
        EstimatesRecord.model_validate_json(json.dumps(saved))


def test_estimates_cannot_be_changed(found):
    with pytest.raises(ValueError, match="read-only"):
        found.theta[0] = 0
