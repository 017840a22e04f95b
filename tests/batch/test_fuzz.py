"""A spoiled batch folder gives a result that can be written, or a named error."""

import pytest

from tests.support.batch_targets import BATCH_TARGETS
from tests.support.fuzz import fuzz


@pytest.mark.parametrize("name", BATCH_TARGETS)
def test_a_spoiled_folder(name, tmp_path):
    fuzz(BATCH_TARGETS[name], tmp_path, seeds=range(25))
