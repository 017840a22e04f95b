"""Travel demand: how many trips go from each origin to each destination."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from routechoice._core import limits
from routechoice._core.arrays import Floats, Ints, owners, starts
from routechoice._core.errors import InputError, listed, require_type
from routechoice.io.output import PARQUET_SUFFIXES, PathLike
from routechoice.io.tables import Table, Texts, read_table
from routechoice.network import Network
from routechoice.network.columns import is_centroid
from routechoice.network.formats.tntp import read_trip_table
from routechoice.trips import matrix_files, pairs
from routechoice.trips.drawings import is_layer
from routechoice.trips.journeys import Which, row_ids
from routechoice.trips.pairs import MAX_DISTANCE, Pairs, read_pairs
from routechoice.trips.zones import Zones, gates, named_zones, require_same_nodes, zones_of_ends

AMOUNT = ("amount", "demand", "trips", "volume", "flow", "total", "count", "weight")
ZONES = {
    "from": ("from_zone", "from_zone_id", "o_zone_id", "orig_taz", "origin_zone", "origin", "o"),
    "to": (
        "to_zone",
        "to_zone_id",
        "d_zone_id",
        "dest_taz",
        "destination_zone",
        "destination",
        "d",
    ),
}


@dataclass(frozen=True, eq=False, repr=False)
class Demand:
    """`amounts[i]` trips go between the ends of `pairs` i. Made by `read_demand`.

    Attributes
    ----------
    pairs : Pairs
        One for each row. A row between zones that are spread has one for each two of their nodes.
    amounts : ndarray
        (pairs,) the trips of each.
    zones : DataFrame or None
        The `from_zone` and `to_zone` of each pair, if the demand has zones.
    """

    pairs: Pairs
    amounts: Floats
    zones: pd.DataFrame | None = None

    def __len__(self) -> int:
        return len(self.amounts)

    def __repr__(self) -> str:
        return f"<Demand of {self.total:,.10g} trips between {len(self):,} pairs>"

    @property
    def total(self) -> float:
        """The sum of the amounts."""
        return float(self.amounts.sum())

    def select(self, which: Which) -> Demand:
        """Some of the pairs, with their amounts.

        Parameters
        ----------
        which
            Their ids as text, their positions, a mask or a slice.

        Returns
        -------
        Demand
            In the order asked for.

        Examples
        --------
        >>> ends = {"from_node": network.node_ids[:2], "to_node": network.node_ids[-2:]}
        >>> demand = rc.read_demand(pd.DataFrame(ends).assign(amount=[10, 5]), network)
        >>> demand.select([1]).total
        5.0
        """
        chosen = self.pairs.positions(which)
        zones = None if self.zones is None else self.zones.iloc[chosen].reset_index(drop=True)
        return Demand(self.pairs.select(chosen), self.amounts[chosen], zones)


def read_demand(
    source: PathLike | pd.DataFrame,
    network: Network,
    *,
    zones: Zones | None = None,
    columns: Mapping[str, str] | None = None,
    max_distance: float = MAX_DISTANCE,
    encoding: str = "utf-8",
) -> Demand:
    """Read a table of pairs with an `amount`, a square matrix or a TNTP trips file.

    The ends are those of `read_pairs`, or else `from_zone` and `to_zone`. Without `zones`, a zone
    stands for its centroid: the node with that `zone_id`, or else the node with that id.

    Parameters
    ----------
    source
        A file, or a DataFrame. A matrix has a row for each origin zone, in CSV, Excel or OMX.
        `file.omx#name` chooses one of several.
    network
        The network whose ids the table uses.
    zones
        Over whose nodes each zone's trips are spread. Other ends are told by the zone they lie in.
    columns
        The source's own names for our columns.

        A dict from our name to the source's, such as `{"amount": "cars"}`.
    max_distance
        How far from a road an end given as coordinates may lie, in metres.
    encoding
        The encoding of a text file.

    Returns
    -------
    Demand
        The pairs and their amounts.

    Examples
    --------
    >>> ends = {"from_node": network.node_ids[:2], "to_node": network.node_ids[-2:]}
    >>> demand = rc.read_demand(pd.DataFrame(ends).assign(amount=[10, 5]), network)
    >>> demand
    <Demand of 15 trips between 2 pairs>
    """
    require_type(network, Network, "read_network")
    columns = columns or {}
    table = _table(source, network, columns, encoding)
    column = _amount_column(table)
    amounts = table.numbers(column)
    table.refuse(amounts < 0, column, "is below zero. Correct it, or remove the row.")
    table = replace(table, frame=table.frame.drop(columns=column))
    stated = {
        f"{side}_node": of_zones
        for side, names in ZONES.items()
        if not table.find(*pairs.NAMES[side]) and (of_zones := table.find(*names))
    }
    if zones is None:
        found = read_pairs(
            _with_centroids(table, stated, network), network, max_distance=max_distance
        )
        return Demand(found, amounts, _zones_stated(table, stated))
    require_same_nodes(zones, network)
    row, share, nodes, labels = _spread(table, stated, zones, amounts)
    ids = row_ids(table, key := table.find(*pairs.PAIR_ID), "pair")
    table = table.select(row)
    frame = table.frame.drop(columns=key or []).assign(**nodes)
    found = read_pairs(replace(table, frame=frame), network, max_distance=max_distance)
    found = replace(found, ids=_numbered(ids, row))
    return Demand(found, amounts[row] * share, zones_of_ends(zones, found).assign(**labels))


def _table(
    source: PathLike | pd.DataFrame, network: Network, columns: Mapping[str, str], encoding: str
) -> Table:
    """A row for each pair, whatever the source's layout."""
    if not isinstance(source, pd.DataFrame):
        if Path(source).suffix.lower() == ".tntp":
            return read_trip_table(Path(source), encoding).renamed(columns)
        if matrix_files.is_omx(source):
            return matrix_files.read_omx(source)
    expect = (*pairs.HEADER, *ZONES["from"], *ZONES["to"], *AMOUNT, *columns.values())
    try:
        table = pairs.read_ends(source, "the demand", network, encoding, expect)
    except InputError:  # a matrix has no header in the usual sense
        if (matrix := _matrix(source, encoding)) is None:
            raise
        return matrix
    if columns or all(table.find(*pairs.NAMES[side], *ZONES[side]) for side in ZONES):
        return table.renamed(columns)
    if (matrix := _matrix(source, encoding)) is None and not table.find(*expect):
        raise InputError(
            f"{table.name} has no column for origins, destinations or amounts: it has "
            f"{table.listing()}. Give from_zone, to_zone and amount, naming yours with "
            "--trip-column; or a matrix, with the same zone ids along the top and down the side. "
            "`routechoice matrix` counts trips into one."
        )
    return table if matrix is None else matrix


