import shutil

import geopandas
import pandas as pd
import pytest
import shapely

import routechoice as rc
from tests.support.commands import ogrinfo, run, succeed
from tests.support.faults import contents

# From a to c by way of b, or by a longer road that is drawn against the way it is driven.
ROADS = {
    "link_id": ["007", "7", "long way"],
    "from_node": ["a", "b", "c"],
    "to_node": ["b", "c", "a"],
    "name": ["=1+1", "</script><b>", "Ring"],
    "oneway": ["no", "yes", "no"],
    "minutes": [1.0, 1.0, 3.0],
}
LINES = [
    "LINESTRING (15 60, 15.01 60)",
    "LINESTRING (15.01 60, 15.01 60.01)",
    "LINESTRING (15.01 60.01, 15 60)",
]
GIVEN = "flows model.json roads.gpkg demand.csv --threads 1"


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    layer = geopandas.GeoDataFrame(ROADS, geometry=shapely.from_wkt(LINES), crs=4326)
    layer.to_file("roads.gpkg")
    network = rc.read_network("roads.gpkg")
    rc.Model("minutes", None).define(network, {"minutes": -20}).save("model.json")
    (tmp_path / "demand.csv").write_text("from_zone,to_zone,amount\na,c,100\nb,a,30\nc,c,5\n")


def test_flows_after_a_closure_join_back_to_the_layer_by_direction():
    outputs = "--by-source", "rows.csv", "--turns", "turns.parquet", "--pairs", "pairs.csv"
    shown = succeed(GIVEN, "--close", "7", "--skim", "minutes", "--json", *outputs)
    totals = shown.json
    assert totals["base_total_minutes"] == pytest.approx(230)
    assert totals["total_minutes"] == pytest.approx(330)
    assert "5 trips in 1 of 3 pairs stay within one zone" in shown.err
    rows = pd.read_csv("rows.csv", dtype={"source_id": str}).round(3).fillna(-1)
    assert rows.source_id.tolist() == ROADS["link_id"]
    assert rows.base_flow_ab.tolist() == [100, 100, 0]
    assert rows.flow_ab.tolist() == [0, 0, 0]
    assert rows.flow_ba.tolist() == [30, -1, 100]
    assert pd.read_csv("pairs.csv").status.tolist() == ["loaded", "loaded", "within_zone"]
    assert pd.read_parquet("turns.parquet").difference.min() == pytest.approx(-100)


def test_a_scenario_file_adds_to_the_closures(tmp_path):
    (tmp_path / "works.csv").write_text("link_id,minutes\nlong way:r,*2\n")
    shown = succeed(GIVEN, "--scenario", "works.csv", "--close", "007", "--skim", "minutes")
    assert "Sum of minutes 230.00 630.00 400.00" in " ".join(shown.out.split())
    assert 'To close both, close "007:r" too' in shown.err


def test_names_stay_text_in_a_spreadsheet_and_ids_stay_exact():
    succeed(GIVEN, "--out", "flows.csv")
    links = pd.read_csv("flows.csv", dtype=str).set_index("link_id")
    assert links.name[["007", "7"]].tolist() == ["'=1+1", "</script><b>"]
    assert links.geometry["007:r"] == "LINESTRING (15.01 60, 15 60)"


@pytest.mark.skipif(not shutil.which("ogrinfo"), reason="ogrinfo is not installed")
@pytest.mark.parametrize("name", ["flows.gpkg", "flows.geojson", "flows.shp"])
def test_gdal_reads_the_layers(name):
    succeed(GIVEN, "--close", "7", "--select", "007", "--out", name)
    info = ogrinfo("-al", name)
    for line in "Feature Count: 5", "Line String", "link_id (String) = 007", "difference (Real)":
        assert line in info


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--pairs", "demand.csv"], "input"),
        (["--turns", "turns.gpkg"], "would be a table"),
        (["--out", "flows.xlsx"], "no known format"),
        (["--out", "a.csv", "--pairs", "a.csv"], "two outputs"),
        (["--close", "8", "--out", "a.csv"], 'Cannot close "8"'),
    ],
)
def test_a_bad_option_is_refused_and_nothing_is_written(options, message, tmp_path):
    before = contents(tmp_path)
    shown = run(GIVEN, *options)
    assert shown.status == 2
    assert message in shown.err
    assert contents(tmp_path) == before


def test_sioux_falls_at_half_a_unit_a_link_says_that_it_has_no_finite_values(data, tmp_path):
    network, demand = (data / f"tntp/SiouxFalls_{part}.tntp" for part in ("net", "trips"))
    succeed("define --set link_constant=-0.5 --out model.json", network)
    shown = run("flows model.json --out flows.csv", network, demand)
    assert (shown.status, shown.out) == (2, "")
    assert "no finite values" in shown.err
    assert not (tmp_path / "flows.csv").exists()
