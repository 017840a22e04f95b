"""The import report: what a network holds, and what was done to its source."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from routechoice.network.network import Network

_SHOWN_IDS = 5


def describe(network: Network) -> dict[str, Any]:
    """Counts for any network, then the entries that its format reported, as plain JSON values."""
    sizes = _component_sizes(network)
    return {
        "links": len(network.links),
        "nodes": len(network.node_ids),
        "turns": len(network.turns),
        "components": len(sizes),
        "links_in_largest_component": int(sizes.max()),
        "crs": network.crs,
        "link_attributes": list(network.links.columns[3:]),
        "turn_attributes": list(network.turns.columns[2:]),
        **network.report,
        "attribution": network.attribution,
    }


def as_text(description: Mapping[str, Any]) -> str:
    """A line per entry. Entries with nothing to tell are left out."""
    lines: list[str] = []
    for key, value in description.items():
        if value or key in ("turns", "restrictions_applied"):
            label = "CRS" if key == "crs" else key.replace("_", " ").capitalize()
            lines += _lines(label, value)
    return "\n".join(lines)


def _lines(label: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield f"{label}:"
        yield from (f"  {key}: {_cell(item)}" for key, item in value.items() if item)
    else:
        yield f"{label}: {_cell(value)}"


def _cell(value: Any) -> str:
    if isinstance(value, list) and value and isinstance(value[0], int):
        ids = [str(item) for item in value[:_SHOWN_IDS]] + ["..."] * (len(value) > _SHOWN_IDS)
        return f"{len(value):,} ({', '.join(ids)})"
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return f"{value:,}" if isinstance(value, int) else str(value)


def _component_sizes(network: Network) -> np.ndarray:
    """Links in each strong component: within one, legal turns lead from any link to any other."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    states, count = network.states, len(network.links)
    graph = csr_array(
        (np.ones(len(states.head), bool), states.head, states.start), (len(states),) * 2
    )
    component = connected_components(graph, connection="strong")[1]
    # A link inside a restriction has several states; it counts in the largest of their components.
    order = np.argsort(np.bincount(component)[component], kind="stable")
    of_link = np.empty(count, np.int64)
    of_link[states.link[order]] = component[order]
    return np.unique(of_link, return_counts=True)[1]
