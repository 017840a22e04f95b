"""What `match` gives back."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from routechoice._core.arrays import Floats, Ints, owners, starts
from routechoice._core.errors import InputError
from routechoice.io import gis, times
from routechoice.io.cells import plain
from routechoice.io.output import PathLike, replacing
from routechoice.io.write import write_table
from routechoice.matching.traces import Clock, Traces
from routechoice.network import Network
from routechoice.trips import Trips
from routechoice.trips.steps import first_times

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

STATUSES = ("matched", "split", "rejected")
FATES = pd.CategoricalDtype(["matched", "outlier", "off the map", "left out"])
QUALITY_COLUMNS = (
    "trace_id", "status", "reason", "trips", "fixes", "off_map", "outliers", "share", "length",
    "mean_distance", "detour",
)  # fmt: skip
# A trace's attribute with one of these names gets `gps_` in front.
_RESERVED = {
    plain(name)
    for name in (
        *("trip_id", "link_id", "path", "trace_id", "whole_trace"),
        *("enter_time", "exit_time", "driven", "fixes"),
    )
}


@dataclass(frozen=True, eq=False, repr=False)
class Matches:
    """The trips found in some traces, and what became of each trace and fix. Made by `match`.

    Attributes
    ----------
    trips : Trips
        With the attributes `trace_id`, `whole_trace` (0 for a piece of one) and the trace's own.
    quality : DataFrame
        A row for every trace, in order: its `status`, the `reason` for it, and counts.
    traces : Traces
        Those that were given.
    fate, link, offset : array
        For each fix: matched, outlier, off the map or left out; the position of its link in
        `network.link_ids`, or -1; and the metres along that link, or NaN.

    Examples
    --------
    >>> lines = pd.DataFrame({"geometry": network.path_lines(trips.start, trips.link)})
    >>> matches = rc.match(network, rc.read_traces(lines[:5], crs=network.crs, interval=10))
    >>> list(matches.trips.steps)
    ['enter_time', 'exit_time', 'driven', 'fixes']
    """

    trips: Trips
    quality: pd.DataFrame
    traces: Traces
    fate: pd.Categorical
    link: Ints
    offset: Floats

    def __repr__(self) -> str:
        return f"<{Census().add(self.quality).headline()}>"

    def summary(self) -> str:
        """How many traces were matched, split and rejected, with the commonest reasons."""
        return Census().add(self.quality).summary()

    def save_quality(self, path: PathLike) -> None:
        """Write the quality table.

        Parameters
        ----------
        path
            A CSV file, or Parquet if the name says so.
        """
        write_table(self.quality, path)

    def layers(self) -> dict[str, GeoDataFrame]:
        """`traces` with their quality, `fixes` with their fate, and the matched `trips`."""
        import shapely
        from geopandas import GeoDataFrame

        traces, trips = self.traces, self.trips
        trace = owners(traces.start)
        lines = np.full(len(traces), None)
        drawn = np.diff(traces.start)[trace] > 1
        if drawn.any():
            shapely.linestrings(traces.xy[drawn], indices=trace[drawn], out=lines)
            lines[shapely.length(lines) == 0] = None  # no valid line
        fixes = {
            "trace_id": traces.ids[trace],
            "fix": np.arange(len(trace)) - traces.start[trace] + 1,
            "seconds": traces.time - traces.time[traces.start[trace]],
            "fate": np.asarray(self.fate, dtype=object),
            "link_id": np.array([*trips.network.link_ids, None], object)[self.link],
            "offset": self.offset,
        }
        paths = trips.attributes[["trace_id", "whole_trace"]].assign(links=np.diff(trips.start))
        paths.insert(0, "trip_id", trips.ids)
        driven = trips.network.path_lines(trips.start, trips.link)
        return {
            "traces": GeoDataFrame(self.quality.copy(), geometry=lines, crs=traces.crs),
            "fixes": GeoDataFrame(fixes, geometry=shapely.points(traces.xy), crs=traces.crs),
            "trips": GeoDataFrame(paths, geometry=driven, crs=trips.network.crs),
        }

    def save_layers(self, path: PathLike) -> None:
        """Write `layers`, all or none.

        Parameters
        ----------
        path
            A GeoPackage. Its other layers stay.
        """
        check_layers_path(path)
        with replacing(path, amending=True) as draft:
            for name, layer in self.layers().items():
                gis.write_layer(
                    pd.DataFrame(layer.drop(columns="geometry")),
                    layer.geometry.to_numpy(),
                    layer.crs,
                    draft,
                    layer=name,
                    attribution=self.trips.network.attribution if name == "trips" else None,
                )


class Census:
    """The counts behind a summary, added up over any number of quality tables."""

    def __init__(self) -> None:
        self.trips, self._traces = 0, Counter[str]()
        self._causes = {status: Counter[str]() for status in STATUSES}

    def add(self, quality: pd.DataFrame) -> Census:
        self.trips += int(quality["trips"].sum())
        kinds = Counter(zip(quality["status"].tolist(), quality["reason"].tolist(), strict=True))
        for (status, reason), count in kinds.items():
            self._traces[status] += count
            for cause in filter(None, reason.split("; ")):
                self._causes[status][cause.partition(":")[0]] += count
        return self

    def headline(self) -> str:
        trips, traces = self.trips, self._traces.total()
        return f"{trips:,} trip{'s' * (trips != 1)} from {traces:,} trace{'s' * (traces != 1)}"

    def summary(self) -> str:
        lines = [self.headline()]
        for status, causes in self._causes.items():
            listed = ", ".join(f"{cause} {count:,}" for cause, count in causes.most_common())
            if causes.total() > self._traces[status]:
                listed += "; some have several reasons"
            lines.append(
                f"  {status:<9}{self._traces[status]:>7,}" + f"  ({listed})" * bool(listed)
            )
        return "\n".join(lines)


class Findings(NamedTuple):
    """What the matcher found in a chunk of traces, in positions and without the network."""

    quality: pd.DataFrame
    sizes: Ints  # [trips] links
    steps: pd.DataFrame  # `link`, and the columns of `Trips.steps`
    fixes: pd.DataFrame  # `fate`, `link` and `offset`


def assembled(network: Network, traces: Traces, findings: list[Findings]) -> Matches:
    """The findings of the chunks that `traces` were cut into, as one result."""
    qualities, sizes, *frames = zip(*findings, strict=True)
    quality, steps, fixes = (pd.concat(each, ignore_index=True) for each in (qualities, *frames))
    start, first = starts(np.concatenate(sizes)), starts(quality["trips"].to_numpy())
    trace = owners(first)
    number = (np.arange(len(trace)) - first[trace] + 1).astype(str).astype(object)
    source = traces.ids[trace]
    whole = (quality["status"] == "matched").to_numpy(np.int64)
    attributes = {"trace_id": source, "whole_trace": whole[trace]}
    for name, column in traces.attributes.items():
        while plain(name) in _RESERVED or name in attributes:
            name = f"gps_{name}"
        attributes[name] = column.array.take(trace)
    frame = pd.DataFrame(attributes)
    if traces.clock is not None:
        frame = _with_clock(frame, first_times(steps, start), traces.clock)
    ids = np.where(number == "1", source, source + "#" + number)
    link = steps.pop("link")
    return Matches(
        Trips.from_links(network, ids, start, link, frame, steps),
        quality,
        traces,
        pd.Categorical.from_codes(fixes["fate"], dtype=FATES),
        fixes["link"].to_numpy(),
        fixes["offset"].to_numpy(),
    )


def _with_clock(attributes: pd.DataFrame, began: Floats, clock: Clock) -> pd.DataFrame:
    """With each trip's `start_time`, local `hour` and `weekday`, unless it has its own.

    `start_time` is seconds where the source has numbers, and ISO 8601 where it has text.
    """
    local = times.local(began, clock.timezone or "UTC")
    added = {"start_time": began, "hour": local.hour, "weekday": local.day_of_week}
    if clock.is_text:
        added["start_time"] = times.as_iso(local) if clock.timezone else local.strftime("%H:%M:%S")
    known = list(added)[: 3 if clock.timezone else 1 + clock.is_text]
    own = set(map(plain, attributes))
    return attributes.assign(**{k: np.asarray(added[k]) for k in known if plain(k) not in own})


def check_layers_path(path: PathLike) -> None:
    """Refuse now, before long work, a file that `save_layers` would refuse."""
    if Path(path).suffix.lower() != ".gpkg":
        raise InputError(f"{path} cannot hold three layers. End the name in .gpkg.")
    for layer in "traces", "fixes", "trips":
        gis.check_format(path, has_geometry=True, layer=layer)
