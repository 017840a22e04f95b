"""The real GPS tracks with true routes of Kubička et al., and the score of a match."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

import routechoice as rc


@dataclass(frozen=True)
class Track:
    name: str
    nodes: np.ndarray  # lon, lat
    arcs: np.ndarray  # from node, to node
    fixes: np.ndarray  # lon, lat, seconds
    route: np.ndarray  # the true arcs

    def thinned(self, seconds, phase=0):
        """The first and last fix and, from `phase` seconds on, one every `seconds`."""
        time = self.fixes[:, 2]
        kept, due = [0], time[0] + (phase or seconds)
        for fix in range(1, len(time)):
            if time[fix] >= due or fix == len(time) - 1:
                kept.append(fix)
                due = time[fix] + seconds
        return replace(self, fixes=self.fixes[kept])

    def network(self):
        (tail, head), (x, y) = self.arcs.T, self.nodes.T
        links = pd.DataFrame({"link_id": np.arange(len(tail)), "from_node": tail, "to_node": head})
        nodes = pd.DataFrame({"node_id": np.arange(len(x)), "x": x, "y": y})
        return rc.build_network(links, nodes=nodes)

    def traces(self):
        lon, lat, time = self.fixes.T
        return rc.read_traces(
            pd.DataFrame({"trip_id": self.name, "time": time, "lon": lon, "lat": lat})
        )

    def f1(self, arcs):
        """Length-weighted F1 against the true route. An arc counts as often as it is driven."""
        step = self.nodes[self.arcs[:, 1]] - self.nodes[self.arcs[:, 0]]
        length = np.hypot(step[:, 0] * np.cos(np.radians(self.nodes[0, 1])), step[:, 1])
        found, true = (np.bincount(a, minlength=len(length)) for a in (arcs, self.route))
        return 2 * (np.minimum(found, true) @ length) / ((found + true) @ length)


def read_tracks(folder):
    return [
        Track(
            path.stem,
            np.loadtxt(path.with_suffix(".nodes")),
            np.loadtxt(path.with_suffix(".arcs"), dtype=int),
            np.loadtxt(path),
            np.loadtxt(path.with_suffix(".route"), dtype=int),
        )
        for path in sorted(folder.glob("*.track"))
    ]