def _matrix(source: PathLike | pd.DataFrame, encoding: str) -> Table | None:
    if isinstance(source, pd.DataFrame):
        return matrix_files.from_frame(source, "the demand")
    if is_layer(source) or Path(source).suffix.lower() in PARQUET_SUFFIXES:
        return None
    try:
        cells = read_table(source, encoding=encoding, header=())
    except InputError:
        return None
    return matrix_files.from_cells(cells)


def _spread(
    table: Table, stated: dict[str, str], zones: Zones, amounts: Floats
) -> tuple[Ints, Floats, dict[str, pd.Categorical], dict[str, pd.Categorical]]:
    """A pair for each node of each `stated` zone: its row, its share of that, and its ends."""
    start, gate = gates(zones)
    sizes, zone = np.r_[np.diff(start), 0], {}
    for end, column in stated.items():
        codes, ids = table.coded_ids(column)
        zone[end] = zones.ids.get_indexer(pd.Index(ids.to_pylist(), dtype=object))[codes]
        problem = f"is not a zone of {zones.name}. Correct it, or choose a --zone-column."
        table.refuse(zone[end] < 0, column, problem, zones.ids)
        problem = f"has no road of {zones.network.name} in it or beside it. Remove its trips."
        table.refuse((sizes[zone[end]] == 0) & (amounts > 0), column, problem)
    counts = np.prod([np.ones(len(table), np.int64), *(sizes[at] for at in zone.values())], axis=0)
    remedy = "Spread each zone over fewer nodes with --zone-nodes, or leave out rows with no trips."
    limits.require_within(int(counts.sum()), limits.DEMAND_PAIRS, "pairs of nodes", remedy)
    row = owners(first := starts(counts))
    rest, node = np.arange(len(row)) - first[row], {}
    for end, of_rows in zone.items():
        rest, own = np.divmod(rest, sizes[of_rows[row]])
        node[end] = gate[start[of_rows[row]] + own]
    # Trips within a zone go from each of its nodes to the others, if it has any.
    kept = (counts[row] == 1) | (node.get("from_node", -1) != node.get("to_node", -2))
    row, coded = row[kept], pd.Categorical.from_codes
    nodes = {end: coded(at[kept], zones.network.node_ids) for end, at in node.items()}
    labels = {end.replace("node", "zone"): coded(at[row], zones.ids) for end, at in zone.items()}
    return row, 1 / np.bincount(row)[row], nodes, labels


