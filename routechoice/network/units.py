"""Lengths in kilometres and times in minutes, from the user's columns or from the geometry."""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from routechoice.arrays import Floats
from routechoice.errors import InputError, RouteChoiceWarning
from routechoice.files.cells import quoted
from routechoice.files.delimited import plain
from routechoice.files.tables import Table
from routechoice.network.columns import SPEED

KILOMETRES = {"km": 1.0, "m": 1e-3, "mi": 1.609344, "ft": 0.3048e-3}
KILOMETRES_PER_HOUR = {"km/h": 1.0, "kph": 1.0, "mph": 1.609344, "m/s": 3.6}
MINUTES = {"min": 1.0, "s": 1 / 60, "h": 60.0}


@dataclass(frozen=True)
class Units:
    """What the user says that their columns are in. A column with no stated unit is kept as is."""

    length: str | None = None
    speed: str | None = None
    time: str | None = None

    def __post_init__(self) -> None:
        for kind, known in (
            ("length", KILOMETRES),
            ("speed", KILOMETRES_PER_HOUR),
            ("time", MINUTES),
        ):
            unit = getattr(self, kind)
            if unit is not None and unit not in known:
                raise InputError(f"{quoted(unit)} is not a unit of {kind}. Use {', '.join(known)}.")


def with_length_and_time(links: Table, measured: Floats | None, units: Units) -> Table:
    """`links` with stated units converted, and `length` and `travel_time` derived if missing."""
    new = {}
    for name, unit, factors in (
        ("length", units.length, KILOMETRES),
        ("travel_time", units.time, MINUTES),
    ):
        if unit is not None:
            column = links.require(name, option="--column")
            new[name] = links.numbers(column, allow_empty=True) * factors[unit]
    kilometres = new.get("length", measured)
    if "length" not in links.frame and measured is not None:
        new["length"] = measured
    if "travel_time" not in links.frame and (speed := _speed(links, units)) is not None:
        if kilometres is None and "length" in links.frame:
            kilometres = links.numbers("length", allow_empty=True)
            warnings.warn(
                f"{links.name}: to derive travel_time, length is taken to be in kilometres. "
                "State its unit with --length-unit.",
                RouteChoiceWarning,
                stacklevel=2,
            )
        if kilometres is not None:
            new["travel_time"] = 60 * kilometres / speed
    return replace(links, frame=links.frame.assign(**new))


def _speed(links: Table, units: Units) -> Floats | None:
    """Speeds in km/h, if some column has one for every link."""
    column = links.require(*SPEED, option="--column") if units.speed else links.find(*SPEED)
    if column is None:
        return None
    try:
        speed = links.numbers(column)
        links.refuse(speed < 1e-9, column, "is not above zero. Give the link a speed.")
    except InputError as error:
        if units.speed:
            raise
        if plain(column) != "maxspeed":  # OpenStreetMap's tag, blank on most streets
            message = f"No travel_time is derived, because of {error}"
            warnings.warn(message, RouteChoiceWarning, stacklevel=2)
        return None
    unit = units.speed or ("mph" if plain(column).endswith("mph") else "km/h")
    return np.asarray(speed * KILOMETRES_PER_HOUR[unit])
