import numpy as np
import pytest
import shapely

import routechoice as rc
from tests.support.formats import ARCS


@pytest.fixture
def path(tmp_path):
    for name, text in ARCS.items():
        (tmp_path / name).write_text(text)
    return tmp_path / "a.arcs"


def test_ids_are_line_numbers(path):
    network = rc.read_network(path)
    ids = network.links[["link_id", "from_node", "to_node"]].to_numpy().tolist()
    assert ids == [["0", "0", "1"], ["1", "1", "2"], ["2", "1", "0"]]
    assert list(network.geometry[1].coords) == [(15.001, 60), (15.001, 60.001)]


def test_an_empty_line_would_shift_the_ids_and_is_refused(path):
    path.write_text("0\t1\n\n1\t2\n")
    with pytest.raises(rc.InputError, match="row 2 has 0 fields"):
        rc.read_network(path)


def test_every_public_map_loads(data):
    files = sorted((data / "matching").glob("*.arcs"))
    assert len(files) == 12
    for file in files:
        places, arcs = np.loadtxt(file.with_suffix(".nodes")), np.loadtxt(file, dtype=int)
        drawn = shapely.get_coordinates(rc.read_network(file).geometry)
        np.testing.assert_array_equal(drawn, places[arcs.ravel()])
