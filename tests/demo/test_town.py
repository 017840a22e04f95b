import numpy as np
import pytest
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import routechoice as rc
from routechoice.demo.taxis import draw_pairs
from routechoice.demo.town import make_town
from tests.support.reports import grid


@pytest.fixture(scope="module")
def town():
    return make_town()


def components(town, kept=slice(None)):
    ends, nodes = (town.from_node[kept], town.to_node[kept]), len(town.node_ids)
    graph = coo_array((np.ones(len(ends[0])), ends), (nodes, nodes))
    return np.bincount(connected_components(graph, connection="strong")[1])


def test_the_town_has_a_hierarchy_of_streets_some_one_way(town):
    classes = town.links.groupby("road_class")["speed"].agg(["size", "mean"])
    assert len(town.links) == pytest.approx(7000, rel=0.01)
    assert classes["mean"].is_monotonic_decreasing and classes["size"].idxmax() == "local"
    ends = set(zip(town.from_node, town.to_node, strict=True))
    one_way = [(b, a) not in ends for a, b in zip(town.from_node, town.to_node, strict=True)]
    assert one_way == town.links["one_way"].astype(bool).tolist() and 0.02 < np.mean(one_way) < 0.2


def test_the_town_is_connected_but_only_by_its_bridges(town):
    assert len(components(town)) == 1
    banks = np.sort(components(town, town.links["bridge"].to_numpy() == 0))[-2:]
    assert banks.min() > len(town.node_ids) / 3


def test_streets_meet_only_at_junctions(town):
    assert shapely.STRtree(town.geometry).query(town.geometry, "crosses").size == 0


def test_the_seed_decides_the_town():
    first, again, other = (make_town(600, seed).links for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)


def test_pairs_use_each_destination_and_go_somewhere(town):
    pairs = draw_pairs(town, 300, 40)
    assert len(pairs) == 300 and len(set(pairs.to_node)) == 40
    assert (town.to_node[pairs.from_link] != pairs.to_node).all()


def test_impossible_wishes_are_refused(town):
    with pytest.raises(rc.InputError, match="at least 500 links"):
        make_town(10)
    with pytest.raises(rc.InputError, match="Ask for 1 to 10,"):
        draw_pairs(town, 10, 11)
    with pytest.raises(rc.InputError, match="no coordinates"):
        draw_pairs(grid(coordinates=False))
