"""Per-trip scores and the Hessian, both from one more evaluation for each parameter."""

from typing import NamedTuple

import numpy as np

from routechoice.arrays import Floats, Ints
from routechoice.estimation.objective import Objective, Point


class Differences(NamedTuple):
    positions: Ints  # (p,) in theta
    scores: Floats  # (trips, p) the gradient of each trip's log-likelihood
    hessian: Floats  # (p, p) of the objective
    outer: Floats  # (p, p) the BHHH stand-in for it: Σ weight·score·scoreᵀ, plus the penalty


def differences(objective: Objective, point: Point, positions: Ints, steps: Floats) -> Differences:
    """One-sided differences of `steps`. A parameter that can move neither way is left out."""
    scores, columns, done = [], [], []
    for position, step in zip(positions, steps, strict=True):
        if near := _neighbour(objective, point, position, step):
            taken = near.theta[position] - point.theta[position]
            scores.append((near.per_trip - point.per_trip) / taken)
            columns.append((near.gradient - point.gradient)[positions] / taken)
            done.append(position)
    kept = np.isin(positions, done)
    by_trip = np.reshape(scores, (len(done), len(point.per_trip))).T
    hessian = np.reshape(columns, (len(done), len(positions)))[:, kept]
    outer = cross(by_trip * objective.weights[:, None], by_trip)
    outer += np.diag(objective.penalty[positions[kept]])
    return Differences(positions[kept], by_trip, (hessian + hessian.T) / 2, outer)


def cross(a: Floats, b: Floats) -> Floats:
    """aᵀb without BLAS, whose rounding depends on its number of threads."""
    return np.einsum("ti,tj->ij", a, b)


def _neighbour(objective: Objective, point: Point, position: int, step: float) -> Point | None:
    # Downwards first: a lower reward never makes a loop pay.
    for signed in (-step, step):
        theta = point.theta.copy()
        theta[position] += signed
        inside = objective.lower[position] <= theta[position] <= objective.upper[position]
        if inside and theta[position] != point.theta[position] and (near := objective.at(theta)):
            return near
    return None
