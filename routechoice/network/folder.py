"""The files of a network folder: what they are called, and what is in those that we define."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from routechoice.errors import InputError
from routechoice.files import versioned
from routechoice.files.delimited import read_text
from routechoice.files.output import PathLike, replacing_folder
from routechoice.files.write import write_table

FORMAT_VERSION = 1
ABOUT = "network.json"
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".csv.gz")

_STEMS = {
    "links": ("links", "edges", "edge", "link"),
    "nodes": ("nodes", "node"),
    "turns": ("turns",),
    "restrictions": ("restrictions",),
}


@dataclass(frozen=True)
class About:
    """The content of network.json, besides its format version."""

    crs: str | int | None = None
    attribution: str | None = None
    report: dict[str, Any] = field(default_factory=dict)


def find_table(folder: Path, kind: str) -> Path | None:
    """The file that holds this kind of table, such as `links.csv` or `Edges.txt` for "links"."""
    files = {file.name.lower(): file for file in sorted(folder.iterdir())}
    names = (stem + suffix for stem in _STEMS[kind] for suffix in TABLE_SUFFIXES)
    return next((files[name] for name in names if name in files), None)


def read_about(folder: Path) -> About:
    """Raises for a folder of a newer format version, before looking at anything else in it."""
    path = folder / ABOUT
    if not path.exists():
        return About()
    remedy = "Correct it, or remove the file and give the CRS with --crs."
    try:
        content = versioned.parse(read_text(path), path, FORMAT_VERSION)
    except versioned.MalformedError as error:
        raise InputError(f"{path}: {error}. {remedy}") from None
    kinds: dict[str, tuple[Any, str]] = {
        "format_version": (int | float, "a number"),
        "crs": (str | int, "text or an EPSG number"),
        "attribution": (str, "text"),
        "report": (dict, "an object"),
    }
    for key, (kind, wanted) in kinds.items():
        if content.get(key) is not None and not isinstance(content[key], kind):
            raise InputError(f'{path}: "{key}" has the wrong type: it must be {wanted}. {remedy}')
    return About(content.get("crs"), content.get("attribution"), content.get("report") or {})


def write_folder(
    path: PathLike,
    *,
    links: pd.DataFrame,
    turns: pd.DataFrame,
    nodes: pd.DataFrame | None,
    forbidden: list[list[str]],
    about: About,
) -> None:
    with replacing_folder(path, owns=["nodes.csv", "restrictions.csv"]) as draft:
        write_table(links, draft / "links.csv")
        write_table(turns, draft / "turns.csv")
        if nodes is not None:
            write_table(nodes, draft / "nodes.csv")
        if forbidden:
            paths = [json.dumps(ids, ensure_ascii=False) for ids in forbidden]
            write_table(pd.DataFrame({"path": paths}), draft / "restrictions.csv")
        content = {"format_version": FORMAT_VERSION, **asdict(about)}
        text = json.dumps(content, indent=2, ensure_ascii=False)
        (draft / ABOUT).write_text(text + "\n", encoding="utf-8", errors="backslashreplace")
