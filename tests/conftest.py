import os
from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"This test may not skip: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, read in place."""
    folder = os.environ.get("ROUTECHOICE_DATA")
    if not folder:
        pytest.skip("ROUTECHOICE_DATA is not set; it names the folder of public data sets")
    return Path(folder).resolve()
