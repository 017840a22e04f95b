"""Observed trips and origin-destination pairs, tied to a network."""

from routechoice.trips.demand import Demand, read_demand
from routechoice.trips.pairs import Pairs, read_pairs
from routechoice.trips.read import read_trips, read_trips_or_pairs
from routechoice.trips.trips import Trips

__all__ = [
    "Demand",
    "Pairs",
    "Trips",
    "read_demand",
    "read_pairs",
    "read_trips",
    "read_trips_or_pairs",
]
