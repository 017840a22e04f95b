"""scripts/batch.sh, with real shards on this machine and with a stand-in for Slurm."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from tests.support.batches import run

SCRIPT = Path(__file__).parents[2] / "scripts" / "batch.sh"
# Like the real one it runs a copy of the script, and answers with the job's number.
SBATCH = """#!/usr/bin/env bash
echo "$*" >> submitted
tasks=
while [[ $1 == --* ]]; do
    [[ $1 == --array=1-* ]] && tasks=$(seq "${1#--array=1-}")
    shift
done
cp "$1" spooled && shift
for task in $tasks; do SLURM_ARRAY_TASK_ID=$task SLURM_CPUS_PER_TASK=4 bash spooled "$@"; done
[[ $tasks ]] || bash spooled "$@"
echo "41;site"
"""


@pytest.fixture
def script(folder):
    """Programs written into the working folder are found first."""
    path = os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "JOBS": "2"}
    return lambda *words: subprocess.run(
        [SCRIPT, *words], env=environment, capture_output=True, text=True
    )


def install(name, text):
    Path(name).write_text(text)
    Path(name).chmod(0o755)


def test_on_one_machine_it_gives_the_result_of_the_plain_command(script):
    command = "predict model.json town trips.csv --top 2"
    done = script("local", "2", "my parts", *command.split(), "--", "--out", "my paths.csv")
    assert done.returncode == 0, done.stderr
    assert run(command, "--out", "plain.csv", "--threads", 1) == 0
    assert_frame_equal(pd.read_csv("my paths.csv"), pd.read_csv("plain.csv"), rtol=1e-9)


def test_on_slurm_it_submits_an_array_and_a_merge_that_waits_for_it(script):
    install("sbatch", SBATCH)
    install("routechoice", '#!/usr/bin/env bash\nIFS="|"; echo "$*" >> ran\n')
    done = script("slurm", "2", "parts", "fit-each", "--reward", "a + {}", "--", "--out", "a b")
    assert done.returncode == 0, done.stderr
    assert Path("ran").read_text().splitlines() == [
        "fit-each|--threads|4|--reward|a + {}|--batch|parts|--shard|1/2",
        "fit-each|--threads|4|--reward|a + {}|--batch|parts|--shard|2/2",
        "merge|parts|--out|a b",
    ]
    assert Path("submitted").read_text().splitlines()[1].startswith("--dependency=afterok:41 ")


def test_after_a_failed_shard_the_others_run_and_nothing_is_merged(script):
    install("routechoice", '#!/usr/bin/env bash\necho "${!#}" >> ran; [[ ${!#} != 2/3 ]]\n')
    done = script("local", "3", "parts", "evaluate", "model.json")
    assert done.returncode == 1 and "nothing was merged" in done.stderr
    assert sorted(Path("ran").read_text().split()) == ["1/3", "2/3", "3/3"]


@pytest.mark.parametrize("words", ["", "local 0 parts evaluate a", "cloud 2 parts evaluate a"])
def test_a_wrong_call_shows_the_usage(script, words):
    done = script(*words.split())
    assert done.returncode == 2 and "batch.sh HOW N DIR" in done.stderr
