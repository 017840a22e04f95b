"""How often 95% intervals cover the true coefficients, over simulated samples.

    python scripts/intervals.py [--samples 200] [--seed 0]

Each sample is drawn from a known model on a simulated town and fitted from the default start.
The exit status is 1 if an interval that should hold covers less than 91% or more than 99%.
"""

import argparse
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd

import routechoice as rc
from routechoice.demo.town import make_town

LINKS, DESTINATIONS, TRIPS = 500, 16, 600
LOWEST, HIGHEST = 0.91, 0.99
REWARD = {"travel_time": -2.5, "left_turn": -0.9, "link_constant": -0.8, "u_turn": -3.0}
RATIO = "left_turn", "travel_time"


@dataclass(frozen=True)
class Study:
    title: str
    scale: dict[str, float]
    errors: tuple[str, ...]
    habit: int = 1  # times that each driver repeats a trip, which only clustered errors allow for

    def should_hold(self, errors: str) -> bool:
        return self.habit == 1 or errors == "clustered"


STUDIES = (
    Study("MCE", {}, ("classical", "robust")),
    Study("GMCE", {"main_road": -0.4, "centre": 0.2}, ("classical", "robust")),
    Study("MCE, each trip driven 3 times", {}, ("clustered", "robust"), habit=3),
)


def draw_pairs(town: rc.Network, random: np.random.Generator) -> rc.Pairs:
    """Few destinations, as each costs GMCE a solve."""
    ends = random.choice(town.node_ids, DESTINATIONS, replace=False)
    table = {
        "trip_id": np.arange(TRIPS),
        "from_link": random.choice(town.link_ids, TRIPS),
        "to_node": random.choice(ends, TRIPS),
        "driver": np.arange(TRIPS),
    }
    return rc.read_pairs(pd.DataFrame(table), town)


def coverage(study: Study, pairs: rc.Pairs, seeds: range) -> pd.DataFrame:
    """The share of samples covered, with a row for each kind of error and a column for each term.

    A fit that gives no interval counts as a miss.
    """
    town, truth = pairs.network, REWARD | study.scale
    model = rc.Model(" + ".join(REWARD), " + ".join(study.scale) or None)
    source, rows = model.define(town, truth), []
    for seed in seeds:
        trips = source.simulate(pairs, seed=seed, threads=1)
        trips = trips.select(np.repeat(np.arange(len(trips)), study.habit))
        fit = model.fit(town, trips, clusters="driver", threads=1)
        for errors in study.errors:
            table = fit.table(errors=errors).set_index("term")
            covered = {t: table.lower[t] <= x <= table.upper[t] for t, x in truth.items()}
            ratio, true = fit.ratio(*RATIO, errors=errors), truth[RATIO[0]] / truth[RATIO[1]]
            covered[ratio.name] = ratio.lower is not None and ratio.lower <= true <= ratio.upper
            rows.append({"errors": errors, **covered})
    return pd.DataFrame(rows).groupby("errors", sort=False).mean()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    town = make_town(LINKS, given.seed)
    pairs = draw_pairs(town, np.random.default_rng(given.seed))
    terms = [*REWARD, " / ".join(RATIO), *(term for study in STUDIES for term in study.scale)]
    print(f"{given.samples} simulated samples of {TRIPS} trips, on {len(town.links)} links\n")
    print("| Model | Errors |", " | ".join(f"`{term}`" for term in terms), "|")
    print("|---|---|" + "--:|" * len(terms))
    holds = True
    for number, study in enumerate(STUDIES):
        first = (given.seed * len(STUDIES) + number) * given.samples
        for errors, shares in coverage(
            study, pairs, range(first, first + given.samples)
        ).iterrows():
            cells = (f"{shares[term]:.1%}" if term in shares else "" for term in terms)
            print(f"| {study.title} | {errors} |", " | ".join(cells), "|", flush=True)
            holds &= not study.should_hold(errors) or shares.between(LOWEST, HIGHEST).all()
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
