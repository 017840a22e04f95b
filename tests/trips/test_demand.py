import pandas as pd
import pytest

import routechoice as rc
from tests.support.formats import TNTP


def line(**nodes):
    """The nodes 1 to 4 in a row, with these attributes."""
    links = pd.DataFrame({"from_node": [1, 2, 3], "to_node": [2, 3, 4]})
    places = pd.DataFrame({"node_id": [1, 2, 3, 4], "x": [0, 0.01, 0.02, 0.03], "y": 0} | nodes)
    return rc.build_network(links, nodes=places)


def rows(demand):
    ids = demand.pairs.network.node_ids
    ends = ids[demand.pairs.from_node], ids[demand.pairs.to_node]
    return list(zip(*ends, demand.amounts, strict=True))


def zones(origin, destination):
    return pd.DataFrame({"o_zone_id": [origin], "d_zone_id": [destination], "volume": [3]})


def test_node_pairs_as_a_spreadsheet_saves_them(tmp_path):
    text = "Morning peak\nFrom Node;To Node;Trips;purpose\n1;4;2,5;work\n2;2;0;shop\n1;4;1;shop\n"
    (tmp_path / "demand.csv").write_text(text)
    demand = rc.read_demand(tmp_path / "demand.csv", line())
    assert rows(demand) == [("1", "4", 2.5), ("2", "2", 0), ("1", "4", 1)]
    assert demand.select(demand.pairs.attributes["purpose"] == "shop").total == 1
    assert demand.pairs.table.where(2).endswith("row 5")


@pytest.mark.parametrize(
    ("nodes", "pair", "ends"),
    [
        ({}, (1, 4), ("1", "4")),
        ({"zone_id": [None, 4, 1, None]}, (4, 1), ("2", "3")),
        ({"zone_id": list("AABB"), "node_type": ["", "Centroid"] * 2}, ("A", "B"), ("2", "4")),
        ({"zone_id": [1, 1, 3, 3]}, (1, 3), ("1", "3")),
        ({"zone_id": [1, 1, 0, 0]}, (1, 4), ("1", "4")),
    ],
)
def test_a_zone_is_its_centroid(nodes, pair, ends):
    assert rows(rc.read_demand(zones(*pair), line(**nodes))) == [(*ends, 3)]


@pytest.mark.parametrize(
    ("demand", "nodes", "message"),
    [
        (zones(8, 9), {}, 'row 1: o_zone_id "8" has no centroid.*"8", "9"'),
        (zones(1, 4), {"zone_id": [4, 4, 1, 1]}, "has no centroid"),
        (zones(1, 4).assign(volume=-1), {}, "below zero"),
        (zones(1, 4).assign(volume=None), {}, "volume is empty"),
        (zones(1, 4).assign(total=1), {}, "could hold the number of trips"),
        (zones(1, 4).drop(columns="volume"), {}, 'no column "amount"'),
        (zones(1, 4)[:0], {}, "no pairs"),
    ],
)
def test_bad_demand_is_named(demand, nodes, message):
    with pytest.raises(rc.InputError, match=message):
        rc.read_demand(demand, line(**nodes))


def test_columns_can_be_mapped():
    frame = pd.DataFrame({"a": [1], "b": [3], "cars": [7]})
    columns = {"from_zone": "a", "to_node": "b", "amount": "cars"}
    assert rows(rc.read_demand(frame, line(), columns=columns)) == [("1", "3", 7)]


def test_tntp_trips(tmp_path):
    path, text = tmp_path / "Town_trips.tntp", TNTP["Town_trips.tntp"]
    path.write_text(text)
    assert rows(rc.read_demand(path, line())) == [("1", "1", 0), ("1", "2", 10), ("2", "1", 2.5)]
    path.write_text(text.removesuffix("1:2.5;\n"))
    with pytest.warns(rc.RouteChoiceWarning, match="12.5 but holds 10"):
        rc.read_demand(path, line())
    path.write_text(text.replace("1:2.5", "1 2.5"))
    with pytest.raises(rc.InputError, match=r'row 8: "1 2\.5" is not'):
        rc.read_demand(path, line())


@pytest.mark.filterwarnings("ignore:.*they are in ft")
def test_lima_s_zones_are_node_ids(data):
    demand = rc.read_demand(data / "gmns/lima/demand.csv", rc.read_network(data / "gmns/lima"))
    expected = pd.read_csv(data / "gmns/lima/demand.csv", dtype={"orig_taz": str, "dest_taz": str})
    assert rows(demand) == list(expected.itertuples(index=False, name=None))
    assert demand.total == 32_041


@pytest.mark.parametrize(
    ("name", "total"), [("SiouxFalls", 360_600), ("ChicagoSketch", 1_260_907.44)]
)
def test_public_trip_tables_load_in_full(data, name, total):
    network = rc.read_network(data / f"tntp/{name}_net.tntp")
    assert rc.read_demand(data / f"tntp/{name}_trips.tntp", network).total == pytest.approx(total)
