"""Borlänge's matrices as a network folder, with a fixed split of the trips."""

from pathlib import Path

import numpy as np

from routechoice.network import read_network
from routechoice.trips import read_trips

_OBSERVATIONS = {"": "observationsForEstimBAI.txt", "synthetic_": "SyntheticObservations.txt"}


def write_csv_form(folder: Path) -> None:
    """From `folder`/original to `folder`/csv. Every fifth trip is a test trip."""
    original, csv = folder / "original", folder / "csv"
    network = read_network(original)
    network.save(csv)
    for prefix, name in _OBSERVATIONS.items():
        trips = read_trips(original / name, network)
        test = np.arange(len(trips)) % 5 == 4
        trips.save(csv / f"{prefix}trips.csv")
        trips.select(~test).save(csv / f"{prefix}train.csv")
        trips.select(test).save(csv / f"{prefix}test.csv")
