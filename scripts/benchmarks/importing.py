"""Time and peak memory of `routechoice network` on the Porto extracts.

python scripts/benchmarks/importing.py [--osmnx]

ROUTECHOICE_DATA names the folder of public data sets. With --osmnx, the links and length of each
OSM file there are compared with those of osmnx instead, which takes a few minutes.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
sys.path.insert(0, str(Path(__file__).parents[2]))

from benchmarks import measure

EXTRACTS = {
    "Porto's city": "porto/porto-city.osm.pbf",
    "Greater Porto": "porto/porto_portugal.osm.pbf",
}


def main() -> None:
    measure.header("Job", "Links", "Time", "Peak memory, GB")
    for name, file in EXTRACTS.items():
        source = measure.data_folder() / file
        if not source.exists():
            print(f"There is no {source}, so it is left out.", file=sys.stderr)
            continue
        with tempfile.TemporaryDirectory() as folder:
            jobs = {
                f"{name}: import the .osm.pbf and write the folder": (source, "--out", folder),
                f"{name}: read the folder": (folder,),
            }
            for job, arguments in jobs.items():
                run = measure.routechoice("network", "--json", *arguments)
                links = f"{json.loads(run.output)['links']:,}"
                measure.row(job, links, measure.duration(run.seconds), f"{run.gigabytes:.2f}")


def compare_with_osmnx() -> None:
    import routechoice as rc
    from tests.support import osm

    theirs = ("osmnx's edges", "osmnx's km", "Edges, our rules", "km, our rules")
    measure.header("File", "Links", "km", *theirs, "Links that differ")
    for file in (measure.data_folder() / name for name in osm.FILES):
        network, contents = rc.read_network(file), osm.read_contents(file)
        cells = [file.name, f"{len(network.links):,}", f"{network.links['length'].sum():,.1f}"]
        for explained in (False, True):
            with tempfile.TemporaryDirectory() as folder:
                graph = osm.osmnx_graph(contents, network, Path(folder), explained=explained)
            cells += [f"{graph.number_of_edges():,}", f"{graph.size('length') / 1000:,.1f}"]
        links = Counter(map(tuple, network.links[["from_node", "to_node"]].astype(int).to_numpy()))
        edges = Counter(graph.edges())
        measure.row(*cells, ((links - edges) + (edges - links)).total())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--osmnx", action="store_true", help="compare with osmnx instead")
    compare_with_osmnx() if parser.parse_args().osmnx else main()
