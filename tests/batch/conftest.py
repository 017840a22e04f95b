import pytest

from tests.support.batches import write_inputs


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with town, trips.csv, model.json and gps.csv."""
    monkeypatch.chdir(tmp_path)
    write_inputs(tmp_path)
    return tmp_path
