"""Trips that are known to be legal paths of their network."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from routechoice._core import limits
from routechoice._core.arrays import Bools, Floats, Ints, owners, starts, take
from routechoice._core.errors import InputError, RouteChoiceWarning
from routechoice._core.memo import Memo
from routechoice.io.cells import as_text, quoted
from routechoice.io.output import PathLike
from routechoice.io.tables import Table, Texts
from routechoice.io.write import Write, table_writer
from routechoice.network import Network
from routechoice.trips.journeys import START_TIME, UNIX_TIMES, Journeys, Which
from routechoice.trips.steps import STEP_TYPES, continues, explain_break, first_times, follow
from routechoice.trips.units import Units

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

_BLOCK_STEPS = 2**18


@dataclass(frozen=True, eq=False, repr=False)
class Trips(Journeys):
    """Legal paths of a network, each with an id and attributes. Made by `read_trips`.

    Attributes
    ----------
    network : Network
        The network that they drive on.
    ids : ndarray
        (trips,) their ids, as text.
    start, link : ndarray
        Trip i drives `link[start[i]:start[i + 1]]`, which are positions in `network.link_ids`.
    steps : DataFrame
        A row for each item of `link`, with as many of these columns as are known: `enter_time`
        and `exit_time` in Unix seconds, the share of the link that was `driven`, and the number
        of GPS `fixes` on it.
    changes : tuple of str
        A line for each fault that `bad_trips` skipped or split.

    Examples
    --------
    >>> first = network.link_ids[trips.link[trips.start[0] : trips.start[1]]]
    >>> len(trips), len(first) > 1
    (200, True)
    """

    start: Ints
    link: Ints
    state: Ints
    """[steps] states of `network.states`."""
    arc: Ints
    """[steps] the arc of `network.states` taken out of each step, -1 at a trip's last."""
    steps: pd.DataFrame
    changes: tuple[str, ...] = ()
    memo: Memo = field(default_factory=Memo, init=False)

    @classmethod
    def from_links(
        cls,
        network: Network,
        ids: ArrayLike,
        start: ArrayLike,
        link: ArrayLike,
        attributes: pd.DataFrame | Table | None = None,
        steps: pd.DataFrame | None = None,
    ) -> Trips:
        """Trips from a ragged list of link positions, all of which must be legal paths.

        Parameters
        ----------
        network
            The network that they drive on.
        ids
            (trips,) their ids.
        start
            (trips + 1,) where each begins in `link`, and last, where `link` ends.
        link
            (steps,) positions in `network.link_ids`.
        attributes
            A row for each trip.
        steps
            A row for each item of `link`, with any of the columns of `Trips.steps`.

        Returns
        -------
        Trips

        Examples
        --------
        >>> rc.Trips.from_links(network, ["a"], trips.start[:2], trips.link[: trips.start[1]])
        <1 trips over ... links>
        """
        names = np.array([str(name) for name in np.asarray(ids, dtype=object)], dtype=object)
        start, link = np.array(start, np.int64), np.array(link, np.int64)
        if not isinstance(attributes, Table):
            frame = pd.DataFrame(index=range(len(names))) if attributes is None else attributes
            attributes = Table.from_frame(frame, "the trips")
        _check_layout(names, start, link, len(attributes), len(network.links))
        steps = _checked_steps(steps, len(link))
        state, arc = follow(network, start, link)
        broken = np.flatnonzero(continues(start) & (arc < 0))
        if len(broken):
            step = broken[0]
            why = explain_break(network, link[step], link[step + 1])
            raise InputError(f"Trip {quoted(names[owners(start)[step]])} {why}. Give legal paths.")
        return cls(network, names, attributes, start, link, state, arc, steps)

    @classmethod
    def concat(cls, parts: Sequence[Trips]) -> Trips:
        """Several sets of trips on one network as one. Ids may repeat between them.

        Parameters
        ----------
        parts
            The sets, in order.

        Returns
        -------
        Trips

        Examples
        --------
        >>> len(rc.Trips.concat([trips, trips]))
        400
        """
        if not parts or any(
            not p.network.link_ids.equals(parts[0].network.link_ids) for p in parts
        ):
            raise InputError("Only trips on one network can be joined. Read all with the same.")
        table = Table(
            pd.concat([part.attributes for part in parts], ignore_index=True),
            " and ".join(dict.fromkeys(part.name for part in parts)),
            np.concatenate([part.table.rows for part in parts]),
        )
        return cls.from_links(
            parts[0].network,
            np.concatenate([part.ids for part in parts]),
            starts(np.concatenate([np.diff(part.start) for part in parts])),
            np.concatenate([part.link for part in parts]),
            table,
            pd.concat([part.steps for part in parts], join="inner", ignore_index=True),
        )

    def __repr__(self) -> str:
        return f"<{len(self):,} trips over {len(self.link):,} links>"

    def numbers(self, name: str) -> Floats:
        """An attribute that must be a number for every trip.

        Parameters
        ----------
        name
            Its column.

        Returns
        -------
        ndarray
            (trips,) its values.

        Examples
        --------
        >>> rc.read_trips(trips.to_frame().assign(fare=2.5), network).numbers("fare")[:2]
        array([2.5, 2.5])
        """
        return self.table.numbers(self.table.require(name))

    @property
    def keeps_own_clock(self) -> bool:
        """Whether `start_time` only repeats the links' times, which have no known start."""
        column = self.table.find(*START_TIME)
        if column is None or "enter_time" not in self.steps or not self.table.holds_numbers(column):
            return False
        stated = self.table.numbers(column, allow_empty=True)
        if (stated >= UNIX_TIMES[0]).any():
            return False
        began = first_times(self.steps, self.start)
        return np.allclose(stated, began, rtol=0, atol=1, equal_nan=True)

    def start_times(self, zone: str | None = None) -> Floats | None:
        """Without a `start_time`, a trip sets out at its first `enter_time`."""
        if self.keeps_own_clock:
            return None
        stated = super().start_times(zone)
        if stated is not None or "enter_time" not in self.steps:
            return stated
        entered = self.steps["enter_time"].to_numpy()[self.start[:-1]]
        return entered if (entered >= UNIX_TIMES[0]).any() else None

    def select(self, which: Which) -> Trips:
        """Some of the trips.

        Parameters
        ----------
        which
            Their ids as text, their positions, a mask or a slice.

        Returns
        -------
        Trips
            In the order asked for.

        Examples
        --------
        >>> len(trips.select([0, 5])), len(trips.select(slice(10)))
        (2, 10)
        >>> trips.select(["7", "3"]).ids.tolist()
        ['7', '3']
        """
        chosen = self.positions(which)
        start, rows = take(self.start, chosen)
        link = self.link[rows]
        state = link if self.state is self.link else self.state[rows]
        columns = {name: column.to_numpy()[rows] for name, column in self.steps.items()}
        steps = pd.DataFrame(columns, pd.RangeIndex(len(link)), copy=False)
        about = self.network, self.ids[chosen], self.table.select(chosen)
        return Trips(*about, start, link, state, self.arc[rows], steps)

    def split(
        self, share: float = 0.2, seed: int = 0, *, by: str | None = None
    ) -> tuple[Trips, Trips]:
        """Divide the trips at random for training and testing. Those of one unit stay together.

        Parameters
        ----------
        share
            The share of the trips to hold out.
        seed
            The same seed gives the same split.
        by
            The attribute that names the unit. By default it is the driver, taxi or vehicle, or
            else the trace.

        Returns
        -------
        train, test : Trips

        Examples
        --------
        >>> train, test = trips.split(0.2, seed=1)
        >>> len(train), len(test)
        (160, 40)
        """
        if not 0 < share < 1:
            raise InputError(f"The test share is {share}. Give a number between 0 and 1.")
        if len(self) < 2:
            raise InputError(f"{self.name} has too few trips to split. Give two or more.")
        units = Units.of(self, by)
        if units.remark:
            warnings.warn(units.remark, RouteChoiceWarning, stacklevel=2)
        test = units.held_out(share, seed)
        return self.select(~test), self.select(test)

    @property
    def is_piece(self) -> Bools:
        """[trips] whether each is only a piece of a journey, going by `whole_trace`."""
        if (column := self.table.find("whole_trace")) is None:
            return np.zeros(len(self), bool)
        return self.table.numbers(column, allow_empty=True) == 0

    @property
    def driven(self) -> Floats:
        """[steps] the share of each link that was driven, 1 where that is unknown."""
        if "driven" not in self.steps:
            return np.ones(len(self.link))
        return self.steps["driven"].fillna(1).to_numpy(float)

    def on(self, network: Network) -> Trips:
        """These trips on a network with the same links and turns, but other attributes.

        Parameters
        ----------
        network
            Such as that of `learn_speeds`. For another map, use `transfer`.

        Returns
        -------
        Trips

        Examples
        --------
        >>> slower = network.changed(links=network.links.assign(speed=20))
        >>> trips.on(slower).network is slower
        True
        """
        ours = self.network
        if not (ours.link_ids.equals(network.link_ids) and ours.fingerprint == network.fingerprint):
            raise InputError(
                f"{network.name} has other links or turns than {ours.name}. Read the trips again "
                "with it, or use transfer."
            )
        if ours.runs == network.runs:
            return self if ours is network else replace(self, network=network)
        state, arc = follow(network, self.start, self.link)
        return replace(self, network=network, state=state, arc=arc)

    def to_frame(self) -> pd.DataFrame:
        """The trips as a table that `read_trips` takes back.

        Returns
        -------
        DataFrame
            `trip_id`, `link_id`, the `steps` and the attributes, a row per link in driving order.

        Examples
        --------
        >>> list(trips.to_frame().columns[:2])
        ['trip_id', 'link_id']
        """
        return self._frame(0, len(self))

    def to_geodataframe(self) -> GeoDataFrame:
        """The trips with their lines.

        Returns
        -------
        geopandas.GeoDataFrame
            A row for each trip: `trip_id`, its `path` of link ids, the attributes and `geometry`.
            `read_trips` takes it back.

        Examples
        --------
        >>> trips.to_geodataframe().to_parquet("trips.geoparquet")
        """
        from geopandas import GeoDataFrame

        lines = self.network.path_lines(self.start, self.link)
        if lines is None:
            raise InputError(f"{self.network.name} has no coordinates. Use to_frame instead.")
        driven = self.network.link_ids.to_numpy(object)[self.link]
        paths = [driven[first:last].tolist() for first, last in pairwise(self.start)]
        own = pd.DataFrame({"trip_id": self.ids, "path": pd.Series(paths, dtype=object)})
        others = self.attributes.drop(columns=[*own, "geometry"], errors="ignore")
        return GeoDataFrame(own.join(others), geometry=lines, crs=self.network.crs)

    def save(self, path: PathLike) -> None:
        """Write `to_frame`, whole or not at all.

        Parameters
        ----------
        path
            A CSV file, or Parquet if the name says so.

        Examples
        --------
        >>> trips.save("trips.parquet")
        """
        repeated = self.ids[pd.Index(self.ids).duplicated()]
        if len(repeated):
            raise InputError(
                f"Two trips have the id {quoted(repeated[0])}, and would read back as one. "
                "Give each trip its own id."
            )
        with table_writer(path) as write:
            self.write_to(write)

    def write_to(self, write: Write) -> None:
        """Hand `to_frame` to a `table_writer`, some trips at a time."""
        for first, last in pairwise(self.blocks()):
            write(self._frame(first, last))

    def blocks(self) -> list[int]:
        """The bounds of runs of trips whose links are few enough to spell out at once."""
        cuts = np.searchsorted(self.start[:-1], np.arange(0, len(self.link), _BLOCK_STEPS)[1:])
        return [0, *cuts[cuts < len(self)].tolist(), len(self)]

    def _frame(self, first: int, last: int) -> pd.DataFrame:
        start = self.start[first : last + 1]
        trip, rows = owners(start), slice(start[0], start[-1])
        link_ids = as_text(self.network.links["link_id"])
        columns = {
            "trip_id": pa.array(self.ids[first:last], pa.large_string()).take(trip).to_pandas(),
            "link_id": link_ids.take(self.link[rows]).to_pandas(),
            **self.steps.iloc[rows].reset_index(drop=True),
        }
        others = self.attributes.iloc[first:last].drop(columns=list(columns), errors="ignore")
        others = others.infer_objects().take(trip).reset_index(drop=True)
        return pd.concat([pd.DataFrame(columns), others], axis=1)


