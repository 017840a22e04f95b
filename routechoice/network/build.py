"""From tables in any format to a checked `Network`, with its turns and derived features."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from routechoice import limits
from routechoice.arrays import Ints
from routechoice.errors import InputError
from routechoice.files import cells
from routechoice.files.cells import quoted
from routechoice.files.tables import Table, Texts, as_table
from routechoice.network import columns
from routechoice.network.network import Network
from routechoice.network.turns import all_turns, forbidden_positions, listed_turns, turn_kinds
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
    shape = _shape_column(source)
    links = _checked_links(source, shape)
    link_ids = pd.Index(links.frame["link_id"], dtype=object)
    ends, names = pd.factorize(pd.concat([links.frame["from_node"], links.frame["to_node"]]))
    node_ids = pd.Index(names, dtype=object)
    from_node, to_node = ends.astype(np.int64).reshape(2, -1)
    node_frame = None if nodes is None else _checked_nodes(as_table(nodes, "the nodes"))

    if geometry is None and shape is not None:
        from routechoice.network.lines import parse_shapes

        geometry = parse_shapes(source, shape)
    lines, system, measures = None, None, None
    report = dict(report or {})
    if geometry is not None or node_frame is not None:
        lines, system, measures, turned = _located(
            links, geometry, node_frame, from_node, to_node, node_ids, crs
        )
        if turned:
            report["lines_reversed"] = turned
    links = with_length_and_time(links, measures.metres / 1000 if measures else None, units)

    if turns is None:
        tail, head = all_turns(from_node, to_node, node_ids, links.name)
        turns = Table.from_frame(pd.DataFrame(index=range(len(tail))), f"the turns of {links.name}")
    else:
        listed = as_table(turns, "the turns")
        tail, head, turns = listed_turns(listed, links, link_ids, from_node, to_node)
    paths = forbidden_positions(forbidden, link_ids)
    banned = [path[0] * len(links) + path[1] for path in paths if len(path) == 2]
    closed = node_ids.isin([str(node) for node in no_through_nodes])
    legal = ~np.isin(tail * len(links) + head, banned) & ~closed[to_node[tail]]
    tail, head = tail[legal], head[legal]
    return Network(
        link_table=links,
        turn_table=_described(turns.select(legal), links, tail, head, from_node, to_node, measures),
        nodes=node_frame,
        geometry=lines,
        crs=system,
        attribution=attribution,
        report=report,
        link_ids=link_ids,
        node_ids=node_ids,
        from_node=from_node,
        to_node=to_node,
        turn_from=tail,
        turn_to=head,
        forbidden=tuple(sorted(path for path in paths if len(path) > 2)),
    )


def _shape_column(table: Table) -> str | None:
    """The column of shapes. One named `shape` may also be an ordinary attribute."""
    for alias in columns.GEOMETRY:
        if (column := table.find(alias)) is not None:
            sample = cells.as_text(table.frame[column].dropna().head(100))
            if alias == "geometry" or cells.matches(sample, r"^(?i)[a-z ]+\(|^0[01]\w{40}").any():
                return column
    return None


def _checked_links(table: Table, shape: str | None) -> Table:
    tail = table.require(*columns.FROM_NODE, option="--column")
    head = table.require(*columns.TO_NODE, option="--column")
    if not len(table):
        raise InputError(f"{table.name} has no links. Give a row for each link under the header.")
    limits.require_within(len(table), limits.LINKS, f"links in {table.name}", "Clip the network.")
    from_node, to_node = table.ids(tail), table.ids(head)
    key = table.find(*columns.LINK_ID)
    ids = made_up_ids(from_node, to_node) if key is None else table.ids(key)
    _refuse_repeats(table, ids, "link")
    frame = {"link_id": ids, "from_node": from_node, "to_node": to_node}
    attributes = columns.attributes(table, without=[key, tail, head, shape])
    return replace(table, frame=pd.DataFrame(frame | attributes))


def made_up_ids(from_node: Texts, to_node: Texts) -> Texts:
    """`from-to`, then `from-to:2` for a parallel link: adding other links changes no id."""
    ids = from_node + "-" + to_node
    earlier = pd.Series(ids).groupby(ids, sort=False).cumcount().to_numpy()
    ids[earlier > 0] += np.array([f":{count + 1}" for count in earlier[earlier > 0]], object)
    return ids


def _refuse_repeats(table: Table, ids: Texts, kind: str) -> None:
    repeated = pd.Index(ids, dtype=object).duplicated()
    if repeated.any():
        i = repeated.argmax()
        raise InputError(
            f"{table.where(i)}: the {kind} id {quoted(ids[i])} is a duplicate of row "
            f"{table.rows[(ids == ids[i]).argmax()]}. Give each {kind} its own id, or name "
            f"another column with --column {kind}_id=NAME."
        )


def _checked_nodes(table: Table) -> pd.DataFrame:
    key = table.require(*columns.NODE_ID, option="--column")
    ids = table.ids(key)
    _refuse_repeats(table, ids, "node")
    shape = _shape_column(table)
    if shape is None or table.find(*columns.X):
        axes = [table.require(*axis, option="--column") for axis in (columns.X, columns.Y)]
        x, y = (table.numbers(axis, allow_empty=True) for axis in axes)
    else:
        from routechoice.network.lines import parse_points

        axes, (x, y) = [], parse_points(table, shape).T
    attributes = columns.attributes(table, without=[key, shape, *axes])
    return pd.DataFrame({"node_id": ids, "x": x, "y": y} | attributes)


def _located(
    links: Table,
    shapes: ArrayLike | None,
    nodes: pd.DataFrame | None,
    from_node: Ints,
    to_node: Ints,
    node_ids: pd.Index,
    crs: object,
) -> tuple[NDArray[np.object_] | None, str | None, Measures | None, int]:
    """Lines in driving direction, their CRS and measures, and how many had to be reversed."""
    import shapely

    from routechoice.network.lines import drawn_backwards, link_lines, vertices
    from routechoice.network.measure import checked_crs, measure

    given = None if shapes is None else np.asarray(shapes, dtype=object)
    if given is not None and shapely.is_missing(given).all():
        given = None
    if given is None and nodes is None:
        return None, None, None, 0
    ends = None
    if nodes is not None:
        places = nodes.set_index("node_id")[["x", "y"]].reindex(node_ids).to_numpy(float)
        ends = np.stack([places[from_node], places[to_node]], axis=1)
    lines = link_lines(links, given, ends)
    system = checked_crs(crs, vertices(lines)[0], links.name)
    backwards = np.zeros(len(lines), bool)
    if given is not None:
        backwards = drawn_backwards(links, lines, from_node, to_node, ends)
        lines[backwards] = shapely.reverse(lines[backwards])
    return lines, system, measure(*vertices(lines), system, links.name), int(backwards.sum())


def _described(
    turns: Table,
    links: Table,
    tail: Ints,
    head: Ints,
    from_node: Ints,
    to_node: Ints,
    measures: Measures | None,
) -> Table:
    """The turns' ids, the user's attributes, and each derived feature that the user lacks."""
    reverses = (to_node[head] == from_node[tail]) & (from_node[tail] != to_node[tail])
    if measures:
        reverses[reverses] = measures.same_road(tail[reverses], head[reverses])
    kinds = turn_kinds(measures.angles(tail, head) if measures else None, reverses)
    ids = links.frame["link_id"].array
    frame = {"from_link": ids.take(tail), "to_link": ids.take(head), **turns.frame}
    frame |= {name: kinds[name] for name in kinds if name not in frame and name not in links.frame}
    return replace(turns, frame=pd.DataFrame(frame))