def _numbered(ids: Texts, row: Ints) -> Texts:
    """The ids of the rows; or, if any has several pairs, with -1, -2 and so on."""
    number = np.arange(len(row)) - np.searchsorted(row, row)
    if not number.any():
        return ids[row]
    return ids[row] + np.array([f"-{k + 1}" for k in range(number.max() + 1)], object)[number]


def _zones_stated(table: Table, stated: dict[str, str]) -> pd.DataFrame | None:
    return named_zones(*map(table.ids, stated.values())) if len(stated) == 2 else None


def _amount_column(table: Table) -> str:
    found = [column for name in AMOUNT if (column := table.find(name))]
    if len(found) > 1 and table.find("amount") is None:
        raise InputError(
            f"{table.name}: any of {listed(found)} could hold the number of trips. "
            f"Say which, as in --trip-column amount={found[0]}."
        )
    return table.require(*AMOUNT, option="--trip-column")


def _with_centroids(table: Table, columns: dict[str, str], network: Network) -> Table:
    """`table` with each node column of `columns`, from the column of zones beside it."""
    if not columns:
        return table
    zones = {end: pd.Index(table.ids(column), dtype=object) for end, column in columns.items()}
    used = pd.Index(np.concatenate(list(zones.values())), dtype=object).unique()
    centroid = _centroids(network, used)
    unknown = used.difference(centroid.index, sort=False)
    for end, column in columns.items():
        table.refuse(
            zones[end].isin(unknown),
            column,
            f"has no centroid in {network.name}. The zones without one are {listed(unknown)}. "
            "Give one node of each that zone_id, or the node_type centroid, or remove the rows. "
            "For zones that are polygons, give --zones.",
            centroid.index,
        )
    nodes = {end: centroid.reindex(ids).to_numpy() for end, ids in zones.items()}
    return replace(table, frame=table.frame.assign(**nodes))


def _centroids(network: Network, used: pd.Index) -> pd.Series:
    """Node ids by zone id, under whichever one convention explains more of the `used` zones."""
    by_id = pd.Series(network.node_ids, network.node_ids)
    nodes = None if network.nodes is None else Table.from_frame(network.nodes, "the nodes")
    column = nodes and nodes.find("zone_id", "zone", "taz")
    if not nodes or not column:
        return by_id
    zone = pd.Series(nodes.text(column), nodes.ids("node_id"))
    marked = is_centroid(nodes)
    candidates = zone[marked | ~zone.isin(zone[marked])].drop_duplicates(keep=False)
    by_zone = pd.Series(candidates.index, candidates.to_numpy())

    # Where zone_id says which zone every node lies in, centroids share their zone's number.
    # If those nodes lie in other zones, though, the equal numbers are a coincidence.
    named = used[used.isin(zone)]
    numbered_alike = not len(named) or (zone.reindex(named) == named).mean() > 0.5
    if numbered_alike and used.isin(by_id.index).sum() > used.isin(by_zone.index).sum():
        return by_id
    return by_zone
