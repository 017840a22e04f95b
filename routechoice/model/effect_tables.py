"""A fit's effects, keyed by the user's ids."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from routechoice.arrays import Floats
from routechoice.errors import InputError
from routechoice.files.gis import write_layer
from routechoice.files.output import PathLike
from routechoice.files.write import write_table
from routechoice.network.network import Network

if TYPE_CHECKING:
    import geopandas

_LINK_KEYS = (
    "link_id", "from_node", "to_node", "name", "source_id", "source_row", "source_direction",
)  # fmt: skip
_TURN_KEYS = ("from_link", "to_link")


@dataclass(frozen=True, eq=False, repr=False)
class Effects:
    """Made by `Fit.effects`. Above 0, drivers like a link or turn more than its terms explain."""

    network: Network
    links: pd.DataFrame
    """The `effect` of entering each link, in units of reward and in the network's order."""
    turns: pd.DataFrame
    """The `effect` of each turn, besides that of the link it enters."""

    @classmethod
    def of(cls, network: Network, of_links: Floats, of_turns: Floats) -> Effects:
        links = network.links.filter(_LINK_KEYS).assign(effect=of_links.copy())
        return cls(network, links, network.turns.filter(_TURN_KEYS).assign(effect=of_turns.copy()))

    def __repr__(self) -> str:
        return f"<Effects of {len(self.links):,} links and {len(self.turns):,} turns>"

    def summary(self, most: int = 5) -> str:
        """The links that drivers like and avoid most, as text."""
        ranked = self.links.filter(["link_id", "name", "effect"]).sort_values("effect")
        parts = {"Most liked": ranked[::-1].head(most), "Most avoided": ranked.head(most)}
        return "\n\n".join(
            f"{title}\n{rows.fillna('').to_string(index=False, float_format='{:+.2f}'.format)}"
            for title, rows in parts.items()
        )

    def to_geodataframe(self) -> geopandas.GeoDataFrame:
        """`links` with each link's line, in driving direction."""
        import geopandas

        if self.network.geometry is None:
            raise InputError(f"{self.network.name} has no coordinates. Use links instead.")
        lines, crs = self.network.geometry, self.network.crs
        return geopandas.GeoDataFrame(self.links.copy(), geometry=lines, crs=crs)

    def save(self, path: PathLike, *, layer: str = "effects") -> None:
        """Write `links` as a GeoPackage layer, GeoJSON, a Shapefile or CSV, as the name says."""
        network = self.network
        lines, credit = network.geometry, network.attribution
        write_layer(self.links, lines, network.crs, path, layer=layer, attribution=credit)

    def save_turns(self, path: PathLike) -> None:
        """Write `turns` as CSV or Parquet."""
        write_table(self.turns, path, spreadsheet=True, exact=_TURN_KEYS)

    def _repr_html_(self) -> str:
        return str(self.links.sort_values("effect", ascending=False).to_html(max_rows=20))
