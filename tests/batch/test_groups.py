import numpy as np
import pytest

import routechoice as rc
from tests.support.batches import REWARD, network, trips
from tests.support.streets import paths

MCE = rc.Model(REWARD, None)
GROUPS = {f"{x}{y}": "west" if x < "c" else "east" for x in "abcde" for y in range(4)}


def test_each_group_gets_the_fit_of_its_own_trips():
    options = {"fixed": {"left_turn": -0.5}, "weights": "weight", "threads": 1}
    table = rc.fit_each(network(), trips(), model=rc.Model(REWARD), groups=GROUPS, **options)
    assert list(table["group"].unique()) == ["west", "east"]
    for name, rows in table.groupby("group"):
        own = trips().select([GROUPS[path[-1][3:]] == name for path in paths(trips())])
        fit = rc.Model(REWARD).fit(network(), own, **options)
        assert set(rows["trips"]) == {len(own)}
        assert set(rows["log_likelihood"]) == {fit.log_likelihood}
        for column in ("term", "estimate", "standard_error"):
            np.testing.assert_array_equal(rows[column], fit.table()[column])


def test_without_groups_each_destination_is_one_and_a_small_one_is_reported():
    some = trips().select(np.arange(50))
    table = rc.fit_each(network(), some, model=MCE, threads=1).drop_duplicates("group")
    ends = [path[-1][3:] for path in paths(some)]
    assert dict(zip(table["group"], table["trips"], strict=True)) == {
        end: ends.count(end) for end in ends
    }
    small = table[table["trips"] <= 2]
    assert len(small) and set(small["status"]) == {"not fitted"}
    assert small["reason"].str.contains("Too few trips: 3").all() and small["estimate"].isna().all()


def test_trips_in_no_group_are_counted_and_an_empty_group_keeps_its_row():
    with pytest.warns(rc.RouteChoiceWarning, match="of the 240 trips .* are in no group"):
        table = rc.fit_each(network(), trips(), model=MCE, groups={"c1": "c", "j3": "j"}, threads=1)
    assert list(table["group"]) == ["c", "c", "j"]
    assert table.iloc[-1][["trips", "status"]].tolist() == [0, "not fitted"]


@pytest.mark.parametrize(
    "options",
    [{"fixed": {"toll": 1}}, {"start": {"toll": 1}}, {"clusters": "toll"}, {"weights": "toll"}],
)
def test_a_fault_that_all_groups_share_is_an_error_and_no_table(options):
    with pytest.raises(rc.InputError, match="toll"):
        rc.fit_each(network(), trips(), model=MCE, **options)
