import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, read in place."""
    folder = os.environ.get("ROUTECHOICE_DATA")
    if not folder:
        pytest.skip("ROUTECHOICE_DATA is not set; it names the folder of public data sets")
    return Path(folder).resolve()
