import pytest

from tests.support.fuzz import Target, fuzz
from tests.support.fuzz_targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_spoiled_input_gives_a_result_or_a_named_error(name, tmp_path):
    fuzz(TARGETS[name], tmp_path, seeds=range(40))


def test_the_fuzzer_catches_a_careless_reader(tmp_path):
    careless = Target({"n.txt": "12"}, lambda folder: int((folder / "n.txt").read_bytes()))
    with pytest.raises(ValueError, match="Seed"):
        fuzz(careless, tmp_path, seeds=range(40))
