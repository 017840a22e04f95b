"""Small towns laid out in metres, and simulated drives through them."""

import itertools

import numpy as np
import pandas as pd
import shapely

import routechoice as rc

BLOCK = 200
ORIGIN = np.array([15.0, 60.0])
METRES_PER_DEGREE = np.array([55_800.0, 111_412.0])  # at ORIGIN

GPX = """<?xml version="1.0" encoding="UTF-8"?>
<gpx version="1.1" creator="test" xmlns="http://www.topografix.com/GPX/1/1">
<metadata><name>Sunday</name><time>2020-01-01T00:00:00Z</time></metadata>
<wpt lon="1" lat="2"><name>home</name></wpt>
<trk><name>a</name>
<trkseg><trkpt lon="15.0005" lat="60"><ele>3</ele><time>2024-03-25T14:00:00Z</time></trkpt>
<trkpt lon="15.003" lat="60.0001"><name>café</name><time>2024-03-25T14:00:15Z</time></trkpt>
</trkseg><trkseg>
<trkpt lat="60" lon="15.006"><time>2024-03-25T14:00:30Z</time></trkpt></trkseg></trk>
<trk><name>b</name><trkseg>
<trkpt lon="15" lat="60.0005"><time>2024-03-25T15:00:00Z</time></trkpt>
<trkpt lon="15.0001" lat="60.003"><time>2024-03-25T15:00:15Z</time></trkpt>
</trkseg></trk>
</gpx>
"""
# The traces of GPX, in each layout of a table.
FIXES = """trip_id,time,lon,lat
a,2024-03-25T14:00:00Z,15.0005,60
a,2024-03-25T14:00:15Z,15.003,60.0001
a,2024-03-25T14:00:30Z,15.006,60
b,2024-03-25T15:00:00Z,15,60.0005
b,2024-03-25T15:00:15Z,15.0001,60.003
"""
POLYLINES = """"TRIP_ID","CALL_TYPE","TAXI_ID","TIMESTAMP","POLYLINE"
"a","C","20000589","1372636858","[[15.0005,60],[15.003,60.0001],[15.006,60]]"
"b","B","20000596","1372637303","[[15,60.0005],[15.0001,60.003]]"
"""
LINES = """trip_id,wkt
a,"LINESTRING (15.0005 60, 15.003 60.0001, 15.006 60)"
b,"LINESTRING Z (15 60.0005 7, 15.0001 60.003 8)"
"""
SHIFTS = """taxi_id,date,time,lon,lat,occupied
7,25/03/2024,14:00:00,15.0001,60,0
7,25/03/2024,14:00:10,15.0005,60,1
7,25/03/2024,14:00:25,15.003,60.0001,1
7,25/03/2024,14:00:40,15.006,60,0
7,25/03/2024,14:00:55,15.009,60,1
7,25/03/2024,14:01:10,15.012,60,1
8,25/03/2024,14:00:00,15,60,0
"""


def degrees(metres):
    return ORIGIN + np.asarray(metres, float) / METRES_PER_DEGREE


def corner(name):
    """Junction "c1" is two blocks east and one north of "a0"."""
    return (ord(name[0]) - ord("a")) * BLOCK, int(name[1:]) * BLOCK


def links_of(corners):
    """The ids of the links through junctions such as "a0 b0 b1"."""
    return [f"{a}-{b}" for a, b in itertools.pairwise(corners.split())]


def roads(shapes, **options):
    """A network from {link id: (from node, to node, points in metres)}."""
    rows = [(name, tail, head) for name, (tail, head, _) in shapes.items()]
    return rc.build_network(
        pd.DataFrame(rows, columns=["link_id", "from_node", "to_node"]),
        geometry=[shapely.LineString(degrees(points)) for *_, points in shapes.values()],
        **options,
    )


def town(extra=None, without=(), **options):
    """Two-way streets between the junctions a0 to j3."""
    names = [f"{column}{row}" for column in "abcdefghij" for row in range(4)]
    streets = {
        f"{a}-{b}": (a, b, [corner(a), corner(b)])
        for a, b in itertools.permutations(names, 2)
        if np.abs(np.subtract(corner(a), corner(b))).sum() == BLOCK and f"{a}-{b}" not in without
    }
    return roads(streets | (extra or {}), **options)


def drive(way, every=40.0, noise=3.0, seed=0):
    """[fixes, 2] in metres along junctions or points, but for the first and last 30 m."""
    points = [corner(name) for name in way.split()] if isinstance(way, str) else way
    line = shapely.LineString(points)
    along = np.linspace(30, line.length - 30, round((line.length - 60) / every) + 1)
    exact = shapely.get_coordinates(line.interpolate(along))
    return exact + np.random.default_rng(seed).normal(0, noise, exact.shape)


def fix_table(*drives, time=None):
    """A row per fix of the traces t0, t1..., 4 s apart unless `time` gives the seconds."""
    frames = [
        pd.DataFrame(degrees(fixes), columns=["lon", "lat"]).assign(
            trip_id=f"t{i}", time=4.0 * np.arange(len(fixes)) if time is None else time
        )
        for i, fixes in enumerate(drives)
    ]
    return pd.concat(frames, ignore_index=True)


def traces(*drives, time=None):
    return rc.read_traces(fix_table(*drives, time=time))


def paths(trips):
    """The link ids of each trip."""
    ids = trips.network.link_ids[trips.link]
    return [list(ids[a:b]) for a, b in itertools.pairwise(trips.start)]
