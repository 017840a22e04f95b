"""Dealing trips into folds for cross-validation."""

import numpy as np
import pandas as pd

from routechoice.arrays import Ints


def deal(units: np.ndarray, count: int, seed: int) -> Ints:
    """Each trip's fold, from 0. Trips of one unit, such as a driver, stay together.

    The largest units go first, each to the fold with the fewest trips, so that folds are about
    equal however uneven the units are. Units of one size come in random order.
    """
    unit = pd.factorize(units)[0]
    sizes = np.bincount(unit)
    order = np.random.default_rng(seed).permutation(len(sizes))
    fold, load = np.empty(len(sizes), np.int64), [0] * count
    for one in order[np.argsort(-sizes[order], kind="stable")].tolist():
        fold[one] = emptiest = load.index(min(load))
        load[emptiest] += int(sizes[one])
    return fold[unit]
