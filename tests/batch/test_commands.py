import json
from pathlib import Path

import geopandas
import pandas as pd
import pyogrio
import pytest
from pandas.testing import assert_frame_equal

from tests.support.batches import run, trips
from tests.support.faults import contents
from tests.support.streets import paths

pytestmark = pytest.mark.usefixtures("folder")

SCORE = "evaluate model.json town trips.csv --threads 1"
PREDICT = "predict model.json town trips.csv --threads 1"
MATCH = "match town gps.csv --threads 1"
FIT = "fit-each town trips.csv --model mce --reward length --threads 1"
SOME = " --destinations a1,b2,c1"


def in_shards(command):
    for shard in ("2/2", "1/2"):
        assert run(command, "--batch", "parts", "--shard", shard) == 0
    for name in ("model.json", "trips.csv", "gps.csv", "town"):  # a merge needs none of them
        Path(name).rename(f"moved-{name}")


def ending_at(*nodes):
    return [n for n, path in zip(trips().ids, paths(trips()), strict=True) if path[-1][3:] in nodes]


def test_evaluate(capsys):
    assert run(SCORE + SOME, "--json") == 0
    plain = json.loads(capsys.readouterr().out)
    in_shards(SCORE + SOME)
    assert not capsys.readouterr().out
    assert run("merge parts --json --out scores.csv") == 0
    assert json.loads(capsys.readouterr().out) == pytest.approx(plain, rel=1e-9)
    assert list(pd.read_csv("scores.csv", dtype=str)["trip_id"]) == ending_at("a1", "b2", "c1")


def test_predict_to_the_destinations_of_a_file():
    Path("ends.csv").write_text("destination\nb2\na1\n")
    assert run(PREDICT, "--destinations", "@ends.csv", "--out", "plain.gpkg") == 0
    in_shards(PREDICT + " --destinations @ends.csv")
    assert run("merge parts --out merged.gpkg --out-layer ours") == 0
    merged = geopandas.read_file("merged.gpkg", layer="ours")
    assert list(merged["trip_id"]) == ending_at("a1", "b2")
    assert_frame_equal(merged, geopandas.read_file("plain.gpkg"), rtol=1e-9)


@pytest.mark.parametrize(("selection", "traces"), [("", 7), (" --destinations c1", 2)])
def test_match(selection, traces):
    assert run(MATCH + selection, "--out", "plain.csv") == 0
    in_shards(MATCH + selection)
    assert run("merge parts --out merged.csv --layers merged.gpkg") == 0
    for end in (".csv", "-quality.csv"):
        assert Path("merged" + end).read_bytes() == Path("plain" + end).read_bytes()
    assert pyogrio.read_info("merged.gpkg", layer="traces")["features"] == traces


def test_fit_each(capsys):
    Path("groups.csv").write_text("destination,group\na1,01\nb2,01\nc1,02\nj3,03\n")
    assert run(FIT, "--groups", "groups.csv", "--out", "plain.csv") == 0
    assert "3 groups: 2 converged, 0 not converged, 1 not fitted" in capsys.readouterr().out
    in_shards(FIT + " --groups groups.csv")
    assert run("merge parts --out merged.csv") == 0
    assert Path("merged.csv").read_bytes() == Path("plain.csv").read_bytes()
    assert list(pd.read_csv("merged.csv", dtype=str)["group"]) == ["01", "02", "03"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{SCORE} --shard 1/2", "--shard needs --batch"),
        (f"{SCORE} --batch parts --shard 0/2", "counts from 1 to N"),
        (f"{SCORE} --batch parts --shard 2", "counts from 1 to N"),
        (f"{PREDICT} --batch parts --shard 1/2 --out a.csv", "Leave out --out"),
        (f"{PREDICT} --batch parts", "Missing option --out"),
        (f"{PREDICT} --batch a.csv --out a.csv", "is named for the batch folder"),
        (f"{PREDICT} --batch parts --out parts/batch.json", "is named for the batch folder"),
        (f"{PREDICT} --destinations @gps.csv --out gps.csv", "would change the input"),
        (f"{SCORE} --destinations @gps.csv", 'no column "destination"'),
        (f"{MATCH} --destinations nowhere --out a.csv", 'no node "nowhere"'),
        (f"{FIT} --out fits.gpkg", "a table, not a map"),
        ("merge town", "not a batch folder"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(folder, capsys, command, message):
    before = contents(folder)
    assert run(command) == 2
    assert message in capsys.readouterr().err
    assert contents(folder) == before


def test_merge_refuses_outputs_that_do_not_suit_the_batch(capsys):
    in_shards(PREDICT + SOME)
    for options, message in {
        "": "Missing option --out",
        "--out a.csv --json": "--json is for evaluate",
        "--out parts/part-0001.zip": "would change the input",
    }.items():
        assert run(f"merge parts {options}") == 2
        assert message in capsys.readouterr().err
