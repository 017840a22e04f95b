"""From tables in any format to a checked `Network`, with its turns and derived features."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd
from numpy.typing import ArrayLike

from routechoice.files.tables import Table, as_table
from routechoice.network import columns
from routechoice.network.formats.osm.tags import ATTRIBUTION
from routechoice.network.network import Network
from routechoice.network.topology import read_topology
from routechoice.network.turns import (
    Turns,
    all_turns,
    forbidden_positions,
    listed_turns,
    turn_kinds,
)
from routechoice.network.units import Units, with_length_and_time

if TYPE_CHECKING:
    from routechoice.network.measure import Measures


def build_network(
    links: Table | pd.DataFrame,
    *,
    nodes: Table | pd.DataFrame | None = None,
    turns: Table | pd.DataFrame | None = None,
    geometry: ArrayLike | None = None,
    crs: object = None,
    forbidden: Iterable[Sequence[str]] = (),
    no_through_nodes: Iterable[str] = (),
    length_unit: str | None = None,
    speed_unit: str | None = None,
    time_unit: str | None = None,
    attribution: str | None = None,
    report: Mapping[str, Any] | None = None,
) -> Network:
    """A network from tables laid out like the files of a network folder.

    `geometry` holds a shapely line per link, in place of a geometry column. Each item of
    `forbidden` is a sequence of link ids that no trip may drive. Trips may start and end at
    `no_through_nodes`, but not pass them.
    """
    units = Units(length_unit, speed_unit, time_unit)
    source = as_table(links, "the links")
    topology = read_topology(source)

    points = None if nodes is None else as_table(nodes, "the nodes")
    placed, report = None, dict(report or {})
    if geometry is not None or nodes is not None or columns.shapes(source):
        from routechoice.network.placement import place

        placed = place(topology, source, geometry, points, crs)
    if placed and placed.reversed:
        report["lines_reversed"] = placed.reversed
    measures = placed.measures if placed else None

    paths = forbidden_positions(forbidden, topology.link_ids)
    possible = (
        all_turns(topology)
        if turns is None
        else listed_turns(as_table(turns, "the turns"), topology)
    )
    legal = possible.without([path for path in paths if len(path) == 2], no_through_nodes)
    kilometres = measures.metres / 1000 if measures else None
    return Network(
        link_table=with_length_and_time(topology.links, kilometres, units),
        turn_table=_described(legal, measures),
        nodes=placed.nodes if placed else None,
        geometry=placed.lines if placed else None,
        crs=placed.crs if placed else None,
        attribution=attribution or (ATTRIBUTION if columns.has_osm_ids(source, points) else None),
        report=report,
        link_ids=topology.link_ids,
        node_ids=topology.node_ids,
        from_node=topology.from_node,
        to_node=topology.to_node,
        turn_from=legal.tail,
        turn_to=legal.head,
        forbidden=tuple(sorted(path for path in paths if len(path) > 2)),
    )


def _described(turns: Turns, measures: Measures | None) -> Table:
    """The turns' ids, the user's attributes, and each derived feature that the user lacks."""
    topology = turns.topology
    tail, head, links = turns.tail, turns.head, topology.links.frame
    origin = topology.from_node[tail]
    reverses = (topology.to_node[head] == origin) & (topology.to_node[tail] != origin)
    if measures:
        reverses[reverses] = measures.same_road(tail[reverses], head[reverses])
    kinds = turn_kinds(measures.angles(tail, head) if measures else None, reverses)
    ids = links["link_id"].array
    frame = {"from_link": ids.take(tail), "to_link": ids.take(head), **turns.table.frame}
    frame |= {name: kinds[name] for name in kinds if name not in frame and name not in links}
    return replace(turns.table, frame=pd.DataFrame(frame))
