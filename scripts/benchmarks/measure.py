"""What the benchmarks share: the data, the unit of time, new processes, and tables."""

import json
import os
import platform
import subprocess
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import baseline

SCRIPTS = Path(__file__).parents[1]

# A process inherits its parent's peak memory, so a small one in between does the measuring.
_LAUNCHER = """
import json, os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps([time.perf_counter() - began, peak / 1e9]))
sys.exit(status != 0)
"""


class Run(NamedTuple):
    seconds: float
    gigabytes: float
    output: str


def data_folder() -> Path:
    """$ROUTECHOICE_DATA, or else where `routechoice data get` writes, or else where CI reads."""
    given = os.environ.get("ROUTECHOICE_DATA")
    for folder in map(Path, [given] if given else ["data", "../shared/data"]):
        if (folder / "borlange").is_dir():
            return folder.resolve()
    raise SystemExit("There are no data. Run `routechoice data get borlange`, and also for porto.")


def machine() -> str:
    from llvmlite.binding import get_host_cpu_name

    packages = ", ".join(f"{name} {version(name)}" for name in ("numba", "numpy", "scipy"))
    return (
        f"{os.cpu_count()} cores ({get_host_cpu_name()}), {platform.system()}, "
        f"Python {platform.python_version()}, {packages}"
    )


@cache
def baseline_seconds() -> float:
    """One baseline GMCE evaluation on all Borlänge trips: the unit for whole fits."""
    folder = data_folder() / "borlange" / "csv"
    network = baseline.Network(folder)
    trips = network.read_trips(folder / "trips.csv")
    return baseline.seconds_per_evaluation(baseline.Gmce(network, trips, trips), baseline.THETA, 1)


def python(*arguments: object) -> Run:
    """Wall time and peak memory of a new Python process, start-up included."""
    command = [sys.executable, "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=SCRIPTS)
    if done.returncode:
        raise SystemExit(f"python {' '.join(command[4:])} failed:\n{done.stderr}")
    *output, figures = done.stdout.splitlines()
    return Run(*json.loads(figures), "\n".join(output))


def routechoice(*arguments: object) -> Run:
    return python("-m", "routechoice", *arguments)


def header(*names: str) -> None:
    row(*names)
    print("|---|" + "--:|" * (len(names) - 1))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def duration(seconds: float) -> str:
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"
