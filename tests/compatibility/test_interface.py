"""Whatever a release offered is still offered, and the reference says what is offered now."""

from pathlib import Path

import pytest

from scripts import interface

PINS = sorted(Path(__file__).parent.glob("*/interface.txt"))


@pytest.mark.parametrize("file", PINS, ids=lambda file: file.parent.name)
def test_no_name_parameter_or_flag_of_a_release_is_gone(file):
    assert set(file.read_text(encoding="utf-8").splitlines()) - set(interface.pins()) == set()


def test_nothing_is_public_by_accident():
    pinned = {line for file in PINS for line in file.read_text(encoding="utf-8").splitlines()}
    assert set(interface.pins()) - pinned == set(), "pin these: python scripts/interface.py --pins"


def test_the_reference_is_current():
    assert interface.PAGE.read_text(encoding="utf-8") == interface.page(), (
        "run python scripts/interface.py"
    )
