"""Accuracy and end-to-end time of map matching beside fastmm, on real tracks and on Porto.

    pip install -e ".[benchmark]"
    ROUTECHOICE_DATA=... python scripts/benchmarks/matching.py

Both sides start from roads and fixes in longitude and latitude, end with lists of links, and use
one thread. Each is run once beforehand, so imports and compiled kernels are loaded. fastmm's time
includes its table of shortest paths; the time without it is printed too. routechoice keeps its
defaults, and fastmm gets, for each data set, the settings that suit it best.
"""

import os

os.environ["OMP_NUM_THREADS"] = "1"  # read when fastmm loads

import itertools
import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fastmm
import numpy as np
import pandas as pd
import shapely

import routechoice as rc
from routechoice.arrays import Floats, Ints

sys.path.insert(0, str(Path(__file__).parents[2]))

from tests.support.tracks import Track, read_tracks

ROUNDS = 3
METRES_PER_DEGREE = 111_195


@dataclass(frozen=True)
class Settings:
    """fastmm's. `bound` is the reach of its table in metres, which decides most of its time."""

    bound: float
    gps_error: float


# The most accurate of gps_error 10, 25, 50 and 100, with the shortest of the bounds 150, 300,
# 600, 1000 and 1500 that loses none of that accuracy. Porto has no true routes, so it gets the
# error of the thinned tracks, and twice its usual longest step, as fastmm's manual advises.
EVERY_SECOND, THINNED, PORTO = Settings(150, 25), Settings(600, 10), Settings(1000, 10)


class FastMM:
    """fastmm on a list of lines, which it wants in metres."""

    def __init__(self, lines: Sequence[Floats], ends: Ints, settings: Settings) -> None:
        self.settings, self.origin = settings, lines[0][0]
        self.scale = METRES_PER_DEGREE * np.array([np.cos(np.radians(self.origin[1])), 1])
        points = iter(self.in_metres(np.concatenate(lines)))
        self.network = fastmm.Network()
        for link, (tail, head) in enumerate(ends.tolist()):
            shape = list(itertools.islice(points, len(lines[link])))
            self.network.add_edge(link, source=tail, target=head, geom=shape)
        self.network.finalize()
        with tempfile.TemporaryDirectory() as cache:
            self.matcher = fastmm.FastMapMatch(
                self.network, fastmm.TransitionMode.SHORTEST, settings.bound, cache_dir=cache
            )

    def in_metres(self, degrees: Floats) -> list[tuple[float, float]]:
        return list(zip(*((degrees - self.origin) * self.scale).T.tolist(), strict=True))

    def match(self, fixes: Floats) -> list[list[int]]:
        """The links of each part of the trace that was matched."""
        if len(fixes) < 2:
            return []
        result = self.matcher.match(
            fastmm.Trajectory.from_xy_tuples(self.in_metres(fixes)),
            max_candidates=8,
            candidate_search_radius=50,
            gps_error=self.settings.gps_error,
            reverse_tolerance=20,
        )
        parts = (
            (edge.edge_id for segment in part.segments for edge in segment.edges)
            for part in result.subtrajectories
        )
        return [[link for link, _ in itertools.groupby(part)] for part in parts]


@contextmanager
def _silenced() -> Iterator[None]:
    """fastmm logs to the process's standard output."""
    sys.stdout.flush()
    saved = os.dup(1)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(saved, 1)
            os.close(saved)


def _timed(work: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def race(
    ours: Callable[[], Any], prepare: Callable[[], Any], theirs: Callable[[Any], Any]
) -> tuple[Any, Any]:
    """Print the best times of rounds taken in turn, and return both results."""
    times = []
    for _ in range(1 + ROUNDS):
        our_time, our_result = _timed(ours)
        with _silenced():
            preparing, prepared = _timed(prepare)
            matching, their_result = _timed(lambda prepared=prepared: theirs(prepared))
        del prepared
        times.append((our_time, preparing + matching, matching))
    our_time, their_time, matching = np.min(times[1:], axis=0)
    print(
        f"  routechoice {our_time:.2f} s, fastmm {their_time:.2f} s ({matching:.2f} s of it "
        f"matching): routechoice is {their_time / our_time:.1f} times as fast"
    )
    return our_result, their_result


def on_tracks(title: str, tracks: list[Track], settings: Settings) -> None:
    print(f"{len(tracks)} real tracks, {title}")

    def ours() -> list[Ints]:
        return [rc.match(t.network(), t.traces(), threads=1).trips.link for t in tracks]

    def prepare() -> list[FastMM]:
        return [FastMM(t.nodes[t.arcs], t.arcs, settings) for t in tracks]

    def theirs(matchers: list[FastMM]) -> list[list[int]]:
        parts = (m.match(t.fixes[:, :2]) for m, t in zip(matchers, tracks, strict=True))
        return [list(itertools.chain(*links)) for links in parts]

    for name, routes in zip(("routechoice", "fastmm"), race(ours, prepare, theirs), strict=True):
        scores = [track.f1(route) for track, route in zip(tracks, routes, strict=True)]
        print(f"  {name:<12}mean F1 {np.mean(scores):.4f}, least {min(scores):.4f}")


def on_porto(folder: Path) -> None:
    """The import of the map is left out, as both sides use its result."""
    network, path = rc.read_network(folder / "porto-city.osm.pbf"), folder / "train-1000.csv"
    print(f"1,000 Porto taxi traces, {len(network.links):,} links")
    lines = [shapely.get_coordinates(line) for line in network.geometry]
    ends = np.column_stack([network.from_node, network.to_node])

    def theirs(matcher: FastMM) -> list[list[list[int]]]:
        polylines = pd.read_csv(path)["POLYLINE"]
        return [matcher.match(np.array(json.loads(polyline))) for polyline in polylines]

    matches, parts = race(
        lambda: rc.match(network, rc.read_traces(path), threads=1),
        lambda: FastMM(lines, ends, PORTO),
        theirs,
    )
    our_paths = np.split(matches.trips.link, matches.trips.start[1:-1])
    legal = set(zip(network.turn_from.tolist(), network.turn_to.tolist(), strict=True))
    for name, traces, paths in (
        ("routechoice", (matches.quality["trips"] > 0).sum(), our_paths),
        ("fastmm", sum(map(any, parts)), [path for trace in parts for path in trace if path]),
    ):
        turns = [list(itertools.pairwise(path)) for path in paths]
        illegal = sum(not legal.issuperset(path) for path in turns)
        back = sum(any((ends[a] == ends[b][::-1]).all() for a, b in path) for path in turns)
        print(
            f"  {name:<12}{traces} traces give {len(paths):,} paths; "
            f"{illegal} hold a forbidden turn and {back} turn back"
        )
    print(matches.summary())


def main() -> None:
    if "ROUTECHOICE_DATA" not in os.environ:
        sys.exit("Set ROUTECHOICE_DATA to the folder that holds matching/ and porto/.")
    data = Path(os.environ["ROUTECHOICE_DATA"])
    tracks = read_tracks(data / "matching")
    on_tracks("a fix every second", tracks, EVERY_SECOND)
    on_tracks("thinned to a fix every 15 s", [track.thinned(15) for track in tracks], THINNED)
    on_porto(data / "porto")


if __name__ == "__main__":
    main()
