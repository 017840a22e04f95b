"""Networks kept as plain tables: a network folder, or one file of links."""

import itertools
import warnings
from pathlib import Path

from routechoice.errors import InputError, RouteChoiceWarning
from routechoice.files.paths import split_paths
from routechoice.files.tables import Table, read_table
from routechoice.network import columns, folder
from routechoice.network.build import build_network
from routechoice.network.network import Network
from routechoice.network.options import NetworkOptions

_HEADERS = {
    "links": columns.LINK_ID + columns.FROM_NODE + columns.TO_NODE,
    "nodes": columns.NODE_ID + columns.X + columns.Y,
    "turns": columns.FROM_LINK + columns.TO_LINK,
    "restrictions": ("path",),
}


def is_folder(path: Path) -> bool:
    return path.is_dir() and folder.find_table(path, "links") is not None


def is_table(path: Path) -> bool:
    return not path.is_dir() and path.name.lower().endswith(folder.TABLE_SUFFIXES)


def read_folder(path: Path, options: NetworkOptions) -> Network:
    about = folder.read_about(path)
    return _read({kind: folder.find_table(path, kind) for kind in _HEADERS}, about, options)


def read_links(path: Path, options: NetworkOptions) -> Network:
    network = _read({"links": path}, folder.About(), options)
    if folder.find_table(path.parent, "links") == path:
        for kind in ("turns",) if options.nodes else ("turns", "nodes"):
            if beside := folder.find_table(path.parent, kind):
                message = f"{path} is read without {beside}. Give the folder to use both."
                warnings.warn(message, RouteChoiceWarning, stacklevel=2)
    return network


def _read(files: dict[str, Path | None], about: folder.About, options: NetworkOptions) -> Network:
    if options.nodes is not None:
        files["nodes"] = Path(options.nodes)
    theirs = tuple(options.columns.values())
    tables = {
        kind: read_table(file, encoding=options.encoding, expect=_HEADERS[kind] + theirs)
        for kind, file in files.items()
        if file is not None
    }
    mappings: dict[str, dict[str, str]] = {kind: {} for kind in tables}
    for ours, name in options.columns.items():
        mappings[_table_of(ours, name, tables)][ours] = name
    tables = {kind: table.renamed(mappings[kind]) for kind, table in tables.items()}
    return build_network(
        tables["links"],
        nodes=tables.get("nodes"),
        turns=tables.get("turns"),
        forbidden=_restrictions(tables["restrictions"]) if "restrictions" in tables else (),
        crs=options.crs or about.crs,
        attribution=about.attribution,
        report=about.report,
        **options.units,
    )


def _table_of(ours: str, theirs: str, tables: dict[str, Table]) -> str:
    """The kind of table that the mapping `ours=theirs` is meant for."""
    if ours in ("node_id", "x", "y"):
        kind = "nodes"
    elif ours in ("from_link", "to_link"):
        kind = "turns"
    else:
        holders = (k for k in ("links", "turns") if k in tables and tables[k].find(theirs))
        kind = next(holders, "links")
    if kind not in tables:
        raise InputError(
            f"The column {ours} belongs to a table of {kind}, and there is none. Add it."
        )
    return kind


def _restrictions(table: Table) -> list[list[str]]:
    start, ids = split_paths(table, table.require("path"))
    return [ids[begin:end].tolist() for begin, end in itertools.pairwise(start)]
