"""What a release stored still opens whole, and gives that release's results.

Each release's folder holds a network imported from an invented map, simulated trips, and the
models and batches that the release made of them.
"""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.support.commands import read_json, run, succeed

HERE = Path(__file__).parent


def each(pattern):
    paths = sorted(HERE.glob(pattern))
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(HERE)))


def assert_holds(found, expected):
    """A later release may add columns."""
    expected = pd.read_csv(expected)
    pd.testing.assert_frame_equal(pd.read_csv(found)[expected.columns], expected, rtol=1e-6)


@each("*/network")
def test_a_network_opens_with_all_its_files(path, tmp_path):
    report = succeed("network --json --out", tmp_path / "again", path).json
    assert read_json(path.parent / "expected/network.json").items() <= report.items()
    for file in path.glob("*.csv"):
        assert_holds(tmp_path / "again" / file.name, file)


@each("*/models/*.json")
def test_a_model_gives_the_same_scores_and_table(path, tmp_path):
    release, scores, table = path.parents[1], tmp_path / "scores.csv", tmp_path / "table.csv"
    succeed("evaluate --per-trip", scores, path, release / "network", release / "test.csv")
    succeed("summary --table", table, path, release / "network")
    assert_holds(scores, release / f"expected/{path.stem}-scores.csv")
    assert_holds(table, release / f"expected/{path.stem}-table.csv")


@each("*/batches/*")
def test_a_batch_merges_to_the_same_result(path, tmp_path):
    succeed("merge --out", tmp_path / "merged.csv", path)
    assert_holds(tmp_path / "merged.csv", path.parents[1] / f"expected/{path.name}.csv")


@pytest.mark.parametrize(
    ("file", "command"),
    [
        ("network/network.json", "network network"),
        ("models/gmce.json", "summary models/gmce.json network"),
        ("batches/evaluate/batch.json", "merge batches/evaluate"),
    ],
)
def test_a_newer_format_asks_for_an_upgrade(file, command, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(HERE / "1.0", tmp_path / "release"))
    Path(file).write_text(json.dumps(read_json(file) | {"format_version": 99, "more": 1}))
    outcome = run(command)
    assert outcome.status == 2
    assert "version 99" in outcome.err and "upgrade" in outcome.err.lower()