def _check_layout(ids: Texts, start: Ints, link: Ints, records: int, links: int) -> None:
    sizes = np.diff(start)
    if not len(ids) == records == len(start) - 1 or start[0] != 0 or start[-1] != len(link):
        raise InputError("The trips' ids, starts, links and attributes differ in size. Match them.")
    if (sizes < 1).any():
        raise InputError(f"Trip {quoted(ids[sizes.argmin()])} has no links. Leave it out.")
    if ((link < 0) | (link >= links)).any():
        raise InputError(f"A link position is outside 0 to {links - 1}. Use this network's links.")
    require_short(ids, start)


def require_short(ids: Texts, start: Ints) -> None:
    if len(sizes := np.diff(start)):
        what = f"links in trip {quoted(ids[sizes.argmax()])}"
        limits.require_within(int(sizes.max()), limits.TRIP_LINKS, what, "Check the trip ids.")


def _checked_steps(steps: pd.DataFrame | None, size: int) -> pd.DataFrame:
    if steps is None or not len(steps.columns):
        return pd.DataFrame(index=pd.RangeIndex(size))
    if len(steps) != size or not set(steps) <= set(STEP_TYPES):
        raise InputError(
            f"The steps need a row for each of the {size:,} links, and no columns but "
            f"{', '.join(STEP_TYPES)}."
        )
    kinds = {name: kind for name, kind in STEP_TYPES.items() if name in steps}
    return steps[list(kinds)].astype(kinds).reset_index(drop=True)
