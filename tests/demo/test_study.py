import json
import shutil
from functools import partial

import geopandas
import numpy as np
import pytest
from matplotlib.image import imread

import routechoice as rc
from routechoice.demo.study import TRUTH, Study
from tests.support.commands import ogrinfo, run, succeed


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The command, in a town of a fifth of the size."""
    folder = tmp_path_factory.mktemp("demo")
    mine = geopandas.GeoDataFrame(geometry=geopandas.points_from_xy([0], [0]), crs=4326)
    (folder / "out/demo").mkdir(parents=True)
    mine.to_file(folder / "out/demo/simulated_paths.gpkg", layer="mine", VERSION="1.2")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Study, "run", partial(Study.run, links=1400, trips=1500))
        patch.chdir(folder)
        assert "simulated trips in a simulated town" in succeed("demo --threads 1").out
    return folder / "out/demo"


@pytest.fixture(scope="module")
def fit(folder):
    town = rc.read_network(folder / "simulated_town")
    return rc.read_model(folder / "simulated_model.json", town)


def test_the_true_coefficients_are_recovered(fit):
    table = fit.table().set_index("term")
    truth = np.array([TRUTH[term] for term in table.index])
    assert fit.converged and set(table.index) == set(TRUTH)
    assert (abs(table["estimate"] - truth) < 3 * table["standard_error"]).all()
    assert (table["standard_error"] < abs(truth) / 4).all()


def test_the_paths_are_the_saved_models_for_the_saved_trips(folder, fit):
    test = rc.read_trips(folder / "simulated_test.csv", fit.network)
    train = rc.read_trips(folder / "simulated_train.csv", fit.network)
    assert (len(train), len(test)) == (1200, 300) and not set(train.ids) & set(test.ids)
    assert train.numbers("simulated").all() and test.numbers("simulated").all()

    written = geopandas.read_file(folder / "simulated_paths.gpkg", layer="paths")
    expected = fit.predict(test, threads=1).to_frame()
    assert [*map(json.loads, written["path"])] == expected["path"].tolist()
    assert written["probability"].to_numpy() == pytest.approx(expected["probability"].to_numpy())


@pytest.mark.skipif(not shutil.which("ogrinfo"), reason="GDAL's ogrinfo is not installed")
def test_gdal_opens_the_paths(folder):
    about = ogrinfo("-so", "-al", folder / "simulated_paths.gpkg")
    assert "Feature Count: 300" in about and 'ID["EPSG",32626]' in about


def test_a_layer_that_the_user_added_stays(folder):
    assert len(geopandas.read_file(folder / "simulated_paths.gpkg", layer="mine")) == 1


def test_the_picture_and_the_report_are_written(folder):
    colours = imread(folder / "map.png")[..., :3]
    assert 0.1 < (colours < 1).any(axis=-1).mean() < 0.9
    page = (folder / "report.html").read_text(encoding="utf-8")
    for text in "These trips are simulated", "A simulated town", "True and recovered", "<canvas":
        assert text in page


def test_a_file_in_the_folders_place_is_refused(tmp_path):
    (tmp_path / "taken").write_text("mine")
    printed = run("demo --out", tmp_path / "taken")
    assert printed.status != 0 and "is not a folder" in printed.err
    assert (tmp_path / "taken").read_text() == "mine"
