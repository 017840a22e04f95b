"""Time and peak memory of `routechoice network` on the Porto extracts.

python scripts/benchmarks/importing.py [--osmnx]

ROUTECHOICE_DATA names the folder of public data sets. With --osmnx, the links and length of each
OSM file there are compared with those of osmnx instead, which takes a few minutes.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

EXTRACTS = {
    "Porto, the city": "porto/porto-city.osm.pbf",
    "Greater Porto": "porto/porto_portugal.osm.pbf",
}


def data_folder() -> Path:
    return Path(os.environ.get("ROUTECHOICE_DATA", "data"))


def run_network(*arguments: object) -> tuple[int, float, float]:
    """The links, seconds and peak megabytes of the command in a new process."""
    program = "from routechoice.cli import main; main()"
    command = [sys.executable, "-c", program, "network", "--json", *map(str, arguments)]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"routechoice network failed on {arguments[0]}")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return json.loads(output)["links"], time.perf_counter() - began, megabytes


def main() -> None:
    print("| Source | Work | Links | Seconds | Peak memory, MB |\n|---|---|--:|--:|--:|")
    for name, file in EXTRACTS.items():
        if not (data_folder() / file).exists():
            print(f"{file} is not in {data_folder()}, and is left out.", file=sys.stderr)
            continue
        with tempfile.TemporaryDirectory() as folder:
            jobs = {
                "Import the .osm.pbf and write the folder": (data_folder() / file, "--out", folder),
                "Read the folder": (folder,),
            }
            for work, arguments in jobs.items():
                links, seconds, megabytes = run_network(*arguments)
                print(f"| {name} | {work} | {links:,} | {seconds:.1f} | {megabytes:,.0f} |")


def compare_with_osmnx() -> None:
    import routechoice as rc
    from tests.support import osm

    print(
        "| File | Links | km | osmnx's edges | osmnx's km | Edges, our rules | km, our rules "
        "| Links that differ |\n|---|" + "--:|" * 7
    )
    for file in (data_folder() / name for name in osm.FILES):
        network, contents = rc.read_network(file), osm.read_contents(file)
        cells = [file.name, f"{len(network.links):,}", f"{network.links['length'].sum():,.1f}"]
        for explained in (False, True):
            with tempfile.TemporaryDirectory() as folder:
                graph = osm.osmnx_graph(contents, network, Path(folder), explained=explained)
            cells += [f"{graph.number_of_edges():,}", f"{graph.size('length') / 1000:,.1f}"]
        ours = Counter(map(tuple, network.links[["from_node", "to_node"]].astype(int).to_numpy()))
        theirs = Counter(graph.edges())
        print(
            "|", " | ".join(cells), f"| {((ours - theirs) + (theirs - ours)).total()} |", flush=True
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--osmnx", action="store_true", help="compare with osmnx instead")
    compare_with_osmnx() if parser.parse_args().osmnx else main()
