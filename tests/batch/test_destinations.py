import pandas as pd
import pytest

import routechoice as rc
from routechoice.batch.destinations import read_destinations, read_groups
from tests.support.batches import gps, network, trips
from tests.support.streets import links_of, paths


def test_trips_are_selected_by_their_last_node_or_link():
    last = dict(zip(trips().ids, (path[-1] for path in paths(trips())), strict=True))
    by_node = rc.to_destinations(trips(), ["c1", "a2"])
    assert list(by_node.ids) == [name for name, link in last.items() if link[3:] in ("c1", "a2")]
    by_link = rc.to_destinations(trips(), "d1-c1", destination="link")
    assert list(by_link.ids) == [name for name, link in last.items() if link == "d1-c1"]


def test_pairs_are_selected_by_the_end_that_they_name():
    ends = {"from_node": "a0", "to_link": ["b1-c1", "", ""], "to_node": ["", "c1", "d2"]}
    pairs = rc.read_pairs(pd.DataFrame(ends), network())
    assert list(rc.to_destinations(pairs, ["b1-c1", "d2"]).ids) == ["1", "3"]


def test_traces_are_selected_by_where_their_last_trip_ends():
    matches = rc.match(network(), rc.read_traces(gps()), max_jump=500, min_share=0.1, threads=1)
    chosen = rc.to_destinations(matches, ["c1", "j0"])
    assert list(chosen.quality["trace_id"]) == list(chosen.traces.ids) == ["t0", "t2", "t5"]
    ways = "a0 b0 c0 c1", "a1 b1 c1", "a3 b3 c3", "h0 i0 j0"
    assert paths(chosen.trips) == list(map(links_of, ways))
    assert len(chosen.fate) == len(chosen.traces.xy)


@pytest.mark.parametrize(
    ("ids", "message"),
    [(["c1", "C9"], 'has no node "C9"'), ([], "is empty"), (["j3"], 'Nothing .* ends at "j3"')],
)
def test_destinations_that_select_nothing_are_refused(ids, message):
    with pytest.raises(rc.InputError, match=message):
        rc.to_destinations(trips(), ids)


def test_a_destination_without_trips_among_others_is_named():
    with pytest.warns(rc.RouteChoiceWarning, match='ends at "j3"'):
        assert len(rc.to_destinations(trips(), ["c1", "j3"]))


def test_tables_keep_ids_as_text(tmp_path):
    (file := tmp_path / "groups.csv").write_text("Node ID;group\n007;01\n7;north\n7;north\n")
    assert read_destinations(file) == ["007", "7", "7"]
    assert read_groups(file) == {"007": "01", "7": "north"}


def test_a_destination_in_two_groups_is_refused(tmp_path):
    (file := tmp_path / "groups.csv").write_text("destination,group\n7,north\n7,south\n")
    with pytest.raises(rc.InputError, match=r"row 3.*two groups"):
        read_groups(file)
