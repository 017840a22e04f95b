"""Expected flows, keyed by the user's ids."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from routechoice import progress
from routechoice.errors import InputError
from routechoice.files.gis import write_layer
from routechoice.files.output import PathLike
from routechoice.files.write import write_table
from routechoice.network.network import Network

if TYPE_CHECKING:
    import geopandas

LOADED, WITHIN_ZONE, NO_PATH = "loaded", "within_zone", "no_path"
SOURCE = ("source_id", "source_row", "source_direction")
LINK_KEYS = ("link_id", "from_node", "to_node", "name", *SOURCE)

_KEYS = ("pair_id", "from_link", "from_node", "to_link", "to_node", "source_id")
_SHOWN = ("link_id", "name", "base_flow", "flow", "difference", "selected_flow")
_SUMMARY_LINKS, _NOTEBOOK_LINKS = 5, 20
_FIGURE = "{:,.2f}".format
_LABELS = {
    "demand": "Demand",
    LOADED: "Loaded",
    WITHIN_ZONE: "Within one zone, not loaded",
    NO_PATH: "Without a path, not loaded",
    "selected": "Using a selected link",
}


@dataclass(frozen=True, eq=False, repr=False)
class Flows:
    """Made by `flows`. Under a scenario each number has a `base_` twin, from before the change."""

    network: Network
    links: pd.DataFrame
    """The `flow` on each link, in the network's order; under a scenario, the `difference` too."""
    turns: pd.DataFrame
    """Likewise for each turn."""
    pairs: pd.DataFrame
    """Each row of the demand with its `amount`, `status`, `logsum` and skims."""
    skims: tuple[str, ...]
    """The link attributes whose expected sums are in `pairs`."""

    def __repr__(self) -> str:
        totals = self.to_dict()
        return f"<Flows of {totals[LOADED]:,.10g} of {totals['demand']:,.10g} trips>"

    def to_dict(self) -> dict[str, float]:
        """Trips by status, and each skim summed over the loaded trips.

        Under a scenario the sums are over the trips that both cases load, so that they compare.
        """
        totals = self._totals("")
        if "base_status" in self.pairs:
            totals |= {f"base_{name}": value for name, value in self._totals("base_").items()}
        return totals

    def summary(self) -> str:
        """`to_dict` as a table, then the links with the largest flows, or the largest changes."""
        columns = {"Total": self._totals("")}
        if "base_status" in self.pairs:
            columns = {"Base": self._totals("base_"), "Scenario": columns["Total"]}
        table = pd.DataFrame(columns).rename(
            lambda row: _LABELS.get(row) or "Sum of " + row.removeprefix("total_")
        )
        if "Base" in table:
            table["Difference"] = (table["Scenario"] - table["Base"]).round(2) + 0.0  # no -0.00
        heading = "Largest changes" if "Base" in table else "Largest flows"
        totals = table.to_string(float_format=_FIGURE)
        links = self._largest(_SUMMARY_LINKS).to_string(index=False, float_format=_FIGURE)
        return f"{totals}\n\n{heading}\n{links}"

    def by_source(self) -> pd.DataFrame:
        """A row for each row of the user's layer, with `_ab` along its line and `_ba` against it.

        A direction that the row does not have is empty.
        """
        require_source(self.network)
        *keys, direction = SOURCE
        numbers = self.links.set_index(keys).drop(columns=list(LINK_KEYS), errors="ignore")
        sides = [
            numbers[(self.links[direction] == sign).to_numpy()].add_suffix(suffix)
            for sign, suffix in ((1, "_ab"), (-1, "_ba"))
        ]
        return pd.concat(sides, axis=1).sort_index(level="source_row").reset_index()

    def to_geodataframe(self) -> geopandas.GeoDataFrame:
        """`links` with each link's line, in driving direction."""
        import geopandas

        if self.network.geometry is None:
            raise InputError(f"{self.network.name} has no coordinates. Use links instead.")
        lines, crs = self.network.geometry, self.network.crs
        return geopandas.GeoDataFrame(self.links.copy(), geometry=lines, crs=crs)

    def save(self, path: PathLike, *, layer: str = "flows") -> None:
        """Write `links` as a GeoPackage layer, GeoJSON, a Shapefile or CSV, as the name says."""
        network = self.network
        lines, credit = network.geometry, network.attribution
        with progress.task(f"Writing {path}"):
            write_layer(self.links, lines, network.crs, path, layer=layer, attribution=credit)

    def save_turns(self, path: PathLike) -> None:
        """Write `turns` as CSV or Parquet."""
        _save_table(self.turns, path)

    def save_pairs(self, path: PathLike) -> None:
        """Write `pairs` as CSV or Parquet."""
        _save_table(self.pairs, path)

    def save_by_source(self, path: PathLike) -> None:
        """Write `by_source()` as CSV or Parquet."""
        _save_table(self.by_source(), path)

    def _totals(self, prefix: str) -> dict[str, float]:
        amount, status = self.pairs["amount"], self.pairs[f"{prefix}status"]
        sums = {"demand": amount}
        sums |= {kind: amount[status == kind] for kind in (LOADED, WITHIN_ZONE, NO_PATH)}
        if "selected_share" in self.pairs:
            sums["selected"] = amount * self.pairs[f"{prefix}selected_share"]
        compared = amount.where(self.pairs["status"] == LOADED)  # a scenario opens no new path
        for name in (*self.skims, "logsum"):
            sums[f"total_{name}"] = compared * self.pairs[prefix + name]
        return {name: float(column.sum()) for name, column in sums.items()}

    def _largest(self, count: int) -> pd.DataFrame:
        size = self.links.get("difference", self.links["flow"]).abs()
        return self.links.loc[size.nlargest(count).index].filter(_SHOWN).fillna({"name": ""})

    def _repr_html_(self) -> str:
        return str(self._largest(_NOTEBOOK_LINKS).to_html(index=False, float_format=_FIGURE))


def _save_table(table: pd.DataFrame, path: PathLike) -> None:
    with progress.task(f"Writing {path}"):
        write_table(table, path, spreadsheet=True, exact=_KEYS)


def require_source(network: Network) -> None:
    if not set(SOURCE) <= set(network.links):
        raise InputError(
            f"{network.name} was not made from a layer with two-way rows, so each of its rows "
            "is one link. Join the flows by link_id."
        )
