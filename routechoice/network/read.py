"""One way in for every format of network."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from routechoice import progress
from routechoice.errors import InputError
from routechoice.files.output import PathLike
from routechoice.network import borlange, tabular
from routechoice.network.network import Network
from routechoice.network.options import NetworkOptions


class Format(NamedTuple):
    description: str
    recognises: Callable[[Path], bool]
    read: Callable[[Path, NetworkOptions], Network]


# The first format that recognises a source reads it.
FORMATS = (
    Format("a folder with links.csv", tabular.is_folder, tabular.read_folder),
    Format("a folder with linkIncidence.txt", borlange.is_borlange, borlange.read_borlange),
    Format("a table of links", tabular.is_table, tabular.read_links),
)


def read_network(
    source: PathLike,
    *,
    crs: str | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str = "utf-8",
    nodes: PathLike | None = None,
    length_unit: str | None = None,
    speed_unit: str | None = None,
    time_unit: str | None = None,
) -> Network:
    """Read a network from a folder or a file.

    `crs` is that of the coordinates. `columns` maps our column names to the source's, as in
    `{"link_id": "n_id"}`. `nodes` is a table of nodes kept elsewhere. The units say what the
    source's `length`, speed and `travel_time` are in; stated lengths become kilometres, and
    stated times minutes.
    """
    options = NetworkOptions(
        crs=crs,
        columns=columns or {},
        encoding=encoding,
        nodes=nodes,
        length_unit=length_unit,
        speed_unit=speed_unit,
        time_unit=time_unit,
    )
    path = Path(source)
    try:
        path.stat()
        found = next((known for known in FORMATS if known.recognises(path)), None)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the name and the folder.") from None
    if found is None:
        choices = "; ".join(known.description for known in FORMATS)
        raise InputError(f"{path} is not a network in a known format. Give one of: {choices}.")
    with progress.task(f"Reading {path.name}"):
        return found.read(path, options)
