"""From an OSM file to a network.

`extract` keeps the ways that `tags` opens to the vehicle, `segments` cuts them between
neighbouring nodes and chains the cuts into links, and `restrictions` finds the forbidden movements.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from routechoice._core.arrays import Bools, Ints, owners
from routechoice._core.errors import InputError
from routechoice.geo.measure import WGS84, measure
from routechoice.io.tables import Table, Texts
from routechoice.network.formats.layer_files import read_layer
from routechoice.network.layout import made_up_ids
from routechoice.network.network import Network, build_network
from routechoice.network.options import NetworkOptions
from routechoice.network.osm import tags as osm
from routechoice.network.osm.attributes import as_derived, assumed_speeds, link_attributes
from routechoice.network.osm.extract import Extract, read_extract
from routechoice.network.osm.restrictions import Movement, find_rules
from routechoice.network.osm.segments import Segments, chain, cut
from routechoice.network.osm.vehicles import Vehicle, vehicle_named


def read_osm(path: Path, options: NetworkOptions) -> Network:
    return import_extract(path, str(path), vehicle_named(options.vehicle), chosen_area(options))


def import_extract(
    path: Path, name: str, vehicle: Vehicle, area: shapely.Geometry | None
) -> Network:
    """The roads of the file at `path` that lie in `area`. Messages call the source `name`."""
    return as_derived(_builder(path, name, vehicle, area)(), timed=False)


def _builder(
    path: Path, name: str, vehicle: Vehicle, area: shapely.Geometry | None
) -> Callable[[], Network]:
    """It is called once the ways and segments, which are as large as the network, are dropped."""
    extract = read_extract(path, vehicle, None if area is None else area.bounds)
    located = ~np.isnan(extract.xy[:, 0])
    shapely.prepare(area)
    inside = located if area is None else shapely.intersects_xy(area, *extract.xy.T)
    segments = cut(extract, inside)
    if not len(segments.tail):
        raise InputError(_nothing_found(name, extract, vehicle, clipped=area is not None))
    rules = find_rules(extract, segments, vehicle)
    start, order = chain(segments, np.array(sorted(rules.junctions), np.int64))

    # Link i runs through the nodes `node[first[i]:first[i + 1]]`.
    node = np.insert(segments.head[order], start[:-1], segments.tail[order[start[:-1]]])
    first = start + np.arange(len(start))
    ends = np.stack([node[first[:-1]], node[first[1:] - 1]])
    tail, head = segments.node_id[ends].astype(str).astype(object)
    ids, junctions = made_up_ids(tail, head), np.unique(ends)
    links = _links(extract, segments, start, order, vehicle).assign(
        link_id=ids, from_node=tail, to_node=head
    )
    x, y = segments.xy[junctions].T
    return partial(
        build_network,
        Table.from_frame(links, name),
        nodes=pd.DataFrame({"node_id": segments.node_id[junctions], "x": x, "y": y}),
        geometry=shapely.linestrings(segments.xy[node], indices=owners(first)),
        crs=WGS84,
        forbidden=_as_links(rules.forbidden, start, order, np.asarray(ids)),
        attribution=osm.ATTRIBUTION,
        report={
            "format": "OpenStreetMap",
            "vehicle": vehicle.name,
            "deleted_objects": extract.deleted,
            "ways_left_out": dict(sorted(Counter(extract.left_out.values()).items())),
            "ways_with_nodes_missing": len(np.unique(owners(extract.start)[~located])),
            "barriers_closed": rules.barriers,
            "barriers_at_junctions_left_open": rules.at_junctions,
            "tags_not_understood": dict(extract.not_understood.most_common(20)),
            "restrictions_applied": rules.applied,
            "restrictions_leaving_no_exit": rules.dead_ends,
            "restrictions_skipped": dict(sorted(rules.skipped.items())),
            "speeds_assumed": assumed_speeds(links, vehicle),
        },
    )


def _nothing_found(name: str, extract: Extract, vehicle: Vehicle, *, clipped: bool) -> str:
    fault = f"{name} has no road for {vehicle.plural}"
    if clipped:
        return (
            f"{fault} in the chosen area. A box is west, south, east, north: check that latitude "
            "and longitude are not swapped."
        )
    reasons = ", ".join(f"{n:,} as {why}" for why, n in Counter(extract.left_out.values()).items())
    if reasons:
        return f"{fault}. Its ways are left out: {reasons}. Give another extract or --vehicle."
    return f"{fault}. Give an extract with `highway` ways and their nodes."


def _links(
    extract: Extract, segments: Segments, start: Ints, order: Ints, vehicle: Vehicle
) -> pd.DataFrame:
    """The attributes of links, of which link i has the segments `order[start[i]:start[i + 1]]`."""
    tips = segments.xy[np.column_stack([segments.tail[order], segments.head[order]]).ravel()]
    metres = measure(tips, np.arange(0, len(tips) + 1, 2), WGS84, "the roads").metres

    # A stretch is a run of a link's segments on one way.
    road = segments.road[order]
    stretch = np.union1d(np.flatnonzero(np.diff(road)) + 1, start[:-1])
    first = np.searchsorted(stretch, start)
    roads = [extract.roads[i] for i in road[stretch].tolist()]
    way_ids = extract.way_id[road[stretch] // 2].astype(str).tolist()
    return link_attributes(roads, first, np.add.reduceat(metres, stretch) / 1000, vehicle).assign(
        signals=np.add.reduceat(_signals(extract, segments)[order].astype(np.int64), start[:-1]),
        osm_way_ids=[";".join(way_ids[a:b]) for a, b in pairwise(first.tolist())],
    )


def _signals(extract: Extract, segments: Segments) -> Bools:
    """Whether each segment ends at a signal that faces it."""
    sides = {node: osm.signal_sides(tags) for node, tags in extract.node_tags.items()}
    reached = segments.node_id[segments.head]
    along, against = (np.isin(reached, [n for n in sides if sides[n][i]]) for i in (0, 1))
    return np.where(segments.road % 2, against, along)


def _as_links(movements: list[Movement], start: Ints, order: Ints, ids: Texts) -> list[list[str]]:
    link, opens = np.empty_like(order), np.zeros(len(order), bool)
    link[order], opens[order[start[:-1]]] = owners(start), True
    # A movement that ends in the middle of a link is a U-turn where the network has none.
    return [
        [ids[link[segment]] for i, segment in enumerate(path) if i == 0 or opens[segment]]
        for path in movements
        if opens[path[-1]]
    ]


def chosen_area(options: NetworkOptions) -> shapely.Geometry | None:
    """What lies in both the box and the polygon, in longitude and latitude; None for no limit."""
    areas = []
    if options.bbox is not None:
        areas.append(_box(options.bbox))
    if options.polygon is not None:
        areas.append(_polygon(options.polygon))
    return shapely.intersection_all(areas) if areas else None


def _box(bbox: Sequence[float] | str) -> shapely.Geometry:
    try:
        west, south, east, north = map(float, bbox.split(",") if isinstance(bbox, str) else bbox)
    except (TypeError, ValueError):
        west = south = east = north = np.nan
    if not (-180 <= west < east <= 180 and -90 <= south < north <= 90):
        raise InputError(
            f"{bbox} is not a bounding box. Give west, south, east, north in degrees, "
            "as in --bbox=-8.69,41.138,-8.555,41.186."
        )
    return shapely.box(west, south, east, north)


def _polygon(source: object) -> shapely.Geometry:
    if isinstance(source, shapely.Geometry):
        name, shapes = "The polygon", np.array([source])
    else:
        import geopandas

        layer = read_layer(Path(str(source)), kind="Polygon")
        name = layer.table.name
        shapes = geopandas.GeoSeries(layer.shapes, crs=layer.crs or WGS84).to_crs(WGS84).to_numpy()
    shapes = shapes[shapely.area(shapes) > 0]
    if not len(shapes):
        raise InputError(f"{name} encloses no area. Give one or more polygons.")
    if not (np.abs(shapely.get_coordinates(shapes)) <= (180, 90)).all():
        raise InputError(f"{name} is not in longitude and latitude. Save it with its CRS.")
    return shapely.union_all(shapely.make_valid(shapes))
